"""The hot list's top three, and the block in which lessons are shown."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice

from reflection_guard.records import HotLesson, in_scope
from reflection_guard.text.clean import lesson_line

HEADING = "[REFLECTION — Active patterns to avoid]"
ALSO = "Also holds here:"
SLOTS = 3

_line = lru_cache(maxsize=4096)(lesson_line)


def applies(lesson: HotLesson, folder: str | None) -> bool:
    """In its scope, where no gate enforces it and no exception overrides it."""
    elsewhere = (*lesson.enforced_in, *lesson.except_in)
    return in_scope(lesson.project, folder) and not any(in_scope(scope, folder) for scope in elsewhere)


def top(hottest: Iterable[HotLesson], folder: str | None, since: float) -> list[HotLesson]:
    """`hottest` is by count, then recency. Decay is applied here too, so a sleeping laptop misses nothing."""
    showing = (hot for hot in hottest if (hot.pinned or hot.last_seen > since) and applies(hot, folder))
    return list(islice(showing, SLOTS))


def tokens(text: str) -> int:
    """Roughly, as a line of the block."""
    return len(text.encode("utf-8", "replace")) // 4 + 2


def block(top: Sequence[HotLesson], others: Sequence[HotLesson] = ()) -> str:
    lines = [f"{n}. {hot.category} ({hot.count}x): {_line(hot.text)}" for n, hot in enumerate(top, 1)]
    lines += [ALSO, *(f"- {_line(lesson.text)}" for lesson in others)] if others else []
    return "\n".join([HEADING, *lines]) if lines else ""
