"""All that happens behind the hot path, on a thread with its own event loop."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from reflection_guard.building import builds
from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.gates.acts import REPLY
from reflection_guard.gates.engine import MAX_REVISIONS, Fired
from reflection_guard.hot_path import HotPath
from reflection_guard.learning.critic import objection
from reflection_guard.learning.dispatch import KEPT_FOR_A_MODEL, Dispatcher
from reflection_guard.learning.learner import Learner
from reflection_guard.llm.host import Lender
from reflection_guard.llm.lending import Lending
from reflection_guard.llm.models import Models
from reflection_guard.records import ReplyAnswer, ReplyRequest
from reflection_guard.store import mirror
from reflection_guard.store.backups import back_up
from reflection_guard.store.drain import waiting_turns

log = logging.getLogger(__name__)
T = TypeVar("T")

_TICK = 30  # seconds between looks for work that no call announced: spooled turns, retries
_GATHER = 0.05  # lets a burst of calls share one transaction
_MOST_PROPOSALS_AT_ONCE = 12


class Background:
    def __init__(self, hot: HotPath, lenders: Mapping[str, Lender] | None = None) -> None:
        self.hot, self.store, self.settings = hot, hot.store, hot.settings
        self.models = Models(self.settings, self.store, lenders)
        self.lending = Lending(self.models, self.store)
        self.learner = Learner(self.store, self.models)
        self.dispatcher = Dispatcher(self.learner)
        self.loop = asyncio.new_event_loop()
        self.scheduler = AsyncIOScheduler(event_loop=self.loop, timezone="UTC")
        self.listeners: list[Callable[[], None]] = []  # told whenever the store may have changed
        self._to_keep, self._to_learn, self._to_build, self._stopping = (asyncio.Event() for _ in range(4))
        self._thread: threading.Thread | None = None
        self._trouble = ""
        self._woken = False
        hot.wake = self.wake

    def start(self, *companions: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self._thread = threading.Thread(target=self.loop.run_until_complete, args=[self._run(companions)], daemon=True)
        self._thread.start()

    def stop(self) -> None:
        if self._thread:
            self.loop.call_soon_threadsafe(self._stopping.set)
            self._thread.join(8)
            self._thread = None

    def wake(self) -> None:
        """From any thread."""
        if not self._woken:
            self._woken = True
            self.loop.call_soon_threadsafe(self._to_keep.set)

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self.loop)

    async def _run(self, companions: tuple[Callable[[], Coroutine[Any, Any, None]], ...]) -> None:
        self.store.db.wait_at_most(1)
        jobs = ((self._to_keep, self._gather_and_keep), (self._to_learn, self._learn), (self._to_build, self._build))
        tasks = [asyncio.create_task(self._whenever(event, work)) for event, work in jobs]
        tasks += [asyncio.create_task(companion()) for companion in companions]
        self.every(_TICK, self.catch_up)
        self.every(3600, self._maintain)
        self.scheduler.start()
        await self._carefully(self._maintain)
        self._to_keep.set()
        await self._stopping.wait()
        self.scheduler.shutdown(wait=False)
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._carefully(self.catch_up)
        self.store.db.close()

    def every(self, seconds: float, work: Callable[[], Awaitable[None]]) -> None:
        self.scheduler.add_job(
            self._carefully, "interval", [work], seconds=seconds, misfire_grace_time=None, coalesce=True
        )

    async def _whenever(self, event: asyncio.Event, work: Callable[[], Awaitable[None]]) -> None:
        while await event.wait():
            event.clear()
            await self._carefully(work)

    async def _carefully(self, work: Callable[[], Awaitable[None]]) -> None:
        """Whatever fails is tried again at the next tick."""
        try:
            await work()
        except (GuardError, OSError) as error:
            if str(error) != self._trouble:
                log.error("%s", error)
            self._trouble = str(error)
        except Exception:
            log.exception("Background work failed")

    async def _gather_and_keep(self) -> None:
        await asyncio.sleep(_GATHER)
        self._woken = False
        await self.catch_up()

    async def catch_up(self) -> None:
        """Take in changes from other processes, and put what is in memory or the queue into the store."""
        with suppress(StoreUnavailable):  # what is held in memory may still reach the queue file
            self._publish()
        self.hot.flush()
        self.dispatcher.drain()
        self._to_learn.set()
        self._to_build.set()

    def _publish(self) -> None:
        if self.hot.refresh():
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

    async def _maintain(self) -> None:
        """The decay, the end of the history's period, and the daily backup."""
        self.store.inbox.give_up_on_older(self.store.now() - KEPT_FOR_A_MODEL)
        self.store.refresh_hot_list()
        self.store.prune_calls(self.settings.history_days)
        self.hot.refresh(anyway=True)
        mirror.publish(self.store)
        await asyncio.to_thread(self._back_up)

    def _back_up(self) -> None:
        try:
            back_up(self.store)
        finally:
            self.store.db.close()

    async def settled(self, *, hurry: bool = True) -> bool:
        """Whether every turn so far has been judged and triaged. To `hurry` is to send batches that aren't full."""
        await self.catch_up()
        store = self.store
        if hurry:
            store.inbox.hurry()
        return not (waiting_turns(store) or store.inbox.due(store.now()) or store.untriaged(1))

    def wants_a_critique(self, request: ReplyRequest, answer: ReplyAnswer) -> bool:
        return bool(
            self.settings.critic
            and answer.action != "revise"
            and (request.attempt or 0) < MAX_REVISIONS
            and not self.hot.trail(request.session).critiques  # one revision in a turn
            and self.hot.lessons(request.project)
            and not self.hot.is_paused(request.project)
        )

    def critique(self, request: ReplyRequest, answer: ReplyAnswer) -> Future[ReplyAnswer]:
        """The caller waits no longer than `critic_seconds`, and then cancels it."""
        lessons, trail = ([hot.text for hot in self.hot.lessons(request.project)], self.hot.trail(request.session))

        async def criticised() -> ReplyAnswer:
            with suppress(StoreUnavailable):
                if reason := await objection(self.store, self.models.of(request.host), answer.text, lessons):
                    trail.critiques += 1
                    self.hot.fired([Fired("critic", "revise", False)], request.session, REPLY, {"text": answer.text})
                    return answer.but(action="revise", reason=reason, gate="critic")
            return answer

        return self.submit(criticised())
