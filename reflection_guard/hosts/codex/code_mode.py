"""In code mode, `exec` holds JavaScript that calls the tools. This reads what it spells out, and runs nothing."""

import json
import re

_LITERAL = r"""(["'`])((?:\\.|(?!\1)[^\\])*)\1"""
_COMMAND = re.compile(rf"""\b(?:cmd|command)["']?\s*:\s*{_LITERAL}""", re.DOTALL)
_PATCH = re.compile(r"""(["'`])(\*\*\* Begin Patch(?:\\.|(?!\1)[^\\])*)\1""", re.DOTALL)


def commands(script: str) -> list[str]:
    return [_text(literal) for _, literal in _COMMAND.findall(script)]


def patches(script: str) -> list[str]:
    return [_text(literal) for _, literal in _PATCH.findall(script)]


def _text(literal: str) -> str:
    return re.sub(r"(?s)\\(u[0-9a-fA-F]{4}|.)", _unescaped, literal)


def _unescaped(escape: re.Match[str]) -> str:
    return str(json.loads(f'"{escape[0]}"')) if len(escape[1]) > 1 or escape[1] in "nrt" else escape[1]
