"""Whether an assistant started the process that calls us. Such a session is not the owner's own typing."""

import os
from contextlib import suppress

import psutil

from reflection_guard.guarding.routes import Starter

_SHELLS = frozenset(("sh", "bash", "dash", "zsh", "ash", "fish", "env"))
_MOST = 500


class Lineage:
    """Only a process that has called this daemon as a host counts as an assistant."""

    def __init__(self) -> None:
        self._assistants: dict[psutil.Process, Starter] = {}  # equal by id and start time

    def note(self, pid: int, serves: Starter) -> None:
        with suppress(psutil.Error):
            self._note(psutil.Process(pid), serves)

    def _note(self, process: psutil.Process, serves: Starter) -> None:
        if process not in self._assistants and len(self._assistants) >= _MOST:
            self._assistants = {known: whom for known, whom in self._assistants.items() if known.is_running()}
        self._assistants[process] = serves

    def starter(self, pid: int, program: str) -> Starter | None:
        """Return who started the host above this hook's process, and note that host as an assistant in turn."""
        with suppress(psutil.Error, ValueError):
            process: psutil.Process | None = psutil.Process(pid)
            while process and process.name() in _SHELLS:
                process = process.parent()
            if process:
                above = [self._assistants.get(parent) for parent in process.parents()] if self._assistants else []
                starter: Starter | None = "anyone" if "anyone" in above else "owner" if "owner" in above else None
                words = [word for word in process.cmdline() if not word.startswith("-")][:2]  # as in `node --flag x.js`
                if any(program in os.path.basename(word).lower() for word in (process.name(), *words)):
                    self._note(process, starter or "owner")
                return starter
        return None
