"""Which lessons a session has had, and so which its next turn gets."""

import time

from reflection_guard import hosts
from reflection_guard.guarding.gatekeeper import Tracked
from reflection_guard.learning.lessons.choosing import Choice
from reflection_guard.records import Turn


def block_for(turn: Turn, session: Tracked, choice: Choice) -> str:
    if (host := hosts.find(turn.host)) and host.drops_context:
        return choice.every_turn(turn.user).block
    if session.seen is None or turn.compacted:
        return list_afresh(session, choice)
    shown = choice.later_turn(turn.user, session.seen, session.listed_at)
    if new := shown.ids - session.seen:
        session.seen |= new
        session.journal.saw(session.seen, new)
    return shown.block


def list_afresh(session: Tracked, choice: Choice) -> str:
    """For a first turn, or after a compaction, when the assistant may go on without a new turn."""
    shown = choice.first_turn()
    session.seen, session.listed_at = set(shown.ids), time.monotonic()
    session.journal.saw(session.seen)
    return shown.block
