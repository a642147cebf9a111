"""The daemon's HTTP. The handler's routes are in guarding/routes.py; here are the waiting, and what only shims use."""

import asyncio
import hmac
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Annotated, Any, TypeVar

from aiohttp import web
from pydantic import Field

from reflection_guard import hosts
from reflection_guard.chat import command
from reflection_guard.daemon.large_calls import LARGE_BODY, LargeCalls, NoAnswer, seconds_for
from reflection_guard.daemon.lineage import Lineage
from reflection_guard.daemon.service import Service
from reflection_guard.errors import GuardError, StoreUnavailable, TooLarge
from reflection_guard.gates import builtin
from reflection_guard.guarding import routes
from reflection_guard.guarding.client import WAIT_HEADER
from reflection_guard.guarding.deferred import Deferred, result_or
from reflection_guard.guarding.routes import Caller, LargeCall, Starter
from reflection_guard.hosts.host import Host
from reflection_guard.llm.lending import HostResult
from reflection_guard.llm.model import Request
from reflection_guard.records import MAX_BODY, M, Name, Record, ToolRequest, Turn, load_json, parse
from reflection_guard.store.queue import Override, Unchecked

T = TypeVar("T")
Route = Callable[[web.Request], Awaitable[web.StreamResponse]]

_OF_THE_HANDLER = ("turn", "tool", "result", "reply", "context", "end")
_BUSY = "reflection-guard is busy. Try again in a moment."


class ShimNote(Record):
    note: Annotated[Override | Unchecked, Field(discriminator="kind")]


class ChatCommand(Record):
    text: str
    who: str = "owner"
    project: Name | None = None
    session: Name | None = None
    host: Name = ""


class Refresh(Record):
    hurry: bool = True


class Lent(Record):
    host: Name = ""


class Job(Lent):
    system: str
    prompt: str
    purpose: Name
    patience: float = 1


