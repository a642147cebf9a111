"""The gate that is always on: the user is asked before the assistant changes anything of ours."""

import re

from reflection_guard.gates.acts import Act
from reflection_guard.gates.shell.commands import Command

NAME = "built-in"
MESSAGE = "This changes reflection-guard's own rules, data or settings, which only the user may decide."

_OUR_FILES = re.compile(
    r"(?:^|/)(?:data/reflection-(?:guard(?:\.db[^/]*|-v2)?|plugin)|reflection-guard\.db[^/]*"
    r"|(?:\.config|Application Support|extensions|plugins|\.claude)/reflection-guard)(?:/|$)"
    r"|^/tmp/reflection-guard-\d+(?:/|$)"
)
_READ_ONLY = {"status", "doctor", "reflect", "corrections", "classify", "eval", "check", "why", "log"}
_READ_ONLY |= {"report", "export"}
_LISTS = {"gates": {"test", "show"}, "lessons": set(), "proposals": set(), "review": {"status", "history"}}


def touches_ours(act: Act) -> bool:
    if act.on == "write":
        return any(_OUR_FILES.search(path) for path in act.paths)
    command = act.command
    if act.on != "shell" or command is None:
        return False
    if command.program in ("reflection-guard", "reflection_guard"):
        return _changes_something(command)
    if command.program == "sqlite3" or "--unix-socket" in command.flags:
        return "-readonly" not in command.flags and any(_OUR_FILES.search(path) for path in act.paths)
    if command.program in ("pkill", "killall", "openclaw", "hermes", "uv", "pip", "pipx"):
        stops = "kill" in command.program or {"disable", "uninstall", "remove", "set", "unset"} & {*command.words}
        return bool(stops) and any(re.search("reflection[-_]guard", word) for word in command.words)
    return False


def _changes_something(command: Command) -> bool:
    pairs = zip(["", *command.words], command.words, strict=False)
    words = [word for before, word in pairs if not word.startswith("-") and before != "--workspace"]
    if not words or "--help" in command.flags or words[0] in _READ_ONLY:
        return False
    return words[0] not in _LISTS or (len(words) > 1 and words[1] not in _LISTS[words[0]])
