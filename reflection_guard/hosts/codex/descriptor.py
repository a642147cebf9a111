"""This is all that we know of Codex."""

from reflection_guard.hosts import tools
from reflection_guard.hosts.codex import transcripts
from reflection_guard.hosts.codex.dialect import CodexDialect
from reflection_guard.hosts.codex.installer import CodexInstaller, check_project, home
from reflection_guard.hosts.codex.lender import CodexLending
from reflection_guard.hosts.host import Abilities, Host, RuleFiles, Transcripts


def _patch(args: tools.Args) -> tools.Common:
    patch = args.get("command") or args.get("input")
    return ("write", {"text": patch}) if isinstance(patch, str) else None


# A hook runs a tool's namespace and its name together, and a transcript keeps them apart.
_DELEGATING = ("spawn_agent", "followup_task", "collaborationspawn_agent", "collaborationfollowup_task")
_RULE_FILES = ("AGENTS.md", "AGENTS.override.md")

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
