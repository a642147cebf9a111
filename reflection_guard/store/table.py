"""A table whose columns are a record's fields."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar

from reflection_guard.errors import GuardError
from reflection_guard.records import Record
from reflection_guard.store.database import Database

R = TypeVar("R", bound=Record)

_JSON_COLUMNS = {"tools", "lessons", "enforced_in", "stop", "allow", "data", "args", "findings", "snapshot", "aliases"}
_JSON_COLUMNS |= {"exception_to", "except_in"}


class Table(Generic[R]):
    def __init__(self, db: Database, name: str, shape: type[R], prefix: str = "") -> None:
        self.db, self.name, self.shape, self.prefix = db, name, shape, prefix
        self._fields = list(shape.model_fields)
        self._json = _JSON_COLUMNS.intersection(self._fields)
        self._columns = ", ".join(f'"{field}"' for field in self._fields)

    def _record(self, row: sqlite3.Row) -> R:
        values = dict(zip(self._fields, row, strict=True))
        for field in self._json:
            values[field] = json.loads(values[field])
        return self.shape.model_validate(values)

    def _row(self, record: R) -> list[Any]:
        values = record.model_dump()
        return [json.dumps(values[f], ensure_ascii=False) if f in self._json else values[f] for f in self._fields]

    def select(self, clause: str = "ORDER BY rowid", *values: Any) -> Iterator[R]:
        return map(self._record, self.db.stream(f"SELECT {self._columns} FROM {self.name} {clause}", *values))

    def all(self) -> list[R]:
        return list(self.select())

    def where(self, **equal: Any) -> list[R]:
        return list(self.select(f"WHERE {_conditions(equal)} ORDER BY rowid", *equal.values()))

    def latest(self, limit: int, **equal: Any) -> list[R]:
        """The last ones stored, oldest first."""
        clause = f"WHERE {_conditions(equal)} ORDER BY rowid DESC LIMIT ?"
        return list(self.select(clause, *equal.values(), limit))[::-1]

    def count(self, **equal: Any) -> int:
        where = f"WHERE {_conditions(equal)}" if equal else ""
        return int(self.db.value(f"SELECT count(*) FROM {self.name} {where}", *equal.values()))

    def get(self, key: str | None) -> R | None:
        found = list(self.select("WHERE id = ?", key))
        return found[0] if found else None

    def need(self, key: str) -> R:
        """By an id as people type it: P3, p3 or 3."""
        typed = key.strip().lstrip("#")
        if found := self.get(typed) or self.get(self.prefix + typed.upper().removeprefix(self.prefix)):
            return found
        listing = "review history" if self.name == "reviews" else self.name
        if self.name == "breaches":
            raise GuardError(f"There is no breach {key!r}. `reflection-guard report` lists them.")
        raise GuardError(f"There is no {self.name[:-1]} {key!r}. `reflection-guard {listing}` lists them.")

    def put(self, record: R) -> None:
        """An update keeps the row's place in the order."""
        marks = ", ".join("?" * len(self._fields))
        sets = ", ".join(f'"{field}" = excluded."{field}"' for field in self._fields[1:])
        insert = f"INSERT INTO {self.name} ({self._columns}) VALUES ({marks})"
        self.db.run(f"{insert} ON CONFLICT ({self._fields[0]}) DO UPDATE SET {sets}", *self._row(record))

    def add(self, records: Iterable[R]) -> None:
        """Those that are there already stay as they are."""
        marks = ", ".join("?" * len(self._fields))
        insert = f"INSERT OR IGNORE INTO {self.name} ({self._columns}) VALUES ({marks})"
        self.db.run_many(insert, map(self._row, records))

    def delete(self, **equal: Any) -> None:
        self.db.run(f"DELETE FROM {self.name} WHERE {_conditions(equal)}", *equal.values())

    def next_id(self) -> str:
        """Never one that was used before, even if its record is gone."""
        key = f"last {self.name}"
        with self.db.transaction():
            self.db.run("INSERT INTO meta VALUES (?, 1) ON CONFLICT (key) DO UPDATE SET value = value + 1", key)
            return f"{self.prefix}{self.db.value('SELECT value FROM meta WHERE key = ?', key)}"


def _conditions(equal: dict[str, Any]) -> str:
    return " AND ".join(f'"{column}" IS ?' for column in equal) or "1"
