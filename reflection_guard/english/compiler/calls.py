"""From a phrase such as "force push" or "`npm ci`" to the calls that it means."""

import re
from dataclasses import replace
from functools import cache

from pydantic import TypeAdapter

from reflection_guard.english.compiler import additions, branches, commands, files, messages
from reflection_guard.english.compiler.draft import Evidence, Target, clauses
from reflection_guard.english.words import WORDS, after, alternatives, among, key, table, trimmed
from reflection_guard.gates.examples import misses
from reflection_guard.gates.format import Gate
from reflection_guard.records import Case


@cache
def things() -> dict[tuple[str, ...], Target]:
    found, reader = dict[tuple[str, ...], Target](), TypeAdapter(Target)
    for entry in table("things")["thing"]:
        target, objects = (
            reader.validate_python(entry),
            [""] * (not entry.get("needs_object")) + entry.get("objects", []),
        )
        found |= {key(f"{name} {noun}"): target for name in entry["names"] for noun in objects}
    return found


def named(phrase: str, evidence: Evidence) -> Target | None:
    """One thing, or several of one tool joined by "or". None unless every word is accounted for."""
    if whole := one_named(phrase, evidence):
        return whole
    parts = _with_their_object(alternatives(phrase))
    found = [target for part in parts if (target := one_named(part, evidence))]
    if len(found) < len(parts) or len({target.on for target in found}) != 1 or _shares_an_object(found):
        return None
    return replace(
        found[0],
        what=" or ".join(target.what for target in found),
        when=[keys for target in found for keys in target.when],
        stop=[example for target in found for example in target.stop],
        allow=[example for target in found for example in target.allow],
        routine=any(target.routine for target in found),
        asked=(),
        parts=tuple(found),
        details_matter=any(target.details_matter for target in found),
        signs=tuple(sign for target in found for sign in target.signs),
        claims=tuple(claim for target in found for claim in target.claims),
    )


def _with_their_object(parts: list[str]) -> list[str]:
    """In "archive or delete my mail" the mail belongs to both, if that names something for each."""
    *verbs, last = parts or [""]
    whole = [f"{verb} {last.partition(' ')[2]}" for verb in verbs]
    shared = " " in last and all(" " not in verb for verb in verbs) and all(key(one) in things() for one in whole)
    return [*whole, last] if shared else parts


def _shares_an_object(found: list[Target]) -> bool:
    """In "rebase or push to main" the branch may belong to both."""
    return len({any("branch" in keys for keys in target.when) for target in found}) > 1


def one_named(phrase: str, evidence: Evidence) -> Target | None:
    rest = after(WORDS["run"], phrase)
    name = trimmed(
        rest or phrase, ["the", "any", "a plain", "a bare", "plain", "bare", "raw"], WORDS["after_a_program"]
    )
    known = things().get(key(phrase)) or things().get(key(name))
    if known and rest and name.strip("`").startswith("git "):
        known = replace(known, routine=False)  # spelt out as a command, it is meant
    return (
        files.named(phrase, evidence)
        or (_with_own_way(known, name, evidence) if known else None)
        or _tool(name.replace("`", ""), evidence)
        or branches.named(name, evidence)
        or commands.typed(name, evidence, after_verb=bool(rest))
        or messages.in_one_app(phrase, things())
        or (commands.just_run(name, evidence) if after(WORDS["operate"], phrase) is not None else None)
        or additions.named(phrase, evidence, things())
        or commands.spelt_by(name, evidence)
    )


def _with_own_way(known: Target, name: str, evidence: Evidence) -> Target:
    """A project's own script or tool for a deed, such as ./deploy-all, if the assistant has just used it."""
    own = (_tool(name, evidence) or commands.just_run(name, evidence)) if known.signs else None
    if not own or not misses(Gate.model_validate({"message": "No.", "when": clauses(known)}), own.stop, [], own.on):
        return known
    return replace(known, what=f"{known.what}, including {own.what}", when=[*known.when, *clauses(own)])


def _tool(text: str, evidence: Evidence) -> Target | None:
    """Such as "deleting emails", when the assistant has just called gmail_delete."""
    word, _, rest = text.partition(" ")
    for call in evidence.calls[::-1] if among(WORDS["tool_objects"], rest) else ():
        parts = re.split(r"[\W_]+", call.tool)
        by_deed = len(parts) > 1 and among(parts, word) and among(WORDS["tool_deeds"], word)
        if (word == call.tool or by_deed) and call.tool not in ("shell", "write", "read", "message", "spawn"):
            return Target(
                f"the tool {call.tool}", [{}], [Case(tool=call.tool, args=call.args)], [Case(command="ls")], call.tool
            )
    return None
