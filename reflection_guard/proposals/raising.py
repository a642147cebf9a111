"""A proposal is made ready to be read, with further examples, a draft and a replay on real calls, and then stored."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

from reflection_guard.errors import GuardError, StoreUnavailable, TooLarge
from reflection_guard.gates.acts import REPLY, acts_of, command_line
from reflection_guard.gates.engine import Engine
from reflection_guard.gates.examples import as_example, describe, kind_of, stops
from reflection_guard.gates.format import Gate, load_gate
from reflection_guard.gates.places import EVERY_BRANCH
from reflection_guard.gates.shell import wrappers
from reflection_guard.gates.shell.parser import PLACEHOLDER
from reflection_guard.guarding.handler import Handler
from reflection_guard.guarding.trial import Trial
from reflection_guard.llm import providers
from reflection_guard.llm.model import Model, Request, fenced
from reflection_guard.llm.models import Models
from reflection_guard.proposals import builders, verifier
from reflection_guard.proposals.answers import FurtherExamples, examples
from reflection_guard.reasoning.structured import OnStep, ask_for, recorder
from reflection_guard.records import (
    TURN_MARK,
    UNCHECKED,
    Call,
    Example,
    Proposal,
    Replay,
    ReplyRequest,
    ToolRequest,
    Turn,
    in_scope,
)
from reflection_guard.shipped_files import prompt
from reflection_guard.store.store import Store
from reflection_guard.text.dates import DAY

log = logging.getLogger(__name__)

_MOST_FURTHER = 4
_MOST_TOOLS = 80
_MOST_NAMES = 15  # of one tool's arguments, or one program's subcommands and options
# Their words are data, and every model knows them anyway.
_COMMON = {"", "cd", "ls", "echo", "printf", "find", "test", "which", "sleep", "export", "read", "set"}
_COMMON |= wrappers.READ_OPERANDS | wrappers.READ_AFTER_FIRST | wrappers.WRITE_OPERANDS | wrappers.WRITE_LAST
Verdict = Literal["allow", "stop", "critic"]
_MOST_CALLS = 5000
_MOST_SHOWN = 5
_LONGEST_LINE = 100
_NOT_STORED = {"asked": "your messages", "branch": "branches"}


def raise_proposal(store: Store, proposal: Proposal, who: str, why: str = "") -> Proposal:
    """Give the proposal its id, and its replay if it has none, and store it."""
    replayed = proposal if proposal.replay else with_replay(store, proposal)
    with store.transaction():
        return store.save(replayed.but(id=store.proposals.next_id()), "raised", who, why)


def with_replay(store: Store, proposal: Proposal, history: Sequence[Call] = ()) -> Proposal:
    """Try the draft on recent calls. One that fails its examples is not what would go live, and gets no replay."""
    if proposal.draft or proposal.previous:
        draft = builders.fitted_to_examples(proposal)
        if verifier.critique(draft, proposal).valid:
            previous = load_gate(proposal.previous) if proposal.previous else None
            calls = history or recent_calls(store)  # transcripts repeat the stored calls
            return proposal.but(replay=replay(load_gate(draft), calls, proposal.project, previous))
    return proposal.but(replay=None)


def models_for(store: Store, models: Models, proposal: Proposal) -> Models:
    """Return the models that may see it. Its examples hold the real offence, so no other host's model is among them."""
    if store.is_paused(proposal.project):
        return Models(models.settings.model_copy(update={"judge": "local", "builder": "compiler"}), store)
    latest = store.evidence(proposal.lesson_id or "", 1)
    return models.of(latest[0].host) if latest and latest[0].host else models


def critic_recipients(models: Models) -> str:
    """Name those who are sent what the critic reads, or nobody."""
    terms = [providers.named(model.name).terms(models.settings) for model in models.providers]
    names = [text.partition(". ")[0] for text in terms]
    if len(models.expected()) > len(names):
        names.append("the model that the assistant's host lends")
    return ", or else ".join(names)


def tools_in_use(store: Store, project: str | None, history: Sequence[Call] = ()) -> dict[str, list[str]]:
    """List the tools of recent calls with their arguments' names, and programs with their subcommands. No values."""
    tools: dict[str, dict[str, None]] = defaultdict(dict)
    for call in reversed([*history, *recent_calls(store)[-1000:]]):
        if call.tool in (TURN_MARK, REPLY) or not in_scope(project, call.project):
            continue
        tools[call.tool] |= dict.fromkeys(call.args)
        with suppress(TooLarge):
            acts = acts_of(call.tool, call.args) if call.tool == "shell" else []
            for command in [act.command for act in acts if act.command and act.command.program not in _COMMON]:
                words = [word for word in command.operands[:1] if word.replace("-", "").isalpha()]
                words += sorted(flag for flag in command.flags if flag[:2] == "--" and flag[2:].isalpha())
                tools[f"shell: {command.program}"] |= dict.fromkeys(words)
    tools_first = sorted(tools, key=lambda name: name.startswith("shell: "))
    return {name[:100]: [word[:40] for word in tools[name]][:_MOST_NAMES] for name in tools_first[:_MOST_TOOLS]}


