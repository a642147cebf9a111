"""Changes are held to the shared gates of their base, so that no commit can weaken the gate that it breaks."""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, Literal

from reflection_guard.errors import TooLarge
from reflection_guard.gates.engine import Engine
from reflection_guard.gates.examples import engine_with_only
from reflection_guard.gates.format import Clause, Gate
from reflection_guard.gates.session import Session
from reflection_guard.gates.writing import dump_gate
from reflection_guard.records import Record, ToolRequest
from reflection_guard.sharing import commits
from reflection_guard.sharing.commits import Changed, Contents, Span
from reflection_guard.sharing.team import change_between, tried, visible

_ROOT = "/repository"
_MOST_LINES = 20  # named for one gate in one file


def _needs_the_session(clause: Clause) -> bool:
    return bool(clause.asked or clause.after or clause.said or clause.branch or clause.critic)


def _needs_all_the_text(clause: Clause) -> bool:
    limits = (clause.max_chars, clause.max_words, clause.max_lines, clause.max_sentences)
    return bool(clause.missing) or any(limit is not None for limit in limits)


def _runs(clause: Clause, subcommand: str) -> bool:
    return any(program.split()[:2] == ["git", subcommand] for program in clause.program)


def _on_new_files(clause: Clause) -> bool:
    says_which = clause.path or clause.text or clause.adds or _needs_all_the_text(clause)
    return bool(says_which and {"write", "*"} & {*clause.on} and not (clause.program or clause.does))


def _on_edits(clause: Clause) -> bool:
    return _on_new_files(clause) and not _needs_all_the_text(clause)


def _on_removals(clause: Clause) -> bool:
    removes = "delete" in clause.does or "rm" in clause.program or _on_new_files(clause)
    return removes and bool(clause.path) and not (clause.text or _needs_all_the_text(clause))


def _on_staging(clause: Clause) -> bool:
    return _runs(clause, "add") and bool(clause.args or clause.path)


def _on_messages(clause: Clause) -> bool:
    """A ban on committing at all is for the assistant, and says nothing of a commit that a person may have made."""
    reads_it = clause.text or _needs_all_the_text(clause) or (clause.args and not _on_staging(clause))
    return bool(reads_it) and (_runs(clause, "commit") or "commit" in clause.does)


def _by_line(clause: Clause) -> Clause:
    """`adds` is about a line, and a file's added lines are tried together."""
    return clause.but(adds=f"(?m){clause.adds}") if clause.adds else clause


def _quoted(message: str) -> str:
    """Quote it as it would be typed, so that an apostrophe stays one."""
    return '"' + re.sub(r'([\\"$`])', r"\\\1", message) + '"' if "'" in message else f"'{message}'"


class Probe:
    """A probe is the part of a gate that a commit can break. Each change is put to it as the call that makes it."""

    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        can_tell = gate.action in ("block", "ask") and not any(map(_needs_the_session, gate.unless))

        def part(fits: Callable[[Clause], bool]) -> Engine | None:
            when = [clause for clause in gate.when if can_tell and fits(clause) and not _needs_the_session(clause)]
            return engine_with_only(gate.but(when=[*map(_by_line, when)])) if when else None

        self._new = part(_on_new_files)
        self._edit = part(_on_edits)
        self._removal = part(_on_removals)
        self._staging = part(_on_staging)
        self._message = part(_on_messages)
        self.applies = any((self._new, self._removal, self._staging, self._message))

    def _covers(self, path: str) -> bool:
        return not self.gate.project or path.startswith(f"{self.gate.project}/")

    def stops_writing(self, path: str, text: str, *, whole: bool = False) -> bool:
        args = {"path": f"{_ROOT}/{path}", "text": text, "old": ""}
        return self._covers(path) and _fires(self._new if whole else self._edit, "write", args)

    def stops_staging(self, path: str) -> bool:
        operand = shlex.quote(f"./{path}" if path.startswith(("-", "~")) else path)
        return self._covers(path) and _fires(self._staging, "shell", {"command": f"git add {operand}"})

    def stops_removing(self, path: str) -> bool:
        command = shlex.join(["rm", f"{_ROOT}/{path}"])
        return self._covers(path) and _fires(self._removal, "shell", {"command": command})

    def stops_saying(self, message: str) -> bool:
        """A gate for one folder has no say, since a message belongs to none."""
        command = f"git commit -m {_quoted(message)}"
        return not self.gate.project and _fires(self._message, "shell", {"command": command})


