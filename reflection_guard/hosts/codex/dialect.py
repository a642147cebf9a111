"""Codex's hooks leave some things out, which are at the end of its transcript.

In code mode they fire for each tool that a script calls, and not for the script.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress

from reflection_guard.errors import GuardError
from reflection_guard.hosts.conversation import Entry, text_of
from reflection_guard.hosts.hooks.dialect import Dialect, Hook, Moment
from reflection_guard.hosts.hooks.senders import Signs
from reflection_guard.records import load_json
from reflection_guard.text.clean import storable

_NEAR = 128_000  # bytes
_FAR = 4_000_000  # one entry can hold a megabyte of a command's output


class CodexDialect(Dialect):
    events: Mapping[str, Moment] = {**Dialect.events, "SubagentStart": "sub-agent"}
    # A sub-agent's prompt comes under the owner's session, and that of `/review` doesn't even name an agent.
    signs = Signs(log_names_session=True)

    def said(self, hook: Hook) -> str:
        return storable(_said(hook.transcript_path))

    def succeeded(self, hook: Hook) -> bool | None:
        """For a command the hook fires however it ended, and gives only its output."""
        if hook.tool_name != "Bash":
            return not (isinstance(hook.tool_response, dict) and hook.tool_response.get("isError"))
        if not (hook.transcript_path and hook.tool_use_id):
            return True  # this session reports no results, so a command that has ended counts as passed
        status = _status_of(hook.transcript_path, hook.tool_use_id)
        return None if status is None else status == "completed"


def _said(log: str | None) -> str:
    texts = []
    for item in _backwards(log, _NEAR, b'"assistant"', b'"task_started"', b'"user"'):
        if item.get("type") == "task_started" or item.get("role") == "user":
            break
        if item.get("role") == "assistant":
            texts.append(text_of(item.get("content")))
    return "\n".join(reversed(texts))


def _status_of(log: str | None, call: str) -> str | None:
    for event in _search(log, call.encode()):
        item = event.get("item")
        if event.get("type") == "item_completed" and isinstance(item, dict) and item.get("id") == call:
            return item.get("status")
    return None


def _search(log: str | None, mark: bytes) -> Iterator[Entry]:
    for size in (_NEAR, _FAR):
        yield from _backwards(log, size, mark)


def _backwards(log: str | None, size: int, *marks: bytes) -> Iterator[Entry]:
    """Yield the payloads of the last entries that hold any of these marks."""
    tail = b""
    with suppress(OSError, ValueError), open(log or "", "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - size))
        tail = file.read(size)
    for line in reversed(tail.split(b"\n")):
        if any(mark in line for mark in marks):
            payload = _object(line.decode("utf-8", "replace")).get("payload")
            yield payload if isinstance(payload, dict) else {}


def _object(text: str) -> Entry:
    with suppress(GuardError):
        if isinstance(value := load_json(text), dict):
            return value
    return {}
