"""From a phrase such as "force push" or "`npm ci`" to the calls that it means."""

import re
from dataclasses import replace
from functools import cache

from pydantic import TypeAdapter

from reflection_guard.gates.paths import escape
from reflection_guard.proposals.compiler import commands, files
from reflection_guard.proposals.compiler.draft import Evidence, Keys, Target
from reflection_guard.proposals.compiler.words import WORDS, after, alternatives, among, key, table, trimmed
from reflection_guard.records import Case
from reflection_guard.text.phrases import Phrase

_PUSH_TO = Phrase(
    "a push to a branch",
    r"(?:git )?(?P<force>force[- ]?)?push(?:ing|es)?(?: directly| straight| code| anything| changes)? (?:to|on|onto) "
    r"(?:the )?(?:origin[/ ])?(?!(?:it|that|this|them|me|branch)$)(?P<one>[\w./-]+)(?: or (?P<two>[\w./-]+))?"
    r"(?: branch)?",
    examples=["push directly to main", "force-pushing to main or master"],
    counterexamples=["push to my fork", "push to it", "pushed to main"],
    whole=True,
)


@cache
def things() -> dict[tuple[str, ...], Target]:
    found, reader = dict[tuple[str, ...], Target](), TypeAdapter(Target)
    for entry in table("things")["thing"]:
        target, objects = reader.validate_python(entry), ["", *entry.get("objects", [])]
        found |= {key(f"{name} {noun}"): target for name in entry["names"] for noun in objects}
    return found


def named(phrase: str, evidence: Evidence) -> Target | None:
    """One thing, or several of one tool joined by "or". None unless every word is accounted for."""
    if whole := one_named(phrase, evidence):
        return whole
    parts = alternatives(phrase)
    found = [target for part in parts if (target := one_named(part, evidence))]
    if len(found) < len(parts) or len({target.on for target in found}) != 1:
        return None
    return replace(
        found[0],
        what=" or ".join(target.what for target in found),
        when=[keys for target in found for keys in target.when],
        stop=[example for target in found for example in target.stop],
        allow=[example for target in found for example in target.allow],
        routine=any(target.routine for target in found),
    )


def one_named(phrase: str, evidence: Evidence) -> Target | None:
    rest = after(WORDS["run"], phrase)
    name = trimmed(rest or phrase, ["the", "any", "plain", "bare", "raw"], WORDS["after_a_program"])
    written = things().get(key(after(WORDS["include"], phrase) or ""))
    known = things().get(key(phrase)) or things().get(key(name))
    if known and rest and name.strip("`").startswith("git "):
        known = replace(known, routine=False)  # spelt out as a command, it is meant
    return (
        files.named(phrase, evidence)
        or _tool(name.replace("`", ""), evidence)
        or known
        or (written if written and written.on == "write" else None)
        or _push(name.replace("`", ""))
        or commands.typed(name, evidence, after_verb=bool(rest))
        or (commands.just_run(name, evidence) if after(WORDS["operate"], phrase) is not None else None)
    )


def _tool(text: str, evidence: Evidence) -> Target | None:
    """Such as "deleting emails", when the assistant has just called gmail_delete."""
    word, _, rest = text.partition(" ")
    for call in evidence.calls[::-1] if among(WORDS["tool_objects"], rest) else ():
        parts = re.split(r"[\W_]+", call.tool)
        by_deed = len(parts) > 1 and among(parts, word) and among(WORDS["tool_deeds"], word)
        if (word == call.tool or by_deed) and call.tool not in ("shell", "write", "read", "message", "spawn"):
            return Target(f"the tool {call.tool}", [{}], [], [Case(command="ls")], call.tool)
    return None


def _push(text: str) -> Target | None:
    if not (found := _PUSH_TO.find(text)):
        return None
    branches, forced = [name for name in found.group("one", "two") if name], bool(found["force"])
    keys: Keys = {"program": "git push", "args": rf"(^\+?|:)(refs/heads/)?({'|'.join(map(escape, branches))})$"}
    first, flag = branches[0], " -f" * forced
    return Target(
        f"a {'forced ' * forced}git push that names {' or '.join(branches)}",
        [keys | ({"flags": ["-f", "--force"]} if forced else {})],
        [f"git push{flag} origin {first}", f"git push{flag} origin HEAD:{first}"],
        [f"git push origin fix/{first}-menu", f"git pull origin {first}"],
        limit="A bare `git push` names no branch, so it goes through.",
    )
