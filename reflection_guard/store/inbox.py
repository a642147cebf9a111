"""Every turn by its id. Its text stays only until it has been judged."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from reflection_guard.records import Exchange
from reflection_guard.store.database import Database

# "provisional": the local judge saw nothing while the model was down, so the model gets a look later.
State = Literal["pending", "provisional", "done"]


class Waiting(NamedTuple):
    exchange: Exchange
    state: State
    attempts: int


class Inbox:
    def __init__(self, db: Database) -> None:
        self.db = db

    def add(self, exchanges: Iterable[Exchange]) -> None:
        self.db.run_many(
            "INSERT OR IGNORE INTO inbox (id, time, state, exchange) VALUES (?, ?, 'pending', ?)",
            ((exchange.id, exchange.time, exchange.model_dump_json()) for exchange in exchanges),
        )

    def state(self, exchange: str) -> State | None:
        state: State | None = self.db.value("SELECT state FROM inbox WHERE id = ?", exchange)
        return state

    def due(self, now: float, limit: int, longest_wait: float) -> list[Waiting]:
        """New turns first. A retry further off than any we set means that the clock went back."""
        rows = self.db.rows(
            "SELECT exchange, state, attempts FROM inbox WHERE state != 'done'"
            " AND (retry_at <= ? OR retry_at > ?) ORDER BY state, retry_at, rowid LIMIT ?",
            *(now, now + longest_wait, limit),
        )
        return [Waiting(Exchange.model_validate_json(row[0]), row[1], row[2]) for row in rows]

    def settle(self, exchange: Exchange) -> None:
        self.db.run(
            "INSERT INTO inbox (id, time, state) VALUES (?, ?, 'done')"
            " ON CONFLICT (id) DO UPDATE SET state = 'done', exchange = NULL",
            *(exchange.id, exchange.time),
        )

    def postpone(self, exchange: Exchange, state: State, retry_at: float, *, counts: bool = True) -> None:
        with self.db.transaction():
            self.add([exchange])
            self.db.run(
                "UPDATE inbox SET state = ?, retry_at = ?, attempts = attempts + ? WHERE id = ? AND state != 'done'",
                *(state, retry_at, counts, exchange.id),
            )

    def count(self, state: State) -> int:
        return int(self.db.value("SELECT count(*) FROM inbox WHERE state != 'done' AND state = ?", state))

    def total(self) -> int:
        return int(self.db.value("SELECT count(*) FROM inbox"))

    def times(self) -> Iterator[float]:
        return (row[0] for row in self.db.stream("SELECT time FROM inbox"))