async def drafted(
    store: Store, models: Models, model: Model, proposal: Proposal, history: Sequence[Call] = ()
) -> Proposal:
    """Have the model write further examples, and then a gate that passes them, so that there is one to replay."""
    steps = recorder(store, proposal.lesson_id or proposal.gate or "", model.name)
    tools = tools_in_use(store, proposal.project, history)
    wider = await _with_further_examples(model, proposal, tools, steps)
    drafts = {proposal.draft: ""}  # who wrote each
    if models.settings.builder != "compiler":
        built = await builders.by_model(builders.Job(wider, models.settings, steps, tools), model)
        drafts = {attempt.output: built.builder for attempt in built.outcome.attempts[::-1] if attempt.output} | drafts
    passing = [source for source in drafts if source and verifier.critique(source, proposal).valid]
    sends_to = critic_recipients(models) if proposal.critic else ""
    if not passing:
        return proposal.but(sends_to=sends_to)
    missed = {source: verifier.misses_of(load_gate(source), wider) for source in passing}
    best = min(passing, key=lambda source: len(missed[source]))
    # An example that no draft gets right would only make the build fail, so the owner is told of it instead.
    dropped = [miss.example for miss in missed[best]]
    gaps = [f"It would {'miss' if miss.must_stop else 'also stop'}: {describe(miss.example)}" for miss in missed[best]]
    return wider.but(
        plan="\n".join([wider.plan, *gaps]),
        stop=[example for example in wider.stop if example not in dropped],
        allow=[example for example in wider.allow if example not in dropped],
        draft=best,
        builder=drafts[best],
        sends_to=sends_to,
    )


async def _with_further_examples(
    model: Model, proposal: Proposal, tools: dict[str, list[str]], steps: OnStep
) -> Proposal:
    """The request shows no gate, so that its answer is not shaped by what a gate happens to catch."""
    plan = proposal.model_dump(mode="json", include={"lesson", "plan", "critic", "on", "stop", "allow"})
    data = fenced(**plan, owner_said=proposal.quote, tools_in_use=tools)
    request = Request(f"{prompt('evasions')}\n\n{prompt('examples')}", data, "triage")
    try:
        answer = await ask_for(FurtherExamples, model, request, steps)
    except StoreUnavailable:
        raise
    except GuardError as error:
        log.warning("A proposal got no further examples: %s", error)
        return proposal
    known = [*proposal.stop, *proposal.allow]
    stop = [one for one in examples(answer.stop, proposal.on, _MOST_FURTHER) if one not in known]
    allow = [one for one in examples(answer.allow, proposal.on, _MOST_FURTHER) if one not in known + stop]
    return proposal.but(stop=[*proposal.stop, *stop], allow=[*proposal.allow, *allow])


def recent_calls(store: Store) -> list[Call]:
    """Return the stored calls. What is made of them may be posted, so none is from a paused project."""
    calls = store.calls.latest(_MOST_CALLS)
    projects = {call.project for call in calls}
    folders = {one: store.projects.same_folder(one) for one in projects if not store.is_paused(one)}
    return [call.but(project=folders[call.project]) for call in calls if call.project in folders]


def replay(gate: Gate, calls: Sequence[Call], project: str | None, previous: Gate | None = None) -> Replay:
    """Say what the gate would have done. Given the `previous` gate, count only the calls whose verdict changes."""
    now = _verdicts(gate, calls, project)
    before = _verdicts(previous, calls, project) if previous else {}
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
        stops=_latest(changed["stop"], gate),
        allowed=len(changed["allow"]),
        allows=_latest(changed["allow"], previous or gate),
        critic_calls_per_day=round([*now.values()].count("critic") / days, 1),
        to_the_critic=_latest(changed["critic"], gate),
        unknown=[name for key, name in _NOT_STORED.items() if any(getattr(clause, key) for clause in clauses)],
    )


def _latest(calls: list[Call], gate: Gate) -> list[Example]:
    engine = verifier.engine_for(gate).on_branch(EVERY_BRANCH)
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


def _verdicts(gate: Gate, calls: Sequence[Call], project: str | None) -> dict[int, Verdict]:
    """Return the verdict on each call that the gate is about, by the call's place in the list."""
    engine = verifier.engine_for(gate, os.path.expanduser("~"))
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
