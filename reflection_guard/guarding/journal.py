"""What gates need of a session, in a file of its own, so that they hold while the daemon is away.

The daemon and the short-lived checker both append to it. It is kept only while some gate looks at the session.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from reflection_guard.gates.session import Session as Trail
from reflection_guard.records import Stop
from reflection_guard.text.files import write_whole
from reflection_guard.text.redact import redact_args, redact_ends
from reflection_guard.workspace import Workspace

_LARGEST = 1_000_000  # bytes, past which it is written anew from the trail
_ARGUMENT, _MESSAGE = 2000, 4000


class Journal:
    def __init__(self, workspace: Workspace, session: str) -> None:
        name = hashlib.sha256(session.encode("utf-8", "replace")).hexdigest()[:24]
        self._path = f"{workspace.sessions}/{name}.jsonl"
        self._size = 0  # as we last left it
        self._state: dict[str, Any] = {}

    @property
    def is_kept(self) -> bool:
        return self._size > 0

    def has_grown(self) -> bool:
        """By another process."""
        try:
            return os.stat(self._path).st_size != self._size
        except OSError:
            self._size = 0
            return False

    def seen(self) -> set[str] | None:
        """The lessons that the session has been shown. None if it has not had the list."""
        try:
            with open(f"{self._path}.seen", encoding="utf-8") as file:
                return set(file.read().split())
        except (OSError, ValueError):
            return None

    def saw(self, lessons: Iterable[str], new: Iterable[str] | None = None) -> None:
        """Only the `new` ones are written, if the file still has the others."""
        added = new if os.path.exists(f"{self._path}.seen") else None
        with suppress(OSError):
            os.makedirs(os.path.dirname(self._path), 0o700, exist_ok=True)
            with open(f"{self._path}.seen", "a" if added else "w", encoding="utf-8") as file:
                file.write(" " + " ".join(added or lessons))

    def read(self) -> Trail:
        trail, state = Trail(), dict[str, Any]()
        with suppress(OSError), open(self._path, "rb") as file:
            for line in file:
                with suppress(ValueError, LookupError, TypeError):  # a line that a crash tore
                    entry = json.loads(line)
                    if "did" in entry:
                        trail.did(*entry["did"])
                    elif "ended" in entry:
                        trail.steps[-1 - entry["ended"]].outcome = entry["outcome"]
                    else:
                        state |= entry
                        trail.turn_steps = [] if entry.get("turn") else trail.turn_steps
            self._size = file.tell()
        trail.whole, trail.asked = state.get("whole", False), state.get("asked")
        trail.question, trail.reply, trail.reminded = (
            state.get("question", ""),
            state.get("reply", ""),
            {*state.get("reminded", ())},
        )
        trail.stopped, trail.agreed_to = (stop and Stop(**stop) for stop in map(state.get, ("stopped", "agreed_to")))
        self._state = _state_of(trail)
        return trail

    def write(
        self, trail: Trail, *, with_asked: bool, did: bool = False, ended: int | None = None, turn: bool = False
    ) -> None:
        """What has changed: the trail's last step, the outcome of one `ended` steps back, or a new turn."""
        state = _state_of(trail) | ({} if with_asked else {"asked": None})
        with suppress(OSError):  # on a full disk the daemon's memory still has it
            if not 0 < self._size < _LARGEST:
                earlier = len(trail.steps) - len(trail.turn_steps)
                steps = [_step(trail, place) for place in range(len(trail.steps))]
                text = _lines([*steps[:earlier], _stored(state) | {"turn": True}, *steps[earlier:]])
                write_whole(Path(self._path), text, sync=False)
                self._size, self._state = len(text), state
                return
            changed = _stored({key: value for key, value in state.items() if value != self._state.get(key)})
            entries = [changed | {"turn": turn}] if changed or turn else []
            entries += [_step(trail, -1)] if did else []
            entries += [] if ended is None else [{"ended": ended, "outcome": trail.steps[-1 - ended].outcome}]
            if entries:
                handle = os.open(self._path, os.O_WRONLY | os.O_APPEND)
                try:
                    self._size += os.write(handle, _lines(entries).encode())
                finally:
                    os.close(handle)
            self._state = state


def _state_of(trail: Trail) -> dict[str, Any]:
    return {
        "whole": trail.whole,
        "asked": trail.asked,
        "question": trail.question,
        "reply": trail.reply[-600:],
        "reminded": sorted(trail.reminded),
        "stopped": trail.stopped,
        "agreed_to": trail.agreed_to,
    }


def _stored(state: dict[str, Any]) -> dict[str, Any]:
    def stored(value: Any) -> Any:
        if isinstance(value, Stop):
            return value.model_dump() | {"args": redact_args(value.args, 4500)}
        return redact_ends(value, _MESSAGE) if isinstance(value, str) else value

    return {key: stored(value) for key, value in state.items()}


def _step(trail: Trail, place: int) -> dict[str, Any]:
    step = trail.steps[place]
    return {
        "did": [
            step.tool,
            redact_args(step.args, 4500 if step.tool == "shell" else _ARGUMENT),
            step.project,
            step.outcome,
        ]
    }


def _lines(entries: list[dict[str, Any]]) -> str:
    return "".join(json.dumps(entry, default=str) + "\n" for entry in entries)
