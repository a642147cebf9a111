"""The handler's state in a process that has the database: the daemon, or a `Guard` of its own."""

import json
import logging
import math
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from reflection_guard import hosts
from reflection_guard.errors import StoreUnavailable
from reflection_guard.gates.acts import REPLY
from reflection_guard.gates.engine import Engine
from reflection_guard.gates.session import MAX_CALLS, Session
from reflection_guard.guarding.admission import admitted
from reflection_guard.guarding.rules import Rules, engine_of, in_force, unreadable_among
from reflection_guard.guarding.workspace_state import WorkspaceState
from reflection_guard.learning.lessons.choosing import ShowableLessons
from reflection_guard.records import TURN_MARK, StoredGate
from reflection_guard.settings import Settings
from reflection_guard.store import snapshot
from reflection_guard.store.drain import absorb
from reflection_guard.store.queue import Queued, QueuedCall, QueuedTurn
from reflection_guard.store.snapshot import HandlerOptions
from reflection_guard.store.store import Store
from reflection_guard.store.ways import last_good_ways, owners_ways

log = logging.getLogger(__name__)

_FEW = 200  # with more changes than this, reading all the lessons again is quicker
_MOST_CALLS_HELD = 5000
_DISK_IS_FULL = "The disk is full, so your latest messages are held only in memory. Free some space."


class LiveState(WorkspaceState):
    """The handler's thread reads `rules` and adds records. The background thread calls `refresh` and `flush`."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        wake: Callable[[], None] = lambda: None,
        notice: Callable[[str, str | None, list[str]], str] = lambda session, folder, troubles: "",
    ) -> None:
        super().__init__(store.workspace)
        self._store = store
        self._settings = settings
        self._wake = wake
        self._notice = notice
        self._calls: deque[QueuedCall] = deque(maxlen=_MOST_CALLS_HELD)
        self._held: deque[Queued] = deque()  # what not even the queue file could take
        self._saving = ThreadPoolExecutor(2, "saving")
        self._loader = RulesLoader(store, settings)
        self.rules = self._loader.load(None)

    def now(self) -> float:
        return self._store.now()

    def notice(self, session: str, folder: str | None) -> str:
        return self._notice(session, folder, [self.rules.trouble, _DISK_IS_FULL if self._held else ""])

    def record(self, record: Queued) -> None:
        if isinstance(record, QueuedCall):  # there are many, so they are redacted and stored off the hot path
            self._calls.append(record)
        elif not self.append(record):
            self._hold(record)
        self._wake()

    def keep(self, turns: Callable[[], Iterable[QueuedTurn]]) -> Future[bool]:
        """The wait for the disk holds up no other session, and `close` waits for it."""
        return self._saving.submit(self._keep, turns)

    def _keep(self, turns: Callable[[], Iterable[QueuedTurn]]) -> bool:
        try:
            for turn in turns():
                if not self.append(turn):
                    self._hold(turn)
                self._wake()
        except Exception:
            log.exception("Saving a turn failed")
            return False
        return True

    def _hold(self, record: Queued) -> None:
        log.error("Can't write the queue file, so a record is held in memory")
        self._held.append(record)

    def recall(self, session: Session) -> None:
        """Read a session's calls back from the database, as after a restart."""
        with suppress(StoreUnavailable):
            calls = self._store.calls.latest(MAX_CALLS, session=session.key)
            session.steps.clear()
            session.turn_steps = []
            for call in calls:
                if call.tool == TURN_MARK:
                    session.go_on()
                elif call.tool == REPLY:
                    session.replied(str(call.args.get("text", "")))
                elif not call.stopped:
                    session.did(call.tool, call.args, call.project)
            session.whole = True

    def refresh(self, *, anyway: bool = False) -> bool:
        """Replace the rules if the store has changed, and return whether it has."""
        rules = self._loader.load(self.rules, anyway=anyway)
        changed = rules is not self.rules
        self.rules = rules
        return changed

    def flush(self) -> None:
        """Store the calls that were recorded since the last time, and whatever was held for want of disk."""
        store = self._store
        while self._held:
            if not self.append(self._held[0]):
                absorb(store, [json.dumps(self._held[0].as_line())], partial(admitted, store, self._settings))
            self._held.popleft()
        while self._calls:
            with store.transaction(redoable=True):
                batch = [self._calls.popleft() for _ in range(min(200, len(self._calls)))]
                store.calls.add(call.redacted() for call in batch)
                store.prune_calls(self._settings.history_days)

    def close(self) -> None:
        self._saving.shutdown()


