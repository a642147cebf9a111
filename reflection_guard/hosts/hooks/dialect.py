"""A dialect translates between a host's hooks and our calls. Most hosts speak this one; each overrides the rest."""

import json
from collections.abc import Mapping
from typing import Any, Literal

from reflection_guard.hosts.hooks.senders import Signs, is_heeded
from reflection_guard.records import CRITIC, Exchange, Record, ReplyAnswer, ToolAnswer, load_json

Moment = Literal["start", "sub-agent", "turn", "tool", "result", "reply", "end"]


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
    tool_use_id: str | None = None
    tool_response: Any = None
    error: Any = None
    stop_hook_active: bool = False
    last_assistant_message: str | None = None
    prompt_response: str = ""
    mcp_context: dict[str, Any] | None = None


class Dialect:
    events: Mapping[str, Moment] = {
        "SessionStart": "start",
        "UserPromptSubmit": "turn",
        "PreToolUse": "tool",
        "PostToolUse": "result",
        "Stop": "reply",
        "SessionEnd": "end",
    }
    signs = Signs()
    misses_words = False  # the owner can say things that fire no hook

    def heeds(self, body: bytes) -> bool:
        return is_heeded(load_json(body.decode("utf-8-sig", "replace")), self.events, self.signs)

    def completed(self, hook: Hook) -> Hook:
        """Fill in what this host leaves out, or says in another way."""
        return hook

    def said(self, hook: Hook) -> str | None:
        """Return what the assistant has written in this turn, if the host lets us know."""
        return None

    def reply(self, hook: Hook) -> str:
        return hook.last_assistant_message if hook.last_assistant_message is not None else self.said(hook) or ""

    def succeeded(self, hook: Hook) -> bool | None:
        """Tell whether a tool call ended well, or None if the hook doesn't say."""
        return None

    def output(self, hook: Hook) -> Any:
        """Return what a tool call printed, or else all that it returned."""
        response = hook.tool_response or hook.error
        texts = [response.get(key) for key in ("stdout", "stderr", "llmContent")] if isinstance(response, dict) else []
        return "\n".join(text for text in texts if text and isinstance(text, str)) if any(texts) else response

    def unheard(self, hook: Hook, now: float) -> list[Exchange]:
        """List what the owner said that fired no hook."""
        return []

    def context_output(self, hook: Hook, context: str, notice: str) -> str:
        output = _for_the_owner(notice)
        if context:
            output["hookSpecificOutput"] = {"hookEventName": hook.hook_event_name, "additionalContext": context}
        return json.dumps(output) if output else ""

    def tool_output(self, hook: Hook, answer: ToolAnswer) -> str:
        """For "allow" we say nothing: the host's own "allow" would skip the owner's permission rules."""
        if answer.action == "allow":
            return ""
        decision = {
            "permissionDecision": "deny" if answer.action == "block" else "ask",
            "permissionDecisionReason": answer.reason,
        }
        output = {"hookSpecificOutput": {"hookEventName": hook.hook_event_name} | decision}
        return json.dumps(output | _for_the_owner(answer.notice))

    def reply_output(self, hook: Hook, answer: ReplyAnswer) -> str:
        """A hook can't change the reply, so a rewrite becomes a request to revise."""
        if answer.action == "allow" or hook.stop_hook_active:
            return json.dumps({"systemMessage": answer.notice}) if answer.notice else ""
        again = "" if answer.gate == CRITIC else " Give your reply again with that put right."
        return json.dumps({"decision": "block", "reason": answer.reason + again} | _for_the_owner(answer.notice))

    def command_output(self, hook: Hook, answer: str) -> str:
        """The prompt goes no further, so no model is called, and the owner is shown the answer."""
        return json.dumps({"decision": "block", "reason": answer})


def _for_the_owner(notice: str) -> dict[str, Any]:
    return {"systemMessage": notice} if notice else {}
