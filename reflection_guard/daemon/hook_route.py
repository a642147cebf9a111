"""The route of a host that starts a process for each hook. The process only passes bytes along."""

import asyncio
import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import web

from reflection_guard.chat import command
from reflection_guard.daemon.calls import Calls
from reflection_guard.daemon.http import body, refuse_if_late, slowly
from reflection_guard.daemon.large_calls import LARGE_BODY, is_large
from reflection_guard.daemon.lineage import Starter
from reflection_guard.errors import StoreUnavailable
from reflection_guard.hosts.hooks.dialect import Dialect, Hook
from reflection_guard.hosts.hooks.requests import Hooked, project_of
from reflection_guard.hosts.host import Host

_COMMAND = re.compile(r"\s*/reflection(?:\s+(.*))?", re.DOTALL)
_EVENT = re.compile(rb'"hook_event_name"\s*:\s*"(\w+)"')
_GATED = ("tool", "result", "reply")


def _digest(prompt: str) -> str:
    return hashlib.sha256(" ".join(prompt.split()).encode("utf-8", "replace")).hexdigest()[:16]


@dataclass
class HookRoute:
    calls: Calls
    host: Host
    dialect: Dialect
    _scheduled: set[str] = field(default_factory=set)  # digests of prompts that an assistant set a timer for
    _started: dict[str, Starter | None] = field(default_factory=dict)  # by the session and its host's process

    def __post_init__(self) -> None:
        with suppress(StoreUnavailable):
            self._scheduled = set(self.calls.hot.store.recall_all("scheduled "))

    async def __call__(self, request: web.Request) -> web.StreamResponse:
        calls, hot, dialect = self.calls, self.calls.hot, self.dialect
        if len(raw := await request.read()) > LARGE_BODY and self._moment_of(raw) in _GATED:
            refuse_if_late(request)
            return await calls.large.answer(request, lambda reason: "", early=True)
        if not dialect.heeds(raw):
            return web.Response(text="")
        hook = await body(request, Hook)
        calls.sightings.saw(f"{self.host.name} {hook.hook_event_name}")
        hook = dialect.completed(hook)
        hooked = Hooked(self.host, dialect, hook, project_of(hook, request.query.get("project", "")))
        moment, output, session = dialect.events.get(hook.hook_event_name), "", hook.session_id
        if moment in _GATED:
            refuse_if_late(request)
        starter = self._starter(request, session, afresh=moment in ("start", "turn"))
        if moment in ("turn", "reply", "end") and not (hook.agent_id or starter or hot.is_paused(hooked.project)):
            asyncio.get_running_loop().run_in_executor(None, self._keep_the_unheard, hooked)
        if moment == "turn":
            return await self._turn(request, hooked, starter)
        if moment == "start" and hook.source == "compact" and starter != "anyone":
            output = dialect.context_output(hook, hot.list_afresh(session, hooked.project), "")
        elif moment == "sub-agent" and starter != "anyone":
            output = dialect.context_output(hook, hot.choice(hooked.project).first_turn().block, "")
        elif moment == "tool":
            self._note_a_timer(hook)
            if is_large(call := hooked.tool(with_said=hot.rules.engine.reads_said)):
                return await calls.large.answer(request, lambda reason: "", early=True)
            output = dialect.tool_output(hook, hot.tool(call))
        elif moment == "result" and (result := hooked.result()):
            hot.result(result)
        elif moment == "reply":
            return await calls.answer_reply(request, hooked.reply(), lambda answer: dialect.reply_output(hook, answer))
        elif moment == "end":
            hot.end(session)
        return web.Response(text=output)

    def _moment_of(self, raw: bytes) -> str | None:
        """Without parsing megabytes."""
        found = _EVENT.match(raw, max(0, raw.find(b'"hook_event_name"')))
        return self.dialect.events.get(found[1].decode()) if found else None

    def _starter(self, request: web.Request, session: str, *, afresh: bool) -> Starter | None:
        """An assistant can resume the owner's session, so each turn's process is looked at again."""
        pid = request.query.get("pid", "")
        if afresh or session not in self._started:
            self._started = {} if len(self._started) > 1000 else self._started
            self._started[session] = (
                self.calls.lineage.starter(int(pid), self.host.program) if pid.isdecimal() else None
            )
        nested = request.query.get("nested")
        return "anyone" if nested == "gateway" else self._started[session] or ("owner" if nested else None)

    async def _turn(self, request: web.Request, hooked: Hooked, starter: Starter | None) -> web.StreamResponse:
        calls, hook, turn = self.calls, hooked.hook, hooked.turn(request.query.get("id"))
        turn.automated = bool(starter) or _digest(hook.prompt) in self._scheduled
        turn.owner = turn.owner and starter != "anyone"
        if typed := _COMMAND.fullmatch(turn.user):
            refuse_if_late(request)
            if turn.automated or not turn.owner:
                return web.Response(text=self.dialect.command_output(hook, command.NOT_THE_OWNER))
            running = command.run(calls.background, typed[1] or "", self.host.name, hooked.project)

            async def answered() -> str:
                answer = await asyncio.wrap_future(calls.background.worker.submit(running))
                return self.dialect.command_output(hook, answer)

            busy = self.dialect.command_output(hook, "reflection-guard is busy. `/reflection` shows how things stand.")
            return await slowly(request, command.PATIENCE + 3, answered(), busy)
        context = await calls.take_turn(turn)
        return web.Response(
            text=self.dialect.context_output(hook, context, calls.hot.notice(turn.session, turn.project))
        )

    def _note_a_timer(self, hook: Hook) -> None:
        """Its prompt will arrive as if it had been typed."""
        if isinstance(prompt := hook.tool_input.get(self.host.timers.get(hook.tool_name, "")), str):
            self._scheduled.add(digest := _digest(prompt))
            self.calls.hot.spool({"kind": "scheduled", "id": digest})

    def _keep_the_unheard(self, hooked: Hooked) -> None:
        hot = self.calls.hot
        for exchange in self.dialect.unheard(hooked.hook, now := hot.store.now()):
            hot.keep(exchange.but(project=hooked.project, host=self.host.name, time=min(exchange.time, now)))
