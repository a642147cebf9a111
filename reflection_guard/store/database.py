"""A database has connections, transactions, migrations and tables of records. A file that isn't ours is left alone."""

import json
import os
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Generic, TypeVar, get_args, get_origin

from reflection_guard.errors import GuardError, StoreCorrupt, StoreUnavailable
from reflection_guard.records import Record
from reflection_guard.store import schema

_READ_ONLY = "is read-only. Give yourself write access to it and its folder"
_CORRUPT = "is corrupt. Run `reflection-guard restore` to go back to the latest daily backup"
_LOST = (
    "is empty or gone, though it had gates or lessons. Run `reflection-guard restore` to bring them back, "
    "or delete its whole folder to start afresh"
)
_TROUBLES = {
    sqlite3.SQLITE_BUSY: "is locked by another program. Close that program",
    sqlite3.SQLITE_LOCKED: "is locked by another program. Close that program",
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_CORRUPT: _CORRUPT,
    sqlite3.SQLITE_NOTADB: _CORRUPT,
    sqlite3.SQLITE_FULL: "can't grow: the disk is full. Free some space",
    sqlite3.SQLITE_IOERR: "can't be written: the disk is full or failing. Free some space",
    sqlite3.SQLITE_CANTOPEN: "can't be opened. Check that it is a file, and its permissions",
}
R = TypeVar("R", bound=Record)
# These fields are strings that hold an id or a code of ours, and never words that came from a conversation.
_CODES = frozenset(
    "id exchange lessons lesson_id proposal replaced_by exception_to digest kind what who decided_by on action tool "
    "judge host builder provider model purpose".split()
)


