"""Triage decides whether a lesson should get a gate, or its gate should follow it, and raises the proposal."""

import logging
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from reflection_guard.english.compiler import Draft, Evidence, compile_lesson, compile_reminder
from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.gates.acts import REPLY
from reflection_guard.gates.examples import (
    as_case,
    describe_call,
    engine_with_only,
    in_context,
    likeliest,
    of_call,
    stops,
)
from reflection_guard.gates.format import Gate, load_gate
from reflection_guard.gates.writing import dump_gate
from reflection_guard.llm.model import Model, ModelError, Request, fenced
from reflection_guard.llm.models import Models
from reflection_guard.proposals import changing, raising
from reflection_guard.proposals.answers import TriageAnswer, examples, fit_to_show
from reflection_guard.proposals.builders import fitted_to_examples
from reflection_guard.proposals.verifier import critique, engine_for, known_ways
from reflection_guard.reasoning.structured import ask_for, recorder
from reflection_guard.records import Call, Correction, Example, Lesson, Proposal, StoredGate, in_scope
from reflection_guard.shipped_files import prompt
from reflection_guard.store.store import Store
from reflection_guard.text.clean import clip, clip_middle
from reflection_guard.text.own_words import own_words
from reflection_guard.text.redact import redact, redact_ends
from reflection_guard.text.sentences import Phrase, sentences

log = logging.getLogger(__name__)

RECURRENCES_AFTER_REJECTION = 3
_OPEN = ("pending", "approved", "building", "failed")
_MOST_CALLS = 20
_ALTERNATIVE = Phrase(
    "a short sentence that says what to do in place of a mistake",
    r"(?:please |just |always )*(?:use|run|make|open|draft|ask|put|prefer)\b.{3,100}|.{3,100} instead\W*",
    examples=["Make a PR.", "Just draft them.", "Move it to the trash instead."],
    counterexamples=["That broke the build.", "Never use npm."],
    whole=True,
)


class Triaged(NamedTuple):
    proposal: Proposal | None  # not stored yet
    reason: str
    by: str


class Subject(NamedTuple):
    """The subject of a triage is a lesson, with the corrections that a model may see, newest first."""

    lesson: Lesson
    corrections: list[Correction]
    context: str = ""
    history: Sequence[Call] = ()

    @property
    def evidence(self) -> Evidence:
        calls = [call for correction in self.corrections[::-1] for call in correction.tools]
        latest = self.corrections[0] if self.corrections else None
        return Evidence(latest.assistant if latest else "", calls, latest.asked if latest else "", known_ways())

    @property
    def quote(self) -> str:
        return clip(own_words(self.corrections[0].user), 1000) if self.corrections else ""


async def triage(
    store: Store, models: Models, lesson: Lesson, context: str = "", history: Sequence[Call] = ()
) -> Proposal | None:
    """Call it for a new lesson, and again each time that it recurs or is reworded.

    For an adopted rule, `context` is the text around it in its file, and `history` has the calls of past sessions.
    """
    corrections = store.evidence(lesson.id, 3)
    to_send = [one for one in corrections if one.host == corrections[0].host and not store.is_paused(one.project)]
    if store.is_paused(lesson.project) or (corrections and not to_send):
        models = models.none()
    elif corrections:
        models = models.of(corrections[0].host)
    here = Subject(lesson, corrections, context, history)
    sent = here._replace(corrections=to_send)
    result = None
    if gate := _gate_of(store, lesson):
        result = await _follow_the_lesson(store, models, sent, gate)
    elif _may_propose(store, lesson, None):
        # A model is asked again only as the count doubles; the compiler, which is free, every time.
        doubled = lesson.count >= 2 * lesson.triaged_at_count
        for model in models.ready() if doubled or lesson.mechanical else ():
            try:
                result = await _by_a_model(store, models, model, sent)
                break
            except GuardError as error:
                log.log(logging.WARNING if isinstance(error, ModelError) else logging.ERROR, "Triage: %s", error)
        # `adopt` has tried the compiler on its rules already, and with more care.
        if result is None and not context and (lesson.mechanical is not False or doubled or not models.expected()):
            result = _by_the_compiler(store, here, may_remind=not _has_a_critic(models))
    return _record(store, lesson, result, history)


def _has_a_critic(models: Models) -> bool:
    return models.settings.critic == "work" and bool(models.expected())


def _gate_of(store: Store, lesson: Lesson) -> StoredGate | None:
    gates = store.gates.where(lesson_id=lesson.id)
    return next((gate for gate in gates[::-1] if gate.mode != "off" and in_scope(gate.project, lesson.project)), None)


