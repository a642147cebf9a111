"""The store has the tables, and is the one place where a lesson, proposal or gate changes."""

import json
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from reflection_guard.projects import Projects
from reflection_guard.records import (
    Breach,
    Call,
    Change,
    Correction,
    Event,
    Firing,
    HotLesson,
    Lesson,
    Proposal,
    ReplayedBreach,
    Review,
    StoredGate,
    Usage,
    in_scope,
)
from reflection_guard.store import snapshot
from reflection_guard.store.database import Database, R, Table
from reflection_guard.store.inbox import Inbox, Passages
from reflection_guard.store.queue import Queue
from reflection_guard.store.schema import INTO_THE_HOT_LIST, SHOWABLE
from reflection_guard.text.dates import DAY
from reflection_guard.text.redact import redact
from reflection_guard.workspace import Workspace

Changeable = Lesson | Proposal | StoredGate | Correction
C = TypeVar("C", Lesson, Proposal, StoredGate, Correction)

KINDS: dict[type, str] = {Lesson: "lesson", Proposal: "proposal", StoredGate: "gate", Correction: "correction"}
REPLAYED = ("lesson", "proposal", "gate")
MAX_CALLS = 5000


class Store:
    def __init__(
        self,
        workspace: Workspace,
        decay_days: float = 14,
        clock: Callable[[], float] = time.time,
        *,
        database: Path | None = None,
    ):
        workspace.prepare()
        self.workspace = workspace
        self.decay = decay_days * DAY
        self._clock = clock
        db = Database(database) if database else Database(workspace.database, had_contents=self._had_contents)
        self.db = db
        self.queue = Queue(workspace.queue)
        self.inbox = Inbox(db)
        self.passages = Passages(db)
        self.projects = Projects(workspace)
        self.tables: dict[str, Table[Any]] = {}
        self.may_be_shown = Table(db, f"({SHOWABLE})", HotLesson)
        self.corrections = self._table("corrections", Correction, "C")
        self.lessons = self._table("lessons", Lesson, "L")
        self.proposals = self._table("proposals", Proposal, "P")
        self.gates = self._table("gates", StoredGate)
        self.hot_list = Table(db, "hot_list", HotLesson)
        self.events = self._table("events", Event)
        self.calls = self._table("calls", Call)
        self.firings = self._table("firings", Firing)
        self.breaches = self._table("breaches", Breach, "B")
        self.replayed = self._table("replayed", ReplayedBreach)
        self.usage = self._table("usage", Usage)
        self.reviews = self._table("reviews", Review, "R")
        self._watching: list[Change] | None = None

    def _had_contents(self) -> bool:
        """A new database in place of a lost one would switch every gate off."""
        kept = snapshot.last(self.workspace)
        return bool(kept.gates or kept.lessons)

    def _table(self, name: str, shape: type[R], prefix: str = "") -> Table[R]:
        """Make a table that `export`, `import`, `forget` and `redact` all cover. Its record needs a `time`."""
        self.tables[name] = Table(self.db, name, shape, prefix)
        return self.tables[name]

    def now(self) -> float:
        return round(self._clock(), 3)

    def transaction(self, *, redoable: bool = False) -> AbstractContextManager[None]:
        return self.db.transaction(redoable=redoable)

    def table(self, kind: str) -> Table[Any]:
        return self.tables[f"{kind}s"]

    # Changes

    def save(self, record: C, what: str, who: str, why: str = "") -> C:
        """Store the record, with an event that holds the fields that changed."""
        kind = KINDS[type(record)]
        after = record.model_dump(mode="json")
        with self.transaction():
            old = self.table(kind).get(record.id)
            before = old.model_dump(mode="json") if old else None
            patch = {key: value for key, value in after.items() if before is None or before[key] != value}
            if patch:
                self.table(kind).put(record)
                self._changed(Change(kind=kind, id=record.id, before=before, after=after), what, who, why, patch)
        return record

    def remove(self, record: Changeable, what: str, who: str, why: str = "") -> None:
        kind = KINDS[type(record)]
        with self.transaction():
            self.table(kind).delete(id=record.id)
            change = Change(kind=kind, id=record.id, before=record.model_dump(mode="json"), after=None)
            self._changed(change, what, who, why, None)

    def _changed(self, change: Change, what: str, who: str, why: str, patch: dict[str, Any] | None) -> None:
        if change.kind == "correction":
            self.link(change.id, change.after["lessons"] if change.after else [])
            for lesson in {key for state in (change.before, change.after) if state for key in state["lessons"]}:
                self.refresh_hot_list(lesson)
            patch = {}  # the user's words are kept once, in their own table
        if what:
            self.note(change.kind, change.id, what, who, why, patch)
        if change.kind == "lesson":
            wider = {key for state in (change.before, change.after) if state for key in state["exception_to"]}
            for lesson in (change.id, *wider):
                self.refresh_hot_list(lesson)
        elif change.kind == "gate":
            for lesson in {state["lesson_id"] for state in (change.before, change.after) if state} - {None}:
                self.refresh_hot_list(lesson)
        if self._watching is not None:
            self._watching.append(change)

    def link(self, correction: str, lessons: list[str]) -> None:
        self.db.run("DELETE FROM evidence WHERE correction = ?", correction)
        self.db.run_many("INSERT OR IGNORE INTO evidence VALUES (?, ?)", ((one, correction) for one in lessons))

    def note(self, kind: str, subject: str, what: str, who: str, why: str = "", data: Any = None) -> None:
        self.db.run(
            "INSERT INTO events (time, who, kind, subject, what, why, data) VALUES (?, ?, ?, ?, ?, ?, ?)",
            *(self.now(), who, kind, subject, what, redact(why), json.dumps(data, ensure_ascii=False)),
        )

    @contextmanager
    def watched(self) -> Iterator[list[Change]]:
        """Open a transaction that lists its changes."""
        with self.transaction():
            self._watching = []
            try:
                yield self._watching
            finally:
                self._watching = None

    def refresh_hot_list(self, lesson: str | None = None) -> None:
        """Bring one lesson's row up to date, or all rows, which applies the decay."""
        with self.transaction():
            if lesson is None:
                self.db.run("DELETE FROM hot_list")
                self.db.run(INTO_THE_HOT_LIST, self.now() - self.decay)
            else:
                self.db.run("DELETE FROM hot_list WHERE lesson = ?", lesson)
                self.db.run(f"{INTO_THE_HOT_LIST} AND lesson = ?", self.now() - self.decay, lesson)

    def prune_calls(self, days: float) -> None:
        self.db.run(
            "DELETE FROM calls WHERE kept_at <= ? OR rowid <= (SELECT max(rowid) FROM calls) - ?",
            *(self.now() - days * DAY, MAX_CALLS),
        )

    # Questions

    def hottest(self) -> Iterator[HotLesson]:
        return self.hot_list.select("ORDER BY count DESC, last_seen DESC")

    def showable(self, only: Collection[str] | None = None) -> list[HotLesson]:
        """Return the active lessons, however old, as the block needs them."""
        if only is None:
            return list(self.may_be_shown.select(""))
        return list(self.may_be_shown.select("WHERE lesson IN (SELECT value FROM json_each(?))", json.dumps([*only])))

    def scopes(self) -> list[str]:
        query = "SELECT project FROM lessons UNION SELECT project FROM gates UNION SELECT project FROM proposals"
        return [row[0] for row in self.db.rows(query) if row[0]]

    def evidence(self, lesson: str, limit: int = -1) -> list[Correction]:
        """Return the corrections that count toward it, newest first."""
        clause = "WHERE id IN (SELECT correction FROM evidence WHERE lesson = ?) AND NOT dismissed"
        return list(self.corrections.select(f"{clause} ORDER BY time DESC, rowid DESC LIMIT ?", lesson, limit))

    def counted_corrections(self) -> Iterator[Correction]:
        return self.corrections.select("WHERE label = 'CORRECTION' AND NOT dismissed ORDER BY rowid")

    def lessons_changed_after(self, time: float) -> list[Lesson]:
        clause = "WHERE id IN (SELECT subject FROM events WHERE kind = 'lesson' AND time >= ?)"
        return list(self.lessons.select(f"{clause} ORDER BY count DESC, last_seen DESC", time))

    def lessons_with_exceptions(self) -> Iterator[Lesson]:
        return self.lessons.select("WHERE exception_to != '[]' AND state = 'active'")

    def exceptions_to(self, lesson: str) -> list[Lesson]:
        return [narrow for narrow in self.lessons_with_exceptions() if lesson in narrow.exception_to]

    def adopted(self) -> list[Lesson]:
        return list(self.lessons.select("WHERE file != '' ORDER BY rowid"))

    def paused(self) -> list[str]:
        """List the projects in which nothing is learnt. An empty name stands for all."""
        return list(self.recall_all("paused "))

    def is_paused(self, project: str | None) -> bool:
        return any(in_scope(s, project) or in_scope(s, self.projects.same_folder(project)) for s in self.paused())

    def resume(self, place: str, who: str) -> list[str]:
        """End each pause that covers the place, or with no place every pause. Returns their scopes."""
        ended = [scope for scope in self.paused() if not place or in_scope(scope, place)]
        for scope in ended:
            self.set_paused(scope, who, paused=False)
        return ended

    def set_paused(self, project: str, who: str, *, paused: bool) -> None:
        with self.transaction():
            self.remember(f"paused {project}", paused or None)
            self.note("project", project or "everywhere", "paused" if paused else "resumed", who, data={})

    def dismissed(self) -> list[Correction]:
        return list(self.corrections.select("WHERE dismissed"))

    def untriaged(self, limit: int) -> list[Lesson]:
        clause = "WHERE state = 'active' AND count > triaged_at_count ORDER BY count DESC, last_seen DESC"
        return list(self.lessons.select(f"{clause} LIMIT ?", limit))

    def last_event(self, kind: str) -> int:
        return int(self.db.value("SELECT max(seq) FROM events WHERE kind = ?", kind) or 0)

    def changed_since(self, kind: str, seq: int) -> list[str]:
        rows = self.db.rows("SELECT subject FROM events WHERE kind = ? AND seq > ?", kind, seq)
        return list(dict.fromkeys(row[0] for row in rows))

    def history(self, limit: int, *, steps: bool = False) -> list[Event]:
        clause = "WHERE ? OR kind != 'run' ORDER BY seq DESC LIMIT ?"
        return list(self.events.select(clause, steps, limit))[::-1]

    def calls_today(self, column: str, value: str, *, except_for: Collection[str] = ()) -> int:
        """Count today's calls to models that have this value, but not those made for one of these purposes."""
        start = self.now() // DAY * DAY
        query = f'SELECT purpose FROM usage WHERE time >= ? AND time < ? AND "{column}" = ?'
        return sum(row[0] not in except_for for row in self.db.rows(query, start, start + DAY, value))

    def answers_since(self, provider: str, start: float) -> int:
        query = "SELECT count(*) FROM usage WHERE time >= ? AND provider = ? AND model != ''"
        return int(self.db.value(query, start, provider))

    def run_totals(self) -> dict[str, float]:
        """Sum over the events that end a run of the reflection loop."""
        parts = {
            "runs": "count(*)",
            "first": "total(json_extract(data, '$.passed') AND json_extract(data, '$.attempts') = 1)",
            **{
                name: f"total(json_extract(data, '$.{name}'))"
                for name in ("passed", "attempts", "tokens", "cost", "first_tokens", "first_cost")
            },
        }
        query = f"SELECT {', '.join(parts.values())} FROM events WHERE kind = 'run' AND what = 'stopped'"
        return dict(zip(parts, self.db.rows(f"{query} AND json_extract(data, '$.attempts') > 0")[0], strict=True))

    def replay_differences(self) -> list[str]:
        """Name the records whose events don't add up to what is stored."""
        differences = []
        with self.transaction():
            for kind in REPLAYED:
                state: dict[str, dict[str, Any]] = {}
                for event in self.events.select("WHERE kind = ? ORDER BY seq", kind):
                    if event.data is None:
                        state.pop(event.subject, None)
                    else:
                        state.setdefault(event.subject, {}).update(event.data)
                live = {record.id: record.model_dump(mode="json") for record in self.table(kind).all()}
                # An earlier release's events lack the fields that were added since.
                fields = self.table(kind).shape.model_fields.items()
                added = {name: field.default for name, field in fields if not field.is_required()}
                state = {key: added | values for key, values in state.items()}
                differences += [f"{kind} {key}" for key in live | state if live.get(key) != state.get(key)]
        return differences

    # Small facts

    def recall(self, key: str) -> Any:
        return json.loads(self.db.value("SELECT value FROM meta WHERE key = ?", key) or "null")

    def recall_all(self, prefix: str) -> dict[str, Any]:
        rows = self.db.rows("SELECT key, value FROM meta WHERE key >= ? AND key < ?", prefix, prefix + "\uffff")
        return {key.removeprefix(prefix): json.loads(value) for key, value in rows}

    def remember(self, key: str, value: Any) -> None:
        if value is None:
            self.db.run("DELETE FROM meta WHERE key = ?", key)
        else:
            self.db.run("INSERT OR REPLACE INTO meta VALUES (?, ?)", key, json.dumps(value, ensure_ascii=False))
