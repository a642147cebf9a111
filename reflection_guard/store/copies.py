"""These are the copies of what the store holds: gates and plans to read, the snapshot, and a backup of each day.

The snapshot keeps the block and the gates going while the daemon or the database is away. The gate files are never
read back, so editing one changes nothing. `restore` goes back to a backup, and adds what the snapshot has kept since.
"""

import json
import os
import shutil
import sqlite3
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from reflection_guard.errors import GuardError, StoreCorrupt, StoreUnavailable
from reflection_guard.records import HotLesson, Lesson
from reflection_guard.store import snapshot
from reflection_guard.store.database import Database
from reflection_guard.store.schema import SHOWABLE
from reflection_guard.store.snapshot import HandlerOptions, Snapshot
from reflection_guard.store.store import Store
from reflection_guard.text.dates import DAY, iso, minute
from reflection_guard.text.files import read_text, write_whole

_PER_SCOPE = 20
_LISTED_PER_SCOPE = 100
KEPT = 3


def leading(store: Store) -> list[HotLesson]:
    """Return the lessons of each scope that may be among the top three before the next refresh."""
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


def backups(store: Store) -> list[Path]:
    """List the backups, newest first by the file's time."""
    return sorted(store.workspace.backups.glob("????-??-??.db"), key=os.path.getmtime, reverse=True)


def back_up(store: Store) -> Path | None:
    """Make today's copy. A corrupt database raises, so it never displaces a good copy."""
    target = store.workspace.backups / f"{iso(store.now())[:10]}.db"
    if target.exists() or not (store.inbox.total() or store.events.count()):
        return None
    store.db.check()
    target.parent.mkdir(exist_ok=True, mode=0o700)
    draft = target.with_suffix(f".{os.getpid()}.draft")
    try:
        draft.touch(0o600)
        with store.db.connected() as connection, closing(sqlite3.connect(draft)) as copy:
            connection.backup(copy)
            copy.execute("PRAGMA secure_delete = ON")
            copy.execute("DELETE FROM calls")  # they must not outlive their period here
            copy.commit()
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    for old in backups(store)[KEPT:]:
        old.unlink()
    return target


def require_corruption(store: Store) -> None:
    try:
        store.db.check()
    except StoreCorrupt:
        return
    raise GuardError("The database is sound, so it was left as it is.")


class Restored(NamedTuple):
    backup: Path | None
    corrupt: Path
    recovered: list[str]  # the gates and lessons that came from the snapshot
    lost: list[str]  # sentences for the owner


def restore(store: Store, who: str) -> Restored:
    """Put the newest sound backup, or else an empty database, in place of a corrupt one."""
    require_corruption(store)
    store.db.close()
    database = store.workspace.database
    # It is made whole under another name, since whoever opens the database writes the snapshot anew from it.
    draft = database.with_name(f"{database.name}.restoring")
    backup = next((one for one in backups(store) if _copy_if_sound(one, draft)), None)
    if not backup:
        draft.unlink(missing_ok=True)
    restored = Store(store.workspace, store.decay / DAY, store.now, database=draft)
    with closing(restored.db), restored.transaction():
        kept = snapshot.last(store.workspace)
        lost = _name_the_lost(restored, kept, backup)
        recovered = _recover(restored, kept, who)
    aside = database.with_name(f"{database.name}.corrupt-{int(store.now())}")
    os.link(database, aside)  # the name is never free, or a running daemon would start an empty one
    for suffix in ("-wal", "-shm"):
        with suppress(FileNotFoundError):
            os.rename(f"{database}{suffix}", f"{aside}{suffix}")
    draft.replace(database)
    return Restored(backup, aside, recovered, lost)


def _copy_if_sound(backup: Path, draft: Path) -> bool:
    shutil.copy(backup, draft)
    with closing(Database(draft)) as candidate, suppress(StoreUnavailable):
        candidate.check()
        return True
    return False


def _plans(store: Store) -> dict[str, str]:
    """Give the lesson of each proposal whose plan was copied to a file, by the proposal's id."""
    files = sorted(store.workspace.plans.glob("P*.md"))
    return {file.stem: read_text(file).partition("\n")[0].removeprefix("# ") for file in files}


def _name_the_lost(store: Store, kept: Snapshot, backup: Path | None) -> list[str]:
    since = f"since {minute(backup.stat().st_mtime)}" if backup else "so far, as there is no sound backup"
    lost = [
        f"Lost: the corrections, candidates, decisions, reviews and firings {since}, and lessons that were "
        "not being shown. `learn` can find the corrections again in the host's transcripts."
    ]
    built = {gate.proposal for gate in kept.gates}
    for key, text in _plans(store).items():
        if key not in built and not store.proposals.get(key):
            lost.append(f'Lost: the proposal {key}, for "{text}".')
    shown = {lesson.lesson for lesson in kept.lessons} | {gate.lesson_id for gate in kept.gates}
    for lesson in store.lessons.where(state="active") if kept.lessons or kept.gates else ():
        if lesson.count and lesson.id not in shown:
            lost.append(f"{lesson.id} is back, though it was not being shown. `lessons drop {lesson.id}` withdraws it.")
    names = {gate.id for gate in kept.gates}
    for gate in store.gates.all() if names else ():
        if gate.id not in names:
            lost.append(f"The gate {gate.id} is back, though it had been removed. `gates off {gate.id}` ends it.")
    for file in sorted(store.workspace.gates.glob("*.toml")) if not names else ():
        if not store.gates.get(file.stem):
            lost.append(f"Lost with the snapshot: the gate {file.stem}. Read {file}, and `gates add` it.")
    return lost


def _recover(store: Store, kept: Snapshot, who: str) -> list[str]:
    """Store what the snapshot has and the backup lacks, or has in an older form."""
    plans = _plans(store)
    lessons = {shown.lesson: _lesson_from(store, shown) for shown in kept.lessons}
    gates = []
    for gate in kept.gates:
        proposal = store.proposals.get(gate.proposal)
        if proposal:
            store.save(proposal.but(state="built", gate=gate.id), "restored", who)
        # An earlier release's snapshot leaves out a lesson that has a gate.
        has_lesson = gate.lesson_id in lessons or store.lessons.get(gate.lesson_id)
        gates.append(gate.but(proposal=proposal and proposal.id, lesson_id=gate.lesson_id if has_lesson else None))
    store.lessons.skip_past([*lessons, *(gate.lesson_id or "" for gate in kept.gates)])
    store.proposals.skip_past(plans)
    for scope in set(kept.paused) - set(store.paused()):
        store.set_paused(scope, who, paused=True)
    changed = [store.save(one, "restored", who).id for one in lessons.values() if one != store.lessons.get(one.id)]
    return changed + [store.save(gate, "restored", who).id for gate in gates if gate != store.gates.get(gate.id)]


def _lesson_from(store: Store, shown: HotLesson) -> Lesson:
    fields = shown.model_dump(include=set(Lesson.model_fields)) | {"state": "active"}
    older = store.lessons.get(shown.lesson)
    if older:
        return older.but(**fields)
    # Its corrections are lost, and with them the example calls that a proposal would need.
    return Lesson(id=shown.lesson, first_seen=shown.last_seen, triaged_at_count=shown.count, **fields)
