"""This is all that we know of Claude Code. A project's settings, or an organisation's, can switch our hooks off."""

import os
from pathlib import Path
from typing import Any

from reflection_guard.hosts import tools
from reflection_guard.hosts.claude_code import lender, transcripts
from reflection_guard.hosts.claude_code.transcripts import ClaudeCodeDialect
from reflection_guard.hosts.hooks.commented_json import settings_in
from reflection_guard.hosts.hooks.installer import HookInstaller
from reflection_guard.hosts.host import Abilities, Check, Host, RuleFiles, Transcripts

_MANAGED = (Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode"))
_SIGN_IN = ("env", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")
# It makes /reflection a known command. The hook answers before any model sees it.
_COMMAND = """---
description: See and decide what reflection-guard has learnt
argument-hint: "[lessons | remember TEXT | approve ID | gates | …]"
disable-model-invocation: true
---
Say only this: "reflection-guard's hook did not answer. Run `reflection-guard doctor` in a terminal."
"""
_TOOLS: dict[str, tools.ToolForm] = {
    **dict.fromkeys(("Bash", "Monitor", "PowerShell"), tools.shell),
    **dict.fromkeys(("Write", "Edit", "MultiEdit", "NotebookEdit"), tools.write),
    "Read": tools.read,
    "Grep": tools.search("path", "glob"),
    "Workflow": tools.spawn("script", "prompt", "name"),
    **dict.fromkeys(("Task", "Agent"), tools.spawn("prompt")),
}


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
            Check(False, f"Claude Code: {key} is set in {file}, so no gate holds. Ask its administrator to allow ours.")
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


HOST = Host(
    name="claude-code",
    title="Claude Code",
    tools=_TOOLS,
    owners_words=transcripts.owners_words,
    program="claude",
    hooks_off=r'disableAllHooks"?\s*[:=]\s*true',
    rule_files=RuleFiles(
        ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", ".claude/rules/**/*.md"),
        lambda: settings_file().parent,
        ("CLAUDE.md", "rules/**/*.md"),
    ),
    timers={"CronCreate": "prompt", "ScheduleWakeup": "prompt"},
    reports=True,
    context_limit=10_000,
    plan_tools=("ExitPlanMode",),
    abilities=Abilities(
        tested_with="2.1.318",
        learns="yes, also after a compaction",
        revise="once",
        rewrite="as a revision",
        critic="yes",
        lends="yes, if you agree",
        project="the repository, or else the folder",
        agents="yes",
        chat="`/reflection`",
    ),
    installer=ClaudeCodeInstaller(
        "claude-code",
        "Claude Code",
        settings_file,
        ClaudeCodeDialect.events,
        {"commands/reflection.md": _COMMAND},
        signs=ClaudeCodeDialect.signs,
    ),
    dialect=ClaudeCodeDialect(_TOOLS),
    options=lender.ClaudeCodeOptions,
    one_shot=lender.ClaudeCodeLending("claude-code", "Claude Code"),
    check_project=check_project,
    history=lambda: [settings_file().with_name("projects")],
    transcripts=Transcripts(transcripts.recognises, transcripts.read),
)
