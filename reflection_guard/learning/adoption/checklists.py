"""A code block under a heading such as "Before every commit", read as one duty for each command."""

import re

from reflection_guard.text.phrases import Phrase

_OCCASION = Phrase(
    "a heading or lead-in that names a moment of handing in work",
    r"\W*(?:always |run (?:these|this|the following) )?"
    r"(?:before (?:you |every |each |any |a )?|pre-(?=\w+ (?:checks|checklist)))(?P<deed>commit|push)(?:ting|ing)?"
    r"(?: (?:code|changes|checks|checklist))?(?:,? (?:you must |always )*run(?: these| the following)?)?"
    r"(?: \((?:required|mandatory|important|critical)\))?:?",
    examples=["Before Every Commit (REQUIRED)", "Pre-push checklist", "Before you push, run:"],
    counterexamples=["Before committing a migration", "Pre-commit hook", "Before committing (optional)"],
    whole=True,
)
_ONLY_URGES = Phrase(
    "a lead-in that sets no condition",
    r"(?:(?:always |you must )?run(?: all(?: of)?)?(?: these| the following)?(?: commands| checks)?|"
    r"(?:make sure |ensure )?(?:all (?:of )?)?(?:these|the following)(?: checks)? (?:must )?pass|"
    r"\w+ (?:will fail|fails) (?:without|if you skip) (?:these|them)(?: \w+)?)[:.]?",
    examples=["Run:", "All of these must pass:", "CI fails without them:"],
    counterexamples=["If you changed Go code, run:", "Run one of these:"],
    whole=True,
)
_ALTERNATIVE = Phrase(
    "a remark that makes a step a choice",
    r"\b(?:or|either|alternative\w*|optional\w*|instead|if|when|only|for)\b",
    examples=["or, faster", "for the web app"],
    counterexamples=["format the code"],
)
_COMMAND = re.compile(r"[\w./-]+(?: [\w./:=@-]+)*")
_SETS_THE_SCENE = ("cd", "pushd", "export", "source", ".")
_SHELLS = ("", "sh", "bash", "zsh", "shell", "console")
_MOST = 8


def occasion(lead: str) -> str | None:
    """In the one wording that the rest of adoption reads."""
    found = _OCCASION.find(" ".join(lead.split()))
    return found and ("Before committing" if found["deed"].lower() == "commit" else "Before pushing")


def only_urges(lead: str) -> bool:
    return bool(_ONLY_URGES.find(" ".join(lead.split())))


def steps(code: str, language: str) -> list[tuple[int, str, str]]:
    """Each command, with its line in the block and its comment. None unless all are plain, and all are asked for."""
    found = []
    for offset, line in enumerate(code.splitlines()):
        commands, _, comment = line.removeprefix("$ ").partition("#")
        if _ALTERNATIVE.find(comment):
            return []
        for command in filter(None, (" ".join(one.split()) for one in commands.split("&&"))):
            if not _COMMAND.fullmatch(command) or command.split()[0] in _SETS_THE_SCENE:
                return []
            if not command.startswith("git "):  # the handing in itself
                found.append((offset, command, comment.strip()))
    return found if language.strip().lower() in _SHELLS and len(found) <= _MOST else []
