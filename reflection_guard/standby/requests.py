"""The checker: the handler over the snapshot and the sessions' journals. It needs no database, model or settings.

Installed hooks call `answer` by this name.
"""

import signal
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl

from reflection_guard import hosts
from reflection_guard.errors import GuardError, TooLarge
from reflection_guard.gates.builtin import Protected
from reflection_guard.guarding import routes
from reflection_guard.guarding.deferred import done, waited
from reflection_guard.guarding.handler import Handler
from reflection_guard.guarding.rules import Rules, engine_of, unreadable_among
from reflection_guard.guarding.sessions import Sessions
from reflection_guard.guarding.workspace_state import WorkspaceState
from reflection_guard.projects import Projects
from reflection_guard.store import snapshot
from reflection_guard.store.queue import Queued, QueuedTurn
from reflection_guard.store.ways import last_good_ways
from reflection_guard.workspace import Workspace

if TYPE_CHECKING:
    from reflection_guard.learning.lessons.choosing import ShowableLessons

_SECONDS = 10  # a host that gives up on its hook lets the call run, so the checker must give up first


class SnapshotState(WorkspaceState):
    """It serves one request, and reads everything afresh."""

    @cached_property
    def rules(self) -> Rules:
        """If they can't be loaded, every call is put to the owner."""
        workspace = self._workspace
        try:
            approved = snapshot.approved(workspace)
            ours = Protected(*approved.options.ours) if approved.options.ours else hosts.protected(workspace)
            engine = engine_of(approved.gates, Projects(workspace), None, last_good_ways()[0], ours)
        except GuardError as error:
            return Rules(engine_of([]), self._lessons, snapshot.HandlerOptions(), unreadable=str(error))
        return Rules(engine, self._lessons, approved.options, approved.paused, unreadable_among(approved.gates, engine))

    def _lessons(self) -> "ShowableLessons":
        from reflection_guard.learning.lessons.choosing import ShowableLessons

        return ShowableLessons(snapshot.last(self._workspace).lessons)

    def record(self, record: Queued) -> None:
        self.append(record)

    def keep(self, turns: Callable[[], Iterable[QueuedTurn]]) -> Future[bool]:
        return done(all([self.append(turn) for turn in turns()]))  # noqa: C419 - each must be tried

    def notice(self, session: str, folder: str | None) -> str:
        return ""


def handler_of(workspace: Workspace) -> Handler:
    state = SnapshotState(workspace)
    return Handler(state, Sessions(workspace.sessions, keeps_work=state.rules.options.critic == "work"))


def answer(workspace: str, route: str, body: bytes) -> str:
    """Call it on the main thread of a process that does nothing else."""
    name, _, query = route.removeprefix("/v1/").partition("?")
    handler = handler_of(Workspace(workspace))
    signal.signal(signal.SIGALRM, _give_up)
    signal.alarm(_SECONDS)
    try:
        return waited(routes.answer(handler, name, dict(parse_qsl(query)), body))
    finally:
        signal.alarm(0)


def _give_up(*_: object) -> None:
    raise TooLarge(f"checking it took more than {_SECONDS} seconds")
