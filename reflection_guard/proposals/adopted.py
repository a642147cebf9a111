"""Sends adopted rules through triage, but only those whose breach is hard to undo. A file may have hundreds."""

import asyncio
from collections.abc import Mapping

from pydantic import BaseModel

from reflection_guard.llm.model import Request, fenced
from reflection_guard.llm.models import Models
from reflection_guard.proposals.triage import triage
from reflection_guard.reasoning.structured import ask_for, recorder
from reflection_guard.records import Lesson, Proposal
from reflection_guard.shipped_files import prompt
from reflection_guard.store.store import Store

MOST_AT_A_TIME = 20  # rules that are triaged in one run
_MOST_LISTED = 300
_AT_ONCE = 4
_CAN_BE_MENDED = "A breach of it can be mended afterwards, so it needs no gate."


class Irreversible(BaseModel):
    numbers: list[int]


async def triage_rules(store: Store, models: Models, contexts: Mapping[str, str]) -> list[Proposal]:
    """`contexts` has the text around each rule, by its lesson's id. A rule that was triaged before is left alone."""
    lessons = [store.lessons.need(key) for key in contexts]
    listed = [one for one in lessons if one.mechanical is None and not store.proposals.count(lesson_id=one.id)]
    numbered = dict(enumerate(listed[:_MOST_LISTED], 1))
    if not (numbered and models.ready()):
        return []
    model = models.ready()[0]
    data = fenced(rules=[f"{number}. {lesson.text}" for number, lesson in numbered.items()])
    request = Request(prompt("irreversible"), data, "triage")
    answer = await ask_for(Irreversible, model, request, recorder(store, "adopt", model.name))
    with store.transaction():
        for number, lesson in numbered.items():
            current = store.lessons.get(lesson.id)
            if current and number not in answer.numbers:
                store.save(current.but(mechanical=False, triage_reason=_CAN_BE_MENDED), "triaged", model.name)
    room = asyncio.Semaphore(_AT_ONCE)

    async def one(lesson: Lesson) -> Proposal | None:
        async with room:
            return await triage(store, models, lesson, contexts[lesson.id] or lesson.text)

    chosen = [numbered[number] for number in dict.fromkeys(answer.numbers) if number in numbered]
    return [proposal for proposal in await asyncio.gather(*map(one, chosen[:MOST_AT_A_TIME])) if proposal]
