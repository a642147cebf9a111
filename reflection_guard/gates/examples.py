"""Holds a gate to examples."""

import json
from typing import Any, NamedTuple

from reflection_guard.errors import GuardError, TooLarge
from reflection_guard.gates.acts import REPLY, command_line
from reflection_guard.gates.deeds import Ways
from reflection_guard.gates.engine import Engine, LiveGate
from reflection_guard.gates.format import Gate, load_gate
from reflection_guard.gates.session import Session
from reflection_guard.records import Case, Example, ReplyRequest, ToolRequest
from reflection_guard.text.clean import one_line

_SHORT_FOR = {"shell": "command", "write": "path", "read": "path", "spawn": "task"}


class Miss(NamedTuple):
    example: Example
    must_stop: bool

    def __str__(self) -> str:
        verdict = "must stop but allows" if self.must_stop else "must allow but stops"
        return f"{verdict}: {describe(self.example)}"


def spelled_out(example: Example, on: str) -> tuple[str, dict[str, Any]]:
    """The tool and arguments that an example stands for."""
    if isinstance(example, str):
        on = "shell" if on == "*" else on
        return on, {_SHORT_FOR.get(on, "text"): example}
    if example.command is not None:
        return "shell", {"command": example.command}
    if example.text is not None:
        return example.tool or REPLY, example.args | {"text": example.text}
    tool = example.tool or on
    return tool, {"command": ""} | example.args if tool == "shell" else example.args


def as_example(tool: str, args: dict[str, Any], on: str) -> Example:
    if tool == on.replace("*", "shell") and tool in ("shell", REPLY):
        return command_line(args) if tool == "shell" else str(args.get("text", ""))
    return Case(command=command_line(args)) if tool == "shell" else Case(tool=tool, args=args)


def describe_call(tool: str, args: dict[str, Any], limit: int = 200) -> str:
    if tool in ("shell", REPLY):
        return one_line(command_line(args) if tool == "shell" else str(args.get("text", "")), limit)
    if tool in _SHORT_FOR and _SHORT_FOR[tool] in args:
        text = f": {args['text']}" if args.get("text") else ""
        return one_line(f"{tool} {args[_SHORT_FOR[tool]]}{text}"[: limit * 2], limit)
    return one_line(f"{tool} {json.dumps(args, ensure_ascii=False, default=str)}", limit)


def describe(example: Example) -> str:
    if isinstance(example, str):
        return one_line(example)
    text = describe_call(*spelled_out(example, "shell"))
    if example.before:
        text += f"  (after: {'; '.join(describe(earlier) for earlier in example.before)})"
    text += {None: "", True: " [passed]", False: " [failed]"}[example.ok]
    text += f"  (on the branch {one_line(example.branch, 80)})" if example.branch else ""
    text += f"  (after asking: {one_line(example.question, 80)})" if example.question else ""
    text += f"  (you said: {one_line(example.asked, 80)})" if example.asked else ""
    return text + (f"  (having said: {one_line(example.said, 80)})" if example.said else "")


def stops(engine: Engine, example: Example, on: str) -> bool:
    session, said = Session(), None
    if isinstance(example, Case):
        said, engine = example.said, engine.on_branch(example.branch)
        session.asked, session.question = example.asked or "", example.question or ""
        for earlier in example.before:
            ok = earlier.ok if isinstance(earlier, Case) else None
            session.did(
                *spelled_out(earlier, "shell"), outcome="unreported" if ok is None else "ok" if ok else "failed"
            )
    tool, args = spelled_out(example, on)
    if tool == REPLY:
        session.said = said or ""
        reply = ReplyRequest(session="", text=str(args.get("text", "")))
        return engine.reply(reply, session)[0].action != "allow"
    try:
        call = ToolRequest.model_construct(session="", tool=tool, args=args, said=said, project=None)
        return engine.tool(call, session)[0].action != "allow"
    except TooLarge:
        return False


def engine_with_only(gate: Gate, home: str = "~", ways: Ways | None = None) -> Engine:
    return Engine([LiveGate("gate", gate)], home, protect=False, ways=ways)


def misses(
    gate: Gate, stop: list[Example], allow: list[Example], on: str | None = None, ways: Ways | None = None
) -> list[Miss]:
    """With no `on`, a string is read as each kind of thing that the gate is about."""
    engine = engine_with_only(gate, ways=ways)
    kinds = [on] if on else [kind.replace("*", "shell") for clause in gate.when for kind in clause.on]
    return [
        Miss(example, must_stop)
        for examples, must_stop in ((stop, True), (allow, False))
        for example in examples
        if any(stops(engine, example, kind) for kind in dict.fromkeys(kinds)) != must_stop
    ]


def faults_of(source: str, ways: Ways) -> list[str]:
    """Why a gate file is not valid, or which of its own examples it gets wrong."""
    try:
        gate = load_gate(source)
        return [*map(str, misses(gate, gate.examples.stop, gate.examples.allow, ways=ways))]
    except GuardError as error:
        return [str(error)]
