"""Whose rule files and transcripts `adopt` reads: every host's, and the rule files of two more assistants."""

from pathlib import Path

from reflection_guard import hosts
from reflection_guard.hosts.host import RuleFiles

_NOT_HOSTS = {
    "cursor": RuleFiles((".cursorrules", ".cursor/rules/**/*.md*")),
    "copilot": RuleFiles((".github/copilot-instructions.md", ".github/instructions/**/*.instructions.md")),
}


def assistants() -> dict[str, RuleFiles]:
    return {host.name: host.rule_files for host in hosts.every()} | _NOT_HOSTS


def transcripts() -> list[Path]:
    return [path for host in hosts.every() for path in host.history() if path.exists()]
