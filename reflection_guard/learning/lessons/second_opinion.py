"""A model's view of how a new lesson relates to those that its judge did not see."""

import logging
from collections.abc import Collection

from pydantic import BaseModel

from reflection_guard.learning.lessons.index import LessonIndex
from reflection_guard.learning.lessons.matching import stance
from reflection_guard.learning.lessons.vocabulary import WEAK
from reflection_guard.llm.model import ModelError, Request, fenced
from reflection_guard.llm.models import Models
from reflection_guard.reasoning.structured import ask_for, recorder
from reflection_guard.records import Teaching
from reflection_guard.shipped_files import prompt
from reflection_guard.store.store import Store

log = logging.getLogger(__name__)

_LATEST = 10


class Match(BaseModel):
    same: str | None = None
    opposite: str | None = None


async def matched(
    store: Store, index: LessonIndex, models: Models, teaching: Teaching, seen: Collection[str] | None
) -> Teaching:
    """`seen` is None if the judge's prompt shows it no lessons. Else only a close one is worth another call."""
    ready = models.ready()
    if not ready or not teaching.sure or teaching.repeats or index.relatives(teaching.text)[0]:
        return teaching
    others = index.nearest(teaching.text)[:5]
    if seen is None:
        others += store.lessons.latest(_LATEST, state="active")
    else:
        terms = stance(teaching.text).terms - WEAK
        others = [one for one in others if one.id not in seen and len(terms & stance(one.text).terms) >= 2]
    known = {lesson.id: lesson.text for lesson in others if not store.is_paused(lesson.project)}
    if not known:
        return teaching
    request = Request(prompt("match"), fenced(new=teaching.text, lessons=known), "match")
    try:
        match = await ask_for(Match, ready[0], request, recorder(store, "match", ready[0].name))
    except ModelError as error:
        log.warning("Matching by wording alone: %s", error)
        return teaching
    return teaching.but(
        repeats=match.same if match.same in known else None,
        reverses=match.opposite if match.opposite in known else teaching.reverses,
    )
