"""What `Guard.connect` does: it asks a daemon, and copes when none answers."""

import logging
import threading
import time
from collections import deque
from contextlib import suppress
from typing import Any

from reflection_guard.errors import GuardError, TooLarge
from reflection_guard.gates.answers import shown_call
from reflection_guard.gates.session import shorten
from reflection_guard.guarding import client
from reflection_guard.guarding.handler import NOT_SAVED
from reflection_guard.guarding.workspace_state import WorkspaceState
from reflection_guard.records import (
    UNCHECKED,
    ReplyAnswer,
    ReplyRequest,
    ResultRequest,
    ToolAnswer,
    ToolRequest,
    Turn,
    TurnAnswer,
    parse,
)
from reflection_guard.store.queue import QueuedTurn
from reflection_guard.text.clean import clip_middle
from reflection_guard.workspace import Workspace

log = logging.getLogger(__name__)

_AWAY = (
    "reflection-guard: calls are not checked, since the daemon does not answer. "
    "Start `reflection-guard serve --listen` there."
)
_LONGEST = 500_000  # characters of a turn's text: far more than is ever stored


def _within_limits(turn: Turn) -> Turn:
    """One that the daemon refuses would be lost, or stay first among the unsent and hold up every later call."""
    if len(turn.user) + len(turn.assistant or "") <= _LONGEST:
        return turn
    return turn.but(
        user=clip_middle(turn.user, _LONGEST), assistant=turn.assistant and clip_middle(turn.assistant, _LONGEST)
    )


class Connection:
    def __init__(self, workspace: Workspace | None, url: str | None, token: str | None, timeout: float) -> None:
        self._workspace = workspace
        self._client = client.Client(workspace, url, token)
        self._timeout = timeout
        self._unsent: deque[Turn] = deque()  # for a daemon elsewhere, whose queue file we can't reach
        self._resending = threading.Lock()
        self._started = -60.0
        self._told: set[str] = set()  # the sessions that know that the daemon elsewhere is away

    def _ask(self, route: str, body: dict[str, Any]) -> dict[str, Any] | None:
        """Return the daemon's answer, or else the checker's, or None."""
        try:
            self._resend()
            answer = self._client.post(route, body, self._timeout)
        except client.Unreachable:
            return self._check(route, body)
        except TooLarge as error:
            log.warning("reflection-guard: %s was not checked, since %s.", route, error)
            return {"reason": str(error)}
        self._told = set()
        return answer

    def _check(self, route: str, body: dict[str, Any]) -> dict[str, Any] | None:
        if not self._workspace:
            return None
        try:
            with suppress(OSError):  # a full disk must not open the gates
                self._workspace.prepare()
            return client.check(self._workspace, route, body)
        except GuardError as error:
            log.error("reflection-guard: the checker failed: %s", error)
            return None
        finally:
            self._start()

    def _news_for(self, session: str) -> str:
        if self._workspace or session in self._told:
            return ""
        self._told.add(session)
        log.warning("%s", _AWAY)
        return _AWAY

    def _resend(self) -> None:
        if self._unsent:
            with self._resending:
                while self._unsent:
                    self._client.post("/v1/turn", self._unsent[0].model_dump(mode="json"), self._timeout)
                    self._unsent.popleft()

    def _start(self) -> None:
        if self._workspace and time.monotonic() - self._started > 10:
            self._started = time.monotonic()
            client.start(self._workspace)

    def turn(self, turn: Turn) -> TurnAnswer:
        turn = _within_limits(turn)
        answer = self._ask("/v1/turn", turn.model_dump(mode="json"))
        if answer is not None:
            return TurnAnswer.model_validate({"context": ""} | answer)
        is_safe = not turn.owner or turn.automated or self._keep(turn.but(time=turn.time or time.time()))
        return TurnAnswer(context="", notice=self._news_for(turn.session) if is_safe else NOT_SAVED)

    def _keep(self, turn: Turn) -> bool:
        if self._workspace:
            return WorkspaceState(self._workspace).append(QueuedTurn(**turn.model_dump(exclude_none=True)))
        self._unsent.append(turn.but(notices=False))
        return True

    def tool(self, fields: dict[str, Any]) -> ToolAnswer:
        with suppress(TooLarge):  # the daemon answers that too
            fields = parse(ToolRequest, fields).model_dump(mode="json")
        with suppress(RecursionError):
            answer = self._ask("/v1/tool", fields)
            if answer is not None:
                return ToolAnswer.model_validate(answer)
            if not self._workspace:
                return ToolAnswer(reason=_AWAY, notice=self._news_for(fields["session"]))
        call = shown_call(fields["tool"], shorten(fields["args"]))
        return ToolAnswer(action="ask", reason=f"{call}\nreflection-guard could not check this call.", gate=UNCHECKED)

    def result(self, request: ResultRequest) -> None:
        output = request.output and clip_middle(request.output, 16_000)
        self._ask("/v1/result", request.but(output=output).model_dump(mode="json"))

    def reply(self, request: ReplyRequest) -> ReplyAnswer:
        answer = self._ask("/v1/reply", request.model_dump(mode="json"))
        if answer is None and not self._workspace:
            answer = {"reason": _AWAY, "notice": self._news_for(request.session)}
        return ReplyAnswer.model_validate({"text": request.text} | (answer or {}))

    def settled(self) -> bool:
        try:
            self._resend()
            return bool(self._client.post("/v1/refresh", {})["settled"])
        except client.Unreachable:
            self._start()
            return False

    def close(self) -> None:
        try:
            self._resend()
        except GuardError as error:
            log.warning("%d turns never reached the daemon, and are not learnt from: %s", len(self._unsent), error)
