"""This module tells which project a folder belongs to. It reads git's files, and never starts git.

A project is named after the folder in which we first saw its repository. The names are kept in one file.
"""

import hashlib
import json
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from reflection_guard.records import in_scope
from reflection_guard.text.files import write_whole
from reflection_guard.workspace import Workspace

REMOTE = "remote "  # starts the digest of a remote's address
_REMOTE = re.compile(r'^\s*\[remote "([^"\n]+)"\][^\[]*?^\s*url\s*=\s*"?([^"\n]+)', re.MULTILINE | re.IGNORECASE)
_ADDRESS = re.compile(r"(?:[\w+]+://(?:[^/]*@)?([^/:]+)(?::\d+)?/|(?:[^/@]+@)?([^/:]+):)(.+)")
_REST = r"(?P<rest>/.*)?"
# Where tools put worktrees. These name the repository's own folder.
_BESIDE = [
    re.compile(rf"(?P<home>.+?)/(?:\.claude/worktrees|\.worktrees|\.conductor|\.trees)/[^/]+{_REST}"),
    re.compile(rf"(?P<home>.+?[^/.])[.-]worktrees/[^/]+{_REST}"),
    re.compile(rf"(?P<home>(?:/[^/]+){{3,}}?)/worktrees/[^/]+{_REST}"),
]
# These give only its name.
_ELSEWHERE = [
    re.compile(rf"(?P<home>.+/\.codex/worktrees)/[^/]+/(?P<name>[^/]+){_REST}"),
    re.compile(
        r"(?P<home>.+/(?:conductor/workspaces|\.cursor/worktrees|\.claude-worktrees|\.superset/worktrees)"
        rf"|(?:/root|/(?:home|Users)/[^/]+)/\.?worktrees)/(?P<name>[^/]+)(?:/[^/]+{_REST})?"
    ),
]
_FRESH_FOR = 2.0  # seconds
_MOST_CACHED = 2000  # folders


class Checkout(NamedTuple):
    root: str
    git: str  # its own git folder, which has its HEAD
    common: str  # the one that its worktrees share

    @property
    def main(self) -> str:
        """This is the repository's first checkout, or a bare one's own folder."""
        return os.path.dirname(self.common) if os.path.basename(self.common) in (".git", ".bare") else self.common


def read_or_empty(*parts: str, limit: int = 200_000) -> str:
    with suppress(OSError, ValueError), open(os.path.join(*parts), encoding="utf-8-sig", errors="replace") as file:
        return file.read(limit).strip()
    return ""


def checkout_of(folder: str, *, even_home: bool = False) -> Checkout | None:
    """A home folder under git holds dotfiles, and makes no project of all that lies in it."""
    home = "" if even_home else os.path.realpath(os.path.expanduser("~"))
    while folder not in ("/", "", home):
        if os.path.isdir(git := os.path.join(folder, ".git")):
            return Checkout(folder, git, git)
        if (pointer := read_or_empty(git) if os.path.isfile(git) else "").startswith("gitdir:"):
            git = os.path.normpath(os.path.join(folder, pointer.removeprefix("gitdir:").strip()))
            # After its repository has moved, a worktree points at nothing, but the path still says whose it was.
            is_a_worktree = os.path.basename(os.path.dirname(git)) == "worktrees"
            shared = read_or_empty(git, "commondir") or ("../.." if is_a_worktree else "")
            return Checkout(folder, git, os.path.normpath(os.path.join(git, shared)))
        folder = os.path.dirname(folder)
    return None


def repository_id(checkout: Checkout) -> str | None:
    """Identify it by a file that git writes once. That survives a move, and no other repository has it."""
    for name in ("description", "info/exclude"):
        with suppress(OSError):
            status = os.stat(os.path.join(checkout.common, name))
            return f"born {status.st_ino} {status.st_mtime_ns}"
    return None


def remote_of(checkout: Checkout) -> str | None:
    """Give its remote as a folder, or as a digest of the address, which may hold a token. ssh and https agree."""
    remotes = {name: url.strip() for name, url in _REMOTE.findall(read_or_empty(checkout.common, "config"))}
    url = remotes.get("origin") or next(iter(remotes.values()), "")
    if not url:
        return None
    if not url.startswith("file://") and (address := _ADDRESS.fullmatch(url)):
        path = address[3].strip("/").removesuffix(".git")
        return REMOTE + hashlib.sha256(f"{address[1] or address[2]}/{path}".lower().encode()).hexdigest()[:24]
    return os.path.realpath(os.path.join(checkout.main, url.removeprefix("file://"))).removesuffix("/.git")


