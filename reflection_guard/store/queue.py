"""The queue file holds what has been acknowledged but is not in SQLite yet, as one record on each line.

Any process may append, with no lock, since the JavaScript shim has none. The drainer renames the
file; an appender that finds its file renamed writes again; ids make a repeat harmless.
"""

import hashlib
import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from reflection_guard.errors import GuardError
from reflection_guard.records import Call, Exchange, Firing, Name, Record
from reflection_guard.text.files import open_text


def random_id() -> str:
    return os.urandom(16).hex()


def prompt_digest(prompt: str) -> str:
    """Return what is kept of a timer's prompt, so that it is known when it arrives as if it had been typed."""
    return hashlib.sha256(" ".join(prompt.split()).encode("utf-8", "replace")).hexdigest()[:16]


class _Line(Record):
    def as_line(self) -> dict[str, Any]:
        """Return what goes into the file, which has no secrets."""
        return self.model_dump(mode="json")


class QueuedTurn(Exchange, _Line):
    kind: Literal["turn"] = "turn"
    owner: object = Field(True, exclude=True)  # only true teaches

    def as_line(self) -> dict[str, Any]:
        return self.redacted().model_dump(mode="json")


class QueuedCall(Call, _Line):
    kind: Literal["call"] = "call"

    def as_line(self) -> dict[str, Any]:
        return self.redacted().model_dump()  # the exact time tells a line that is read twice


class QueuedFiring(Firing, _Line):
    kind: Literal["firing"] = "firing"


class SessionEnd(_Line):
    kind: Literal["end"] = "end"
    session: Name


class TimerSet(_Line):
    kind: Literal["scheduled"] = "scheduled"
    id: str  # the digest of its prompt


class Override(_Line):
    """The owner answered a gate's question with a yes."""

    kind: Literal["override"] = "override"
    gate: Name = ""
    session: Name = ""


class Unchecked(_Line):
    """A call went through because our program was gone, or a daemon on another machine was."""

    kind: Literal["unchecked"] = "unchecked"
    id: Name = ""
    tool: Name = ""
    reason: str = ""


Queued = QueuedTurn | QueuedCall | QueuedFiring | SessionEnd | TimerSet | Override | Unchecked


class QueueLine(Record):
    record: Annotated[Queued, Field(discriminator="kind")]


class Queue:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.rejected = path.with_suffix(".rejected")

    def append(self, records: Iterable[dict[str, Any]], *, sync: bool = True) -> None:
        lines = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
        while not _append(self.path, lines.encode("utf-8", "replace"), sync):
            pass

    def set_aside(self, line: str) -> None:
        _append(self.rejected, line.rstrip("\n").encode("utf-8", "replace") + b"\n", True)

    def taken(self) -> list[Path]:
        return sorted(self.path.parent.glob("*.draining"))

    def take(self) -> list[Path]:
        """List the files to drain, with any that a crash left. The caller removes each when it is done."""
        with suppress(FileNotFoundError):
            if self.path.stat().st_size:
                self.path.rename(self.path.with_name(f"{time.time_ns():020}.draining"))
        return self.taken()

    def lines(self) -> Iterator[str]:
        """Read in the order that records move, so that one being drained is never missed."""
        yield from lines_of(self.path)
        for file in self.taken():
            yield from lines_of(file)


def lines_of(file: Path) -> Iterator[str]:
    try:
        with open_text(file) as text:
            yield from (line for line in text if line.strip())
    except GuardError:
        if file.exists():
            raise


def _append(path: Path, data: bytes, sync: bool) -> bool:
    """Return False if the file was taken away meanwhile."""
    try:
        handle = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        return False
    try:
        status = os.fstat(handle)
        if status.st_size and os.pread(handle, 1, status.st_size - 1) != b"\n":
            data = b"\n" + data  # a torn line must not take this one with it
        while data:
            data = data[os.write(handle, data) :]
        if sync:
            os.fsync(handle)
        return path.stat().st_ino == status.st_ino
    except FileNotFoundError:
        return False
    finally:
        os.close(handle)
