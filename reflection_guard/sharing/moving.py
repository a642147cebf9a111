"""Gates and lessons follow their project: to another folder with `move`, and from another workspace with `import`.

Where both workspaces have a record, what was decided here stands.
"""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple, cast

from reflection_guard.records import Correction, Event, Lesson, Proposal, StoredGate, in_scope
from reflection_guard.settings import Settings
from reflection_guard.store import transfer
from reflection_guard.store.database import R
from reflection_guard.store.store import KINDS, REPLAYED, Changeable, Store
from reflection_guard.store.transfer import Export, marks, row_mark
from reflection_guard.text.clean import counted

_HOLDING = ("active", "candidate")
# These fields name other records, each of this kind.
_REFERENCES = dict.fromkeys(("lesson_id", "lessons", "replaced_by", "exception_to"), "lesson")
_REFERENCES |= {"gate": "gate", "proposal": "proposal"}


def _moved(path: str, folders: Mapping[str, str]) -> str:
    old = max((folder for folder in folders if in_scope(folder, path)), key=len, default=None)
    return folders[old] + path.removeprefix(old) if old else path


def _moved_within(text: str, folders: Mapping[str, str]) -> str:
    """Move each quoted path in a gate's text, such as its project or a glob."""
    return re.sub(r"""(?<=["'])/[^"'\n]*""", lambda path: _moved(path[0], folders), text)


def relocated(record: R, folders: Mapping[str, str]) -> R:
    """Give the record as it would be if each old folder had always been the new one."""
    changes: dict[str, Any] = {}
    for field, value in record:
        if field in ("project", "file") and value:
            changes[field] = _moved(value, folders)
        elif field == "except_in":
            changes[field] = [_moved(path, folders) for path in value]
        elif field in ("source", "draft", "previous"):
            changes[field] = _moved_within(value, folders)
    return record.but(**changes)


def move(store: Store, folders: Mapping[str, str], who: str) -> list[Changeable]:
    """Give all that belongs to each old folder to its new one, and return what moved."""
    moved = []
    with store.transaction():
        for kind in KINDS.values():
            for record in store.table(kind).all():
                after = relocated(record, folders)
                if after != record:
                    moved.append(store.save(after, "" if kind == "correction" else "moved", who))
        for scope in store.paused():
            if _moved(scope, folders) != scope:
                store.set_paused(scope, who, paused=False)
                store.set_paused(_moved(scope, folders), who, paused=True)
    return moved


def notices(store: Store, settings: Settings) -> list[str]:
    """Tell of each folder that is gone while it has live gates, which therefore hold nowhere."""
    if settings.token:  # the daemon may serve other machines, whose folders it can't see
        return []
    gates = list(store.gates.select("WHERE project != '' AND mode != 'off' ORDER BY rowid"))
    lost = set(filter(store.projects.is_lost, {gate.project or "" for gate in gates}))
    lines = []
    for folder in sorted(lost):
        if any(in_scope(other, folder) for other in lost - {folder}):
            continue
        names = [gate.id for gate in gates if in_scope(folder, gate.project)]
        lines.append(
            f"{folder} is not there, so {counted(len(names), 'gate')} can't hold: {', '.join(names)}. If the project "
            f"was moved or renamed, run `{shlex.join(['reflection-guard', 'move', folder])}` in its new folder. If it "
            "is gone for good, `gates off NAME` ends this notice."
        )
    return lines


class Imported(NamedTuple):
    added: Counter[str]  # by table
    gates: list[StoredGate]  # the live ones among them
    notes: list[str]


class _DryRun(Exception):
    """This undoes the transaction of a preview."""


def is_unused(store: Store) -> bool:
    had_records = any(store.events.count(kind=kind) or store.table(kind).count() for kind in KINDS.values())
    return not (had_records or store.inbox.total())


def gates_to_add(store: Store, export: Export) -> list[StoredGate]:
    """List the live gates that an import would add, as they would be stored."""
    gates = []
    with suppress(_DryRun), store.transaction():
        gates = _take_in(store, export, store.projects.names_here(export.remotes), "", with_gates=True).gates
        raise _DryRun
    return gates


def take_in(store: Store, export: Export, who: str, *, with_gates: bool) -> Imported:
    """Import all that is new, or nothing. Without the gates, a later import can still add them."""
    folders = store.projects.names_here(export.remotes)
    with store.transaction():
        imported = _take_in(store, export, folders, who, with_gates=with_gates)
        scopes = store.scopes()
        remotes = {remote: folders[theirs] for remote, theirs in export.remotes.items()}
        in_use = {remote: name for remote, name in remotes.items() if any(in_scope(name, one) for one in scopes)}
        store.projects.await_clones(in_use)
    return imported


