"""The lessons, gates and pauses that the hot path answers from, kept in step with the store."""

import logging
import threading
from contextlib import suppress

from reflection_guard import hosts
from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.gates.deeds import Ways
from reflection_guard.guarding.engines import engine_of
from reflection_guard.learning.lessons.rehoming import rehome
from reflection_guard.learning.lessons.showable import ShowableLessons
from reflection_guard.records import StoredGate
from reflection_guard.store import snapshot
from reflection_guard.store.store import Store
from reflection_guard.store.ways import owners_ways, ways_of

log = logging.getLogger(__name__)

_FEW = 200  # with more changes than this, reading all the lessons again is quicker


class Rules:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.engine, self.showable, self.paused = engine_of([], store.projects), ShowableLessons(), list[str]()
        self._gates: list[StoredGate] = []
        self._ways: str | None = None
        self.trouble = ""  # with the owner's table of ways
        self._as_of: dict[str, int] = {}
        self._refreshing = threading.Lock()
        with suppress(StoreUnavailable):
            rehome(store)
        self.refresh()

    def refresh(self, *, anyway: bool = False) -> bool:
        """Read again what has changed. Not for the hot path's thread."""
        store = self._store
        with self._refreshing:
            ways = owners_ways()
            try:
                as_of = {kind: store.last_event(kind) for kind in ("lesson", "project", "gate")}
                if as_of == self._as_of and not anyway and ways == self._ways:
                    return False
                same_gates = as_of["gate"] == self._as_of.get("gate") and not anyway
                gates, self.paused = self._gates if same_gates else store.gates.all(), store.paused()
                self._refresh_lessons(as_of["lesson"], gates, anyway=anyway)
            except StoreUnavailable:
                if self._as_of:
                    raise
                last, as_of = snapshot.last(store.workspace), {"lesson": -1}
                self.showable, gates = ShowableLessons(last.lessons), last.gates
            if gates != self._gates or ways != self._ways:
                by_name = {live.name: live.gate for live in self.engine.gates}
                parsed = {old.source: by_name[old.id] for old in self._gates if old.id in by_name}
                self.engine = engine_of(
                    gates, store.projects, parsed, self._read(ways), hosts.protected(store.workspace)
                )
            self._gates, self._ways, self._as_of = gates, ways, as_of
            return True

    def _read(self, ways: str) -> Ways:
        try:
            self.trouble = ""
            return ways_of(ways)
        except GuardError as error:
            self.trouble = f"{error} The ways that were known before still count."
            return self.engine.ways

    def _refresh_lessons(self, latest: int, gates: list[StoredGate], *, anyway: bool) -> None:
        store, known = self._store, self._as_of.get("lesson", -1)
        follows_on = not anyway and 0 <= known <= latest  # else it is the first time, or a backup was restored
        changed = set(store.changed_since("lesson", known)) if follows_on else set()
        if gates is not self._gates:
            changed |= {gate.lesson_id for gate in (*gates, *self._gates) if gate.lesson_id}
        if follows_on and len(changed) <= _FEW:
            # An exception's change is one for the wider lesson too.
            changed |= {wide for narrow in store.lessons_with_exceptions() for wide in narrow.exception_to}
            changed |= {key for key, lesson in self.showable.lessons.items() if lesson.except_in}
            found = {lesson.lesson: lesson for lesson in store.showable(changed)}
            self.showable.update({key: found.get(key) for key in sorted(changed, key=lambda key: (len(key), key))})
        else:
            showable = ShowableLessons(store.showable())
            showable.recent = self.showable.recent
            if self._as_of:  # at the start, the first answers must not wait for this
                showable.index(showable.lessons.values())
            self.showable = showable
