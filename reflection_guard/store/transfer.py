"""This is the export's format. Marks tell a record again on another machine, where its id differs."""

import csv
import hashlib
import json
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TextIO

from reflection_guard.errors import GuardError
from reflection_guard.records import Correction, Lesson, Proposal, Record, StoredGate, parse
from reflection_guard.store.database import Table
from reflection_guard.store.store import Changeable, Store
from reflection_guard.text.clean import printable

FORMAT = 3
_FORGOTTEN = "forgotten "
_FACTS = ("last ", "post ", "told ", "paused ", _FORGOTTEN)


class InboxRow(Record):
    id: str
    time: float
    state: str
    exchange: str | None
    session: str | None = None
    host: str = ""
    judge: str = ""
    opening: int | None = None


class _Header(Record):
    remotes: dict[str, str] = {}


class _End(Record):
    end: dict[str, dict[str, Any]]


@dataclass
class Export:
    rows: dict[str, list[Any]]  # by table
    remotes: dict[str, str] = field(default_factory=dict)  # the project of each, as the other machine names it
    facts: dict[str, Any] = field(default_factory=dict)


def tables(store: Store) -> dict[str, Table[Any]]:
    return store.tables | {"inbox": Table(store.db, "inbox", InboxRow)}


def table_named(store: Store, name: str) -> Table[Any]:
    if name not in store.tables:
        raise GuardError(f"There is no table {name!r}. Choose from: {', '.join(store.tables)}.")
    return store.tables[name]


def write(store: Store, out: TextIO) -> None:
    """Write one moment's state, whatever the daemon writes meanwhile. The last line proves that none is missing."""
    print(json.dumps({"reflection-guard": FORMAT, "remotes": store.projects.remotes(store.scopes())}), file=out)
    with store.db.connected() as connection:
        connection.execute("BEGIN")
        try:
            for name, table in tables(store).items():
                for row in table.select():
                    print(json.dumps({"table": name, "row": row.model_dump(mode="json")}), file=out)
            print(json.dumps({"end": {prefix: store.recall_all(prefix) for prefix in _FACTS}}), file=out)
        finally:
            connection.execute("ROLLBACK")


def read(store: Store, lines: Iterable[tuple[str, Any]]) -> Export:
    """Read an export of any release. `lines` has each value with its place in the file."""
    shapes = {name: table.shape for name, table in tables(store).items()}
    export = Export({name: [] for name in shapes})
    ended = False
    for number, (place, line) in enumerate(lines):
        try:
            if number == 0:
                export.remotes = _header(line).remotes
            elif "end" in line:
                ended = True
                for prefix, facts in parse(_End, line).end.items():
                    export.facts |= {prefix + key: value for key, value in facts.items()}
            else:
                export.rows[line["table"]].append(_storable(parse(shapes[line["table"]], line["row"])))
        except (LookupError, TypeError) as error:
            raise GuardError(f"{place}: not a line of an export. Nothing was imported.") from error
        except GuardError as error:
            raise GuardError(f"{place}: {str(error).rstrip('.')}. Nothing was imported.") from error
    if not ended:
        raise GuardError("The export is cut short: its last line is missing. Nothing was imported.")
    return export


def _storable(record: Record) -> Record:
    for name, value in record:
        if isinstance(value, float) and not math.isfinite(value):
            raise GuardError(f"{name}: {value} is no number that can be stored")
    if isinstance(record, StoredGate | Proposal) and "/" in record.id:  # its copy is a file with that name
        raise GuardError("id: it can't hold a slash")
    return record


def _header(line: Any) -> _Header:
    version = line.get("reflection-guard") if isinstance(line, dict) else None
    if version is None:
        raise GuardError("not an export of reflection-guard. For conversations, use `learn`.")
    if version > FORMAT:
        raise GuardError("the export is from a newer version. Upgrade this one.")
    return parse(_Header, line)


def write_csv(table: Table[Any], out: TextIO) -> None:
    """Write a table in which no cell is a formula."""
    # Every text is quoted, so that a spreadsheet that splits on semicolons finds no new cell in one.
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(table.shape.model_fields)
    writer.writerows(map(_cell, record.model_dump(mode="json").values()) for record in table.select())


def _cell(value: Any) -> Any:
    if isinstance(value, dict | list):
        value = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@＝＋－＠")) or text.startswith(("\t", "\n")) else text


def is_start_of(table: Table[Any] | None) -> Callable[[str], bool]:
    """Make the test for the start of a whole export, or of this table's CSV, which had fewer columns once."""
    columns = ",".join(f'"{name}"' for name in list(table.shape.model_fields)[:5]) if table else ""
    return lambda text: text.startswith(columns or '{"reflection-guard": ')


def marks(record: Changeable) -> set[str]:
    """Give the marks of a record. Two records that share one are the same, even if one was reworded or moved."""
    if isinstance(record, Correction):
        return {_mark("correction", record.exchange)}
    if isinstance(record, Lesson):
        wordings = [" ".join(text.casefold().rstrip(".!").split()) for text in (record.text, *record.aliases)]
        return {_mark("lesson", text, where) for text in wordings for where in (record.project, record.first_seen)}
    if isinstance(record, Proposal):
        return {_mark("proposal", record.time, record.kind, record.lesson)}
    unnumbered = re.sub(r"(-\d+)+$", "", record.id)  # an import numbers a name that is taken
    return {_mark("gate", unnumbered, record.time), _mark("rule", record.source.split(), record.project)}


def row_mark(table: str, time: float) -> str:
    """Give the mark of a row that only records a moment, such as a call or a firing."""
    return _mark(table, time)


def minute_mark(session: str, time: float) -> str:
    """Give the mark by which a replay knows a turn of a transcript, whose times differ a little from a live call's."""
    return _mark("minute", session, int(time // 60))


def _mark(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


def mark_forgotten(store: Store, forgotten: Iterable[str]) -> None:
    """Keep the marks of what was erased, so that no import brings it back."""
    for mark in forgotten:
        store.remember(_FORGOTTEN + mark, True)


def forgotten_marks(store: Store) -> set[str]:
    return set(store.recall_all(_FORGOTTEN))
