"""An answer to a stop, such as "it's fine on my own branches", as a change to the gate."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from reflection_guard.english import calls, files
from reflection_guard.english.drafts import Evidence
from reflection_guard.english.reader import read
from reflection_guard.english.words import WORDS, bare, trimmed
from reflection_guard.gates.format import Clause, Gate
from reflection_guard.records import Stop, ToolCall
from reflection_guard.text.sentences import Phrase, sentences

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
