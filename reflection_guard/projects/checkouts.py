"""A checkout's own files say whose it is. For a worktree that is gone, its path may."""

import hashlib
import os
import re
from contextlib import suppress
from typing import NamedTuple

REMOTE = "remote "  # starts the digest of a remote's address
_REMOTE = re.compile(r'^\s*\[remote "([^"\n]+)"\][^\[]*?^\s*url\s*=\s*"?([^"\n]+)', re.MULTILINE | re.IGNORECASE)
_ADDRESS = re.compile(r"(?:[\w+]+://(?:[^/]*@)?([^/:]+)(?::\d+)?/|(?:[^/@]+@)?([^/:]+):)(.+)")


class Checkout(NamedTuple):
    root: str
    git: str  # its own git folder, which has its HEAD
    common: str  # the one that its worktrees share

    @property
    def main(self) -> str:
        """This is the repository's first checkout, or a bare one's own folder."""
        return os.path.dirname(self.common) if os.path.basename(self.common) in (".git", ".bare") else self.common


def read(*parts: str, limit: int = 200_000) -> str:
    with suppress(OSError, ValueError), open(os.path.join(*parts), encoding="utf-8-sig", errors="replace") as file:
        return file.read(limit).strip()
    return ""


def checkout_of(folder: str, *, even_home: bool = False) -> Checkout | None:
    """A home folder under git holds dotfiles, and makes no project of all that lies in it."""
    home = "" if even_home else os.path.realpath(os.path.expanduser("~"))
    while folder not in ("/", "", home):
        if os.path.isdir(git := os.path.join(folder, ".git")):
            return Checkout(folder, git, git)
        if (pointer := read(git) if os.path.isfile(git) else "").startswith("gitdir:"):
            git = os.path.normpath(os.path.join(folder, pointer.removeprefix("gitdir:").strip()))
            # After its repository has moved, a worktree points at nothing, but the path still says whose it was.
            shared = read(git, "commondir") or (
                "../.." if os.path.basename(os.path.dirname(git)) == "worktrees" else ""
            )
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


def remote(checkout: Checkout) -> str | None:
    """Give its remote as a folder, or as a digest of the address, which may hold a token. ssh and https agree."""
    remotes = {name: url.strip() for name, url in _REMOTE.findall(read(checkout.common, "config"))}
    url = remotes.get("origin") or next(iter(remotes.values()), "")
    if not url:
        return None
    if not url.startswith("file://") and (address := _ADDRESS.fullmatch(url)):
        path = address[3].strip("/").removesuffix(".git")
        return REMOTE + hashlib.sha256(f"{address[1] or address[2]}/{path}".lower().encode()).hexdigest()[:24]
    return os.path.realpath(os.path.join(checkout.main, url.removeprefix("file://"))).removesuffix("/.git")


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


class Guess(NamedTuple):
    project: str
    rest: str
    name: str | None  # the repository's name, if `project` is only the folder that held its worktrees


def guess(folder: str) -> Guess | None:
    for layout in _ELSEWHERE:
        if found := layout.fullmatch(folder):
            return Guess(f"{found['home']}/{found['name']}", found["rest"] or "", found["name"])
    for layout in _BESIDE:
        if found := layout.fullmatch(folder):
            return Guess(found["home"], found["rest"] or "", None)
    return None
