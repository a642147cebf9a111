"""Git's plumbing tells what a range of commits or the index changes, so that no setting or attribute hides it."""

import codecs
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from reflection_guard.errors import GuardError
from reflection_guard.sharing import team
from reflection_guard.sharing.team import Shared
from reflection_guard.text.files import decode, read_text

MOST_BYTES = 10_000_000
_FETCH = "Fetch the whole history: `git fetch --unshallow`, or `fetch-depth: 0` in GitHub Actions."
_PLAIN_FILE = ("100644", "100755")
_NO_CONTENT = ("000000", "160000")  # absent, or a submodule
_SCISSORS = re.compile(r"^. -+ >8 -+$", re.MULTILINE)


class Version(NamedTuple):
    path: str
    mode: str
    blob: str


class Changed(NamedTuple):
    old: Version | None
    new: Version | None


@dataclass
class Span:
    base: str | None  # the commit whose gates count; none before the first
    changed: list[Changed]
    messages: dict[str, str]  # by where each is


def _run(*arguments: str, given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    try:
        env = os.environ | {"GIT_OPTIONAL_LOCKS": "0"}
        return subprocess.run(["git", *arguments], input=given, capture_output=True, env=env, check=False)
    except FileNotFoundError as error:
        raise GuardError("`check --diff` needs git, which is not on the PATH.") from error


def _git(*arguments: str, given: bytes = b"") -> str:
    done = _run(*arguments, given=given)
    if done.returncode:
        raise GuardError(f"git {arguments[0]} failed: {done.stderr.decode('utf-8', 'replace').strip()}")
    return done.stdout.decode("utf-8", "replace")


def _commit(name: str) -> str | None:
    return _run("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}").stdout.decode().strip() or None


def _is_shallow() -> bool:
    """This raises outside a repository."""
    return _git("rev-parse", "--is-shallow-repository").strip() == "true"


def _changed(command: str, start: str | None, *more: str) -> list[Changed]:
    start = start or _git("hash-object", "-t", "tree", "--stdin").strip()
    options = ("-r", "-z", "--raw", "-M", "--no-abbrev", "--ignore-submodules=none")
    fields = iter(_git(command, *options, start, *more, "--").split("\0")[:-1])
    found = []
    for head in fields:
        old_mode, new_mode, old_blob, new_blob, status = head.lstrip(":").split()
        old = Version(next(fields), old_mode, old_blob)
        new = Version(next(fields) if status[0] in "RC" else old.path, new_mode, new_blob)
        if status != "U":
            found.append(Changed(None if status == "A" else old, None if status == "D" else new))
    return found


def staged() -> Span:
    _is_shallow()
    head = _commit("HEAD")
    return Span(head, _changed("diff-index", head, "--cached", "--ita-invisible-in-index"), {})


def being_written(file: Path) -> Span:
    """Read the message that git hands to a commit-msg hook."""
    _is_shallow()
    typed = _SCISSORS.split(read_text(file))[0]
    message = _git("stripspace", "--strip-comments", given=typed.encode("utf-8", "replace")).strip()
    return Span(_commit("HEAD"), [], {"the commit message": message} if message and not _commit("MERGE_HEAD") else {})


def between(named: str) -> Span:
    """With two dots or three, only what the head's side did counts, and the gates are the base's latest."""
    shallow = _is_shallow()
    first, _, last = named.replace("...", "..").partition("..")

    def need(name: str) -> str:
        if found := _commit(name or "HEAD"):
            return found
        advice = _FETCH if shallow else "Give a range such as origin/main..HEAD, and fetch its base first."
        raise GuardError(f"There is no commit {name or 'HEAD'!r} in this clone. {advice}")

    head = need(last)
    base = None if re.fullmatch("0{40}|0{64}", first) else need(first)  # zeros stand before a first push
    fork = _run("merge-base", base, head).stdout.decode().strip() if base else None
    if base and not fork:
        advice = _FETCH if shallow else "Name a base that the head grew from."
        raise GuardError(f"The ends of {named} have no commit in common in this clone. {advice}")
    ends = [head, f"^{base}"] if base else [head]
    listing = _git("rev-list", "--reverse", "--encoding=UTF-8", "--format=%x00%P%x00%B%x00", *ends, "--").split("\0")
    messages = {}
    for heading, parents, message in zip(listing[::3], listing[1::3], listing[2::3], strict=False):
        if shallow and base and not parents:
            raise GuardError(f"This clone lacks some commits of {named}. {_FETCH}")
        if len(parents.split()) < 2:  # git or the forge writes a merge's message
            messages[f"commit {heading.split()[-1][:10]}"] = message.replace("\r\n", "\n").strip()
    return Span(base, _changed("diff-tree", fork, head), messages)


class Contents:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout
        self._ask = process.stdin
        self._answers = process.stdout

    def data(self, version: Version | None, limit: int) -> bytes | None:
        """Return None if it is over the limit."""
        if version is None or version.mode in _NO_CONTENT:
            return b""
        self._ask.write(f"{version.blob}\n".encode())
        self._ask.flush()
        head = self._answers.readline().split()
        if len(head) != 3:
            raise GuardError(f"This clone lacks the content of {version.path!r}. {_FETCH}")
        size = int(head[2])
        left = size + 1
        if size <= limit:
            return self._answers.read(left)[:-1]
        while left and (skipped := self._answers.read(min(left, 1 << 20))):
            left -= len(skipped)
        return None

    def text(self, version: Version | None) -> str | None:
        """Return None if it is too large. A binary file has no text."""
        if (data := self.data(version, MOST_BYTES)) is None:
            return None
        if b"\0" not in data[:8000]:
            return decode(data)
        start = data[:8000]
        is_wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or start.count(0) * 3 > len(start)
        text = decode(data) if is_wide else ""
        return "" if "\0" in text[:8000] else text

    def gate(self, version: Version | None) -> Shared | None:
        """Return None if the file is no shared gate."""
        if version is None:
            return None
        if f"{team.FOLDER}/".startswith(f"{version.path}/"):
            return Shared("*", fault=f"{version.path} is a symbolic link or a file. Make it a plain folder")
        folder, _, file = version.path.rpartition("/")
        if folder != team.FOLDER or not (name := team.name_of(file)):
            return None
        if version.mode not in _PLAIN_FILE:
            return Shared(name, fault=team.NOT_A_FILE)
        data = self.data(version, team.MOST_BYTES)
        return Shared(name, fault=team.TOO_LARGE) if data is None else team.parsed(name, data)

    def gates_at(self, commit: str | None) -> list[Shared]:
        top = team.FOLDER.partition("/")[0]
        listing = _git("ls-tree", "-r", "-z", "--full-tree", commit, "--", top) if commit else ""
        entries = (entry.split("\t", 1) for entry in listing.split("\0")[:-1])
        versions = (Version(path, head.split()[0], head.split()[2]) for head, path in entries)
        return [gate for version in versions if (gate := self.gate(version))]


@contextmanager
def contents() -> Iterator[Contents]:
    with subprocess.Popen(["git", "cat-file", "--batch"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Contents(process)
