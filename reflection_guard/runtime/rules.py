"""The lessons, gates and pauses that the hot path answers from, kept in step with the store."""

import logging
import threading
from contextlib import suppress
from pathlib import Path

from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.gates.engine import Engine, LiveGate
from reflection_guard.gates.format import Gate, load_gate
from reflection_guard.gates.places import Places
from reflection_guard.lessons.rehoming import rehome
from reflection_guard.lessons.shelf import Shelf
from reflection_guard.records import StoredGate
from reflection_guard.store import mirror
from reflection_guard.store.store import Store

log = logging.getLogger(__name__)

_FEW = 200  # with more changes than this, reading all the lessons again is quicker


def engine_of(stored: list[StoredGate], places: Places | None = None, parsed: dict[str, Gate] | None = None) -> Engine:
    live = []
    for gate in stored:
        try:
            if gate.mode != "off":
                rule = (parsed or {}).get(gate.source) or load_gate(gate.source)
                live.append(LiveGate(gate.id, rule, gate.mode == "shadow", gate.project, gate.except_in))
        except GuardError as error:
            log.error("The gate %s can't be read and is not enforced: %s", gate.id, error)
    return Engine(live, str(Path.home()), places=places)


class Rules:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.engine, self.shelf, self.paused = engine_of([], store.projects), Shelf(), list[str]()
        self._gates: list[StoredGate] = []
        self._as_of: dict[str, int] = {}
        self._refreshing = threading.Lock()
        with suppress(StoreUnavailable):
            rehome(store)
        self.refresh()

    def refresh(self, *, anyway: bool = False) -> bool:
        """Read again what has changed. Not for the hot path's thread."""
        store = self._store
        with self._refreshing:
            try:
                as_of = {kind: store.last_event(kind) for kind in ("lesson", "project", "gate")}
                if as_of == self._as_of and not anyway:
                    return False
                same_gates = as_of["gate"] == self._as_of.get("gate") and not anyway
                gates, self.paused = self._gates if same_gates else store.gates.all(), store.paused()
                self._refresh_lessons(as_of["lesson"], gates, anyway=anyway)
            except StoreUnavailable:
                if self._as_of:
                    raise
                snapshot, as_of = mirror.last_snapshot(store.workspace), {"lesson": -1}
                self.shelf, gates = Shelf(snapshot.hot), snapshot.gates
            if gates != self._gates:
                by_name = {live.name: live.gate for live in self.engine.gates}
                parsed = {old.source: by_name[old.id] for old in self._gates if old.id in by_name}
                self.engine = engine_of(gates, store.projects, parsed)
            self._gates, self._as_of = gates, as_of
            return True

    def _refresh_lessons(self, latest: int, gates: list[StoredGate], *, anyway: bool) -> None:
        store, known = self._store, self._as_of.get("lesson", -1)
        follows_on = not anyway and 0 <= known <= latest  # else it is the first time, or a backup was restored
        changed = set(store.changed_since("lesson", known)) if follows_on else set()
        if gates is not self._gates:
            changed |= {gate.lesson_id for gate in (*gates, *self._gates) if gate.lesson_id}
        if follows_on and len(changed) <= _FEW:
            # An exception's change is one for the wider lesson too.
            changed |= {wide for narrow in store.lessons_with_exceptions() for wide in narrow.exception_to}
            changed |= {key for key, lesson in self.shelf.lessons.items() if lesson.except_in}
            found = {lesson.lesson: lesson for lesson in store.showable(changed)}
            self.shelf.update({key: found.get(key) for key in sorted(changed, key=lambda key: (len(key), key))})
        else:
            shelf = Shelf(store.showable())
            shelf.recent = self.shelf.recent
            if self._as_of:  # at the start, the first answers must not wait for this
                shelf.index(shelf.lessons.values())
            self.shelf = shelf