class Database:
    """Each thread has its own connection."""

    def __init__(self, path: Path, timeout: float = 5.0, had_contents: Callable[[], bool] = bool) -> None:
        self.path = path
        self._had_contents = had_contents
        self.timeout = timeout
        self._local = threading.local()

    def wait_at_most(self, seconds: float) -> None:
        """Set how long this thread waits for another's lock."""
        self.close()
        self._local.timeout = seconds

    def trouble(self, cause: str) -> StoreUnavailable:
        error = StoreCorrupt if cause in (_CORRUPT, _LOST) else StoreUnavailable
        return error(f"The database {self.path} {cause}.")

    @contextmanager
    def connected(self) -> Iterator[sqlite3.Connection]:
        try:
            yield self._connection()
        except sqlite3.Error as error:
            cause = _TROUBLES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
            if cause is None and "no such" not in str(error):
                raise
            if not self.in_transaction:
                self.close()
            raise self.trouble(cause or _CORRUPT) from error
        except OSError as error:
            if getattr(self._local, "connection", None):
                raise
            raise self.trouble(f"can't be opened: {error.strerror}. Check its permissions") from error

    @property
    def in_transaction(self) -> bool:
        return bool(getattr(self._local, "writing", False))

    def _connection(self) -> sqlite3.Connection:
        connection: sqlite3.Connection | None = getattr(self._local, "connection", None)
        if connection and (self.in_transaction or self._local.identity == self._identity()):
            return connection
        self.close()  # the file was replaced or removed
        if not self.path.exists():
            # Closing any descriptor of an open database drops its locks, so only ever create it.
            with suppress(FileExistsError):
                os.close(os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        timeout = getattr(self._local, "timeout", self.timeout)
        connection = sqlite3.connect(self.path, timeout=timeout, isolation_level=None)
        try:
            connection.row_factory = sqlite3.Row
            self._migrate(connection)
            connection.execute("PRAGMA secure_delete = ON")
        except BaseException:
            connection.close()
            raise
        self._local.connection = connection
        self._local.identity = self._identity()
        return connection

    def _identity(self) -> tuple[int, int] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mode

    def _version(self, connection: sqlite3.Connection) -> int:
        owner, version, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if owner != schema.APPLICATION_ID and (owner or version or tables):
            raise self.trouble("was made by another program. Move it away, or use another --workspace")
        if version > len(schema.MIGRATIONS):
            raise self.trouble("is from a newer version of reflection-guard. Upgrade this one")
        return int(version)

    def _migrate(self, connection: sqlite3.Connection) -> None:
        version = self._version(connection)
        if not version and self._had_contents() and not self._version(connection):  # another may just have made it
            raise self.trouble(_LOST)
        if version < len(schema.MIGRATIONS):
            connection.execute("BEGIN IMMEDIATE")
            for migration in schema.MIGRATIONS[self._version(connection) :]:
                for statement in migration.split(";"):
                    connection.execute(statement)
            connection.execute(f"PRAGMA application_id = {schema.APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {len(schema.MIGRATIONS)}")
            connection.execute("COMMIT")
        with suppress(sqlite3.OperationalError):  # whoever opens it next will try again
            connection.execute("PRAGMA journal_mode = WAL")

    @contextmanager
    def transaction(self, *, redoable: bool = False) -> Iterator[None]:
        """A transaction does all or nothing. One inside another is part of the outer.

        One that is `redoable` doesn't wait for the disk: a power cut may take it back, and it is then done again.
        """
        if self.in_transaction:
            yield
            return
        with self.connected() as connection:
            # By the mode, so that root respects it too.
            if not self._local.identity[1] & 0o200:
                raise self.trouble(_READ_ONLY)
            connection.execute(f"PRAGMA synchronous = {'NORMAL' if redoable else 'FULL'}")
            connection.execute("BEGIN IMMEDIATE")
            self._local.writing = True
            try:
                if connection.execute("PRAGMA user_version").fetchone()[0] != len(schema.MIGRATIONS):
                    self._version(connection)  # a newer release migrated it meanwhile
                yield
                connection.execute("COMMIT")
            except BaseException:
                with suppress(sqlite3.Error):
                    connection.execute("ROLLBACK")
                raise
            finally:
                self._local.writing = False

    def rows(self, sql: str, *values: Any) -> list[sqlite3.Row]:
        with self.connected() as connection:
            return connection.execute(sql, values).fetchall()

    def stream(self, sql: str, *values: Any) -> Iterator[sqlite3.Row]:
        with self.connected() as connection:
            yield from connection.execute(sql, values)

    def value(self, sql: str, *values: Any) -> Any:
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def run(self, sql: str, *values: Any) -> int:
        """Return the number of rows changed."""
        with self.transaction():
            return self._connection().execute(sql, values).rowcount

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self.transaction():
            self._connection().executemany(sql, rows)

    def check(self) -> None:
        """Raise unless the whole file is sound and can be written."""
        if self.value("PRAGMA quick_check(1)") != "ok":
            raise self.trouble(_CORRUPT)
        self.run("INSERT OR REPLACE INTO meta VALUES ('checked', hex(randomblob(4)))")

    def close(self) -> None:
        if connection := getattr(self._local, "connection", None):
            self._local.connection = None
            connection.close()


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
    """A table's columns are a record's fields."""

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
        self._into = f"INTO {name} ({self._columns}) VALUES ({', '.join('?' * len(types))})"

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
        noun = "breach" if self.name == "breaches" else self.name[:-1]
        listing = {"reviews": "review history", "breaches": "report"}.get(self.name, self.name)
        raise GuardError(f"There is no {noun} {key!r}. `reflection-guard {listing}` lists them.")

    def _named_like(self, typed: str) -> list[str]:
        part = typed.lower().removesuffix(".toml").replace(" ", "-")
        names = {row[0]: row[0].lower().replace(" ", "-") for row in self.db.rows(f"SELECT id FROM {self.name}")}
        whole = [name for name in names if names[name] == part]
        return whole or [name for name in names if part and part in names[name]]

    def put(self, record: R) -> None:
        """An update keeps the row's place in the order."""
        sets = ", ".join(f'"{field}" = excluded."{field}"' for field in self._fields[1:])
        self.db.run(f"INSERT {self._into} ON CONFLICT ({self._fields[0]}) DO UPDATE SET {sets}", *self._row(record))

    def add(self, records: Iterable[R]) -> None:
        """Add the records. Those that are there already stay as they are."""
        self.db.run_many(f"INSERT OR IGNORE {self._into}", map(self._row, records))

    def delete(self, **equal: Any) -> None:
        self.db.run(f"DELETE FROM {self.name} WHERE {_conditions(equal)}", *equal.values())

    def last_number(self) -> int:
        return int(self.db.value("SELECT value FROM meta WHERE key = ?", f"last {self.name}") or 0)

    def next_id(self) -> str:
        """Give a new id, never one that was used before, even if its record is gone."""
        key = f"last {self.name}"
        with self.db.transaction():
            self.db.run("INSERT INTO meta VALUES (?, 1) ON CONFLICT (key) DO UPDATE SET value = value + 1", key)
            return f"{self.prefix}{self.last_number()}"

    def skip_past(self, used: Iterable[str]) -> None:
        """Never give out one of these ids, or a lower one."""
        numbers = [int(key[1:]) for key in used if key[1:].isdecimal()]
        self.db.run(
            "INSERT INTO meta VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = max(value + 0, excluded.value + 0)",
            *(f"last {self.name}", max(numbers, default=0)),
        )


def _conditions(equal: dict[str, Any]) -> str:
    return " AND ".join(f'"{column}" IS ?' for column in equal) or "1"
