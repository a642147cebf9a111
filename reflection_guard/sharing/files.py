"""Shared gates are files in a checkout. Each is a stranger's text until it is trusted, and weakens no other gate."""

import os
import stat
import unicodedata
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from reflection_guard.errors import GuardError
from reflection_guard.gates.format import Gate, check_name, load_gate
from reflection_guard.gates.writing import dump_gate
from reflection_guard.projects import checkout_of
from reflection_guard.text.clean import one_line
from reflection_guard.text.files import decode

FOLDER = ".reflection-guard/gates"
MOST_BYTES = 64_000
MOST_FILES = 200
NOT_A_FILE = "it is a symbolic link or no plain file; put the gate's text there"
TOO_LARGE = f"a shared gate may have {MOST_BYTES:,} bytes at most"
_LONGEST_MESSAGE = 1000


def shared_form(gate: Gate) -> Gate:
    """Give the gate as it binds a teammate. A gate in this form stays as it is."""
    gate = gate.but(message=one_line(gate.message, _LONGEST_MESSAGE), project=_folder(gate.project))
    if gate.action == "rewrite":
        # A rewrite could take out what a personal gate looks for, or put back what one took out.
        gate = gate.but(action="revise", when=[clause.but(replace=None, prose=True) for clause in gate.when])
    return load_gate(dump_gate(gate))


def _folder(project: str | None) -> str | None:
    path = PurePosixPath(project or "")
    if path.is_absolute() or ".." in path.parts or str(path).startswith("~"):
        raise GuardError('project: in a shared gate it is a folder of the repository, such as "web"')
    return str(path) if path.parts else None


def visible(text: str, *, lines: bool = False) -> str:
    """Characters that would hide or reorder text are spelled out, not dropped, so that the reader sees them."""
    return "".join(character if lines and character == "\n" else _spelt(character) for character in text)


def _spelt(character: str) -> str:
    if unicodedata.category(character) not in ("Cc", "Cf", "Cs", "Zl", "Zp"):
        return character
    return f"\\u{ord(character):04x}" if ord(character) <= 0xFFFF else f"\\U{ord(character):08x}"


class Shared(NamedTuple):
    name: str
    gate: Gate | None = None
    fault: str = ""  # if there is no gate

    @property
    def path(self) -> str:
        return visible(f"{FOLDER}/{self.name}.toml")


def name_of(file: str) -> str | None:
    """Return None for another kind of file, such as a README or an editor's lock."""
    return file[:-5] if file.lower().endswith(".toml") and not file.startswith(".") else None


def parsed(name: str, data: bytes) -> Shared:
    try:
        if len(data) > MOST_BYTES:
            raise GuardError(TOO_LARGE)
        return Shared(check_name(name), shared_form(load_gate(decode(data))))
    except GuardError as error:
        return Shared(name, fault=visible(str(error)))


def root_of(folder: str) -> Path | None:
    checkout = checkout_of(os.path.realpath(folder)) if folder.startswith("/") and "\0" not in folder else None
    return Path(checkout.root) if checkout else None


def root_here() -> Path:
    if root := root_of(os.getcwd()):
        return root
    raise GuardError("Shared gates belong to a git repository. Run this inside one.")


def folder_in(root: Path) -> Path:
    for folder in ((root / FOLDER).parent, root / FOLDER):
        if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
            raise GuardError(f"{folder.relative_to(root)} is a symbolic link or a file. Make it a plain folder.")
    return root / FOLDER


def listed(root: Path) -> dict[str, Path]:
    folder = folder_in(root)
    files = sorted(folder.iterdir()) if folder.exists() else []
    gates = {name: file for file in files if (name := name_of(file.name))}
    if len(gates) > MOST_FILES:
        raise GuardError(f"{FOLDER} has {len(gates):,} gates, and may have {MOST_FILES} at most.")
    return gates


def read_all(root: Path) -> list[Shared]:
    return [_read(name, file) for name, file in listed(root).items()]


def _read(name: str, file: Path) -> Shared:
    try:
        if not stat.S_ISREG(file.lstat().st_mode):
            return Shared(name, fault=NOT_A_FILE)
        with open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as opened:
            return parsed(name, opened.read(MOST_BYTES + 1))
    except OSError as error:
        return Shared(name, fault=f"it can't be read: {error.strerror}")
