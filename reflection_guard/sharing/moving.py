"""Gates and lessons follow their project to another folder, on this machine or from another one."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from reflection_guard.records import in_scope
from reflection_guard.settings import Settings
from reflection_guard.store.database import R
from reflection_guard.store.store import KINDS, Changeable, Store
from reflection_guard.text.clean import counted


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
