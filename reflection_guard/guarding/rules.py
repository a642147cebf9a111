"""The rules that a call is answered from. They are never changed, only replaced as a whole."""

import logging
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from reflection_guard.errors import GuardError
from reflection_guard.gates.builtin import Protected
from reflection_guard.gates.deeds import Ways
from reflection_guard.gates.engine import Engine, LiveGate
from reflection_guard.gates.format import Gate, load_gate
from reflection_guard.gates.places import Places
from reflection_guard.records import StoredGate
from reflection_guard.store.snapshot import HandlerOptions

if TYPE_CHECKING:
    from reflection_guard.learning.lessons.choosing import ShowableLessons

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rules:
    engine: Engine
    lessons: "Callable[[], ShowableLessons]"  # a function, since a short-lived checker loads them only for a turn
    options: HandlerOptions
    paused: Sequence[str] = ()
    unreadable: str = ""  # why some approved gate is missing from the engine, if one is
    trouble: str = ""  # what is wrong with the owner's table of ways
    wrong_breaches: frozenset[str] = frozenset()


def in_force(stored: Sequence[StoredGate], now: float) -> list[StoredGate]:
    return [gate for gate in stored if gate.mode != "off" and not (gate.ends and gate.ends <= now)]


def engine_of(
    stored: Sequence[StoredGate],
    places: Places | None = None,
    parsed: Mapping[str, Gate] | None = None,
    ways: Ways | None = None,
    ours: Protected | None = None,
) -> Engine:
    """Return an engine for the stored gates. `parsed` has those whose source was read before."""
    live = []
    for gate in in_force(stored, time.time()):
        try:
            rule = (parsed or {}).get(gate.source) or load_gate(gate.source)
            live.append(LiveGate(gate.id, rule, gate.mode == "shadow", gate.project, gate.except_in))
        except GuardError as error:
            log.error("The gate %s can't be read: %s", gate.id, error)
    return Engine(live, os.path.expanduser("~"), places=places, ways=ways, ours=ours)


def unreadable_among(stored: Sequence[StoredGate], engine: Engine) -> str:
    enforced = {gate.id for gate in in_force(stored, time.time()) if gate.mode == "enforce"}
    missing = sorted(enforced - {live.name for live in engine.gates})
    return f"the gate {missing[0]} can't be read. `reflection-guard doctor` says why" if missing else ""
