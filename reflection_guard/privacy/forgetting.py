"""`forget` erases a record, every trace of some text, or all that we keep, and sees that through after a crash."""

import json
import os
import re
import shutil
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.records import Correction, Lesson, Record, StoredGate, parse
from reflection_guard.store import transfer, walk
from reflection_guard.store.copies import back_up
from reflection_guard.store.store import KINDS, Changeable, Store
from reflection_guard.text.files import write_whole
from reflection_guard.text.own_words import own_words
from reflection_guard.workspace import Workspace, config_folder

GONE = "[forgotten]"
_BLANKED = ("corrections", "lessons", "proposals", "gates")  # in any other table, a row that holds the text goes
_OURS_AMONG_THE_SETTINGS = ("installed-workspace", "consent.json", "*-model.json", "last-good-*")
_RULES = ("text", "source")  # to blank a part of a lesson or a gate that stays would change what it asks for
IN_MEMORY = "memory"  # a lock that each process shares while it keeps sessions in memory
_SHORTEST = 4
_LONGEST_LIKELY_ID = 5
_DISTINCTIVE = 12  # a whole message such as "no" is in too many other places to hunt down


class TextFinder:
    """A finder looks for texts in any letter case, also inside JSON."""

    def __init__(self, texts: list[str]) -> None:
        self.texts = texts
        in_json = [json.dumps(text, ensure_ascii=escaped)[1:-1] for text in texts for escaped in (True, False)]
        ordered = sorted(filter(None, {*texts, *in_json}), key=len, reverse=True)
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


class Intent(Record):
    """An intent is what `forget` has set out to erase. Its file holds the text, so it goes last of all."""

    what: str
    who: str
    texts: list[str]
    gates: list[str]


def unfinished(workspace: Workspace) -> list[Path]:
    """List the files of the intents that are not carried out yet."""
    return sorted(workspace.forgetting.glob("*.json"))


def to_erase(store: Store, what: str) -> tuple[list[Changeable], TextFinder]:
    """Find what goes, by a lesson's, correction's or proposal's id, or else by a piece of text."""
    texts: list[str] = []
    corrections: list[Correction] = []
    lessons: list[Lesson] = []
    others: list[Changeable] = []
    kind = _kind_of_id(store, what)
    if kind == "correction":
        corrections = [store.corrections.need(what)]
    elif kind == "lesson":
        lessons = [store.lessons.need(what)]
    elif kind:
        others = [store.proposals.need(what)]
    elif len(what.strip()) < _SHORTEST:
        raise GuardError(f"Give an id such as L3 or C12, or at least {_SHORTEST} characters of the text.")
    else:
        texts = [what]
        finder = TextFinder(texts)
        corrections = [c for c in store.corrections.select() if finder.found(c.user)]
        lessons = [lesson for lesson in store.lessons.select() if finder.found(lesson.text)]
        others = [gate for gate in store.gates.select() if finder.found([gate.id, gate.source])]
    # A lesson goes with its last correction, since it is made of that correction's words.
    gone = {correction.id for correction in corrections}
    for key in {key for correction in corrections for key in correction.lessons}:
        if (lesson := store.lessons.get(key)) and all(c.id in gone for c in store.evidence(key)):
            lessons.append(lesson)
    for lesson in lessons:  # it grows as it is walked
        lessons += [old for old in store.lessons.where(replaced_by=lesson.id, state="merged") if old not in lessons]
        corrections += store.evidence(lesson.id) + [c for c in store.dismissed() if lesson.id in c.lessons]
        others += [*store.proposals.where(lesson_id=lesson.id), *store.gates.where(lesson_id=lesson.id)]
    said = [text for c in corrections for text in (c.user, own_words(c.user)[:900])]
    said += [text for lesson in lessons for text in (lesson.text, *lesson.aliases)]
    records = {(type(record), record.id): record for record in (*corrections, *lessons, *others)}
    return list(records.values()), TextFinder(texts + [text for text in said if len(text) >= _DISTINCTIVE])


def _kind_of_id(store: Store, what: str) -> str | None:
    """A password such as p12345 looks like an id. It is text if it is long and no record ever had that id."""
    if not re.fullmatch(r"(?i)[LCP]\d+", what):
        return None
    kind = {"L": "lesson", "C": "correction", "P": "proposal"}[what[0].upper()]
    return kind if len(what) <= _LONGEST_LIKELY_ID or int(what[1:]) <= store.table(kind).last_number() else None


def found(store: Store, what: str) -> list[Changeable]:
    """List the records to ask the owner about. An id that is gone is no error while its erasure is unfinished."""
    return [] if what.lower() in _begun(store) else to_erase(store, what)[0]


