"""The part of the handler's state that lies in plain files, which the daemon and the checker share."""

import os
import time
from contextlib import suppress

from reflection_guard.gates.session import Session
from reflection_guard.store import exceptions
from reflection_guard.store.queue import Queue, Queued, QueuedTurn
from reflection_guard.workspace import Workspace


class WorkspaceState:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._queue = Queue(workspace.queue)

    def now(self) -> float:
        return time.time()

    def append(self, record: Queued) -> bool:
        """Add the record to the queue file, and return whether that worked."""
        try:
            self._queue.append([record.as_line()], sync=isinstance(record, QueuedTurn))
        except OSError:
            return False
        return True

    def spend_exceptions(self, gates: set[str], *, session: Session, call: str) -> bool:
        speaker = "owner" if session.delegated and session.speaker == "agent" else session.speaker
        return exceptions.spend(self._workspace, gates, self.now(), session.key, speaker, call)

    def add_timer(self, digest: str) -> None:
        with suppress(OSError):
            self._workspace.timers.mkdir(exist_ok=True, mode=0o700)
            (self._workspace.timers / digest).touch()

    def has_timer(self, digest: str) -> bool:
        return os.path.exists(f"{self._workspace.timers}/{digest}")
