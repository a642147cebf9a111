"""What the compiler's rules produce, and the check that each result must pass."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import ValidationError

from reflection_guard.errors import TooLarge
from reflection_guard.gates.acts import REPLY, acts_of
from reflection_guard.gates.engine import Engine
from reflection_guard.gates.examples import as_example, engine_with_only, stops
from reflection_guard.gates.format import Gate
from reflection_guard.gates.shell.commands import Command
from reflection_guard.records import Case, Example, ToolCall
from reflection_guard.text.clean import clip
from reflection_guard.text.redact import redact_args
from reflection_guard.text.sentences import sentences

Keys = dict[str, Any]


@dataclass
class Evidence:
    """What the assistant said and did just before it was corrected."""

    reply: str = ""
    calls: list[ToolCall] = field(default_factory=list)

    @cached_property
    def commands(self) -> list[Command]:
        """The latest first."""
        found = []
        for call in self.calls:
            try:
                found += [act.command for act in acts_of(call.tool, call.args) if act.on == "shell" and act.command]
            except TooLarge:
                continue
        return found[::-1]

    @cached_property
    def paths(self) -> list[str]:
        return [path for call in self.calls[::-1] if isinstance(path := call.args.get("path"), str)]


@dataclass(frozen=True)
class Target:
    """What a gate is to stop, with examples. Examples that the gate gets wrong are dropped later."""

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


class Draft(NamedTuple):
    on: str
    action: str
    plan: str
    stop: list[Example]
    allow: list[Example]
    gate: Gate | None = None
    offended: bool = False  # the first example to stop is what the assistant really did


class Declined(NamedTuple):
    reason: str


_VERBS = {"block": "Block", "ask": "Ask you before", "revise": "Send back", "rewrite": "Rewrite"}


def finish(target: Target, lesson: str, evidence: Evidence) -> Draft | None:
    message = lesson if lesson.endswith((".", "!", "?")) else f"{lesson}."
    when = [{"on": target.on} | keys for keys in target.when]
    try:
        gate = Gate.model_validate({"message": message, "action": target.action, "when": when, "unless": target.unless})
    except ValidationError:
        return None
    engine = engine_with_only(gate)
    offence = _offence(engine, target, evidence)
    stop = [example for example in target.stop if stops(engine, example, target.on) and example not in offence]
    allow = [example for example in target.allow if not stops(engine, example, target.on)]
    if not (offence or stop) or not allow:
        return None
    told = "" if target.action == "rewrite" else f" The reason given: {message}"
    plan = f"{_VERBS[target.action]} {target.what}.{told} {target.limit}".strip()
    return Draft(target.on, target.action, plan, [*offence, *stop][:5], allow[:5], gate, bool(offence))


def _offence(engine: Engine, target: Target, evidence: Evidence) -> list[Example]:
    """The real call or words that the gate would have stopped."""
    found: list[Example] = []
    if target.on == REPLY:
        whole = evidence.reply
        found = [whole] if len(whole) < 300 else [*(s for s in sentences(whole) if len(s) < 300), whole]
        found = found if stops(engine, whole, REPLY) else []
    for place, call in reversed(list(enumerate(evidence.calls))):
        args = {key: clip(value, 2000) if isinstance(value, str) else value for key, value in call.args.items()}
        if call.tool == target.on in ("write", "read") and not any("text" in keys for keys in target.when):
            found.append(str(args.get("path", "")))
        elif any("after" in keys for keys in target.unless):
            earlier = [Case(tool=one.tool, args=redact_args(one.args, 200)) for one in evidence.calls[:place][-5:]]
            found.append(Case(tool=call.tool, args=args, before=list(earlier)))
        elif call.tool != REPLY:
            found.append(as_example(call.tool, args, target.on))
    return [example for example in found if example and stops(engine, example, target.on)][:1]
