"""The queue file holds what has been acknowledged but is not in SQLite yet.

Any process may append, with no lock, since the JavaScript shim has none. The drainer renames the
file; an appender that finds its file renamed writes again; ids make a repeat harmless.
"""

import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from reflection_guard.errors import GuardError
from reflection_guard.text.files import open_text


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
