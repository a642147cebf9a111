"""A copy of the database each day, and the way back to it."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.store.database import CORRUPT, Database
from reflection_guard.store.store import Store
from reflection_guard.text.dates import iso

KEPT = 3


def backups(store: Store) -> list[Path]:
    """Newest first, by the file's time."""
    return sorted(store.workspace.backups.glob("????-??-??.db"), key=os.path.getmtime, reverse=True)


def back_up(store: Store) -> Path | None:
    """Today's copy. A corrupt database raises, so it never displaces a good copy."""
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
    except StoreUnavailable as error:
        if CORRUPT in str(error):
            return
        raise
    raise GuardError("The database is sound, so it was left as it is.")


def restore(store: Store) -> tuple[Path, Path]:
    """Put the newest sound backup in place of a corrupt database. Returns it, and where that went."""
    require_corruption(store)
    store.db.close()
    database = store.workspace.database
    for backup in backups(store):
        draft = database.with_name(f"{database.name}.restoring")
        shutil.copy(backup, draft)
        candidate = Database(draft)
        try:
            candidate.check()
        except StoreUnavailable:
            draft.unlink()
            continue
        finally:
            candidate.close()
        aside = database.with_name(f"{database.name}.corrupt-{int(store.now())}")
        os.link(database, aside)  # the name is never free, or a running daemon would start an empty one
        for suffix in ("-wal", "-shm"):
            if (part := Path(f"{database}{suffix}")).exists():
                part.rename(f"{aside}{suffix}")
        draft.replace(database)
        return backup, aside
    raise GuardError(f"There is no sound backup in {store.workspace.backups}. Move {database} away to start anew.")
