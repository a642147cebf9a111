"""Between Claude Code's hooks and the three calls."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from reflection_guard.errors import GuardError
from reflection_guard.gates.engine import MAX_REVISIONS
from reflection_guard.history import claude_code
from reflection_guard.history.conversation import Conversation, Entry, Reading, text_of
from reflection_guard.history.tools import common_form
from reflection_guard.records import (
    Exchange,
    Record,
    ReplyAnswer,
    ReplyRequest,
    ToolAnswer,
    ToolRequest,
    Turn,
    load_json,
)
from reflection_guard.text.clean import storable

HOST = "claude-code"
_TAIL = 256_000


class Hook(Record):
    hook_event_name: str
    session_id: str
    cwd: str | None = None
    transcript_path: str | None = None
    agent_id: str | None = None
    source: str = ""
    prompt: str = ""
    tool_name: str = ""
    tool_input: dict[str, Any] = {}
    stop_hook_active: bool = False
    last_assistant_message: str | None = None


def project_of(hook: Hook, project_in_hex: str) -> str | None:
    with suppress(ValueError):
        return bytes.fromhex(project_in_hex).decode("utf-8", "replace") or hook.cwd
    return hook.cwd


def turn(hook: Hook, project: str | None, key: str | None) -> Turn:
    words = claude_code.users_words(hook.prompt)
    return Turn(session=hook.session_id, user=words, owner=hook.agent_id is None, id=key, project=project, host=HOST)


def tool(hook: Hook, project: str | None, *, with_said: bool) -> ToolRequest:
    call = common_form(hook.tool_name, hook.tool_input)
    args = call.args | ({"cwd": hook.cwd} if call.tool == "shell" and hook.cwd else {})
    said = _said_in_this_turn(hook) if with_said else None
    return ToolRequest(session=hook.session_id, tool=call.tool, args=args, said=said, project=project)


def reply(hook: Hook, project: str | None) -> ReplyRequest:
    # The hook says only whether it has sent the reply back before, so one revision is the most.
    attempt = MAX_REVISIONS if hook.stop_hook_active else 0
    text = hook.last_assistant_message if hook.last_assistant_message is not None else _said_in_this_turn(hook)
    return ReplyRequest(session=hook.session_id, text=text, attempt=attempt, project=project, host=HOST)


def _tail(hook: Hook) -> bytes:
    with suppress(OSError), open(hook.transcript_path or "", "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL))
        return file.read(_TAIL)
    return b""


def _entries(lines: Iterable[bytes]) -> Iterator[Entry]:
    for line in lines:
        with suppress(GuardError):
            if isinstance(entry := load_json(line.decode("utf-8", "replace")), dict) and claude_code.recognises(entry):
                yield entry


def _said_in_this_turn(hook: Hook) -> str:
    said: list[str] = []
    for entry in _entries(reversed(_tail(hook).splitlines())):
        text = text_of(entry.get("message", {}).get("content"))
        if entry["type"] == "assistant":
            said.append(text)
        elif entry["type"] == "user" and text and not entry.get("isMeta"):
            break
    return storable("\n".join(reversed(said)))


def refusals(hook: Hook, project: str | None, now: float) -> list[Exchange]:
    """The owner's reasons for refusing tool calls, for which no hook fires. They have the ids that `learn` gives."""
    if b"the user said:" not in (tail := _tail(hook)):
        return []
    entries, talk = list(_entries(tail.splitlines())), Conversation(Reading(now))
    reasons = [words for _, words in claude_code.unheard(entries)]
    exchanges = [exchange for entry in entries for exchange in claude_code.read(entry, talk)]
    return [one.but(project=project, host=HOST, time=min(one.time, now)) for one in exchanges if one.user in reasons]


def context_output(hook: Hook, context: str, notice: str) -> str:
    output: dict[str, Any] = {"systemMessage": f"{notice} Run `reflection-guard proposals`."} if notice else {}
    if context:
        output["hookSpecificOutput"] = {"hookEventName": hook.hook_event_name, "additionalContext": context}
    return json.dumps(output) if output else ""


def tool_output(answer: ToolAnswer) -> str:
    """For "allow" we say nothing: Claude Code's own "allow" would skip the user's permission rules."""
    if answer.action == "allow":
        return ""
    decision = {
        "permissionDecision": "deny" if answer.action == "block" else "ask",
        "permissionDecisionReason": answer.reason,
    }
    return json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse"} | decision})


def reply_output(hook: Hook, answer: ReplyAnswer) -> str:
    """A hook can't change the reply, so a rewrite becomes a request to revise."""
    if answer.action == "allow" or hook.stop_hook_active:
        return ""
    return json.dumps({"decision": "block", "reason": f"{answer.reason} Give your reply again with that put right."})