def _begun(store: Store) -> set[str]:
    begun = set()
    for file in unfinished(store.workspace):
        with suppress(FileNotFoundError):  # the daemon has just finished it
            begun.add(parse(Intent, file.read_bytes()).what.lower())
    return begun


def orphans(store: Store, what: str) -> list[str]:
    """List the lessons, gates and pauses that lose their project, since its path holds the text."""
    finder = TextFinder([what] if len(what.strip()) >= _SHORTEST else [])
    records: list[Lesson | StoredGate] = [*store.lessons.all(), *store.gates.all()]
    orphaned = [record.id for record in records if finder.found(record.project)]
    return [*orphaned, "a pause"] if finder.found(store.paused()) else orphaned


def corrupt_copies(store: Store) -> list[str]:
    """Return a line on each database that `restore` set aside, since nothing can be erased from one."""
    copies = store.workspace.database.parent.glob("reflection-guard.db.corrupt-*")
    return [f"{file} is a corrupt copy that may hold it too. Delete it." for file in copies]


def forget(store: Store, what: str, who: str) -> Counter[str]:
    """Erase it, and count what went of each kind. A running daemon has yet to do its part: see `wait`."""
    workspace = store.workspace
    with workspace.lock("forget", wait=True):
        begun = _begun(store)
        try:
            if what.lower() not in begun:
                records, finder = to_erase(store, what)
                gates = [record.id for record in records if isinstance(record, StoredGate)]
                intent = Intent(what=what, who=who, texts=finder.texts, gates=gates)
                write_whole(workspace.forgetting / f"{os.urandom(8).hex()}.json", intent.model_dump_json())
        finally:  # a mistyped id must not keep an earlier one from being finished
            files = unfinished(workspace)
            erased = Counter[str]()
            for file in files:
                erased += _erase(store, parse(Intent, file.read_bytes()), lambda finder: None)
            with workspace.lock(IN_MEMORY) as nobody_remembers:
                for file in files if nobody_remembers else ():
                    file.unlink()
    return erased or Counter(["unfinished trace"] * (what.lower() in begun))


def finish(store: Store, from_memory: Callable[[TextFinder], None]) -> None:
    """Do the daemon's part. If `forget` is still at work, that will tell the daemon when it is done."""
    with store.workspace.lock("forget") as ours:
        for file in unfinished(store.workspace) if ours else ():
            _erase(store, parse(Intent, file.read_bytes()), from_memory)
            file.unlink()


def wait(store: Store, seconds: float) -> bool:
    """Wait for the daemon, if there is one, and tell whether it has done its part."""
    deadline = time.monotonic() + seconds
    while unfinished(store.workspace) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not unfinished(store.workspace)


def _erase(store: Store, intent: Intent, from_memory: Callable[[TextFinder], None]) -> Counter[str]:
    """Carry out the intent. Doing so again does no harm."""
    from_memory(TextFinder(intent.texts))
    with store.transaction():
        records, finder = _still_there(store, intent)
        erased = _from_tables(store, records, finder, intent.who)
    gates = intent.gates + [record.id for record in records if isinstance(record, StoredGate)]
    erased["other trace"] += erase_from_files(store, finder, gates)
    from_memory(finder)  # a session may have been read back meanwhile
    emptied = walk.compact(store)
    replace_backups(store)
    if not emptied:
        raise GuardError(
            "Another program is reading the database, so its log may still hold the text. Close it, and forget "
            "the text again."
        )
    return erased


def _still_there(store: Store, intent: Intent) -> tuple[list[Changeable], TextFinder]:
    try:
        records, finder = to_erase(store, intent.what)
    except StoreUnavailable:
        raise
    except GuardError:  # its id has gone already
        return [], TextFinder(intent.texts)
    return records, TextFinder(intent.texts + finder.texts)


def _from_tables(store: Store, records: list[Changeable], finder: TextFinder, who: str) -> Counter[str]:
    keys = {record.id for record in records}
    for record in records:
        erase_record(store, record, who)
        for key in record.lessons if isinstance(record, Correction) and not record.dismissed else ():
            if key not in keys and (lesson := store.lessons.get(key)):
                store.save(lesson.but(count=max(1, lesson.count - 1)), "discounted", who, f"{record.id} was forgotten.")
    for review in store.reviews.all():
        if any(keys & {*finding.lessons, finding.gate} for finding in review.findings):
            store.reviews.delete(id=review.id)
    erased = Counter(KINDS[type(record)] for record in records)
    erased["other trace"] = erase_traces(store, finder, who)
    restart_builds(store, who)
    return erased
