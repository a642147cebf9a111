"""The host's own model. A shim waits for a job, runs it, and brings back the result."""

import asyncio
import time
import uuid
from typing import Any, Protocol

from reflection_guard.llm.model import Completion, Model, ModelError, Request
from reflection_guard.records import Record

_GRACE = 5.0  # between one wait of the shim and its next


class Lender(Model, Protocol):
    """A host's own model."""

    @property
    def offered(self) -> bool:
        """Whether it can be asked now."""

    @property
    def expected(self) -> bool:
        """Whether it is worth keeping a turn for."""


class HostResult(Record):
    id: str
    text: str = ""
    model: str = "host"
    tokens_in: int = 0
    tokens_out: int = 0
    error: str | None = None


class HostModel:
    """One that a shim lends while its host runs. All of it runs on one event loop."""

    name = "host"
    expected = True

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._jobs: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        self._results: dict[str, asyncio.Future[HostResult]] = {}
        self._waiting, self._last_seen = 0, -_GRACE

    @property
    def offered(self) -> bool:
        return bool(self._waiting or self._results) or time.monotonic() - self._last_seen < _GRACE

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
