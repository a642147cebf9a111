"""Which lessons a turn gets."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from reflection_guard.lessons import hot_list
from reflection_guard.lessons.shelf import Shelf, by_heat, by_standing
from reflection_guard.records import HotLesson
from reflection_guard.text.dates import DAY

LISTED_FOR = 90 * DAY
_ADDED_A_TURN = 2


class Shown(NamedTuple):
    top: list[HotLesson]
    others: list[HotLesson]

    @property
    def block(self) -> str:
        return hot_list.block(self.top, self.others)

    @property
    def ids(self) -> list[str]:
        return [lesson.lesson for lesson in (*self.top, *self.others)]


@dataclass
class Choice:
    """For one folder, at one moment."""

    shelf: Shelf
    folder: str | None
    now: float
    decay: float
    budget: int  # tokens for the lessons after the top three

    def top(self) -> list[HotLesson]:
        return hot_list.top(self.shelf.ranked(self.folder, by_heat), self.folder, self.now - self.decay)

    def is_listed(self, lesson: HotLesson) -> bool:
        lasts = lesson.pinned or lesson.standing or lesson.last_seen > self.now - LISTED_FOR
        return lasts and lesson.vetted and hot_list.applies(lesson, self.folder)

    def _list(self, top: list[HotLesson]) -> tuple[list[HotLesson], bool]:
        """As many as the budget takes, and whether any were left out."""
        others, left, shown = list[HotLesson](), self.budget, {lesson.lesson for lesson in top}
        for lesson in filter(self.is_listed, self.shelf.ranked(self.folder, by_standing)):
            if lesson.lesson not in shown:
                if (left := left - hot_list.tokens(lesson.text)) < 0:
                    return others, True
                others.append(lesson)
        return others, False

    def first_turn(self) -> Shown:
        return Shown(top := self.top(), self._list(top)[0])

    def later_turn(self, message: str, seen: Collection[str], since: float) -> Shown:
        """`since` is when the session got its list, by the monotonic clock."""
        top = self.top()
        within, overflows = self._list(top)
        new = (self.shelf.lessons.get(change.lesson) for change in self.shelf.recent if change.at > since)
        bearing = self.shelf.bearing_on(message) if overflows else ()
        return Shown(top, self._unseen(chain(filter(None, new), bearing, within), {*seen, *Shown(top, []).ids}))

    def every_turn(self, message: str) -> Shown:
        """For a host that drops what we add once the turn is over, so that each turn is like a first one."""
        others, overflows = self._list(top := self.top())
        bearing = self.shelf.bearing_on(message) if overflows else ()
        return Shown(top, [*others, *self._unseen(bearing, set(Shown(top, others).ids))])

    def _unseen(self, lessons: Iterable[HotLesson], seen: set[str]) -> list[HotLesson]:
        def is_new(lesson: HotLesson) -> bool:
            was_seen = lesson.lesson in seen
            seen.add(lesson.lesson)
            return not was_seen and self.is_listed(lesson)

        return list(islice(filter(is_new, lessons), _ADDED_A_TURN if self.budget else 0))
