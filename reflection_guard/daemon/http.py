"""Reading a request, and answering one that is bad."""

import asyncio
import hmac
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from aiohttp import web

from reflection_guard.errors import GuardError, StoreUnavailable, TooLarge
from reflection_guard.guarding.client import WAIT_HEADER
from reflection_guard.records import MAX_BODY, M, parse

log = logging.getLogger(__name__)

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


async def body(request: web.Request, shape: type[M]) -> M:
    return parse(shape, await request.read() or {})


def json_text(text: str) -> web.Response:
    return web.Response(text=text, content_type="application/json")


def refuse_if_late(request: web.Request) -> None:
    """The shim has given up and asked the checker. To check it again would spend a reminder or an exception twice."""
    with suppress(ValueError):
        if float(request.query.get("until", "inf")) < time.time():
            raise web.HTTPRequestTimeout(text='{"error": "too late"}', content_type="application/json")


async def head_start(request: web.Request, seconds: float) -> web.StreamResponse:
    """The headers go at once, and tell the shim how long to wait for the body."""
    response = web.StreamResponse(headers={WAIT_HEADER: str(int(seconds * 1000)), "Content-Type": "application/json"})
    await response.prepare(request)
    return response


async def slowly(request: web.Request, seconds: float, answer: Awaitable[str], instead: str) -> web.StreamResponse:
    response = await head_start(request, seconds)
    try:
        text = await asyncio.wait_for(answer, seconds)
    except Exception as error:
        log.warning("%s was answered without waiting any longer: %r", request.path, error)
        text = instead
    await response.write_eof(f"{text}\n".encode())
    return response


def guarded(handler: Handler, token: str | None, saw: Callable[[str], None]) -> Handler:
    expected = f"Bearer {token}".encode()

    async def handle(request: web.Request) -> web.StreamResponse:
        given = request.headers.get("Authorization", "") if token else ""
        if token and not hmac.compare_digest(given.encode("utf-8", "replace"), expected):
            return _error(401, "Authorization: send `Bearer` and the daemon's token")
        if hook := request.headers.get("X-Hook"):
            saw(hook)
        try:
            if (request.content_length or 0) > MAX_BODY:
                raise web.HTTPRequestEntityTooLarge(MAX_BODY, request.content_length or 0)
            return await handler(request)
        except web.HTTPRequestEntityTooLarge:
            return _error(413, f"the body is over the limit of {MAX_BODY >> 20} MB")
        except GuardError as error:
            status = 413 if isinstance(error, TooLarge) else 503 if isinstance(error, StoreUnavailable) else 400
            return _error(status, str(error))

    return handle


def _error(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)
