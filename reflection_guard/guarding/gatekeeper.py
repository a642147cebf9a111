"""Puts a session's calls to the gates. The daemon and the short-lived checker share it, so it needs no database."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from reflection_guard import hosts
from reflection_guard.gates.acts import REPLY
from reflection_guard.gates.engine import Engine, Fired
from reflection_guard.gates.examples import describe_call
from reflection_guard.gates.session import Session as Trail
from reflection_guard.guarding.journal import Journal
from reflection_guard.records import Call, ReplyAnswer, ReplyRequest, ResultRequest, ToolAnswer, ToolRequest, Turn
from reflection_guard.store import exceptions
from reflection_guard.text.redact import redact_args, redact_ends
from reflection_guard.workspace import Workspace


@dataclass(slots=True)
class Tracked:
    """A session's trail, and the file that it is copied to."""

    journal: Journal
    trail: Trail = field(default_factory=Trail)
    seen: set[str] | None = None  # the lessons that are in its context; None until it has had the list
    listed_at: float = field(default_factory=time.monotonic)


def call_record(at: float, session: str, project: str | None, tool: str, args: Any, said: str, stopped: bool) -> Call:
    args, said = redact_args(args), redact_ends(said, 1500)
    return Call(time=at, session=session, project=project, tool=tool, args=args, said=said, stopped=stopped)


@dataclass
class Gatekeeper:
    workspace: Workspace
    engine: Callable[[], Engine]
    now: Callable[[], float]
    spool: Callable[[dict[str, Any]], None]

    def _excused(self, gates: set[str]) -> bool:
        return exceptions.use(self.workspace, gates, self.now())

    def _journal(self, session: Tracked) -> Callable[..., None]:
        """Only while a gate looks at the session, or a stop may still be answered."""
        trail = session.trail
        wanted = self.engine().reads_the_session or trail.stopped or session.journal.is_kept
        return (
            partial(session.journal.write, trail, with_asked=self.engine().reads_asked)
            if wanted
            else lambda **changes: None
        )

    def hand_over(self, session: Tracked) -> None:
        """Before another process checks one of its calls."""
        session.journal.write(session.trail, with_asked=self.engine().reads_asked)

    def turn(self, turn: Turn, session: Tracked, *, typed: bool) -> None:
        trail = session.trail
        if turn.assistant:
            trail.replied(turn.assistant)
        # A notification holds no words of anyone's, and the work that the owner asked for goes on.
        if turn.owner and not turn.automated and not turn.user.strip():
            trail.go_on()
        else:
            trail.new_turn(turn.user if typed else "")
        self._journal(session)(turn=True)

    def tool(self, request: ToolRequest, session: Tracked) -> ToolAnswer:
        host = hosts.find(request.host)
        answer, fired = self.engine().tool(request, session.trail, self._excused, can_ask=not host or host.asks)
        if answer.action != "block" and request.tool == "shell" and host and host.reports:
            session.trail.steps[-1].outcome = "awaited"
        self._journal(session)(did=answer.action != "block")
        self.fired(fired, request.session, request.tool, request.args)
        return answer

    def result(self, request: ResultRequest, session: Tracked) -> None:
        if (back := session.trail.ended(request.tool, request.args, ok=request.ok)) is not None:
            self._journal(session)(ended=back)

    def reply(self, request: ReplyRequest, session: Tracked) -> ReplyAnswer:
        answer, fired = self.engine().reply(request, session.trail, self._excused)
        self._journal(session)()
        self.fired(fired, request.session, REPLY, {"text": request.text})
        return answer

    def fired(self, fired: list[Fired], session: str, tool: str, args: dict[str, Any]) -> None:
        subject = describe_call(tool, redact_args(args, 300)) if fired else ""
        for gate, action, shadow, _ in fired:
            firing = {
                "kind": "firing",
                "id": os.urandom(16).hex(),
                "time": self.now(),
                "gate": gate,
                "session": session,
            }
            details = {"action": action, "shadow": shadow, "subject": subject, "tool": tool}
            self.spool(firing | details | {"overridden": action == "excused"})
