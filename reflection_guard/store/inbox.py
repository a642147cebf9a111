"""Every turn by its id. Its text stays only until it has been judged."""

import zlib
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from reflection_guard.records import Exchange
from reflection_guard.store.database import Database

# "pending": nothing has looked at it. "batched": it waits for a model's next batch.
# "provisional": the local judge stood in for a model, which gets a look later.
State = Literal["pending", "batched", "provisional", "done"]
WAITING: tuple[State, ...] = ("pending", "batched", "provisional")
_HURRIED = -1  # in place of a time: its session has ended, or someone waits for its verdict


def _opening(user: str) -> int:
    """Enough to tell a turn from its neighbours in time, and too little to tell what it said."""
    return zlib.crc32(user.strip()[:30].encode("utf-8", "replace")) & 0xFFFFFF


SAME_TURN = 120  # seconds by which a transcript's time for a turn may differ from ours


class Waiting(NamedTuple):
    exchange: Exchange
    state: State
    attempts: int
    retry_at: float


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
        """Whether a shim brought this turn, and it needs no other look: it waits, a model saw it, or it was erased."""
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
        """So that neither a second look nor its transcript brings it back."""
        self.db.run("UPDATE inbox SET state = 'done', exchange = NULL, judge = 'forgotten' WHERE id = ?", exchange)

    def reopen(self, exchange: Exchange) -> None:
        """Have it judged afresh."""
        with self.db.transaction():
            self.db.run("DELETE FROM inbox WHERE id = ?", exchange.id)
            self.add([exchange])

    def state(self, exchange: str) -> State | None:
        state: State | None = self.db.value("SELECT state FROM inbox WHERE id = ?", exchange)
        return state

    def judge(self, exchange: str) -> str | None:
        """Who had the last word on it. Empty if 0.1.0 did, and None if nobody has yet."""
        judge: str | None = self.db.value("SELECT judge FROM inbox WHERE id = ? AND state = 'done'", exchange)
        return judge

    def _select(self, clause: str, *values: object) -> list[Waiting]:
        query = f"SELECT exchange, state, attempts, retry_at FROM inbox WHERE state != 'done' AND {clause}"
        return [Waiting(Exchange.model_validate_json(row[0]), *row[1:]) for row in self.db.rows(query, *values)]

    def pending(self, limit: int) -> list[Waiting]:
        return self._select("state = 'pending' ORDER BY rowid LIMIT ?", limit)

    def hosts(self) -> list[str]:
        """Those with turns that wait for a model."""
        return [row[0] for row in self.db.rows("SELECT DISTINCT host FROM inbox WHERE state != 'done'")]

    def batched(self, host: str, limit: int) -> list[Waiting]:
        """The most pressing first."""
        return self._select("state = 'batched' AND host = ? ORDER BY retry_at, rowid LIMIT ?", host, limit)

    def provisional(self, host: str, now: float, longest_wait: float, limit: int) -> list[Waiting]:
        """Those whose second look is due. A time further off than any we set means that the clock went back."""
        clause = "state = 'provisional' AND host = ? AND (retry_at <= ? OR retry_at > ?) ORDER BY attempts, rowid"
        return self._select(f"{clause} LIMIT ?", host, now, now + longest_wait, limit)

    def hurry(self, session: str | None = None) -> None:
        """A session's turns, or all, no longer wait for their batch to fill."""
        clause = "WHERE state != 'done' AND state != 'provisional' AND retry_at != ? AND (? IS NULL OR session = ?)"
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

    def postpone(self, exchange: Exchange, state: State, retry_at: float, *, failed: bool = False) -> None:
        self.db.run(
            "UPDATE inbox SET state = ?, attempts = attempts + ?,"
            " retry_at = iif(retry_at = ? AND ? = 'batched', retry_at, ?) WHERE id = ? AND state != 'done'",
            *(state, failed, _HURRIED, state, retry_at, exchange.id),
        )

    def count(self, state: State) -> int:
        return int(self.db.value("SELECT count(*) FROM inbox WHERE state != 'done' AND state = ?", state))

    def due(self, now: float) -> int:
        """How many are about to get their first verdict."""
        query = "SELECT count(*) FROM inbox WHERE state != 'done' AND state != 'provisional' AND retry_at <= ?"
        return int(self.db.value(query, now))

    def total(self) -> int:
        return int(self.db.value("SELECT count(*) FROM inbox WHERE judge IS NOT 'replaced'"))

    def times(self) -> Iterator[float]:
        return (row[0] for row in self.db.stream("SELECT time FROM inbox WHERE judge IS NOT 'replaced'"))
