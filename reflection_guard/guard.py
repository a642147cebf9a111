"""The Python API: the three calls, for any assistant."""

import threading
import time as clock
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

from reflection_guard.errors import GuardError, TooLarge
from reflection_guard.gates.session import shorten
from reflection_guard.guarding.connection import Connection
from reflection_guard.guarding.deferred import Deferred
from reflection_guard.hosts import find_workspace
from reflection_guard.records import (
    ReplyAnswer,
    ReplyRequest,
    ResultRequest,
    ToolAnswer,
    ToolRequest,
    Turn,
    TurnAnswer,
    parse,
)
from reflection_guard.settings import Settings, load_settings, workspace_setting
from reflection_guard.store.store import Store
from reflection_guard.workspace import Workspace

R = TypeVar("R")
A = TypeVar("A")


class _Backend(Protocol):
    def turn(self, turn: Turn) -> TurnAnswer: ...
    def tool(self, fields: dict[str, Any]) -> ToolAnswer: ...
    def result(self, request: ResultRequest) -> None: ...
    def reply(self, request: ReplyRequest) -> ReplyAnswer: ...
    def settled(self) -> bool: ...
    def close(self) -> None: ...


class Guard:
    """`Guard()` runs the pipeline in this process; `Guard.connect()` uses a daemon.

    It may be shared between threads. Bad arguments raise GuardError.
    """

    _backend: _Backend
    _closed = False

    def __init__(self, workspace: Path | str | None = None, *, settings: Settings | None = None) -> None:
        settings = settings or load_settings()
        self._backend = _Embedded(find_workspace(workspace or settings.workspace), settings)

    @classmethod
    def connect(
        cls,
        workspace: Path | str | None = None,
        *,
        url: str | None = None,
        token: str | None = None,
        timeout: float = 1,
    ) -> Self:
        """Use the workspace's daemon, or one at `url`. While it is down, turns are kept.

        A local workspace's gates still hold then. With a `url`, calls are allowed, and each answer's reason says so.
        """
        guard = cls.__new__(cls)
        guard._backend = Connection(
            None if url else find_workspace(workspace or workspace_setting()), url, token, timeout
        )
        return guard

    def turn(
        self,
        session: str,
        user: str,
        *,
        owner: bool,
        assistant: str | None = None,
        id: str | None = None,
        time: datetime | str | float | None = None,
        project: str | None = None,
        automated: bool = False,
        compacted: bool = False,
        notify: Callable[[str], object] | None = None,
    ) -> str:
        """Hand over the user's message. Return the block to put before it, or "".

        `notify` is given a line to show the owner, if there is one. Leave it out where others read the chat.
        """
        fields = {"session": session, "user": user, "owner": owner, "assistant": assistant, "project": project}
        fields |= {"automated": automated, "compacted": compacted, "notices": notify is not None}
        answer = self._backend.turn(parse(Turn, fields | {"id": id or uuid.uuid4().hex, "time": time}))
        if answer.notice and notify:
            notify(answer.notice)
        return answer.context

    def tool(
        self, session: str, tool: str, args: dict[str, Any], *, said: str | None = None, project: str | None = None
    ) -> ToolAnswer:
        """Ask before running a tool."""
        return self._backend.tool({"session": session, "tool": tool, "args": args, "said": said, "project": project})

    def result(
        self,
        session: str,
        tool: str,
        args: dict[str, Any],
        *,
        ok: bool,
        output: str | None = None,
        project: str | None = None,
    ) -> None:
        """Say how a tool call ended, and what it returned. Without this, every call counts as passed."""
        fields = {"session": session, "tool": tool, "args": args, "ok": ok, "output": output, "project": project}
        self._backend.result(parse(ResultRequest, fields))

    def reply(self, session: str, text: str, *, attempt: int = 0, project: str | None = None) -> ReplyAnswer:
        """Ask before sending a reply. `attempt` is how often it has been revised already."""
        return self._backend.reply(
            parse(ReplyRequest, {"session": session, "text": text, "attempt": attempt, "project": project})
        )

    def wait(self, timeout: float = 60) -> None:
        """Wait until every turn so far is judged. It is for scripts and tests; an assistant never needs it."""
        if self._closed:
            raise GuardError("This Guard is closed, so nothing more will be judged by it.")
        deadline = clock.monotonic() + timeout
        while not self._backend.settled():
            if clock.monotonic() > deadline:
                raise GuardError(f"Turns are still waiting after {timeout:g} seconds. Run `reflection-guard doctor`.")
            clock.sleep(0.05)

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class _Embedded:
    def __init__(self, workspace: Workspace, settings: Settings) -> None:
        from reflection_guard.daemon.service import Service

        self._service = Service(Store(workspace, settings.decay_days), settings)
        self._handler = self._service.handler
        self._lock = threading.Lock()
        self._service.start()

    def _answer(self, handle: Callable[[R], A | Deferred[A]], request: R) -> A:
        """No other thread is held up while this one waits for the disk or the critic."""
        with self._lock:
            answer = handle(request)
        if not isinstance(answer, Deferred):
            return answer
        answer.wait()
        with self._lock:
            return answer.finish()

    def turn(self, turn: Turn) -> TurnAnswer:
        return self._answer(self._handler.turn, turn)

    def tool(self, fields: dict[str, Any]) -> ToolAnswer:
        try:
            request = parse(ToolRequest, fields)
        except TooLarge as error:
            unread = ToolRequest.model_construct(**fields | {"args": shorten(fields["args"])})
            with self._lock:
                return self._handler.undecided(unread, str(error))
        return self._answer(self._handler.tool, request)

    def result(self, request: ResultRequest) -> None:
        self._answer(self._handler.result, request)

    def reply(self, request: ReplyRequest) -> ReplyAnswer:
        return self._answer(self._handler.reply, request)

    def settled(self) -> bool:
        try:
            return self._service.worker.submit(self._service.background.settled()).result(5)
        except (TimeoutError, CancelledError):  # another thread may have closed it
            return False

    def close(self) -> None:
        self._service.close()
