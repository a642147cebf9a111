"""The rule compiler makes a gate from a lesson, with no model. It declines what it doesn't wholly understand.

Each kind of rule has its builders, which find what the rule's words name. To teach it a new thing, add an entry to
things.toml or marks.toml."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from reflection_guard.english import calls, files, replies, shapes, waits
from reflection_guard.english.drafts import Declined, Draft, Evidence, Keys, Target, finish
from reflection_guard.english.reader import LONGEST, Kind, Rule, read
from reflection_guard.english.words import WORDS, among, bare, trimmed
from reflection_guard.errors import GuardError
from reflection_guard.gates.format import Clause, Gate
from reflection_guard.records import Case, Example, Stop, ToolCall
from reflection_guard.text.sentences import Phrase, sentences

__all__ = ["Declined", "Draft", "Evidence", "compile_lesson", "compile_reminder"]

_BUILDERS: dict[Kind, list[Callable[[Rule, Evidence], Target | None]]] = {
    "ban": [replies.banned, files.banned_code, calls.banned],
    "keep out": [calls.kept_out],
    "choice": [calls.rivals],
    "order": [waits.ask_first, waits.say_first, waits.run_first, waits.write_first],
    "wait": [waits.ask_first, waits.only_if_asked, waits.say_first, waits.run_first, waits.write_first],
    "limit": [replies.length],
}
_ALLOWS_A_LEASE = Phrase(
    "leave to force a push with a lease",
    r"^(?!.*\b(?:even|includ\w+|either|too|counts|n?or (?:\S+ )?\S*lease)\b).*\blease\b",
    examples=["Never force push, use --force-with-lease"],
    counterexamples=["Never force push, not even with a lease", "Never use --force or --force-with-lease"],
)
_MOMENT = Phrase(
    "words that may name what is being written",
    rf"(?:^(?:(?:{shapes.DONT}|never) )?(?:keep|write|make|name|let|title) |(?<!look )\b(?:in|inside|out of) |"
    r"\b(?:when(?:ever)?|while) (?:you )?(?:writ|edit|add|chang|touch|creat|open|mak|updat)(?:e|ing)? |"
    r"^(?=(?:\S+ ){1,4}(?:must|should|needs? to|ha(?:ve|s) to|never)))"
    r"(?:(?:the|your|our|an?|all|every|each|new|any) )*(?=(?P<words>[^,;:]+))",
    examples=["keep tests short", "tests must be short", "no mocks in tests", "when writing tests, be brief"],
    counterexamples=["run the tests"],
)
_NOT_WRITING = Phrase(
    "a lesson about running or reading",
    r"\b(?:run|running|read|check|look|search|pass|passing|green)\b(?! (?:behaviou?r|that|for)\b)",
    examples=["tests must pass", "check the notes in docs/"],
    counterexamples=["write tests that check behaviour"],
)


def compile_lesson(lesson: str, evidence: Evidence) -> Draft | Declined:
    """Draft a gate for the first rule of the lesson that the assistant broke, or else for its first rule."""
    if len(lesson) > LONGEST:
        return Declined("It is too long for the rule compiler.")
    if shapes.FOR_NOW.find(lesson):
        return Declined("It is an instruction for this once.")
    readings = [read(sentence) for sentence in sentences(lesson)]
    if any(reading.conditional for reading in readings):
        return Declined("It has a condition that the rule compiler can't check.")
    results = list(_results([rule for reading in readings for rule in reading.rules], lesson.strip(), evidence))
    drafts = [result for result in results if isinstance(result, Draft)]
    leaks = [result for result in results if isinstance(result, Declined)]
    if leaks and not any(draft.offended for draft in drafts):
        return leaks[0]
    if not drafts:
        return Declined("It names no command, path, word or order that a rule could check.")
    return max(drafts, key=lambda draft: draft.offended)


def _results(rules: list[Rule], lesson: str, evidence: Evidence) -> Iterator[Draft | Declined | None]:
    chosen = next((rule.thing for rule in rules if rule.kind == "choice"), "")
    bans = [rule for rule in rules if rule.kind == "ban"]
    if len(bans) > 1:  # "no npm, no yarn" is one gate, if it can be
        together = bans[0]._replace(thing=" or ".join(ban.thing for ban in bans), firm=all(ban.firm for ban in bans))
        rules = [together, *rules]
    for rule in rules:
        with_its_rival = rule._replace(other=rule.other or chosen) if rule.kind == "ban" else rule
        for build in _BUILDERS[rule.kind]:
            with suppress(GuardError):  # the wording made no valid gate
                if target := build(with_its_rival, evidence):
                    yield finish(_sparing_a_lease(target) if _ALLOWS_A_LEASE.find(lesson) else target, lesson, evidence)


def _sparing_a_lease(target: Target) -> Target:
    if not any("force-push" in keys.get("does", ()) for keys in target.when):
        return target
    lease: Keys = {"flags": "--force-with-lease", "missing": r" (-[a-z]*f[a-z]*|--force|--mirror|\+\S+)( |$)"}
    return replace(
        target,
        what=f"{target.what}, unless it has `--force-with-lease`",
        unless=[*target.unless, lease],
        allow=["git push --force-with-lease", *target.allow],
    )


def compile_reminder(lesson: str, evidence: Evidence) -> Draft | None:
    """Draft a reminder for a lesson that no rule can check, but that plainly names when it matters."""
    text = bare(" ".join(lesson.split()).rstrip(".!"))
    if len(text) > 300 or shapes.FOR_NOW.find(text) or _NOT_WRITING.find(text) or "?" in text:
        return None
    for found in _MOMENT.regex.finditer(text):
        for count in (3, 2, 1):
            target = _moment(" ".join(found["words"].split()[:count]))
            draft = finish(target, lesson, evidence) if target else None
            if isinstance(draft, Draft):
                return draft
    return None


def _moment(name: str) -> Target | None:
    limit = "The assistant may then go on: no rule can check the lesson itself."
    for names, deed in ((WORDS["commit_text"], "commit"), ([*WORDS["pr_text"], "pr title"], "open a pr")):
        if among(names, name):
            return replace(calls.thing(deed), action="remind", limit=limit)
    globs = files.of_a_kind(name) or files.globs_of(name, Evidence())
    # All source is no moment, and "go" or "e.g" is no file.
    if not globs or globs == files.of_a_kind("source") or len(name) < 4 or not re.search("[A-Za-z]", name):
        return None
    sample = files.sample_of(globs)
    near: list[Example] = ["other.log", Case(tool="read", args={"path": sample})]
    return Target(f"a write to {', '.join(globs)}", [{"path": globs}], [sample], near, "write", "remind", limit=limit)


_FINE = r"(?:(?:always|totally|perfectly) )?(?:fine|ok|okay|allowed|alright|no problem)"
_IN = r"(?:on|in|inside|under|within|for|to)"
ALLOWANCE = Phrase(
    "leave that is limited to some place or case",
    rf"(?:(?:^|(?<=, ))(?:it'?s |that'?s )?{_FINE}|(?:\b(?:it|that)'?s|\bis|\bare) {_FINE}(?: to(?: [^\s,]+){{1,3}}?)?|"
    r"\byou(?: can| may|'re allowed to| are allowed to)(?! not\b| never\b)(?: [^\s,]+){1,4}?|"
    r"\bi don't mind(?: [^\s,]+){0,3}?|"
    rf"\b(?:doesn't|does not) apply) {_IN} (?P<where>[^,;]+)|"
    rf"(?:^|(?<=, )){_IN} (?P<first>[^,;]+?),? (?:it'?s|that'?s|it is) {_FINE}$",
    examples=["It's fine on my own branches", "you can force-push to feature branches", "in docs/ that's ok"],
    counterexamples=["it's not fine on main", "fine", "you can't do that on main"],
)
_OWN = Phrase(
    "branches that nobody shares",
    r"(?:(?:my|your|our|a|any) )?(?:(?:my|your|own|personal|private|feature|topic|pr|other) )+branch(?:es)?",
    examples=["my own branches", "a feature branch"],
    counterexamples=["release branches", "this branch"],
    whole=True,
)
_KINDS_OF_WORK = ("feature", "feat", "fix", "bugfix", "hotfix", "chore", "docs", "refactor", "topic")
_SHARED = [*WORDS["branches"], "release/*", "release-*"]


class Narrowed(NamedTuple):
    gate: Gate
    plan: str


def narrowed(gate: Gate, words: str, stop: Stop) -> Narrowed | None:
    """Change the gate as the owner's answer to its stop allows, if the answer plainly says where."""
    for sentence in sentences(words):
        text = read(sentence).text
        found = ALLOWANCE.find(bare(text))
        if found and not text.endswith("?"):
            where = trimmed(found["where"] or found["first"], ending=[*WORDS["fillers"], "though", "tho"])
            return _allowed(gate, where, stop)
    return None


