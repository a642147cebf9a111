"""Every lesson that may be shown, in memory, filed so that a turn looks at few of them.

One thread changes it while another reads, so a list is replaced, never changed in place.
"""

import bisect
import heapq
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from copy import copy
from typing import Any, NamedTuple

from reflection_guard.english.words import stem
from reflection_guard.learning.lessons.vocabulary import LIGHT
from reflection_guard.records import HotLesson

_MOST_RECENT, _MOST_WORDS = 100, 60
_RARE, _COMMON = 3, 40  # how many lessons have a word
_WORD = re.compile(r"[^\W\d_]{3,}")
_EVERYDAY = frozenset("not don never always avoid stop before after without unless what why how now let".split())


def by_heat(lesson: HotLesson) -> tuple[int, float]:
    return -lesson.count, -lesson.last_seen


def by_standing(lesson: HotLesson) -> tuple[bool, bool, int, float]:
    return not lesson.pinned, not lesson.standing, -lesson.count, -lesson.last_seen


def _terms(text: str) -> set[str]:
    words = list(dict.fromkeys(_WORD.findall(text[:2000].lower())))[:_MOST_WORDS]
    return {stem(word) for word in words if word not in _EVERYDAY} - LIGHT


def _refiled(
    in_order: list[HotLesson], removed: list[HotLesson], added: list[HotLesson], order: Callable[[HotLesson], Any]
) -> list[HotLesson]:
    """A new list. A few changes among thousands of lessons must not sort them all again."""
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
    def __init__(self, lessons: Iterable[HotLesson] = ()) -> None:
        self.lessons: dict[str, HotLesson] = {}
        self.recent: list[Arrival] = []
        self._sorted: dict[Callable[[HotLesson], Any], dict[str, list[HotLesson]]] = {by_heat: {}, by_standing: {}}
        self._by_term: dict[str, list[str]] = {}
        self.memo: dict[Hashable, Any] = {}  # for what is worked out from the lessons; a change replaces it
        self._file({lesson.lesson: lesson for lesson in lessons})

    def updated(self, changed: dict[str, HotLesson | None]) -> "ShowableLessons":
        """Return a copy with these changes. None takes a lesson out."""
        fresh = copy(self)
        fresh._sorted = {order: dict(by_scope) for order, by_scope in self._sorted.items()}
        fresh._by_term = dict(self._by_term)
        fresh.update(changed)
        return fresh

    def update(self, changed: dict[str, HotLesson | None]) -> None:
        """None takes a lesson off."""
        texts = {key: old.text for key in changed if (old := self.lessons.get(key))}
        self._file(changed)
        fresh = [lesson for key, lesson in changed.items() if lesson and texts.get(key) != lesson.text]
        self.recent = [*self.recent, *(Arrival(time.monotonic(), one.lesson) for one in fresh)][-_MOST_RECENT:]
        self.index(fresh)

    def _file(self, changed: "dict[str, HotLesson | None] | dict[str, HotLesson]") -> None:
        scopes = {one.project or "" for key, new in changed.items() for one in (new, self.lessons.get(key)) if one}
        added = defaultdict(list)
        for lesson in filter(None, changed.values()):
            added[lesson.project or ""].append(lesson)
        lessons = self.lessons.copy()
        gone = [old for key in changed if (old := lessons.pop(key, None))]
        lessons.update((key, lesson) for key, lesson in changed.items() if lesson)
        self.lessons = lessons
        for order, by_scope in self._sorted.items():
            for scope in scopes:
                removed = [one for one in gone if (one.project or "") == scope]
                by_scope[scope] = _refiled(by_scope.get(scope, []), removed, added[scope], order)
        self.memo = {}

    def index(self, lessons: Iterable[HotLesson]) -> None:
        """File them by their words. It takes a while for thousands, and nothing else needs it."""
        for lesson in lessons:
            for term in _terms(lesson.text):
                keys = self._by_term.get(term, [])
                if len(keys) <= _COMMON and lesson.lesson not in keys:
                    self._by_term[term] = [*keys, lesson.lesson]

    def ranked(self, folder: str | None, order: Callable[[HotLesson], Any]) -> Iterator[HotLesson]:
        """Those of the folder, of each folder above it, and of everywhere."""
        by_scope, parts = self._sorted[order], (folder or "").split("/")
        scopes = {"", "/" * bool(folder), *("/".join(parts[:end]) for end in range(1, len(parts) + 1))}
        return heapq.merge(*(by_scope[scope] for scope in scopes if scope in by_scope), key=order)

    def bearing_on(self, message: str) -> Iterator[HotLesson]:
        """Those that share a rare word with it, or two others. The closest first."""
        weights: Counter[str] = Counter()
        for term in _terms(message):
            if len(keys := self._by_term.get(term, ())) <= _COMMON:
                weights.update(dict.fromkeys(keys, 2 if len(keys) <= _RARE else 1))
        keys = [key for key, weight in weights.most_common() if weight >= 2]
        return filter(None, map(self.lessons.get, keys))
