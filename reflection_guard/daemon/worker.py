"""A thread with its own event loop, on which jobs run when they are woken or by the clock."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from reflection_guard.errors import GuardError

log = logging.getLogger(__name__)
T = TypeVar("T")
Job = Callable[[], Awaitable[None]]


class Signal:
    """It wakes a job on the worker. Any thread may set it, and many sets before the job runs count as one."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._event = asyncio.Event()
        self._is_set = False

    def set(self) -> None:
        if not self._is_set:
            self._is_set = True
            self._loop.call_soon_threadsafe(self._event.set)

    async def wait(self, linger: float) -> None:
        await self._event.wait()
        await asyncio.sleep(linger)
        self._event.clear()
        self._is_set = False


class Worker:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._thread: threading.Thread | None = None
        self._holding_text: set[asyncio.Future[Any]] = set()
        self._trouble = ""

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self.loop)

    def start(self, tasks: Sequence[Job], timed: Sequence[tuple[float, Job]], last: Job) -> None:
        """The tasks run until the worker stops, each timed job every so many seconds, and `last` at the end."""
        run = self._run(tasks, timed, last)
        self._thread = threading.Thread(target=self.loop.run_until_complete, args=[run], daemon=True)
        self._thread.start()

    def stop(self) -> None:
        if self._thread:
            self.loop.call_soon_threadsafe(self._stopping.set)
            self._thread.join(8)
            self._thread = None

    async def _run(self, tasks: Sequence[Job], timed: Sequence[tuple[float, Job]], last: Job) -> None:
        scheduler = AsyncIOScheduler(event_loop=self.loop, timezone="UTC")
        for seconds, job in timed:
            scheduler.add_job(self.attempt, "interval", [job], seconds=seconds, misfire_grace_time=None, coalesce=True)
        scheduler.start()
        running = [asyncio.create_task(self.attempt(task)) for task in tasks]
        await self._stopping.wait()
        scheduler.shutdown(wait=False)
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        await asyncio.gather(*running, *self._holding_text, return_exceptions=True)
        await self.attempt(last)

    async def whenever(self, signal: Signal, job: Job, linger: float = 0) -> None:
        """`linger` lets a burst of signals share one run."""
        while True:
            await signal.wait(linger)
            await self.attempt(job)

    async def attempt(self, job: Job) -> None:
        """Whatever fails is tried again when the job next runs."""
        try:
            await job()
        except (GuardError, OSError) as error:
            if str(error) != self._trouble:
                log.error("%s", error)
            self._trouble = str(error)
        except Exception:
            log.exception("Background work failed")

    def submit_holding_text(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        """Submit work that holds the owner's text while it waits for a model. `interrupt` cancels it."""

        async def tracked() -> T:
            return await self._track(work)

        return self.submit(tracked())

    async def run_holding_text(self, job: Job) -> None:
        """Run such a job, which must be able to start again from the store."""
        task = self._track(job())
        await asyncio.wait([task])
        with suppress(asyncio.CancelledError):
            task.result()

    def _track(self, work: Awaitable[T]) -> asyncio.Future[T]:
        task = asyncio.ensure_future(work)
        self._holding_text.add(task)
        task.add_done_callback(self._holding_text.discard)
        return task

    async def interrupt(self) -> None:
        """Cancel the work that holds text, and wait while it tidies up."""
        cancelled: set[asyncio.Future[Any]] = set()  # a second cancel would cut the tidying up short
        while running := {task for task in self._holding_text if not task.done()}:
            for task in running - cancelled:
                task.cancel()
            cancelled |= running
            await asyncio.wait(running)
