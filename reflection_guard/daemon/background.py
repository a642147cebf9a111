"""The work behind the handler, on the worker's thread: storing, learning, building, forgetting and upkeep."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from reflection_guard.daemon.worker import Job, Signal, Worker
from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.guarding.live import LiveState
from reflection_guard.learning.dispatch import Dispatcher
from reflection_guard.learning.learner import Learner
from reflection_guard.learning.lessons.scope import rehome
from reflection_guard.privacy import forgetting
from reflection_guard.privacy.forgetting import TextFinder
from reflection_guard.proposals import builds
from reflection_guard.store import copies
from reflection_guard.store.copies import back_up
from reflection_guard.store.drain import waiting_turns
from reflection_guard.store.store import Store
from reflection_guard.text.dates import DAY

log = logging.getLogger(__name__)

_TICK = 30  # seconds between looks for work that no call announced: spooled turns, batches, retries
_MOST_PROPOSALS_AT_ONCE = 12
_FORGET_AGAIN_AFTER = 60  # seconds after a failure; each try interrupts the builds
_KEPT_FOR_A_MODEL = 7 * DAY
_SESSIONS_KEPT = 2 * DAY


class Background:
    def __init__(
        self,
        learner: Learner,
        state: LiveState,
        worker: Worker,
        erase_from_sessions: Callable[[Callable[[Any], Any]], None],
        listeners: Sequence[Callable[[], None]],
    ) -> None:
        """The listeners are told whenever the store may have changed."""
        self._learner = learner
        self._store = learner.store
        self._dispatcher = Dispatcher(learner)
        self._state = state
        self._worker = worker
        self._erase_from_sessions = erase_from_sessions
        self._listeners = listeners
        self._to_learn = Signal(worker.loop)
        self._to_build = Signal(worker.loop)
        self._discoveries = 0
        self._unforgotten: list[Path] = []
        self._forget_again_at = 0.0

    def start(self, tasks: Sequence[Job], timed: Sequence[tuple[float, Job]], at_the_end: Job) -> None:
        """The arguments are further jobs for the same worker."""
        worker = self._worker
        held = ExitStack()
        held.enter_context(self._store.workspace.lock(forgetting.IN_MEMORY, wait=True, shared=True))

        async def first() -> None:
            self._store.db.wait_at_most(1)
            await worker.attempt(self._keep_up)
            await self.catch_up()

        async def last() -> None:
            with held:
                await worker.attempt(at_the_end)
                await worker.attempt(self.catch_up)
                self._store.db.close()

        learning = partial(worker.whenever, self._to_learn, partial(worker.run_holding_text, self._learn))
        building = partial(worker.whenever, self._to_build, partial(worker.run_holding_text, self._build))
        worker.start([first, learning, building, *tasks], [(_TICK, self.catch_up), (3600, self._keep_up), *timed], last)

    async def catch_up(self) -> None:
        """Take in changes from other processes, and put what is in memory or the queue into the store."""
        await self._finish_forgetting()
        with suppress(StoreUnavailable):  # what is held in memory may still reach the queue file
            self._publish()
        self._state.flush()
        has_news = self._store.workspace.queue.exists()
        self._dispatcher.drain()
        if self._discoveries != self._store.projects.discoveries:
            self._discoveries = self._store.projects.discoveries
            rehome(self._store)
            has_news = True
        if has_news:
            self._publish()
        self._to_learn.set()
        self._to_build.set()

    async def settled(self, *, hurry: bool = True) -> bool:
        """Return whether every turn so far is judged and triaged. To `hurry` is to send batches that aren't full."""
        await self.catch_up()
        store = self._store
        if hurry:
            store.inbox.hurry()
        return not (waiting_turns(store) or store.inbox.due(store.now()) or store.untriaged(1))

    def _publish(self) -> None:
        if self._state.refresh() or not self._store.workspace.snapshot.exists():
            copies.publish(self._store)
        for listener in self._listeners:
            listener()

    async def _learn(self) -> None:
        while True:
            busy = await self._dispatcher.work()
            self._publish()
            with self._store.workspace.lock("import") as free:  # an import chooses its own proposals
                if free and await self._learner.triage_waiting(_MOST_PROPOSALS_AT_ONCE, 10 * _MOST_PROPOSALS_AT_ONCE):
                    self._publish()
            if not busy:
                return
            await asyncio.sleep(0)

    async def _build(self) -> None:
        for proposal in builds.unfinished(self._store):
            await builds.carry_out(self._store, self._learner.models, proposal.id)
            self._publish()

    async def _finish_forgetting(self) -> None:
        """Do this process's part in `forget`: its memory, the work in hand, and whatever a crash left undone."""
        files = forgetting.unfinished(self._store.workspace)
        if not files or (files == self._unforgotten and time.monotonic() < self._forget_again_at):
            return
        await self._worker.interrupt()
        try:
            forgetting.finish(self._store, self._erase_from_memory)
        except (GuardError, OSError) as error:
            log.error("A `forget` is not finished. %s", error)
            self._unforgotten = files
            self._forget_again_at = time.monotonic() + _FORGET_AGAIN_AFTER

    def _erase_from_memory(self, finder: TextFinder) -> None:
        self._erase_from_sessions(finder.blanked)
        self._state.flush()  # into the store, where it is erased with the rest
        self._state.refresh(anyway=True)

    async def _keep_up(self) -> None:
        """Do the hourly job: the decay, the end of each period for which text is kept, and the daily backup."""
        store = self._store
        store.inbox.give_up_on_older(store.now() - _KEPT_FOR_A_MODEL)
        rehome(store)
        store.refresh_hot_list()
        store.prune_calls(self._learner.models.settings.history_days)
        for file in store.workspace.sessions.glob("*"):
            with suppress(OSError):
                if time.time() - file.stat().st_mtime > _SESSIONS_KEPT:
                    file.unlink()
        for digest in store.recall_all("scheduled "):  # the store of format 2 has them where no checker can look
            self._state.add_timer(digest)
        self._state.refresh(anyway=True)
        rules = self._state.rules
        store.remember("checker", rules.options.model_dump() | {"ours": rules.engine.ours})
        copies.publish(store)
        await asyncio.to_thread(_back_up, store)


def _back_up(store: Store) -> None:
    try:
        back_up(store)
    finally:
        store.db.close()  # this thread's connection
