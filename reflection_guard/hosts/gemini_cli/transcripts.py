"""We read Gemini CLI's sessions from ~/.gemini/tmp/*/chats, and tell the owner's words from all that it adds."""

import re

from reflection_guard.hosts.conversation import TOOL_RESULTS, Conversation, Entry, text_of
from reflection_guard.records import Exchange

_FOLDER = re.compile(r"\*\*Workspace Directories:\*\*\s+- ([^\n]+)")
_MCP_TOOL = re.compile(r"(\S+) \((.+) MCP Server\)")
_COMMAND = re.compile(r"/[\w:-]+(?:\s|\Z)")
_FAILED = re.compile(r"^Exit Code: -?[1-9]", re.MULTILINE)
_CHANGES = ("$set", "$patch", "$rewindTo")
_AS_IN_THE_TRAIL = ("success", "cancelled")  # a command that failed is a "success", and a stopped call an "error"
# A reply is sent back as a new prompt, with nothing but its words to tell it from the owner's.
SENT_BACK = "[reflection-guard sent this reply back]"

_ATTACHED = re.compile(r"--- Content from referenced (?:files|context) ---")
_INJECTED = re.compile(r"<(hook_context|session_context|background_output)>.*?(?:</\1>|\Z)", re.DOTALL)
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


def recognises(entry: Entry) -> bool:
    is_a_message = entry.get("type") in ("user", "gemini") and {"id", "timestamp", "content"} <= entry.keys()
    return is_a_message or {"sessionId", "projectHash"} <= entry.keys() or any(key in entry for key in _CHANGES)


def read(entry: Entry, talk: Conversation) -> list[Exchange]:
    """The file is a log of changes: a message is written again whenever it gains a tool call or a result."""
    if "projectHash" in entry:
        talk.session = str(entry["sessionId"])
        talk.skip = "sub-agents' messages" if entry.get("kind") == "subagent" else ""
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
    responses = [(part.get("functionResponse") or {}).get("response") or {} for part in parts if isinstance(part, dict)]
    output = text_of([response.get("output") for response in responses])
    shown = call["resultDisplay"] if isinstance(call.get("resultDisplay"), dict) else {}
    ok = call["status"] == "success" and not _FAILED.search(output)
    talk.result(call.get("id"), ok=ok, output=output, before=shown.get("originalContent"))


def _user(message: Entry, talk: Conversation) -> list[Exchange]:
    text = text_of(message["content"])
    if text.startswith("<session_context>") and (folder := _FOLDER.search(text)):
        talk.project = talk.project or folder[1]
    if not talk.is_new(message["id"]):
        return []
    is_a_command = _COMMAND.match(text_of(message.get("displayContent")) or text)
    if is_a_command or not (words := owners_words(text)):
        talk.not_the_owner("summaries and injected messages" if text else TOOL_RESULTS)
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
    return _INJECTED.sub("", _ATTACHED.split(prompt, maxsplit=1)[0]).strip()


def mcp_name(server: str, tool: str) -> str:
    """Spell it as other hosts do. In Gemini CLI's own spelling, nothing shows where the server's name ends."""
    return f"mcp__{server}__{tool}"
