"""Draining moves the queue file's records into SQLite, each exactly once."""

import hashlib
import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice

from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.records import Exchange, load_json, parse
from reflection_guard.store.queue import (
    Override,
    Queued,
    QueuedCall,
    QueuedFiring,
    QueuedTurn,
    QueueLine,
    SessionEnd,
    TimerSet,
    Unchecked,
    lines_of,
)
from reflection_guard.store.store import Store
from reflection_guard.text.clean import one_line
from reflection_guard.text.redact import redact

log = logging.getLogger(__name__)

Admit = Callable[[Exchange], Exchange | None]


def drain(store: Store, admit: Admit) -> None:
    """A file goes only after its records are committed, so a crash repeats them, and ids drop the repeats."""
    with store.workspace.lock("queue", wait=True):
        if not (store.queue.taken() or (store.queue.path.exists() and store.queue.path.stat().st_size)):
            return
        with store.transaction():  # while the database is unusable, the records stay where users expect them
            pass
        for file in store.queue.take():
            lines = lines_of(file)
            while batch := list(islice(lines, 200)):
                absorb(store, batch, admit)
            file.unlink()


def absorb(store: Store, lines: Iterable[str], admit: Admit) -> None:
    with store.transaction():
        for line in lines:
            try:
                _absorb(store, _record_of(line), hashlib.sha256(line.strip().encode()).hexdigest()[:32], admit)
            except StoreUnavailable:
                raise
            except GuardError as error:
                log.warning("A queue line was set aside in %s: %s", store.queue.rejected, error)
                store.queue.set_aside(redact(line))


def _record_of(line: str) -> Queued:
    """A line with no kind is a turn, and null stands for a field that is left out."""
    fields = load_json(line)
    if not isinstance(fields, dict):
        raise GuardError("expected a JSON object")
    given = {key: value for key, value in fields.items() if value is not None or key == "owner"}
    return parse(QueueLine, {"record": {"kind": "turn"} | given}).record


def _absorb(store: Store, record: Queued, digest: str, admit: Admit) -> None:
    match record:
        case QueuedTurn(owner=True):
            if turn := admit(Exchange(**record.model_dump(exclude={"kind"}))):
                known = {"id": turn.id or digest, "time": turn.time or store.now()}
                store.inbox.add([turn.but(project=store.projects.of(turn.project), **known).redacted()])
        case SessionEnd():
            store.inbox.hurry(record.session)
        case TimerSet():
            store.remember(f"scheduled {record.id}", True)
        case QueuedFiring():
            store.firings.add([record])
        case QueuedCall():
            if not any(known.time == record.time for known in store.calls.latest(200, session=record.session)):
                store.calls.add([record])
        case Override():
            for firing in store.firings.latest(1, gate=record.gate, session=record.session):
                store.firings.put(firing.but(overridden=True))
        case Unchecked():
            if not store.events.count(kind="unchecked", subject=record.id or digest):
                why = one_line(f"{record.tool}: {record.reason}")
                store.note("unchecked", record.id or digest, "let through", "shim", why, {})


def waiting_turns(store: Store) -> int:
    count = 0
    for line in store.queue.lines():
        with suppress(GuardError, AttributeError):
            count += load_json(line).get("kind", "turn") == "turn"
    return count
