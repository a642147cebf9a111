"""`redact` goes over what was stored when fewer secrets were recognised. No gate's rule changes."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from reflection_guard.errors import GuardError
from reflection_guard.gates.examples import misses
from reflection_guard.gates.format import Examples, Gate, load_gate
from reflection_guard.gates.writing import dump_gate
from reflection_guard.privacy.forgetting import restart_builds
from reflection_guard.store import walk
from reflection_guard.store.copies import backups
from reflection_guard.store.store import Store
from reflection_guard.text.redact import names_a_secret, redact

_KINDS = ("correction", "lesson", "proposal", "gate", "event", "call", "firing", "review")
_NOUNS = {f"{kind}s": kind for kind in _KINDS} | {"inbox": "waiting turn"}
_GATES = {"source", "draft", "previous"}
_NAMES = {"id", "session", "project", "except_in", "exchange", "gate", "file"}


class _Redactor(walk.Rewriter):
    """The same value always gets the same result, so the events still add up to what is stored."""

    def __init__(self, store: Store) -> None:
        self.needed: list[Any] = []  # examples that a gate would get wrong without their secret
        for stored in store.gates.all():
            with suppress(GuardError):
                gate = load_gate(stored.source)
                self._spare(gate, gate.examples)
        for proposal in store.proposals.all():
            with suppress(GuardError):
                self._spare(load_gate(proposal.draft), Examples(stop=proposal.stop, allow=proposal.allow))

    def _spare(self, gate: Gate, examples: Examples) -> None:
        plain = examples.model_dump()
        for side in ("stop", "allow"):
            for example in plain[side]:
                if (changed := self.value(example)) != example:
                    only_this = Examples.model_validate({side: [changed]})
                    self.needed += [example] if misses(gate, only_this.stop, only_this.allow) else []

    def value(self, value: Any, key: str = "", *, in_args: bool = False) -> Any:
        if isinstance(value, dict):
            inside = in_args or key == "args"
            return {redact(name): self.value(item, name, in_args=inside) for name, item in value.items()}
        if not in_args and key in _NAMES:
            return value
        if isinstance(value, list):
            spared = self.needed if key in ("stop", "allow") else []
            return [item if item in spared else self.value(item, in_args=in_args) for item in value]
        if not (isinstance(value, str) and value):
            return value
        if in_args:
            return "[REDACTED]" if names_a_secret(key) else redact(value)
        return self.gate(value) if key in _GATES else redact(value)

    def gate(self, source: str) -> str:
        try:
            gate = load_gate(source)
        except GuardError:
            return redact(source)
        examples = Examples.model_validate(self.value(gate.examples.model_dump()))
        changed = gate.but(message=redact(gate.message), examples=examples)
        return source if changed.model_dump() == gate.model_dump() else dump_gate(changed)

    def copy(self, file: Path, text: str) -> str:
        return self.gate(text) if file.suffix == ".toml" else redact(text)


def redact_stored(store: Store, who: str) -> tuple[Counter[str], list[str]]:
    """Return how many of each kind of thing changed, and a line for each that may still hold a secret."""
    redactor = _Redactor(store)
    with store.transaction():
        rows = walk.rewrite_tables(store, redactor, who, "redacted")
        if rows:
            restart_builds(store, who)
    counts = Counter(_NOUNS.get(table, "record") for table, _ in rows)
    counts["file"] = walk.rewrite_files(store, redactor)
    left = [
        f"The gate {gate.id} needs text that looks like a secret, so that was left. `forget` erases it with the gate."
        for gate in store.gates.all()
        if redact(gate.source) != gate.source
    ]
    for file in backups(store):
        try:
            counts["backup"] += walk.rewrite_backup(store, file, redactor)
        except GuardError as error:
            left.append(f"{error}, and may hold secrets. Delete it.")
    if not walk.compact(store):
        left.append(
            "Another program is reading the database, so its log may hold secrets. Close it, and run this again."
        )
    return +counts, left
