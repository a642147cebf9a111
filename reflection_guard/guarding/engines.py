"""An engine for stored gates, with the facts of this machine."""

import logging
import os
from collections.abc import Mapping, Sequence

from reflection_guard.errors import GuardError
from reflection_guard.gates.builtin import Protected
from reflection_guard.gates.deeds import Ways
from reflection_guard.gates.engine import Engine, LiveGate
from reflection_guard.gates.format import Gate, load_gate
from reflection_guard.gates.places import Places
from reflection_guard.records import StoredGate

log = logging.getLogger(__name__)


def engine_of(
    stored: Sequence[StoredGate],
    places: Places | None = None,
    parsed: Mapping[str, Gate] | None = None,
    ways: Ways | None = None,
    ours: Protected | None = None,
) -> Engine:
    live = []
    for gate in stored:
        try:
            if gate.mode != "off":
                rule = (parsed or {}).get(gate.source) or load_gate(gate.source)
                live.append(LiveGate(gate.id, rule, gate.mode == "shadow", gate.project, gate.except_in))
        except GuardError as error:
            log.error("The gate %s can't be read and is not enforced: %s", gate.id, error)
    return Engine(live, os.path.expanduser("~"), places=places, ways=ways, ours=ours)
