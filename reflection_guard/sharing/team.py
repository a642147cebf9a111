"""A team's gates are files in a checkout. Each is a stranger's text until it is trusted, and weakens no other gate.

A trusted gate is a stored copy, so nothing that happens to the file changes what binds.
"""

import difflib
import os
import re
import stat
import unicodedata
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from reflection_guard.errors import GuardError
from reflection_guard.gates.examples import misses
from reflection_guard.gates.format import Gate, check_name, load_gate
from reflection_guard.gates.writing import dump_gate
from reflection_guard.projects import checkout_of
from reflection_guard.records import StoredGate
from reflection_guard.store.store import Store
from reflection_guard.text.clean import one_line
from reflection_guard.text.files import decode

FOLDER = ".reflection-guard/gates"
MOST_BYTES = 64_000
MOST_FILES = 200
NOT_A_FILE = "it is a symbolic link or no plain file; put the gate's text there"
TOO_LARGE = f"a shared gate may have {MOST_BYTES:,} bytes at most"
_LONGEST_MESSAGE = 1000
# No personal gate's name can have a colon.
_MARK = "shared:"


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


class Difference(NamedTuple):
    """A difference lies between a repository's file and what the owner has trusted."""

    name: str
    gate: Gate | None
    trusted: StoredGate | None

    @property
    def kind(self) -> Literal["new", "changed", "removed"]:
        return "removed" if not self.gate else "changed" if self.trusted else "new"

    @property
    def text(self) -> str:
        return change_between(self.trusted.source if self.trusted else "", dump_gate(self.gate) if self.gate else "")


def change_between(old: str, new: str) -> str:
    """Show the whole text. If there are two, a sign marks each line that goes or comes."""
    if not (old and new):
        return visible(old or new, lines=True).rstrip()
    before, after = (visible(text, lines=True).rstrip().split("\n") for text in (old, new))
    return "\n".join(list(difflib.unified_diff(before, after, lineterm="", n=len(before)))[3:])


def is_shared(stored: StoredGate) -> bool:
    return stored.id.startswith(_MARK)


def _rule(stored: StoredGate) -> Gate | None:
    with suppress(GuardError):
        return load_gate(stored.source)
    return None


def _scope(project: str, gate: Gate | None) -> str:
    return f"{project}/{gate.project}" if gate and gate.project else project


def trusted_in(store: Store, project: str) -> dict[str, StoredGate]:
    return {
        stored.id.rpartition(":")[2]: stored
        for stored in store.gates.all()
        if is_shared(stored) and stored.project in (project, _scope(project, _rule(stored)))
    }


def differences(store: Store, project: str, files: list[Shared]) -> list[Difference]:
    """A file that can't be read is neither changed nor removed: its trusted text goes on holding."""
    trusted = trusted_in(store, project)
    found = []
    for file in files:
        old = trusted.pop(file.name, None)
        if file.gate and not (old and _rule(old) == file.gate):
            found.append(Difference(file.name, file.gate, old))
    return found + [Difference(name, None, old) for name, old in trusted.items()]


def tried(file: Shared) -> Shared:
    """Return the file, with a fault if it fails its own examples."""
    if file.gate and (failed := misses(file.gate, file.gate.examples.stop, file.gate.examples.allow)):
        return Shared(file.name, fault=visible("it fails its own examples: " + "; ".join(map(str, failed))))
    return file


def accept(store: Store, project: str, difference: Difference, who: str) -> str:
    """Bind the text that was shown, or retire the gate. Return the stored gate's name."""
    gate = difference.gate
    with store.transaction():
        old = trusted_in(store, project).get(difference.name)
        if gate is None:
            if old:
                store.remove(old, "retired", who, "Its shared file was removed.")
            return old.id if old else difference.name
        set_by_the_owner = old and (rule := _rule(old)) and rule.mode != old.mode
        stored = StoredGate(
            id=old.id if old else _free_name(store, project, difference.name),
            source=dump_gate(gate),
            mode=old.mode if old and set_by_the_owner else gate.mode,
            reminds=gate.action == "remind",
            project=_scope(project, gate),
            time=old.time if old else store.now(),
            except_in=old.except_in if old else [],
        )
        return store.save(stored, "trusted", who).id


def _free_name(store: Store, project: str, name: str) -> str:
    label = re.sub(r"[^\w.-]+", "-", os.path.basename(project))[:24].strip("-")
    names = (f"{_MARK}{label}:{name}" if number == 1 else f"{_MARK}{label}-{number}:{name}" for number in count(1))
    return next(free for free in names if not store.gates.get(free))
