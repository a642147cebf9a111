"""The route of a host that starts a process for each hook. The process only passes bytes along."""

import asyncio
from dataclasses import dataclass

from aiohttp import web

from reflection_guard.daemon.calls import Calls
from reflection_guard.daemon.http import body
from reflection_guard.hosts.hooks.dialect import Dialect, Hook
from reflection_guard.hosts.hooks.requests import Hooked, project_of
from reflection_guard.hosts.host import Host


@dataclass
class HookRoute:
    calls: Calls
    host: Host
    dialect: Dialect

    async def __call__(self, request: web.Request) -> web.StreamResponse:
        calls, hot, dialect = self.calls, self.calls.hot, self.dialect
        hook = await body(request, Hook)
        calls.sightings.saw(f"{self.host.name} {hook.hook_event_name}")
        hooked = Hooked(self.host, dialect, hook, project_of(hook, request.query.get("project", "")))
        moment, output = dialect.events.get(hook.hook_event_name), ""
        if moment in ("turn", "reply", "end") and not hook.agent_id and not hot.is_paused(hooked.project):
            asyncio.get_running_loop().run_in_executor(None, self._keep_the_unheard, hooked)
        if moment == "turn":
            context = await calls.take_turn(hooked.turn(request.query.get("id")))
            output = dialect.context_output(hook, context, calls.notices.take())
        elif moment == "start" and hook.source == "compact":
            output = dialect.context_output(hook, hot.block(hooked.project), "")
        elif moment == "tool":
            output = dialect.tool_output(hook, hot.tool(hooked.tool(with_said=hot.engine.reads_said)))
        elif moment == "reply":
            return await calls.answer_reply(request, hooked.reply(), lambda answer: dialect.reply_output(hook, answer))
        elif moment == "end":
            hot.end(hook.session_id)
        return web.Response(text=output)

    def _keep_the_unheard(self, hooked: Hooked) -> None:
        hot = self.calls.hot
        for exchange in self.dialect.unheard(hooked.hook, now := hot.store.now()):
            hot.keep(exchange.but(project=hooked.project, host=self.host.name, time=min(exchange.time, now)))
