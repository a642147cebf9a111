"""A trusted gate is a stored copy of a shared one, so nothing that happens to the file changes what binds."""

import difflib
import os
import re
from contextlib import suppress
from typing import Literal, NamedTuple

from reflection_guard.errors import GuardError
from reflection_guard.gates.examples import misses
from reflection_guard.gates.format import Gate, load_gate
from reflection_guard.gates.writing import dump_gate
from reflection_guard.records import StoredGate
from reflection_guard.sharing.files import Shared, visible
from reflection_guard.store.store import Store

# No personal gate's name can have a colon.
_MARK = "shared:"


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
    free = f"{_MARK}{label}:{name}"
    number = 1
    while store.gates.get(free):
        free = f"{_MARK}{label}-{(number := number + 1)}:{name}"
    return free
