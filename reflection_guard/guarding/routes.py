"""From a request's bytes to the handler, and from its answer back to text. docs/reference/api.md has the routes."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeVar

from reflection_guard import hosts
from reflection_guard.errors import GuardError, TooLarge
from reflection_guard.gates.engine import MAX_REVISIONS
from reflection_guard.guarding.deferred import Deferred, then
from reflection_guard.guarding.handler import Handler, why_undecided
from reflection_guard.hosts.hooks.dialect import Dialect, Hook
from reflection_guard.hosts.host import Host
from reflection_guard.projects import checkout_of
from reflection_guard.records import (
    MAX_BODY,
    ContextRequest,
    ReplyAnswer,
    ReplyRequest,
    ResultRequest,
    ToolAnswer,
    ToolRequest,
    Turn,
    TurnAnswer,
    in_scope,
    parse,
)
from reflection_guard.store.queue import QueuedTurn, SessionEnd

# Who started a host's process. "owner": an assistant that works for the owner alone. "anyone": a gateway.
Starter = Literal["owner", "anyone"]
Answer = TypeVar("Answer", TurnAnswer, ToolAnswer, ReplyAnswer)
Output = str | Deferred[str]

OVER_THE_LIMIT = f"the body is over the limit of {MAX_BODY >> 20} MB"
NOT_THE_OWNER = "Only the owner can use /reflection, and they did not type this."
ENDS = 64 * 1024  # bytes at each end of a body that is not parsed, in which its small fields are looked for
_LARGE_COMMAND = 8000  # characters: a shell line costs far more for its size than any other text
_UNATTENDED = re.compile(rb'"attended"\s*:\s*false')
_COMMAND = re.compile(r"\s*/reflection(?:\s+(.*))?", re.DOTALL)


class LargeCall(Exception):
    """The call would keep other sessions waiting, so another process should check it."""

    def __init__(self, call: ToolRequest) -> None:
        self.call = call


@dataclass(frozen=True)
class Caller:
    """What only the daemon knows of a request, or can do for it."""

    starter: Callable[[Host], Starter | None] = lambda host: None
    saw: Callable[[str], None] = lambda hook: None
    command: Callable[[str, Turn], Output] = lambda text, turn: "reflection-guard is starting. Try again in a moment."
    shares_a_thread: bool = False


def answer(handler: Handler, route: str, query: Mapping[str, str], body: bytes, caller: Caller | None = None) -> Output:
    """`route` is what follows /v1/. A tool call that can't be read or checked is answered too."""
    try:
        if len(body) > MAX_BODY:
            raise TooLarge(OVER_THE_LIMIT)
        host = hosts.find(route)
        if host and host.dialect:
            return _answer_hook(handler, host, host.dialect, query, body, caller or Caller())
        return _answer_api(handler, route, body, caller or Caller())
    except LargeCall:
        raise
    except Exception as error:
        is_the_callers_fault = route == "tool" and type(error) is GuardError and not hosts.find(field_of(body, "host"))
        if is_the_callers_fault or moment_of(route, body) != "tool":
            raise
        return undecided(handler, route, body, str(error) if isinstance(error, GuardError) else why_undecided(error))


def undecided(handler: Handler, route: str, body: bytes, why: str) -> str:
    """Answer a tool call without parsing it. The body may lack its middle."""
    hook_host = hosts.find(route)
    host = hook_host or hosts.find(field_of(body, "host"))
    tool = field_of(body, "tool_name", "tool")
    command = field_of(body, "command")
    request = ToolRequest.model_construct(
        session=session_of(body),
        tool="shell" if command else tool or "a call",
        args={"command": command} if command else {"path": field_of(body, "file_path", "path")},
        host=host.name if host else "",
        attended=not _UNATTENDED.search(body[:ENDS] + body[-ENDS:]),
    )
    decision = handler.undecided(request, why, body)
    if hook_host and hook_host.dialect:
        hook = Hook(hook_event_name=field_of(body, "hook_event_name"), session_id=request.session)
        return hook_host.dialect.tool_output(hook, decision)
    return decision.model_dump_json()


