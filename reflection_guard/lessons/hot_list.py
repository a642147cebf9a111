"""The block: the top three of the hot list."""

from collections.abc import Iterable
from itertools import islice

from reflection_guard.records import HotLesson, in_scope
from reflection_guard.text.clean import lesson_line

HEADING = "[REFLECTION — Active patterns to avoid]"
SLOTS = 3


def top(hottest: Iterable[HotLesson], project: str | None, since: float) -> list[HotLesson]:
    """`hottest` is by count, then recency. Decay is applied here too, so a sleeping laptop misses nothing."""
    showing = (
        hot
        for hot in hottest
        if (hot.pinned or hot.last_seen > since)
        and in_scope(hot.project, project)
        and not any(in_scope(scope, project) for scope in (*hot.enforced_in, *hot.except_in))
    )
    return list(islice(showing, SLOTS))


def block(lessons: list[HotLesson]) -> str:
    lines = [f"{n}. {hot.category} ({hot.count}x): {lesson_line(hot.text)}" for n, hot in enumerate(lessons, 1)]
    return "\n".join([HEADING, *lines]) if lines else ""
