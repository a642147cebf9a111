"""The inbox knows every turn by its id. Its text stays only until it has been judged."""

import json
import zlib
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import Literal, NamedTuple

from reflection_guard.records import Exchange
from reflection_guard.store.database import Database

# "pending": nothing has looked at it. "batched": it waits for a model's next batch.
# "provisional": the local judge stood in for a model, which gets a look later.
State = Literal["pending", "batched", "provisional", "done"]
WAITING: tuple[State, ...] = ("pending", "batched", "provisional")
_HURRIED = -1  # in place of a time: its session has ended, or someone waits for its verdict
SAME_TURN = 120  # seconds by which a transcript's time for a turn may differ from ours
_MOST_PASSAGES = 100_000


class Priority(IntEnum):
    """A priority says how soon a model should see a turn."""

    FULL_BATCH = 0  # calls are scarce, so not even the end of its session hurries it
    ORDINARY = 1
    POSSIBLE = 2  # the local judge can't tell
    LIKELY = 3  # a correction or a rule


def _opening(user: str) -> int:
    """The digest is enough to tell a turn from its neighbours in time, and too little to tell what it said."""
    return zlib.crc32(user.strip()[:30].encode("utf-8", "replace")) & 0xFFFFFF


class Waiting(NamedTuple):
    exchange: Exchange
    state: State
    attempts: int
    retry_at: float
    priority: Priority


