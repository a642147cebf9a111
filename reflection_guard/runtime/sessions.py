"""What is known of each session. A session that is not in memory is read back from its stored calls."""

import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field

from reflection_guard.errors import StoreUnavailable
from reflection_guard.gates.acts import REPLY
from reflection_guard.gates.trail import MAX_CALLS, Trail
from reflection_guard.records import TURN_MARK
from reflection_guard.store.store import Store

MAX_SESSIONS = 300


@dataclass(slots=True)
class Session:
    trail: Trail = field(default_factory=Trail)
    seen: set[str] | None = None  # the lessons that are in its context; None until it has had the list
    listed_at: float = field(default_factory=time.monotonic)
    may_notice: bool = False  # this turn can still take a line for the owner


class Sessions:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._sessions: OrderedDict[str, Session] = OrderedDict()

    def get(self, key: str) -> Session:
        if session := self._sessions.get(key):
            self._sessions.move_to_end(key)
            return session
        self._sessions[key] = session = Session()
        with suppress(StoreUnavailable):
            self._read_back(key, session)
        if len(self._sessions) > MAX_SESSIONS:
            self._sessions.popitem(last=False)
        return session

    def _read_back(self, key: str, session: Session) -> None:
        trail = session.trail
        for call in self._store.calls.latest(MAX_CALLS, session=key):
            if call.tool == TURN_MARK:
                trail.new_turn()
                if call.args.get("list") or (session.seen is not None and "shown" in call.args):
                    earlier = set() if call.args.get("list") else session.seen or set()
                    session.seen = earlier | set(str(call.args["shown"]).split())
            elif call.tool == REPLY:
                trail.replied(str(call.args.get("text", "")))
            elif not call.stopped:
                trail.did(call.tool, call.args, call.project)
