"""Answers a turn, a tool call and a reply. It waits for no model, and for the database a few milliseconds at most.

Lessons and gates are in memory. SQLite is read only for a session that is not.
"""

import json
import logging
import uuid
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from reflection_guard.gates.acts import REPLY
from reflection_guard.gates.session import Session as Trail
from reflection_guard.gates.session import shorten
from reflection_guard.guarding import showing
from reflection_guard.guarding.admission import admitted
from reflection_guard.guarding.gatekeeper import Gatekeeper, call_record
from reflection_guard.guarding.rules import Rules
from reflection_guard.guarding.sessions import Sessions
from reflection_guard.learning.lessons.choosing import Choice, Shown
from reflection_guard.records import (
    TURN_MARK,
    Exchange,
    HotLesson,
    ReplyAnswer,
    ReplyRequest,
    ResultRequest,
    ToolAnswer,
    ToolCall,
    ToolRequest,
    Turn,
    in_scope,
)
from reflection_guard.settings import Settings, skips
from reflection_guard.store.drain import absorb, redacted
from reflection_guard.store.store import Store

log = logging.getLogger(__name__)


class HotPath:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.store, self.settings = store, settings
        self.wake: Callable[[], None] = lambda: None
        self.next_notice: Callable[[str, str | None], str] = lambda session, folder: ""
        self.rules, self.sessions = Rules(store), Sessions(store)
        self.keeper = Gatekeeper(store.workspace, lambda: self.rules.engine, store.now, self.spool)
        self._calls: deque[tuple[float, str, str | None, str, Any, str, bool]] = deque(maxlen=5000)
        self._held: deque[dict[str, Any]] = deque()  # what not even the queue file could take

    def choice(self, project: str | None) -> Choice:
        store, budget = self.store, self.settings.lesson_tokens
        return Choice(self.rules.showable, store.projects.same_folder(project), store.now(), store.decay, budget)

    def lessons(self, project: str | None) -> list[HotLesson]:
        return self.choice(project).top()

    def is_paused(self, project: str | None) -> bool:
        folders = (project, self.store.projects.same_folder(project)) if self.rules.paused else ()
        return any(in_scope(scope, folder) for scope in self.rules.paused for folder in folders)

    def trail(self, session: str) -> Trail:
        return self.sessions.get(session).trail

    def turn(self, turn: Turn) -> str:
        block, exchange = self.begin_turn(turn)
        if exchange:
            self.keep(exchange)
        return block

    def begin_turn(self, turn: Turn) -> tuple[str, Exchange | None]:
        """The block, and the exchange to learn from if there is one. `keep` puts that on disk."""
        session, now = self.sessions.get(turn.session), self.store.now()
        trail = session.trail
        asked = "" if session.paused else trail.asked or ""
        reply, steps, stopped = trail.reply or trail.said, trail.turn_steps, trail.stopped
        if turn.assistant and not trail.reply:
            self._note(turn.session, turn.project, REPLY, {"text": turn.assistant})
        typed = turn.owner and not turn.automated and bool(turn.user.strip()) and not skips(self.settings, turn.session)
        session.may_notice = typed and turn.notices and not turn.group
        self.keeper.turn(turn, session, typed=typed)
        block = showing.block_for(turn, session, self.choice(turn.project)) if turn.owner else ""
        session.paused = self.is_paused(turn.project)
        self._note(turn.session, turn.project, TURN_MARK, {})
        if not typed or session.paused:
            return block, None
        return block, Exchange(
            id=turn.id or uuid.uuid4().hex,
            session=turn.session,
            time=min(turn.time or now, now),
            project=turn.project or None,
            user=turn.user,
            assistant=reply if turn.assistant is None else turn.assistant,
            tools=[ToolCall(tool=step.tool, args=step.args) for step in steps],
            asked=asked,
            stopped=stopped,
            host=turn.host,
        )

    def list_afresh(self, session: str, project: str | None) -> str:
        return showing.list_afresh(self.sessions.get(session), self.choice(project))

    def top_three(self, project: str | None) -> str:
        return Shown(self.lessons(project), []).block

    def notice(self, session: str, project: str | None) -> str:
        """A line for the owner: one in a turn at most, and only in a turn that they typed in private."""
        known = self.sessions.get(session)
        line = self.next_notice(session, self.store.projects.same_folder(project)) if known.may_notice else ""
        known.may_notice = known.may_notice and not line
        return line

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
        answer = self.keeper.tool(request, self.sessions.get(request.session))
        self._note(request.session, request.project, request.tool, request.args, request.said, answer.action == "block")
        return answer

    def result(self, request: ResultRequest) -> None:
        self.keeper.result(request, self.sessions.get(request.session))

    def reply(self, request: ReplyRequest) -> ReplyAnswer:
        answer = self.keeper.reply(request, self.sessions.get(request.session))
        self._note(request.session, request.project, REPLY, {"text": request.text})
        return answer

    def _note(
        self, session: str, project: str | None, tool: str, args: Any, said: str | None = None, stopped: bool = False
    ) -> None:
        if self.settings.history_days:
            self._calls.append((self.store.now(), session, project, tool, shorten(args), (said or "")[-1500:], stopped))
            if len(self._calls) == 1:
                self.wake()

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
                self.store.calls.add(call_record(*noted) for noted in batch)
                self.store.prune_calls(self.settings.history_days)
