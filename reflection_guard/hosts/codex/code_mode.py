"""In code mode, `exec` holds JavaScript that calls the tools. This reads what it spells out, and runs nothing."""

import json
import re
from typing import NamedTuple

_LITERAL = r"""(["'`])((?:\\.|(?!\1)[^\\])*)\1"""
_COMMAND = re.compile(rf"""\b(?:cmd|command)["']?\s*:\s*{_LITERAL}""", re.DOTALL)
_FOLDER = re.compile(rf"""\bworkdir["']?\s*:\s*(?:{_LITERAL}|(\w+)\s*[,}}])|\b(workdir)\s*[,}}]""", re.DOTALL)
_PATCH = re.compile(r"""(["'`])(\*\*\* Begin Patch(?:\\.|(?!\1)[^\\])*)\1""", re.DOTALL)
_SHELL_CALL = re.compile(r"\btools\.(?:exec_command|shell_command)\(")


class Call(NamedTuple):
    commands: list[str]
    folder: str | None


def commands(script: str) -> list[str]:
    return [_text(literal) for _, literal in _COMMAND.findall(script)]


def patches(script: str) -> list[str]:
    return [_text(literal) for _, literal in _PATCH.findall(script)]


def folder_of(command: str, script: str) -> str | None:
    """Where the script runs this command, if it leaves no doubt."""
    calls = [Call(commands(part), _folder(part, script)) for part in _SHELL_CALL.split(script)[1:]]
    folders = {call.folder for call in [call for call in calls if command in call.commands] or calls}
    return folders.pop() if len(folders) == 1 else None


def _folder(call: str, script: str) -> str | None:
    found = _FOLDER.search(call)
    if found and (name := found[3] or found[4]):
        found = re.search(rf"\bconst\s+{name}\s*=\s*{_LITERAL}\s*(?:[;,\n])", script)
    return _text(found[2]) if found and "${" not in found[2] else None


def _text(literal: str) -> str:
    return re.sub(r"(?s)\\(u[0-9a-fA-F]{4}|.)", _unescaped, literal)


def _unescaped(escape: re.Match[str]) -> str:
    return str(json.loads(f'"{escape[0]}"')) if len(escape[1]) > 1 or escape[1] in "nrt" else escape[1]
