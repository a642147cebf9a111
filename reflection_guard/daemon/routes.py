"""The HTTP routes. docs/api.md describes them."""

import asyncio
import hmac
import logging
import uuid
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import asdict
from typing import Any, Literal, TypeVar

from aiohttp import web

from reflection_guard.approvals import chat
from reflection_guard.approvals.notices import Notices
from reflection_guard.background import Background
from reflection_guard.client import WAIT_HEADER
from reflection_guard.daemon import old_shims
from reflection_guard.daemon.sightings import Sightings
from reflection_guard.errors import GuardError, StoreUnavailable, TooLarge
from reflection_guard.hosts.claude_code import translation
from reflection_guard.llm.host import HostResult
from reflection_guard.llm.model import Request
from reflection_guard.records import MAX_BODY, M, Name, Record, ReplyAnswer, ReplyRequest, ToolRequest, Turn, parse

log = logging.getLogger(__name__)
T = TypeVar("T")
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class TurnWithNotice(Turn):
    notices: bool = False


class ContextRequest(Record):
    project: str | None = None
    notices: bool = False


class ShimNote(Record):
    kind: Literal["override", "unchecked"]
    gate: Name = ""
    session: Name = ""
    tool: Name = ""
    reason: Name = ""


class ChatCommand(Record):
    text: str
    who: str = "owner"


class Refresh(Record):
    hurry: bool = True


class SessionEnd(Record):
    session: Name


class Lent(Record):
    host: Name = ""


class Job(Lent):
    system: str
    prompt: str
    purpose: Name
    patience: float = 1


