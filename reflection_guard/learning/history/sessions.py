"""Whole sessions from some files, to replay gates over."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path

from reflection_guard.hosts.conversation import Reading
from reflection_guard.learning.history import reader
from reflection_guard.learning.history.session_log import Happening, SessionLog
from reflection_guard.records import Exchange


def sessions(files: Iterable[Path], now: float, on_read: Callable[[Path, Reading], None]) -> Iterator[list[Happening]]:
    """A sub-agent's log lies beside its parent's and has the same key, so the two make one session."""
    happenings = (one for file in files for one in _happenings(file, now, on_read))
    for _, session in groupby(happenings, lambda one: one.session):
        yield sorted(session, key=lambda one: one.time)


def _happenings(file: Path, now: float, on_read: Callable[[Path, Reading], None]) -> list[Happening]:
    seen, reading = list[Happening](), Reading(now)
    exchanges = reader.read(file, reading, begin=lambda _, key: SessionLog(reading, key, seen=seen))
    for exchange in exchanges:
        seen.extend(_of_an_exchange(exchange))
    on_read(file, reading)
    for one in seen:
        one.session = one.session or str(file)
    return seen


def _of_an_exchange(exchange: Exchange) -> list[Happening]:
    """For the formats that are no host's log."""
    where = (exchange.session, exchange.time, exchange.project)
    calls = [Happening("call", *where, tool=call.tool, args=call.args) for call in exchange.tools]
    return [*calls, Happening("said", *where, text=exchange.assistant), Happening("turn", *where, text=exchange.user)]
