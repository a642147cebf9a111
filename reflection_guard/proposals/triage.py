"""Can a gate prevent this mistake? If so, a proposal is raised."""

import logging
from typing import NamedTuple

from reflection_guard.english.compiler import Declined, Draft, Evidence, compile_lesson, compile_reminder
from reflection_guard.errors import GuardError
from reflection_guard.gates import offences
from reflection_guard.gates.acts import REPLY
from reflection_guard.gates.deeds import Ways
from reflection_guard.gates.examples import describe_call, engine_with_only, stops
from reflection_guard.gates.format import load_gate
from reflection_guard.gates.writing import dump_gate
from reflection_guard.llm.model import Model, ModelError, Request, fenced
from reflection_guard.llm.models import Models
from reflection_guard.proposals.answers import TriageAnswer
from reflection_guard.proposals.verifier import known_ways
from reflection_guard.reasoning.structured import ask_for, recorder
from reflection_guard.records import Correction, Example, Lesson, Proposal, ToolCall, in_scope
from reflection_guard.shipped_files import prompt
from reflection_guard.store.store import Store
from reflection_guard.text.clean import clip, clip_middle, printable
from reflection_guard.text.own_words import own_words
from reflection_guard.text.redact import redact

log = logging.getLogger(__name__)

RECURRENCES_AFTER_REJECTION = 3
_OPEN = ("pending", "approved", "building", "failed")


class Triaged(NamedTuple):
    draft: Draft | None
    reason: str
    by: str


def evidence_of(corrections: list[Correction], ways: Ways | None = None) -> Evidence:
    """From corrections that are newest first."""
    calls = [call for correction in corrections[::-1] for call in correction.tools]
    latest = corrections[0].as_exchange() if corrections else None
    return Evidence(latest.assistant if latest else "", calls, latest.asked if latest else "", ways)


async def triage(store: Store, models: Models, lesson: Lesson) -> Proposal | None:
    """Called for a new lesson, and again each time that it recurs."""
    corrections = store.evidence(lesson.id, 3)
    result, to_send = None, [one for one in corrections if one.host == corrections[0].host]
    to_send = [one for one in to_send if not store.is_paused(one.project)]
    if store.is_paused(lesson.project) or (corrections and not to_send):
        models = models.none()
    elif corrections:
        models = models.of(corrections[0].host)
    if _may_propose(store, lesson):
        # A model is asked again only as the count doubles; the compiler, which is free, every time.
        doubled = lesson.count >= 2 * lesson.triaged_at_count
        ways = known_ways()
        for model in models.ready() if doubled or lesson.mechanical else ():
            try:
                result = await _ask(store, model, lesson, to_send, ways)
                break
            except GuardError as error:
                log.log(logging.WARNING if isinstance(error, ModelError) else logging.ERROR, "Triage: %s", error)
        if result is None and (lesson.mechanical is not False or doubled or not models.expected()):
            evidence = evidence_of(corrections, ways)
            result = _without_a_model(lesson, evidence, compile_lesson(lesson.text, evidence))
    return _record(store, lesson, corrections, result)


def _without_a_model(lesson: Lesson, evidence: Evidence, compiled: Draft | Declined) -> Triaged:
    if isinstance(compiled, Draft):
        return Triaged(compiled, f"A gate can check this. {compiled.plan}", "compiler")
    if not compiled.leaks and (reminder := compile_reminder(lesson.text, evidence)):
        return Triaged(reminder, f"A gate can't check this, but it can remind. {reminder.plan}", "compiler")
    return Triaged(None, compiled.reason, "compiler")


async def _ask(store: Store, model: Model, lesson: Lesson, corrections: list[Correction], ways: Ways) -> Triaged:
    evidence = evidence_of(corrections, ways)
    shown = evidence.calls[-10:]
    data = fenced(
        lesson=lesson.text,
        user=[clip(own_words(correction.user), 1000) for correction in corrections],
        asked=clip_middle(own_words(evidence.asked), 600),
        assistant=clip_middle(evidence.reply, 1500),
        tools=[f"{number}. {describe_call(call.tool, call.args, 400)}" for number, call in enumerate(shown, 1)],
    )
    request = Request(prompt("triage", store.workspace.triage_prompt), data, "triage")
    answer = await ask_for(TriageAnswer, model, request, recorder(store, lesson.id, model.name))
    if not (answer.mechanical or answer.reminds):
        return Triaged(None, redact(answer.reason), model.name)
    stop, allow = ([sample.example(answer.on) for sample in samples[:8]] for samples in (answer.stop, answer.allow))
    compiled = (compile_reminder if answer.reminds else compile_lesson)(lesson.text, evidence)
    fits = isinstance(compiled, Draft) and (compiled.on == REPLY) == (answer.on == REPLY)
    ours = compiled if isinstance(compiled, Draft) and fits else None
    offence = _named_offence(answer, shown, evidence)
    if ours and ours.offended and not offence:
        offence = ours.stop[:1] if ours.on == answer.on else [offences.as_case(ours.stop[0], ours.on)]
    if any(example in allow for example in offence):
        return Triaged(None, "The gate that was planned would allow the real offence, so none is proposed.", model.name)
    stop = [*offence, *(example for example in stop if example not in offence)]
    gate = ours.gate if ours and ours.action == answer.action else None
    draft = Draft(answer.on, answer.action, clip(printable(redact(answer.plan)), 1500), stop, allow, gate)
    return Triaged(draft, redact(answer.reason), model.name)


