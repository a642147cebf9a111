"""Each of the owner's exceptions to a gate is a small file, so that it holds without the daemon and is spent once."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from reflection_guard.errors import GuardError
from reflection_guard.records import Record, Speaker, parse
from reflection_guard.text.files import write_whole
from reflection_guard.workspace import Workspace

_CLOCK_SLACK = 60


class GateException(Record):
    gate: str
    since: float
    until: float
    once: bool
    session: str | None = None  # None for any of the owner's
    call: str | None = None  # the digest of the call that was stopped; None for whichever comes next

    def covers(self, session: str, speaker: Speaker, call: str) -> bool:
        if self.once and not (self.call or self.session):  # given before any stop, for a call of the owner's own
            return speaker == "owner"
        return speaker != "stranger" and self.session in (None, session) and self.call in (None, call)


def grant(workspace: Workspace, exception: GateException) -> None:
    """Allowing one stop twice lets one call through."""
    stop = f"{exception.gate} {exception.session} {exception.call}".encode(errors="replace")
    name = hashlib.sha256(stop).hexdigest()[:16] if exception.call else os.urandom(8).hex()
    write_whole(workspace.exceptions / f"{name}.json", exception.model_dump_json())


def granted(workspace: Workspace) -> Iterator[tuple[Path, GateException]]:
    for file in workspace.exceptions.glob("*.json"):
        with suppress(OSError, GuardError):
            yield file, parse(GateException, file.read_bytes())


def end(workspace: Workspace, gate: str) -> None:
    for file, exception in granted(workspace):
        if exception.gate == gate:
            file.unlink(missing_ok=True)


def spend(workspace: Workspace, gates: set[str], now: float, session: str, speaker: Speaker, call: str) -> bool:
    """Return whether each of these gates is excused. None is spent unless all are, since the call would not run."""
    found: dict[str, Path | None] = {}
    # The last for a gate wins: one that lasts, or else the one that is for this very call.
    for file, exception in sorted(granted(workspace), key=lambda pair: (not pair[1].once, pair[1].call is not None)):
        if not exception.since - _CLOCK_SLACK <= now < exception.until:
            with suppress(OSError):
                file.unlink()
        elif exception.gate in gates and exception.covers(session, speaker, call):
            found[exception.gate] = file if exception.once else None
    if found.keys() != gates:
        return False
    try:
        for file in filter(None, found.values()):
            file.unlink()
    except OSError:  # another call has just spent it
        return False
    return True
