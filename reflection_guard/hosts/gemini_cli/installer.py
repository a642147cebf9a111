"""Our hooks go into Gemini CLI's settings, which may hold comments."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reflection_guard.errors import GuardError
from reflection_guard.hosts import shims
from reflection_guard.hosts.hooks import commented_json
from reflection_guard.hosts.hooks.installer import HookInstaller, settings_in
from reflection_guard.hosts.host import Check
from reflection_guard.text.files import read_text

if TYPE_CHECKING:
    from reflection_guard.settings import Settings
    from reflection_guard.workspace import Workspace

_KEYS = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
_TRUST = "Gemini CLI runs hooks only in folders that you trust: answer its question, or use `/permissions` there."
_WHOM_IT_SERVES = (
    "Gemini CLI does not lend its model, since its terms keep its login from other programs. It now serves only "
    "Code Assist Standard and Enterprise accounts, and paid API or Vertex keys."
)


def settings_file() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()).absolute() / ".gemini" / "settings.json"


class GeminiInstaller(HookInstaller):
    def _parse(self, text: str) -> Any:
        return commented_json.loads(text)

    def _entry(self, command: str) -> dict[str, Any]:
        # Gemini CLI loads its own key from a file, and a daemon that the hook starts must not take that for the owner's
        # choice of a judge. A key that `install` sees, it also names.
        unset = "".join(f"unset {key}; " for key in _KEYS if not os.environ.get(key))
        return {"name": shims.ID} | super()._entry(f"{unset}{command}") | {"timeout": self.timeout * 1000}

    def install(self, workspace: "Workspace", settings: "Settings") -> list[str]:
        return [*super().install(workspace, settings), _TRUST, _WHOM_IT_SERVES]

    def check(self) -> list[Check]:
        settings = self._read()
        return _switched_off(settings, self.file()) or super().check() + self._trust(settings)

    def _trust(self, settings: dict[str, Any]) -> list[Check]:
        """A folder that was never opened in Gemini CLI is no fault, as long as another is trusted."""
        try:
            if os.environ.get("GEMINI_CLI_TRUST_WORKSPACE") == "true" or not _asks_for_trust(settings):
                return []
            file = Path(
                os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or self.file().with_name("trustedFolders.json")
            )
            rules = dict(commented_json.loads(read_text(file))) if file.exists() else {}
        except (GuardError, ValueError, TypeError, AttributeError) as error:
            return [Check(False, f"{self.title}: can't tell which folders it trusts ({error}). Start it to see why.")]
        if _level(rules, here := Path.cwd()) == "DO_NOT_TRUST":
            return [Check(False, f"{self.title} does not trust {here}. {_TRUST}")]
        if not any(level != "DO_NOT_TRUST" for level in rules.values()):
            return [Check(False, f"{self.title} trusts no folder yet. {_TRUST}")]
        return []


def check_project(folder: Path) -> list[Check]:
    file = folder / ".gemini/settings.json"
    return [] if file == settings_file() else _switched_off(settings_in(file), file)


def _switched_off(settings: dict[str, Any], file: Path) -> list[Check]:
    switches = settings.get("hooksConfig")
    if isinstance(switches, dict) and switches.get("enabled") is False:
        return [Check(False, f"Gemini CLI: hooksConfig.enabled is false in {file}. Set it to true.")]
    if isinstance(switches, dict) and shims.ID in (switches.get("disabled") or ()):
        return [Check(False, f"Gemini CLI: our hooks are disabled in {file}. Type `/hooks enable {shims.ID}` in it.")]
    return []


def _asks_for_trust(settings: dict[str, Any]) -> bool:
    return settings.get("security", {}).get("folderTrust", {}).get("enabled") is not False


def _level(rules: dict[str, str], folder: Path) -> str | None:
    """The longest rule that covers the folder decides."""
    for path in sorted(rules, key=len, reverse=True):
        if folder.is_relative_to((Path(path).parent if rules[path] == "TRUST_PARENT" else Path(path)).resolve()):
            return rules[path]
    return None
