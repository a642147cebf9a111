"""Hands a large call to a checker's process, so that the event loop stays free for other sessions."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from reflection_guard.errors import GuardError, TooLarge
from reflection_guard.hosts.shims import checker_command
from reflection_guard.records import MAX_BODY
from reflection_guard.workspace import Workspace

LARGE_BODY = 128 * 1024
_AT_ONCE = 4
_IDLE_SECONDS = 120
_PIECE = 256 * 1024


class NoAnswer(TooLarge):
    """The process took too long, or failed."""


def seconds_for(size: int) -> float:
    """It is less than the time that any host gives a hook."""
    return min(6 + size / 1_000_000, 12)


class LargeCalls:
    def __init__(self, workspace: Workspace) -> None:
        self._command = checker_command(workspace)
        self._places = asyncio.Semaphore(_AT_ONCE)
        self._idle: dict[asyncio.subprocess.Process, asyncio.TimerHandle] = {}

    async def answer(self, route: str, body: bytes) -> str:
        seconds = seconds_for(len(body))
        try:
            async with asyncio.timeout(seconds), self._places, self._process() as process:
                said = await _exchange(process, route, body)
        except TimeoutError as error:
            raise NoAnswer(f"checking it took more than {seconds:.0f} seconds") from error
        except (OSError, ValueError) as error:
            raise NoAnswer("the checker's process failed. `reflection-guard doctor` looks for the cause") from error
        if "error" in said:
            raise (TooLarge if said["too_large"] else GuardError)(said["error"])
        return str(said["output"])

    @asynccontextmanager
    async def _process(self) -> AsyncIterator[asyncio.subprocess.Process]:
        """One that is interrupted is killed: it may be in the middle of anything."""
        for dead in [one for one in self._idle if one.returncode is not None]:
            self._idle.pop(dead).cancel()
        if self._idle:
            process, timer = self._idle.popitem()
            timer.cancel()
        else:
            pipe = asyncio.subprocess.PIPE
            process = await asyncio.create_subprocess_exec(*self._command, stdin=pipe, stdout=pipe, limit=6 * MAX_BODY)
        try:
            yield process
        except BaseException:
            _kill(process)
            raise
        self._idle[process] = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._dismiss, process)

    def _dismiss(self, process: asyncio.subprocess.Process) -> None:
        self._idle.pop(process).cancel()
        _kill(process)

    async def close(self) -> None:
        for process in list(self._idle):
            self._dismiss(process)
            await process.wait()


async def _exchange(process: asyncio.subprocess.Process, route: str, body: bytes) -> dict[str, Any]:
    assert process.stdin and process.stdout
    process.stdin.write(json.dumps([route, len(body)]).encode() + b"\n")
    for start in range(0, len(body), _PIECE):
        process.stdin.write(body[start : start + _PIECE])
        await process.stdin.drain()
    return dict(json.loads(await process.stdout.readline()))


def _kill(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
