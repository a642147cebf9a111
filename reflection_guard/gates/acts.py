"""A tool call or a reply is taken apart into the acts that a gate can be about, and a reply's prose is found.

`cd app && sed -i s/a/b/ x.py` is two shell acts and a write to app/x.py.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from reflection_guard.gates import paths
from reflection_guard.gates.shell.commands import Command, commands, output, resolve, standard_input
from reflection_guard.text.sentences import sentences

REPLY = "reply"
_PATCH_TOOLS = ("apply_patch", "patch")
_REQUIRE = re.compile(r"\brequire\([^()]*\)")  # it only reads
# Stands in for each hidden character, so that positions in the prose are positions in the text.
HIDDEN = "\x1a"
_CODE_AND_URLS = re.compile(
    r"^[ \t>]{0,20}(?P<fence>`{3,20}|~{3,20})[^\n`]*+\n.*?(?:^[ \t>]{0,20}(?P=fence)[`~]*+[ \t\r]*$|\Z)"
    r"|(?<!`)(?P<ticks>`{1,3})(?!`)(?:[^`\n]|(?!(?P=ticks))`){1,2000}+(?P=ticks)"
    r"|(?<=\n\n)(?:(?: {4}|\t)(?![ \t]*+(?:[-*+]|\d+\.) )[^\n]*+\n?)++"
    r"|(?:\b(?:https?|ftp|file|ssh)://|\bwww\.|\bmailto:)[^\s<>]++"
    r"|(?<=\]\()[^\s)\]]{1,2000}+(?=\))",
    re.MULTILINE | re.DOTALL,
)
_QUOTATIONS = re.compile(r'^[ \t]{0,8}>[^\n]*|"[^"\n]{1,2000}+"|“[^“”\n]{1,2000}+”|«[^«»\n]{1,2000}+»', re.M)


@dataclass(slots=True)
class Act:
    on: str
    text: str = ""
    args: dict[str, Any] = field(default_factory=dict)
    files: tuple[str, ...] = ()
    command: Command | None = None
    project: str | None = None
    home: str = "~"
    only_adds: bool = False  # all of a write's text is new to the file, as in an append or a patch
    removes: bool = False  # a patch deletes the file
    unsure: bool = False  # an inline script names these files, and may or may not touch them
    _paths: list[str] | None = None
    _prose: str | None = None

    @property
    def paths(self) -> list[str]:
        if self._paths is None:
            files = self.files
            command = self.command
            if command:
                if self.on == "shell":
                    files = (*command.operands, *command.values.values(), *command.simple.writes)
                files = tuple(resolve(folder_of(file, command), name) for file in files for name in paths.covered(file))
            self._paths = [path for file in files for path in paths.spellings(file, self.project, self.home)]
        return self._paths

    @property
    def prose(self) -> str:
        if self._prose is None:
            self._prose = prose(self.text)
        return self._prose

    @property
    def arguments(self) -> list[str]:
        return self.command.words if self.command else list(strings(self.args))


def folder_of(file: str, command: Command) -> str:
    """Return where a relative path starts from. `git -C dir` moves neither a redirection nor `dir` itself."""
    simple = command.simple
    unmoved = file in simple.writes or file in simple.reads or file == command.values.get("-C")
    return command.shell_folder if unmoved else command.folder


def _patch_acts(patch: str, args: dict[str, Any], command: Command | None = None) -> list[Act]:
    return [
        Act("write", added, args, (path,), command, only_adds=True, removes=removed)
        for path, added, removed in paths.changes(patch)
    ]


def strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)
    elif isinstance(value, bool):
        yield str(value).lower()
    elif value is not None:
        yield str(value)


def command_line(args: dict[str, Any]) -> str:
    line = args.get("command") or ""
    return shlex.join(map(str, line)) if isinstance(line, list) else str(line)


def acts_of(tool: str, args: dict[str, Any], project: str | None = None, home: str = "~") -> list[Act]:
    """Return the acts of a call, in the order in which they would happen."""
    acts = list(_shell_acts(args) if tool == "shell" else _tool_acts(tool, args))
    for act in acts:
        act.project = project
        act.home = home
    return acts


def _tool_acts(tool: str, args: dict[str, Any]) -> Iterator[Act]:
    files = tuple(strings([args.get(key) for key in ("path", "paths", "file_path")]))
    text = args.get("task" if tool == "spawn" else "text")
    if not isinstance(text, str):
        text = "" if tool in ("write", "read") else "\n".join(strings(args))
    changes = []
    if tool in _PATCH_TOOLS or (tool == "write" and (not files or text.startswith("*** Begin Patch"))):
        changes = _patch_acts(text or "\n".join(strings(args)), args)
    if tool != "write" or not changes:
        yield Act(tool, text, args, files)
    yield from changes


def _script_acts(script: str, args: dict[str, Any], command: Command) -> Iterator[Act]:
    if read := paths.named_in(script):
        yield Act("read", "", args, read, command, unsure=True)
    if written := paths.named_in(_REQUIRE.sub("", script)):
        yield Act("write", script, args, written, command, only_adds=True, unsure=True)


def _shell_acts(args: dict[str, Any]) -> Iterator[Act]:
    line = command_line(args)
    folder = args.get("cwd") or args.get("workdir") or ""
    found = commands(line, folder if isinstance(folder, str) else "")
    if not found:
        yield Act("shell", line, args)
    redirected = set()
    for command in found:
        yield Act("shell", line, args, command=command)
        simple = command.simple
        read = paths.read(command)
        written = paths.written(command)
        if id(simple) not in redirected:
            redirected.add(id(simple))
            read = read + simple.reads
            written = written + simple.writes
        for path in read:
            yield Act("read", "", args, (path,), command)
        if written:
            text = paths.edited_in(command) or output(simple) or standard_input(simple) or ""
            appending = command.program in ("tee", "sponge") and bool(command.flags & {"-a", "--append"})
            for path in written:
                if not path.startswith("/dev/"):
                    only_adds = path in simple.appends or (appending and path not in simple.writes)
                    yield Act("write", text, args, (path,), command, only_adds=only_adds)
        if script := paths.inline_script(command):
            yield from _script_acts(script, args, command)
        if command.program in _PATCH_TOOLS or (command.program == "git" and "apply" in command.operands[:1]):
            yield from _patch_acts(standard_input(simple) or "\n".join(command.words), args, command)


def _hide(found: re.Match[str]) -> str:
    return "\n".join(HIDDEN * len(line) for line in found[0].split("\n"))


def without_code(text: str) -> str:
    return _CODE_AND_URLS.sub(_hide, text)


def prose(text: str) -> str:
    """Return the text with code, URLs and quotations hidden."""
    return _QUOTATIONS.sub(_hide, without_code(text))


def size(text: str, unit: str) -> int:
    text = text.replace(HIDDEN, "").strip()
    if unit == "chars":
        return len(text)
    if unit == "lines":
        return sum(1 for line in text.split("\n") if line.strip())
    parts = text.split() if unit == "words" else sentences(text)
    return sum(1 for part in parts if any(character.isalnum() for character in part))
