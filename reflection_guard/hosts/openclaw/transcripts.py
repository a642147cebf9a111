"""We read OpenClaw's transcripts from its database, which we never write to, or from the files of older installs."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from reflection_guard.errors import GuardError
from reflection_guard.hosts.conversation import (
    INJECTED,
    STRANGERS,
    TOOL_RESULTS,
    Conversation,
    Entry,
    dict_at,
    parts_of,
    text_of,
)
from reflection_guard.hosts.host import StoredSession
from reflection_guard.records import MAX_BODY, Exchange
from reflection_guard.text.own_words import without_tagged_blocks

_METADATA = re.compile(r"^[^\n]{0,80}\(untrusted[^\n]{0,60}\):\n```json\n.*?\n```\s*", re.DOTALL | re.MULTILINE)
_STAMP = re.compile(r"^\[\w{3} \d{4}-\d\d-\d\d \d\d:\d\d[^\]]{0,20}\] ")
_NOT_TYPED = re.compile(
    r"\[(?:cron:|Subagent|System|Inter-session)|System: |Read HEARTBEAT\.md|A new session was started|/\w+(?: |$)"
)


def recognises(entry: Entry) -> bool:
    kind = entry.get("type")
    return (kind == "session" and "id" in entry) or (kind == "message" and isinstance(entry.get("message"), dict))


def read(entry: Entry, talk: Conversation) -> list[Exchange]:
    if entry["type"] == "session":
        talk.session = talk.session or str(entry["id"])
        return []
    message = entry["message"]
    role = message.get("role")
    content = message.get("content")
    if role == "assistant":
        talk.assistant(text_of(content))
        for call in parts_of(content, "toolCall"):
            talk.tool(call.get("name"), call.get("arguments"), call.get("id"))
        return []
    text = text_of(content)
    sender = message.get("__openclaw") or {}
    owner = sender.get("senderIsOwner", entry.get("assume_owner", True))
    in_a_group = re.search(r'"is_group_chat":\s*true', text) and "senderIsOwner" not in sender
    words = _STAMP.sub("", _METADATA.sub("", text).strip())
    # A plugin may put a block of its own, such as memories, before any prompt.
    opening = _STAMP.sub("", without_tagged_blocks(words, "").strip())
    if role != "user":
        failed = message.get("isError") or dict_at(message, "details").get("exitCode")
        talk.result(message.get("toolCallId"), ok=not failed, output=text)
        talk.not_the_owner(TOOL_RESULTS)
    elif owner is not True or in_a_group:
        talk.not_the_owner(STRANGERS)
    elif (message.get("provenance") or {}).get("kind", "external_user") != "external_user" or _NOT_TYPED.match(opening):
        talk.not_the_owner(INJECTED)
    else:
        return talk.user(words, entry.get("id"), entry.get("timestamp") or message.get("timestamp"))
    return []


def sessions(path: Path) -> Iterator[StoredSession]:
    # With no log beside it nobody has it open, and "immutable" keeps SQLite from making one.
    how = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{how}", uri=True)) as database:
            database.row_factory = sqlite3.Row
            windows = [dict(row) for row in database.execute("SELECT * FROM session_windows ORDER BY rowid")]
            for number, window in enumerate(windows):
                key = window["session_key"]
                shared = window.get("chat_type") in ("group", "channel") or ":group:" in key or ":channel:" in key
                automated = bool(window.get("acp_owned") or window.get("hook_external_content_source"))
                events = _events(database, window["session_id"], is_private=not shared)
                yield StoredSession(key, automated, number / len(windows), events)
    except sqlite3.Error as error:
        raise GuardError(f"not a database of OpenClaw's transcripts ({error})") from error


def _events(database: sqlite3.Connection, session: str, *, is_private: bool) -> Iterator[Entry]:
    """In a group or a channel others speak too, so a message that names no sender is not the owner's."""
    import zstandard

    try:
        for row in database.execute("SELECT * FROM transcript_events WHERE session_id = ? ORDER BY seq", [session]):
            with suppress(ValueError, RecursionError, zstandard.ZstdError):
                text = row["event_json"] or zstandard.ZstdDecompressor().stream_reader(row["event_zstd"]).read(MAX_BODY)
                if isinstance(event := json.loads(text), dict) and recognises(event):
                    yield event | {"assume_owner": is_private}
    except sqlite3.Error as error:
        raise GuardError(f"can't read OpenClaw's transcripts ({error})") from error
