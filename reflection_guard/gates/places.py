"""An act has a file, a folder and a branch. The engine is handed the facts of the disk, and reads nothing itself."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

from reflection_guard.gates import acts
from reflection_guard.gates.acts import Act
from reflection_guard.gates.paths import with_home
from reflection_guard.gates.shell.commands import Command, resolve

EVERY_BRANCH = "*"
_DETACHED = " "  # no branch can have this name
_SCRATCH = re.compile(r"/(?:private/)?(?:tmp|var/tmp|var/folders|dev)/|\$\{?TMP|.*/\.(?:git|\w+/(?:plans|projects))/")
_NEW_BRANCH = {"checkout": ("-b", "-B", "--orphan"), "switch": ("-c", "-C", "--create", "--orphan")}
# For a name that the disk doesn't settle: what no branch may be called, and what files usually are.
_LIKE_A_FILE = re.compile(
    r"^[./~]|[*?]|/$|/\.|(?:^|/)(?:[A-Z][a-z]+file|LICENSE|README)$"
    r"|^(?!(?:origin|upstream|feat|feature|fix|bugfix|hotfix|chore|release|dependabot|renovate)/)"
    r".*\.(?:py|[cm]?[jt]sx?|json|md|go|rs|rb|java|toml|ya?ml|lock|s?css|html|txt|sh|sql|[ch]|cpp|cs|php|vue)$"
)
_PUSH_VALUES = ("-o", "--push-option", "--repo", "--receive-pack", "--exec")


class Places(Protocol):
    def same_folder(self, folder: str | None) -> str | None:
        """Return what the folder is called in its project's first checkout."""

    def branch(self, folder: str) -> str | None:
        """Return the branch that is checked out there."""

    def is_only_a_path(self, folder: str, name: str) -> bool | None:
        """Return True if NAME there is a file and no branch, False if it is a branch, and None if it is neither."""

    def text(self, path: str) -> str:
        """Return what a file holds now, or nothing."""


@dataclass
class ExamplePlaces:
    """These facts are for examples, which happen in no real folder."""

    checked_out: str | None = None

    def same_folder(self, folder: str | None) -> str | None:
        return folder

    def branch(self, folder: str) -> str | None:
        return self.checked_out

    def is_only_a_path(self, folder: str, name: str) -> bool | None:
        return None

    def text(self, path: str) -> str:
        return ""


def _absolute(act: Act, path: str) -> str | None:
    """Return None where it depends on a variable, or there is no folder to start from."""
    path = posixpath.normpath(posixpath.join(act.project or "", with_home(path, act.home)))
    return path if path.startswith("/") and "$" not in path and "`" not in path else None


def file_of(act: Act) -> str | None:
    if not act.files or act.unsure:
        return None
    folder = acts.folder_of(act.files[0], act.command) if act.command else ""
    return _absolute(act, resolve(folder, act.files[0]))


def folder_of(act: Act) -> str | None:
    """Return the folder of its file, of its command, or else of the session."""
    if act.on in ("write", "read") and (file := file_of(act)):
        return posixpath.dirname(file)
    return (_absolute(act, act.command.folder) if act.command and act.command.folder else None) or act.project


def is_scratch(act: Act) -> bool:
    """Tell whether it is a write that is no change to the work: a temporary file, or git's or the host's own."""
    path = file_of(act) or "".join(act.files[:1])
    homes = (act.project, act.args.get("cwd"))
    inside = next((home.rstrip("/") for home in homes if isinstance(home, str) and path.startswith(f"{home}/")), "")
    relative = path[len(inside) + 1 :] if inside else path
    return act.on == "write" and bool(_SCRATCH.match(relative) or relative.startswith(".git/"))


def _git_words(command: Command | None, subcommand: str) -> list[str] | None:
    if not (command and command.program == "git" and command.operands[:1] == [subcommand]):
        return None
    return command.words[command.words.index(subcommand) + 1 :]


def _restores_files(act: Act, places: Places) -> bool:
    """Tell whether it is a `git checkout` of files. Git takes a lone name for a branch if there is one."""
    command = act.command
    words = _git_words(command, "checkout")
    if not (command and words) or command.flags & {*_NEW_BRANCH["checkout"], "--detach", "-t", "--track"}:
        return False
    names = command.operands[1:]
    if "--" in words[:-1] or len(names) > 1 or command.flags & {"-p", "--patch", "--pathspec-from-file"}:
        return True
    if not names or "--" in words:
        return False
    known = places.is_only_a_path(folder_of(act) or "", names[0])
    return bool(_LIKE_A_FILE.search(names[0])) if known is None else known


def discards_by_checkout(act: Act, places: Places) -> bool:
    """Tell whether it restores files over their changes. Taking one side of a conflict discards nothing."""
    if act.on != "shell" or not act.command or act.command.program != "git":
        return False
    return act.command.flags.isdisjoint(("--ours", "--theirs", "--help", "-h")) and _restores_files(act, places)


def _switched_to(act: Act, previous: str | None, places: Places) -> str | None:
    for subcommand, creating in _NEW_BRANCH.items():
        if (words := _git_words(act.command, subcommand)) is None:
            continue
        if "--detach" in words:
            return _DETACHED
        for word in words:
            if joined := [word[len(flag) :].lstrip("=") for flag in creating if word.startswith(flag) and word != flag]:
                return joined[0]
        for flag, value in pairwise(words):
            if flag in creating or (re.fullmatch(r"-[a-z]+", flag) and f"-{flag[-1]}" in creating):
                return value
        names = [word for word in words if not word.startswith("-") or word == "-"]
        if len(names) != 1 or _restores_files(act, places):
            return None
        if names[0] == "-":
            return previous
        return names[0].removeprefix("origin/") if {"-t", "--track"} & {*words} else names[0]
    return None


def _checked_out(earlier: Sequence[Act], act: Act, places: Places) -> str | None:
    folder = folder_of(act) or ""
    branch = places.branch(folder)
    previous = None
    for other in earlier:
        if other.on == "shell" and (target := _switched_to(other, previous, places)):
            there = folder_of(other) or ""
            if f"{folder}/".startswith(f"{there}/") or f"{there}/".startswith(f"{folder}/"):
                previous = branch
                branch = target
    return None if branch == _DETACHED else branch


def branches_of(earlier: Sequence[Act], act: Act, places: Places) -> list[str]:
    """Return a push's destinations, the branch that a tool names, or else the one that is checked out."""
    if act.command is None and isinstance(named := act.args.get("branch"), str):
        return [named]
    here = _checked_out(earlier, act, places)
    words = _git_words(act.command, "push") if act.on == "shell" else None
    if words is not None:
        if {"--all", "--mirror", "--branches"} & {*words}:
            return [EVERY_BRANCH]
        pairs = zip(["", *words], words, strict=False)
        refspecs = [word for before, word in pairs if not word.startswith("-") and before not in _PUSH_VALUES][1:]
        if refspecs or "--tags" in words:
            names = [refspec.lstrip("+").rpartition(":")[2].removeprefix("refs/heads/") for refspec in refspecs]
            return [found for name in names if (found := here if name in ("HEAD", "@") or "$" in name else name)]
    return [here] if here else []