def _take_in(store: Store, export: Export, folders: dict[str, str], who: str, *, with_gates: bool) -> Imported:
    if not (with_gates and is_unused(store)):
        return _Merge(store, export, folders, who).run(with_gates=with_gates)
    # An unused workspace becomes a copy, with the same ids and history.
    store.events.delete()
    for name, table in transfer.tables(store).items():
        table.add(export.rows[name])
    for correction in export.rows["corrections"]:
        store.link(correction.id, correction.lessons)
    for key, value in export.facts.items():
        store.remember(key, value)
    store.refresh_hot_list()
    move(store, folders, who)
    added = Counter({name: len(rows) for name, rows in export.rows.items()})
    return Imported(added, [gate for gate in store.gates.all() if gate.mode != "off"], [])


class _Merge:
    """A merge first gives each of their records an id here, or none if it stays out, and then stores the new ones."""

    def __init__(self, store: Store, export: Export, folders: dict[str, str], who: str) -> None:
        self._store = store
        self._who = who
        self._theirs = {name: [relocated(row, folders) for row in rows] for name, rows in export.rows.items()}
        self._forgotten = transfer.forgotten_marks(store)
        self._ours = {mark: record for record in self._our_records() for mark in marks(record)}
        self._ids: dict[tuple[str, str], str] = {}  # ours, by the kind and their id
        self._new: list[Changeable] = []  # still with their ids
        self._notes: list[str] = []

    def _our_records(self) -> Iterator[Changeable]:
        """A gate counts in each form that it has had here, also if it was removed since."""
        forms: dict[str, dict[str, Any]] = {}
        for event in self._store.events.where(kind="gate"):
            if event.data:
                forms.setdefault(event.subject, {}).update(event.data)
                yield StoredGate.model_validate(forms[event.subject])
        for kind in KINDS.values():
            # Of two with the same mark the last counts, which must be the one that holds.
            yield from sorted(self._store.table(kind).all(), key=lambda one: getattr(one, "state", "") in _HOLDING)

    def run(self, *, with_gates: bool) -> Imported:
        self._place_lessons()
        self._place_corrections()
        self._place_gates(with_gates)
        self._place_proposals()
        added = Counter(f"{KINDS[type(record)]}s" for record in self._new)
        self._add_their_history()
        stored = [self._store_new(record) for record in self._new]
        for name in self._store.tables.keys() - {*(f"{kind}s" for kind in KINDS.values()), "events", "reviews"}:
            added[name] = self._add_moments(name)
        # A turn that still waits is judged on the other machine.
        transfer.tables(self._store)["inbox"].add(row for row in self._theirs["inbox"] if row.state == "done")
        gates = [record for record in stored if isinstance(record, StoredGate) and record.mode != "off"]
        return Imported(+added, gates, self._notes)

    def _is_new(self, record: Changeable, its_marks: set[str]) -> bool:
        """Tell whether it was never here. If it is here, it gets the id that it has here."""
        known = [self._ours[mark] for mark in sorted(its_marks) if mark in self._ours]
        if known:
            ours = next((one for one in known if getattr(one, "state", "") in _HOLDING), known[0])
            self._ids[KINDS[type(record)], record.id] = ours.id
        return not (known or its_marks & self._forgotten)

    def _admit(self, record: Changeable, name: str | None = None) -> None:
        kind = KINDS[type(record)]
        self._ids[kind, record.id] = name or self._store.table(kind).next_id()
        self._new.append(record)

    def _was_forgotten(self, correction: Correction) -> bool:
        erased_turn = self._store.inbox.judge(correction.exchange) == "forgotten"
        return erased_turn or bool(marks(correction) & self._forgotten)

    def _lesson_here(self, theirs: str | None) -> Lesson | None:
        lesson = self._store.lessons.get(self._ids.get(("lesson", theirs or "")))
        while lesson and lesson.state == "merged":
            lesson = self._store.lessons.get(lesson.replaced_by)
        return lesson

    def _has_lost_its_lesson(self, record: Proposal | StoredGate) -> bool:
        if not record.lesson_id:
            return False
        ours = self._lesson_here(record.lesson_id)
        return ours.state not in _HOLDING if ours else ("lesson", record.lesson_id) not in self._ids

    def _place_lessons(self) -> None:
        evidence: dict[str, list[bool]] = {}
        for correction in self._theirs["corrections"]:
            for key in correction.lessons:
                evidence.setdefault(key, []).append(self._was_forgotten(correction))
        for lesson in self._theirs["lessons"]:
            # One that holds everywhere here covers theirs, and so does its withdrawal.
            is_new = self._is_new(lesson, marks(lesson) | marks(lesson.but(project=None)))
            if is_new and not all(evidence.get(lesson.id, [False])):
                self._admit(lesson)
            ours = self._lesson_here(lesson.id)
            if ours and ours.state == "candidate" and lesson.state == "active":
                self._store.save(ours.but(state="active", vouched_by=lesson.vouched_by), "imported", self._who)

    def _place_corrections(self) -> None:
        for correction in self._theirs["corrections"]:
            has_a_lesson = not correction.lessons or any(("lesson", key) in self._ids for key in correction.lessons)
            if self._is_new(correction, marks(correction)) and has_a_lesson and not self._was_forgotten(correction):
                self._admit(correction)
                self._count(correction)

    def _count(self, correction: Correction) -> None:
        """Count a new correction toward each lesson that was here before. A new lesson brings its own count."""
        for lesson in filter(None, map(self._lesson_here, correction.lessons)):
            if lesson.state in _HOLDING and not correction.dismissed:
                counted = lesson.but(count=lesson.count + 1, last_seen=max(lesson.last_seen, correction.time))
                self._store.save(counted, "imported", self._who)

    def _place_gates(self, with_gates: bool) -> None:
        taken = {gate.id for gate in self._ours.values() if isinstance(gate, StoredGate)}
        for gate in self._theirs["gates"]:
            if not self._is_new(gate, marks(gate)):
                ours = self._store.gates.get(self._ids.get(("gate", gate.id)))
                if ours and ours.source.split() != gate.source.split():
                    self._notes.append(f"The gate {ours.id} has another rule in the export. It stays as it is here.")
                continue
            lesson = self._lesson_here(gate.lesson_id)
            switched_off = lesson and self._store.gates.count(lesson_id=lesson.id, mode="off")
            if (with_gates or gate.mode == "off") and not (switched_off or self._has_lost_its_lesson(gate)):
                numbered = (f"{gate.id}-{number}" for number in count(2))
                name = next(one for one in numbered if one not in taken) if gate.id in taken else gate.id
                taken.add(name)
                self._admit(gate, name)

    def _place_proposals(self) -> None:
        for proposal in self._theirs["proposals"]:
            lesson = self._lesson_here(proposal.lesson_id)
            raised_here = lesson and self._store.proposals.count(lesson_id=lesson.id) and proposal.state != "built"
            lacks_its_gate = proposal.gate and ("gate", proposal.gate) not in self._ids
            stays_out = raised_here or lacks_its_gate or self._has_lost_its_lesson(proposal)
            if self._is_new(proposal, marks(proposal)) and not stays_out:
                # A build that went on here would make a gate that the owner has not been shown.
                self._admit(proposal.but(state="pending") if proposal.state in ("approved", "building") else proposal)

    def _translated(self, record: R) -> R:
        """Give the record with our ids in the fields that name other records."""
        changes: dict[str, Any] = {}
        for field, value in record:
            kind = _REFERENCES.get(field)
            if kind and isinstance(value, list):
                changes[field] = [self._ids[kind, key] for key in value if (kind, key) in self._ids]
            elif kind and value:
                changes[field] = self._ids.get((kind, value))
        return record.but(**changes)

    def _store_new(self, record: Changeable) -> Changeable:
        ours: Any = self._translated(record.but(id=self._ids[KINDS[type(record)], record.id]))
        return cast(Changeable, self._store.save(ours, "imported", self._who))

    def _add_their_history(self) -> None:
        """Keep who did what to each new record. The event of its import has the state, so these need none."""
        new = {(KINDS[type(record)], record.id) for record in self._new}
        numbers = count(max((event.seq for event in self._store.events.latest(1)), default=0) + 1)
        events: list[Event] = []
        for event in self._theirs["events"]:
            subject = ("proposal" if event.kind == "run" else event.kind, event.subject)
            if subject in new:
                data = {} if event.kind in REPLAYED else event.data
                events.append(event.but(seq=next(numbers), subject=self._ids[subject], data=data))
        self._store.events.add(events)

    def _add_moments(self, name: str) -> int:
        """Add the rows of a table that only records what happened, but none about a record that stays out."""
        table = self._store.tables[name]
        known = self._forgotten | {row_mark(name, row.time) for row in table.select()}
        rows = []
        for row in self._theirs[name]:
            about = [(kind, getattr(row, field, None)) for field, kind in _REFERENCES.items()]
            is_orphan = any(isinstance(key, str) and key and (kind, key) not in self._ids for kind, key in about)
            if not (is_orphan or row_mark(name, row.time) in known):
                rows.append(self._translated(row.but(id=table.next_id()) if table.prefix else row))
        table.add(rows)
        return len(rows)
