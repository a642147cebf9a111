"""Everything as JSON Lines, and back into a new workspace."""

from collections.abc import Iterable, Iterator
from typing import Any

from reflection_guard.errors import GuardError
from reflection_guard.records import Record, parse
from reflection_guard.store.store import Store
from reflection_guard.store.table import Table

FORMAT = 2
TABLES = ("corrections", "lessons", "proposals", "gates", "events", "calls", "firings", "usage", "reviews")


class InboxRow(Record):
    id: str
    time: float
    state: str
    exchange: str | None
    session: str | None = None
    host: str = ""
    judge: str = ""
    opening: int | None = None


def table_named(store: Store, name: str) -> Table[Any]:
    if name not in TABLES:
        raise GuardError(f"There is no table {name!r}. Choose from: {', '.join(TABLES)}.")
    table: Table[Any] = getattr(store, name)
    return table


def export(store: Store) -> Iterator[dict[str, Any]]:
    """One moment's state, whatever the daemon writes meanwhile. The last line proves that none is missing."""
    with store.db.connected() as connection:
        connection.execute("BEGIN")
        try:
            yield {"reflection-guard": FORMAT}
            for name in TABLES:
                yield from (
                    {"table": name, "row": row.model_dump(mode="json")} for row in table_named(store, name).select()
                )
            yield from (
                {"table": "inbox", "row": row.model_dump()} for row in Table(store.db, "inbox", InboxRow).select()
            )
            yield {"end": {prefix: store.recall_all(prefix) for prefix in ("last ", "post ", "told ", "paused ")}}
        finally:
            connection.execute("ROLLBACK")


def import_all(store: Store, lines: Iterable[tuple[str, Any]]) -> int:
    """All of it or none. `lines` has each value with its place in the file."""
    count, ended = 0, False
    with store.transaction():
        if store.inbox.total() or any(table_named(store, name).count() for name in TABLES[:4]):
            raise GuardError("This workspace is not empty. Import into a new one, with --workspace.")
        store.events.delete()
        for number, (place, line) in enumerate(lines):
            try:
                if number == 0:
                    _check_header(line)
                elif "end" in line:
                    ended = True
                    for prefix, facts in line["end"].items():
                        for key, value in facts.items():
                            store.remember(prefix + key, value)
                else:
                    table = (
                        Table(store.db, "inbox", InboxRow)
                        if line["table"] == "inbox"
                        else table_named(store, line["table"])
                    )
                    table.add([record := parse(table.shape, line["row"])])
                    if line["table"] == "corrections":
                        store.link(record.id, line["row"]["lessons"])
                    count += 1
            except (LookupError, TypeError, AttributeError) as error:
                raise GuardError(f"{place}: not a line of an export. Nothing was imported.") from error
            except GuardError as error:
                raise type(error)(f"{place}: {error} Nothing was imported.") from error
        if not ended:
            raise GuardError("The export is cut short: its last line is missing. Nothing was imported.")
        store.refresh_hot_list()
    return count


def _check_header(line: Any) -> None:
    version = line.get("reflection-guard") if isinstance(line, dict) else None
    if version is None:
        raise GuardError("not an export of reflection-guard. For conversations, use `learn`.")
    if version > FORMAT:
        raise GuardError("the export is from a newer version. Upgrade this one.")
