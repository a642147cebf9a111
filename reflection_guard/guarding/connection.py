"""What `Guard.connect` does: it asks a daemon, and copes when none answers."""

import logging
import threading
import time
import uuid
from collections import deque
from contextlib import suppress
from typing import Any

from reflection_guard.errors import GuardError, TooLarge
from reflection_guard.guarding import client
from reflection_guard.records import Exchange, ReplyAnswer, ReplyRequest, ResultRequest, ToolAnswer, ToolRequest, Turn
from reflection_guard.store.drain import redacted
from reflection_guard.store.queue import Queue
from reflection_guard.text.clean import clip_middle
from reflection_guard.workspace import Workspace

log = logging.getLogger(__name__)
Request = Turn | ToolRequest | ResultRequest | ReplyRequest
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
        self._workspace, self._client, self._timeout = workspace, client.Client(workspace, url, token), timeout
        self._unsent: deque[Turn] = deque()  # for a daemon elsewhere, whose queue file we can't reach
        self._resending = threading.Lock()
        self._started, self._told = -60.0, ""

    def _post(self, route: str, request: Request) -> dict[str, Any] | None:
        try:
            self._resend()
            answer = self._client.post(route, request.model_dump(mode="json"), self._timeout)
        except client.Unreachable:
            return None
        except TooLarge as error:
            return self._too_large(error)
        self._told = ""
        return answer

    def _too_large(self, error: TooLarge) -> dict[str, Any]:
        log.warning("reflection-guard: a call was not checked, since %s.", error)
        return {"reason": str(error)}

    def _check(self, route: str, request: Request) -> dict[str, Any]:
        """Without the daemon. What can't be checked is allowed, with the reason."""
        if not self._workspace:
            return self._unchecked("the daemon does not answer. Start `reflection-guard serve --listen` there")
        try:
            with suppress(OSError):  # a full disk must not open the gates
                self._workspace.prepare()
            return client.check(self._workspace, route, request.model_dump(mode="json"))
        except GuardError as error:
            if isinstance(request, ToolRequest):
                self._spool({"kind": "unchecked", "id": uuid.uuid4().hex, "tool": request.tool, "reason": str(error)})
            return self._unchecked(str(error))
        finally:
            self._start()

    def _unchecked(self, why: str) -> dict[str, Any]:
        line, told, self._told = f"reflection-guard: calls are not checked, since {why}.", self._told, why
        if why != told:
            log.warning("%s", line)
        return {"reason": line, "notice": line if why != told else ""}

    def _spool(self, record: dict[str, Any]) -> None:
        assert self._workspace
        try:
            self._workspace.prepare()
            Queue(self._workspace.queue).append([record])
        except OSError as error:
            log.error("reflection-guard: the queue file can't be written, so a record is lost: %s", error)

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

    def turn(self, turn: Turn) -> tuple[str, str]:
        turn = _within_limits(turn)
        if (answer := self._post("/v1/turn", turn)) is None:
            if turn.owner and not turn.automated:
                self._keep(turn.but(time=turn.time or time.time()))
            answer = self._check("/v1/turn", turn)
        return answer.get("context", ""), answer.get("notice", "")

    def _keep(self, turn: Turn) -> None:
        if self._workspace:
            self._spool(redacted(Exchange.model_validate(turn.model_dump(exclude_none=True))).model_dump(mode="json"))
        else:
            self._unsent.append(turn.but(notices=False))

    def tool(self, request: ToolRequest) -> ToolAnswer:
        return ToolAnswer.model_validate(self._post("/v1/tool", request) or self._check("/v1/tool", request))

    def result(self, request: ResultRequest) -> None:
        if self._post("/v1/result", request) is None and self._workspace:
            self._check("/v1/result", request)

    def reply(self, request: ReplyRequest) -> ReplyAnswer:
        answer = self._post("/v1/reply", request) or self._check("/v1/reply", request)
        return ReplyAnswer.model_validate({"text": request.text} | answer)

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
