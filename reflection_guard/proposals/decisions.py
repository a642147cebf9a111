"""What a person decides about proposals and gates is carried out here."""

import re
from itertools import count

from reflection_guard.errors import GuardError
from reflection_guard.gates import builtin
from reflection_guard.gates.examples import misses
from reflection_guard.gates.format import check_name, load_gate
from reflection_guard.learning.lessons import editing
from reflection_guard.proposals.raising import with_replay
from reflection_guard.proposals.verifier import known_ways
from reflection_guard.records import CRITIC, UNCHECKED, Example, Mode, Proposal, StoredGate
from reflection_guard.store import exceptions
from reflection_guard.store.store import Store

MODES = {"enforce": "live", "shadow": "in shadow mode", "off": "off"}
_RESERVED = (builtin.NAME, CRITIC, UNCHECKED)
_LONGEST_NAME = 7  # words
_LEFT_OUT = {"the", "a", "an", "use", "using", "here", "you", "always", "me", "any", "please"}
_SETS_THE_SCENE = {"in", "for", "when", "if", "and", "or", "but"}
_STARTS_A_PHRASE = set(
    "to in on at of for from with into by as and or but unless except if when until before after without because "
    "instead that which not than across about over under between".split()
)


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
        return store.save(with_replay(store, _undecided(store, key).but(stop=stop, allow=allow)), "edited", who)


def rescope(store: Store, key: str, project: str | None, who: str) -> Proposal:
    with store.transaction():
        proposal = _undecided(store, key)
        if proposal.lesson_id:
            editing.rescope(store, proposal.lesson_id, project, who)
        rescoped = proposal.but(project=store.projects.same_folder(project))
        return store.save(with_replay(store, rescoped), "rescoped", who)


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
            mode = "off" if gate.mode == "off" else proposal.mode
            reminds = load_gate(proposal.previous).action == "remind"
            gate = gate.but(source=proposal.previous, mode=mode, reminds=reminds)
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
        gate = store.gates.need(name)
        exceptions.end(store.workspace, gate.id)
        return store.save(gate.but(mode=mode), f"set to {mode}", who, why)


def add_gate(store: Store, name: str, source: str, who: str, mode: Mode | None = None) -> StoredGate:
    """Add a gate that a person wrote. It replaces one of the same name, and must pass its own examples."""
    gate = load_gate(source)
    if name in _RESERVED:
        raise GuardError(f"the name {name} is taken")
    if failed := misses(gate, gate.examples.stop, gate.examples.allow, ways=known_ways()):
        raise GuardError("it fails its own examples: " + "; ".join(map(str, failed)))
    with store.transaction():
        old = store.gates.get(check_name(name))
        stored = StoredGate(
            id=name,
            source=source,
            mode=mode or gate.mode,
            reminds=gate.action == "remind",
            project=store.projects.same_folder(gate.project) or (old and old.project),
            lesson_id=old and old.lesson_id,
            time=old.time if old else store.now(),
            except_in=old.except_in if old else [],
            ends=old.ends if old else None,
        )
        return store.save(stored, "replaced" if old else "added", who)


def edit_gate(store: Store, stored: StoredGate, source: str, who: str) -> StoredGate:
    """Give a gate the text that its owner has edited. It stays in its mode, unless the text names a new one."""
    if source.strip() == stored.source.strip():
        return stored
    with store.transaction():
        if store.gates.get(stored.id) != stored:
            raise GuardError(f"{stored.id} was changed meanwhile")
        mode_lines = [re.findall(r"(?im)^\s*mode\s*=.*", text) for text in (source, stored.source)]
        return add_gate(store, stored.id, source, who, stored.mode if mode_lines[0] == mode_lines[1] else None)


def free_name(store: Store, words: str) -> str:
    base = _name_for(words)
    names = (base if number == 1 else f"{base}-{number}" for number in count(1))
    return next(name for name in names if not store.gates.get(name) and name not in _RESERVED)


def _name_for(lesson: str) -> str:
    """Take whole phrases from the start of the lesson, for as long as the name stays short."""
    text = lesson.lower().replace("’", "'").replace("don't", "no").replace("do not", "no").replace("'", "")
    text = re.sub(r"^((?:\S+ ){0,2}\S+): ", r"\1 ", text)  # a label alone would not tell its rules apart
    clauses = [re.findall(r"[a-z0-9]+", clause) for clause in re.split(r"[,;:.!?](?:\s|$)| [-–—(]", text)]
    first, *others = [words for words in clauses if words and words[0] not in _SETS_THE_SCENE] or clauses
    phrases = _phrases(first)
    second = [word for words in others[:1] for word in words if word not in _LEFT_OUT]
    name = phrases[0][:_LONGEST_NAME]
    for phrase in [*phrases[1:], second if len(second) < 3 else []]:
        if len(name) + len(phrase) > _LONGEST_NAME:
            break
        name += phrase
    while name and name[-1] in _STARTS_A_PHRASE:
        name.pop()
    return "-".join(name)[:90].rstrip("-") or "gate"


def _phrases(clause: list[str]) -> list[list[str]]:
    phrases: list[list[str]] = [[]]
    for word in clause:
        if word in _STARTS_A_PHRASE and phrases[-1] and phrases[-1][-1] not in _STARTS_A_PHRASE:
            phrases.append([])
        if word not in _LEFT_OUT:
            phrases[-1].append(word)
    return phrases
