"""The snapshot has the approved gates and the lessons to show, in one file that is read without the database."""

from typing import Literal

from reflection_guard.errors import GuardError
from reflection_guard.records import HotLesson, Record, StoredGate, parse
from reflection_guard.text.dates import DAY
from reflection_guard.workspace import Workspace


class HandlerOptions(Record):
    """The handler follows these settings and facts. The checker has them as the daemon last did."""

    decay: float = 14 * DAY
    lesson_tokens: int = 1000
    keeps_calls: bool = True
    skip_sessions: list[str] = []
    critic: bool | Literal["work"] = False
    critic_seconds: float = 30
    ours: list[list[str]] | None = None  # what the built-in gate guards


class Approved(Record):
    gates: list[StoredGate] = []
    paused: list[str] = []
    options: HandlerOptions = HandlerOptions.model_construct()


class Snapshot(Approved):
    hot: list[HotLesson] = []
    listed: list[HotLesson] = []  # the others that a session's list may hold

    @property
    def lessons(self) -> list[HotLesson]:
        return [*self.hot, *self.listed]


def last(workspace: Workspace) -> Snapshot:
    try:
        return parse(Snapshot, workspace.snapshot.read_bytes())
    except (OSError, GuardError):
        return Snapshot()


def approved(workspace: Workspace) -> Approved:
    """A lost snapshot is an error only if there have been gates."""
    try:
        return parse(Approved, workspace.snapshot.read_bytes())
    except (OSError, GuardError) as error:
        if any(workspace.gates.glob("*.toml")):
            raise GuardError(f"{workspace.snapshot} can't be read. The daemon writes it anew when it starts") from error
        return Approved()
