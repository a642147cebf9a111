"""This module works out what `forget` takes with it, and sees that through, also after a crash."""

import os
import re
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.privacy import erasure
from reflection_guard.privacy.erasure import TextFinder
from reflection_guard.records import Correction, Lesson, Record, StoredGate, parse
from reflection_guard.store import walk
from reflection_guard.store.store import KINDS, Changeable, Store
from reflection_guard.text.files import write_whole
from reflection_guard.text.own_words import own_words
from reflection_guard.workspace import Workspace

IN_MEMORY = "memory"  # a lock that each process shares while it keeps sessions in memory
_SHORTEST = 4
_LONGEST_LIKELY_ID = 5
_DISTINCTIVE = 12  # a whole message such as "no" is in too many other places to hunt down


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
    last = store.db.value("SELECT value FROM meta WHERE key = ?", f"last {store.table(kind).name}") or 0
    return kind if len(what) <= _LONGEST_LIKELY_ID or int(what[1:]) <= int(last) else None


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
    erased["other trace"] += erasure.erase_from_files(store, finder, gates)
    from_memory(finder)  # a session may have been read back meanwhile
    emptied = walk.compact(store)
    erasure.replace_backups(store)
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
        erasure.erase_record(store, record, who)
        for key in record.lessons if isinstance(record, Correction) and not record.dismissed else ():
            if key not in keys and (lesson := store.lessons.get(key)):
                store.save(lesson.but(count=max(1, lesson.count - 1)), "discounted", who, f"{record.id} was forgotten.")
    for review in store.reviews.all():
        if any(keys & {*finding.lessons, finding.gate} for finding in review.findings):
            store.reviews.delete(id=review.id)
    erased = Counter(KINDS[type(record)] for record in records)
    erased["other trace"] = erasure.erase_traces(store, finder, who)
    erasure.restart_builds(store, who)
    return erased
