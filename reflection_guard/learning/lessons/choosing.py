"""Which lessons a turn is shown, and the block that holds them."""

from collections.abc import Iterable, Set
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, islice
from typing import NamedTuple

from reflection_guard.learning.lessons.showable import ShowableLessons, by_heat, by_standing
from reflection_guard.records import HotLesson, in_scope
from reflection_guard.text.clean import lesson_line
from reflection_guard.text.dates import DAY

HEADING = "[REFLECTION — Active patterns to avoid]"
ALSO = "Also holds here:"
TOP = 3
LISTED_FOR = 90 * DAY
_ADDED_A_TURN = 2
_MOST_REMEMBERED = 100  # blocks

_line = lru_cache(maxsize=4096)(lesson_line)


def _size(text: str) -> int:
    """Hosts count characters, UTF-16 units or bytes. Bytes are never the fewest."""
    return len(text.encode("utf-8", "replace"))


def tokens(text: str) -> int:
    """Estimate the tokens that the text takes as a line of the block."""
    return _size(text) // 4 + 2


@dataclass
class Shown:
    """The lessons that one turn is shown: the top three, and the others."""

    top: list[HotLesson]
    others: list[HotLesson]

    @cached_property
    def block(self) -> str:
        lines = [f"{n}. {one.category} ({one.count}x): {_line(one.text)}" for n, one in enumerate(self.top, 1)]
        if self.others:
            lines += [ALSO, *(f"- {_line(lesson.text)}" for lesson in self.others)]
        return "\n".join([HEADING, *lines]) if lines else ""

    @cached_property
    def ids(self) -> frozenset[str]:
        return frozenset(lesson.lesson for lesson in (*self.top, *self.others))

    def within(self, characters: int | None) -> "Shown":
        """Leave out whole lessons, the last first, until the block fits."""
        if characters is None or _size(self.block) <= characters:
            return self
        excess = _size(self.block) - characters
        others = list(self.others)
        while others and excess > 0:
            excess -= _size(f"\n- {_line(others.pop().text)}")
        shorter = Shown(self.top, others) if self.others else Shown(self.top[:-1], [])
        return shorter.within(max(0, characters))


class _FirstTurn(NamedTuple):
    shown: Shown
    overflows: bool  # some lessons that hold here did not fit


@dataclass
class Choice:
    """The choice of lessons for one folder, at one moment."""

    showable: ShowableLessons
    folder: str | None
    now: float
    decay: float
    budget: int  # tokens for the lessons after the top three
    most_characters: int | None = None  # the longest block that the host passes on whole

    def top(self) -> list[HotLesson]:
        """Return the top three. Decay is applied here too, so a sleeping laptop misses nothing."""
        leading = filter(self._may_lead, self.showable.ranked(self.folder, by_heat))
        return Shown(list(islice(leading, TOP)), []).within(self.most_characters).top

    def is_listed(self, lesson: HotLesson) -> bool:
        """Say whether the lesson belongs in a session's block, if there is room."""
        lasts = lesson.pinned or lesson.standing or lesson.last_seen > self.now - LISTED_FOR
        return lasts and lesson.vetted and self._holds(lesson)

    def first_turn(self) -> Shown:
        return self._first_turn().shown

    def later_turn(self, message: str, seen: Set[str], since: float) -> Shown:
        """`since` is when the session got its first block, by the monotonic clock."""
        first, overflows = self._first_turn()
        arrived = (self.showable.lessons.get(change.lesson) for change in self.showable.recent if change.at > since)
        bearing = self.showable.bearing_on(message) if overflows else ()
        missed = () if first.ids <= seen else first.others
        more = self._unseen(chain(filter(None, arrived), bearing, missed), first.top, seen)
        return Shown(first.top, more).within(self.most_characters)

    def every_turn(self, message: str) -> Shown:
        """Choose for a host that drops what we add once the turn is over, so that each turn is like a first one."""
        first, overflows = self._first_turn()
        more = self._unseen(self.showable.bearing_on(message), first.top, first.ids) if overflows else []
        if not more:
            return first
        # What bears on this message comes first, so that it is the last to give way.
        return Shown(first.top, [*more, *first.others]).within(self.most_characters)

    def _holds(self, lesson: HotLesson) -> bool:
        overridden = any(in_scope(scope, self.folder) for scope in lesson.except_in)
        return in_scope(lesson.project, self.folder) and not overridden and not lesson.has_ended(self.now)

    def _may_lead(self, lesson: HotLesson) -> bool:
        is_recent = lesson.pinned or lesson.last_seen > self.now - self.decay
        is_gated = any(in_scope(scope, self.folder) for scope in lesson.enforced_in)
        return is_recent and not is_gated and self._holds(lesson)

    def _first_turn(self) -> _FirstTurn:
        """The block is worked out again when a lesson changes, and each minute, since lessons decay and end."""
        memo = self.showable.memo
        key = (self.folder, self.decay, self.budget, self.most_characters, self.now // 60)
        known: _FirstTurn | None = memo.get(key)
        if known is None:
            if len(memo) > _MOST_REMEMBERED:
                memo.clear()
            known = memo[key] = self._fill()
        return known

    def _fill(self) -> _FirstTurn:
        top = self.top()
        others: list[HotLesson] = []
        left = self.budget
        for lesson in filter(self.is_listed, self.showable.ranked(self.folder, by_standing)):
            if lesson not in top:
                left -= tokens(lesson.text)
                if left < 0:
                    break
                others.append(lesson)
        shown = Shown(top, others).within(self.most_characters)
        return _FirstTurn(shown, overflows=left < 0 or len(shown.others) < len(others))

    def _unseen(self, lessons: Iterable[HotLesson], top: list[HotLesson], seen: Set[str]) -> list[HotLesson]:
        found: list[HotLesson] = []
        for lesson in lessons if self.budget else ():
            if lesson.lesson not in seen and lesson not in (*top, *found) and self.is_listed(lesson):
                found.append(lesson)
                if len(found) == _ADDED_A_TURN:
                    break
        return found
