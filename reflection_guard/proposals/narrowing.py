"""The owner answers a stop by allowing more for good. That raises a proposal, and leaves the lesson as it is."""

import logging

from reflection_guard.english.allowances import ALLOWANCE, narrowed
from reflection_guard.english.shapes import FOR_NOW
from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.gates import offences
from reflection_guard.gates.asking import is_a_yes
from reflection_guard.gates.examples import describe, engine_with_only, stops
from reflection_guard.gates.format import load_gate
from reflection_guard.gates.writing import dump_gate
from reflection_guard.learning.lessons.matching import lifts, relation
from reflection_guard.llm.model import Request, fenced
from reflection_guard.llm.models import Models
from reflection_guard.proposals.answers import NarrowAnswer
from reflection_guard.proposals.verifier import known_ways
from reflection_guard.reasoning.structured import ask_for, recorder
from reflection_guard.records import Example, Exchange, Proposal, Stop, StoredGate, Teaching, ToolCall, Verdict
from reflection_guard.shipped_files import prompt
from reflection_guard.store.store import Store
from reflection_guard.text.clean import clip, printable
from reflection_guard.text.own_words import own_words
from reflection_guard.text.redact import redact, redact_args

log = logging.getLogger(__name__)


def heed(store: Store, exchange: Exchange, verdict: Verdict) -> Verdict:
    """Raises the proposal for a plain wording. Returns the verdict without what would undo the gate's lesson."""
    if not exchange.stopped or not (stored := store.gates.get(exchange.stopped.gate)):
        return verdict
    words = _words(exchange)
    if _is_open(store, stored, words) and (proposal := _plain(store, stored, exchange.stopped, words)):
        _raise(store, proposal, "compiler")
    limited = ALLOWANCE.find(words) or FOR_NOW.find(words) or is_a_yes(words) or _was_raised(store, stored, words)
    if not limited or not (lesson := store.lessons.get(stored.lesson_id)):
        return verdict

    def is_about_it(teaching: Teaching) -> bool:
        related = relation(teaching.text, lesson.text) or ALLOWANCE.find(teaching.text)
        return bool(related) or lesson.id in (teaching.reverses, teaching.repeats)

    return verdict.but(
        withdraws=[rule for rule in verdict.withdraws if rule != lesson.text and not lifts(rule, lesson.text)],
        teachings=[teaching for teaching in verdict.teachings if not is_about_it(teaching)],
    )


async def ask(store: Store, models: Models, exchange: Exchange) -> None:
    """A model reads the answers that the compiler can't."""
    call, words = exchange.stopped, _words(exchange)
    if not call or not (stored := store.gates.get(call.gate)) or not _is_open(store, stored, words):
        return
    for model in models.ready()[:1]:
        try:
            if _plain(store, stored, call, words):
                return
            gate = load_gate(stored.source)
            on, rule = offences.kind_of(gate), gate.model_dump(exclude_defaults=True, exclude={"examples"})
            data = fenced(gate=rule, on=on, call=describe(_example(call, on)), answer=words)
            request = Request(prompt("narrow"), data, "triage")
            answer = await ask_for(NarrowAnswer, model, request, recorder(store, stored.id, model.name))
            if answer.narrows:
                stop, allow = ([one.example(on) for one in samples[:5]] for samples in (answer.stop, answer.allow))
                plan = clip(printable(redact(answer.plan)), 1000)
                _raise(store, _proposal(store, stored, call, words, plan, stop, allow), model.name)
        except StoreUnavailable:
            raise
        except GuardError as error:
            log.warning("Reading an answer to the gate %s failed: %s", stored.id, error)


def _words(exchange: Exchange) -> str:
    return clip(own_words(exchange.user), 1000) if exchange.stopped else ""


def _was_raised(store: Store, stored: StoredGate, words: str) -> bool:
    """A turn may be judged twice, and the owner may say it twice."""
    alike = store.proposals.where(lesson_id=stored.lesson_id, kind="narrow")
    return any(p.gate == stored.id and p.quote == words and p.state != "closed" for p in alike)


def _is_open(store: Store, stored: StoredGate, words: str) -> bool:
    for_good = bool(words) and not (FOR_NOW.find(words) or is_a_yes(words))
    return for_good and stored.mode != "off" and not stored.reminds and not _was_raised(store, stored, words)


def _example(call: Stop, on: str) -> Example:
    example = offences.of_call(ToolCall(tool=call.tool, args=redact_args(call.args, 2000)), on)
    return offences.in_context(example, on, [], "", call.branch)


def _plain(store: Store, stored: StoredGate, call: Stop, words: str) -> Proposal | None:
    try:
        gate = load_gate(stored.source)
        change = narrowed(gate, words, call)
    except (GuardError, ValueError):  # the wording made no valid gate
        return None
    on = offences.kind_of(gate)
    if not change or stops(engine := engine_with_only(change.gate, ways=known_ways()), _example(call, on), on):
        return None
    # An example that names no branch must still be stopped on a shared one.
    olds = [*gate.examples.stop, _example(call, on)]
    tried = [[one, offences.as_case(one, on).but(branch="main")] for one in olds]
    stop = [still[0] for pair in tried if (still := [one for one in pair if stops(engine, one, on)])]
    return _proposal(store, stored, call, words, change.plan, stop, []).but(draft=dump_gate(change.gate))


def _proposal(
    store: Store, stored: StoredGate, call: Stop, words: str, plan: str, stop: list[Example], allow: list[Example]
) -> Proposal:
    gate, lesson = load_gate(stored.source), store.lessons.get(stored.lesson_id)
    on = offences.kind_of(gate)
    allow = [_example(call, on), *allow, *gate.examples.allow]
    return Proposal(
        id="",
        lesson_id=stored.lesson_id,
        lesson=lesson.text if lesson else gate.message,
        kind="narrow",
        time=store.now(),
        quote=words,
        plan=f"Narrow the gate {stored.id}. {plan}",
        on=on,
        action=gate.action,
        stop=[example for example in stop if example not in allow],
        allow=allow,
        project=stored.project,
        gate=stored.id,
        previous=stored.source,
    )


def _raise(store: Store, proposal: Proposal, who: str) -> None:
    with store.transaction():
        store.save(proposal.but(id=store.proposals.next_id()), "raised", who, f"An answer to {proposal.gate}.")
