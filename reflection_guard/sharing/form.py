"""What a shared gate may say. It is a stranger's text until it is trusted, and even then weakens no other gate."""

import unicodedata
from pathlib import PurePosixPath

from reflection_guard.errors import GuardError
from reflection_guard.gates.format import Gate, load_gate
from reflection_guard.gates.writing import dump_gate
from reflection_guard.text.clean import one_line

_LONGEST_MESSAGE = 1000


def shared_form(gate: Gate) -> Gate:
    """The gate as it binds a teammate. A gate in this form stays as it is."""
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
    return "".join(
        character
        if (lines and character == "\n") or unicodedata.category(character) not in ("Cc", "Cf", "Cs", "Zl", "Zp")
        else f"\\u{ord(character):04x}"
        if ord(character) <= 0xFFFF
        else f"\\U{ord(character):08x}"
        for character in text
    )
