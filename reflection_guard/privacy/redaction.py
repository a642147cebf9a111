"""Redacts what was stored when fewer secrets were recognised. No gate's rule changes."""

import json
import os
import sqlite3
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from reflection_guard.errors import GuardError
from reflection_guard.gates.examples import misses
from reflection_guard.gates.format import Examples, Gate, load_gate
from reflection_guard.gates.writing import dump_gate
from reflection_guard.privacy.erasure import compact, restart_builds, rewrite_lines
from reflection_guard.store import mirror
from reflection_guard.store.backups import backups
from reflection_guard.store.store import REPLAYED, Store
from reflection_guard.text.files import read_text, write_whole
from reflection_guard.text.redact import names_a_secret, redact

# A backup is redacted without being migrated, so it may lack some.
_COLUMNS = {
    "corrections": "user asked assistant tools reasoning context triage_reason",
    "lessons": "text triage_reason aliases challenged",
    "hot_list": "text",
    "proposals": "lesson quote plan stop allow draft previous result",
    "gates": "source",
    "events": "why data",
    "calls": "args said",
    "firings": "subject",
    "inbox": "exchange",
    "reviews": "findings snapshot",
}
_JSON = {"tools", "aliases", "stop", "allow", "data", "args", "exchange", "findings", "snapshot"}
_GATES, _NAMES = {"source", "draft", "previous"}, {"id", "session", "project", "except_in", "exchange", "gate"}


class Redactor:
    """The same value always gets the same result, so the events still add up to what is stored."""

    def __init__(self) -> None:
        self.needed: list[Any] = []  # examples that a gate would get wrong without their secret

    def spare(self, gate: Gate, examples: Examples) -> None:
        plain = examples.model_dump()
        for side in ("stop", "allow"):
            for example in plain[side]:
                if (changed := self.value(example)) != example:
                    only_this = Examples.model_validate({side: [changed]})
                    self.needed += [example] if misses(gate, only_this.stop, only_this.allow) else []

    def value(self, value: Any, key: str = "", *, in_args: bool = False) -> Any:
        if isinstance(value, dict):
            inside = in_args or key == "args"
            return {redact(name): self.value(item, name, in_args=inside) for name, item in value.items()}
        if not in_args and key in _NAMES:
            return value
        if isinstance(value, list):
            spared = self.needed if key in ("stop", "allow") else []
            return [item if item in spared else self.value(item, in_args=in_args) for item in value]
        if not (isinstance(value, str) and value):
            return value
        if in_args:
            return "[REDACTED]" if names_a_secret(key) else redact(value)
        return self.gate(value) if key in _GATES else redact(value)

    def gate(self, source: str) -> str:
        try:
            gate = load_gate(source)
        except GuardError:
            return redact(source)
        examples = Examples.model_validate(self.value(gate.examples.model_dump()))
        changed = gate.but(message=redact(gate.message), examples=examples)
        return source if changed.model_dump() == gate.model_dump() else dump_gate(changed)

    def cell(self, text: str, column: str) -> str:
        if column not in _JSON:
            return str(self.value(text, column))
        before = json.loads(text)
        return text if (after := self.value(before, column)) == before else json.dumps(after, ensure_ascii=False)

    def tables(self, connection: sqlite3.Connection) -> list[tuple[str, int]]:
        """The rows that changed."""
        changed = []
        for table, columns in _COLUMNS.items():
            present = {row[1] for row in connection.execute(f"PRAGMA table_info({table})")}
            for column in present.intersection(columns.split()):
                for row, text in connection.execute(f'SELECT rowid, "{column}" FROM {table}').fetchall():
                    if text and (new := self.cell(text, column)) != text:
                        connection.execute(f'UPDATE {table} SET "{column}" = ? WHERE rowid = ?', (new, row))
                        changed.append((table, row))
        return list(dict.fromkeys(changed))

    def backup(self, file: Path) -> bool:
        status = file.stat()
        with closing(sqlite3.connect(file)) as connection:
            connection.execute("PRAGMA secure_delete = ON")
            with connection:
                changed = self.tables(connection)
            connection.execute("VACUUM")
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))  # backups are ordered by it
        return bool(changed)


def _redactor(store: Store) -> Redactor:
    redactor = Redactor()
    for stored in store.gates.all():
        with suppress(GuardError):
            redactor.spare(gate := load_gate(stored.source), gate.examples)
    for proposal in store.proposals.all():
        with suppress(GuardError):
            redactor.spare(load_gate(proposal.draft), Examples(stop=proposal.stop, allow=proposal.allow))
    return redactor


def redact_stored(store: Store, who: str) -> tuple[Counter[str], list[str]]:
    """How many of each kind of thing changed, and a line for each that may still hold a secret."""
    workspace, redactor = store.workspace, _redactor(store)
    with store.transaction(), store.db.connected() as connection:
        rows = [(table, row) for table, row in redactor.tables(connection) if table != "hot_list"]
        for table, row in rows:
            if table[:-1] in REPLAYED:  # so that the daemon, the copies and Discord follow
                key = store.db.value(f"SELECT id FROM {table} WHERE rowid = ?", row)
                store.note(table[:-1], key, "redacted", who, data={})
        if rows:
            restart_builds(store, who)
    counts = Counter("waiting turn" if table == "inbox" else table[:-1] for table, _ in rows)
    counts["file"] = _files(store, redactor)
    left = [
        f"The gate {gate.id} needs text that looks like a secret, so that was left. `forget` erases it with the gate."
        for gate in store.gates.all()
        if redact(gate.source) != gate.source
    ]
    for file in backups(store):
        try:
            counts["backup"] += redactor.backup(file)
        except (sqlite3.Error, ValueError):
            left.append(f"{file} can't be read, and may hold secrets. Delete it.")
    (workspace.folder / ".mirrored").unlink(missing_ok=True)
    mirror.publish(store)
    if not compact(store):
        left.append(
            "Another program is reading the database, so its log may hold secrets. Close it, and run this again."
        )
    return +counts, left


def _files(store: Store, redactor: Redactor) -> int:
    workspace, queue = store.workspace, store.queue
    with workspace.lock("queue", wait=True):
        lines = (*queue.take(), queue.rejected, *workspace.sessions.glob("*.jsonl"))
        count = sum(rewrite_lines(file, redactor.value) for file in lines)
    for file in (*workspace.gates.glob("*.toml"), *workspace.plans.glob("*.md")):
        change = redactor.gate if file.suffix == ".toml" else redact
        if (new := change(text := read_text(file))) != text:
            write_whole(file, new)
            count += 1
    for log in workspace.folder.glob(f"{workspace.log.name}*"):
        if (new := redact(text := read_text(log))) != text:
            log.write_text(new, "utf-8")  # in place, since the daemon has it open
            count += 1
    return count
