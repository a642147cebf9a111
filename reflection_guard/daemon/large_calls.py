"""Hands a large call to a checker's process, so that the event loop stays free for other sessions."""

import asyncio
import json
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiohttp import web

from reflection_guard.daemon.http import head_start, json_text
from reflection_guard.errors import GuardError, TooLarge
from reflection_guard.guarding.hot_path import HotPath
from reflection_guard.hosts.shims import checker_command
from reflection_guard.records import MAX_BODY, ToolRequest

LARGE_BODY = 128 * 1024
_LARGE_COMMAND = 8000  # characters: a shell line costs far more for its size than any other text
_AT_ONCE, _IDLE_SECONDS = 4, 120
_PIECE = 256 * 1024


def is_large(call: ToolRequest) -> bool:
    return call.tool == "shell" and len(str(call.args.get("command"))) > _LARGE_COMMAND


def _seconds_for(size: int) -> float:
    """Less than the 20 seconds that a host gives a hook."""
    return min(6 + size / 1_000_000, 15)


class LargeCalls:
    def __init__(self, hot: HotPath) -> None:
        self._hot, self._places = hot, asyncio.Semaphore(_AT_ONCE)
        self._idle: dict[asyncio.subprocess.Process, asyncio.TimerHandle] = {}

    async def answer(self, request: web.Request, instead: Callable[[str], str], *, early: bool) -> web.StreamResponse:
        """A shim waits 200 ms unless it is told otherwise, so it gets the headers `early`.

        It is then too late for an error's status, and `instead` gives the answer that stops nothing.
        """
        size = len(await request.read())
        if not early:
            return json_text(await self._check(request, size))
        response = await head_start(request, _seconds_for(size))
        try:
            output = await self._check(request, size)
        except GuardError as error:
            self._hot.spool({"kind": "unchecked", "id": uuid.uuid4().hex, "tool": "a large call", "reason": str(error)})
            output = instead(str(error))
        await response.write_eof(f"{output}\n".encode())
        return response

    async def _check(self, request: web.Request, size: int) -> str:
        seconds = _seconds_for(size)
        try:
            async with asyncio.timeout(seconds), self._places, self._process() as process:
                said = await self._exchange(process, request.path_qs, await request.read())
        except TimeoutError as error:
            raise TooLarge(f"checking it took more than {seconds:.0f} seconds") from error
        except (OSError, ValueError) as error:
            raise GuardError(f"the checker's process failed ({error}). Run `reflection-guard doctor`") from error
        self._hot.wake()  # its firings are in the queue file
        if "error" in said:
            raise (TooLarge if said["too_large"] else GuardError)(said["error"])
        return str(said["output"])

    async def _exchange(self, process: asyncio.subprocess.Process, route: str, body: bytes) -> dict[str, Any]:
        assert process.stdin and process.stdout
        process.stdin.write(json.dumps([route, len(body)]).encode() + b"\n")
        for start in range(0, len(body), _PIECE):
            process.stdin.write(body[start : start + _PIECE])
            await process.stdin.drain()
        said: dict[str, Any] = json.loads(await process.stdout.readline())
        if "session" in said:
            self._hot.keeper.hand_over(self._hot.sessions.get(said["session"]))
            process.stdin.write(b"\n")
            said = json.loads(await process.stdout.readline())
        return said

    @asynccontextmanager
    async def _process(self) -> AsyncIterator[asyncio.subprocess.Process]:
        """One that is interrupted is killed: it may be in the middle of anything."""
        for dead in [one for one in self._idle if one.returncode is not None]:
            self._idle.pop(dead).cancel()
        if self._idle:
            process, timer = self._idle.popitem()
            timer.cancel()
        else:
            pipe, command = asyncio.subprocess.PIPE, checker_command(self._hot.store.workspace)
            process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, limit=6 * MAX_BODY)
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


def _kill(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
