"""This is all that we know of Claude Code."""

from reflection_guard.hosts import tools
from reflection_guard.hosts.claude_code import lender, transcripts
from reflection_guard.hosts.claude_code.dialect import ClaudeCodeDialect
from reflection_guard.hosts.claude_code.installer import ClaudeCodeInstaller, check_project, settings_file
from reflection_guard.hosts.host import Abilities, Host, RuleFiles, Transcripts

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
