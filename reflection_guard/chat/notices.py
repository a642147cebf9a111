"""Without Discord, the owner hears of a proposal or a failed build with their next turn, once."""

from collections import deque

from reflection_guard.runtime.background import Background
from reflection_guard.text.clean import lesson_line

_SAYING = {"pending": "waits for a decision", "failed": "could not be built"}


class Notices:
    def __init__(self, background: Background) -> None:
        self._store, self._wake = background.store, background.wake
        self._waiting: dict[str, str] = {}
        self._told: deque[str] = deque()
        self._as_of = -1
        if not background.settings.discord_token:
            background.listeners.append(self._update)

    def take(self) -> str:
        """From the hot path's thread."""
        waiting, self._waiting = self._waiting, {}
        if not waiting:
            return ""
        self._told.extend(waiting)
        self._wake()
        more = [f"There are {len(waiting) - 3} more."] if len(waiting) > 3 else []
        return " ".join(["reflection-guard:", *list(waiting.values())[:3], *more])

    def _update(self) -> None:
        store = self._store
        while self._told:
            store.remember(f"told {self._told[0]}", True)
            self._told.popleft()
        if (latest := store.last_event("proposal")) != self._as_of:
            told = store.recall_all("told ")
            self._as_of = latest
            self._waiting = {
                key: f"Proposal {proposal.id} ({lesson_line(proposal.lesson)}) {saying}."
                for state, saying in _SAYING.items()
                for proposal in store.proposals.where(state=state)
                if (key := f"{proposal.id} {state}") not in told
            }