def _may_propose(store: Store, lesson: Lesson, gate: StoredGate | None) -> bool:
    """Tell whether the owner may be asked: about the gate that the lesson has, or else about a first one."""
    kinds = ("widen", "change") if gate else ("create",)
    proposals = [proposal for proposal in store.proposals.where(lesson_id=lesson.id) if proposal.kind in kinds]
    if any(proposal.state in _OPEN for proposal in proposals) or _gate_of(store, lesson) != gate:
        return False
    switched_off = {one.proposal for one in store.gates.where(lesson_id=lesson.id, mode="off")}
    declined = [one for one in proposals if one.state in ("rejected", "undone") or one.id in switched_off]
    counts = [one.decided_at_count for one in declined if not gate or one.lesson == lesson.text]
    return not counts or lesson.count >= max(counts) + RECURRENCES_AFTER_REJECTION


def proposal_of(store: Store, lesson: Lesson, draft: Draft, quote: str = "") -> Proposal:
    """Return the proposal for a lesson's first gate. `raising.raise_proposal` stores it."""
    return Proposal(
        id="",
        lesson_id=lesson.id,
        lesson=lesson.text,
        time=store.now(),
        quote=quote,
        project=lesson.project,
        draft=dump_gate(_with_the_alternative(draft.gate, quote)) if draft.gate else "",
        **{field: getattr(draft, field) for field in ("plan", "on", "action", "stop", "allow")},
    )


def _with_the_alternative(gate: Gate, quote: str) -> Gate:
    """Add the owner's "Make a PR." to a message that only holds their ban."""
    said = sentences(quote)
    message = gate.message.lower().rstrip(".!")
    after_the_rule = [later for rule, later in pairwise(said) if message[-12:] in rule.lower()]
    offered = [one for one in after_the_rule if _ALTERNATIVE.find(one) and one.lower().rstrip(".!") not in message]
    return gate.but(message=" ".join([gate.message, *offered[:1]]))


def _by_the_compiler(store: Store, subject: Subject, *, may_remind: bool) -> Triaged:
    lesson = subject.lesson
    compiled = compile_lesson(lesson.text, subject.evidence)
    if isinstance(compiled, Draft):
        reason = f"A gate can check this. {compiled.plan}"
        return Triaged(proposal_of(store, lesson, compiled, subject.quote), reason, "compiler")
    reminder = compile_reminder(lesson.text, subject.evidence) if may_remind and not compiled.leaks else None
    if reminder:
        reason = f"A gate can't check this, but it can remind. {reminder.plan}"
        return Triaged(proposal_of(store, lesson, reminder, subject.quote), reason, "compiler")
    return Triaged(None, compiled.reason, "compiler")


def _what_happened(evidence: Evidence) -> dict[str, object]:
    calls = evidence.calls[-_MOST_CALLS:]
    return {
        "asked": clip_middle(own_words(evidence.asked), 600),
        "assistant": clip_middle(evidence.reply, 1500),
        "tools": [f"{number}. {describe_call(call.tool, call.args, 400)}" for number, call in enumerate(calls, 1)],
    }


async def _by_a_model(store: Store, models: Models, model: Model, subject: Subject) -> Triaged:
    lesson = subject.lesson
    evidence = subject.evidence
    data = fenced(
        lesson=lesson.text,
        user=[clip(own_words(correction.user), 1000) for correction in subject.corrections],
        context=redact_ends(subject.context, 8000),
        **_what_happened(evidence),
        tools_in_use=raising.tools_in_use(store, lesson.project, subject.history),
        has_critic=_has_a_critic(models),
    )
    system = prompt("triage", store.workspace.triage_prompt)
    if system == prompt("triage"):  # the owner's own prompt is sent as they wrote it
        system += f"\n\n{prompt('examples')}"
    answer = await ask_for(TriageAnswer, model, Request(system, data, "triage"), recorder(store, lesson.id, model.name))
    if not answer.plans_a_gate or (answer.reminds and _has_a_critic(models)):
        return Triaged(None, redact(answer.reason), model.name)
    compiled = (compile_reminder if answer.reminds else compile_lesson)(lesson.text, evidence)
    fits = isinstance(compiled, Draft) and (compiled.on == REPLY) == (answer.on == REPLY) and not answer.critic
    ours = compiled if isinstance(compiled, Draft) and fits else None
    offence = _named_offence(answer, subject)
    if ours and ours.offended and not offence:
        offence = ours.stop[:1] if ours.on == answer.on else [as_case(ours.stop[0], ours.on)]
    allow = examples(answer.allow, answer.on, 8)
    if any(example in allow for example in offence):
        return Triaged(None, "The gate that was planned would allow the real offence, so none is proposed.", model.name)
    stop = [*offence, *(example for example in examples(answer.stop, answer.on, 8) if example not in offence)]
    gate = ours.gate if ours and ours.action == answer.action else None
    draft = Draft(answer.on, answer.action, fit_to_show(answer.plan), stop, allow, gate)
    proposal = proposal_of(store, lesson, draft, subject.quote)
    proposal = proposal.but(critic=fit_to_show(answer.critic), name=fit_to_show(answer.name))
    drafted = await raising.drafted(store, models, model, proposal, subject.history)
    return Triaged(drafted, redact(answer.reason), model.name)


