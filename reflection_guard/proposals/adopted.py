"""Adopted rules go through triage, but only the most broken and those that guard what is hard to undo."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count

from pydantic import BaseModel

from reflection_guard.llm.model import Request, fenced
from reflection_guard.llm.models import Models
from reflection_guard.proposals.triage import triage
from reflection_guard.reasoning.structured import ask_for, recorder
from reflection_guard.records import Call, Lesson
from reflection_guard.shipped_files import prompt
from reflection_guard.store.store import Store

MOST_BROKEN = 5
_MOST_LISTED = 300
_AT_ONCE = 4
_CAN_BE_MENDED = "A breach of it can be mended afterwards, so it needs no gate."


class Irreversible(BaseModel):
    numbers: list[int]


def to_triage(store: Store, keys: Iterable[str]) -> tuple[list[Lesson], list[Lesson]]:
    """Return the rules that no model has sorted yet, and those that are due for triage since they are often broken."""
    lessons = [one for one in map(store.lessons.need, keys) if not store.proposals.count(lesson_id=one.id)]
    unsorted = [one for one in lessons if one.mechanical is None]
    most_broken = sorted((one for one in lessons if one.broken), key=lambda one: -one.broken)[:MOST_BROKEN]
    return unsorted, [one for one in most_broken if one.mechanical is None or one.triage_reason == _CAN_BE_MENDED]


async def triage_rules(
    store: Store,
    models: Models,
    contexts: Mapping[str, str],
    history: Sequence[Call],
    most: int,
    on_progress: Callable[[float], None],
) -> list[str]:
    """Raise the proposals, and return the rules that are left for another run. Progress is a share of one.

    `contexts` has the text around each rule, by its lesson's id. A rule that was triaged before is left alone, and so
    are all but the `most` gravest of those that are hard to undo.
    """
    unsorted, broken = to_triage(store, contexts)
    hard = await _hard_to_undo(store, models, unsorted[:_MOST_LISTED])
    chosen = list(dict.fromkeys(one.id for one in (*broken, *hard[:most])))
    room = asyncio.Semaphore(_AT_ONCE)
    ended = count(1)

    async def one(key: str) -> None:
        async with room:
            if lesson := store.lessons.get(key):
                # A replay's count is no repeat of the owner's, so the model is asked however it has grown.
                await triage(store, models, lesson.but(triaged_at_count=0), contexts[key] or lesson.text, history)
            on_progress(next(ended) / len(chosen))

    await asyncio.gather(*map(one, chosen))
    return [lesson.id for lesson in to_triage(store, contexts)[0]]


async def _hard_to_undo(store: Store, models: Models, lessons: list[Lesson]) -> list[Lesson]:
    """Return them with the gravest first, and note of the others that they need no gate."""
    numbered = dict(enumerate(lessons, 1))
    if not numbered:
        return []
    model = models.expected()[0]
    data = fenced(rules=[f"{number}. {lesson.text}" for number, lesson in numbered.items()])
    request = Request(prompt("irreversible"), data, "triage")
    answer = await ask_for(Irreversible, model, request, recorder(store, "adopt", model.name))
    with store.transaction():
        for number, lesson in numbered.items():
            current = store.lessons.get(lesson.id)
            if current and number not in answer.numbers:
                store.save(current.but(mechanical=False, triage_reason=_CAN_BE_MENDED), "triaged", model.name)
    return [numbered[number] for number in dict.fromkeys(answer.numbers) if number in numbered]
