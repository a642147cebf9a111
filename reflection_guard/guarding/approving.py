"""Approving from outside the daemon, and waiting for the gate."""

import asyncio

from reflection_guard.errors import GuardError
from reflection_guard.guarding import client
from reflection_guard.llm.models import Models
from reflection_guard.proposals import builds, decisions
from reflection_guard.records import Proposal
from reflection_guard.store.store import Store


async def approve_and_wait(store: Store, models: Models, key: str, who: str, *, shadow: bool = False) -> Proposal:
    """The daemon builds it if there is one, since only it has a running host's model. Raises if no gate results."""
    client.nudge(store.workspace)  # so that the replay has the latest calls
    if (proposal := store.proposals.need(key)).state not in (*builds.UNFINISHED, "built"):
        decisions.approve(store, proposal.id, who, shadow=shadow)
    while (proposal := store.proposals.need(key)).state in builds.UNFINISHED:
        if (
            client.nudge(store.workspace)
            or (await builds.carry_out(store, models, proposal.id)).state in builds.UNFINISHED
        ):
            await asyncio.sleep(0.1)
    if proposal.state != "built":
        raise GuardError(proposal.result)
    if proposal.kind != "retire" and (gate := store.gates.get(proposal.gate)) and gate.mode == "off":
        raise GuardError(f"{proposal.id} was built, but its gate is off. `gates on {gate.id}` switches it on.")
    return proposal
