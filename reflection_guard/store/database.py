"""This module has the connections, transactions and migrations. A file that isn't ours is never written to."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from reflection_guard.errors import StoreCorrupt, StoreUnavailable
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
