"""The work behind the hot path, and what wakes each part of it: storing, learning and building."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import partial

from reflection_guard.daemon.forget_in_memory import Forgetter
from reflection_guard.daemon.reply_critic import ReplyCritic
from reflection_guard.daemon.upkeep import keep_up
from reflection_guard.daemon.worker import Worker
from reflection_guard.errors import StoreUnavailable
from reflection_guard.guarding.hot_path import HotPath
from reflection_guard.learning.dispatch import Dispatcher
from reflection_guard.learning.learner import Learner
from reflection_guard.learning.lessons.rehoming import rehome
from reflection_guard.llm.lending import LendingDesk
from reflection_guard.llm.model import Lender
from reflection_guard.llm.models import Models
from reflection_guard.privacy.forgetting import IN_MEMORY
from reflection_guard.proposals import builds
from reflection_guard.store import mirror
from reflection_guard.store.drain import waiting_turns

_TICK = 30  # seconds between looks for work that no call announced: spooled turns, batches, retries
_GATHER = 0.05  # lets a burst of calls share one transaction
_MOST_PROPOSALS_AT_ONCE = 12


class Background:
    def __init__(self, hot: HotPath, lenders: Mapping[str, Lender] | None = None) -> None:
        self.hot, self.store, self.settings = hot, hot.store, hot.settings
        self.models = Models(self.settings, self.store, lenders)
        self.lending = LendingDesk(self.models, self.store)
        self.learner = Learner(self.store, self.models)
        self.dispatcher = Dispatcher(self.learner)
        self.worker = worker = Worker()
        self.critic = ReplyCritic(hot, self.models, worker)
        self.listeners: list[Callable[[], None]] = []  # told whenever the store may have changed
        self._forgetter, self._held = Forgetter(hot), ExitStack()
        self._to_store = worker.whenever_set(self._gather_and_store)
        self._to_learn = worker.whenever_set(self._forgetter.interruptible(self._learn))
        self._to_build = worker.whenever_set(self._forgetter.interruptible(self._build))
        worker.every(_TICK, self.catch_up)
        worker.every(3600, partial(keep_up, hot))
        self._woken, self._discoveries = False, 0
        hot.wake = self.wake

    def start(self) -> None:
        async def first() -> None:
            self.store.db.wait_at_most(1)
            await self.worker.logging_failures(partial(keep_up, self.hot))
            self._to_store.set()

        async def last() -> None:
            try:
                await self.catch_up()
            finally:
                self.store.db.close()
                self._held.close()

        self._held.enter_context(self.store.workspace.lock(IN_MEMORY, wait=True, shared=True))
        self.worker.start(first, last)

    def wake(self) -> None:
        """From any thread."""
        if not self._woken:
            self._woken = True
            self.worker.loop.call_soon_threadsafe(self._to_store.set)

    async def _gather_and_store(self) -> None:
        await asyncio.sleep(_GATHER)
        self._woken = False
        await self.catch_up()

    async def catch_up(self) -> None:
        """Take in changes from other processes, and put what is in memory or the queue into the store."""
        await self._forgetter.catch_up()
        with suppress(StoreUnavailable):  # what is held in memory may still reach the queue file
            self._publish()
        self.hot.flush()
        self.dispatcher.drain()
        if self._discoveries != self.store.projects.discoveries:
            self._discoveries = self.store.projects.discoveries
            rehome(self.store)
            self._publish()
        self._to_learn.set()
        self._to_build.set()

    def _publish(self) -> None:
        if self.hot.rules.refresh() or not self.store.workspace.snapshot.exists():
            mirror.publish(self.store)
        for listener in self.listeners:
            listener()

    async def _learn(self) -> None:
        while True:
            busy = await self.dispatcher.work()
            self._publish()
            with self.store.workspace.lock("import") as free:  # an import chooses its own proposals
                if free and await self.learner.triage_waiting(_MOST_PROPOSALS_AT_ONCE, 10 * _MOST_PROPOSALS_AT_ONCE):
                    self._publish()
            if not busy:
                return
            await asyncio.sleep(0)

    async def _build(self) -> None:
        for proposal in builds.unfinished(self.store):
            await builds.carry_out(self.store, self.models, proposal.id)
            self._publish()

    async def settled(self, *, hurry: bool = True) -> bool:
        """Whether every turn so far has been judged and triaged. To `hurry` is to send batches that aren't full."""
        await self.catch_up()
        store = self.store
        if hurry:
            store.inbox.hurry()
        return not (waiting_turns(store) or store.inbox.due(store.now()) or store.untriaged(1))