def field_of(body: bytes, *names: str) -> str:
    """Return the start of the first such text in the JSON, without parsing megabytes."""
    pattern = rb'"(?:%b)"\s*:\s*"((?:[^"\\]|\\u....|\\[^u]){0,2000})' % "|".join(names).encode()
    found = re.search(pattern, body[:ENDS]) or re.search(pattern, body[-ENDS:])
    with suppress(ValueError):
        return str(json.loads(f'"{found[1].decode("utf-8", "replace")}"', strict=False)) if found else ""
    return ""


def session_of(body: bytes) -> str:
    return field_of(body, "session_id", "session")


def moment_of(route: str, body: bytes) -> str | None:
    host = hosts.find(route)
    return host.dialect.events.get(field_of(body, "hook_event_name")) if host and host.dialect else route


def _answer_api(handler: Handler, route: str, body: bytes, caller: Caller) -> Output:
    match route:
        case "turn":
            turn = parse(Turn, body)
            if host := hosts.find(turn.host):
                turn = _started_by(turn.but(user=host.owners_words(turn.user)), caller.starter(host))
            wants_notices = "notices" in turn.model_fields_set and turn.notices
            return then(_take_turn(handler, turn, caller), lambda taken: _turn_json(taken, always=wants_notices))
        case "context":
            asked = parse(ContextRequest, body)
            return then(_in_its_spelling(asked.host, handler.context(asked)), partial(_turn_json, always=True))
        case "tool":
            call = _unless_large(hosts.in_common_form(parse(ToolRequest, body)), caller)
            return then(_in_its_spelling(call.host, handler.tool(call)), lambda decision: decision.model_dump_json())
        case "result":
            handler.result(hosts.in_common_form(parse(ResultRequest, body)))
            return "{}"
        case "reply":
            reply = parse(ReplyRequest, body)
            return then(_in_its_spelling(reply.host, handler.reply(reply)), lambda decision: decision.model_dump_json())
        case "end":
            handler.end(parse(SessionEnd, body).session)
            return "{}"
    raise GuardError(f"Only the daemon answers /v1/{route}.")


def _in_its_spelling(name: str, answered: Answer | Deferred[Answer]) -> Answer | Deferred[Answer]:
    """Every notice and stop passes here, so that it names a command which this host takes, and is not mangled."""
    host = hosts.find(name)

    def spelt(one: Answer) -> Answer:
        if host and one.notice:
            one = one.but(notice=host.for_the_owner(one.notice))
        if host and not isinstance(one, TurnAnswer) and one.reason:
            one = one.but(reason=host.spelt(one.reason))
        return one

    return then(answered, spelt)


def _turn_json(taken: TurnAnswer, *, always: bool) -> str:
    return json.dumps(taken.model_dump() | ({"notice": taken.notice} if always else {}))


def _started_by(turn: Turn, starter: Starter | None) -> Turn:
    return turn.but(automated=True, owner=turn.owner and starter == "owner") if starter else turn


def _take_turn(handler: Handler, turn: Turn, caller: Caller) -> TurnAnswer | Deferred[TurnAnswer]:
    whose = "a timer's or an agent's" if turn.automated else "the owner's" if turn.owner else "someone else's"
    caller.saw(f"a turn of {whose}")
    return _in_its_spelling(turn.host, handler.turn(turn))


def _unless_large(call: ToolRequest, caller: Caller) -> ToolRequest:
    if caller.shares_a_thread and call.tool == "shell" and len(str(call.args.get("command"))) > _LARGE_COMMAND:
        raise LargeCall(call)
    return call


