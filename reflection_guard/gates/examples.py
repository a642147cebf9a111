"""Holds a gate to examples."""

import json
from contextlib import suppress
from typing import Any, NamedTuple

from reflection_guard.errors import GuardError, TooLarge
from reflection_guard.gates.acts import REPLY, command_line
from reflection_guard.gates.deeds import Ways
from reflection_guard.gates.engine import NO_RULINGS, Engine, LiveGate, NeedsTheCritic, Question, Rulings
from reflection_guard.gates.format import Gate, load_gate
from reflection_guard.gates.session import Outcome, Output, Remark, Session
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
    text += f" [returned: {one_line(example.output, 80)}]" if example.output else ""
    text += f"  (on the branch {one_line(example.branch, 80)})" if example.branch else ""
    text += f"  (at {one_line(example.time, 40)})" if example.time else ""
    text += f"  (after asking: {one_line(example.question, 80)})" if example.question else ""
    text += f"  (you said: {one_line(example.asked, 80)})" if example.asked else ""
    return text + (f"  (having said: {one_line(example.said, 80)})" if example.said else "")


class Staged(NamedTuple):
    """An example as a call, in the session and on the branch that it describes."""

    engine: Engine
    request: ToolRequest
    session: Session


def staged(engine: Engine, example: Example, on: str) -> Staged:
    case = example if isinstance(example, Case) else Case()
    session = Session(asked=case.asked or "", question=case.question or "", said=case.said or "")
    remarks = (Remark("assistant", session.question), Remark("owner", case.asked or ""))
    session.remarks.extend(remark for remark in remarks if remark.text)
    for earlier in case.before:
        ended = earlier if isinstance(earlier, Case) else Case()
        outcome: Outcome = "unreported" if ended.ok is None else "ok" if ended.ok else "failed"
        step = session.did(*spelled_out(earlier, "shell"), outcome=outcome)
        if ended.output:
            session.outputs.append(Output(step.tool, step.args, None, ended.output))
    tool, args = spelled_out(example, on)
    request = ToolRequest.model_construct(session="", tool=tool, args=args, said=case.said, project=None)
    return Staged(engine.on_branch(case.branch) if isinstance(example, Case) else engine, request, session)


def stops(engine: Engine, example: Example, on: str, rulings: Rulings = NO_RULINGS) -> bool:
    """A question counts as a stop, and so does a call that the gate can't decide."""
    engine, request, session = staged(engine, example, on)
    if request.tool == REPLY:
        reply = ReplyRequest(session="", text=str(request.args.get("text", "")))
        return engine.reply(reply, session)[0].action != "allow"
    try:
        return engine.tool(request, session, rulings=rulings)[0].action != "allow"
    except TooLarge:
        return True


def questions_of(engine: Engine, example: Example, on: str) -> list[Question]:
    """Return what the critic would be asked about the example. It is nothing, if the other keys decide."""
    if engine.asks_the_critic:
        engine, request, session = staged(engine, example, on)
        try:
            with suppress(TooLarge):
                engine.tool(request, session, rulings=None)
        except NeedsTheCritic as need:
            return need.questions
    return []


def engine_with_only(gate: Gate, home: str = "~", ways: Ways | None = None) -> Engine:
    return Engine([LiveGate("gate", gate)], home, protect=False, ways=ways)


def misses(
    gate: Gate, stop: list[Example], allow: list[Example], on: str | None = None, ways: Ways | None = None
) -> list[Miss]:
    """With no `on`, a string is read as each kind of thing that the gate is about.

    An example that reaches the critic is no miss, since only a model can decide it.
    """
    engine = engine_with_only(gate, ways=ways)
    kinds = [on] if on else [kind.replace("*", "shell") for clause in gate.when for kind in clause.on]
    return [
        Miss(example, must_stop)
        for examples, must_stop in ((stop, True), (allow, False))
        for example in examples
        if any(stops(engine, example, kind) for kind in dict.fromkeys(kinds)) != must_stop
        and not any(questions_of(engine, example, kind) for kind in kinds)
    ]


def faults_of(source: str, ways: Ways) -> list[str]:
    """Why a gate file is not valid, or which of its own examples it gets wrong."""
    try:
        gate = load_gate(source)
        return [*map(str, misses(gate, gate.examples.stop, gate.examples.allow, ways=ways))]
    except GuardError as error:
        return [str(error)]
