"""A build carries an approved proposal through to its gate. None is lost, and none goes live twice."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.gates.examples import stops
from reflection_guard.gates.format import Gate, load_gate
from reflection_guard.gates.writing import dump_gate
from reflection_guard.llm.models import Models
from reflection_guard.proposals import builders, raising, verifier
from reflection_guard.proposals.decisions import free_name
from reflection_guard.proposals.raising import recent_calls, replay
from reflection_guard.proposals.summary import consequences
from reflection_guard.reasoning.loop import Outcome, Step
from reflection_guard.reasoning.structured import OnStep, recorder
from reflection_guard.records import Proposal, StoredGate
from reflection_guard.store.store import Store
from reflection_guard.text.clean import counted
from reflection_guard.text.redact import redact

log = logging.getLogger(__name__)

UNFINISHED = ("approved", "building")
_MOST_STARTS = 20  # so that a build that kills the daemon is not tried for ever


def unfinished(store: Store) -> list[Proposal]:
    return [proposal for state in UNFINISHED for proposal in store.proposals.where(state=state)]


async def carry_out(store: Store, models: Models, key: str) -> Proposal:
    """Build it, unless another process is at it. One left "building" by a crash starts again."""
    with store.workspace.lock(f"build-{key}") as ours:
        with store.transaction():
            proposal = store.proposals.need(key)
            if not ours or proposal.state not in UNFINISHED:
                return proposal
            if proposal.kind == "retire":
                return _retire(store, proposal)
            if proposal.kind == "exempt":
                return _exempt(store, proposal)
            if proposal.starts >= _MOST_STARTS:
                return _fail(store, proposal, f"It was interrupted {proposal.starts} times.")
            proposal = store.save(proposal.but(state="building", starts=proposal.starts + 1), "building", "builder")
        try:
            return _conclude(store, key, await _build(store, raising.models_for(store, models, proposal), proposal))
        except StoreUnavailable:
            raise
        except Exception as error:
            if not isinstance(error, GuardError):
                log.exception("The build of %s failed", key)
            return _conclude(store, key, partial(_fail, store, proposal, str(error) or type(error).__name__))


async def _build(store: Store, models: Models, proposal: Proposal) -> Callable[[], Proposal]:
    """Write and try the gate, and return the step that stores how that ended."""
    settings = models.settings
    steps = partial(_record_step, store, proposal.id, recorder(store, proposal.id, "builder", drafts=True))
    critic = verifier.ExampleCritic(next(iter(models.ready()), None), store.now())
    tools = raising.tools_in_use(store, proposal.project)
    job = builders.Job(_with_the_calls_shown(proposal), settings, steps, tools, critic)
    built = await builders.build(job, models)
    best = built.outcome.best
    if not (built.outcome.passed and best and best.output):
        return partial(_fail, store, proposal, _why_not(built.outcome, built.builder, settings.build_seconds))
    gate = verifier.approved_form(best.output, proposal)
    previous = load_gate(proposal.previous) if proposal.previous else None
    replayed = await asyncio.to_thread(replay, gate, recent_calls(store), proposal.project, previous)
    done = proposal.but(
        builder=built.builder,
        replay=replayed,
        sends_to=raising.critic_recipients(models) if gate.asks_the_critic else "",
    )
    report = consequences(done)
    if unchecked := (await critic.check(gate, proposal.on)).unchecked:
        report += f"\nThe critic gave no verdict on {counted(len(unchecked), 'example')}."
    return partial(_go_live, store, done, gate, report, too_much=replayed.too_much(settings.shadow_share))


def _with_the_calls_shown(proposal: Proposal) -> Proposal:
    """The owner approved the real calls in the replay too, so whoever builds the gate is held to them."""
    if not proposal.replay or proposal.replay.unknown:
        return proposal
    engine = verifier.engine_for(load_gate(builders.fitted_to_examples(proposal)))
    known = [*proposal.stop, *proposal.allow]
    stop = [call for call in proposal.replay.stops if call not in known and stops(engine, call, proposal.on)]
    allow = [call for call in proposal.replay.allows if call not in known and not stops(engine, call, proposal.on)]
    by_the_call_alone = not any(clause.after or clause.said for clause in engine.gates[0].gate.unless)
    return proposal.but(stop=proposal.stop + stop, allow=proposal.allow + allow) if by_the_call_alone else proposal


def _record_step(store: Store, key: str, record: OnStep, step: Step) -> None:
    with suppress(StoreUnavailable), store.transaction():
        if store.proposals.count(id=key, state="building"):
            record(step)


def _conclude(store: Store, key: str, write: Callable[[], Proposal]) -> Proposal:
    """`forget` sets a proposal back to "approved". What its build had read must then not be written."""
    with store.transaction():
        return proposal if (proposal := store.proposals.need(key)).state == "approved" else write()


def _why_not(outcome: Outcome[str], builder: str, seconds: float) -> str:
    last = outcome.attempts[-1].critique.wrong if outcome.attempts else ""
    if outcome.reason == "fatal":
        return str(outcome.error)
    if outcome.reason == "time":
        return f"{builder.capitalize()} did not finish within {seconds:g} seconds. {last}".strip()
    return f"No draft by {builder} passed (stopped at: {outcome.reason}). {last}".strip()


def _fail(store: Store, proposal: Proposal, reason: str) -> Proposal:
    result = redact(f"The build failed, so nothing changed. {reason}")
    return _finish(store, proposal.but(state="failed", result=result))


def _finish(store: Store, proposal: Proposal) -> Proposal:
    return store.save(proposal, proposal.state, "builder", proposal.result.partition("\n")[0])


def _retire(store: Store, proposal: Proposal) -> Proposal:
    if gate := store.gates.get(proposal.gate):
        store.save(gate.but(mode="off"), "retired", proposal.decided_by, proposal.id)
        proposal = proposal.but(mode=gate.mode)  # for undo
    return _finish(store, proposal.but(state="built", result=f"The gate {proposal.gate} is off."))


def _exempt(store: Store, proposal: Proposal) -> Proposal:
    if (gate := store.gates.get(proposal.gate)) and proposal.project:
        exempted = gate.but(except_in=[*gate.except_in, proposal.project])
        store.save(exempted, "exempted", proposal.decided_by, proposal.id)
    result = f"The gate {proposal.gate} no longer applies in {proposal.project}."
    return _finish(store, proposal.but(state="built", result=result))


def _go_live(store: Store, proposal: Proposal, gate: Gate, report: str, *, too_much: bool) -> Proposal:
    # A rewrite mends a reply and a reminder only pauses, so neither stops work, however often it fires.
    cautious = proposal.mode == "enforce" and gate.action not in ("rewrite", "remind") and too_much
    lesson = store.lessons.get(proposal.lesson_id)
    if lesson and lesson.state != "active":
        return _fail(store, proposal, f"Its lesson was {lesson.state} meanwhile.")
    old = store.gates.get(proposal.gate) if proposal.gate else None
    if old and proposal.previous and old.source != proposal.previous:
        why = f"The gate {old.id} has changed since this was proposed. Ask for the change again."
        return _fail(store, proposal, why)
    exceptions = [narrow.project for narrow in store.exceptions_to(proposal.lesson_id or "") if narrow.project]
    stored = StoredGate(
        except_in=old.except_in if old else exceptions,
        id=old.id if old else free_name(store, proposal.name or proposal.lesson),
        source=dump_gate(gate),
        reminds=gate.action == "remind",
        mode="shadow" if cautious else proposal.mode,
        project=proposal.project,
        lesson_id=proposal.lesson_id,
        proposal=proposal.id,
        time=old.time if old else store.now(),
        ends=lesson.ends if lesson else None,
    )
    store.save(stored, "built", proposal.decided_by, proposal.id)
    state = "is live" if stored.mode == "enforce" else "is in shadow mode: it only records"
    result = f"The gate {stored.id} {state}. Built by {proposal.builder}.\n{report}"
    if cautious:
        result += f"\nThat is much of ordinary work. `gates on {stored.id}` enforces it."
    for_undo = old.mode if old else proposal.mode
    return _finish(store, proposal.but(state="built", gate=stored.id, result=result, mode=for_undo))
