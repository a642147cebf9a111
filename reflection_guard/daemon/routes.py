"""The table of routes, and those that only our own shims and commands use."""

import asyncio
import uuid
from collections.abc import Coroutine
from dataclasses import asdict
from typing import Any, Literal, TypeVar

from aiohttp import web

from reflection_guard import hosts
from reflection_guard.chat import command
from reflection_guard.daemon import old_shims
from reflection_guard.daemon.background import Background
from reflection_guard.daemon.calls import Calls
from reflection_guard.daemon.hook_route import HookRoute
from reflection_guard.daemon.http import Handler, body, guarded
from reflection_guard.daemon.sightings import Sightings
from reflection_guard.errors import GuardError
from reflection_guard.llm.lending import HostResult
from reflection_guard.llm.model import Request
from reflection_guard.records import MAX_BODY, Name, Record

T = TypeVar("T")


class ShimNote(Record):
    kind: Literal["override", "unchecked"]
    gate: Name = ""
    session: Name = ""
    tool: Name = ""
    reason: Name = ""


class ChatCommand(Record):
    text: str
    who: str = "owner"
    project: Name | None = None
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
    def __init__(self, background: Background) -> None:
        self.background, self.sightings = background, Sightings(background)
        self.calls = Calls(background, self.sightings)

    def application(self, token: str | None = None) -> web.Application:
        app, calls = web.Application(client_max_size=MAX_BODY), self.calls
        routes: dict[str, Handler] = {
            "turn": calls.turn,
            "tool": calls.tool,
            "result": calls.result,
            "reply": calls.reply,
            "context": calls.context,
            "end": calls.end,
            "command": self.command,
            "refresh": self.refresh,
            "spool": self.spool,
            "host/next": self.next_job,
            "host/result": self.job_result,
        }
        if token is None:  # these read the files that a hook names, or spend past the budget: only for this user
            routes |= {host.name: HookRoute(calls, host, host.dialect) for host in hosts.every() if host.dialect}
            routes["host/ask"] = self.ask_a_host
        for name, handler in routes.items():
            app.router.add_post(f"/v1/{name}", guarded(handler, token, self.sightings.saw))
        return app

    async def _behind(self, work: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(self.background.worker.submit(work))

    async def command(self, request: web.Request) -> web.Response:
        typed = await body(request, ChatCommand)
        if self.calls.starter(request, typed.host):
            return web.json_response({"text": command.NOT_THE_OWNER})
        text = await self._behind(command.run(self.background, typed.text, typed.who, typed.project))
        return web.json_response({"text": text})

    async def refresh(self, request: web.Request) -> web.Response:
        asked = await body(request, Refresh)

        async def caught_up() -> dict[str, Any]:
            self.sightings.keep()
            settled, lenders = await self.background.settled(hurry=asked.hurry), list(self.background.lending.offered())
            return {"settled": settled, "host": bool(lenders), "lenders": lenders}

        return web.json_response(await self._behind(caught_up()))

    async def spool(self, request: web.Request) -> web.Response:
        """What a shim has to record: an override, or a call that it let through unchecked."""
        note = await body(request, ShimNote)
        self.background.hot.spool(note.model_dump() | {"id": uuid.uuid4().hex})
        return web.json_response({})

    async def next_job(self, request: web.Request) -> web.Response:
        host = (await body(request, Lent)).host or old_shims.host_of_a_lender(request.headers)
        return web.json_response(await self._behind(self.background.lending.next_job(host, 50)) or {})

    async def job_result(self, request: web.Request) -> web.Response:
        result = await body(request, HostResult)
        self.background.worker.loop.call_soon_threadsafe(self.background.lending.deliver, result)
        return web.json_response({})

    async def ask_a_host(self, request: web.Request) -> web.Response:
        job = await body(request, Job)
        if not (lender := self.background.lending.offered().get(job.host)):
            raise GuardError(f"{job.host} no longer lends its model. Is it running?")
        asked = Request(job.system, job.prompt, job.purpose, patience=job.patience)
        return web.json_response(asdict(await self._behind(lender.complete(asked))))
