"""Codex's sessions: ~/.codex/sessions/**/rollout-*.jsonl."""

import re

from reflection_guard.hosts.codex import code_mode
from reflection_guard.hosts.conversation import TOOL_RESULTS, Conversation, Entry, text_of
from reflection_guard.records import Exchange
from reflection_guard.text.dates import parse_time

_INJECTED = re.compile(r"\s*(?:<[a-z_ ]+>|# AGENTS\.md instructions|Another language model started to solve)")
_ALL_TAGGED = re.compile(r"\s*</?[a-z_]+\b.*>\s*", re.DOTALL)
_CONTEXT = ("# Context from my IDE setup", "# Files mentioned by the user", "# Review findings", "# Selected text")
_REQUEST = re.compile(r"## My request(?: for Codex)?:")
_SCHEDULED = re.compile(r"\s*Automation: .*\nAutomation ID: ")
_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_EXIT_CODE = re.compile(r'^(?:Exit code:|Process exited with code) (-?\d+)$|"exit_code": ?(-?\d+)', re.MULTILINE)
_COPYING_PAUSE = 1.0  # seconds


def recognises(entry: Entry) -> bool:
    kinds = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
    return (entry.get("type") in kinds and isinstance(entry.get("payload"), dict)) or entry.get("type") in _CALLS


def read(entry: Entry, talk: Conversation) -> list[Exchange]:
    kind, item = entry["type"], entry.get("payload", entry)
    copied = _is_copied(entry, talk)
    if kind == "session_meta" and not copied:
        talk.session, talk.project, talk.asked = str(item.get("id") or ""), item.get("cwd"), ""
        talk.skip = "sub-agents' messages" if "subagent" in str(item.get("source")).lower() else ""
        if (item.get("forked_from_id") or talk.skip) and entry.get("timestamp"):
            talk.copying_until = parse_time(entry["timestamp"]) + _COPYING_PAUSE
    elif item.get("type") in _CALLS:
        _call(item, talk)
    elif kind == "response_item" and item.get("role") == "assistant":
        talk.assistant(text_of(item.get("content")))
    elif kind == "response_item" and item.get("role") == "user":  # an event_msg only repeats it
        content = item.get("content")
        texts = [text_of([part]) for part in content] if isinstance(content, list) else [text_of(content)]
        texts = [text for text in texts if not _INJECTED.match(text)]
        known_by = "\n".join(text.rpartition("## My request for Codex:")[2] for text in texts)
        exchanges = talk.user("\n".join(map(owners_words, texts)), time=entry.get("timestamp"), known_by=known_by)
        if not copied:
            return exchanges
        talk.not_the_owner("messages copied from another session")
    elif str(item.get("type")).endswith("_output"):
        output = text_of(item.get("output"))
        code = _EXIT_CODE.search(output)
        talk.result(item.get("call_id"), ok=int(code[1] or code[2]) == 0 if code else None, output=output)
        talk.not_the_owner(TOOL_RESULTS)
    return []


def _is_copied(entry: Entry, talk: Conversation) -> bool:
    """A fork begins with its parent's entries, written in one burst and stamped with the time of writing."""
    if talk.copying_until and entry.get("timestamp"):
        moment = parse_time(entry["timestamp"])
        talk.copying_until = max(talk.copying_until, moment + _COPYING_PAUSE) if moment < talk.copying_until else 0
    return bool(talk.copying_until)


def owners_words(text: str) -> str:
    """Without an editor's context, or what was piped into `codex exec` beside the prompt."""
    if _SCHEDULED.match(text):
        return ""
    request = _REQUEST.split(text.partition("\n\n<stdin>\n")[0])[-1].strip()
    return "" if request.startswith(_CONTEXT) or _ALL_TAGGED.fullmatch(request) else request


def _call(item: Entry, talk: Conversation) -> None:
    name, given = item.get("name", "shell"), item.get("arguments") or item.get("input") or item.get("action")
    script = given if item["type"] == "custom_tool_call" and name == "exec" and isinstance(given, str) else ""
    calls: list[tuple[str, object]] = [("apply_patch", {"input": patch}) for patch in code_mode.patches(script)]
    calls += [("shell", {"command": command}) for command in code_mode.commands(script)]
    for tool, args in calls or [(name, given)]:
        talk.tool(tool, args, item.get("call_id") if len(calls) < 2 else None)
