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
_CHAT_COMMAND = re.compile(r"\s*/reflection(?:\s|$)")
_CHAT_COMMAND_WITHIN = re.compile(r"(?<![\w./-])/reflection\b(?![\w./-])")
_TYPE_FOR_YOU = {"claude", "claude-code", "codex", "gemini", "hermes", "openclaw", "tmux", "screen", "expect", "script"}
_READ_ONLY = {"status", "doctor", "reflect", "corrections", "classify", "eval", "check", "why", "log"}
_READ_ONLY |= {"report", "export"}
_LISTS = {"gates": {"test", "show"}, "lessons": set(), "proposals": set(), "review": {"status", "history"}}


def touches_ours(act: Act) -> bool:
    if act.on == "write":
        return any(_OUR_FILES.search(path) for path in act.paths)
    command = act.command
    if act.on != "shell" or command is None:
        # A timer, a sub-agent or another session would hand the words to a host as if they had been typed.
        return act.on not in ("read", "reply") and any(_CHAT_COMMAND.match(text) for text in act.arguments)
    if command.program in _TYPE_FOR_YOU and (_CHAT_COMMAND_WITHIN.search(act.text[:100_000])):
        return True
    if "python" in command.program and any(path.endswith("reflection-guard/hook.py") for path in act.paths):
        return True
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
