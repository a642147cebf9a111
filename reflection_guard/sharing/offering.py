"""A personal gate is made fit for a repository: it keeps the rule, and nothing of the owner's machine or sessions."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from reflection_guard.english.compiler import Draft, Evidence, compile_lesson
from reflection_guard.errors import GuardError
from reflection_guard.gates.acts import strings
from reflection_guard.gates.examples import describe, describe_call, misses
from reflection_guard.gates.format import Clause, Examples, Gate, load_gate
from reflection_guard.gates.writing import dump_gate
from reflection_guard.records import Case, Example, StoredGate, in_scope
from reflection_guard.sharing import team
from reflection_guard.sharing.team import is_shared, shared_form
from reflection_guard.store.store import Store
from reflection_guard.text.files import read_text, rewrite
from reflection_guard.text.redact import redact

_ON_EVERY_MACHINE = {"bin", "dev", "etc", "lib", "proc", "sbin", "sys", "tmp", "usr", "var"}
_PERSONAL = {"home", "Users", "root", "Volumes", "mnt", "media", "srv", "opt"}
_ABSOLUTE = re.compile(r"(?:(?<=file://)|(?<![\w.~*/}-]))/([\w.-]+)/[\w.-][^\s'\"]*|\b[A-Z]:[\\/]+Users\b\S*")


class Offer(NamedTuple):
    name: str
    text: str
    old: str  # what the file holds now, if it is there
    notes: list[str]


def offer(store: Store, stored: StoredGate, root: Path) -> Offer:
    project = store.projects.locate(str(root)).project
    if is_shared(stored):
        raise GuardError(f"it is shared already. To change it, edit its file in {team.FOLDER}")
    if stored.mode == "off":
        raise GuardError(f"it is off. `gates on {stored.id}` switches it on")
    if stored.project and not (in_scope(project, stored.project) or in_scope(stored.project, project)):
        raise GuardError(f"it belongs to {stored.project}. Share it from there")
    own = load_gate(stored.source)
    roots = [str(root), project]
    folder = stored.project[len(project) + 1 :] if stored.project and in_scope(project, stored.project) else None
    rule = shared_form(
        own.but(
            message=_portable(own.message, roots),
            mode=stored.mode,
            project=folder,
            when=[_with_portable_paths(clause, roots) for clause in own.when],
            unless=[_with_portable_paths(clause, roots) for clause in own.unless],
            examples=Examples(),
        )
    )
    for text in strings(rule.model_dump(exclude_defaults=True)):
        if cause := _private(text, roots):
            raise GuardError(f"it holds {cause}. Edit what `gates show {stored.id}` prints, and add it again")
    kept = _examples(own, rule, _made_up(store, stored, own), roots)
    left_out = len(own.examples.stop) + len(own.examples.allow) - len(kept.stop) - len(kept.allow)
    notes = [f"Examples left out, since they may be real calls or hold a path: {left_out}."] * bool(left_out)
    notes += ["A shared gate rewrites nothing, so this one sends the reply back."] * (own.action == "rewrite")
    notes += ["The places in which you exempted it are left out."] * bool(stored.except_in)
    text = dump_gate(rule.but(examples=kept))
    if fault := team.parsed(stored.id, text.encode()).fault:
        raise GuardError(fault)
    return Offer(stored.id, text, _present(root, stored.id), notes)


def write(store: Store, root: Path, offered: Offer) -> None:
    store.remember(_key(load_gate(offered.text)), True)
    folder = team.folder_in(root)
    folder.mkdir(parents=True, exist_ok=True)
    _present(root, offered.name)  # a link may have been put there while the owner was reading
    rewrite(folder / f"{offered.name}.toml", offered.text)


def was_offered(store: Store, gate: Gate) -> bool:
    """Tell whether this owner shared it, who then needs no notice of it."""
    return bool(store.recall(_key(gate)))


def _key(gate: Gate) -> str:
    return "shared " + hashlib.sha256(json.dumps(gate.model_dump(exclude_defaults=True)).encode()).hexdigest()[:24]


def _present(root: Path, name: str) -> str:
    file = team.folder_in(root) / f"{name}.toml"
    if file.is_symlink() or (file.exists() and not file.is_file()):
        raise GuardError(f"{file.relative_to(root)} is a symbolic link or no plain file. Remove it")
    if file.exists() and file.stat().st_size > team.MOST_BYTES:
        raise GuardError(f"{file.relative_to(root)} is there, and too large for a gate. Remove it")
    return read_text(file) if file.exists() else ""


def _portable(text: str, roots: list[str]) -> str:
    for root in roots:
        text = re.sub(rf"(?<![\w./-]){re.escape(root)}/(?=\S)", "", text)
    return re.sub(rf"(?<![\w./-]){re.escape(str(Path.home()))}(?=/)", "~", text)


def _with_portable_paths(clause: Clause, roots: list[str]) -> Clause:
    globs = [_portable(os.path.expanduser(glob), roots) for glob in clause.path]
    for glob in globs:
        if glob.startswith("/") and glob.split("/")[1] not in {"", "*", "**", *_ON_EVERY_MACHINE}:
            raise GuardError(f"it holds the absolute path {glob}. Write it from the repository's top, or from ~")
    after = [_with_portable_paths(one, roots) for one in clause.after]
    since = [_with_portable_paths(one, roots) for one in clause.since]
    return clause.but(path=globs, after=after, since=since)


def _private(text: str, roots: list[str]) -> str:
    """Say what in the text must not leave this machine, if anything."""
    plain = re.sub(r"\\([./ -])", r"\1", text)  # as a pattern spells a path
    for place in (*roots, str(Path.home())):
        if len(place) > 1 and re.search(rf"(?<![\w.-]){re.escape(place)}(?![\w-])", plain):
            return f"the path {place}"
    for found in _ABSOLUTE.finditer(plain):
        top = found[1]
        if not top or top in _PERSONAL or (top not in {".", "..", *_ON_EVERY_MACHINE} and os.path.isdir(f"/{top}")):
            return f"the absolute path {found[0]}"
    return "what looks like a secret" if redact(text) != text else ""


def _made_up(store: Store, stored: StoredGate, gate: Gate) -> Callable[[Example], bool]:
    """Make a test that is true of an example that the compiler or a person made up, and false of a real call."""
    draft = compile_lesson(gate.message, Evidence())
    compiled = [*draft.stop, *draft.allow] if isinstance(draft, Draft) else []
    if stored.lesson_id or stored.proposal:
        return lambda example: example in compiled
    real = {describe(one) for proposal in store.proposals.all() for one in (*proposal.stop, *proposal.allow)}
    real |= {describe_call(call.tool, call.args) for call in store.calls.all()}
    return lambda example: example in compiled or describe(example) not in real


def _examples(own: Gate, rule: Gate, made_up: Callable[[Example], bool], roots: list[str]) -> Examples:
    def is_fit(example: Example) -> bool:
        texts = strings(example.plain() if isinstance(example, Case) else example)
        return made_up(example) and not any(_private(text, roots) for text in texts)

    return Examples(
        stop=[one for one in own.examples.stop if is_fit(one) and not misses(rule, [one], [])],
        allow=[one for one in own.examples.allow if is_fit(one) and not misses(rule, [], [one])],
    )
