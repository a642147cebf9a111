"""The owner's exceptions to gates. Each is a small file, so that it holds without the daemon and is spent once."""

import os
import re
from contextlib import suppress

from reflection_guard.errors import GuardError
from reflection_guard.records import Record, parse
from reflection_guard.text.files import write_whole
from reflection_guard.workspace import Workspace

ONE_CALL_WITHIN = 3600.0  # an exception that nothing uses must not lie in wait for ever
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


class Excuse(Record):
    gate: str
    since: float
    until: float
    once: bool


def seconds_in(text: str) -> float:
    found = re.fullmatch(
        r"(\d{1,5}(?:\.\d+)?) ?(s|sec|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?)", text.strip().lower()
    )
    if not (found and float(found[1])):
        raise GuardError(f"{text!r} is no length of time. Write it like 30m, 2h or 1d.")
    return float(found[1]) * _UNITS[found[2][0]]


def grant(workspace: Workspace, gate: str, now: float, seconds: float | None) -> Excuse:
    excuse = Excuse(gate=gate, since=now, until=now + (seconds or ONE_CALL_WITHIN), once=seconds is None)
    write_whole(workspace.exceptions / f"{os.urandom(8).hex()}.json", excuse.model_dump_json())
    return excuse


def end(workspace: Workspace, gate: str) -> None:
    for file in workspace.exceptions.glob("*.json"):
        with suppress(OSError, GuardError):
            if parse(Excuse, file.read_bytes()).gate == gate:
                file.unlink()


def use(workspace: Workspace, gates: set[str], now: float) -> bool:
    """Whether each of these gates is excused. None is spent unless all are, since the call would not run."""
    found = {}
    for file in workspace.exceptions.glob("*.json"):
        with suppress(OSError, GuardError):
            excuse = parse(Excuse, file.read_bytes())
            if not excuse.since - 60 <= now < excuse.until:
                file.unlink()
            elif excuse.gate in gates and (excuse.gate not in found or not excuse.once):
                found[excuse.gate] = file if excuse.once else None
    if found.keys() != gates:
        return False
    try:
        for file in filter(None, found.values()):
            file.unlink()
    except OSError:  # another call has just spent it
        return False
    return True