def _answer_hook(
    handler: Handler, host: Host, dialect: Dialect, query: Mapping[str, str], body: bytes, caller: Caller
) -> Output:
    if not dialect.heeds(body):
        return ""
    hook = parse(Hook, body)
    caller.saw(f"{host.name} {hook.hook_event_name}")
    hook = dialect.completed(hook)
    moment = dialect.events.get(hook.hook_event_name)
    key = hook.session_id
    project = bytes.fromhex(query.get("project", "")).decode("utf-8", "replace") or hook.cwd
    if moment == "tool":
        call = _unless_large(_call_of(handler, host, dialect, hook, project), caller)
        return then(
            _in_its_spelling(call.host, handler.tool(call)), lambda decision: dialect.tool_output(hook, decision)
        )
    if moment == "result":
        _take_result(handler, host, dialect, hook, project)
        return ""
    # An assistant can resume the owner's session, so the process behind each new turn is looked at again.
    starter = _starter(query.get("nested"), caller.starter(host) if moment in ("start", "turn") else None)
    speaker = "owner" if moment in ("start", "turn") else handler.sessions.get(key).speaker
    gets_lessons = starter != "anyone" and speaker != "stranger"
    is_the_owners = speaker == "owner" and not (starter or hook.agent_id)
    if moment in ("turn", "reply", "end") and is_the_owners and dialect.misses_words and not handler.is_paused(project):
        handler.state.keep(lambda: _unheard(host, dialect, hook, project, handler.state.now()))
    match moment:
        case "turn" if not hook.agent_id:  # a sub-agent's prompt is part of the turn that is under way
            turn = Turn(
                session=key,
                user=host.owners_words(hook.prompt),
                owner=True,
                id=query.get("id"),
                project=project,
                host=host.name,
                compacted=hook.source == "compact",
            )
            return _hook_turn(handler, dialect, hook, _started_by(turn, starter), caller)
        case "start" if hook.source == "compact" and gets_lessons:
            return dialect.context_output(hook, handler.after_compaction(key, project, host.name), "")
        case "sub-agent" if gets_lessons:
            return dialect.context_output(hook, handler.choice(project, host.name).first_turn().block, "")
        case "reply":
            # The hook says only whether it has sent the reply back before, so one revision is the most.
            attempt = MAX_REVISIONS if hook.stop_hook_active else 0
            reply = ReplyRequest(
                session=key, text=dialect.reply(hook), attempt=attempt, project=project, host=host.name
            )
            return then(
                _in_its_spelling(reply.host, handler.reply(reply)),
                lambda decision: dialect.reply_output(hook, decision),
            )
        case "end":
            handler.end(key)
    return ""


def _starter(mark: str | None, by_its_parents: Starter | None) -> Starter | None:
    """`mark` is what the hook found in its environment."""
    return "anyone" if mark == "gateway" else by_its_parents or ("owner" if mark else None)


def _hook_turn(handler: Handler, dialect: Dialect, hook: Hook, turn: Turn, caller: Caller) -> Output:
    typed = _COMMAND.fullmatch(turn.user)
    if typed:
        text = caller.command(typed[1] or "", turn) if handler.speaker_of(turn) == "owner" else NOT_THE_OWNER
        return then(text, lambda shown: dialect.command_output(hook, shown))
    return then(
        _take_turn(handler, turn, caller), lambda taken: dialect.context_output(hook, taken.context, taken.notice)
    )


def _call_of(handler: Handler, host: Host, dialect: Dialect, hook: Hook, project: str | None) -> ToolRequest:
    tool, args = host.common_form(hook.tool_name, hook.tool_input)
    if tool == "shell" and hook.cwd:
        args = {"cwd": hook.cwd} | args
        if host.cwd_follows_commands:
            project = _project_above(hook.cwd, handler.sessions.get(hook.session_id).folder)
    said = dialect.said(hook) if handler.state.rules.engine.reads_said else None
    return ToolRequest(session=hook.session_id, tool=tool, args=args, said=said, project=project, host=host.name)


def _project_above(folder: str, of_the_session: str | None) -> str:
    """A gate's paths start from the project, wherever in it a command is run."""
    if of_the_session and in_scope(of_the_session, folder):
        return of_the_session
    checkout = checkout_of(folder)
    return checkout.root if checkout else folder


def _take_result(handler: Handler, host: Host, dialect: Dialect, hook: Hook, project: str | None) -> None:
    ok = dialect.succeeded(hook)
    if ok is not None:
        tool, args = host.common_form(hook.tool_name, hook.tool_input)
        output = dialect.output(hook) if handler.state.rules.engine.asks_the_critic else None
        args = {"cwd": hook.cwd} | args if tool == "shell" and hook.cwd else args
        handler.result(
            ResultRequest(session=hook.session_id, tool=tool, args=args, ok=ok, output=output, project=project)
        )


def _unheard(host: Host, dialect: Dialect, hook: Hook, project: str | None, now: float) -> Iterator[QueuedTurn]:
    for exchange in dialect.unheard(hook, now):
        yield QueuedTurn(**dict(exchange) | {"project": project, "host": host.name, "time": min(exchange.time, now)})
