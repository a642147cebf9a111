"""The Python API: the three calls, for any assistant."""

import threading
import time as clock
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol, Self

from reflection_guard.errors import GuardError, TooLarge
from reflection_guard.guarding.connection import Connection
from reflection_guard.hosts import find_workspace
from reflection_guard.records import (
    ReplyAnswer,
    ReplyRequest,
    ResultRequest,
    ToolAnswer,
    ToolRequest,
    Turn,
    parse,
)
from reflection_guard.settings import Settings, load_settings, workspace_setting
from reflection_guard.store.store import Store
from reflection_guard.workspace import Workspace


class _Backend(Protocol):
    def turn(self, turn: Turn) -> tuple[str, str]: ...
    def tool(self, request: ToolRequest) -> ToolAnswer: ...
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
        """The workspace's daemon, or one at `url`. While it is down, turns are kept.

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
        """Hand over the user's message. Returns the block to put before it, or "".

        `notify` is given a line to show the owner, if there is one. Leave it out where others read the chat.
        """
        fields = {"session": session, "user": user, "owner": owner, "assistant": assistant, "project": project}
        fields |= {"automated": automated, "compacted": compacted, "notices": notify is not None}
        block, notice = self._backend.turn(parse(Turn, fields | {"id": id or uuid.uuid4().hex, "time": time}))
        if notice and notify:
            notify(notice)
        return block

    def tool(
        self, session: str, tool: str, args: dict[str, Any], *, said: str | None = None, project: str | None = None
    ) -> ToolAnswer:
        """Ask before running a tool."""
        return self._backend.tool(
            parse(ToolRequest, {"session": session, "tool": tool, "args": args, "said": said, "project": project})
        )

    def result(self, session: str, tool: str, args: dict[str, Any], *, ok: bool, project: str | None = None) -> None:
        """Say how a tool call ended. Without this, every call counts as passed."""
        fields = {"session": session, "tool": tool, "args": args, "ok": ok, "project": project}
        self._backend.result(parse(ResultRequest, fields))

    def reply(self, session: str, text: str, *, attempt: int = 0, project: str | None = None) -> ReplyAnswer:
        """Ask before sending a reply. `attempt` is how often it has been revised already."""
        return self._backend.reply(
            parse(ReplyRequest, {"session": session, "text": text, "attempt": attempt, "project": project})
        )

    def wait(self, timeout: float = 60) -> None:
        """Until every turn so far has been judged. For scripts and tests; an assistant never needs it."""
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
        from reflection_guard.chat.notices import Notices
        from reflection_guard.daemon.background import Background
        from reflection_guard.guarding.hot_path import HotPath

        self._hot = HotPath(Store(workspace, settings.decay_days), settings)
        self._background, self._lock = Background(self._hot), threading.Lock()
        Notices(self._background)
        self._background.start()

    def turn(self, turn: Turn) -> tuple[str, str]:
        self._background.wake()
        with self._lock:
            return self._hot.turn(turn), self._hot.notice(turn.session, turn.project)

    def tool(self, request: ToolRequest) -> ToolAnswer:
        with self._lock:
            try:
                return self._hot.tool(request)
            except TooLarge as error:
                self._hot.spool(
                    {"kind": "unchecked", "id": uuid.uuid4().hex, "tool": request.tool, "reason": str(error)}
                )
                return ToolAnswer(reason=str(error))

    def result(self, request: ResultRequest) -> None:
        with self._lock:
            self._hot.result(request)

    def reply(self, request: ReplyRequest) -> ReplyAnswer:
        with self._lock:
            answer = self._hot.reply(request)
            answer.notice = self._hot.notice(request.session, request.project) if answer.action == "allow" else ""
            if not self._background.critic.is_wanted(request, answer):
                return answer
            critique = self._background.critic.critique(request, answer)
        try:
            return critique.result(self._hot.settings.critic_seconds)
        except TimeoutError:
            critique.cancel()
            return answer

    def settled(self) -> bool:
        try:
            return self._background.worker.submit(self._background.settled()).result(5)
        except (TimeoutError, CancelledError):  # another thread may have closed it
            return False

    def close(self) -> None:
        self._background.worker.stop()
        self._hot.store.db.close()
