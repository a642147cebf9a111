"""Codex's sessions: ~/.codex/sessions/**/rollout-*.jsonl."""

import re

from reflection_guard.history.conversation import Conversation, Entry, text_of
from reflection_guard.records import Exchange

_INJECTED = re.compile(r"\s*(?:<[a-z_ ]+>|# AGENTS\.md instructions|Another language model started to solve)")
_REQUEST = "## My request for Codex:"
_CALLS = ("function_call", "custom_tool_call", "local_shell_call")


def recognises(entry: Entry) -> bool:
    kinds = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
    return (entry.get("type") in kinds and isinstance(entry.get("payload"), dict)) or entry.get("type") in _CALLS


def read(entry: Entry, talk: Conversation) -> list[Exchange]:
    kind, item = entry["type"], entry.get("payload", entry)
    if kind == "session_meta":
        talk.session, talk.project = str(item.get("id") or ""), item.get("cwd")
        talk.skip = "sub-agents' messages" if "subagent" in str(item.get("source")).lower() else ""
    elif item.get("type") in _CALLS:
        talk.tool(item.get("name", "shell"), item.get("arguments") or item.get("input") or item.get("action"))
    elif kind == "response_item" and item.get("role") == "assistant":
        talk.assistant(text_of(item.get("content")))
    elif kind == "response_item" and item.get("role") == "user":  # an event_msg only repeats it
        content = item.get("content")
        texts = [text_of([part]) for part in content] if isinstance(content, list) else [text_of(content)]
        words = "\n".join(text.rpartition(_REQUEST)[2] for text in texts if not _INJECTED.match(text))
        return talk.user(words, time=entry.get("timestamp"))
    elif str(item.get("type")).endswith("_output"):
        talk.not_the_user("tool results")
    return []
