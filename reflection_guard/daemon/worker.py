"""A thread with its own event loop, on which jobs run when they are woken or by the clock."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from reflection_guard.errors import GuardError

log = logging.getLogger(__name__)
T = TypeVar("T")
Job = Callable[[], Awaitable[None]]


class Worker:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self._scheduler = AsyncIOScheduler(event_loop=self.loop, timezone="UTC")
        self._tasks: list[Callable[[], Coroutine[Any, Any, None]]] = []
        self._stopping = asyncio.Event()
        self._thread: threading.Thread | None = None
        self._trouble = ""

    def every(self, seconds: float, job: Job) -> None:
        options = {"seconds": seconds, "misfire_grace_time": None, "coalesce": True}
        self._scheduler.add_job(self.logging_failures, "interval", [job], **options)

    def whenever_set(self, job: Job) -> asyncio.Event:
        event = asyncio.Event()

        async def repeat() -> None:
            while await event.wait():
                event.clear()
                await self.logging_failures(job)

        self.alongside(repeat)
        return event

    def alongside(self, task: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """It runs from the start until the worker stops."""
        self._tasks.append(task)

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self.loop)

    def start(self, first: Job, last: Job) -> None:
        self._thread = threading.Thread(target=self.loop.run_until_complete, args=[self._run(first, last)], daemon=True)
        self._thread.start()

    def stop(self) -> None:
        if self._thread:
            self.loop.call_soon_threadsafe(self._stopping.set)
            self._thread.join(8)
            self._thread = None

    async def _run(self, first: Job, last: Job) -> None:
        tasks = [asyncio.create_task(task()) for task in self._tasks]
        self._scheduler.start()
        await self.logging_failures(first)
        await self._stopping.wait()
        self._scheduler.shutdown(wait=False)
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self.logging_failures(last)

    async def logging_failures(self, job: Job) -> None:
        """Whatever fails is tried again when the job next runs."""
        try:
            await job()
        except (GuardError, OSError) as error:
            if str(error) != self._trouble:
                log.error("%s", error)
            self._trouble = str(error)
        except Exception:
            log.exception("Background work failed")