class Inbox:
    def __init__(self, db: Database) -> None:
        self.db = db

    def add(self, exchanges: Iterable[Exchange]) -> None:
        self.db.run_many(
            "INSERT OR IGNORE INTO inbox (id, time, state, exchange, session, host, opening)"
            " VALUES (?, ?, 'pending', ?, ?, ?, ?)",
            ((e.id, e.time, e.model_dump_json(), e.session, e.host, _opening(e.user)) for e in exchanges),
        )

    def has_heard(self, user: str, earliest: float, latest: float) -> bool:
        """Say whether a shim brought this turn, and it waits, or a model saw it, or it was erased."""
        query = (
            "SELECT 1 FROM inbox WHERE opening = ? AND time BETWEEN ? AND ? AND id NOT LIKE 'file:%'"
            " AND (state != 'done' OR judge NOT IN ('local', 'replaced'))"
        )
        return bool(self.db.value(query, _opening(user), earliest, latest))

    def replace_live(self, logged: Exchange) -> None:
        """A transcript brought a turn that the local judge had already seen live. Only one of the two is counted."""
        self.db.run(
            "UPDATE inbox SET judge = 'replaced' WHERE id = (SELECT id FROM inbox WHERE opening = ?"
            " AND time BETWEEN ? AND ? AND id NOT LIKE 'file:%' AND state = 'done' AND judge = 'local' LIMIT 1)",
            *(_opening(logged.user), logged.time - SAME_TURN, logged.time + SAME_TURN),
        )

    def forget(self, exchange: str) -> None:
        """Mark the turn so that neither a second look nor its transcript brings it back."""
        self.db.run("UPDATE inbox SET state = 'done', exchange = NULL, judge = 'forgotten' WHERE id = ?", exchange)

    def was_forgotten(self, logged: Exchange) -> bool:
        """Say whether `forget` erased this exchange of a file, or the same turn as a shim brought it."""
        query = "SELECT 1 FROM inbox WHERE judge = 'forgotten' AND (id = ? OR (opening = ? AND time BETWEEN ? AND ?))"
        window = (logged.time - SAME_TURN, logged.time + SAME_TURN)
        return bool(self.db.value(query, logged.id, _opening(logged.user), *window))

    def reopen(self, exchange: Exchange) -> None:
        """Have it judged afresh."""
        with self.db.transaction():
            self.db.run("DELETE FROM inbox WHERE id = ?", exchange.id)
            self.add([exchange])

    def state(self, exchange: str) -> State | None:
        state: State | None = self.db.value("SELECT state FROM inbox WHERE id = ?", exchange)
        return state

    def judge(self, exchange: str) -> str | None:
        """Return who had the last word on it. That is empty if 0.1.0 did, and None if nobody has yet."""
        judge: str | None = self.db.value("SELECT judge FROM inbox WHERE id = ? AND state = 'done'", exchange)
        return judge

    def _select(self, clause: str, *values: object) -> list[Waiting]:
        query = f"SELECT exchange, state, attempts, retry_at, priority FROM inbox WHERE state != 'done' AND {clause}"
        return [Waiting(Exchange.model_validate_json(row[0]), *row[1:]) for row in self.db.rows(query, *values)]

    def pending(self, limit: int) -> list[Waiting]:
        return self._select("state = 'pending' ORDER BY rowid LIMIT ?", limit)

    def hosts(self) -> list[str]:
        """Return the hosts with turns that wait for a model."""
        return [row[0] for row in self.db.rows("SELECT DISTINCT host FROM inbox WHERE state != 'done'")]

    def batched(self, host: str, limit: int) -> list[Waiting]:
        """Return the turns that wait for a batch, the most pressing first."""
        return self._select("state = 'batched' AND host = ? ORDER BY retry_at, rowid LIMIT ?", host, limit)

    def provisional(self, host: str, now: float, longest_wait: float, limit: int) -> list[Waiting]:
        """Return the turns whose second look is due. A time past the longest wait means that the clock went back."""
        clause = "state = 'provisional' AND host = ? AND (retry_at <= ? OR retry_at > ?) "
        return self._select(
            f"{clause}ORDER BY attempts, priority DESC, rowid LIMIT ?", host, now, now + longest_wait, limit
        )

    def hurry(self, session: str | None = None) -> None:
        """A session's turns, or all, no longer wait for their batch to fill."""
        clause = "WHERE state != 'done' AND state != 'provisional' AND retry_at != ? "
        clause += f"AND (? IS NULL OR (session = ? AND priority > {Priority.FULL_BATCH}))"
        if self.db.value(f"SELECT 1 FROM inbox {clause} LIMIT 1", _HURRIED, session, session):
            self.db.run(f"UPDATE inbox SET retry_at = ? {clause}", _HURRIED, _HURRIED, session, session)

    def settle(self, exchange: Exchange, judge: str) -> None:
        self.db.run(
            "INSERT INTO inbox (id, time, state, judge) VALUES (?, ?, 'done', ?) ON CONFLICT (id)"
            " DO UPDATE SET state = 'done', exchange = NULL, session = NULL, judge = excluded.judge",
            *(exchange.id, exchange.time, judge),
        )

    def give_up_on_older(self, time: float) -> None:
        """The local judge's verdict stands, and the text goes."""
        self.db.run(
            "UPDATE inbox SET state = 'done', exchange = NULL, session = NULL, judge = 'local'"
            " WHERE state != 'done' AND state = 'provisional' AND time < ?",
            time,
        )

    def add_to_batch(self, exchange: Exchange, priority: Priority, due_at: float) -> None:
        self.db.run(
            "UPDATE inbox SET state = 'batched', priority = ?, retry_at = iif(retry_at = ?, retry_at, ?)"
            " WHERE id = ? AND state != 'done'",
            *(priority, _HURRIED, due_at, exchange.id),
        )

    def postpone(self, exchange: Exchange, retry_at: float, *, failed: bool) -> None:
        """Leave the turn for a model's second look."""
        self.db.run(
            "UPDATE inbox SET state = 'provisional', attempts = attempts + ?, retry_at = ?"
            " WHERE id = ? AND state != 'done'",
            *(failed, retry_at, exchange.id),
        )

    def count(self, state: State) -> int:
        return int(self.db.value("SELECT count(*) FROM inbox WHERE state != 'done' AND state = ?", state))

    def due(self, now: float) -> int:
        """Count the turns that are about to get their first verdict."""
        query = "SELECT count(*) FROM inbox WHERE state != 'done' AND state != 'provisional' AND retry_at <= ?"
        return int(self.db.value(query, now))

    def total(self) -> int:
        return int(self.db.value("SELECT count(*) FROM inbox WHERE judge IS NOT 'replaced'"))

    def times(self) -> Iterator[float]:
        return (row[0] for row in self.db.stream("SELECT time FROM inbox WHERE judge IS NOT 'replaced'"))


class Passages:
    """This keeps digests of the sentences of long messages, to notice text that recurs word for word."""

    def __init__(self, db: Database) -> None:
        self.db = db

    def occasions(self, digests: list[int]) -> dict[int, list[str]]:
        """Return, for each digest that is known, the exchanges that it was noted in."""
        query = "SELECT digest, exchange FROM passages WHERE digest IN (SELECT value FROM json_each(?))"
        found: dict[int, list[str]] = {}
        for digest, exchange in self.db.rows(query, json.dumps(digests)):
            found.setdefault(digest, []).append(exchange)
        return found

    def note(self, digests: list[int], occasion: int, exchange: str) -> None:
        with self.db.transaction(redoable=True):
            rows = ((digest, occasion, exchange) for digest in digests)
            self.db.run_many("INSERT OR IGNORE INTO passages VALUES (?, ?, ?)", rows)
            self.db.run("DELETE FROM passages WHERE rowid <= (SELECT max(rowid) FROM passages) - ?", _MOST_PASSAGES)
