"""Gemini CLI's hooks leave some things out, which are in the latest messages of its log."""

import json
import mmap
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice

from reflection_guard.hosts.conversation import Entry, text_of
from reflection_guard.hosts.gemini_cli.transcripts import SENT_BACK, is_sent_back, mcp_name, owners_words
from reflection_guard.hosts.hooks.dialect import Dialect, Hook, Moment
from reflection_guard.records import ReplyAnswer, ToolAnswer
from reflection_guard.text.clean import storable

SHELL = "run_shell_command"
_OUTPUT = re.compile(r"(?:<untrusted_context[^>]*>\n)?Output: ")
_FAILURE = re.compile(
    r"\n(?:Exit Code|Signal): \S+(?:\nBackground PIDs: .*)?(?:\nProcess Group PGID: \d+)?(?:\n</untrusted_context>)?\Z"
)
_MOST_LINES = 3000
_HEAD = 200
_KINDS = (b'"type":"gemini"', b'"type":"user","content":[{"text"')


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
        moment = self.events.get(hook.hook_event_name)
        path = hook.transcript_path
        if moment == "turn" and is_sent_back(hook.prompt):
            return hook.but(hook_event_name="SentBack")  # the owner's turn goes on
        if moment == "turn" and _was_compacted(path):
            return hook.but(source="compact")
        if moment == "reply":
            # The hook joins all that was written in the turn, and forgets a revision as soon as that calls a tool.
            whole = hook.prompt_response
            last = storable("".join(_replies(path)[-1:])).strip()
            return hook.but(
                last_assistant_message=last if last and whole.rstrip().endswith(last) else whole,
                stop_hook_active=hook.stop_hook_active or not _may_send_back(path),
            )
        if mcp := hook.mcp_context:
            return hook.but(tool_name=mcp_name(str(mcp.get("server_name")), str(mcp.get("tool_name"))))
        if hook.tool_name == SHELL and isinstance(folder := hook.tool_input.get("dir_path"), str):
            return hook.but(tool_input=hook.tool_input | {"dir_path": os.path.join(hook.cwd or "", folder)})
        return hook

    def said(self, hook: Hook) -> str:
        return storable("\n".join(filter(None, _replies(hook.transcript_path))))

    def succeeded(self, hook: Hook) -> bool | None:
        response = hook.tool_response if isinstance(hook.tool_response, dict) else {}
        if response.get("error") or hook.tool_name != SHELL:
            return not response.get("error")
        told = str(response.get("llmContent"))
        if not _OUTPUT.match(told):  # it was cancelled, goes on in the background, or a model has summarised it
            return False if told.removeprefix("<untrusted_context>\n").startswith("Command was ") else None
        return not _FAILURE.search(told[-2000:])

    def tool_output(self, hook: Hook, answer: ToolAnswer) -> str:
        """The answer is never "ask": with nobody at a terminal, Gemini CLI waits for the answer for ever."""
        return "" if answer.action == "allow" else json.dumps({"decision": "deny", "reason": answer.reason})

    def reply_output(self, hook: Hook, answer: ReplyAnswer) -> str:
        return super().reply_output(hook, answer.but(reason=f"{SENT_BACK} {answer.reason}"))


def _backwards(path: str | None) -> Iterator[Entry]:
    """Yield each prompt and reply once. A tool's result can be huge, so it is passed over by its start."""
    seen = set()
    with (
        suppress(OSError, ValueError),
        open(path or "", "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        for start, end in islice(_lines_backwards(data), _MOST_LINES):
            head = data[start : min(end, start + _HEAD)]
            if any(kind in head for kind in _KINDS) and (key := head.partition(b",")[0]) not in seen:
                with suppress(ValueError):  # half written
                    message = json.loads(data[start:end].partition(b',"toolCalls":[')[0].removesuffix(b"}") + b"}")
                    seen.add(key)
                    yield message


def _lines_backwards(data: mmap.mmap) -> Iterator[tuple[int, int]]:
    end = len(data)
    while end > 0:
        start = data.rfind(b"\n", 0, end) + 1
        yield start, end
        end = start - 1


def _replies(path: str | None) -> list[str]:
    """List what the assistant has written since the last prompt, in order."""
    said: list[str] = []
    for message in _backwards(path):
        if message.get("type") == "user":
            break
        said.append(text_of(message.get("content")))
    return said[::-1]


def _may_send_back(path: str | None) -> bool:
    """Tell whether the last prompt is known not to be ours. In doubt it is not, so that a turn always ends."""
    for message in _backwards(path):
        if message.get("type") == "user":
            if is_sent_back(prompt := text_of(message.get("content"))):
                return False
            if owners_words(prompt) or "<hook_context>" in prompt:
                return True
    return False


def _was_compacted(path: str | None) -> bool:
    """Look back to just before the last prompt: a compaction comes after the hook, and before that is written."""
    prompts = 0
    for message in _backwards(path):
        text = text_of(message.get("content"))
        if message.get("type") == "gemini" and isinstance(message.get("content"), list):
            return True  # only a compaction writes a reply in this form
        prompts += message.get("type") == "user" and bool(owners_words(text))
        if prompts > 1:
            break
    return False
