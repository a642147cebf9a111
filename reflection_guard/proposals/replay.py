"""Tries a gate on the calls that were really made lately."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal

from reflection_guard.gates.acts import REPLY, acts_of, command_line
from reflection_guard.gates.deeds import Ways
from reflection_guard.gates.engine import Engine
from reflection_guard.gates.examples import as_example, describe, engine_with_only, kind_of, stops
from reflection_guard.gates.format import Gate
from reflection_guard.gates.places import EVERY_BRANCH
from reflection_guard.gates.shell.parser import PLACEHOLDER
from reflection_guard.guarding.handler import Handler
from reflection_guard.guarding.trial import Trial
from reflection_guard.records import (
    TURN_MARK,
    UNCHECKED,
    Call,
    Example,
    Replay,
    ReplyRequest,
    ToolRequest,
    Turn,
    in_scope,
)
from reflection_guard.store.store import Store
from reflection_guard.text.dates import DAY

Verdict = Literal["allow", "stop", "critic"]

_MOST_CALLS = 5000
_MOST_SHOWN = 5
_LONGEST_LINE = 100
_NOT_STORED = {"asked": "your messages", "branch": "branches"}


def recent_calls(store: Store) -> list[Call]:
    """Return the stored calls. What is made of them may be posted, so none is from a paused project."""
    calls = store.calls.latest(_MOST_CALLS)
    projects = {call.project for call in calls}
    folders = {one: store.projects.same_folder(one) for one in projects if not store.is_paused(one)}
    return [call.but(project=folders[call.project]) for call in calls if call.project in folders]


def replay(
    gate: Gate, calls: Sequence[Call], project: str | None, ways: Ways | None = None, previous: Gate | None = None
) -> Replay:
    """Say what the gate would have done. Given the `previous` gate, count only the calls whose verdict changes."""
    now = _verdicts(gate, calls, project, ways)
    before = _verdicts(previous, calls, project, ways) if previous else {}
    changed: dict[Verdict, list[Call]] = defaultdict(list)
    for place, verdict in now.items():
        if verdict != before.get(place, "allow"):
            changed[verdict].append(calls[place])
    tools = {on for clause in gate.when for on in clause.on}
    clauses = [one for clause in (*gate.when, *gate.unless) for one in (clause, *clause.after, *clause.since)]
    times = [call.time for call in calls]
    days = max(1, (max(times, default=0) - min(times, default=0)) / DAY)
    return Replay(
        of_replies=gate.on_replies,
        total=len(now),
        comparable=sum(calls[place].tool in tools or "*" in tools for place in now),
        stopped=len(changed["stop"]),
        stops=_latest(changed["stop"], gate, ways),
        allowed=len(changed["allow"]),
        allows=_latest(changed["allow"], previous or gate, ways),
        critic_calls_per_day=round([*now.values()].count("critic") / days, 1),
        to_the_critic=_latest(changed["critic"], gate, ways),
        unknown=[name for key, name in _NOT_STORED.items() if any(getattr(clause, key) for clause in clauses)],
    )


def _latest(calls: list[Call], gate: Gate, ways: Ways | None) -> list[Example]:
    engine = engine_with_only(gate, ways=ways).on_branch(EVERY_BRANCH)
    found: dict[str, Example] = {}
    for call in reversed(calls[-200:]):
        example = as_example(call.tool, _cut_to_the_point(engine, call), kind_of(gate))
        found.setdefault(describe(example), example)
        if len(found) == _MOST_SHOWN:
            break
    return [*found.values()]


def _cut_to_the_point(engine: Engine, call: Call) -> dict[str, Any]:
    """Of a shell line that is too long to show, keep the command that the gate is about."""
    if call.tool != "shell" or len(command_line(call.args)) <= _LONGEST_LINE:
        return call.args
    commands = [act.command.simple.text for act in acts_of(call.tool, call.args) if act.command]
    texts = (re.sub(rf"<{PLACEHOLDER}\d+", "<<< …", text) for text in commands)
    return next(({"command": text} for text in texts if stops(engine, text, "shell")), call.args)


def _verdicts(gate: Gate, calls: Sequence[Call], project: str | None, ways: Ways | None) -> dict[int, Verdict]:
    """Return the verdict on each call that the gate is about, by the call's place in the list."""
    engine = engine_with_only(gate, os.path.expanduser("~"), ways)
    if any(clause.branch for clause in gate.when):  # a call that names no branch may have been on any
        engine = engine.on_branch(EVERY_BRANCH)
    trial = Trial(engine)
    verdicts: dict[int, Verdict] = {}
    for place, call in enumerate(calls):
        trial.firings.clear()
        _hand_over(trial.handler, call)
        if call.tool != TURN_MARK and in_scope(project, call.project) and (call.tool == REPLY) == gate.on_replies:
            actions = [firing.action for firing in trial.firings if firing.gate != UNCHECKED]
            verdicts[place] = "critic" if gate.asks_the_critic and "ask" in actions else "stop" if actions else "allow"
    return verdicts


def _hand_over(handler: Handler, call: Call) -> None:
    if call.tool == TURN_MARK:
        handler.turn(Turn(session=call.session, user="", owner=False))
    elif call.tool == REPLY:
        handler.reply(ReplyRequest(session=call.session, text=str(call.args.get("text", ""))))
    else:
        request = ToolRequest.model_construct(
            session=call.session, tool=call.tool, args=call.args, said=call.said, project=call.project
        )
        handler.tool(request)
