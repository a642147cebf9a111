"""This module erases a record, every trace of some text, or all that we keep."""

import json
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from reflection_guard.records import Correction
from reflection_guard.store import transfer, walk
from reflection_guard.store.backups import back_up
from reflection_guard.store.store import KINDS, Changeable, Store
from reflection_guard.workspace import Workspace, config_folder

GONE = "[forgotten]"
_BLANKED = ("corrections", "lessons", "proposals", "gates")  # in any other table, a row that holds the text goes
_OURS_AMONG_THE_SETTINGS = ("installed-workspace", "consent.json", "*-model.json", "last-good-*")
_RULES = ("text", "source")  # to blank a part of a lesson or a gate that stays would change what it asks for


class TextFinder:
    """A finder looks for texts in any letter case, also inside JSON."""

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


class _Eraser(walk.Rewriter):
    def __init__(self, finder: TextFinder) -> None:
        self._finder = finder

    def value(self, value: Any, key: str = "") -> Any:
        return self._finder.blanked(value)

    def copy(self, file: Path, text: str) -> str | None:
        return None if self._finder.found(text) else text

    def queued(self, record: Any) -> Any | None:
        return None if self._finder.found(record) else record

    def row(self, table: str, texts: walk.Row) -> walk.Row | None:
        if table in _BLANKED:
            return {column: text if column in _RULES else self.value(text) for column, text in texts.items()}
        # As JSON too, since the text may be the name of a tool's argument.
        if not self._finder.found([texts, json.dumps(texts.get("args", ""), ensure_ascii=False)]):
            return texts
        if table == "inbox":
            return {"exchange": None, "session": None, "state": "done", "judge": "forgotten"}
        return None


def erase_record(store: Store, record: Changeable, who: str) -> None:
    """Remove the record with its events, and with the rows that are about it, such as a gate's firings."""
    kind = KINDS[type(record)]
    transfer.mark_forgotten(store, transfer.marks(record))
    store.remove(record, "", who)
    store.events.delete(kind=kind, subject=record.id)
    store.events.delete(kind="run", subject=record.id)
    store.note(kind, GONE if kind == "gate" else record.id, "forgotten", who)  # a gate's name has the lesson's words
    if isinstance(record, Correction):
        store.inbox.forget(record.exchange)
    for table in store.tables.values():
        if table.name not in _BLANKED:
            for field in {kind, f"{kind}_id"} & table.shape.model_fields.keys():
                table.delete(**{field: record.id})


def erase_traces(store: Store, finder: TextFinder, who: str) -> int:
    """Erase the text wherever else in the tables it was copied to, and return in how many places."""
    changed = walk.rewrite_tables(store, _Eraser(finder), who, "scrubbed")
    removed = ((table, row) for table, row in changed if table not in (*_BLANKED, "events", "inbox"))
    transfer.mark_forgotten(store, {transfer.row_mark(table, row["time"]) for table, row in removed})
    calls = (row for table, row in changed if table in ("calls", "breaches"))
    transfer.mark_forgotten(store, {transfer.minute_mark(row["session"], row["time"]) for row in calls})
    for project in filter(finder.found, store.paused()):
        store.remember(f"paused {project}", None)
    return len(changed)


def restart_builds(store: Store, who: str) -> None:
    """A running build has read what has just changed. Finding its proposal set back, it writes nothing."""
    for proposal in store.proposals.where(state="building"):
        store.save(proposal.but(state="approved"), "set back", who)


def erase_from_files(store: Store, finder: TextFinder, gates: list[str]) -> int:
    """Erase it from our files, after the transaction. Return how many files and names of projects held it."""
    workspace = store.workspace
    for gate in gates:
        (workspace.gates / f"{gate}.toml").unlink(missing_ok=True)
    shutil.rmtree(workspace.plans, ignore_errors=True)
    in_an_exception = TextFinder([*finder.texts, *map(json.dumps, gates)])
    for file in workspace.exceptions.glob("*.json"):
        with suppress(FileNotFoundError):
            if in_an_exception.found(file.read_text("utf-8", "replace")):
                file.unlink()
    return walk.rewrite_files(store, _Eraser(finder)) + store.projects.forget(finder.found)


def replace_backups(store: Store) -> None:
    """The backups hold the text too. Their folder stays, so that a second try after a crash makes the new one."""
    if store.workspace.backups.exists():
        for file in store.workspace.backups.iterdir():
            file.unlink(missing_ok=True)
        back_up(store)


def all_our_files(workspaces: list[Workspace]) -> list[Path]:
    """List what we keep. A workspace may be a host's own folder, and what the owner wrote is not ours."""
    paths = [file for pattern in _OURS_AMONG_THE_SETTINGS for file in config_folder().glob(pattern)]
    for workspace in workspaces:
        paths += [*workspace.database.parent.glob(f"{workspace.database.name}*"), workspace.folder]
        paths += [file for file in workspace.queue.parent.glob("*") if file != workspace.classifier_prompt]
    return [path for path in paths if path.exists()]


def erase_everything(workspaces: list[Workspace]) -> list[Path]:
    """Erase all our files, and return them. Of a link, such as one into the owner's dotfiles, only the link goes."""
    paths = all_our_files(workspaces)
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    for workspace in workspaces:
        workspace.remove_what_is_empty()
    return paths