class Guess(NamedTuple):
    project: str
    rest: str
    name: str | None  # the repository's name, if `project` is only the folder that held its worktrees


def guess_project(folder: str) -> Guess | None:
    for layout in _ELSEWHERE:
        if found := layout.fullmatch(folder):
            return Guess(f"{found['home']}/{found['name']}", found["rest"] or "", found["name"])
    for layout in _BESIDE:
        if found := layout.fullmatch(folder):
            return Guess(found["home"], found["rest"] or "", None)
    return None


class Place(NamedTuple):
    project: str
    folder: str  # the same folder in the project's first checkout


class Projects:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._names: dict[str, str] = {}  # by a checkout's folder, its repository's id or its remote
        self._cache: dict[str, tuple[float, Place]] = {}
        self._expected: set[str] = set()
        self.discoveries = 0

    def of(self, folder: str | None) -> str | None:
        """A folder outside git is its own project, and so is a name."""
        return self.locate(folder).project if folder else folder

    def same_folder(self, folder: str | None) -> str | None:
        """Name a subfolder of any worktree or clone as it is called in the project's first checkout."""
        return self.locate(folder).folder if folder else folder

    def branch(self, folder: str) -> str | None:
        """Read the branch, never from the cache: the call before may have changed it."""
        checkout = checkout_of(os.path.realpath(folder), even_home=True) if folder.startswith("/") else None
        head = read_or_empty(checkout.git, "HEAD") if checkout else ""
        return head.removeprefix("ref: refs/heads/") if head.startswith("ref: refs/heads/") else None

    def is_only_a_path(self, folder: str, name: str) -> bool | None:
        if not folder.startswith("/"):
            return None
        if checkout := checkout_of(os.path.realpath(folder), even_home=True):
            packed = read_or_empty(checkout.common, "packed-refs", limit=2_000_000)
            if os.path.isfile(f"{checkout.common}/refs/heads/{name}") or f" refs/heads/{name}\n" in f"{packed}\n":
                return False
        return True if os.path.lexists(os.path.join(folder, name)) else None

    def text(self, path: str) -> str:
        return read_or_empty(path, limit=2_000_000) if os.path.isfile(path) else ""

    def locate(self, folder: str) -> Place:
        cached = self._cache.get(folder)
        now = time.monotonic()
        if not cached or now - cached[0] > _FRESH_FOR:
            if len(self._cache) >= _MOST_CACHED:
                self._cache = {}
            cached = self._cache[folder] = (now, self._locate(folder))
        return cached[1]

    def has_moved_out(self, scope: str) -> bool:
        """Tell whether a stored scope is named after a folder that another repository now has."""
        now = self.locate(scope).project
        return any(
            f"{scope}/".startswith(f"{name}/") and name != now == self._names.get(name) for name in self._names.values()
        )

    def expect(self, folders: Iterable[str]) -> None:
        """Note the folders of some history. A repository among them is the home of lost worktrees with its name."""
        self._expected |= {self.locate(folder).project for folder in folders if not guess_project(folder)}
        self._cache = {}

    def remotes(self, scopes: Iterable[str]) -> dict[str, str]:
        """Give the name of each of these scopes' projects by its remote, which another machine can look for."""
        self._load()
        projects = {self.locate(scope).project for scope in scopes}
        found = {}
        for mark, name in self._names.items():
            checkout = checkout_of(mark) if mark.startswith("/") else None
            remote = remote_of(checkout) if checkout and checkout.root == mark else None
            if name in projects and (remote or mark.startswith(REMOTE)):
                found[remote or mark] = name
        return found

    def names_here(self, remotes: dict[str, str]) -> dict[str, str]:
        """Translate another machine's names of projects. One that has no clone here yet gets a name that is free."""
        self._load()
        for folder in (*self._names, *remotes, *remotes.values(), os.getcwd()):
            if os.path.isdir(folder):
                self._locate(folder)  # notes its remote
        names = {theirs: self._names[remote] for remote, theirs in remotes.items() if remote in self._names}
        for theirs in set(remotes.values()) - names.keys():
            free = (name for name in _numbered(theirs) if not (name in self._names.values() or os.path.exists(name)))
            names[theirs] = next(free)
        return names

    def await_clones(self, remotes: dict[str, str]) -> None:
        """Keep these names for the clones of these remotes, wherever they turn up."""
        with self._workspace.lock("projects", wait=True):
            self._load()
            self._keep(remotes | {name: name for name in remotes.values()} | self._names)
        self._cache = {}

    def is_lost(self, scope: str) -> bool:
        """Tell whether the scope's folder is gone, and neither a remote nor another checkout leads to it."""
        if not scope.startswith("/") or os.path.isdir(scope):
            return False
        self._load()
        leads = (mark for mark, name in self._names.items() if in_scope(name, scope))
        return not any(mark.startswith(REMOTE) or os.path.isdir(mark) for mark in leads)

    def _keep(self, names: dict[str, str]) -> None:
        if names != self._names:
            self._names = names
            self.discoveries += 1
            write_whole(self._workspace.projects, json.dumps(names, indent=1))

    def forget(self, holds: Callable[[object], bool]) -> int:
        """Erase names from memory as well as from the file, or the next new project would write them back."""
        with self._workspace.lock("projects", wait=True):
            self._load()
            kept = {mark: name for mark, name in self._names.items() if not holds([mark, name])}
            if gone := len(self._names) - len(kept):
                write_whole(self._workspace.projects, json.dumps(kept, indent=1))
            self._names = kept
            self._cache = {}
        return gone

    def _locate(self, folder: str) -> Place:
        if not folder.startswith("/") or "\0" in folder:
            return Place(folder, folder)
        real = os.path.realpath(folder)
        checkout = checkout_of(real)
        if checkout and os.path.isdir(real):
            return _place_in(self._name(checkout), checkout.root, real)
        if os.path.isdir(real):
            return Place(folder, folder)
        self._load()
        homes = [root for root in self._names if root.startswith("/") and f"{real}/".startswith(f"{root}/")]
        home = max(homes, key=len, default=None)
        guess = guess_project(folder)
        if guess and not (home and len(home) > len(guess.project)):
            return self._guessed(guess)
        if home:
            return _place_in(self._names[home], home, real)
        return _place_in(self._name(checkout), checkout.root, real) if checkout else Place(folder, folder)

    def _guessed(self, guess: Guess) -> Place:
        if guess.name is None:
            project = self.locate(guess.project).project
        else:
            known = {*self._names.values(), *self._expected}
            namesakes = {name for name in known if os.path.basename(name) == guess.name}
            project = namesakes.pop() if len(namesakes) == 1 else guess.project
        return Place(project, project + guess.rest)

    def _name(self, checkout: Checkout) -> str:
        identity = repository_id(checkout)
        remote = remote_of(checkout)
        marks = [mark for mark in (identity, remote, checkout.main, checkout.root) if mark]
        own_marks = [mark for mark in marks if mark != remote]
        if all(mark in self._names for mark in marks) and len({self._names[mark] for mark in own_marks}) == 1:
            return self._names[checkout.root]
        source = checkout_of(remote) if remote and remote.startswith("/") else None
        if source and source.root == remote and remote not in self._names and remote_of(source) != checkout.main:
            self._name(source)  # a clone of a folder on this machine
        with suppress(OSError), self._workspace.lock("projects", wait=True):
            self._load()
            name = self._names.get(identity or "") or self._names.get(remote or "") or self._new_name(checkout, remote)
            known = self._names | dict.fromkeys(own_marks, name)
            self._keep(({remote: name} if remote else {}) | known)
        return self._names.get(checkout.root, checkout.main)

    def _new_name(self, checkout: Checkout, remote: str | None) -> str:
        """Name it after its folder, unless a repository that has moved out or has another remote has that name."""
        if not os.path.isdir(checkout.common):
            return self._names.get(checkout.main, checkout.main)
        taken = {
            name
            for mark, name in self._names.items()
            if mark != name and (mark.startswith("/") or (remote and mark.startswith(REMOTE)))
        }
        return next(name for name in _numbered(checkout.main) if name not in taken)

    def _load(self) -> None:
        with suppress(OSError, ValueError, TypeError):
            self._names = self._names | json.loads(self._workspace.projects.read_bytes())


def _place_in(project: str, root: str, folder: str) -> Place:
    return Place(project, project + folder[len(root) :])


def _numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name} ({number})" for number in count(2))
