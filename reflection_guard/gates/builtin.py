"""This gate is always on: the user is asked before the assistant changes anything of ours."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from reflection_guard.gates.acts import Act
from reflection_guard.gates.places import file_of
from reflection_guard.gates.shell.commands import Command

NAME = "built-in"
MESSAGE = "This changes reflection-guard's own rules, data or settings, which only the user may decide."

_OUR_FILES = re.compile(
    r"(?:^|/)(?:data/reflection-(?:guard(?:\.db[^/]*|-v2)?|plugin)|reflection-guard\.db[^/]*"
    r"|(?:\.config|Application Support)/reflection-guard)(?:/|$)"
    r"|^/tmp/reflection-guard-\d+(?:/|$)"
)
_OUR_NAMES = (b"reflection-guard", b"reflection_guard", b"reflection-plugin", b"/reflection ")
_CHAT_COMMAND = re.compile(r"\s*/reflection(?:\s|$)")
_CHAT_COMMAND_WITHIN = re.compile(r"(?<![\w./-])/reflection\b(?![\w./-])")
_TYPE_FOR_YOU = {"tmux", "screen", "expect", "script"}
_REMOVERS = {"rm", "mv", "trash", "shred"}
_OUR_ENTRY = re.compile(r'reflection-guard|hook\.py|\b(?:hooks|plugins|enabled)\b|"(?:[A-Z][a-z]+){2,}"|"Stop"')
# Naming a model is the owner's yes to sending it text.
_PICKS_A_MODEL = re.compile(r"--judge[= ]+(?![\s'\"]*local\b)|REFLECTION_GUARD_(?!WORKSPACE=)\w+=")
_READ_ONLY = {"status", "doctor", "reflect", "corrections", "classify", "eval", "check", "why", "log"}
_READ_ONLY |= {"report", "export"}
_LISTS = {"gates": {"test", "show"}, "lessons": set(), "proposals": set(), "review": {"status", "history"}}


class Protected(NamedTuple):
    """This is what the gate is told of this machine and of the hosts."""

    files: Sequence[str] = ()  # gone, if a folder above them is removed
    registrations: Sequence[str] = ()  # the hosts' settings, which hold our hook among much else
    programs: Sequence[str] = ()  # the hosts' own, which take a prompt as if the owner had typed it
    hooks_off: Sequence[str] = ()  # patterns for the settings that switch a host's hooks off

    def is_ours(self, path: str) -> bool:
        """A shim's folder is known by its last two parts, which also finds it in another profile of its host."""
        if "reflection-" not in path:
            return False
        ends = ("/".join(file.split("/")[-2:]) for file in self.files if file.endswith("/reflection-guard"))
        return bool(_OUR_FILES.search(path)) or any(f"/{end}/" in f"/{path}/" for end in ends)

    def switches_hooks_off(self, text: str) -> bool:
        return any(re.search(pattern, text) for pattern in self.hooks_off)


def _takes_away(act: Act, ours: Protected) -> bool:
    if act.unsure:
        named = {path.lstrip("\x01") for path in act.paths}
        return not named.isdisjoint(ours.registrations) and bool(re.search("(?i)hooks|plugins", act.text))
    path = file_of(act)
    if not path:
        return False
    if any(f"{path}/".startswith(f"{file}/") for file in ours.files):
        return True
    if act.command and act.command.program in _REMOVERS and not _only_moves_into(act):
        above = path.removesuffix("/*").rstrip("/") + "/"
        if any(f"{file}/".startswith(above) for file in (*ours.files, *ours.registrations)):
            return True
    if path not in ours.registrations:
        return path.endswith((".json", ".toml")) and "/." in path and ours.switches_hooks_off(act.text)
    # A change to another part of the settings is the assistant's ordinary work.
    old = act.args.get("old")
    keeps_ours = (
        not _OUR_ENTRY.search(old) if isinstance(old, str) and not act.command else "reflection-guard" in act.text
    )
    return not keeps_ours or ours.switches_hooks_off(act.text)


def _only_moves_into(act: Act) -> bool:
    command = act.command
    return bool(command and command.program == "mv" and act.files[0] not in command.operands[:-1])


def touches_ours(act: Act, ours: Protected) -> bool:
    if act.on == "write":
        return any(map(ours.is_ours, act.paths)) or _takes_away(act, ours)
    command = act.command
    if act.on != "shell" or command is None:
        # A timer, a sub-agent or another session would hand the words to a host as if they had been typed.
        return act.on not in ("read", "reply") and any(_CHAT_COMMAND.match(text) for text in act.arguments)
    types_for_you = command.program in _TYPE_FOR_YOU or command.program in ours.programs
    if types_for_you and _CHAT_COMMAND_WITHIN.search(act.text[:100_000]):
        return True
    if "python" in command.program and any(path.endswith("reflection-guard/hook.py") for path in act.paths):
        return True
    if command.program in ("reflection-guard", "reflection_guard"):
        return _changes_something(command) or _writes_over_ours(act, ours) or bool(_PICKS_A_MODEL.search(act.text))
    if command.program in ours.programs and {"disable", "hooks"} <= {*command.words}:
        return True
    if command.program == "sqlite3" or "--unix-socket" in command.flags:
        return "-readonly" not in command.flags and any(map(ours.is_ours, act.paths))
    if command.program in ("pkill", "killall", "uv", "pip", "pipx", *ours.programs):
        stops = "kill" in command.program or {"disable", "uninstall", "remove", "set", "unset"} & {*command.words}
        return bool(stops) and any(re.search("reflection[-_]guard", word) for word in command.words)
    return False


def _writes_over_ours(act: Act, ours: Protected) -> bool:
    """`export` and `report` only read the store, but they replace the file that they are given."""
    writes = act.command is not None and not {"export", "report"}.isdisjoint(act.command.words)
    return writes and any(ours.is_ours(path) or path in ours.registrations for path in act.paths)


def _changes_something(command: Command) -> bool:
    pairs = zip(["", *command.words], command.words, strict=False)
    words = [word for before, word in pairs if not word.startswith("-") and before != "--workspace"]
    wants_help = "--help" in command.flags and "--why" not in command.flags  # which would take it as its value
    if not words or wants_help or words[0] in _READ_ONLY:
        return False
    return words[0] not in _LISTS or (len(words) > 1 and words[1] not in _LISTS[words[0]])


def mention_in(raw: bytes) -> bytes:
    """Return our name, if the text of a call that can't be parsed has it."""
    return next((name for name in _OUR_NAMES if name in raw), b"")


def is_named_in(text: str, ours: Protected) -> bool:
    files = (*ours.files, *ours.registrations)
    ends = ("/".join(file.split("/")[-2:]) for file in files)  # however the folder above them is spelt
    return bool(mention_in(text.encode("utf-8", "replace"))) or any(end in text for end in ends)
