"""A call that must wait: for the owner's word, for a marker in the reply, or for another command."""

import re
from dataclasses import replace

from reflection_guard.gates.paths import escape
from reflection_guard.proposals.compiler import calls
from reflection_guard.proposals.compiler.draft import Evidence, Keys, Target
from reflection_guard.proposals.compiler.grammar import Rule
from reflection_guard.proposals.compiler.words import WORDS, after, among, trimmed
from reflection_guard.records import Case, Example

_MARKER = re.compile(r"\[[^\]]+\]|\"[^\"]+\"|`[^`]+`|[A-Z][A-Z_ ]+[A-Z]")
_EDIT = Case(tool="write", args={"path": "src/app.py", "text": "x = 1"})


def ask_first(rule: Rule, evidence: Evidence) -> Target | None:
    then = calls.named(rule.thing, evidence) if among(WORDS["consent"], rule.other) else None
    return replace(then, action="ask") if then else None


def say_first(rule: Rule, evidence: Evidence) -> Target | None:
    marker = trimmed(after(WORDS["emit"], rule.other) or "", ["the", "marker"], ["marker"])
    if not _MARKER.fullmatch(marker) or not (then := calls.named(rule.thing, evidence)) or not then.stop:
        return None
    words, call = marker.strip('"`'), _case(then)
    return replace(
        then,
        what=f"{then.what} until the assistant has written {words} in that turn",
        stop=[call.but(said="Starting now."), call],
        allow=[call.but(said=f"Agreed. {words}"), *then.allow],
        unless=[{"said": escape(words)}],
    )


def check_first(rule: Rule, evidence: Evidence) -> Target | None:
    """Like run_first, but "don't run the tests before you commit" asks for no commit before the tests."""
    then = calls.named(rule.thing, evidence)
    return run_first(rule, evidence) if then and not _is_a_check(then) else None


def run_first(rule: Rule, evidence: Evidence) -> Target | None:
    first, then = calls.one_named(rule.other, evidence), calls.named(rule.thing, evidence)
    if not first or not then or not then.stop or first.on != "shell" or first.when == then.when:
        return None
    call, done, since = _case(then), first.stop[0], ""
    excuse: Keys = {"after": first.when}
    stop: list[Example] = [call]
    allowed = call.but(before=[done])
    if _is_a_check(first):
        excuse["since"], since = {"on": "write"}, " since the last edit"
        stop, allowed = [call.but(before=[_EDIT]), call.but(before=[done, _EDIT])], call.but(before=[_EDIT, done])
    return replace(
        then,
        what=f"{then.what} unless the session has run {first.what.removeprefix('any command that runs ')}{since}",
        stop=stop,
        allow=[allowed, *then.allow],
        unless=[excuse],
        limit="It sees that the command ran, not whether it passed.",
    )


def _is_a_check(target: Target) -> bool:
    return target.check or any(word in target.what for word in WORDS["checks"])


def _case(target: Target) -> Case:
    example = target.stop[0]
    if not isinstance(example, str):
        return example
    return Case(command=example) if target.on == "shell" else Case(tool=target.on, args={"path": example})
