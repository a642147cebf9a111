"""A change to a gate is planned here, whatever the occasion. It ends in a proposal, and the gate waits for that."""

import logging
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from reflection_guard.english.compiler import ALLOWANCE, narrowed
from reflection_guard.english.shapes import FOR_NOW
from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.gates.acts import REPLY
from reflection_guard.gates.asking import is_a_yes
from reflection_guard.gates.examples import as_case, describe, in_context, kind_of, of_call, stops
from reflection_guard.gates.format import load_gate
from reflection_guard.gates.writing import dump_gate
from reflection_guard.learning.lessons.editing import UNDECIDED
from reflection_guard.learning.lessons.matching import lifts, relation
from reflection_guard.llm.model import Request, fenced
from reflection_guard.llm.models import Models
from reflection_guard.proposals import raising
from reflection_guard.proposals.answers import REPLY_ACTIONS, ChangeAnswer, examples, fit_to_show
from reflection_guard.proposals.builders import fitted_to_examples
from reflection_guard.proposals.verifier import critique, engine_for
from reflection_guard.reasoning.structured import ask_for, recorder
from reflection_guard.records import Example, Exchange, Proposal, Stop, StoredGate, Teaching, ToolCall, Verdict
from reflection_guard.shipped_files import prompt
from reflection_guard.store.store import Store
from reflection_guard.text.clean import clip
from reflection_guard.text.own_words import own_words
from reflection_guard.text.redact import redact, redact_args

log = logging.getLogger(__name__)

_KINDS = {"narrow": "narrow", "widen": "widen", "other": "change"}
_IS_FINE = re.compile(r"`?([^`]+?)`? is (?:fine|ok|okay|allowed)[.!]?", re.IGNORECASE)


class Occasion(NamedTuple):
    """An occasion is why a gate may need to change, as prompts/change.md names it."""

    name: str
    words: str
    facts: dict[str, Any]  # what else the model is shown
    stopped: Sequence[Example] = ()  # the real call that a narrower gate must allow
    suspects: Sequence[Example] = ()  # the reply and then the calls, of which a wider gate must stop one


def as_it_is(store: Store, stored: StoredGate) -> Proposal:
    """Return a proposal that would leave the gate as it is. Every change starts from one."""
    gate = load_gate(stored.source)
    lesson = store.lessons.get(stored.lesson_id)
    return Proposal(
        id="",
        lesson_id=stored.lesson_id,
        lesson=lesson.text if lesson else gate.message,
        kind="change",
        time=store.now(),
        plan="",
        on=kind_of(gate),
        action=gate.action,
        stop=gate.examples.stop,
        allow=gate.examples.allow,
        project=stored.project,
        gate=stored.id,
        previous=stored.source,
    )


def revised(base: Proposal, kind: str, plan: str, stop: Sequence[Example], allow: Sequence[Example]) -> Proposal:
    """Return the proposal with new examples first. Where an old one says the opposite, the new one holds."""
    new = [*stop, *allow]
    changed = base.but(
        stop=[*stop, *(example for example in base.stop if example not in new)],
        allow=[*allow, *(example for example in base.allow if example not in new)],
        replay=None,
    )
    if base.id:  # it still waits for a decision, so its own plan stands
        return changed.but(plan=f"{base.plan}\nThen: {plan}")
    return changed.but(kind=kind, plan=f"{kind.capitalize()} the gate {base.gate}. {plan}")


async def change(store: Store, models: Models, key: str, words: str, who: str) -> Proposal:
    """Raise a proposal to change a gate as the words say. `key` names the gate, its lesson or its proposal.

    A proposal that still waits is replaced by the new one. Raises GuardError, with the next step, if none results.
    """
    words = clip(redact(words.strip()), 1000)
    if not words:
        raise GuardError('Say what should change, as in "npm link is fine".')
    base = _subject(store, key)
    proposal = _by_the_compiler(base, words, None)
    models = raising.models_for(store, models, base)
    if not proposal and not models.ready():
        edit = f"gates edit {base.gate}" if base.gate and not base.id else f"proposals edit {base.id}"
        raise GuardError(f"No model is there to read that. `reflection-guard {edit} --allow CALL` needs none.")
    if not proposal:
        firings = store.firings.latest(5, gate=base.gate)
        lately = [firing.subject for firing in firings if not store.is_paused(firing.project)]
        planned = await by_a_model(store, models, base, Occasion("asked for", words, {"stopped_lately": lately}))
        if isinstance(planned, str):
            raise GuardError(f"Nothing was proposed. {planned}")
        proposal = planned
    proposal = raising.with_replay(store, proposal)
    with store.transaction():
        waiting = store.proposals.get(base.id)
        if waiting and waiting.state not in UNDECIDED:
            raise GuardError(f"{waiting.id} was {waiting.state} meanwhile. Ask for the change again.")
        fresh = proposal.but(quote=words, time=store.now(), state="pending", result="")
        raised = raising.raise_proposal(store, fresh, who, "The owner asked for a change.")
        if waiting:
            store.save(waiting.but(state="closed", result=f"{raised.id} takes its place."), "closed", who)
        return raised


