"""We read Claude Code's transcripts, ~/.claude/projects/*/*.jsonl: whole, or the tail for what hooks leave out."""

import re
from collections.abc import Mapping

from reflection_guard.hosts.conversation import (
    INJECTED,
    SLASH_COMMAND,
    SUB_AGENTS,
    TOOL_RESULTS,
    Conversation,
    Entry,
    Reading,
    dict_at,
    entries_in,
    last_lines,
    parts_of,
    text_of,
)
from reflection_guard.hosts.hooks.dialect import Dialect, Hook, Moment
from reflection_guard.hosts.hooks.senders import Signs
from reflection_guard.hosts.tools import ToolForm
from reflection_guard.records import Exchange
from reflection_guard.text.clean import storable

_ADDED_BY_THE_HOST = re.compile(
    r"<(system-reminder|command-[\w-]+|local-command-[\w-]+|bash-[\w-]+|ide_\w+|task-notification|"
    r"user-prompt-submit-hook|teammate-message|channel)\b.*?(?:</\1>|\Z)|\[Request interrupted by user[^\]]{0,40}\]",
    re.DOTALL,
)
_WRAPPER = re.compile(r"<(system[-_]instructions?)>.*?</\1>|\[Image(?::? source: [^\]\n]{1,500}| #\d+)\]", re.DOTALL)
# Claude Code adds sentences of its own after these, so nothing that follows is the user's.
_DELIVERED = re.compile(
    r"^[ \t]*<(?:task-notification|(?:teammate|cross-session|agent|peer)-message|channel|scheduled-task|tick)[\s>]",
    re.MULTILINE,
)
_FROM_A_SCRIPT = re.compile(r'\{"task_id":|-{3} [A-Z ]{4,40} -{3}\n')
_NOT_TYPED = (
    "This session is being continued from",
    "Caveat: The messages below",
    "Stop hook feedback:",
    "Write a gate: a TOML",
    "Implement the following plan:",
    "Another Claude session sent a message",
    "A peer session sent a message",
    "The coordinator sent a message",
    "A background agent completed a task",
    "[SYSTEM NOTIFICATION",
    "Read the output file to retrieve the result:",
    "Full transcript available at:",
    "Base directory for this skill:",
    "Continue from where you left off.",
    "Resume the paused workflow by calling",
    "Operation stopped by hook:",
    "Unknown command: /",
    "Unknown skill:",
    "Tool loaded.",
)
_FILLER = "No response requested."  # Claude Code writes it in the assistant's name
_CAVEATS = ("<local-command-caveat>", "Caveat: The messages below")
_REFUSAL = "The user doesn't want to proceed with this tool use."
_TYPED_COMMAND = re.compile(r"<command-(?:name|args)>(.*?)</command-", re.DOTALL)
_TAIL = 256_000


def recognises(entry: Entry) -> bool:
    kind = entry.get("type")
    holds = "attachment" if kind == "attachment" else "message"
    return kind == "queue-operation" or (
        kind in ("user", "assistant", "attachment") and isinstance(entry.get(holds), dict)
    )


def owners_words(text: str) -> str:
    """Return what a person typed of a prompt, told by its text alone."""
    text = _WRAPPER.sub("", _ADDED_BY_THE_HOST.sub("", _DELIVERED.split(text, maxsplit=1)[0])).strip()
    return "" if text.startswith(_NOT_TYPED) or _FROM_A_SCRIPT.match(text) else text


def identifying_words(text: str) -> str:
    """Give the text that goes into an exchange's id. If it changed, `learn` would count old history again."""
    return "" if text.lstrip().startswith(_NOT_TYPED[:4]) else _ADDED_BY_THE_HOST.sub("", text).strip()


def unheard(entries: list[Entry]) -> list[str]:
    """List the owner's reasons for refusing tool calls, for which no hook fires.

    A message typed while the assistant works is not among them: it fires `UserPromptSubmit`.
    """
    users = [entry for entry in entries if entry["type"] == "user" and not entry.get("isSidechain")]
    typed = filter(_is_typed, users)
    results = [result for entry in typed for result in parts_of(entry["message"].get("content"), "tool_result")]
    return [words for result in results if (words := owners_words(_reason(result)))]


