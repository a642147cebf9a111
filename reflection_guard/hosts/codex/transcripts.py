"""We read Codex's sessions, ~/.codex/sessions/**/rollout-*.jsonl: whole, or the tail for what hooks leave out.

In code mode the hooks fire for each tool that a script calls, and not for the script.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from reflection_guard.hosts.conversation import (
    SUB_AGENTS,
    TOOL_RESULTS,
    Conversation,
    Entry,
    dict_at,
    entries_in,
    last_lines,
    text_of,
)
from reflection_guard.hosts.hooks.dialect import Dialect, Hook, Moment
from reflection_guard.hosts.hooks.senders import Signs
from reflection_guard.records import Exchange
from reflection_guard.text.clean import storable
from reflection_guard.text.dates import parse_time

_ADDED_BY_THE_HOST = re.compile(r"\s*(?:<[a-z_ ]+>|# AGENTS\.md instructions|Another language model started to solve)")
_ALL_TAGGED = re.compile(r"\s*</?[a-z_]+\b.*>\s*", re.DOTALL)
_CONTEXT = ("# Context from my IDE setup", "# Files mentioned by the user", "# Review findings", "# Selected text")
_REQUEST = re.compile(r"## My request(?: for Codex)?:")
_SCHEDULED = re.compile(r"\s*Automation: .*\nAutomation ID: ")
_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_EXIT_CODE = re.compile(r'^(?:Exit code:|Process exited with code) (-?\d+)$|"exit_code": ?(-?\d+)', re.MULTILINE)
_COPYING_PAUSE = 1.0  # seconds
# In code mode, `exec` holds JavaScript that calls the tools. We read what it spells out, and run nothing.
_LITERAL = r"""(["'`])((?:\\.|(?!\1)[^\\])*)\1"""
_COMMAND_IN_A_SCRIPT = re.compile(rf"""\b(?:cmd|command)["']?\s*:\s*{_LITERAL}""", re.DOTALL)
_PATCH_IN_A_SCRIPT = re.compile(r"""(["'`])(\*\*\* Begin Patch(?:\\.|(?!\1)[^\\])*)\1""", re.DOTALL)
_NEAR = 128_000  # bytes
_FAR = 4_000_000  # one entry can hold a megabyte of a command's output


def recognises(entry: Entry) -> bool:
    kinds = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
    return (entry.get("type") in kinds and isinstance(entry.get("payload"), dict)) or entry.get("type") in _CALLS


def read(entry: Entry, talk: Conversation) -> list[Exchange]:
    kind = entry["type"]
    item = entry.get("payload", entry)
    copied = _is_copied(entry, talk)
    if kind == "session_meta" and not copied:
        talk.session = str(item.get("id") or "")
        talk.project = item.get("cwd")
        talk.asked = ""
        talk.skip = SUB_AGENTS if "subagent" in str(item.get("source")).lower() else ""
        if (item.get("forked_from_id") or talk.skip) and entry.get("timestamp"):
            talk.copying_until = parse_time(entry["timestamp"]) + _COPYING_PAUSE
    elif item.get("type") in _CALLS:
        _call(item, talk)
    elif kind == "response_item" and item.get("role") == "assistant":
        talk.assistant(text_of(item.get("content")))
    elif kind == "response_item" and item.get("role") == "user":  # an event_msg only repeats it
        content = item.get("content")
        texts = [text_of([part]) for part in content] if isinstance(content, list) else [text_of(content)]
        texts = [text for text in texts if not _ADDED_BY_THE_HOST.match(text)]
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
    """Give the prompt without an editor's context, or what was piped into `codex exec` beside the prompt."""
    if _SCHEDULED.match(text):
        return ""
    request = _REQUEST.split(text.partition("\n\n<stdin>\n")[0])[-1].strip()
    return "" if request.startswith(_CONTEXT) or _ALL_TAGGED.fullmatch(request) else request


def _call(item: Entry, talk: Conversation) -> None:
    name = item.get("name", "shell")
    given = item.get("arguments") or item.get("input") or item.get("action")
    script = given if item["type"] == "custom_tool_call" and name == "exec" and isinstance(given, str) else ""
    patches = _literals(_PATCH_IN_A_SCRIPT, script)
    calls: list[tuple[str, Any]] = [("apply_patch", {"input": patch}) for patch in patches]
    calls += [("shell", {"command": command}) for command in _literals(_COMMAND_IN_A_SCRIPT, script)]
    for tool, args in calls or [(name, given)]:
        talk.tool(tool, args, item.get("call_id") if len(calls) < 2 else None)


def _literals(pattern: re.Pattern[str], script: str) -> list[str]:
    return [re.sub(r"(?s)\\(u[0-9a-fA-F]{4}|.)", _unescaped, literal) for _, literal in pattern.findall(script)]


def _unescaped(escape: re.Match[str]) -> str:
    return str(json.loads(f'"{escape[0]}"')) if len(escape[1]) > 1 or escape[1] in "nrt" else escape[1]


class CodexDialect(Dialect):
    events: Mapping[str, Moment] = {**Dialect.events, "SubagentStart": "sub-agent"}
    # A sub-agent's prompt comes under the owner's session, and that of `/review` doesn't even name an agent.
    signs = Signs(log_names_session=True)

    def said(self, hook: Hook) -> str:
        texts = []
        for item in _backwards(hook.transcript_path, _NEAR, b'"assistant"', b'"task_started"', b'"user"'):
            if item.get("type") == "task_started" or item.get("role") == "user":
                break
            if item.get("role") == "assistant":
                texts.append(text_of(item.get("content")))
        return storable("\n".join(reversed(texts)))

    def succeeded(self, hook: Hook) -> bool | None:
        """For a command the hook fires however it ended, and gives only its output."""
        if hook.tool_name != "Bash":
            return not (isinstance(hook.tool_response, dict) and hook.tool_response.get("isError"))
        if not (hook.transcript_path and hook.tool_use_id):
            return True  # this session reports no results, so a command that has ended counts as passed
        for size in (_NEAR, _FAR):
            for event in _backwards(hook.transcript_path, size, hook.tool_use_id.encode()):
                item = dict_at(event, "item")
                if event.get("type") == "item_completed" and item.get("id") == hook.tool_use_id:
                    return item["status"] == "completed" if item.get("status") else None
        return None


def _backwards(log: str | None, size: int, *marks: bytes) -> Iterator[Entry]:
    """Yield the payloads of the last entries that hold any of these marks."""
    lines = (line for line in reversed(last_lines(log, size)) if any(mark in line for mark in marks))
    return (dict_at(entry, "payload") for entry in entries_in(lines))
