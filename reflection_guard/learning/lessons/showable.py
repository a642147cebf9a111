"""Every lesson that may be shown, in memory, filed so that a turn looks at few of them."""

import bisect
import heapq
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from copy import copy
from typing import Any, NamedTuple

from reflection_guard.english.words import stem
from reflection_guard.learning.lessons.vocabulary import LIGHT
from reflection_guard.records import HotLesson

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
    """The lessons by id, by scope and rank, and by word. A change makes a new one, since other threads read this."""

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