def by_examples(store: Store, name: str, stop: list[Example], allow: list[Example], who: str, why: str) -> Proposal:
    """Raise a proposal that holds the gate to these examples too. It needs no model."""
    if any(example in allow for example in stop):
        raise GuardError("The same example can't be both stopped and allowed.")
    kind = "change" if stop and allow else "widen" if stop else "narrow"
    plan = f"{why} The first examples are new."
    proposal = revised(as_it_is(store, store.gates.need(name)), kind, plan, stop, allow)
    return raising.raise_proposal(store, proposal, who, why)


def _subject(store: Store, key: str) -> Proposal:
    name = key.strip().lstrip("#").upper()
    proposal = store.proposals.get(name)
    if proposal and proposal.state in UNDECIDED and proposal.kind not in ("retire", "exempt"):
        return proposal
    if proposal and not proposal.gate:
        raise GuardError(f"{proposal.id} is {proposal.state} and has no gate. `reflection-guard gates` lists them.")
    of_a_lesson = store.gates.latest(1, lesson_id=name)
    if store.lessons.get(name) and not of_a_lesson:
        raise GuardError(f"{name} has no gate. `reflection-guard lessons reword {name} TEXT` changes the lesson.")
    stored = of_a_lesson[0] if of_a_lesson else store.gates.need(proposal.gate or "" if proposal else key)
    return as_it_is(store, stored)


def _by_the_compiler(base: Proposal, words: str, call: Stop | None) -> Proposal | None:
    """Read leave that names a command, a branch or a folder. It must allow the call that was stopped, if one was."""
    if not (base.draft or base.previous):
        return None
    gate = load_gate(base.draft or base.previous)
    real = [_example(call, base.on)] if call else []
    named = _IS_FINE.fullmatch(words)
    if named and base.on == "shell" and stops(engine_for(gate), named[1], base.on):
        plan = f"Allow `{named[1]}`. All else is stopped as before."
        draft = fitted_to_examples(revised(base, "narrow", plan, [], [named[1]]))
        real = [named[1], *(one for one in real if one != named[1])]
    else:
        try:
            allowance = narrowed(gate, words, call or Stop(gate="", tool="shell", args={}))
        except (GuardError, ValueError):  # the wording made no valid gate
            return None
        if not allowance:
            return None
        plan = allowance.plan
        draft = dump_gate(allowance.gate)
    engine = engine_for(load_gate(draft))
    # An example that names no branch must still be stopped on a shared one.
    tried = [[one, as_case(one, base.on).but(branch="main")] for one in (*base.stop, *real)]
    still = [[one for one in pair if stops(engine, one, base.on)] for pair in tried]
    allow = real + [pair[0] for pair, stopped in zip(tried, still, strict=True) if not stopped and pair[0] not in real]
    exempt = [name.replace("*", "1") for clause in engine.gates[0].gate.unless for name in clause.branch]
    if exempt and base.stop and not allow:
        there = as_case(base.stop[0], base.on).but(branch=exempt[-1])
        allow = [] if stops(engine, there, base.on) else [there]
    stop = [stopped[0] for stopped in still if stopped]
    proposal = revised(base.but(stop=stop), "narrow", plan, [], allow).but(draft=draft, builder="", quote=words)
    return proposal if critique(draft, proposal).valid else None


