"""The index finds the lessons that a new one could match, without looking at them all."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from reflection_guard.learning.lessons.editing import OPEN
from reflection_guard.learning.lessons.matching import EXCLUSIVE, WEAK, Relation, relation, stance
from reflection_guard.records import Lesson, in_scope
from reflection_guard.store.store import Store

_CANDIDATES = 12


class Wording(NamedTuple):
    lesson: str
    text: str


class LessonIndex:
    """The lessons' wordings are filed by their terms."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.reset()

    def reset(self) -> None:
        self._seen = -1
        self._wordings: dict[str, list[str]] = {}
        self._by_key: dict[str, list[Wording]] = defaultdict(list)

    def sync(self) -> None:
        """Take in what any process has changed since the last look."""
        store = self._store
        latest = store.last_event("lesson")
        if latest < self._seen:  # a backup was restored
            self.reset()
        if self._seen < 0:
            for lesson in store.lessons.select():
                self._file(lesson.id, lesson)
        elif latest > self._seen:
            for changed in store.changed_since("lesson", self._seen):
                self._file(changed, store.lessons.get(changed))
        self._seen = latest

    def _file(self, key: str, lesson: Lesson | None) -> None:
        texts = [lesson.text, *lesson.aliases] if lesson else []
        if texts == self._wordings.get(key):
            return
        for text in self._wordings.pop(key, []):
            for term in _keys(text):
                self._by_key[term].remove(Wording(key, text))
        if texts:
            self._wordings[key] = texts
        for text in texts:
            wording = Wording(key, text)
            for term in _keys(text):
                self._by_key[term].append(wording)

    def near(self, text: str) -> list[Wording]:
        """Return the wordings that share the text's rarest terms."""
        self.sync()
        lists = sorted((self._by_key[key] for key in _keys(text) if self._by_key.get(key)), key=len)
        votes: Counter[Wording] = Counter()
        for wordings in lists[:6]:
            votes.update(wordings[-400:])
        return [wording for wording, _ in votes.most_common(_CANDIDATES)]

    def related(self, text: str) -> Iterator[tuple[str, Relation]]:
        for wording in self.near(text):
            found = relation(text, wording.text)
            if found:
                yield wording.lesson, found

    def relatives(
        self, text: str, repeats: str | None = None, reverses: str | None = None, project: str | None = None
    ) -> tuple[Lesson | None, list[Lesson]]:
        """Return the lesson that says the same, and the active ones that say the opposite. A judge may name them."""
        same = []
        opposites = {}
        for key, found in [(repeats, "same"), (reverses, "opposite"), *self.related(text)]:
            lesson = self._successor(key) if found == "same" else self._store.lessons.get(key)
            if lesson and found == "same":
                same.append(lesson)
            elif lesson and lesson.state == "active":
                opposites[lesson.id] = lesson
        # A model that takes a lesson's opposite for a repeat must not count it toward that lesson.
        same = [lesson for lesson in same if lesson.id not in opposites]
        same.sort(key=lambda one: (one.state != "active", one.state == "candidate", -one.count))
        best = next((one for one in same if in_scope(one.project, project)), next(iter(same), None))
        return best, list(opposites.values())

    def _successor(self, key: str | None) -> Lesson | None:
        """Return the lesson, or the one that took its place."""
        lesson = self._store.lessons.get(key)
        for _ in range(50):  # two lessons may have superseded each other
            if not lesson or lesson.state not in ("merged", "superseded"):
                break
            lesson = self._store.lessons.get(lesson.replaced_by)
        return lesson

    def nearest(self, text: str) -> list[Lesson]:
        """Return the lessons and candidates that share the most with some text."""
        found = map(self._store.lessons.get, dict.fromkeys(wording.lesson for wording in self.near(text[:600])))
        return [lesson for lesson in found if lesson and lesson.state in OPEN]


def _keys(text: str) -> set[str]:
    held = stance(text)
    terms = set(held.terms - WEAK or held.terms)
    rivals = {min(group) for group in EXCLUSIVE if group & terms}
    # Each side whole, so that the plainest matches are found however common their words are.
    sides = {"=" + " ".join(sorted(side - WEAK)) for side in (held.wanted, held.banned) if side}
    return terms | rivals | sides or {text.casefold().strip(" .")}
