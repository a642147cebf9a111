"""Other programs' tool calls under the common names."""

import json
from contextlib import suppress
from typing import Any

from reflection_guard.records import ToolCall

_SHELL = {"Bash", "bash", "exec", "shell", "shell_command", "exec_command", "local_shell", "terminal"}
_WRITE = {"Write", "Edit", "MultiEdit", "NotebookEdit", "write", "edit", "write_file"}
_NEW_TEXT = ("content", "new_string", "new_source", "newText", "text")


def common_form(name: str, given: Any) -> ToolCall:
    if isinstance(given, str):
        with suppress(ValueError, RecursionError):
            given = json.loads(given)
    args: dict[str, Any] = given if isinstance(given, dict) else {"input": given}
    path = args.get("file_path") or args.get("path") or args.get("notebook_path")
    command = args.get("command") or args.get("cmd")
    if name in _SHELL and isinstance(command, str | list):
        wrapped = isinstance(command, list) and len(command) == 3 and command[1] in ("-lc", "-c")
        return ToolCall(tool="shell", args={"command": command[2] if wrapped else command})
    if name in _WRITE and path:
        edits = [args, *(args["edits"] if isinstance(args.get("edits"), list) else [])]
        texts = [
            edit[key] for edit in edits if isinstance(edit, dict) for key in _NEW_TEXT if isinstance(edit.get(key), str)
        ]
        return ToolCall(tool="write", args={"path": path, "text": "\n".join(texts)})
    if name in ("Read", "read", "read_file") and path:
        return ToolCall(tool="read", args={"path": path})
    if name in ("Task", "Agent", "sessions_spawn"):
        return ToolCall(tool="spawn", args={"task": args.get("prompt") or args.get("task") or ""})
    return ToolCall(tool=name[:200], args=args)
