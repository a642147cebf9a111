"""A table whose columns are a record's fields."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar, get_args, get_origin

from reflection_guard.errors import GuardError
from reflection_guard.records import Record
from reflection_guard.store.database import Database

R = TypeVar("R", bound=Record)

# These fields are strings that hold an id or a code of ours, and never words that came from a conversation.
_CODES = frozenset(
    "id exchange lessons lesson_id proposal replaced_by exception_to digest kind what who decided_by on action tool "
    "judge host builder provider model purpose".split()
)


def _is_json(annotation: Any) -> bool:
    """Tell whether a field of this type is stored as JSON."""
    if get_origin(annotation) in (list, dict, tuple):
        return True
    if isinstance(annotation, type):
        return issubclass(annotation, Record)
    return any(map(_is_json, get_args(annotation)))


def _may_hold_text(annotation: Any) -> bool:
    if annotation is str or (isinstance(annotation, type) and issubclass(annotation, Record)):
        return True
    return any(map(_may_hold_text, get_args(annotation)))


class Table(Generic[R]):
    def __init__(self, db: Database, name: str, shape: type[R], prefix: str = "") -> None:
        self.db = db
        self.name = name
        self.shape = shape
        self.prefix = prefix  # of the ids that it counts up
        types = {field: info.annotation for field, info in shape.model_fields.items()}
        self.json_fields = {field for field in types if _is_json(types[field])}
        self.text_fields = {field for field in types if _may_hold_text(types[field])} - _CODES
        self._fields = list(types)
        self._columns = ", ".join(f'"{field}"' for field in self._fields)

    def _record(self, row: sqlite3.Row) -> R:
        values = dict(zip(self._fields, row, strict=True))
        for field in self.json_fields:
            values[field] = json.loads(values[field])
        return self.shape.model_validate(values)

    def _row(self, record: R) -> list[Any]:
        values = record.model_dump()
        return [json.dumps(values[f], ensure_ascii=False) if f in self.json_fields else values[f] for f in self._fields]

    def select(self, clause: str = "ORDER BY rowid", *values: Any) -> Iterator[R]:
        return map(self._record, self.db.stream(f"SELECT {self._columns} FROM {self.name} {clause}", *values))

    def all(self) -> list[R]:
        return list(self.select())

    def where(self, **equal: Any) -> list[R]:
        return list(self.select(f"WHERE {_conditions(equal)} ORDER BY rowid", *equal.values()))

    def latest(self, limit: int, **equal: Any) -> list[R]:
        """List the last ones stored, oldest first."""
        clause = f"WHERE {_conditions(equal)} ORDER BY rowid DESC LIMIT ?"
        return list(self.select(clause, *equal.values(), limit))[::-1]

    def count(self, **equal: Any) -> int:
        where = f"WHERE {_conditions(equal)}" if equal else ""
        return int(self.db.value(f"SELECT count(*) FROM {self.name} {where}", *equal.values()))

    def get(self, key: str | None) -> R | None:
        found = list(self.select("WHERE id = ?", key))
        return found[0] if found else None

    def need(self, key: str) -> R:
        """Find a record by an id as people type it: P3, p3 or 3, or for a gate a part of its name."""
        typed = key.strip().lstrip("#")
        if found := self.get(typed) or self.get(self.prefix + typed.upper().removeprefix(self.prefix)):
            return found
        alike = self._named_like(typed) if self.name == "gates" else []
        if len(alike) == 1:
            return self.need(alike[0])
        if alike:
            raise GuardError(f"{key!r} fits several gates: {', '.join(alike[:8])}. Give more of the name.")
        listing = "review history" if self.name == "reviews" else self.name
        if self.name == "breaches":
            raise GuardError(f"There is no breach {key!r}. `reflection-guard report` lists them.")
        raise GuardError(f"There is no {self.name[:-1]} {key!r}. `reflection-guard {listing}` lists them.")

    def _named_like(self, typed: str) -> list[str]:
        part = typed.lower().removesuffix(".toml").replace(" ", "-")
        names = {row[0]: row[0].lower().replace(" ", "-") for row in self.db.rows(f"SELECT id FROM {self.name}")}
        whole = [name for name in names if names[name] == part]
        return whole or [name for name in names if part and part in names[name]]

    def put(self, record: R) -> None:
        """An update keeps the row's place in the order."""
        marks = ", ".join("?" * len(self._fields))
        sets = ", ".join(f'"{field}" = excluded."{field}"' for field in self._fields[1:])
        insert = f"INSERT INTO {self.name} ({self._columns}) VALUES ({marks})"
        self.db.run(f"{insert} ON CONFLICT ({self._fields[0]}) DO UPDATE SET {sets}", *self._row(record))

    def add(self, records: Iterable[R]) -> None:
        """Add the records. Those that are there already stay as they are."""
        marks = ", ".join("?" * len(self._fields))
        insert = f"INSERT OR IGNORE INTO {self.name} ({self._columns}) VALUES ({marks})"
        self.db.run_many(insert, map(self._row, records))

    def delete(self, **equal: Any) -> None:
        self.db.run(f"DELETE FROM {self.name} WHERE {_conditions(equal)}", *equal.values())

    def next_id(self) -> str:
        """Give a new id, never one that was used before, even if its record is gone."""
        key = f"last {self.name}"
        with self.db.transaction():
            self.db.run("INSERT INTO meta VALUES (?, 1) ON CONFLICT (key) DO UPDATE SET value = value + 1", key)
            return f"{self.prefix}{self.db.value('SELECT value FROM meta WHERE key = ?', key)}"

    def skip_past(self, used: Iterable[str]) -> None:
        """Never give out one of these ids, or a lower one."""
        numbers = [int(key[1:]) for key in used if key[1:].isdecimal()]
        self.db.run(
            "INSERT INTO meta VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = max(value + 0, excluded.value + 0)",
            *(f"last {self.name}", max(numbers, default=0)),
        )


def _conditions(equal: dict[str, Any]) -> str:
    return " AND ".join(f'"{column}" IS ?' for column in equal) or "1"
