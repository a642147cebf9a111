"""What a person decides about proposals and gates."""

import re

from reflection_guard.errors import GuardError
from reflection_guard.gates import builtin
from reflection_guard.gates.examples import misses
from reflection_guard.gates.format import check_name, load_gate
from reflection_guard.learning.lessons import editing
from reflection_guard.records import Example, Mode, Proposal, StoredGate
from reflection_guard.store import exceptions
from reflection_guard.store.store import Store


def _undecided(store: Store, key: str) -> Proposal:
    proposal = store.proposals.need(key)
    if proposal.state not in editing.UNDECIDED:
        raise GuardError(f"{proposal.id} is {proposal.state} already.")
    return proposal


def _decide(store: Store, proposal: Proposal, state: str, who: str, why: str = "") -> Proposal:
    lesson = store.lessons.get(proposal.lesson_id)
    decided = proposal.but(state=state, decided_by=who, decided_at_count=lesson.count if lesson else 0)
    return store.save(decided, state, who, why)


def approve(store: Store, key: str, who: str, *, shadow: bool = False) -> Proposal:
    """Of two approvals at once, the second raises. The owner may take back a rejection."""
    with store.transaction():
        proposal = store.proposals.need(key)
        siblings = store.proposals.where(lesson_id=proposal.lesson_id, kind=proposal.kind)
        if proposal.state not in ("rejected", "undone") or siblings[-1].id != proposal.id:
            _undecided(store, key)
        fresh = proposal.but(mode="shadow" if shadow else "enforce", starts=0, result="")
        return _decide(store, fresh, "approved", who)


def reject(store: Store, key: str, who: str, why: str = "") -> Proposal:
    with store.transaction():
        return _decide(store, _undecided(store, key), "rejected", who, why)


def edit_examples(store: Store, key: str, stop: list[Example], allow: list[Example], who: str) -> Proposal:
    if not stop or not allow:
        raise GuardError("A proposal needs at least one example to stop and one to allow.")
    if any(example in allow for example in stop):
        raise GuardError("The same example can't be both stopped and allowed.")
    with store.transaction():
        return store.save(_undecided(store, key).but(stop=stop, allow=allow), "edited", who)


def rescope(store: Store, key: str, project: str | None, who: str) -> Proposal:
    with store.transaction():
        proposal = _undecided(store, key)
        if proposal.lesson_id:
            editing.rescope(store, proposal.lesson_id, project, who)
        return store.save(proposal.but(project=store.projects.same_folder(project)), "rescoped", who)


def undo(store: Store, key: str, who: str) -> Proposal:
    """Put the gate back as it was before this proposal."""
    with store.transaction():
        proposal = store.proposals.need(key)
        gate = store.gates.get(proposal.gate)
        if proposal.state != "built" or gate is None:
            raise GuardError(f"{proposal.id} is {proposal.state}, so there is nothing to undo.")
        if proposal.kind == "retire":
            gate = gate.but(mode=proposal.mode)
        elif proposal.kind == "exempt":
            gate = gate.but(except_in=[project for project in gate.except_in if project != proposal.project])
        elif gate.proposal != proposal.id:
            raise GuardError(f"{gate.id} has changed since. `gates off {gate.id}` switches it off.")
        elif proposal.previous:  # one that the owner has since switched off stays off
            gate = gate.but(source=proposal.previous, mode="off" if gate.mode == "off" else proposal.mode)
        else:
            gate = gate.but(mode="off")
        store.save(gate, "undone", who, proposal.id)
        exceptions.end(store.workspace, gate.id)
        now = "off" if gate.mode == "off" else "as it was before"
        return _decide(store, proposal.but(result=f"Undone: the gate {gate.id} is {now}."), "undone", who)


def set_mode(store: Store, name: str, mode: Mode, who: str, why: str = "") -> StoredGate:
    if name == builtin.NAME:
        raise GuardError("The built-in gate is always on.")
    with store.transaction():
        gate = store.gates.need(name.removesuffix(".toml"))
        exceptions.end(store.workspace, gate.id)
        return store.save(gate.but(mode=mode), f"set to {mode}", who, why)


def add_gate(store: Store, name: str, source: str, who: str) -> StoredGate:
    """A gate that a person wrote. It replaces one of the same name, and must pass its own examples."""
    gate = load_gate(source)
    if name == builtin.NAME:
        raise GuardError(f"the name {name} is taken")
    if failed := misses(gate, gate.examples.stop, gate.examples.allow):
        raise GuardError("it fails its own examples: " + "; ".join(map(str, failed)))
    with store.transaction():
        old = store.gates.get(check_name(name))
        stored = StoredGate(
            id=name,
            source=source,
            mode=gate.mode,
            reminds=gate.action == "remind",
            project=store.projects.same_folder(gate.project) or (old and old.project),
            lesson_id=old and old.lesson_id,
            time=old.time if old else store.now(),
            except_in=old.except_in if old else [],
        )
        return store.save(stored, "replaced" if old else "added", who)


def free_name(store: Store, lesson: str) -> str:
    words = re.findall(r"[a-z0-9]+", lesson.lower().replace("don't", "no").replace("'", ""))
    small = {"the", "a", "an", "use", "using", "here", "you", "always", "to", "me", "any", "in"}
    base = "-".join([word for word in words if word not in small][:5])[:50].strip("-") or "gate"
    name, number = base, 1
    while store.gates.get(name) or name == builtin.NAME:
        name = f"{base}-{(number := number + 1)}"
    return name