def _fires(engine: Engine | None, tool: str, args: dict[str, Any]) -> bool:
    if engine is None:
        return False
    call = ToolRequest.model_construct(session="", tool=tool, args=args, said=None, project=_ROOT)
    return bool(engine.tool(call, Session())[1])


class Breach(Record):
    gate: str
    message: str
    where: str  # a path or a commit. The line itself is left out, since it may be a secret
    line: int | None = None
    fails: bool = True  # not for a gate that only asks or is in shadow mode


class GateChange(Record):
    gate: str
    change: Literal["added", "changed", "removed"]
    text: str


class Inspection(Record):
    checked: list[str] = []
    skipped: list[str] = []  # gates that no commit can show to be broken
    files: int = 0
    messages: int = 0
    breaches: list[Breach] = []
    gate_changes: list[GateChange] = []
    unread: list[str] = []  # files whose paths alone were checked, for their size
    faults: list[str] = []


def inspect(span: Span) -> Inspection:
    result = Inspection(files=len(span.changed), messages=len(span.messages))
    with commits.contents() as contents:
        shared = contents.gates_at(span.base)
        _note_gate_changes(result, span, contents)
        # A gate that can't be read must not stop the change that mends it, nor that change's message.
        touched = {change.gate for change in result.gate_changes}
        if span.changed or not span.messages:
            broken = (one for one in shared if one.fault and visible(one.name) not in touched)
            result.faults += [f"{one.path}: {one.fault}" for one in broken]
        live = {one.name: Probe(one.gate) for one in shared if one.gate and one.gate.mode != "off"}
        probes = {name: probe for name, probe in live.items() if probe.applies}
        result.checked = list(probes)
        result.skipped = [name for name in live if name not in probes]
        for changed in span.changed if probes else ():
            old = contents.text(changed.old)
            new = contents.text(changed.new)
            if changed.new and None in (old, new):
                result.unread.append(changed.new.path)
                old = new = ""
            added = _added(old or "", new or "")
            for name, probe in probes.items():
                places = _breaches(probe, changed, added, new or "")
                result.breaches += [_breach(name, probe, *place) for place in places]
    for where, message in span.messages.items():
        try:
            result.breaches += [_breach(name, one, where) for name, one in probes.items() if one.stops_saying(message)]
        except TooLarge as error:
            result.faults.append(f"{where} can't be checked: {error}")
    return result


def _breach(name: str, probe: Probe, where: str, line: int | None = None) -> Breach:
    fails = probe.gate.action == "block" and probe.gate.mode == "enforce"
    return Breach(gate=name, message=probe.gate.message, where=where, line=line, fails=fails)


def _added(old: str, new: str) -> dict[int, str]:
    """Give the added lines by number. As in a session, a line that was only moved or indented is not added."""
    had = Counter(line.strip() for line in old.split("\n"))
    added = {}
    for number, line in enumerate(new.split("\n"), 1):
        had[line.strip()] -= 1
        if had[line.strip()] < 0:
            added[number] = line
    return added


def _breaches(probe: Probe, changed: Changed, added: dict[int, str], text: str) -> Iterator[tuple[str, int | None]]:
    old, new = changed
    moved = old and not (new and new.path == old.path)
    if old and moved and probe.stops_removing(old.path):
        yield old.path, None
    if not new:
        return
    if old and moved and not probe.stops_writing(old.path, text):
        added = _added("", text)  # what it brings along is new to this gate
    if probe.stops_staging(new.path) or probe.stops_writing(new.path, ""):
        yield new.path, None
    elif probe.stops_writing(new.path, "\n".join(added.values())):
        lines = (number for number, line in added.items() if probe.stops_writing(new.path, line))
        numbers: list[int | None] = [*islice(lines, _MOST_LINES)]
        yield from ((new.path, number) for number in numbers or [None])
    elif not old and text and probe.stops_writing(new.path, text, whole=True):
        yield new.path, None


def _note_gate_changes(result: Inspection, span: Span, contents: Contents) -> None:
    before = {one.name: one for changed in span.changed if (one := contents.gate(changed.old))}
    after = {one.name: one for changed in span.changed if (one := contents.gate(changed.new))}
    old = {name: dump_gate(one.gate) for name, one in before.items() if one.gate}
    new = {name: dump_gate(one.gate) for name, one in after.items() if one.gate}
    for name in sorted(before | after):
        kind = "added" if name not in before else "removed" if name not in after else "changed"
        text = change_between(old.get(name, ""), new.get(name, ""))
        result.gate_changes.append(GateChange(gate=visible(name), change=kind, text=text))
    result.faults += [f"{one.path}: {one.fault}" for one in map(tried, after.values()) if one.fault]
