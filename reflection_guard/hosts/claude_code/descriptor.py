"""Claude Code."""

import os
from pathlib import Path

from reflection_guard.hosts import tools
from reflection_guard.hosts.claude_code import lender, transcripts
from reflection_guard.hosts.claude_code.dialect import ClaudeCodeDialect
from reflection_guard.hosts.hooks.installer import HookInstaller
from reflection_guard.hosts.host import Abilities, Host, Transcripts


def _settings_file() -> Path:
    return (
        Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").expanduser().absolute() / "settings.json"
    )


_TOOLS: dict[str, tools.ToolForm] = {
    "Bash": tools.shell,
    **dict.fromkeys(("Write", "Edit", "MultiEdit", "NotebookEdit"), tools.write),
    "Read": tools.read,
    **dict.fromkeys(("Task", "Agent"), tools.spawn("prompt")),
}

HOST = Host(
    name="claude-code",
    title="Claude Code",
    tools=_TOOLS,
    owners_words=transcripts.owners_words,
    abilities=Abilities(
        tested_with="2.1.318",
        learns="yes, also after a compaction",
        revise="once",
        rewrite="as a revision",
        critic="yes",
        lends="yes, if you agree",
        project="the project's folder",
    ),
    installer=HookInstaller("claude-code", "Claude Code", _settings_file, ClaudeCodeDialect.events),
    dialect=ClaudeCodeDialect(_TOOLS),
    one_shot=lender,
    transcripts=Transcripts(transcripts.recognises, transcripts.read),
)
