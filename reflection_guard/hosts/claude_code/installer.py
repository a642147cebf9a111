"""Merges our hooks into the user's Claude Code settings, and takes only them out again."""

import json
import os
import shlex
import sys
from pathlib import Path
from typing import Any

from reflection_guard.errors import GuardError
from reflection_guard.hosts import shims
from reflection_guard.hosts.claude_code import lender
from reflection_guard.settings import Settings
from reflection_guard.text.files import read_text, rewrite
from reflection_guard.workspace import Workspace

EVENTS = ("SessionStart", "UserPromptSubmit", "PreToolUse", "Stop", "SessionEnd")
_HERE = Path(__file__).parent


def folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").expanduser().absolute() / shims.ID


def _file() -> Path:
    return folder().with_name("settings.json")


def _read() -> dict[str, Any]:
    try:
        settings = json.loads((read_text(_file()).strip() if _file().exists() else "") or "{}")
    except ValueError as error:
        raise GuardError(
            f"{_file()} is not valid JSON ({error}). Mend it and try again; nothing was changed."
        ) from error
    hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
    if not isinstance(hooks, dict) or not all(isinstance(hooks.get(event, []), list) for event in EVENTS):
        raise GuardError(f"{_file()} doesn't have the shape of Claude Code's settings. Nothing was changed.")
    return dict(settings)


def _is_ours(hook: Any) -> bool:
    return isinstance(hook, dict) and f"{shims.ID}/hook.py" in str(hook.get("command"))


def _without_ours(settings: dict[str, Any]) -> dict[str, Any]:
    hooks = dict(settings.get("hooks", {}))
    for event in EVENTS:
        groups = []
        for group in hooks.get(event, []):
            listed = group.get("hooks") if isinstance(group, dict) else None
            if not (isinstance(listed, list) and any(map(_is_ours, listed))):
                groups.append(group)
            elif theirs := [hook for hook in listed if not _is_ours(hook)]:
                groups.append(group | {"hooks": theirs})
        if groups:
            hooks[event] = groups
        elif hooks.get(event):
            del hooks[event]
    emptied = not hooks and settings.get("hooks")
    return {
        key: hooks if key == "hooks" else value for key, value in settings.items() if not (key == "hooks" and emptied)
    }


def _write(settings: dict[str, Any]) -> None:
    rewrite(_file(), json.dumps(settings, indent=2, ensure_ascii=False) + "\n")


def install(workspace: Workspace, settings: Settings) -> list[str]:
    theirs = _without_ours(_read())
    files = {
        file.name: read_text(file) for file in (_HERE / "hook.py", _HERE / "fallback.py", _HERE.parent / "link.py")
    }
    shims.place(folder(), files, workspace, settings)
    command = shlex.join([sys.executable, "-I", "-S", str(folder() / "hook.py"), str(workspace.socket)])
    for event in EVENTS:
        # Exit code 2 would block the user's prompt or tool, and Python gives it if the script is gone.
        hook = {"type": "command", "command": f"{command} || true", "timeout": 20}
        theirs.setdefault("hooks", {}).setdefault(event, []).append({"hooks": [hook]})
    _write(theirs)
    return [
        f"Put the hook in {folder()}",
        f"Added it to {_file()} for {', '.join(EVENTS)}",
        "It takes effect in Claude Code's next session.",
    ]


def uninstall() -> list[str]:
    settings, changes = _read(), []
    if (theirs := _without_ours(settings)) != settings:
        _write(theirs)
        changes.append(f"Took our hooks out of {_file()}")
    lender.forget_the_answer()
    return changes + shims.remove(folder())


def check() -> list[shims.Check]:
    settings = _read()
    missing = [
        event for event in EVENTS if f"{shims.ID}/hook.py" not in json.dumps(settings.get("hooks", {}).get(event))
    ]
    if settings.get("disableAllHooks"):
        return [shims.Check(False, f"Claude Code: disableAllHooks is set in {_file()}.")]
    if missing:
        return [shims.Check(False, f"Claude Code: no hook for {', '.join(missing)}. Run `install claude-code` again.")]
    return [shims.Check(True, "Claude Code: the hooks are in its settings."), lender.check()]