async def by_a_model(store: Store, models: Models, base: Proposal, occasion: Occasion) -> Proposal | str:
    """Return the change that the first ready model plans, drafted but not stored, or its reason for planning none."""
    model = models.ready()[0]
    old = [*base.stop, *base.allow]
    source = base.draft or base.previous
    listed = [f"stop: {describe(one)}" for one in base.stop] + [f"allow: {describe(one)}" for one in base.allow]
    data = fenced(
        occasion=occasion.name,
        words=occasion.words,
        lesson=base.lesson,
        gate=load_gate(source).model_dump(exclude_defaults=True, exclude={"examples"}) if source else base.plan,
        on=base.on,
        examples=[f"{number}. {line}" for number, line in enumerate(listed, 1)],
        **occasion.facts,
    )
    request = Request(f"{prompt('change')}\n\n{prompt('examples')}", data, "triage")
    answer = await ask_for(ChangeAnswer, model, request, recorder(store, base.lesson_id or base.gate or "", model.name))
    if answer.change == "none":
        return fit_to_show(answer.reason)
    obsolete = [example for number, example in enumerate(old, 1) if number in answer.obsolete]
    offence = [one for number, one in enumerate(occasion.suspects) if number == answer.offence and one]
    freed = [*occasion.stopped] if answer.change == "narrow" else []
    stop = offence + [one for one in examples(answer.stop, base.on, 4) if one not in offence + freed]
    allow = freed + [one for one in examples(answer.allow, base.on, 4) if one not in freed + stop]
    keeps_its_kind = (answer.action in REPLY_ACTIONS) == (base.on == REPLY)
    kept = base.but(
        stop=[example for example in base.stop if example not in obsolete],
        allow=[example for example in base.allow if example not in obsolete],
        action=answer.action if answer.action and keeps_its_kind else base.action,
        critic=(fit_to_show(answer.critic) or base.critic) if base.on != REPLY else "",
        quote=occasion.words,
    )
    proposal = revised(kept, _KINDS[answer.change], fit_to_show(answer.plan), stop, allow)
    return await raising.drafted(store, models, model, proposal.but(draft="", builder=""))


async def ask(store: Store, models: Models, exchange: Exchange) -> None:
    """Have a model read the owner's answer to a stop, if the compiler can't."""
    call = exchange.stopped
    stored = store.gates.get(call.gate) if call else None
    words = _words(exchange)
    if not (call and stored and models.ready() and _is_open(store, stored, words)):
        return
    try:
        base = as_it_is(store, stored)
        if _by_the_compiler(base, words, call):
            return  # `heed` raises it
        example = _example(call, base.on)
        occasion = Occasion("answer to a stop", words, {"call": describe(example)}, stopped=[example])
        planned = await by_a_model(store, models, base, occasion)
        if isinstance(planned, Proposal) and store.gates.get(stored.id) == stored:
            raising.raise_proposal(store, planned, "learner", f"An answer to {stored.id}.")
    except StoreUnavailable:
        raise
    except GuardError as error:
        log.warning("Reading an answer to the gate %s failed: %s", stored.id, error)


def heed(store: Store, exchange: Exchange, verdict: Verdict) -> Verdict:
    """Raise the proposal for a plain answer to a stop. Return the verdict without what would undo the gate's lesson."""
    stored = store.gates.get(exchange.stopped.gate) if exchange.stopped else None
    if not stored:
        return verdict
    words = _words(exchange)
    if _is_open(store, stored, words):
        proposal = _by_the_compiler(as_it_is(store, stored), words, exchange.stopped)
        if proposal:
            raising.raise_proposal(store, proposal, "compiler", f"An answer to {stored.id}.")
    raised = _raised_by(store, stored, words)
    lesson = store.lessons.get(stored.lesson_id)
    narrows = any(proposal.kind != "widen" for proposal in raised)
    if not (lesson and (narrows or ALLOWANCE.find(words) or FOR_NOW.find(words) or is_a_yes(words))):
        return verdict

    def is_about_it(teaching: Teaching) -> bool:
        related = relation(teaching.text, lesson.text) or ALLOWANCE.find(teaching.text)
        return bool(related) or lesson.id in (teaching.reverses, teaching.repeats)

    return verdict.but(
        withdraws=[rule for rule in verdict.withdraws if rule != lesson.text and not lifts(rule, lesson.text)],
        teachings=[teaching for teaching in verdict.teachings if not is_about_it(teaching)],
    )


def _words(exchange: Exchange) -> str:
    return clip(own_words(exchange.user), 1000) if exchange.stopped else ""


def _raised_by(store: Store, stored: StoredGate, words: str) -> list[Proposal]:
    """A turn may be judged twice, and the owner may say it twice."""
    alike = store.proposals.where(gate=stored.id, quote=words)
    return [proposal for proposal in alike if proposal.previous and proposal.state != "closed"]


def _is_open(store: Store, stored: StoredGate, words: str) -> bool:
    for_good = bool(words) and not (FOR_NOW.find(words) or is_a_yes(words))
    return for_good and stored.mode != "off" and not stored.reminds and not _raised_by(store, stored, words)


def _example(call: Stop, on: str) -> Example:
    example = of_call(ToolCall(tool=call.tool, args=redact_args(call.args, 2000)), on)
    return in_context(example, on, [], "", call.branch)
