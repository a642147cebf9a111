"""A call that must wait: for a marker in the reply, for another command, or for a file to be written."""

import re
from dataclasses import replace

from reflection_guard.english.compiler import calls, commands, completion, files
from reflection_guard.english.compiler.draft import AN_EDIT, Evidence, Keys, Target, first_case
from reflection_guard.english.compiler.grammar import Rule
from reflection_guard.english.words import WORDS, after, alternatives, among, trimmed
from reflection_guard.gates.paths import escape
from reflection_guard.records import Case, Example

_MARKER = re.compile(r"\[[^\]]+\]|\"[^\"]+\"|`[^`]+`|[A-Z][A-Z_ ]+[A-Z]")
_CHANGESET = [
    "changeset",
    "pnpm changeset",
    "yarn changeset",
    "bun changeset",
    "npm run changeset",
    "bun run changeset",
]


def say_first(rule: Rule, evidence: Evidence) -> Target | None:
    marker = trimmed(after(WORDS["emit"], rule.other) or "", ["the", "marker"], ["marker"])
    if not _MARKER.fullmatch(marker) or not (then := calls.named(rule.thing, evidence)) or not then.stop:
        return None
    words, call = marker.strip('"`'), first_case(then)
    return replace(
        then,
        what=f"{then.what} until the assistant has written {words} in that turn",
        stop=[call.but(said="Starting now."), call],
        allow=[call.but(said=f"Agreed. {words}"), *then.allow],
        unless=[{"said": escape(words)}],
    )


def check_first(rule: Rule, evidence: Evidence) -> Target | None:
    """Like run_first, but "don't run the tests before you commit" asks for no commit before the tests."""
    then = _occasion(rule.thing, evidence)
    return run_first(rule, evidence) if then and (then.on == "reply" or not _is_a_check(then)) else None


def run_first(rule: Rule, evidence: Evidence) -> Target | None:
    named = trimmed(after(WORDS["making_sure"], rule.other) or rule.other, ["passing", "green"], WORDS["passing"])
    named = after(["run tests with", "run tests using"], named) or named
    if "tests" in rule.thing and among(["run them", "them"], named):
        named = "the tests"
    firsts = [calls.one_named(part, evidence) for part in [named, f"run {named}"]]
    first = firsts[0] or firsts[1] or commands.script(after(["run"], named) or "")
    then = _occasion(rule.thing, evidence)
    if not first or not then or not then.stop or first.on != "shell" or first.when == then.when:
        return None
    if any(keys.get("does") == "create-branch" for keys in first.when):
        return None  # a branch outlives the session that made it
    call, done, since = first_case(then), first_case(first), ""
    excuse: Keys = {"after": [keys | {"passed": True} for keys in first.when]}
    stop: list[Example] = [call, call.but(before=[done.but(ok=False)])]
    allowed = call.but(before=[done])
    if _is_a_check(first):
        excuse["since"], since = {"on": "write"}, " since the last edit"
        earlier = [[AN_EDIT], [AN_EDIT, done.but(ok=False)], [done, AN_EDIT]]
        stop, allowed = [call.but(before=before) for before in earlier], call.but(before=[AN_EDIT, done])
    name = first.what.removeprefix("any command that runs ")
    return replace(
        then,
        what=f"{then.what} unless the session has run {name}{since}, with success",
        stop=stop,
        allow=[allowed, *then.allow],
        unless=[excuse],
    )


def write_first(rule: Rule, evidence: Evidence) -> Target | None:
    """Such as "add a changeset when you open a PR" and "update the docs whenever you change api.py"."""
    duty = trimmed(
        after(WORDS["update"], rule.other) or rule.other, ending=["entry", "update", "updated", "is updated"]
    )
    if not (globs := files.any_of(duty, evidence)) or len(alternatives(duty)) > 1:
        return None
    if changed := files.any_of(after(WORDS["change"], rule.thing) or "", evidence):
        # Either file may be written first, so the two are held together only when the work is handed in.
        edit = _write(changed)
        then: Target | None = Target(
            f"a commit or a pull request after a change to {', '.join(changed)},",
            [{"does": ["commit", "open-pr"], "after": {"on": "write", "path": changed}}],
            [Case(command="git commit -am Update", before=[edit])],
            ["git commit -am Update", edit],
        )
    else:
        then = _occasion(rule.thing, evidence)
    if not then or not then.stop or then.on == "write" or changed == globs:
        return None
    call = first_case(then)
    ways: list[Keys] = [{"on": "write", "path": globs}]
    if globs == files.globs_of("changeset", evidence):
        ways += [{"text": r"\bchangeset( add| --empty|\s*($|[;&]))", "program": _CHANGESET}]
    return replace(
        then,
        what=f"{then.what} unless the session has written {', '.join(globs)}",
        stop=[call],
        allow=[call.but(before=[*call.before, _write(globs)]), *then.allow],
        unless=[{"after": ways}],
        limit="What was written in another session is not seen.",
    )


def _write(globs: list[str]) -> Case:
    return Case(tool="write", args={"path": files.sample_of(globs), "text": "x"})


def _occasion(phrase: str, evidence: Evidence) -> Target | None:
    """What has to wait: a call, or saying that the work is done."""
    phrase = f"open a {phrase}" if among(["pr", "prs", "pull request"], phrase) else phrase
    return completion.named(phrase) or calls.named(phrase, evidence)


def _is_a_check(target: Target) -> bool:
    return target.check or any(word in target.what for word in WORDS["checks"])
