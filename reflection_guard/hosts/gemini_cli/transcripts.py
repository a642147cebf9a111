"""We read Gemini CLI's sessions, in ~/.gemini/tmp/*/chats: whole, or the tail for what hooks leave out."""

import json
import mmap
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice

from reflection_guard.hosts.conversation import (
    INJECTED,
    SLASH_COMMAND,
    SUB_AGENTS,
    TOOL_RESULTS,
    Conversation,
    Entry,
    dict_at,
    text_of,
)
from reflection_guard.hosts.hooks.dialect import Dialect, Hook, Moment
from reflection_guard.records import Exchange, ReplyAnswer, ToolAnswer
from reflection_guard.text.clean import storable

_FOLDER = re.compile(r"\*\*Workspace Directories:\*\*\s+- ([^\n]+)")
_MCP_TOOL = re.compile(r"(\S+) \((.+) MCP Server\)")
_FAILED = re.compile(r"^Exit Code: -?[1-9]", re.MULTILINE)
_CHANGES = ("$set", "$patch", "$rewindTo")
_AS_IN_THE_TRAIL = ("success", "cancelled")  # a command that failed is a "success", and a stopped call an "error"
# A reply is sent back as a new prompt, with nothing but its words to tell it from the owner's.
SENT_BACK = "[reflection-guard sent this reply back]"

_ATTACHED = re.compile(r"--- Content from referenced (?:files|context) ---")
_ADDED_BY_THE_HOST = re.compile(r"<(hook_context|session_context|background_output)>.*?(?:</\1>|\Z)", re.DOTALL)
_STEERING = re.compile(r"User steering update:\s*<user_input>(.*?)</user_input>", re.DOTALL)
_NOT_TYPED = (
    "[System: ",
    "System: Potential loop detected.",
    "System: Please continue.",
    "I ran the following shell command:",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
    "You are an AI agent that brings the power of Gemini",
    "A previously backgrounded execution has completed.",
    "Write a gate: a TOML",
)
SHELL = "run_shell_command"
_OUTPUT = re.compile(r"(?:<untrusted_context[^>]*>\n)?Output: ")
_FAILURE = re.compile(
    r"\n(?:Exit Code|Signal): \S+(?:\nBackground PIDs: .*)?(?:\nProcess Group PGID: \d+)?(?:\n</untrusted_context>)?\Z"
)
_MOST_LINES = 3000
_HEAD = 200
_KINDS = (b'"type":"gemini"', b'"type":"user","content":[{"text"')


def recognises(entry: Entry) -> bool:
    is_a_message = entry.get("type") in ("user", "gemini") and {"id", "timestamp", "content"} <= entry.keys()
    return is_a_message or {"sessionId", "projectHash"} <= entry.keys() or any(key in entry for key in _CHANGES)


def read(entry: Entry, talk: Conversation) -> list[Exchange]:
    """The file is a log of changes: a message is written again whenever it gains a tool call or a result."""
    if "projectHash" in entry:
        talk.session = str(entry["sessionId"])
        talk.skip = SUB_AGENTS if entry.get("kind") == "subagent" else ""
    if "$patch" in entry:
        talk.copying = False
    if entry.get("type") == "user":
        return _user(entry, talk)
    if entry.get("type") == "gemini":
        _assistant(entry, talk)
    messages = entry.get("$set", entry).get("messages") or []
    return [exchange for message in messages for exchange in read(message, talk)]


def _assistant(message: Entry, talk: Conversation) -> None:
    # A compaction writes what it keeps anew, with new ids and times. Only then is a reply a list of parts.
    talk.copying = isinstance(message["content"], list)
    if talk.copying:
        return
    if talk.is_new(message["id"]):
        talk.assistant(text_of(message["content"]))
    for call in message.get("toolCalls") or []:
        if call.get("status") in _AS_IN_THE_TRAIL and talk.is_new(message["id"], call.get("id")):
            mcp = _MCP_TOOL.fullmatch(str(call.get("displayName")))
            talk.tool(mcp_name(mcp[2], mcp[1]) if mcp else call["name"], call.get("args"), call.get("id"))
            _result(call, talk)


def _result(call: Entry, talk: Conversation) -> None:
    parts = call["result"] if isinstance(call.get("result"), list) else []
    responses = [dict_at(dict_at(part, "functionResponse"), "response") for part in parts if isinstance(part, dict)]
    output = text_of([response.get("output") for response in responses])
    ok = call["status"] == "success" and not _FAILED.search(output)
    talk.result(call.get("id"), ok=ok, output=output, before=dict_at(call, "resultDisplay").get("originalContent"))


def _user(message: Entry, talk: Conversation) -> list[Exchange]:
    text = text_of(message["content"])
    if text.startswith("<session_context>") and (folder := _FOLDER.search(text)):
        talk.project = talk.project or folder[1]
    if not talk.is_new(message["id"]):
        return []
    is_a_command = SLASH_COMMAND.match(text_of(message.get("displayContent")) or text)
    if is_a_command or not (words := owners_words(text)):
        talk.not_the_owner(INJECTED if text else TOOL_RESULTS)
        return []
    if not talk.is_new("words", words) and talk.copying:
        talk.not_the_owner("messages copied by a compaction")
        return []
    return talk.user(words, message["id"], message.get("timestamp"))


def is_sent_back(prompt: str) -> bool:
    """Other hooks' reasons may come before ours, each on a line."""
    return f"\n{SENT_BACK}" in f"\n{_without_additions(prompt)}"


def owners_words(prompt: str) -> str:
    text = _without_additions(prompt)
    if steering := _STEERING.match(text):
        return steering[1].strip()
    return "" if text.startswith(_NOT_TYPED) or "<state_snapshot>" in text or is_sent_back(text) else text


def _without_additions(prompt: str) -> str:
    return _ADDED_BY_THE_HOST.sub("", _ATTACHED.split(prompt, maxsplit=1)[0]).strip()


def mcp_name(server: str, tool: str) -> str:
    """Spell it as other hosts do. In Gemini CLI's own spelling, nothing shows where the server's name ends."""
    return f"mcp__{server}__{tool}"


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
