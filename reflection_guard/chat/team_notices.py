"""This module finds the repositories whose shared gates the owner has not trusted. The hot path only names a folder."""

import hashlib
from collections import deque
from pathlib import Path
from typing import NamedTuple

from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.records import TURN_MARK
from reflection_guard.sharing import offering, team
from reflection_guard.store.store import Store
from reflection_guard.text.clean import counted

_MOST_PROJECTS = 100


class News(NamedTuple):
    key: str  # the same for as long as the gates are
    project: str
    text: str


class _Seen(NamedTuple):
    root: Path
    stamp: object
    news: News | None


class TeamNotices:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._news: list[News] = []
        self._visited: deque[str] = deque(maxlen=_MOST_PROJECTS)
        self._seen: dict[str, _Seen] = {}  # by project
        self._as_of = 0

    def news(self, folder: str | None) -> list[News]:
        """The handler's thread calls it. What is in this folder is known after the next update."""
        if folder:
            self._visited.append(folder)
        return self._news

    def update(self) -> None:
        store = self._store
        roots: dict[str, Path] = {}
        latest = store.last_event("gate")
        if latest != self._as_of:
            roots = {project: seen.root for project, seen in self._seen.items()}
        folders = [self._visited.popleft() for _ in range(len(self._visited))]
        if folders:
            # The hot path names a project's first checkout, but the turn may have been in another.
            folders += [call.project for call in store.calls.latest(5, tool=TURN_MARK) if call.project]
        for folder in folders:
            if root := team.root_of(folder):
                roots[store.projects.locate(str(root)).project] = root
        for project, root in roots.items():
            self._look(project, root, latest)
        self._seen = dict(list(self._seen.items())[-_MOST_PROJECTS:])
        self._as_of = latest
        self._news = [seen.news for seen in self._seen.values() if seen.news]

    def _look(self, project: str, root: Path, latest: int) -> None:
        seen = self._seen.pop(project, None)
        try:
            stats = {name: file.lstat() for name, file in team.listed(root).items()}
            stamp = (root, latest, [(name, stat.st_ctime_ns, stat.st_size) for name, stat in stats.items()])
            self._seen[project] = (
                seen if seen and seen.stamp == stamp else _Seen(root, stamp, self._read(project, root))
            )
        except StoreUnavailable:
            raise
        except (GuardError, OSError):  # `gates trust` names the fault
            return

    def _read(self, project: str, root: Path) -> News | None:
        """It quotes nothing from the files, which are a stranger's."""
        store = self._store
        shared = team.read_all(root)
        found = team.differences(store, project, shared)
        found = [one for one in found if one.trusted or not (one.gate and offering.was_offered(store, one.gate))]
        if not found:
            return None
        state = repr([project, [(one.name, one.gate and one.gate.model_dump(exclude_defaults=True)) for one in shared]])
        key = "shared " + hashlib.sha256(state.encode("utf-8", "replace")).hexdigest()[:12]
        how = "run `reflection-guard gates trust` in a terminal there."
        if team.trusted_in(store, project):
            text = f"This repository's shared gates have changed. What you trusted holds until you {how}"
        else:
            text = f"This repository has {counted(len(found), 'shared gate')}. None binds you until you {how}"
        return News(key, project, text)
