"""The part of a gate that a commit can show to be broken. Each change is put to it as the call that would make it."""

import re
import shlex
from collections.abc import Callable
from typing import Any

from reflection_guard.gates.engine import Engine
from reflection_guard.gates.examples import engine_with_only
from reflection_guard.gates.format import Clause, Gate
from reflection_guard.gates.session import Session
from reflection_guard.records import ToolRequest

_ROOT = "/repository"


def _needs_the_session(clause: Clause) -> bool:
    return bool(clause.asked or clause.after or clause.said or clause.branch)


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
    """As it would be typed, so that an apostrophe stays one."""
    return '"' + re.sub(r'([\\"$`])', r"\\\1", message) + '"' if "'" in message else f"'{message}'"


class Probe:
    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        can_tell = gate.action in ("block", "ask") and not any(map(_needs_the_session, gate.unless))

        def part(fits: Callable[[Clause], bool]) -> Engine | None:
            when = [clause for clause in gate.when if can_tell and fits(clause) and not _needs_the_session(clause)]
            return engine_with_only(gate.but(when=[*map(_by_line, when)])) if when else None

        self._new, self._edit, self._removal = part(_on_new_files), part(_on_edits), part(_on_removals)
        self._staging, self._message = part(_on_staging), part(_on_messages)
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
