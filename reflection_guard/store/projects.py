"""The names of projects, from which a path can be erased."""

import json
from collections.abc import Callable

from reflection_guard.projects import registry
from reflection_guard.text.files import write_whole


class StoredProjects(registry.Projects):
    def forget(self, holds: Callable[[object], bool]) -> int:
        """From memory as well as the file, or the next new project would write them back."""
        with self._workspace.lock("projects", wait=True):
            self._load()
            kept = {mark: name for mark, name in self._names.items() if not holds([mark, name])}
            if gone := len(self._names) - len(kept):
                write_whole(self._workspace.projects, json.dumps(kept, indent=1))
            self._names, self._cache = kept, {}
        return gone
