"""This is all that we know of Codex. It skips each hook until the owner trusts it, which we never do for them."""

import hashlib
import json
import os
import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reflection_guard.errors import GuardError
from reflection_guard.hosts import tools
from reflection_guard.hosts.codex import transcripts
from reflection_guard.hosts.codex.lender import CodexLending
from reflection_guard.hosts.codex.transcripts import CodexDialect
from reflection_guard.hosts.hooks.installer import HookInstaller, places_of_ours
from reflection_guard.hosts.host import Abilities, Check, Host, RuleFiles, Transcripts
from reflection_guard.text.files import read_text

if TYPE_CHECKING:
    from reflection_guard.settings import Settings
    from reflection_guard.workspace import Workspace


_TRUST = "Start Codex, type `/hooks`, and trust and enable the hooks of reflection-guard."
_AT_THE_END = 3  # seconds: Codex warns in every session about a SessionEnd hook that asks for more
# A hook runs a tool's namespace and its name together, and a transcript keeps them apart.
_DELEGATING = ("spawn_agent", "followup_task", "collaborationspawn_agent", "collaborationfollowup_task")
_RULE_FILES = ("AGENTS.md", "AGENTS.override.md")


def home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").expanduser().absolute()


class CodexInstaller(HookInstaller):
    def _entry(self, event: str, command: str) -> dict[str, Any]:
        return super()._entry(event, command) | ({"timeout": _AT_THE_END} if event == "SessionEnd" else {})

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


def _patch(args: tools.Args) -> tools.Common:
    patch = args.get("command") or args.get("input")
    return ("write", {"text": patch}) if isinstance(patch, str) else None


HOST = Host(
    name="codex",
    title="Codex",
    tools={
        **dict.fromkeys(("Bash", "shell", "shell_command", "exec_command", "local_shell", "exec"), tools.shell),
        **dict.fromkeys(_DELEGATING, tools.spawn("message")),
        "apply_patch": _patch,
        "view_image": tools.read,
    },
    owners_words=transcripts.owners_words,
    program="codex",
    hooks_off=r"(?<![\w-])(?:codex_)?hooks\s*=\s*false|\bhooks\.state\b",
    rule_files=RuleFiles(_RULE_FILES, home, _RULE_FILES),
    asks=False,
    command=" /reflection",  # it refuses a command that it doesn't know, but passes this on as a prompt
    reports=True,
    context_limit=10_000,
    cwd_follows_commands=True,
    abilities=Abilities(
        tested_with="0.177.3",
        learns="yes, also after a compaction",
        agents="sub-agents, but not `/review`",
        notices="yes, but not in `codex exec`",
        tool_gates="block; ask stops the call",
        results="yes, if the session has a transcript",
        revise="once",
        rewrite="as a revision",
        critic="yes",
        lends="yes, if you agree",
        project="the repository, or else the folder",
        chat="`/reflection`, with a space before it",
    ),
    installer=CodexInstaller(
        "codex", "Codex", lambda: home() / "hooks.json", CodexDialect.events, signs=CodexDialect.signs
    ),
    dialect=CodexDialect(),
    one_shot=CodexLending("codex", "Codex"),
    check_project=check_project,
    history=lambda: [home() / "sessions", home() / "archived_sessions"],
    transcripts=Transcripts(transcripts.recognises, transcripts.read),
)