def _named_offence(answer: TriageAnswer, shown: list[ToolCall], evidence: Evidence) -> list[Example]:
    """The call or reply as it really was, with as much around it as the model's own examples have."""
    if answer.offence is None or not 0 <= answer.offence <= len(shown) or (answer.offence == 0) != (answer.on == REPLY):
        return []
    samples, place = [*answer.stop, *answer.allow], len(evidence.calls)
    if answer.offence:
        place -= len(shown) - answer.offence + 1
    example = offences.of_call(evidence.calls[place], answer.on) if answer.offence else evidence.reply
    earlier = evidence.calls[:place][-20:] if any(sample.before for sample in samples) else []
    asked = evidence.asked if any(sample.asked for sample in samples) else ""
    branch = next((sample.branch for sample in answer.stop if sample.branch), None)
    return [offences.in_context(example, answer.on, earlier, asked, branch)] if example else []


def _may_propose(store: Store, lesson: Lesson) -> bool:
    proposals = [proposal for proposal in store.proposals.where(lesson_id=lesson.id) if proposal.kind == "create"]
    gates = store.gates.where(lesson_id=lesson.id)
    if any(p.state in _OPEN for p in proposals) or any(
        g.mode != "off" and in_scope(g.project, lesson.project) for g in gates
    ):
        return False
    declined = [p.decided_at_count for p in proposals if p.state in ("rejected", "undone")]
    declined += [p.decided_at_count for p in proposals if any(g.proposal == p.id and g.mode == "off" for g in gates)]
    return not declined or lesson.count >= max(declined) + RECURRENCES_AFTER_REJECTION


def _record(store: Store, lesson: Lesson, corrections: list[Correction], result: Triaged | None) -> Proposal | None:
    with store.transaction():
        current = store.lessons.get(lesson.id)
        if current is None or current.text != lesson.text:
            return None
        if result:
            mechanical = result.draft is not None and result.draft.action != "remind"
            current = current.but(mechanical=mechanical, triage_reason=clip(result.reason, 600))
        who = result.by if result else "learner"
        store.save(current.but(triaged_at_count=max(lesson.count, current.triaged_at_count)), "triaged", who)
        for correction in store.evidence(lesson.id, current.count - lesson.triaged_at_count + 1):
            if not correction.mechanical:
                store.save(correction.but(mechanical=current.mechanical, triage_reason=current.triage_reason), "", who)
        if not (result and result.draft and current.state == "active" and _may_propose(store, current)):
            return None
        draft = result.draft
        if already_stopped(store, draft, current):
            return None
        proposal = Proposal(
            id=store.proposals.next_id(),
            lesson_id=lesson.id,
            lesson=lesson.text,
            time=store.now(),
            quote=clip(own_words(corrections[0].user), 1000) if corrections else "",
            project=current.project,
            draft=dump_gate(draft.gate) if draft.gate else "",
            **{field: getattr(draft, field) for field in ("plan", "on", "action", "stop", "allow")},
        )
        return store.save(proposal, "raised", who, f"For {lesson.id}.")


def _may_cover(source: str, on: str) -> bool:
    """Cheaper than loading each gate."""
    return any(word in source for word in (f'"{on}"', "does", "adds"))


def already_stopped(store: Store, draft: Draft, lesson: Lesson) -> bool:
    """By a gate that the owner wrote, of no lesson. It then becomes this lesson's gate."""
    for stored in store.gates.where(lesson_id=None, mode="enforce"):
        if in_scope(stored.project, lesson.project) and not stored.reminds and _may_cover(stored.source, draft.on):
            engine = engine_with_only(load_gate(stored.source))
            if all(stops(engine, example, draft.on) for example in draft.stop):
                store.save(stored.but(lesson_id=lesson.id), "linked", "learner", f"It enforces {lesson.id}.")
                return True
    return False
