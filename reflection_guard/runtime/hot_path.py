"""Answers a turn, a tool call and a reply. It waits for no model, and for the database a few milliseconds at most.

Lessons and gates are in memory. SQLite is read only for the trail of a session that is not.
"""

import json
import logging
import threading
import uuid
from collections import OrderedDict, deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.gates.acts import REPLY
from reflection_guard.gates.engine import Engine, Fired, LiveGate
from reflection_guard.gates.examples import describe_call
from reflection_guard.gates.format import Gate, load_gate
from reflection_guard.gates.trail import MAX_CALLS, Trail, shorten
from reflection_guard.lessons import hot_list
from reflection_guard.records import (
    TURN_MARK,
    Call,
    Exchange,
    HotLesson,
    ReplyAnswer,
    ReplyRequest,
    StoredGate,
    ToolAnswer,
    ToolCall,
    ToolRequest,
    Turn,
    in_scope,
)
from reflection_guard.runtime.draining import admitted
from reflection_guard.settings import Settings, skips
from reflection_guard.store import mirror
from reflection_guard.store.drain import absorb, redacted
from reflection_guard.store.store import Store
from reflection_guard.text.redact import redact_args, redact_ends

log = logging.getLogger(__name__)

MAX_SESSIONS = 300  # in memory; an older session's trail is read back from the store


def engine_of(stored: list[StoredGate], parsed: dict[str, Gate] | None = None) -> Engine:
    live = []
    for gate in stored:
        try:
            if gate.mode != "off":
                rule = (parsed or {}).get(gate.source) or load_gate(gate.source)
                live.append(LiveGate(gate.id, rule, gate.mode == "shadow", gate.project, gate.except_in))
        except GuardError as error:
            log.error("The gate %s can't be read and is not enforced: %s", gate.id, error)
    return Engine(live, str(Path.home()))


