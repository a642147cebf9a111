"""Moves the queue file's records into SQLite, each exactly once."""

import hashlib
import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.records import Call, Exchange, Firing, ToolCall, load_json, parse
from reflection_guard.store.queue import lines_of
from reflection_guard.store.store import Store
from reflection_guard.text.clean import one_line
from reflection_guard.text.redact import redact, redact_args, redact_ends

log = logging.getLogger(__name__)

Admit = Callable[[Exchange], Exchange | None]
MAX_USER_TEXT = 16_000
MAX_ASSISTANT_TEXT = 8_000
MAX_ASKED_TEXT = 2_000


def redacted(exchange: Exchange) -> Exchange:
    """In the form that may be stored or sent."""
    return exchange.but(
        user=redact_ends(exchange.user, MAX_USER_TEXT),
        asked=redact_ends(exchange.asked, MAX_ASKED_TEXT),
        stopped=exchange.stopped and exchange.stopped.but(args=redact_args(exchange.stopped.args)),
        assistant=redact_ends(exchange.assistant, MAX_ASSISTANT_TEXT),
        tools=[ToolCall(tool=call.tool, args=redact_args(call.args)) for call in exchange.tools[-20:]],
    )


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
                record = load_json(line)
                if not isinstance(record, dict):
                    raise GuardError("expected a JSON object")
                _absorb(store, record, hashlib.sha256(line.strip().encode()).hexdigest()[:32], admit)
            except StoreUnavailable:
                raise
            except GuardError as error:
                log.warning("A queue line was set aside in %s: %s", store.queue.rejected, error)
                store.queue.set_aside(redact(line))


def _absorb(store: Store, record: dict[str, Any], digest: str, admit: Admit) -> None:
    kind = record.get("kind", "turn")
    if kind == "turn":
        exchange = parse(Exchange, {key: value for key, value in record.items() if value is not None})
        if record.get("owner", True) is True and (turn := admit(exchange)):
            turn.project = store.projects.of(turn.project)
            store.inbox.add([redacted(turn.but(id=turn.id or digest, time=turn.time or store.now()))])
    elif kind == "end":
        store.inbox.hurry(str(record.get("session")))
    elif kind == "scheduled":
        store.remember(f"scheduled {record.get('id')}", True)
    elif kind == "firing":
        store.firings.add([parse(Firing, record)])
    elif kind == "call":
        call = parse(Call, record)
        if not any(known.time == call.time for known in store.calls.latest(200, session=call.session)):
            store.calls.add([call])
    elif kind == "override":
        store.override_last_firing(gate=str(record.get("gate")), session=str(record.get("session")))
    elif kind == "unchecked":
        subject = str(record.get("id") or digest)
        if not store.events.count(kind="unchecked", subject=subject):
            why = one_line(f"{record.get('tool')}: {record.get('reason')}")
            store.note("unchecked", subject, "let through", "shim", why, {})
    else:
        raise GuardError(f"unknown kind of record: {kind!r}")


def waiting_turns(store: Store) -> int:
    count = 0
    for line in store.queue.lines():
        with suppress(GuardError, AttributeError):
            count += load_json(line).get("kind", "turn") == "turn"
    return count