def _named_offence(answer: TriageAnswer, subject: Subject) -> list[Example]:
    """Return the call or reply as it really was, with as much around it as the model's own examples have."""
    if answer.offence is None or (answer.offence == 0) != (answer.on == REPLY):
        return []
    samples = [*answer.stop, *answer.allow]
    suspects = _suspects(
        subject,
        answer.on,
        with_order=any(sample.before for sample in samples),
        with_request=bool(answer.critic) or any(sample.asked for sample in samples),
        with_time=any(sample.time for sample in samples),
        branch=next((sample.branch for sample in answer.stop if sample.branch), None),
    )
    return [one for number, one in enumerate(suspects) if number == answer.offence and one]


def _suspects(
    subject: Subject, on: str, *, with_order: bool, with_request: bool, with_time: bool, branch: str | None
) -> list[Example]:
    """Return the reply and then the calls as examples, numbered as `_what_happened` shows them."""
    evidence = subject.evidence
    calls = evidence.calls
    places = [len(calls), *range(len(calls))[-_MOST_CALLS:]]
    suspects: list[Example] = []
    for place in places:
        example = of_call(calls[place], on) if place < len(calls) else evidence.reply * (on == REPLY)
        earlier = calls[:place][-_MOST_CALLS:] if with_order else []
        example = example and in_context(example, on, earlier, evidence.asked * with_request, branch)
        if example and with_time:
            time = datetime.fromtimestamp(subject.corrections[0].time).isoformat(timespec="minutes")
            example = as_case(example, on).but(time=time)
        suspects.append(example)
    return suspects


async def _follow_the_lesson(store: Store, models: Models, subject: Subject, stored: StoredGate) -> Triaged | None:
    """Plan a change to the gate, if its lesson has new words, or was corrected again though the gate held."""
    lesson = subject.lesson
    base = changing.as_it_is(store, stored)
    changes = [event for event in store.events.where(kind="gate", subject=stored.id) if event.data]
    since = max([stored.time, *(event.time for event in changes if {"source", "mode"} & {*(event.data or {})})])
    later = store.events.where(kind="lesson", subject=lesson.id)[1:]
    planned_for = {one.lesson for one in store.proposals.where(lesson_id=lesson.id) if one.state != "closed"}
    has_new_words = any(event.time >= since and "text" in (event.data or {}) for event in later)
    is_reworded = has_new_words and lesson.text not in planned_for
    latest = [one for one in subject.corrections[:1] if one.time >= since and in_scope(stored.project, one.project)]
    leaks = latest and 0 < lesson.triaged_at_count < lesson.count and stored.mode == "enforce" and not stored.reminds
    if not (is_reworded or leaks) or not _may_propose(store, lesson, stored):
        return None
    subject = subject._replace(corrections=latest if leaks else [])
    if models.ready():
        try:
            planned = await changing.by_a_model(store, models, base, _occasion(subject, base))
            return Triaged(planned, planned.plan, "learner") if isinstance(planned, Proposal) else None
        except StoreUnavailable:
            raise
        except GuardError as error:
            log.warning("Planning a change to the gate %s failed: %s", stored.id, error)
    proposal = (_widened(base, subject) if leaks else None) or (_reworded(base, subject) if is_reworded else None)
    return Triaged(proposal, proposal.plan, "compiler") if proposal else None


def _occasion(subject: Subject, base: Proposal) -> changing.Occasion:
    if not subject.corrections:
        return changing.Occasion("reworded", subject.lesson.text, {})
    gate = load_gate(base.previous)
    clauses = [*gate.when, *gate.unless]
    suspects = _suspects(
        subject,
        base.on,
        with_order=any(clause.after for clause in clauses),
        with_request=any(clause.asked or clause.critic for clause in clauses),
        with_time=gate.asks_the_critic,
        branch=next((name.replace("*", "1") for clause in gate.when for name in clause.branch), None),
    )
    return changing.Occasion("corrected again", subject.quote, _what_happened(subject.evidence), suspects=suspects)