class RulesLoader:
    """It makes new rules from the store, and reuses the parts of the old ones that have not changed."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._options = HandlerOptions(
            decay=store.decay,
            lesson_tokens=settings.lesson_tokens,
            keeps_calls=settings.history_days > 0,
            skip_sessions=settings.skip_sessions,
            critic=settings.critic,
            critic_seconds=settings.critic_seconds,
        )
        self._as_of: dict[str, int] = {}
        self._gates: list[StoredGate] = []
        self._first_end = math.inf
        self._ways = ""

    def load(self, old: Rules | None, *, anyway: bool = False) -> Rules:
        store = self._store
        ways_text = owners_ways()
        try:
            as_of = {kind: store.last_event(kind) for kind in ("lesson", "project", "gate", "breach")}
            same_gates = as_of["gate"] == self._as_of.get("gate") and not anyway
            same_gates = same_gates and store.now() < self._first_end
            gates = self._gates if same_gates else in_force(store.gates.all(), store.now())
            if old and not anyway and (as_of, gates, ways_text) == (self._as_of, self._gates, self._ways):
                return old
            paused = store.paused()
            lessons = self._lessons(old, as_of["lesson"], gates, anyway=anyway)
            wrong = frozenset(breach.id for breach in store.breaches.latest(100, outcome="wrong"))
        except StoreUnavailable:
            if old:
                raise
            last = snapshot.last(store.workspace)
            as_of = {}
            gates = in_force(last.gates, store.now())
            paused = last.paused
            lessons = ShowableLessons(last.lessons)
            wrong = frozenset()
        if old and (gates, ways_text) == (self._gates, self._ways):
            engine = old.engine
            trouble = old.trouble
            unreadable = old.unreadable
        else:
            engine, trouble = self._engine(old, gates)
            unreadable = unreadable_among(gates, engine)
        self._as_of = as_of
        self._gates = gates
        self._first_end = min((gate.ends for gate in gates if gate.ends), default=math.inf)
        self._ways = ways_text
        return Rules(engine, lambda: lessons, self._options, paused, unreadable, trouble, wrong)

    def _engine(self, old: Rules | None, gates: list[StoredGate]) -> tuple[Engine, str]:
        by_name = {live.name: live.gate for live in old.engine.gates} if old else {}
        parsed = {gate.source: by_name[gate.id] for gate in self._gates if gate.id in by_name}
        ways, trouble = last_good_ways()
        return engine_of(gates, self._store.projects, parsed, ways, hosts.protected(self._store.workspace)), trouble

    def _lessons(self, old: Rules | None, latest: int, gates: list[StoredGate], *, anyway: bool) -> ShowableLessons:
        store = self._store
        known = self._as_of.get("lesson", -1)
        if old and not anyway and 0 <= known <= latest:  # else it is the first time, or a backup was restored
            changed = set(store.changed_since("lesson", known))
            if gates != self._gates:
                changed |= {gate.lesson_id for gate in (*gates, *self._gates) if gate.lesson_id}
            if len(changed) <= _FEW:
                # An exception's change is one for the wider lesson too.
                changed |= {wide for narrow in store.lessons_with_exceptions() for wide in narrow.exception_to}
                changed |= {key for key, lesson in old.lessons().lessons.items() if lesson.except_in}
                found = {lesson.lesson: lesson for lesson in store.showable(changed)}
                in_order = sorted(changed, key=lambda key: (len(key), key))
                return old.lessons().updated({key: found.get(key) for key in in_order})
        return old.lessons().replaced(store.showable()) if old else ShowableLessons(store.showable())
