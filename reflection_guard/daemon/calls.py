"""The calls that every host makes: a turn, a tool call and a reply. docs/api.md describes them."""

import asyncio
from collections.abc import Callable

from aiohttp import web

from reflection_guard import hosts
from reflection_guard.chat.notices import Notices
from reflection_guard.daemon import old_shims
from reflection_guard.daemon.background import Background
from reflection_guard.daemon.http import body, json_text, refuse_if_late, slowly
from reflection_guard.daemon.large_calls import LARGE_BODY, LargeCalls, is_large
from reflection_guard.daemon.lineage import Lineage, Starter
from reflection_guard.daemon.sightings import Sightings
from reflection_guard.records import (
    ContextRequest,
    Name,
    Record,
    ReplyAnswer,
    ReplyRequest,
    ResultRequest,
    ToolAnswer,
    ToolRequest,
    Turn,
)


class SessionEnd(Record):
    session: Name


class Calls:
    def __init__(self, background: Background, sightings: Sightings) -> None:
        self.background, self.hot, self.sightings = background, background.hot, sightings
        self.notices, self.lineage = Notices(background), Lineage()
        self.large = LargeCalls(self.hot)

    async def take_turn(self, turn: Turn) -> str:
        whose = "a timer's or an agent's" if turn.automated else "the owner's" if turn.owner else "someone else's"
        self.sightings.saw(f"a turn of {whose}")
        block, exchange = self.hot.begin_turn(turn)
        if exchange:
            # The wait for the disk must not hold up other sessions, nor be dropped if this one hangs up.
            await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, self.hot.keep, exchange))
        return block

    def starter(self, request: web.Request, host: str) -> Starter | None:
        """A shim names its process, and says whether that is a gateway or one person's terminal."""
        pid, known = request.headers.get("X-Pid", ""), hosts.find(host)
        if not (known and pid.isdecimal()):
            return None
        if "X-Gateway" not in request.headers:
            return self.lineage.starter(int(pid), known.program)
        self.lineage.note(int(pid), "anyone")
        return None

    async def turn(self, request: web.Request) -> web.Response:
        turn = await body(request, Turn)
        asked_for_one = "notices" in turn.model_fields_set and turn.notices
        if not turn.host and (old_shim := old_shims.host_of_a_hook(request.headers)):
            turn.host, turn.notices = old_shim, asked_for_one
        if host := hosts.find(turn.host):
            turn.user = host.owners_words(turn.user)
        if starter := self.starter(request, turn.host):
            turn.automated, turn.owner = True, turn.owner and starter == "owner"
        answer = {"context": await self.take_turn(turn), "notice": self.hot.notice(turn.session, turn.project)}
        return web.json_response(answer if answer["notice"] or asked_for_one else {"context": answer["context"]})

    async def context(self, request: web.Request) -> web.Response:
        asked, hot = await body(request, ContextRequest), self.hot
        block = hot.choice(asked.project).every_turn(asked.user).block if asked.host else hot.top_three(asked.project)
        # The shim of 0.1.0 names no session, nor says whether others read the chat, so it is given no notice.
        wanted = asked.notices and (asked.session or "X-Hook" not in request.headers)
        notice = hot.next_notice(asked.session, hot.store.projects.same_folder(asked.project)) if wanted else ""
        return web.json_response({"context": block, "notice": notice})

    async def _as_large(self, request: web.Request, instead: Callable[[str], str]) -> web.StreamResponse:
        return await self.large.answer(request, instead, early=bool({"X-Hook", "X-Waits"} & {*request.headers}))

    async def tool(self, request: web.Request) -> web.StreamResponse:
        refuse_if_late(request)
        if len(await request.read()) > LARGE_BODY or is_large(
            call := hosts.in_common_form(await body(request, ToolRequest))
        ):
            return await self._as_large(request, lambda reason: ToolAnswer(reason=reason).model_dump_json())
        return json_text(self.hot.tool(call).model_dump_json())

    async def result(self, request: web.Request) -> web.StreamResponse:
        refuse_if_late(request)
        if len(await request.read()) > LARGE_BODY:
            return await self._as_large(request, lambda reason: "{}")
        self.hot.result(hosts.in_common_form(await body(request, ResultRequest)))
        return web.json_response({})

    async def reply(self, request: web.Request) -> web.StreamResponse:
        refuse_if_late(request)
        if len(await request.read()) > LARGE_BODY:
            return await self.large.answer(request, str, early=False)
        asked = await body(request, ReplyRequest)
        asked.host = asked.host or old_shims.host_of_a_hook(request.headers)
        return await self.answer_reply(request, asked, lambda answer: answer.model_dump_json())

    async def answer_reply(
        self, request: web.Request, asked: ReplyRequest, render: Callable[[ReplyAnswer], str]
    ) -> web.StreamResponse:
        answer, critic = self.hot.reply(asked), self.background.critic
        if answer.action == "allow" and "X-Hook" not in request.headers:  # a plugin shows a line only with a turn
            answer.notice = self.hot.notice(asked.session, asked.project)
        if "no-critic" in request.query or not critic.is_wanted(asked, answer):
            return json_text(render(answer))

        async def criticised() -> str:
            return render(await asyncio.wrap_future(critic.critique(asked, answer)))

        return await slowly(request, self.hot.settings.critic_seconds, criticised(), render(answer))

    async def end(self, request: web.Request) -> web.Response:
        self.hot.end((await body(request, SessionEnd)).session)
        return web.json_response({})
