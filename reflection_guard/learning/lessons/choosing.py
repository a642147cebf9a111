"""This module chooses the lessons that a turn is shown, from an index in memory, and writes the block."""

import bisect
import heapq
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Set
from copy import copy
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, islice
from typing import Any, NamedTuple

from reflection_guard.english.words import stem
from reflection_guard.learning.lessons.matching import LIGHT
from reflection_guard.records import HotLesson, in_scope
from reflection_guard.text.clean import lesson_line
from reflection_guard.text.dates import DAY

_MOST_RECENT = 100
_MOST_WORDS = 60
_RARE = 3  # how many lessons have a word
_COMMON = 40
_WORD = re.compile(r"[^\W\d_]{3,}")
_EVERYDAY = frozenset("not don never always avoid stop before after without unless what why how now let".split())

Order = Callable[[HotLesson], Any]


def by_heat(lesson: HotLesson) -> tuple[int, float]:
    return -lesson.count, -lesson.last_seen


def by_standing(lesson: HotLesson) -> tuple[bool, bool, int, float]:
    return not lesson.pinned, not lesson.standing, -lesson.count, -lesson.last_seen


def _terms(text: str) -> set[str]:
    words = list(dict.fromkeys(_WORD.findall(text[:2000].lower())))[:_MOST_WORDS]
    return {stem(word) for word in words if word not in _EVERYDAY} - LIGHT


def _by_scope(lessons: Iterable[HotLesson | None]) -> dict[str, list[HotLesson]]:
    grouped = defaultdict(list)
    for lesson in filter(None, lessons):
        grouped[lesson.project or ""].append(lesson)
    return grouped


def _refiled(
    in_order: list[HotLesson], removed: list[HotLesson], added: list[HotLesson], order: Order
) -> list[HotLesson]:
    """Return a new list. A few changes among thousands of lessons must not sort them all again."""
    if not in_order:
        return sorted(added, key=order)
    kept = list(in_order)
    for old in removed:
        first_like_it = bisect.bisect_left(kept, order(old), key=order)
        del kept[next(place for place in range(first_like_it, len(kept)) if kept[place] is old)]
    for lesson in added:
        bisect.insort(kept, lesson, key=order)
    return kept


class Arrival(NamedTuple):
    at: float  # by the monotonic clock
    lesson: str


class ShowableLessons:
    """This files lessons by id, scope, rank and word. A change makes a new one, since other threads read it."""

    def __init__(self, lessons: Iterable[HotLesson] = ()) -> None:
        self.lessons: dict[str, HotLesson] = {}
        self.recent: list[Arrival] = []
        self.memo: dict[Hashable, Any] = {}  # for what is worked out from the lessons
        self._sorted: dict[Order, dict[str, list[HotLesson]]] = {by_heat: {}, by_standing: {}}
        self._by_term: dict[str, list[str]] = {}
        self._file({lesson.lesson: lesson for lesson in lessons})

    def updated(self, changed: Mapping[str, HotLesson | None]) -> "ShowableLessons":
        """Return a copy with these changes. None takes a lesson out."""
        texts = {key: self.lessons[key].text for key in changed if key in self.lessons}
        new = [lesson for key, lesson in changed.items() if lesson and texts.get(key) != lesson.text]
        result = copy(self)
        result.recent = [*self.recent, *(Arrival(time.monotonic(), one.lesson) for one in new)][-_MOST_RECENT:]
        result._file(changed)
        result._index(new)
        return result

    def replaced(self, lessons: Iterable[HotLesson]) -> "ShowableLessons":
        """Return these lessons in place of all. They are filed by word too, which would hold up a first answer."""
        result = ShowableLessons(lessons)
        result.recent = self.recent
        result._index(result.lessons.values())
        return result

    def _file(self, changed: Mapping[str, HotLesson | None]) -> None:
        added = _by_scope(changed.values())
        removed = _by_scope(map(self.lessons.get, changed))
        self.lessons = {key: lesson for key, lesson in {**self.lessons, **changed}.items() if lesson}
        self._sorted = {order: dict(by_scope) for order, by_scope in self._sorted.items()}
        for order, by_scope in self._sorted.items():
            for scope in {*added, *removed}:
                by_scope[scope] = _refiled(by_scope.get(scope, []), removed[scope], added[scope], order)
        self.memo = {}

    def _index(self, lessons: Iterable[HotLesson]) -> None:
        self._by_term = dict(self._by_term)
        for lesson in lessons:
            for term in _terms(lesson.text):
                keys = self._by_term.get(term, [])
                if len(keys) <= _COMMON and lesson.lesson not in keys:
                    self._by_term[term] = [*keys, lesson.lesson]

    def ranked(self, folder: str | None, order: Order) -> Iterator[HotLesson]:
        """Yield the lessons of the folder, of each folder above it, and of everywhere."""
        by_scope = self._sorted[order]
        parts = (folder or "").split("/")
        scopes = {"", "/" * bool(folder), *("/".join(parts[:end]) for end in range(1, len(parts) + 1))}
        return heapq.merge(*(by_scope[scope] for scope in scopes if scope in by_scope), key=order)

    def bearing_on(self, message: str) -> Iterator[HotLesson]:
        """Yield the lessons that share a rare word with the message, or two others. The closest come first."""
        weights: Counter[str] = Counter()
        for term in _terms(message):
            keys = self._by_term.get(term, [])
            if len(keys) <= _COMMON:
                weights.update(dict.fromkeys(keys, 2 if len(keys) <= _RARE else 1))
        return filter(None, (self.lessons.get(key) for key, weight in weights.most_common() if weight >= 2))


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
    """One turn is shown the top three, and these other lessons."""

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
    """This chooses the lessons for one folder, at one moment."""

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
