"""Carries an approved proposal through to its gate. None is lost, and none goes live twice."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.gates.format import Gate
from reflection_guard.gates.writing import dump_gate
from reflection_guard.llm.models import Models
from reflection_guard.proposals import builders, verifier
from reflection_guard.proposals.decisions import free_name
from reflection_guard.reasoning.loop import Outcome, Step
from reflection_guard.reasoning.structured import OnStep, recorder
from reflection_guard.records import Call, Proposal, StoredGate
from reflection_guard.store.store import Store
from reflection_guard.text.redact import redact

log = logging.getLogger(__name__)

UNFINISHED = ("approved", "building")
_MOST_STARTS = 20  # so that a build that kills the daemon is not tried for ever


def unfinished(store: Store) -> list[Proposal]:
    return [proposal for state in UNFINISHED for proposal in store.proposals.where(state=state)]


async def carry_out(store: Store, models: Models, key: str) -> Proposal:
    """Does nothing if another process is at it. One left "building" by a crash starts again."""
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
            steps = partial(_record_step, store, key, recorder(store, proposal.id, "builder", drafts=True))
            ways = verifier.known_ways()
            built = await builders.build(proposal, _models_for(store, models, proposal), steps, ways)
            proposal, best = proposal.but(builder=built.builder), built.outcome.best
            if not (built.outcome.passed and best and best.output):
                reason = _why_not(built.outcome, built.builder, models.settings.build_seconds)
                return _conclude(store, key, partial(_fail, store, proposal, reason))
            gate = verifier.approved_form(best.output, proposal)
            calls = _calls_to_replay(store)
            replay = await asyncio.to_thread(verifier.replay, gate, calls, proposal.project, str(Path.home()), ways)
            return _conclude(store, key, partial(_go_live, store, proposal, gate, replay, models.settings.shadow_share))
        except StoreUnavailable:
            raise
        except Exception as error:
            if not isinstance(error, GuardError):
                log.exception("The build of %s failed", key)
            return _conclude(store, key, partial(_fail, store, proposal, str(error) or type(error).__name__))


def _record_step(store: Store, key: str, record: OnStep, step: Step) -> None:
    with suppress(StoreUnavailable), store.transaction():
        if store.proposals.count(id=key, state="building"):
            record(step)


def _conclude(store: Store, key: str, write: Callable[[], Proposal]) -> Proposal:
    """`forget` sets a proposal back to "approved". What its build had read must then not be written."""
    with store.transaction():
        return proposal if (proposal := store.proposals.need(key)).state == "approved" else write()


def _calls_to_replay(store: Store) -> list[Call]:
    """The result may be posted, so it quotes no call from a paused project."""
    calls = store.calls.latest(5000)
    folders = {
        one: store.projects.same_folder(one) for one in {call.project for call in calls} if not store.is_paused(one)
    }
    return [call.but(project=folders[call.project]) for call in calls if call.project in folders]


def _models_for(store: Store, models: Models, proposal: Proposal) -> Models:
    """Its examples hold the real offence, so they go to no other host's model than the one it happened in."""
    if store.is_paused(proposal.project):
        local = {"judge": "local", "builder": "compiler"}
        return Models(models.settings.model_copy(update=local), store)
    latest = store.evidence(proposal.lesson_id or "", 1)
    return models.of(latest[0].host) if latest and latest[0].host else models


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
    with store.transaction():
        if store.proposals.get(proposal.id) is None:  # forgotten meanwhile
            raise GuardError(f"{proposal.id} no longer exists.")
        return store.save(proposal, proposal.state, "builder", proposal.result.partition("\n")[0])


def _retire(store: Store, proposal: Proposal) -> Proposal:
    if gate := store.gates.get(proposal.gate):
        store.save(gate.but(mode="off"), "retired", proposal.decided_by, proposal.id)
        proposal = proposal.but(mode=gate.mode)  # for undo
    return _finish(store, proposal.but(state="built", result=f"The gate {proposal.gate} is off."))


def _exempt(store: Store, proposal: Proposal) -> Proposal:
    if (gate := store.gates.get(proposal.gate)) and proposal.project:
        store.save(
            gate.but(except_in=[*gate.except_in, proposal.project]), "exempted", proposal.decided_by, proposal.id
        )
    result = f"The gate {proposal.gate} no longer applies in {proposal.project}."
    return _finish(store, proposal.but(state="built", result=result))


def _go_live(store: Store, proposal: Proposal, gate: Gate, replay: verifier.Replay, share: float) -> Proposal:
    # A rewrite mends a reply and a reminder only pauses, so neither stops work, however often it fires.
    cautious = proposal.mode == "enforce" and gate.action not in ("rewrite", "remind") and replay.too_much(share)
    with store.transaction():
        lesson = store.lessons.get(proposal.lesson_id)
        if lesson and lesson.state != "active":
            return _fail(store, proposal, f"Its lesson was {lesson.state} meanwhile.")
        old = store.gates.get(proposal.gate) if proposal.gate else None
        if old and proposal.previous and old.source != proposal.previous:
            return _fail(store, proposal, f"The gate {old.id} has changed since this was proposed.")
        exceptions = [narrow.project for narrow in store.exceptions_to(proposal.lesson_id or "") if narrow.project]
        stored = StoredGate(
            except_in=old.except_in if old else exceptions,
            id=old.id if old else free_name(store, proposal.lesson),
            source=dump_gate(gate),
            reminds=gate.action == "remind",
            mode="shadow" if cautious else proposal.mode,
            project=proposal.project,
            lesson_id=proposal.lesson_id,
            proposal=proposal.id,
            time=old.time if old else store.now(),
        )
        store.save(stored, "built", proposal.decided_by, proposal.id)
        state = "is live" if stored.mode == "enforce" else "is in shadow mode: it only records"
        result = f"The gate {stored.id} {state}. Built by {proposal.builder}.\n{replay}"
        if cautious:
            result += f"\nThat is much of ordinary work. `gates on {stored.id}` enforces it."
        for_undo = old.mode if old else proposal.mode
        return _finish(store, proposal.but(state="built", gate=stored.id, result=result, mode=for_undo))
