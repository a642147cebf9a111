"""A reminder, for a lesson that no rule can check but that plainly names when it matters."""

from reflection_guard.english.compiler import files
from reflection_guard.english.compiler.draft import Draft, Evidence, Target, finish
from reflection_guard.english.compiler.shapes import ONCE
from reflection_guard.english.words import WORDS, among, bare
from reflection_guard.records import Case, Example
from reflection_guard.text.phrases import Phrase

_NAME = r"(?:(?:the|your|our|an?|all|every|each|new|any) )*(?P<name>[^\s,;:]+(?: [^\s,;:]+){{{}}})"
# The moment must be what the lesson is about: "run the tests" and "read the README" are not about writing them.
_SHAPES = [
    Phrase(
        f"{what}, in {more + 1} words",
        before + _NAME.format(more) + behind,
        examples=[example.format(name)],
        counterexamples=[f"run {name}"],
    )
    for more, name in ((2, "git commit messages"), (1, "commit messages"), (0, "tests"))
    for what, before, behind, example in (
        (
            "a thing being made",
            r"^(?:(?:don't|do not|never) )?(?:keep|write|make|name|let|title) ",
            r" \S",
            "keep {} short",
        ),
        (
            "a thing that must be so",
            "^",
            r" (?:must|should|shouldn't|mustn't|needs? to|ha(?:ve|s) to|never)\b",
            "{} must be short",
        ),
        ("a place", r"(?<!look )\b(?:in|inside|out of) ", r"(?![^\s,;:])", "no mocks in {}"),
        (
            "an occasion",
            r"\b(?:when(?:ever)?|while) (?:you )?(?:writ|edit|add|chang|touch|creat|open|mak|updat)(?:e|ing)? ",
            r"(?![^\s,;:])",
            "when writing {}, be brief",
        ),
    )
]
_NOT_WRITING = Phrase(
    "a lesson about running or reading",
    r"\b(?:run|running|read|check|look|search|pass|passing|green)\b(?! (?:behaviou?r|that|for)\b)",
    examples=["tests must pass", "check the notes in docs/"],
    counterexamples=["write tests that check behaviour"],
)


def compile_reminder(lesson: str, evidence: Evidence) -> Draft | None:
    text = bare(" ".join(lesson.split()).rstrip(".!"))
    if len(text) > 300 or ONCE.find(text) or _NOT_WRITING.find(text) or "?" in text:
        return None
    for shape in _SHAPES:
        for found in shape.regex.finditer(text):
            if (target := _moment(found["name"])) and isinstance(draft := finish(target, lesson, evidence), Draft):
                return draft
    return None


def _moment(name: str) -> Target | None:
    limit = "The assistant may then go on: no rule can check the lesson itself."
    if among(WORDS["commit_text"], name):
        return Target(
            "a commit", [{"does": "commit"}], ["git commit -m fix"], ["git log"], action="remind", limit=limit
        )
    if among([*WORDS["pr_text"], "pr title"], name):
        stop, what = "gh pr create --fill", "opening a pull request"
        return Target(what, [{"does": "open-pr"}], [stop], ["gh pr list"], action="remind", limit=limit)
    globs = files.of_a_kind(name) or files.globs_of(name, Evidence())
    # All source is no moment, and "go" or "e.g" is no file.
    if not globs or globs == files.of_a_kind("source") or len(name) < 4 or not any(map(str.isalpha, name)):
        return None
    sample = files.sample_of(globs)
    near: list[Example] = ["other.log", Case(tool="read", args={"path": sample})]
    return Target(f"a write to {', '.join(globs)}", [{"path": globs}], [sample], near, "write", "remind", limit=limit)
