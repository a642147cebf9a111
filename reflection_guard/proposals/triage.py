"""Can a gate prevent this mistake? If so, a proposal is raised."""

import json
import logging
from contextlib import suppress
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, model_validator

from reflection_guard.errors import GuardError
from reflection_guard.gates.examples import describe_call, engine_with_only, spelled_out, stops
from reflection_guard.gates.format import load_gate
from reflection_guard.gates.writing import dump_gate
from reflection_guard.llm.model import Model, ModelError, Request, fenced
from reflection_guard.llm.models import Models
from reflection_guard.proposals.compiler import Declined, Draft, Evidence, compile_lesson
from reflection_guard.reasoning.structured import ask_for, recorder
from reflection_guard.records import Case, Correction, Example, Lesson, Proposal, in_scope
from reflection_guard.shipped_files import prompt
from reflection_guard.store.store import Store
from reflection_guard.text.clean import clip, clip_middle, printable
from reflection_guard.text.own_words import own_words
from reflection_guard.text.redact import redact

log = logging.getLogger(__name__)

RECURRENCES_AFTER_REJECTION = 3
_OPEN = ("pending", "approved", "building", "failed")


class Sample(BaseModel):
    value: str
    text: str = ""
    before: list[str] = []
    said: str = ""

    @model_validator(mode="before")
    @classmethod
    def _a_string_will_do(cls, value: object) -> object:
        return {"value": value} if isinstance(value, str) else value

    def example(self, on: str) -> Example:
        value, around = (redact(self.value), {"before": [*map(redact, self.before)], "said": redact(self.said) or None})
        args = spelled_out(value, on)[1] | ({"text": redact(self.text)} if self.text else {})
        if on not in ("shell", "reply") and value.startswith("{"):
            with suppress(ValueError):
                return Case(tool=on, args=json.loads(value)).but(**around)
        return Case(tool=on, args=args).but(**around) if self.text or self.before or self.said else value


class TriageAnswer(BaseModel):
    reason: str
    mechanical: bool
    on: str = "shell"
    action: Literal["block", "ask", "revise", "rewrite"] = "block"
    plan: str = ""
    stop: list[Sample] = []
    allow: list[Sample] = []

    @model_validator(mode="after")
    def _a_yes_is_complete(self) -> Self:
        if self.mechanical and not (self.plan and self.stop and self.allow):
            raise ValueError("a mechanical lesson needs plan, stop and allow")
        if self.mechanical and (self.on == "reply") != (self.action in ("revise", "rewrite")):
            raise ValueError("action: block and ask are for tools; revise and rewrite are for replies")
        if any(sample in self.allow for sample in self.stop):
            raise ValueError("an example is in both stop and allow")
        return self


class Triaged(NamedTuple):
    draft: Draft | None
    reason: str
    by: str


def evidence_of(corrections: list[Correction]) -> Evidence:
    """From corrections that are newest first."""
    calls = [call for correction in corrections[::-1] for call in correction.tools]
    return Evidence(corrections[0].assistant if corrections else "", calls)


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
        compiled = compile_lesson(lesson.text, evidence_of(corrections))
        for model in models.ready() if doubled or lesson.mechanical else ():
            try:
                result = await _ask(store, model, lesson, to_send, compiled)
                break
            except GuardError as error:
                log.log(logging.WARNING if isinstance(error, ModelError) else logging.ERROR, "Triage: %s", error)
        if result is None and (lesson.mechanical is not False or doubled or not models.expected()):
            if isinstance(compiled, Draft):
                result = Triaged(compiled, f"A gate can check this. {compiled.plan}", "compiler")
            else:
                result = Triaged(None, compiled.reason, "compiler")
    return _record(store, lesson, corrections, result)


async def _ask(
    store: Store, model: Model, lesson: Lesson, corrections: list[Correction], compiled: Draft | Declined
) -> Triaged:
    evidence = evidence_of(corrections)
    data = fenced(
        lesson=lesson.text,
        user=[clip(own_words(correction.user), 1000) for correction in corrections],
        assistant=clip_middle(evidence.reply, 1500),
        tools=[describe_call(call.tool, call.args, 400) for call in evidence.calls[-10:]],
    )
    request = Request(prompt("triage", store.workspace.triage_prompt), data, "triage")
    answer = await ask_for(TriageAnswer, model, request, recorder(store, lesson.id, model.name))
    if not answer.mechanical:
        return Triaged(None, redact(answer.reason), model.name)
    stop, allow = ([sample.example(answer.on) for sample in samples[:8]] for samples in (answer.stop, answer.allow))
    draft = Draft(answer.on, answer.action, clip(printable(redact(answer.plan)), 1500), stop, allow)
    if isinstance(compiled, Draft) and compiled.on == answer.on:
        offence = [example for example in compiled.stop[: compiled.offended] if example not in allow]
        stop = [*offence, *(example for example in stop if example not in offence)]
        draft = draft._replace(stop=stop, gate=compiled.gate if compiled.action == answer.action else None)
    return Triaged(draft, redact(answer.reason), model.name)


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
            current = current.but(mechanical=result.draft is not None, triage_reason=clip(result.reason, 600))
        who = result.by if result else "learner"
        store.save(current.but(triaged_at_count=max(lesson.count, current.triaged_at_count)), "triaged", who)
        for correction in store.evidence(lesson.id, current.count - lesson.triaged_at_count + 1):
            if not correction.mechanical:
                store.save(correction.but(mechanical=current.mechanical, triage_reason=current.triage_reason), "", who)
        if not (result and result.draft and current.state == "active" and _may_propose(store, current)):
            return None
        draft = result.draft
        if _already_stopped(store, draft, current):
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


def _already_stopped(store: Store, draft: Draft, lesson: Lesson) -> bool:
    """By a gate that the owner wrote, of no lesson. It then becomes this lesson's gate."""
    for stored in store.gates.where(lesson_id=None, mode="enforce"):
        if in_scope(stored.project, lesson.project) and f'"{draft.on}"' in stored.source:
            engine = engine_with_only(load_gate(stored.source))
            if all(stops(engine, example, draft.on) for example in draft.stop):
                store.save(stored.but(lesson_id=lesson.id), "linked", "learner", f"It enforces {lesson.id}.")
                return True
    return False
