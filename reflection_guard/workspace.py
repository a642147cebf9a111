"""A workspace knows where our files are."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_config_path, user_data_path

from reflection_guard.errors import GuardError
from reflection_guard.text.files import read_text, write_whole

_IGNORED = ("/reflection-guard.db*", "/reflection-guard/", "/reflection-guard-v2/", "/reflection-plugin/")


class Workspace:
    def __init__(self, root: Path | str) -> None:
        self.root = Path(root).expanduser().resolve()
        data = self.root / "data"
        self.database = data / "reflection-guard.db"
        self.queue = data / "reflection-plugin" / "classification-queue.jsonl"
        self.classifier_prompt = data / "reflection-plugin" / "classifier-prompt-v1.md"
        self.triage_prompt = data / "reflection-guard-v2" / "triage-prompt.md"
        self.folder = data / "reflection-guard"
        self.gates = self.folder / "gates"
        self.plans = self.folder / "plans"
        self.backups = self.folder / "backups"
        self.locks = self.folder / "locks"
        self.log = self.folder / "daemon.log"
        self.snapshot = self.folder / "snapshot.json"
        self.sessions = self.folder / "sessions"
        self.exceptions = self.folder / "exceptions"
        self.forgetting = self.folder / "forgetting"
        self.timers = self.folder / "timers"
        self.projects = self.folder / "projects.json"
        # A socket's path holds about 100 bytes, and must not depend on variables that differ
        # between a gateway started as a service and the user's terminal.
        digest = hashlib.sha256(os.fsencode(self.root)).hexdigest()[:16]
        self.socket = Path(f"/tmp/reflection-guard-{os.getuid()}/{digest}.sock")

    def prepare(self) -> None:
        """Make our folders, for the user alone and out of git's sight."""
        try:
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            for folder in (self.folder, self.queue.parent, self.locks):
                folder.mkdir(exist_ok=True, mode=0o700)
        except OSError as error:
            raise GuardError(f"Can't use {self.root} as the workspace: {error.strerror}.") from error
        with suppress(OSError):  # a full or read-only disk is reported where it matters
            for folder in (self.folder, self.queue.parent):
                if folder.stat().st_mode & 0o077:
                    folder.chmod(0o700)
            ignore = self.folder.parent / ".gitignore"
            # A file that we make hides itself too; one of the user's stays visible.
            lines = read_text(ignore).splitlines() if ignore.exists() else ["/.gitignore"]
            if missing := [entry for entry in _IGNORED if entry not in lines]:
                mode = ignore.stat().st_mode & 0o777 if ignore.exists() else 0o600
                write_whole(ignore, "\n".join([*lines, *missing, ""]), mode)

    def remove_what_is_empty(self) -> None:
        """Undo `prepare`, once our data is gone."""
        ignore = self.folder.parent / ".gitignore"
        with suppress(OSError, GuardError):
            self.queue.parent.rmdir()
            if read_text(ignore).splitlines() == ["/.gitignore", *_IGNORED]:
                ignore.unlink()
            self.folder.parent.rmdir()

    @contextmanager
    def lock(self, name: str, *, wait: bool = False, shared: bool = False) -> Iterator[bool]:
        """Yield whether we hold the lock. The system frees it when its holder dies."""
        handle = os.open(self.locks / name, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            try:
                fcntl.flock(handle, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
                held = True
            except BlockingIOError:
                held = False
            yield held
        finally:
            os.close(handle)


def config_folder() -> Path:
    return user_config_path("reflection-guard")


def data_folder() -> Path:
    return user_data_path("reflection-guard")


def _note() -> Path:
    return config_folder() / "installed-workspace"


def installed_workspace() -> Workspace | None:
    """Give the workspace that the first `install` chose, which every later host shares."""
    return Workspace(read_text(_note()).strip("\n")) if _note().is_file() else None


def remember(workspace: Workspace) -> None:
    write_whole(_note(), f"{workspace.root}\n")