def _allowed(gate: Gate, where: str, stop: Stop) -> Narrowed | None:
    evidence = Evidence(calls=[ToolCall(tool=stop.tool, args=stop.args)])
    if _OWN.find(where):
        owner, slash, _ = (stop.branch or "").partition("/")
        if any(fnmatchcase(stop.branch or "", glob) for glob in _SHARED):
            return None
        if slash and owner not in _KINDS_OF_WORK and where.lower().startswith("my "):
            return _unless(gate, Clause(branch=[f"{owner}/*"]), f"on the branches {owner}/*")
        when = [clause.but(branch=_SHARED) for clause in gate.when]
        plan = f"Apply it only on branches that are usually shared: {', '.join(_SHARED)}."
        return None if any(clause.branch for clause in gate.when) else Narrowed(gate.but(when=when), plan)
    if names := calls.branch_names(where, evidence):
        return _unless(gate, Clause(branch=names), f"on {' or '.join(names)}")
    if globs := files.any_of(where, evidence):
        return _unless(gate, Clause(path=globs), f"for any call that names a file in {', '.join(globs)}")
    return None


def _unless(gate: Gate, allowed: Clause, where: str) -> Narrowed:
    return Narrowed(gate.but(unless=[*gate.unless, allowed]), f"Allow it {where}. Elsewhere it is stopped as before.")
