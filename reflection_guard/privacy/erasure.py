"""Really erasing text: from the tables, the events, the queue, our files, and the database's free pages."""

import json
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from reflection_guard.records import Correction
from reflection_guard.store import mirror
from reflection_guard.store.backups import back_up
from reflection_guard.store.queue import lines_of
from reflection_guard.store.store import KINDS, REPLAYED, Changeable, Store
from reflection_guard.text.files import read_text, write_whole

GONE = "[forgotten]"
_FREE_TEXT = {"user", "assistant", "tools", "reasoning", "context", "triage_reason", "aliases", "quote", "plan"}
_FREE_TEXT |= {"asked", "stop", "allow", "draft", "previous", "result", "lesson"}
_FREE_TEXT |= {"project", "except_in", "session", "gate", "file"}


class TextFinder:
    """Texts to find in any letter case, also inside JSON."""

    def __init__(self, texts: list[str]) -> None:
        self.texts = texts
        spellings = {
            s for text in texts for s in (text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1])
        }
        ordered = sorted(filter(None, spellings), key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, ordered)) or "(?!)", re.IGNORECASE)

    def found(self, value: Any) -> bool:
        return bool(self.blanked(value) != value)

    def blanked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.blanked(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.blanked(item) for item in value]
        return self._pattern.sub(GONE, value) if isinstance(value, str) else value


def erase_record(store: Store, record: Changeable, who: str) -> None:
    kind = KINDS[type(record)]
    store.events.delete(kind=kind, subject=record.id)
    store.events.delete(kind="run", subject=record.id)
    store.remove(record, "forgotten", who)
    if isinstance(record, Correction):
        store.inbox.forget(record.exchange)
    if kind == "gate":
        store.firings.delete(gate=record.id)
        store.events.delete(kind=kind, subject=record.id)  # its name is made of the lesson's words
        store.note(kind, GONE, "forgotten", who)


def erase_traces(store: Store, finder: TextFinder, who: str) -> int:
    """Wherever else the text was copied to. Returns in how many places."""
    places = 0
    for kind in (*REPLAYED, "correction"):
        for record in store.table(kind).all():
            fields = record.model_dump(include=_FREE_TEXT)
            if finder.found(fields):
                places += 1
                store.save(type(record).model_validate(record.model_dump() | finder.blanked(fields)), "scrubbed", who)
    stale = set()
    for event in store.events.all():
        free = {
            key: value for key, value in (event.data or {}).items() if key in _FREE_TEXT | {"text", "source", "output"}
        }
        words = {"why": event.why} | ({"subject": event.subject} if event.kind == "project" else {})
        if finder.found([words, free]):
            places += 1
            store.events.put(event.but(**finder.blanked(words), data=event.data and event.data | finder.blanked(free)))
            stale.add((event.kind, event.subject))
    for kind, key in stale:  # so that the events still add up to the state
        if kind in REPLAYED and (record := store.table(kind).get(key)):
            store.note(kind, key, "scrubbed", who, data=record.model_dump(mode="json"))
    for project in filter(finder.found, store.paused()):
        store.remember(f"paused {project}", None)
    columns = {"calls": "args || said || ' ' || session || ' ' || ifnull(project, '')"}
    columns |= {"firings": "subject || ' ' || session", "reviews": "findings || snapshot"}
    for table, text in columns.items():
        places += _each_row(store, table, text, finder.found, f"DELETE FROM {table}")
    return places + _each_row(
        store,
        "inbox",
        "exchange",
        finder.found,
        "UPDATE inbox SET exchange = NULL, session = NULL, state = 'done', judge = 'forgotten'",
    )


def _each_row(store: Store, table: str, text: str, matches: Callable[[Any], bool], action: str) -> int:
    rows = [(row[0],) for row in store.db.stream(f"SELECT rowid, {text} FROM {table}") if matches(row[1])]
    store.db.run_many(f"{action} WHERE rowid = ?", rows)
    return len(rows)


def restart_builds(store: Store, who: str) -> None:
    """A running build has read what has just changed. Finding its proposal set back, it writes nothing."""
    for proposal in store.proposals.where(state="building"):
        store.save(proposal.but(state="approved"), "set back", who)


def rewrite_lines(file: Path, change: Callable[[Any], Any]) -> bool:
    """Each line as JSON, or as text if it is torn. Whether any changed."""

    def changed(line: str) -> str:
        try:
            value = json.loads(line)
        except (ValueError, RecursionError):
            return str(change(line))
        return line if (new := change(value)) == value else json.dumps(new) + "\n"

    before = list(lines_of(file))
    if (after := list(map(changed, before))) != before:
        write_whole(file, "".join(after))
    return after != before


def compact(store: Store) -> bool:
    """Empties the database's free pages and its log. False if a reader keeps the log from being emptied."""
    store.db.rows("VACUUM")
    return not store.db.value("PRAGMA wal_checkpoint(TRUNCATE)")


def _holds(file: Path, finder: TextFinder) -> bool:
    try:
        return finder.found(file.read_bytes().decode("utf-8", "replace"))
    except FileNotFoundError:
        return False


def erase_from_files(store: Store, finder: TextFinder, gates: list[str]) -> int:
    """After the transaction. Returns how many journals and names of projects held it."""
    workspace = store.workspace
    with workspace.lock("queue", wait=True):
        if store.queue.path.exists() and any(map(finder.found, lines_of(store.queue.path))):
            store.queue.take()
        for file in (*store.queue.taken(), store.queue.rejected):
            if any(map(finder.found, lines := list(lines_of(file)))):
                write_whole(file, "".join(line for line in lines if not finder.found(line)))
    for log in workspace.folder.glob(f"{workspace.log.name}*"):
        if finder.found(text := read_text(log)):
            log.write_text(finder.blanked(text), "utf-8")  # in place, since the daemon has it open
    for gate in gates:
        (workspace.gates / f"{gate}.toml").unlink(missing_ok=True)
    excused = TextFinder([*finder.texts, *map(json.dumps, gates)])
    for file in workspace.exceptions.glob("*.json"):
        if _holds(file, excused):
            file.unlink(missing_ok=True)
    drafts = [*workspace.folder.rglob(".draft-*"), *workspace.queue.parent.glob(".draft-*")]  # left by a crash
    for file in (*drafts, *workspace.gates.glob("*.toml")):
        if _holds(file, finder):
            file.unlink(missing_ok=True)
    journals = [file for file in workspace.sessions.glob("*.jsonl") if _holds(file, finder)]
    places = sum(rewrite_lines(file, finder.blanked) for file in journals) + store.projects.forget(finder.found)
    shutil.rmtree(workspace.plans, ignore_errors=True)
    (workspace.folder / ".mirrored").unlink(missing_ok=True)
    mirror.publish(store)
    return places


def replace_backups(store: Store) -> None:
    """They hold the text too. The folder stays, so that a second try after a crash makes the new one."""
    if store.workspace.backups.exists():
        for file in store.workspace.backups.iterdir():
            file.unlink(missing_ok=True)
        back_up(store)
