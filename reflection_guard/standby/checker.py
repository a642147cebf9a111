"""The daemon's answers, from the snapshot and the sessions' journals. It needs no database, model or settings."""

import os
import time
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from reflection_guard import hosts
from reflection_guard.errors import GuardError
from reflection_guard.gates.acts import REPLY
from reflection_guard.gates.builtin import Protected
from reflection_guard.gates.deeds import Ways
from reflection_guard.gates.engine import Engine
from reflection_guard.gates.session import shorten
from reflection_guard.guarding.engines import engine_of
from reflection_guard.guarding.gatekeeper import Gatekeeper, Tracked, call_record
from reflection_guard.guarding.journal import Journal
from reflection_guard.projects.registry import Projects
from reflection_guard.records import (
    TURN_MARK,
    ReplyAnswer,
    ReplyRequest,
    ResultRequest,
    ToolAnswer,
    ToolRequest,
    Turn,
    is_skipped,
)
from reflection_guard.store import snapshot
from reflection_guard.store.queue import Queue
from reflection_guard.store.ways import owners_ways, ways_of
from reflection_guard.workspace import Workspace

if TYPE_CHECKING:
    from reflection_guard.learning.lessons.choosing import Choice


class Checker:
    """For one request: it reads everything afresh."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._projects = workspace, Projects(workspace)
        self._rules = snapshot.approved(workspace)
        self._keeper = Gatekeeper(workspace, lambda: self._engine, time.time, self._spool)

    @cached_property
    def _engine(self) -> Engine:
        try:
            ways = ways_of(owners_ways())
        except GuardError:  # the daemon tells the owner
            ways = Ways()
        ours = Protected(*known) if (known := self._rules.options.ours) else hosts.protected(self._workspace)
        return engine_of(self._rules.gates, self._projects, None, ways, ours)

    @property
    def reads_said(self) -> bool:
        return self._engine.reads_said

    def _spool(self, record: dict[str, Any]) -> None:
        with suppress(OSError):  # a full disk must not open the gates
            Queue(self._workspace.queue).append([record], sync=False)

    def _session(self, key: str) -> Tracked:
        journal = Journal(self._workspace, key)
        return Tracked(journal, journal.read(), journal.seen())

    def _note(
        self, session: str, project: str | None, tool: str, args: Any, said: str = "", *, stopped: bool = False
    ) -> None:
        if self._rules.options.keeps_calls:
            call = call_record(time.time(), session, project, tool, shorten(args), said[-1500:], stopped)
            self._spool({"kind": "call", "id": os.urandom(16).hex()} | call.model_dump())

    def choice(self, project: str | None) -> "Choice":
        # Imported here, so that a tool call doesn't wait for them.
        from reflection_guard.learning.lessons.choosing import Choice
        from reflection_guard.learning.lessons.showable import ShowableLessons

        options, showable = self._rules.options, ShowableLessons(snapshot.last(self._workspace).lessons)
        return Choice(showable, self._projects.same_folder(project), time.time(), options.decay, options.lesson_tokens)

    def turn(self, turn: Turn) -> str:
        """The block. It is the shim that puts the turn in the queue, since that must work even if we don't."""
        from reflection_guard.guarding.showing import block_for

        session, options = self._session(turn.session), self._rules.options
        if not (session.journal.is_kept or session.seen is not None or turn.assistant):
            session.trail.whole = True  # it has only just begun
        typed = turn.owner and not turn.automated and bool(turn.user.strip())
        self._keeper.turn(turn, session, typed=typed and not is_skipped(options.skip_sessions, turn.session))
        self._note(turn.session, turn.project, TURN_MARK, {})
        return block_for(turn, session, self.choice(turn.project)) if turn.owner else ""

    def list_afresh(self, key: str, project: str | None) -> str:
        from reflection_guard.guarding.showing import list_afresh

        return list_afresh(self._session(key), self.choice(project))

    def tool(self, request: ToolRequest) -> ToolAnswer:
        answer = self._keeper.tool(request, self._session(request.session))
        stopped = answer.action == "block"
        self._note(request.session, request.project, request.tool, request.args, request.said or "", stopped=stopped)
        return answer

    def result(self, request: ResultRequest) -> None:
        self._keeper.result(request, self._session(request.session))

    def reply(self, request: ReplyRequest) -> ReplyAnswer:
        answer = self._keeper.reply(request, self._session(request.session))
        self._note(request.session, request.project, REPLY, {"text": request.text})
        return answer
