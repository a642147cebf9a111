"""Which lessons a turn gets."""

from collections.abc import Iterable, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from reflection_guard.learning.lessons import hot_list
from reflection_guard.learning.lessons.shelf import Shelf, by_heat, by_standing
from reflection_guard.records import HotLesson
from reflection_guard.text.dates import DAY

LISTED_FOR = 90 * DAY
_ADDED_A_TURN = 2
_MINUTE, _MOST_LISTS = 60, 100


@dataclass
class Shown:
    top: list[HotLesson]
    others: list[HotLesson]

    @cached_property
    def block(self) -> str:
        return hot_list.block(self.top, self.others)

    @cached_property
    def ids(self) -> frozenset[str]:
        return frozenset(lesson.lesson for lesson in (*self.top, *self.others))


class Listed(NamedTuple):
    shown: Shown  # as many as the budget takes
    overflows: bool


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

    def _list(self) -> Listed:
        """It is worked out again when a lesson changes, and each minute, since lessons decay."""
        memo, key = self.shelf.memo, (self.folder, self.decay, self.budget, self.now // _MINUTE)
        if (known := memo.get(key)) is None:
            if len(memo) > _MOST_LISTS:
                memo.clear()
            known = memo[key] = self._fill()
        return known

    def _fill(self) -> Listed:
        top = self.top()
        others, left, shown = list[HotLesson](), self.budget, {lesson.lesson for lesson in top}
        for lesson in filter(self.is_listed, self.shelf.ranked(self.folder, by_standing)):
            if lesson.lesson not in shown:
                if (left := left - hot_list.tokens(lesson.text)) < 0:
                    return Listed(Shown(top, others), overflows=True)
                others.append(lesson)
        return Listed(Shown(top, others), overflows=False)

    def first_turn(self) -> Shown:
        return self._list().shown

    def later_turn(self, message: str, seen: Set[str], since: float) -> Shown:
        """`since` is when the session got its list, by the monotonic clock."""
        listed, overflows = self._list()
        new = (self.shelf.lessons.get(change.lesson) for change in self.shelf.recent if change.at > since)
        bearing = self.shelf.bearing_on(message) if overflows else ()
        missed = () if listed.ids <= seen else listed.others
        return Shown(listed.top, self._unseen(chain(filter(None, new), bearing, missed), listed.top, seen))

    def every_turn(self, message: str) -> Shown:
        """For a host that drops what we add once the turn is over, so that each turn is like a first one."""
        listed, overflows = self._list()
        more = self._unseen(self.shelf.bearing_on(message), listed.top, listed.ids) if overflows else []
        return Shown(listed.top, [*listed.others, *more]) if more else listed

    def _unseen(self, lessons: Iterable[HotLesson], top: list[HotLesson], seen: Set[str]) -> list[HotLesson]:
        taken, found = {lesson.lesson for lesson in top}, list[HotLesson]()
        for lesson in lessons if self.budget else ():
            if lesson.lesson not in seen and lesson.lesson not in taken and self.is_listed(lesson):
                taken.add(lesson.lesson)
                found.append(lesson)
                if len(found) == _ADDED_A_TURN:
                    break
        return found
