"""Our hooks go into Codex's hooks.json. Codex skips each until the owner trusts it, which we never do for them."""

import hashlib
import json
import os
import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reflection_guard.errors import GuardError
from reflection_guard.hosts.hooks.installer import HookInstaller, places_of_ours
from reflection_guard.hosts.host import Check
from reflection_guard.text.files import read_text

if TYPE_CHECKING:
    from reflection_guard.settings import Settings
    from reflection_guard.workspace import Workspace

_TRUST = "Start Codex, type `/hooks`, and trust and enable the hooks of reflection-guard."
_AT_THE_END = 3  # seconds: Codex warns in every session about a SessionEnd hook that asks for more


def home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").expanduser().absolute()


class CodexInstaller(HookInstaller):
    def _entry_for(self, event: str, command: str) -> dict[str, Any]:
        return self._entry(command) | ({"timeout": _AT_THE_END} if event == "SessionEnd" else {})

    def install(self, workspace: "Workspace", settings: "Settings") -> list[str]:
        changes = super().install(workspace, settings)
        return changes + [f"YOU MUST STILL ACT. {check.text}" for check in self.check() if not check.ok]

    def uninstall(self) -> list[str]:
        hooks = self._read().get("hooks", {})
        moved = any(
            group < len(hooks[event]) - 1 for event in self.events for group, _ in places_of_ours(hooks.get(event, []))
        )
        warning = "Codex trusts a hook by its place in the list, and some of yours moved up. Trust them in `/hooks`."
        return super().uninstall() + ([warning] if moved else [])

    def check(self) -> list[Check]:
        checks = super().check()
        if all(check.ok for check in checks) and (fault := self._fault()):
            return [Check(False, f"{self.title}: {fault}")]
        return checks

    def _fault(self) -> str:
        file = self.file()
        settings = self._read()
        if file.read_bytes().lstrip()[:1] != b"{":
            return f"it can't read {file}, which is not plain UTF-8. Run `install {self.name}` again."
        if unknown := settings.keys() - {"hooks", "description"}:
            return (
                f"it ignores all of {file}, which has keys that it doesn't know. Remove {', '.join(sorted(unknown))}."
            )
        config_file = file.with_name("config.toml")
        try:
            config = tomllib.loads(read_text(config_file)) if config_file.exists() else {}
            state = config.get("hooks", {}).get("state", {})
            if _has_hooks_off(config):
                return f"hooks are switched off in {config_file}. Run `codex features enable hooks`."
            skipped = [event for event in self.events if not _runs(file, event, settings["hooks"][event], state)]
        except (GuardError, ValueError, AttributeError) as error:
            return f"can't tell from {config_file} whether our hooks are trusted ({error}). Mend that file."
        return f"it skips our hooks for {', '.join(skipped)}. {_TRUST}" if skipped else ""


def check_project(folder: Path) -> list[Check]:
    file = folder / ".codex/config.toml"
    with suppress(GuardError, ValueError, AttributeError):
        if file.parent != home() and _has_hooks_off(tomllib.loads(read_text(file))):
            return [Check(False, f"Codex: features.hooks is false in {file}, so no gate holds there. Remove it.")]
    return []


def _has_hooks_off(config: dict[str, Any]) -> bool:
    features = config.get("features", {})
    return features.get("hooks", features.get("codex_hooks")) is False


def _runs(file: Path, event: str, groups: list[Any], state: dict[str, Any]) -> bool:
    """Codex keeps its trust under the hook's place, as a hash of the hook."""
    name = re.sub(r"(?<=.)(?=[A-Z])", "_", event).lower()
    for group, position in places_of_ours(groups):
        identity = {"event_name": name, "hooks": [{"async": False} | groups[group]["hooks"][position]]}
        text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        digest = f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"
        for folder in (file.parent, file.parent.resolve()):
            kept = state.get(f"{folder / file.name}:{name}:{group}:{position}", {})
            if kept.get("trusted_hash") == digest and kept.get("enabled") is not False:
                return True
    return False
