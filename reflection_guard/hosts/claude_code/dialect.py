"""What Claude Code's hooks leave out is in the tail of its transcript."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from reflection_guard.errors import GuardError
from reflection_guard.hosts.claude_code import transcripts
from reflection_guard.hosts.conversation import Conversation, Entry, Reading, text_of
from reflection_guard.hosts.hooks.dialect import Dialect, Hook, Moment
from reflection_guard.hosts.hooks.senders import Signs
from reflection_guard.hosts.tools import ToolForm
from reflection_guard.records import Exchange, load_json
from reflection_guard.text.clean import storable

_TAIL = 256_000


class ClaudeCodeDialect(Dialect):
    events: Mapping[str, Moment] = {**Dialect.events, "SubagentStart": "sub-agent", "PostToolUseFailure": "result"}
    # Of Cursor, Copilot, Codex and others that read or import Claude Code's settings.
    signs = Signs(
        own_log=r"/projects/[^/]+/[^/]+\.jsonl$",
        foreign_keys=["cursor_version", "conversation_id", "timestamp", "sessionId", "hookEventName", "turn_id"],
    )

    misses_words = True

    def __init__(self, tools: Mapping[str, ToolForm]) -> None:
        self._tools = tools

    def said(self, hook: Hook) -> str:
        said: list[str] = []
        for entry in _entries(reversed(_tail(hook).splitlines())):
            text = text_of(entry.get("message", {}).get("content"))
            if entry["type"] == "assistant":
                said.append(text)
            elif entry["type"] == "user" and text and not entry.get("isMeta"):
                break
        return storable("\n".join(reversed(said)))

    def succeeded(self, hook: Hook) -> bool | None:
        response = hook.tool_response if isinstance(hook.tool_response, dict) else {}
        goes_on = (
            hook.tool_input.get("run_in_background") or response.get("backgroundTaskId") or hook.tool_name == "Monitor"
        )
        # Exit code 1 from `test`, `diff` or `grep` comes as a success, with a note on what it means.
        failed = response.get("interrupted") or response.get("returnCodeInterpretation")
        return None if goes_on else hook.hook_event_name == "PostToolUse" and not failed

    def unheard(self, hook: Hook, now: float) -> list[Exchange]:
        """Find the owner's reasons for refusing tool calls, under the ids that `learn` gives them."""
        tail = _tail(hook)
        if b"the user said:" not in tail:
            return []
        entries = list(_entries(tail.splitlines()))
        talk = Conversation(Reading(now), forms=self._tools)
        reasons = [words for _, words in transcripts.unheard(entries)]
        return [exchange for entry in entries for exchange in transcripts.read(entry, talk) if exchange.user in reasons]


def _tail(hook: Hook) -> bytes:
    with suppress(OSError), open(hook.transcript_path or "", "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL))
        return file.read(_TAIL)
    return b""


def _entries(lines: Iterable[bytes]) -> Iterator[Entry]:
    for line in lines:
        with suppress(GuardError):
            if isinstance(entry := load_json(line.decode("utf-8", "replace")), dict) and transcripts.recognises(entry):
                yield entry
