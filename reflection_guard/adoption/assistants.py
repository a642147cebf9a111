"""Which rule files each assistant loads by itself, and where it keeps its transcripts."""

import os
from pathlib import Path
from typing import NamedTuple

from reflection_guard.workspace import openclaw_state


class Assistant(NamedTuple):
    name: str  # as in `hosts.NAMES`, if it is a host
    in_a_folder: tuple[str, ...]  # globs. Such a file governs the folder that the glob starts from
    home: Path | None = None
    in_home: tuple[str, ...] = ()  # globs for the user's own rules, which hold everywhere
    transcripts: tuple[str, ...] = ()  # globs in its home


def _home(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default).expanduser()


def assistants() -> list[Assistant]:
    claude = ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", ".claude/rules/**/*.md")
    codex, cursor = ("AGENTS.md", "AGENTS.override.md"), (".cursorrules", ".cursor/rules/**/*.md*")
    openclaw = tuple(f"workspace/{name}.md" for name in ("AGENTS", "SOUL", "TOOLS", "USER"))
    return [
        Assistant(
            "claude-code", claude, _home("CLAUDE_CONFIG_DIR", ".claude"), ("CLAUDE.md", "rules/**/*.md"), ("projects",)
        ),
        Assistant("codex", codex, _home("CODEX_HOME", ".codex"), codex, ("sessions", "archived_sessions")),
        Assistant("openclaw", (), openclaw_state(), openclaw, ("agents/*/sessions", "agents/*/agent/*.sqlite")),
        Assistant(
            "hermes",
            (".hermes.md", "HERMES.md", "AGENTS.md", "CLAUDE.md", *cursor),
            _home("HERMES_HOME", ".hermes"),
            ("SOUL.md",),
        ),
        Assistant("gemini-cli", ("GEMINI.md",), Path.home() / ".gemini", ("GEMINI.md",), ("tmp/*/chats",)),
        Assistant("cursor", cursor),
        Assistant("copilot", (".github/copilot-instructions.md", ".github/instructions/**/*.instructions.md")),
    ]


def transcripts() -> list[Path]:
    return [
        path for one in assistants() if one.home for glob in one.transcripts for path in sorted(one.home.glob(glob))
    ]