def _widened(base: Proposal, subject: Subject) -> Proposal | None:
    """With no model, the gate takes what the compiler now makes of the lesson, or else the one call that got past."""
    gate = load_gate(base.previous)
    evidence = subject.evidence
    engine = engine_for(gate)
    compiled = compile_lesson(subject.lesson.text, evidence)
    offence = likeliest(engine, evidence.calls, subject.quote)
    if isinstance(compiled, Draft) and compiled.gate and compiled.offended and compiled.on == base.on:
        offence = None if stops(engine, compiled.stop[0], base.on) else compiled.stop[0]
        gate = gate.but(when=[*gate.when, *(clause for clause in compiled.gate.when if clause not in gate.when)])
    if not offence:
        return None
    plan = "The mistake got past it. It will also stop the first call below."
    proposal = changing.revised(base, "widen", plan, [offence], []).but(quote=subject.quote, draft=dump_gate(gate))
    draft = fitted_to_examples(proposal)
    return proposal.but(draft=draft) if critique(draft, proposal).valid else None


def _reworded(base: Proposal, subject: Subject) -> Proposal:
    text = subject.lesson.text
    compiled = compile_lesson(text, subject.evidence)
    if isinstance(compiled, Draft) and compiled.gate:
        gate = _with_the_exceptions_of(load_gate(base.previous), compiled.gate)
        engine = engine_with_only(gate)
        allow = [one for one in base.allow if gate != compiled.gate and not stops(engine, one, compiled.on)]
        stop = [one for one in compiled.stop if stops(engine, one, compiled.on)]
        anew = base.but(on=compiled.on, action=compiled.action, stop=[], allow=allow, draft=dump_gate(gate))
        plan = compiled.plan if gate == compiled.gate else f"{compiled.plan} The gate's exceptions stay."
        return changing.revised(anew, "change", plan, stop, compiled.allow)
    plan = f"It will give the new words as its reason, and stop what it did. `gates edit {base.gate}` changes more."
    draft = dump_gate(load_gate(base.previous).but(message=text))
    return changing.revised(base.but(draft=draft), "change", plan, [], [])


def _with_the_exceptions_of(old: Gate, new: Gate) -> Gate:
    """The calls that the owner has exempted stay so. A condition such as "unless I ask" follows the new words."""
    if not any(clause in old.when for clause in new.when):
        return new
    kept = [one for one in old.unless if not (one.asked or one.after or one.said or one in new.unless)]
    return new.but(unless=[*new.unless, *kept]) if kept else new


def _record(store: Store, lesson: Lesson, result: Triaged | None, history: Sequence[Call]) -> Proposal | None:
    # A replay takes long, so it is made before the database is locked.
    proposal = raising.with_replay(store, result.proposal, history) if result and result.proposal else None
    with store.transaction():
        current = store.lessons.get(lesson.id)
        if current is None or current.text != lesson.text:
            return None
        if result:
            mechanical = proposal is not None and proposal.action != "remind"
            current = current.but(mechanical=mechanical, triage_reason=clip(result.reason, 600))
        who = result.by if result else "learner"
        store.save(current.but(triaged_at_count=max(lesson.count, current.triaged_at_count)), "triaged", who)
        for correction in store.evidence(lesson.id, current.count - lesson.triaged_at_count + 1):
            if not correction.mechanical:
                store.save(correction.but(mechanical=current.mechanical, triage_reason=current.triage_reason), "", who)
        if not proposal or current.state != "active":
            return None
        gate = store.gates.get(proposal.gate)
        if not _may_propose(store, current, gate) or (not gate and already_stopped(store, proposal, current)):
            return None
        scope = gate.project if gate else current.project
        if scope != proposal.project:
            proposal = proposal.but(project=scope, replay=None)
        return raising.raise_proposal(store, proposal, who, f"For {lesson.id}.")


def already_stopped(store: Store, planned: Draft | Proposal, lesson: Lesson) -> bool:
    """Tell whether a gate that the owner wrote, of no lesson, stops it all. That then becomes this lesson's gate."""
    for stored in store.gates.where(lesson_id=None, mode="enforce"):
        may_cover = any(word in stored.source for word in (f'"{planned.on}"', "does", "adds"))  # cheaper than loading
        if may_cover and in_scope(stored.project, lesson.project) and not stored.reminds:
            gate = load_gate(stored.source)
            engine = engine_for(gate)
            if not gate.asks_the_critic and all(stops(engine, example, planned.on) for example in planned.stop):
                store.save(stored.but(lesson_id=lesson.id), "linked", "learner", f"It enforces {lesson.id}.")
                return True
    return False
