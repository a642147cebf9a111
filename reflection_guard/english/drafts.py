"""The compiler's builders each give a target, which becomes a draft only if its gate passes a check."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import ValidationError

from reflection_guard.errors import TooLarge
from reflection_guard.gates.acts import acts_of
from reflection_guard.gates.deeds import Ways
from reflection_guard.gates.engine import Engine
from reflection_guard.gates.examples import as_case, describe_call, engine_with_only, of_call, stopped_by, stops, unseen
from reflection_guard.gates.format import Gate
from reflection_guard.gates.shell.commands import Command
from reflection_guard.records import Case, Example, ToolCall

Keys = dict[str, Any]
AN_EDIT = Case(tool="write", args={"path": "src/app.py", "text": "x = 1"})  # for examples


@dataclass
class Evidence:
    """The evidence is what the assistant said and did just before it was corrected."""

    reply: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    asked: str = ""  # the owner's message that it was answering
    ways: Ways | None = None  # with those that the owner added
    from_a_rule_file: bool = False  # there, backticks say that the words are exact
    globs: tuple[str, ...] = ()  # the only files that the rule is for

    @cached_property
    def commands(self) -> list[Command]:
        """List the shell commands, the latest first."""
        found = []
        for call in self.calls:
            try:
                found += [act.command for act in acts_of(call.tool, call.args) if act.on == "shell" and act.command]
            except TooLarge:
                continue
        return found[::-1]

    @cached_property
    def paths(self) -> list[str]:
        return [call.args["path"] for call in self.calls[::-1] if isinstance(call.args.get("path"), str)]


@dataclass(frozen=True)
class Target:
    """A target is what a gate is to stop, with examples. Examples that the gate gets wrong are dropped later."""

    what: str  # for the plan: "any command that runs npm"
    when: list[Keys]
    stop: list[Example]
    allow: list[Example]
    on: str = "shell"
    action: str = "block"
    unless: list[Keys] = field(default_factory=list)
    limit: str = ""  # what the gate can't see, for the plan
    routine: bool = False  # part of everyday work, so "don't" most likely means "not now"
    check: bool = False  # it examines the code, so an edit makes its result stale
    asked: tuple[str, ...] = ()  # how the owner asks for it
    parts: "tuple[Target, ...]" = ()  # if it is several things, each of which is asked for by itself
    details_matter: bool = False  # being asked for it is no answer to "check with me first"
    signs: tuple[str, ...] = ()  # words that, all in one call, suggest that the call does it
    blind_to: tuple[Keys, ...] = ()  # calls that may do it where no gate can see
    claims: tuple[str, ...] = ()  # words by which a reply says that it was done


class Draft(NamedTuple):
    """A draft is a planned gate, with the examples that its owner is asked to approve."""

    on: str
    action: str
    plan: str
    stop: list[Example]
    allow: list[Example]
    gate: Gate | None = None
    offended: bool = False  # the first example to stop is what the assistant really did


class Declined(NamedTuple):
    """This says why a lesson gets no gate."""

    reason: str
    leaks: bool = False  # there is a gate for these words, but it would let the real offence through


_VERBS = {
    "block": "Block",
    "ask": "Ask you before",
    "remind": "Pause, once in a session,",
    "revise": "Send back",
    "rewrite": "Rewrite",
}


def clauses(target: Target) -> list[Keys]:
    """Return the gate's `when`. A deed is done by any tool, so it gets no `on`."""
    return [keys if "does" in keys else {"on": target.on} | keys for keys in target.when]


def first_case(target: Target) -> Case:
    return as_case(target.stop[0], target.on)


def finish(target: Target, lesson: str, evidence: Evidence) -> Draft | Declined | None:
    """Make the gate, and try it on its examples and on what the assistant really did."""
    message = lesson if lesson.endswith((".", "!", "?")) else f"{lesson}."
    when = clauses(target)
    try:
        gate = Gate.model_validate({"message": message, "action": target.action, "when": when, "unless": target.unless})
    except ValidationError:
        return None
    engine = engine_with_only(gate, ways=evidence.ways)
    offence = stopped_by(engine, target.on, evidence.calls, evidence.reply, evidence.asked)
    if not offence and (call := _leak(engine, target, evidence)):
        reason = f"A gate on {target.what} would not have stopped `{describe_call(call.tool, call.args, 100)}`"
        advice = target.limit if target.blind_to else "You can add that way of doing it to ways.toml."
        return Declined(f"{reason}, so none is proposed. {advice}", leaks=True)
    stop = [example for example in target.stop if stops(engine, example, target.on) and example not in offence]
    allow = [example for example in target.allow if not stops(engine, example, target.on)]
    if not (offence or stop) or not allow:
        return None
    told = "" if target.action == "rewrite" else f" The reason given: {message}"
    plan = f"{_VERBS[target.action]} {target.what}.{told} {target.limit}".strip()
    return Draft(target.on, target.action, plan, [*offence, *stop][:5], allow[:5], gate, bool(offence))


def _leak(engine: Engine, target: Target, evidence: Evidence) -> ToolCall | None:
    """Find what seems to be the offence, among calls that the gate would all have let through."""
    if not target.blind_to:
        return unseen(engine, target.signs, target.claims, evidence.calls, evidence.reply)
    blind = engine_with_only(Gate.model_validate({"message": "Unseen.", "when": list(target.blind_to)}))
    return next((call for call in evidence.calls[::-1] if stops(blind, of_call(call, "shell"), "shell")), None)
