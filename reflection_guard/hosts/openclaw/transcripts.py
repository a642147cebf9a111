"""We read OpenClaw's transcript events from its database or from the JSONL files of older installs."""

import re

from reflection_guard.hosts.conversation import STRANGERS, TOOL_RESULTS, Conversation, Entry, parts_of, text_of
from reflection_guard.records import Exchange
from reflection_guard.text.pastes import without_tagged_blocks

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
    owner = (message.get("__openclaw") or {}).get("senderIsOwner", entry.get("assume_owner", True))
    in_a_group = re.search(r'"is_group_chat":\s*true', text) and "senderIsOwner" not in (
        message.get("__openclaw") or {}
    )
    words = _STAMP.sub("", _METADATA.sub("", text).strip())
    # A plugin may put a block of its own, such as memories, before any prompt.
    opening = _STAMP.sub("", without_tagged_blocks(words, "").strip())
    if role != "user":
        details = message["details"] if isinstance(message.get("details"), dict) else {}
        talk.result(message.get("toolCallId"), ok=not (message.get("isError") or details.get("exitCode")), output=text)
        talk.not_the_owner(TOOL_RESULTS)
    elif owner is not True or in_a_group:
        talk.not_the_owner(STRANGERS)
    elif (message.get("provenance") or {}).get("kind", "external_user") != "external_user" or _NOT_TYPED.match(opening):
        talk.not_the_owner("summaries and injected messages")
    else:
        return talk.user(words, entry.get("id"), entry.get("timestamp") or message.get("timestamp"))
    return []