def read(entry: Entry, talk: Conversation) -> list[Exchange]:
    kind = entry["type"]
    if entry.get("isSidechain"):
        talk.not_the_owner(SUB_AGENTS)
        return []
    talk.session = str(entry.get("sessionId") or talk.session)
    talk.project = talk.project or entry.get("cwd")
    if kind == "queue-operation":
        _queue(entry, talk)
        return []
    if kind == "attachment":
        return _attachment(entry, talk)
    if kind == "user":
        return _user(entry, talk)
    exchanges = talk.release()
    content = entry["message"].get("content")
    if text_of(content) != _FILLER:
        talk.assistant(text_of(content))
    for use in parts_of(content, "tool_use"):
        talk.tool(use.get("name"), use.get("input"), use.get("id"))
    return exchanges


def _is_typed(entry: Entry) -> bool:
    flags = ("isMeta", "isCompactSummary", "isVisibleInTranscriptOnly", "planContent")
    return dict_at(entry, "origin").get("kind", "human") == "human" and not any(map(entry.get, flags))


def _reason(result: Entry) -> str:
    """Only an error result that begins this way is the user's refusal; a tool may print the same words."""
    text = text_of(result.get("content"))
    if not (result.get("is_error") and text.startswith(_REFUSAL)):
        return ""
    return text.partition("the user said:")[2].partition("\n\nNote: The user's next")[0]


def _user(entry: Entry, talk: Conversation) -> list[Exchange]:
    content = entry["message"].get("content")
    results = parts_of(content, "tool_result")
    for result in results:
        output = text_of(result.get("content"))
        before = _earlier_text(entry, output) if len(results) == 1 else None
        talk.result(result.get("tool_use_id"), ok=not result.get("is_error"), output=output, before=before)
    texts = [text_of(content), *map(_reason, results)]
    words = "\n".join(filter(None, map(owners_words, texts)))
    talk.unqueue(words)
    is_local = talk.local_command_follows
    talk.local_command_follows = texts[0].startswith(_CAVEATS)
    if not _is_typed(entry) or (results and not words):
        talk.not_the_owner(TOOL_RESULTS if results else INJECTED)
        return []
    known_by = "\n".join(filter(None, map(identifying_words, texts)))
    if not (words or is_local) and texts[0].lstrip().startswith("<command-"):
        talk.command(" ".join(_TYPED_COMMAND.findall(texts[0])).strip())
    return talk.user(words, entry.get("uuid"), entry.get("timestamp"), known_by=known_by)


def _earlier_text(entry: Entry, output: str) -> object:
    details = dict_at(entry, "toolUseResult")
    is_new = details.get("type") == "create" or output.startswith("File created successfully")
    return "" if is_new else details.get("originalFile")


def _attachment(entry: Entry, talk: Conversation) -> list[Exchange]:
    attachment = entry["attachment"]
    if attachment.get("type") != "queued_command":
        return []
    words = owners_words(text_of(attachment.get("prompt")))
    talk.unqueue(words)
    if attachment.get("commandMode", "prompt") != "prompt" or not (_is_typed(attachment) and _is_typed(entry)):
        talk.not_the_owner(INJECTED)
        return []
    return talk.user(words, entry.get("uuid"), entry.get("timestamp"))


def _queue(entry: Entry, talk: Conversation) -> None:
    """In older logs, a message that is taken into a running turn leaves no other trace than `remove`."""
    operation = entry.get("operation")
    words = owners_words(text_of(entry.get("content")))
    if operation == "enqueue":
        talk.queued.append(("" if SLASH_COMMAND.match(words) else words, entry.get("timestamp")))
    elif operation == "popAll":  # taken back, to be edited
        talk.queued.clear()
    elif operation in ("remove", "dequeue") and talk.queued:
        place = next((n for n, (text, _) in enumerate(talk.queued) if entry.get("content") and text == words), 0)
        message = talk.queued.pop(place)
        if operation == "remove":
            talk.absorbed.append(message)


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
        for entry in filter(recognises, entries_in(reversed(last_lines(hook.transcript_path, _TAIL)))):
            text = text_of(dict_at(entry, "message").get("content"))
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
        lines = last_lines(hook.transcript_path, _TAIL)
        if not any(b"the user said:" in line for line in lines):
            return []
        entries = list(filter(recognises, entries_in(lines)))
        talk = Conversation(Reading(now), forms=self._tools)
        reasons = unheard(entries)
        return [exchange for entry in entries for exchange in read(entry, talk) if exchange.user in reasons]
