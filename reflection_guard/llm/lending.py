"""Running hosts lend their models to the daemon. A shim waits for a job, runs it, and brings back the result."""

import asyncio
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from reflection_guard.errors import StoreUnavailable
from reflection_guard.llm.model import Completion, ModelError, Request
from reflection_guard.llm.models import Models
from reflection_guard.records import Record
from reflection_guard.store.store import Store

_GRACE = 5.0  # between one wait of the shim and its next
_MOST_HOSTS = 20


class HostResult(Record):
    id: str
    text: str = ""
    model: str = "host"
    tokens_in: int = 0
    tokens_out: int = 0
    error: str | None = None


class HostModel:
    """A shim lends this model while its host runs. All of it runs on one event loop."""

    name = "host"

    def __init__(self, timeout: float, is_agreed: Callable[[], bool] = lambda: True) -> None:
        self._timeout = timeout
        self._is_agreed = is_agreed
        self._jobs: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        self._results: dict[str, asyncio.Future[HostResult]] = {}
        self._waiting = 0
        self._last_seen = -_GRACE

    @property
    def expected(self) -> bool:
        """The owner's answer is read each time, so that a no holds at once."""
        return self._is_agreed()

    @property
    def offered(self) -> bool:
        is_there = bool(self._waiting or self._results) or time.monotonic() - self._last_seen < _GRACE
        return is_there and self.expected

    async def next_job(self, wait: float) -> dict[str, Any] | None:
        self._waiting += 1
        try:
            async with asyncio.timeout(wait):
                while (job := await self._jobs.get())["id"] not in self._results:
                    pass  # whoever asked has given up
                return job
        except TimeoutError:
            return None
        finally:
            self._waiting -= 1
            self._last_seen = time.monotonic()

    def deliver(self, result: HostResult) -> None:
        if (future := self._results.get(result.id)) and not future.done():
            self._last_seen = time.monotonic()
            future.set_result(result)

    async def complete(self, request: Request) -> Completion:
        key = uuid.uuid4().hex
        self._results[key] = asyncio.get_running_loop().create_future()
        job = {"system": request.system_with_schema(), "prompt": request.prompt, "purpose": request.purpose}
        seconds = self._timeout * request.patience
        self._jobs.put_nowait({"id": key, "seconds": seconds, **job})
        try:
            result = await asyncio.wait_for(self._results[key], seconds)
        except TimeoutError as error:
            raise ModelError("The host's model did not answer in time.") from error
        finally:
            del self._results[key]
        if result.error or not result.text:
            raise ModelError(f"The host's model failed: {result.error or 'no text'}", outage=bool(result.error))
        return Completion(result.text, result.model, result.tokens_in, result.tokens_out)


class LendingDesk:
    """The desk keeps a model for each host whose shim has asked for a job."""

    def __init__(self, models: Models, store: Store, may_lend: Callable[[str], bool]) -> None:
        self._may_lend = may_lend
        self._models = models
        self._store = store
        self._lenders: dict[str, HostModel] = {}
        with suppress(StoreUnavailable):  # a host that has lent before will again, so its turns wait for it
            for host in store.recall_all("lends "):
                self._add(host)

    def _add(self, host: str) -> None:
        self._lenders[host] = HostModel(self._models.settings.model_timeout, partial(self._may_lend, host))
        self._models.borrow(host, self._lenders[host])

    def offered(self) -> dict[str, HostModel]:
        return {host: lender for host, lender in self._lenders.items() if lender.offered}

    async def next_job(self, host: str, wait: float) -> dict[str, Any] | None:
        if host not in self._lenders:
            if len(self._lenders) >= _MOST_HOSTS:
                return None
            self._add(host)
            with suppress(StoreUnavailable):
                self._store.remember(f"lends {host}", True)
        return await self._lenders[host].next_job(wait)

    def deliver(self, result: HostResult) -> None:
        for lender in self._lenders.values():
            lender.deliver(result)
