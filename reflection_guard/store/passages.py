"""Digests of the sentences of long messages, to notice text that recurs word for word."""

import json

from reflection_guard.store.database import Database

_MOST = 100_000


class Passages:
    def __init__(self, db: Database) -> None:
        self.db = db

    def occasions(self, digests: list[int]) -> dict[int, list[str]]:
        """For each digest that is known, the exchanges that it was noted in."""
        query = "SELECT digest, exchange FROM passages WHERE digest IN (SELECT value FROM json_each(?))"
        found: dict[int, list[str]] = {}
        for digest, exchange in self.db.rows(query, json.dumps(digests)):
            found.setdefault(digest, []).append(exchange)
        return found

    def note(self, digests: list[int], occasion: int, exchange: str) -> None:
        with self.db.transaction(redoable=True):
            rows = ((digest, occasion, exchange) for digest in digests)
            self.db.run_many("INSERT OR IGNORE INTO passages VALUES (?, ?, ?)", rows)
            self.db.run("DELETE FROM passages WHERE rowid <= (SELECT max(rowid) FROM passages) - ?", _MOST)
