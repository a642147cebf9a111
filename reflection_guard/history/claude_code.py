"""Claude Code's transcripts: ~/.claude/projects/*/*.jsonl."""

import re

from reflection_guard.history.conversation import Conversation, Entry, parts_of, text_of
from reflection_guard.records import Exchange

_INJECTED = re.compile(
    r"<(system-reminder|command-[\w-]+|local-command-[\w-]+|bash-[\w-]+|ide_\w+|task-notification|"
    r"user-prompt-submit-hook|teammate-message|channel)\b.*?(?:</\1>|\Z)|\[Request interrupted by user[^\]]{0,40}\]",
    re.DOTALL,
)
_NOT_TYPED = (
    "This session is being continued from",
    "Caveat: The messages below",
    "Stop hook feedback:",
    "Write a gate: a TOML",
)
_REFUSAL = "The user doesn't want to proceed with this tool use."


def recognises(entry: Entry) -> bool:
    return entry.get("type") in ("user", "assistant") and isinstance(entry.get("message"), dict)


def users_words(text: str) -> str:
    return "" if text.lstrip().startswith(_NOT_TYPED) else _INJECTED.sub("", text).strip()


def read(entry: Entry, talk: Conversation) -> list[Exchange]:
    content = entry["message"].get("content")
    if entry.get("isSidechain"):
        talk.not_the_user("sub-agents' messages")
        return []
    talk.session, talk.project = str(entry.get("sessionId") or talk.session), talk.project or entry.get("cwd")
    if entry["type"] == "assistant":
        talk.assistant(text_of(content))
        for use in parts_of(content, "tool_use"):
            talk.tool(use.get("name"), use.get("input"))
        return []
    if entry.get("isMeta") or entry.get("isCompactSummary") or entry.get("isVisibleInTranscriptOnly"):
        talk.not_the_user("summaries and injected messages")
        return []
    words, results = [users_words(text_of(content))], parts_of(content, "tool_result")
    for result in results:
        # Only an error result that begins this way is the user's refusal; a tool may print the same words.
        if result.get("is_error") and (text := text_of(result.get("content"))).startswith(_REFUSAL):
            words.append(users_words(text.partition("the user said:")[2].partition("\n\nNote: The user's next")[0]))
    if results and not any(words):
        talk.not_the_user("tool results")
        return []
    return talk.user("\n".join(filter(None, words)), entry.get("uuid"), entry.get("timestamp"))