class HotPath:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.store, self.settings = store, settings
        self.wake: Callable[[], None] = lambda: None
        self.engine, self._gates, self._hot = engine_of([]), list[StoredGate](), list[HotLesson]()
        self._as_of: tuple[int, ...] = ()
        self._paused: list[str] = []
        self._trails: OrderedDict[str, Trail] = OrderedDict()
        self._calls: deque[tuple[float, str, str | None, str, Any, str, bool]] = deque(maxlen=5000)
        self._held: deque[dict[str, Any]] = deque()  # what not even the queue file could take
        self._refreshing = threading.Lock()
        self.refresh()

    def refresh(self, *, anyway: bool = False) -> bool:
        """Read the hot list and the gates again, if they have changed. Not for the hot path's thread."""
        with self._refreshing:
            try:
                as_of = tuple(map(self.store.last_event, ("lesson", "project", "gate")))
                if as_of == self._as_of and not anyway:
                    return False
                same_gates = as_of[2:] == self._as_of[2:] and not anyway
                self._paused = self.store.paused()
                hot, gates = mirror.leading(self.store), self._gates if same_gates else self.store.gates.all()
            except StoreUnavailable:
                if self._as_of:
                    raise
                snapshot, as_of = mirror.last_snapshot(self.store), (-1, -1, -1)
                hot, gates = snapshot.hot, snapshot.gates
            if gates != self._gates:
                by_name = {live.name: live.gate for live in self.engine.gates}
                self.engine = engine_of(
                    gates, {old.source: by_name[old.id] for old in self._gates if old.id in by_name}
                )
            self._hot, self._gates, self._as_of = hot, gates, as_of
            return True

    def lessons(self, project: str | None) -> list[HotLesson]:
        return hot_list.top(self._hot, project, self.store.now() - self.store.decay)

    def is_paused(self, project: str | None) -> bool:
        return any(in_scope(scope, project) for scope in self._paused)

    def block(self, project: str | None) -> str:
        return hot_list.block(self.lessons(project))

    def turn(self, turn: Turn) -> str:
        if exchange := self.begin_turn(turn):
            self.keep(exchange)
        return self.block(turn.project) if turn.owner else ""

    def begin_turn(self, turn: Turn) -> Exchange | None:
        """The exchange to learn from, if there is one. `keep` puts it on disk."""
        trail, now = self.trail(turn.session), self.store.now()
        asked, reply, steps = trail.asked, trail.reply or trail.said, trail.turn_steps
        if turn.assistant and not trail.reply:
            self._note(turn.session, turn.project, REPLY, {"text": turn.assistant})
        self._note(turn.session, turn.project, TURN_MARK, {})
        paused = self.is_paused(turn.project)
        trail.new_turn(turn.user if turn.owner and not paused else "")
        if not turn.owner or paused or not turn.user.strip() or skips(self.settings, turn.session):
            return None
        return Exchange(
            id=turn.id or uuid.uuid4().hex,
            session=turn.session,
            time=min(turn.time or now, now),
            project=turn.project or None,
            user=turn.user,
            assistant=reply if turn.assistant is None else turn.assistant,
            tools=[ToolCall(tool=step.tool, args=step.args) for step in steps],
            asked=asked,
            host=turn.host,
        )

    def end(self, session: str) -> None:
        """Through the queue file, so that it comes after the session's last turn."""
        self.spool({"kind": "end", "session": session})

    def keep(self, exchange: Exchange) -> None:
        self.spool(redacted(exchange).model_dump(mode="json"), sync=True)

    def spool(self, record: dict[str, Any], *, sync: bool = False) -> None:
        try:
            self.store.queue.append([record], sync=sync)
        except OSError as error:
            log.error("Can't write the queue file (%s), so this is held in memory", error.strerror)
            self._held.append(record)
        self.wake()

    def tool(self, request: ToolRequest) -> ToolAnswer:
        trail = self.trail(request.session)
        answer, fired = self.engine.tool(request, trail)
        self._note(request.session, request.project, request.tool, request.args, request.said, answer.action == "block")
        self.fired(fired, request.session, request.tool, request.args)
        return answer

    def reply(self, request: ReplyRequest) -> ReplyAnswer:
        answer, fired = self.engine.reply(request, self.trail(request.session))
        self._note(request.session, request.project, REPLY, {"text": request.text})
        self.fired(fired, request.session, REPLY, {"text": request.text})
        return answer

    def fired(self, fired: list[Fired], session: str, tool: str, args: dict[str, Any]) -> None:
        subject = describe_call(tool, redact_args(args, 300)) if fired else ""
        for gate, action, shadow in fired:
            firing = {"id": uuid.uuid4().hex, "time": self.store.now(), "gate": gate, "session": session}
            self.spool(
                {"kind": "firing", "action": action, "shadow": shadow, "subject": subject, "tool": tool} | firing
            )

    def _note(
        self, session: str, project: str | None, tool: str, args: Any, said: str | None = None, stopped: bool = False
    ) -> None:
        if self.settings.history_days:
            self._calls.append((self.store.now(), session, project, tool, shorten(args), (said or "")[-1500:], stopped))
            if len(self._calls) == 1:
                self.wake()

    def trail(self, session: str) -> Trail:
        if trail := self._trails.get(session):
            self._trails.move_to_end(session)
            return trail
        self._trails[session] = trail = Trail()
        with suppress(StoreUnavailable):
            for call in self.store.calls.latest(MAX_CALLS, session=session):
                if call.tool == TURN_MARK:
                    trail.new_turn()
                elif call.tool == REPLY:
                    trail.replied(str(call.args.get("text", "")))
                elif not call.stopped:
                    trail.did(call.tool, call.args, call.project)
        if len(self._trails) > MAX_SESSIONS:
            self._trails.popitem(last=False)
        return trail

    def flush(self) -> None:
        """Store the calls noted since the last time, and whatever was held for want of disk."""
        while self._held:
            try:
                self.store.queue.append([self._held[0]])
            except OSError:
                absorb(self.store, [json.dumps(self._held[0])], partial(admitted, self.settings))
            self._held.popleft()
        while self._calls:
            with self.store.transaction(redoable=True):
                batch = [self._calls.popleft() for _ in range(min(200, len(self._calls)))]
                self.store.calls.add(
                    Call(
                        time=at,
                        session=session,
                        project=project,
                        tool=tool,
                        args=redact_args(args),
                        said=redact_ends(said, 1500),
                        stopped=stopped,
                    )
                    for at, session, project, tool, args, said, stopped in batch
                )
                self.store.prune_calls(self.settings.history_days)
