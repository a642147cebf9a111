"""Whose rule files `adopt` reads: every host's, and those of two more assistants."""

from reflection_guard import hosts
from reflection_guard.hosts.host import RuleFiles

_NOT_HOSTS = {
    "cursor": RuleFiles((".cursorrules", ".cursor/rules/**/*.md*")),
    "copilot": RuleFiles((".github/copilot-instructions.md", ".github/instructions/**/*.instructions.md")),
}


def assistants() -> dict[str, RuleFiles]:
    return {host.name: host.rule_files for host in hosts.every()} | _NOT_HOSTS