class Routes:
    def __init__(self, background: Background) -> None:
        self.background, self.hot = background, background.hot
        self.notices, self.sightings = Notices(background), Sightings(background)

    def application(self, token: str | None = None) -> web.Application:
        app = web.Application(client_max_size=MAX_BODY)
        routes: dict[str, Handler] = {
            "turn": self.turn,
            "tool": self.tool,
            "reply": self.reply,
            "context": self.context,
            "command": self.command,
            "refresh": self.refresh,
            "spool": self.spool,
            "end": self.end,
            "host/next": self.next_job,
            "host/result": self.job_result,
        }
        if token is None:  # it reads the transcript that the hook names, so only for this user
            routes["claude-code"] = self.claude_code
            routes["host/ask"] = self.ask_a_host
        for name, handler in routes.items():
            app.router.add_post(f"/v1/{name}", self._guarded(handler, token))
        return app

    def _guarded(self, handler: Handler, token: str | None) -> Handler:
        expected = f"Bearer {token}".encode()

        async def guarded(request: web.Request) -> web.StreamResponse:
            given = request.headers.get("Authorization", "") if token else ""
            if token and not hmac.compare_digest(given.encode("utf-8", "replace"), expected):
                return _error(401, "Authorization: send `Bearer` and the daemon's token")
            if hook := request.headers.get("X-Hook"):
                self.sightings.saw(hook)
            try:
                if (request.content_length or 0) > MAX_BODY:
                    raise web.HTTPRequestEntityTooLarge(MAX_BODY, request.content_length or 0)
                return await handler(request)
            except web.HTTPRequestEntityTooLarge:
                return _error(413, f"the body is over the limit of {MAX_BODY >> 20} MB")
            except GuardError as error:
                return _error(
                    413 if isinstance(error, TooLarge) else 503 if isinstance(error, StoreUnavailable) else 400,
                    str(error),
                )

        return guarded

    async def _behind(self, work: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(self.background.submit(work))

    async def _take_turn(self, turn: Turn) -> str:
        self.sightings.saw("a turn of the owner's" if turn.owner else "a turn of someone else's")
        if exchange := self.hot.begin_turn(turn):
            # The wait for the disk must not hold up other sessions, nor be dropped if this one hangs up.
            await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, self.hot.keep, exchange))
        return self.hot.block(turn.project) if turn.owner else ""

    async def turn(self, request: web.Request) -> web.Response:
        turn = await _body(request, TurnWithNotice)
        turn.host = turn.host or old_shims.host_of_a_hook(request.headers)
        answer = {"context": await self._take_turn(turn)}
        return web.json_response(answer | ({"notice": self.notices.take()} if turn.notices and turn.owner else {}))

    async def context(self, request: web.Request) -> web.Response:
        asked = await _body(request, ContextRequest)
        return web.json_response(
            {"context": self.hot.block(asked.project), "notice": self.notices.take() if asked.notices else ""}
        )

    async def tool(self, request: web.Request) -> web.Response:
        answer = self.hot.tool(await _body(request, ToolRequest))
        return web.Response(text=answer.model_dump_json(), content_type="application/json")

    async def reply(self, request: web.Request) -> web.StreamResponse:
        asked = await _body(request, ReplyRequest)
        asked.host = asked.host or old_shims.host_of_a_hook(request.headers)
        return await self._answer_reply(request, asked, lambda answer: answer.model_dump_json())

    async def _answer_reply(
        self, request: web.Request, asked: ReplyRequest, render: Callable[[ReplyAnswer], str]
    ) -> web.StreamResponse:
        answer = self.hot.reply(asked)
        if "no-critic" in request.query or not self.background.wants_a_critique(asked, answer):
            return web.Response(text=render(answer), content_type="application/json")
        seconds = self.hot.settings.critic_seconds
        response = web.StreamResponse(
            headers={WAIT_HEADER: str(int(seconds * 1000)), "Content-Type": "application/json"}
        )
        await response.prepare(request)
        try:
            answer = await asyncio.wait_for(asyncio.wrap_future(self.background.critique(asked, answer)), seconds)
        except Exception as error:
            log.warning("A reply went out without the critic: %r", error)
        await response.write_eof(render(answer).encode())
        return response

    async def claude_code(self, request: web.Request) -> web.StreamResponse:
        hook = await _body(request, translation.Hook)
        self.sightings.saw(f"claude-code {hook.hook_event_name}")
        project = translation.project_of(hook, request.query.get("project", ""))
        output = ""
        if hook.hook_event_name in ("UserPromptSubmit", "Stop", "SessionEnd") and not hook.agent_id:
            asyncio.get_running_loop().run_in_executor(None, self._keep_refusals, hook, project)
        if hook.hook_event_name == "UserPromptSubmit":
            context = await self._take_turn(translation.turn(hook, project, request.query.get("id")))
            output = translation.context_output(hook, context, self.notices.take())
        elif hook.hook_event_name == "SessionStart" and hook.source == "compact":
            output = translation.context_output(hook, self.hot.block(project), "")
        elif hook.hook_event_name == "PreToolUse":
            output = translation.tool_output(
                self.hot.tool(translation.tool(hook, project, with_said=self.hot.engine.reads_said))
            )
        elif hook.hook_event_name == "SessionEnd":
            self.hot.spool({"kind": "end", "session": hook.session_id})
        elif hook.hook_event_name == "Stop":
            return await self._answer_reply(
                request, translation.reply(hook, project), lambda a: translation.reply_output(hook, a)
            )
        return web.Response(text=output)

    def _keep_refusals(self, hook: translation.Hook, project: str | None) -> None:
        if not self.hot.is_paused(project):
            for exchange in translation.refusals(hook, project, self.hot.store.now()):
                self.hot.keep(exchange)

    async def command(self, request: web.Request) -> web.Response:
        command = await _body(request, ChatCommand)
        return web.json_response({"text": await self._behind(chat.run(self.background, command.text, command.who))})

    async def refresh(self, request: web.Request) -> web.Response:
        asked = parse(Refresh, await request.read() or {})

        async def caught_up() -> dict[str, Any]:
            self.sightings.keep()
            settled, lenders = await self.background.settled(hurry=asked.hurry), list(self.background.lending.offered())
            return {"settled": settled, "host": bool(lenders), "lenders": lenders}

        return web.json_response(await self._behind(caught_up()))

    async def spool(self, request: web.Request) -> web.Response:
        """What a shim has to record: an override, or a call that it let through unchecked."""
        note = await _body(request, ShimNote)
        self.hot.spool(note.model_dump() | {"id": uuid.uuid4().hex})
        return web.json_response({})

    async def end(self, request: web.Request) -> web.Response:
        """Through the queue file, so that it comes after the session's last turn."""
        self.hot.spool({"kind": "end", "session": (await _body(request, SessionEnd)).session})
        return web.json_response({})

    async def next_job(self, request: web.Request) -> web.Response:
        host = parse(Lent, await request.read() or {}).host or old_shims.host_of_a_lender(request.headers)
        return web.json_response(await self._behind(self.background.lending.next_job(host, 50)) or {})

    async def ask_a_host(self, request: web.Request) -> web.Response:
        job = await _body(request, Job)
        if not (lender := self.background.lending.offered().get(job.host)):
            raise GuardError(f"{job.host} no longer lends its model. Is it running?")
        asked = Request(job.system, job.prompt, job.purpose, patience=job.patience)
        return web.json_response(asdict(await self._behind(lender.complete(asked))))

    async def job_result(self, request: web.Request) -> web.Response:
        self.background.loop.call_soon_threadsafe(self.background.lending.deliver, await _body(request, HostResult))
        return web.json_response({})


async def _body(request: web.Request, shape: type[M]) -> M:
    return parse(shape, await request.read())


def _error(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)
