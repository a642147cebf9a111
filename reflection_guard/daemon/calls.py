"""The calls that every host makes: a turn, a tool call and a reply. docs/api.md describes them."""

import asyncio
import logging
from collections.abc import Callable

from aiohttp import web

from reflection_guard import hosts
from reflection_guard.chat.notices import Notices
from reflection_guard.daemon import old_shims
from reflection_guard.daemon.http import body, json_text
from reflection_guard.daemon.sightings import Sightings
from reflection_guard.records import Name, Record, ReplyAnswer, ReplyRequest, ToolRequest, Turn
from reflection_guard.runtime.background import Background
from reflection_guard.runtime.client import WAIT_HEADER

log = logging.getLogger(__name__)


class TurnWithNotice(Turn):
    notices: bool = False


class ContextRequest(Record):
    project: str | None = None
    notices: bool = False


class SessionEnd(Record):
    session: Name


class Calls:
    def __init__(self, background: Background, sightings: Sightings) -> None:
        self.background, self.hot = background, background.hot
        self.notices, self.sightings = Notices(background), sightings

    async def take_turn(self, turn: Turn) -> str:
        self.sightings.saw("a turn of the owner's" if turn.owner else "a turn of someone else's")
        if exchange := self.hot.begin_turn(turn):
            # The wait for the disk must not hold up other sessions, nor be dropped if this one hangs up.
            await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, self.hot.keep, exchange))
        return self.hot.block(turn.project) if turn.owner else ""

    async def turn(self, request: web.Request) -> web.Response:
        turn = await body(request, TurnWithNotice)
        turn.host = turn.host or old_shims.host_of_a_hook(request.headers)
        if host := hosts.find(turn.host):
            turn.user = host.owners_words(turn.user)
        answer = {"context": await self.take_turn(turn)}
        return web.json_response(answer | ({"notice": self.notices.take()} if turn.notices and turn.owner else {}))

    async def context(self, request: web.Request) -> web.Response:
        asked = await body(request, ContextRequest)
        notice = self.notices.take() if asked.notices else ""
        return web.json_response({"context": self.hot.block(asked.project), "notice": notice})

    async def tool(self, request: web.Request) -> web.Response:
        call = await body(request, ToolRequest)
        if host := hosts.find(call.host):
            call.tool, call.args = host.common_form(call.tool, call.args)
        return json_text(self.hot.tool(call).model_dump_json())

    async def reply(self, request: web.Request) -> web.StreamResponse:
        asked = await body(request, ReplyRequest)
        asked.host = asked.host or old_shims.host_of_a_hook(request.headers)
        return await self.answer_reply(request, asked, lambda answer: answer.model_dump_json())

    async def answer_reply(
        self, request: web.Request, asked: ReplyRequest, render: Callable[[ReplyAnswer], str]
    ) -> web.StreamResponse:
        answer, critic = self.hot.reply(asked), self.background.critic
        if "no-critic" in request.query or not critic.is_wanted(asked, answer):
            return json_text(render(answer))
        seconds = self.hot.settings.critic_seconds
        response = web.StreamResponse(
            headers={WAIT_HEADER: str(int(seconds * 1000)), "Content-Type": "application/json"}
        )
        await response.prepare(request)
        try:
            answer = await asyncio.wait_for(asyncio.wrap_future(critic.critique(asked, answer)), seconds)
        except Exception as error:
            log.warning("A reply went out without the critic: %r", error)
        await response.write_eof(render(answer).encode())
        return response

    async def end(self, request: web.Request) -> web.Response:
        self.hot.end((await body(request, SessionEnd)).session)
        return web.json_response({})
