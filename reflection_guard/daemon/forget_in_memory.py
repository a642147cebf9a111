"""The daemon's part in `forget`: its own memory, the work that it has in hand, and whatever a crash left undone."""

import asyncio
import logging
import time
from pathlib import Path

from reflection_guard.daemon.worker import Job
from reflection_guard.errors import GuardError
from reflection_guard.guarding.hot_path import HotPath
from reflection_guard.privacy import forgetting
from reflection_guard.privacy.erasure import TextFinder

log = logging.getLogger(__name__)

_AFTER_A_FAILURE = 60  # seconds; each try interrupts the builds


class Forgetter:
    def __init__(self, hot: HotPath) -> None:
        self._hot = hot
        self._in_hand: set[asyncio.Task[None]] = set()
        self._failed: tuple[list[Path], float] = ([], 0)

    def interruptible(self, job: Job) -> Job:
        """For a job that holds text while it waits for a model. It must be able to start again from the store."""

        async def run() -> None:
            self._in_hand.add(task := asyncio.ensure_future(job()))
            task.add_done_callback(self._in_hand.discard)
            try:
                await asyncio.wait([task])
            except asyncio.CancelledError:  # the worker has cancelled the job too, and must wait while it tidies up
                await asyncio.wait([task])
                raise
            if not task.cancelled():
                task.result()

        return run

    async def catch_up(self) -> None:
        store = self._hot.store
        files = forgetting.unfinished(store.workspace)
        if not files or (files == self._failed[0] and time.monotonic() < self._failed[1]):
            return
        while running := [task for task in self._in_hand if not task.done()]:
            for task in running:
                if not task.cancelling():  # a second cancel would cut its tidying up short
                    task.cancel()
            await asyncio.wait(running)
        try:
            forgetting.finish(store, self._from_memory)
        except (GuardError, OSError) as error:
            log.error("A `forget` is not finished. %s", error)
            self._failed = files, time.monotonic() + _AFTER_A_FAILURE

    def _from_memory(self, finder: TextFinder) -> None:
        self._hot.sessions.blank(finder.blanked)
        self._hot.flush()  # into the store, where it is erased with the rest
        self._hot.rules.refresh(anyway=True)
