"""This is all that we know of Gemini CLI. Our hooks go into its settings, which may hold comments."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reflection_guard.errors import GuardError
from reflection_guard.hosts import shims, tools
from reflection_guard.hosts.gemini_cli import transcripts
from reflection_guard.hosts.gemini_cli.transcripts import SHELL, GeminiDialect
from reflection_guard.hosts.hooks import commented_json
from reflection_guard.hosts.hooks.commented_json import settings_in
from reflection_guard.hosts.hooks.installer import HOOK_SECONDS, HookInstaller
from reflection_guard.hosts.host import Abilities, Check, Host, RuleFiles, Transcripts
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

    def _entry(self, event: str, command: str) -> dict[str, Any]:
        # Gemini CLI loads its own key from a file, and a daemon that the hook starts must not take that for the owner's
        # choice of a judge. A key that `install` sees, it also names.
        unset = "".join(f"unset {key}; " for key in _KEYS if not os.environ.get(key))
        return {"name": shims.ID} | super()._entry(event, f"{unset}{command}") | {"timeout": HOOK_SECONDS * 1000}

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
            named = os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH")
            file = Path(named or self.file().with_name("trustedFolders.json"))
            rules = dict(commented_json.loads(read_text(file))) if file.exists() else {}
        except (GuardError, ValueError, TypeError, AttributeError) as error:
            return [Check(False, f"{self.title}: can't tell which folders it trusts ({error}). Start it to see why.")]
        here = Path.cwd()
        if _level(rules, here) == "DO_NOT_TRUST":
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


def _shell(args: tools.Args) -> tools.Common:
    return tools.shell({"command": args.get("command"), "cwd": args.get("dir_path") or args.get("directory")})


def _read_many(args: tools.Args) -> tools.Common:
    paths = args.get("include") or args.get("paths")
    return ("read", {"paths": paths}) if isinstance(paths, list) else None


_TOOLS: dict[str, tools.ToolForm] = {
    SHELL: _shell,
    **dict.fromkeys(("write_file", "replace"), tools.write),
    "read_file": tools.read,
    "read_many_files": _read_many,
    "grep_search": tools.search("dir_path", "include_pattern"),
    "invoke_agent": tools.spawn("prompt"),
}

HOST = Host(
    name="gemini-cli",
    title="Gemini CLI",
    tools=_TOOLS,
    owners_words=transcripts.owners_words,
    program="gemini",
    hooks_off=r'"hooksConfig"[^}]{0,200}(?:"enabled"\s*:\s*false|"disabled")',
    rule_files=RuleFiles(("GEMINI.md",), lambda: settings_file().parent, ("GEMINI.md",)),
    asks=False,
    reports=True,
    plan_tools=("exit_plan_mode",),
    abilities=Abilities(
        tested_with="0.72.0",
        learns="yes, also in the turn after a compaction",
        tool_gates="block; ask stops the call",
        revise="once",
        rewrite="as a revision",
        critic="yes",
        project="the repository, or else the folder",
        chat="`/reflection`",
    ),
    installer=GeminiInstaller("gemini-cli", "Gemini CLI", settings_file, GeminiDialect.events),
    dialect=GeminiDialect(),
    check_project=check_project,
    history=lambda: [settings_file().with_name("tmp")],
    transcripts=Transcripts(transcripts.recognises, transcripts.read),
)
