"""What the daemon knows of each session. One that is not in memory is read back from its journal or its calls."""

from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from reflection_guard.errors import StoreUnavailable
from reflection_guard.gates.acts import REPLY
from reflection_guard.gates.session import MAX_CALLS
from reflection_guard.gates.session import Session as Trail
from reflection_guard.guarding.gatekeeper import Tracked
from reflection_guard.guarding.journal import Journal
from reflection_guard.records import TURN_MARK
from reflection_guard.store.store import Store

MAX_SESSIONS = 300


@dataclass(slots=True)
class Session(Tracked):
    may_notice: bool = False  # this turn can still take a line for the owner
    paused: bool = False  # its last turn was in a paused project


class Sessions:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._sessions: OrderedDict[str, Session] = OrderedDict()

    def get(self, key: str) -> Session:
        if session := self._sessions.get(key):
            self._sessions.move_to_end(key)
        else:
            self._sessions[key] = session = Session(Journal(self._store.workspace, key))
            session.seen = session.journal.seen()
            with suppress(StoreUnavailable):
                self._read_back(key, session.trail)
            if len(self._sessions) > MAX_SESSIONS:
                self._sessions.popitem(last=False)
        if session.journal.has_grown():
            session.trail = session.journal.read()
        return session

    def blank(self, blanked: Callable[[Any], Any]) -> None:
        """Takes text out of every trail. It is called from another thread, hence the copies."""
        for session in list(self._sessions.values()):
            trail = session.trail
            for step in (*trail.steps, *trail.turn_steps):
                step.args, step.project = blanked(step.args), blanked(step.project)
            for name in ("asked", "question", "said", "reply"):
                if (text := blanked(before := getattr(trail, name))) != before:
                    setattr(trail, name, text)
            for stop in filter(None, (trail.stopped, trail.agreed_to)):
                stop.args = blanked(stop.args)

    def _read_back(self, key: str, trail: Trail) -> None:
        for call in self._store.calls.latest(MAX_CALLS, session=key):
            if call.tool == TURN_MARK:
                trail.new_turn(None)
            elif call.tool == REPLY:
                trail.replied(str(call.args.get("text", "")))
            elif not call.stopped:
                trail.did(call.tool, call.args, call.project)