class Routes:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._lineage = Lineage()
        self.large = LargeCalls(service.store.workspace)

    def application(self, token: str | None = None) -> web.Application:
        table: dict[str, Route] = {name: partial(self._handle, name) for name in _OF_THE_HANDLER}
        table |= {"command": self._command, "refresh": self._refresh, "spool": self._spool}
        table |= {"host/next": self._next_job, "host/result": self._job_result}
        if token is None:  # these read the files that a hook names, or spend past the budget: only for this user
            table |= {host.name: partial(self._handle, host.name) for host in hosts.every() if host.dialect}
            table["host/ask"] = self._ask_a_host
        app = web.Application(client_max_size=MAX_BODY)
        for name, route in table.items():
            app.router.add_post(f"/v1/{name}", self._guarded(route, token))
        return app

    def _guarded(self, route: Route, token: str | None) -> Route:
        expected = f"Bearer {token}".encode()

        async def guarded(request: web.Request) -> web.StreamResponse:
            given = request.headers.get("Authorization", "") if token else ""
            if token and not hmac.compare_digest(given.encode("utf-8", "replace"), expected):
                return _error(401, "Authorization: send `Bearer` and the daemon's token")
            if hook := request.headers.get("X-Hook"):
                self._service.sightings.saw(hook)
            try:
                return await route(request)
            except web.HTTPRequestEntityTooLarge:
                return _error(413, routes.OVER_THE_LIMIT)
            except GuardError as error:
                status = 413 if isinstance(error, TooLarge) else 503 if isinstance(error, StoreUnavailable) else 400
                return _error(status, str(error))

        return guarded

    async def _handle(self, route: str, request: web.Request) -> web.StreamResponse:
        handler = self._service.handler
        body, is_whole = await _read(request)
        # The shim has given up and asked the checker. To check it again would spend a reminder or an exception twice.
        if route not in ("end", "context") and _is_late(request) and routes.moment_of(route, body) != "end":
            return _error(408, "too late")
        if not is_whole:
            if routes.moment_of(route, body) != "tool":
                raise TooLarge(routes.OVER_THE_LIMIT)
            return _json(routes.undecided(handler, route, body, routes.OVER_THE_LIMIT))
        # A tool's output is kept for a gate's critic in this process alone.
        elsewhere = ("tool", "reply") if handler.state.rules.engine.asks_the_critic else ("tool", "reply", "result")
        if len(body) > LARGE_BODY and routes.moment_of(route, body) in elsewhere:
            return await self._hand_over(route, request, body)
        caller = Caller(partial(self._starter, request), self._service.sightings.saw, self._typed, shares_a_thread=True)
        try:
            output = routes.answer(handler, route, request.query, body, caller)
        except LargeCall as large:
            return await self._hand_over(route, request, body, large.call)
        return await _wait_for(request, output) if isinstance(output, Deferred) else _json(output)

    async def _hand_over(
        self, route: str, request: web.Request, body: bytes, call: ToolRequest | None = None
    ) -> web.StreamResponse:
        """A shim waits 200 ms unless it is told otherwise. It is then too late for an error's status."""
        handler = self._service.handler
        handler.sessions.save(handler.sessions.get(routes.session_of(body)), handler.state.rules.engine)
        is_a_shim = route not in _OF_THE_HANDLER or not {"X-Hook", "X-Waits"}.isdisjoint(request.headers)
        early = await _send_headers(request, seconds_for(len(body))) if is_a_shim else None
        try:
            output = await self.large.answer(request.path_qs, body)
        except GuardError as error:
            if routes.moment_of(route, body) == "tool" and (early or isinstance(error, NoAnswer)):
                output = routes.undecided(handler, route, body, str(error))
            elif early:
                output = "{}"
            else:
                raise
        if call:
            handler.checked_elsewhere(call)
        self._service.changed.set()  # its records are in the queue file
        return await _send_body(early, output) if early else _json(output)

    def _starter(self, request: web.Request, host: Host) -> Starter | None:
        """A shim names its process, and says whether that is a gateway or one person's terminal."""
        pid = request.query.get("pid") or request.headers.get("X-Pid", "")
        if not pid.isdecimal():
            return None
        if "X-Gateway" in request.headers:
            self._lineage.note(int(pid), "anyone")
            return None
        return self._lineage.starter(int(pid), host.program)

    def _typed(self, text: str, turn: Turn) -> Deferred[str]:
        typed = ChatCommand(text=text, who=turn.host, project=turn.project, session=turn.session, host=turn.host)
        answer = self._service.worker.submit(self._run(typed))
        return Deferred(answer, command.PATIENCE + 3, lambda: result_or(answer, _BUSY))

    async def _run(self, typed: ChatCommand) -> str:
        answer = await self._service.commands.run(typed.text, command.Chat(typed.who, typed.project, typed.session))
        host = hosts.find(typed.host)
        return host.for_the_owner(answer) if host else answer

    async def _command(self, request: web.Request) -> web.Response:
        typed = await _body(request, ChatCommand)
        host = hosts.find(typed.host)
        if host and self._starter(request, host):
            return web.json_response({"text": routes.NOT_THE_OWNER})
        return web.json_response({"text": await self._behind(self._run(typed))})

    async def _behind(self, work: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(self._service.worker.submit(work))

    async def _refresh(self, request: web.Request) -> web.Response:
        asked = await _body(request, Refresh)
        service = self._service

        async def caught_up() -> dict[str, Any]:
            await service.sightings.keep()
            settled = await service.background.settled(hurry=asked.hurry)
            return {"settled": settled, "lenders": list(service.lending.offered())}

        return web.json_response(await self._behind(caught_up()))

    async def _spool(self, request: web.Request) -> web.Response:
        """Take what a shim on another machine has to record."""
        self._service.state.record(parse(ShimNote, {"note": load_json(await request.text())}).note)
        return web.json_response({})

    async def _next_job(self, request: web.Request) -> web.Response:
        host = (await _body(request, Lent)).host
        return web.json_response(await self._behind(self._service.lending.next_job(host, 50)) or {})

    async def _job_result(self, request: web.Request) -> web.Response:
        result = await _body(request, HostResult)
        self._service.worker.loop.call_soon_threadsafe(self._service.lending.deliver, result)
        return web.json_response({})

    async def _ask_a_host(self, request: web.Request) -> web.Response:
        job = await _body(request, Job)
        lender = self._service.lending.offered().get(job.host)
        if not lender:
            raise GuardError(f"{job.host} no longer lends its model. Is it running?")
        asked = Request(job.system, job.prompt, job.purpose, patience=job.patience)
        return web.json_response(asdict(await self._behind(lender.complete(asked))))


async def _body(request: web.Request, shape: type[M]) -> M:
    return parse(shape, await request.read() or {})


async def _read(request: web.Request) -> tuple[bytes, bool]:
    """Return the body, and whether that is all of it. Of one past the limit, the ends are kept, and a mention of us."""
    if request.content_length is not None and request.content_length <= MAX_BODY:
        return await request.read() or b"{}", True
    kept = bytearray()
    mention = b""
    end = b""
    async for piece in request.content.iter_any():
        if len(kept) <= MAX_BODY:
            kept += piece
        mention = mention or builtin.mention_in(end[-100:] + piece)
        end = (end + piece)[-routes.ENDS :]
    if len(kept) <= MAX_BODY:
        return bytes(kept) or b"{}", True
    return b" ".join([kept[: routes.ENDS], mention, end]), False


def _is_late(request: web.Request) -> bool:
    with suppress(ValueError):
        return float(request.query.get("until", "inf")) < time.time()
    return False


async def _wait_for(request: web.Request, output: Deferred[str]) -> web.StreamResponse:
    """If the host hangs up, the work goes on, and the answer is still finished so that its session takes it in."""
    try:
        early = await _send_headers(request, output.seconds) if output.seconds else None
        await asyncio.wait([asyncio.wrap_future(output.future)], timeout=output.seconds)
    finally:
        text = output.finish()
    return await _send_body(early, text) if early else _json(text)


async def _send_headers(request: web.Request, seconds: float) -> web.StreamResponse:
    """They go at once, and tell the shim how long to wait for the body."""
    response = web.StreamResponse(headers={WAIT_HEADER: str(int(seconds * 1000)), "Content-Type": "application/json"})
    await response.prepare(request)
    return response


async def _send_body(response: web.StreamResponse, text: str) -> web.StreamResponse:
    await response.write_eof(f"{text}\n".encode())
    return response


def _json(text: str) -> web.Response:
    return web.Response(text=text, content_type="application/json")


def _error(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)
