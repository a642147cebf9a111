"""Copies of what the store holds, as files: gates and plans to read, and a snapshot.

The snapshot keeps the block and the gates going while the daemon or the database is away. The gate files
are never read back, so editing one changes nothing.
"""

import json
from contextlib import suppress
from itertools import islice
from pathlib import Path

from reflection_guard.errors import StoreUnavailable
from reflection_guard.records import HotLesson
from reflection_guard.store import snapshot
from reflection_guard.store.showable import SHOWABLE
from reflection_guard.store.snapshot import HandlerOptions, Snapshot
from reflection_guard.store.store import Store
from reflection_guard.text.files import write_whole

_PER_SCOPE, _LISTED_PER_SCOPE = 20, 100


def leading(store: Store) -> list[HotLesson]:
    """The head of the hot list in each scope: all that a block can show before the next refresh."""
    clause = (
        "WHERE lesson IN (SELECT lesson FROM (SELECT lesson, row_number() OVER (PARTITION BY project, pinned,"
        " enforced_in, ends ORDER BY count DESC, last_seen DESC) AS place FROM hot_list WHERE pinned OR last_seen > ?)"
        " WHERE place <= ?) ORDER BY count DESC, last_seen DESC"
    )
    return list(islice(store.hot_list.select(clause, store.now() - store.decay, _PER_SCOPE), 5000))


def _take(store: Store) -> Snapshot:
    clause = (
        "WHERE lesson IN (SELECT lesson FROM (SELECT lesson, row_number() OVER (PARTITION BY project"
        f" ORDER BY pinned DESC, standing DESC, count DESC, last_seen DESC) AS place FROM ({SHOWABLE}) WHERE vetted)"
        " WHERE place <= ?) LIMIT 3000"
    )
    hot = leading(store)
    have = {lesson.lesson for lesson in hot}
    listed = [lesson for lesson in store.may_be_shown.select(clause, _LISTED_PER_SCOPE) if lesson.lesson not in have]
    options = HandlerOptions.model_validate(store.recall("checker") or {}).but(decay=store.decay)
    return Snapshot(hot=hot, listed=listed, gates=store.gates.all(), paused=store.paused(), options=options)


def current(store: Store) -> tuple[Snapshot, StoreUnavailable | None]:
    try:
        return Snapshot(hot=leading(store), gates=store.gates.all()), None
    except StoreUnavailable as error:
        return snapshot.last(store.workspace), error


def publish(store: Store) -> None:
    """Bring the files up to date. They are only copies, so a failure changes nothing else."""
    workspace = store.workspace
    with suppress(OSError, StoreUnavailable), workspace.lock("mirror", wait=True):
        marks = {kind: store.last_event(kind) for kind in ("gate", "proposal")}
        taken = _take(store)
        _write(workspace.snapshot, taken.model_dump_json())
        stamp = workspace.folder / ".mirrored"
        if stamp.exists() and stamp.read_text() == json.dumps(marks):
            return
        for gate in taken.gates:
            _write(workspace.gates / f"{gate.id}.toml", gate.source)
        for proposal in store.proposals.all():
            _write(workspace.plans / f"{proposal.id}.md", f"# {proposal.lesson}\n\n{proposal.plan}\n")
        write_whole(stamp, json.dumps(marks))


def _write(path: Path, text: str) -> None:
    if not path.exists() or path.read_bytes() != text.encode():
        write_whole(path, text)
