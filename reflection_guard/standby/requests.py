"""The daemon's routes, as the checker answers them."""

import json
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import parse_qsl

from reflection_guard import hosts
from reflection_guard.errors import GuardError
from reflection_guard.hosts.hooks.dialect import Hook
from reflection_guard.hosts.hooks.requests import Hooked, project_of
from reflection_guard.records import ContextRequest, ReplyRequest, ResultRequest, ToolRequest, Turn, parse
from reflection_guard.standby.checker import Checker
from reflection_guard.workspace import Workspace


class Asked(NamedTuple):
    session: str
    answer: Callable[[Checker], str]


def answer(workspace: str, route: str, body: bytes) -> str:
    return read(route, body).answer(Checker(Workspace(workspace)))


def read(route: str, body: bytes) -> Asked:
    name, _, query = route.removeprefix("/v1/").partition("?")
    if name == "tool":
        call = hosts.in_common_form(parse(ToolRequest, body))
        return Asked(call.session, lambda checker: checker.tool(call).model_dump_json())
    if name == "result":
        ended = hosts.in_common_form(parse(ResultRequest, body))
        return Asked(ended.session, lambda checker: _result(checker, ended, "{}"))
    if name == "reply":
        reply = parse(ReplyRequest, body)
        return Asked(reply.session, lambda checker: checker.reply(reply).model_dump_json())
    if name == "turn":
        turn = parse(Turn, body)
        turn.user = host.owners_words(turn.user) if (host := hosts.find(turn.host)) else turn.user
        return Asked(turn.session, lambda checker: json.dumps({"context": checker.turn(turn)}))
    if name == "context":
        asked = parse(ContextRequest, body)
        return Asked(asked.session, lambda checker: _context(checker, asked))
    if not ((host := hosts.find(name)) and host.dialect):
        raise GuardError(f"Only the daemon answers {route}.")
    if not host.dialect.heeds(body):
        return Asked("", lambda checker: "")
    hook, given = host.dialect.completed(parse(Hook, body)), dict(parse_qsl(query))
    hooked = Hooked(host, host.dialect, hook, project_of(hook, given.get("project", "")))
    return Asked(hook.session_id, lambda checker: _hook(checker, hooked, given.get("nested", "")))


def _result(checker: Checker, ended: ResultRequest, output: str) -> str:
    checker.result(ended)
    return output


def _context(checker: Checker, asked: ContextRequest) -> str:
    return json.dumps({"context": checker.choice(asked.project).every_turn(asked.user).block})


def _hook(checker: Checker, hooked: Hooked, nested: str) -> str:
    dialect, hook = hooked.dialect, hooked.hook
    for_the_owner = nested != "gateway"  # strangers talk to a gateway too
    match dialect.events.get(hook.hook_event_name):
        case "turn":
            turn = hooked.turn(None)
            turn = turn.but(automated=bool(nested), owner=turn.owner and for_the_owner)
            return dialect.context_output(hook, checker.turn(turn), "")
        case "start" if hook.source == "compact" and for_the_owner:
            return dialect.context_output(hook, checker.list_afresh(hook.session_id, hooked.project), "")
        case "sub-agent" if for_the_owner:
            return dialect.context_output(hook, checker.choice(hooked.project).first_turn().block, "")
        case "tool":
            return dialect.tool_output(hook, checker.tool(hooked.tool(with_said=checker.reads_said)))
        case "result" if ended := hooked.result():
            return _result(checker, ended, "")
        case "reply":
            return dialect.reply_output(hook, checker.reply(hooked.reply()))
    return ""
