"""Gemini CLI's hooks."""

import json
import os
import re
from collections.abc import Mapping

from reflection_guard.hosts.gemini_cli import latest
from reflection_guard.hosts.gemini_cli.calls import SHELL, mcp_name
from reflection_guard.hosts.gemini_cli.prompts import SENT_BACK, is_sent_back
from reflection_guard.hosts.hooks.dialect import Dialect, Hook, Moment
from reflection_guard.records import ReplyAnswer, ToolAnswer
from reflection_guard.text.clean import storable

_OUTPUT = re.compile(r"(?:<untrusted_context[^>]*>\n)?Output: ")
_FAILURE = re.compile(
    r"\n(?:Exit Code|Signal): \S+(?:\nBackground PIDs: .*)?(?:\nProcess Group PGID: \d+)?(?:\n</untrusted_context>)?\Z"
)


class GeminiDialect(Dialect):
    # Not PreCompress, which fires before every request to the model, whether or not anything is compacted.
    events: Mapping[str, Moment] = {
        "SessionStart": "start",
        "BeforeAgent": "turn",
        "BeforeTool": "tool",
        "AfterTool": "result",
        "AfterAgent": "reply",
        "SessionEnd": "end",
    }

    def completed(self, hook: Hook) -> Hook:
        moment, path = self.events.get(hook.hook_event_name), hook.transcript_path
        if moment == "turn" and is_sent_back(hook.prompt):
            return hook.but(hook_event_name="SentBack")  # the owner's turn goes on
        if moment == "turn" and latest.was_compacted(path):
            return hook.but(source="compact")
        if moment == "reply":
            # The hook joins all that was written in the turn, and forgets a revision as soon as that calls a tool.
            whole, last = hook.prompt_response, storable("".join(latest.replies(path)[-1:])).strip()
            return hook.but(
                last_assistant_message=last if last and whole.rstrip().endswith(last) else whole,
                stop_hook_active=hook.stop_hook_active or not latest.may_send_back(path),
            )
        if mcp := hook.mcp_context:
            return hook.but(tool_name=mcp_name(str(mcp.get("server_name")), str(mcp.get("tool_name"))))
        if hook.tool_name == SHELL and isinstance(folder := hook.tool_input.get("dir_path"), str):
            return hook.but(tool_input=hook.tool_input | {"dir_path": os.path.join(hook.cwd or "", folder)})
        return hook

    def said(self, hook: Hook) -> str:
        return storable("\n".join(filter(None, latest.replies(hook.transcript_path))))

    def succeeded(self, hook: Hook) -> bool | None:
        response = hook.tool_response if isinstance(hook.tool_response, dict) else {}
        if response.get("error") or hook.tool_name != SHELL:
            return not response.get("error")
        told = str(response.get("llmContent"))
        if not _OUTPUT.match(told):  # it was cancelled, goes on in the background, or a model has summarised it
            return False if told.removeprefix("<untrusted_context>\n").startswith("Command was ") else None
        return not _FAILURE.search(told[-2000:])

    def tool_output(self, hook: Hook, answer: ToolAnswer) -> str:
        """Never "ask": with nobody at a terminal, Gemini CLI waits for the answer for ever."""
        return "" if answer.action == "allow" else json.dumps({"decision": "deny", "reason": answer.reason})

    def reply_output(self, hook: Hook, answer: ReplyAnswer) -> str:
        return super().reply_output(hook, answer.but(reason=f"{SENT_BACK} {answer.reason}"))
