"""Our hooks go into Claude Code's settings. A project's settings, or an organisation's, can switch them off."""

import os
from pathlib import Path
from typing import Any

from reflection_guard.hosts.hooks.installer import HookInstaller, settings_in
from reflection_guard.hosts.host import Check

_MANAGED = (Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode"))
_SIGN_IN = ("env", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")


def settings_file() -> Path:
    folder = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    return folder.expanduser().absolute() / "settings.json"


def sign_in_settings() -> dict[str, Any]:
    """Give those of the owner's settings by which Claude Code signs in, and none of their hooks or permissions."""
    return {key: value for key, value in settings_in(settings_file()).items() if key in _SIGN_IN}


class ClaudeCodeInstaller(HookInstaller):
    def check(self) -> list[Check]:
        managed = [self.file().with_name("remote-settings.json")]  # its copy of what the organisation's server sets
        for folder in _MANAGED:
            managed += [folder / "managed-settings.json", *sorted(folder.glob("managed-settings.d/*.json"))]
        faults = [
            Check(
                False, f"{self.title}: {key} is set in {file}, so no gate holds. Ask its administrator to allow ours."
            )
            for file in managed
            for key in ("disableAllHooks", "allowManagedHooksOnly")
            if settings_in(file).get(key)
        ]
        return faults or super().check()


def check_project(folder: Path) -> list[Check]:
    for file in (folder / ".claude/settings.local.json", folder / ".claude/settings.json"):  # the first overrides
        is_off = settings_in(file).get("disableAllHooks")
        if is_off is not None and file != settings_file():
            fault = Check(False, f"Claude Code: disableAllHooks is set in {file}, so no gate holds there. Remove it.")
            return [fault] if is_off else []
    return []
