"""One walk goes over all stored text, in the tables and our files. Erasing and redacting each bring a rewriter."""

import json
import os
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, cast

from reflection_guard.errors import GuardError
from reflection_guard.store import copies
from reflection_guard.store.store import REPLAYED, Store
from reflection_guard.text.files import write_whole

Row = dict[str, Any]


class Rewriter(ABC):
    """A rewriter says what becomes of each piece of text. Where it may return None, that removes the piece."""

    @abstractmethod
    def value(self, value: Any, key: str = "") -> Any:
        """Rewrite a string or any JSON value. `key` is the column or field that holds it."""

    @abstractmethod
    def copy(self, file: Path, text: str) -> str | None:
        """Rewrite a file that we could do without, such as the copy of a gate or of a plan."""

    def row(self, table: str, texts: Row) -> Row | None:
        return {column: self.value(text, column) for column, text in texts.items()}

    def queued(self, record: Any) -> Any | None:
        return self.value(record)


def rewrite_tables(store: Store, rewriter: Rewriter, who: str, what: str) -> list[tuple[str, Row]]:
    """Return each row that changed, as it was before, with its table. `what` goes into the events."""
    with store.transaction(), store.db.connected() as connection:
        changed = _rewrite_rows(store, connection, rewriter)
        subjects = [(table[:-1], row.get("id")) for table, row in changed]
        subjects += [(row["kind"], row["subject"]) for table, row in changed if table == "events"]
        for kind, key in dict.fromkeys(subjects):
            record = store.table(kind).get(key) if kind in REPLAYED else None
            if record:  # so that the events still add up to the state, and the daemon and Discord follow
                store.note(kind, record.id, what, who, data=record.model_dump(mode="json"))
        store.refresh_hot_list()
    return [(table, row) for table, row in changed if table != "hot_list"]


def rewrite_backup(store: Store, file: Path, rewriter: Rewriter) -> bool:
    """Tell whether it changed. It is not migrated, so that the release that made it can still read it."""
    status = file.stat()
    try:
        with closing(sqlite3.connect(file)) as connection:
            connection.row_factory = sqlite3.Row
            connection.execute("PRAGMA secure_delete = ON")
            with connection:
                changed = _rewrite_rows(store, connection, rewriter)
            connection.execute("VACUUM")
    except (sqlite3.Error, ValueError) as error:
        raise GuardError(f"{file} can't be read") from error
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))  # backups are ordered by it
    return bool(changed)


def _rewrite_rows(store: Store, connection: sqlite3.Connection, rewriter: Rewriter) -> list[tuple[str, Row]]:
    columns = {table.name: (table.text_fields, table.json_fields) for table in (*store.tables.values(), store.hot_list)}
    columns["inbox"] = ({"exchange"}, {"exchange"})
    present = {row["name"] for row in connection.execute("SELECT name FROM sqlite_master")}
    changed = []
    for table in filter(present.__contains__, columns):
        text_columns, json_columns = columns[table]
        updates = []
        for row in map(dict, connection.execute(f"SELECT rowid AS row_number, * FROM {table}")):
            texts = {
                name: json.loads(row[name]) if name in json_columns else row[name]
                for name in text_columns
                if row.get(name)
            }
            after = _rewritten_event(store, row, texts, rewriter) if table == "events" else rewriter.row(table, texts)
            if after != texts:
                updates.append((row, after))
        for row, after in updates:
            _update(connection, table, row["row_number"], after, json_columns)
            changed.append((table, row))
    return changed


def _rewritten_event(store: Store, row: Row, texts: Row, rewriter: Rewriter) -> Row:
    """An event's subject is an id, unless it is a project. Its data has the fields of the record that changed."""
    after = texts | {name: rewriter.value(texts[name], name) for name in ("why", "data") if texts.get(name)}
    if row["kind"] == "project":
        after["subject"] = rewriter.value(row["subject"], "project")
    if row["kind"] in REPLAYED and texts.get("data"):
        codes = texts["data"].keys() - store.table(row["kind"]).text_fields
        after["data"] |= {name: texts["data"][name] for name in codes}
    return after


def _update(connection: sqlite3.Connection, table: str, number: int, cells: Row | None, as_json: set[str]) -> None:
    if cells is None:
        connection.execute(f"DELETE FROM {table} WHERE rowid = ?", (number,))
        return
    for name, value in cells.items():
        if name in as_json and (value is not None or table != "inbox"):
            value = json.dumps(value, ensure_ascii=False)
        connection.execute(f'UPDATE {table} SET "{name}" = ? WHERE rowid = ?', (value, number))


def rewrite_files(store: Store, rewriter: Rewriter) -> int:
    """Return how many files changed. The copies of what the tables hold are then written anew."""
    workspace = store.workspace
    with workspace.lock("queue", wait=True):
        queued = [*store.queue.take(), store.queue.rejected]
        count = sum(_rewrite(file, _each_line(rewriter.queued)) for file in queued)
    count += sum(_rewrite(file, _each_line(rewriter.value)) for file in workspace.sessions.glob("*"))
    drafts = [*workspace.folder.rglob(".draft-*"), *workspace.queue.parent.glob(".draft-*")]  # left by a crash
    spare = [*drafts, *workspace.gates.glob("*.toml"), *workspace.plans.glob("*.md")]
    count += sum(_rewrite(file, rewriter.copy) for file in spare)
    for log in workspace.folder.glob(f"{workspace.log.name}*"):
        before = log.read_text("utf-8", "replace")
        after = rewriter.value(before)
        if after != before:
            log.write_text(after, "utf-8")  # in place, since the daemon has it open
            count += 1
    (workspace.folder / ".mirrored").unlink(missing_ok=True)
    copies.publish(store)
    return count


def _rewrite(file: Path, change: Callable[[Path, str], str | None]) -> bool:
    try:
        before = file.read_text("utf-8-sig", "replace")
    except FileNotFoundError:
        return False
    after = change(file, before)
    if after is None:
        file.unlink(missing_ok=True)
    elif after != before:
        write_whole(file, after)
    return after != before


def _each_line(change: Callable[[Any], Any]) -> Callable[[Path, str], str]:
    """Make a change for a file of JSON lines. A line that is torn is taken as text."""

    def changed(line: str) -> str | None:
        try:
            before = json.loads(line)
        except (ValueError, RecursionError):
            return cast(str | None, change(line))
        after = change(before)
        if after == before:
            return line
        return None if after is None else json.dumps(after)

    return lambda file, text: "\n".join(line for line in map(changed, text.split("\n")) if line is not None)


def compact(store: Store) -> bool:
    """Empty the database's free pages and its log. Return False if a reader keeps the log from being emptied."""
    store.db.rows("VACUUM")
    return not store.db.value("PRAGMA wal_checkpoint(TRUNCATE)")
