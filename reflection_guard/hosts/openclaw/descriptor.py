"""This is all that we know of OpenClaw."""

from pathlib import Path

from reflection_guard.hosts import tools
from reflection_guard.hosts.host import Abilities, Host, RuleFiles, Transcripts
from reflection_guard.hosts.openclaw import installer, transcripts
from reflection_guard.hosts.openclaw.installer import openclaw_state
from reflection_guard.workspace import Workspace


def _exec(args: tools.Args) -> tools.Common:
    return None if args.get("toolKind") == "code_mode_exec" else tools.shell(args)  # that is JavaScript


def _patch(args: tools.Args) -> tools.Common:
    return "write", {"paths": args.get("derivedPaths"), "text": args.get("input") or args.get("patch") or ""}


def _history() -> list[Path]:
    return [
        path
        for glob in ("agents/*/sessions", "agents/*/agent/*.sqlite")
        for path in sorted(openclaw_state().glob(glob))
    ]


def _workspace(is_being_installed: bool) -> Workspace | None:
    return installer.default_workspace() if is_being_installed or openclaw_state().is_dir() else None


HOST = Host(
    name="openclaw",
    title="OpenClaw",
    tools={
        "exec": _exec,
        "bash": _exec,
        "write": tools.write,
        "edit": tools.write,
        "apply_patch": _patch,
        "read": tools.read,
        "sessions_spawn": lambda args: ("spawn", {"task": ""} | args),
        "message": lambda args: tools.message(args) or ("message_action", args),
    },
    program="openclaw",
    rule_files=RuleFiles(
        (), openclaw_state, tuple(f"workspace/{name}.md" for name in ("AGENTS", "SOUL", "TOOLS", "USER"))
    ),
    drops_context=True,
    reports=True,
    restart="Restart the gateway: `openclaw gateway restart`.",
    hook_seconds=35,
    markdown=True,
    abilities=Abilities(
        tested_with="2026.9.6",
        revise="twice at most; not after the turn has had side effects",
        rewrite="in chat channels; a revision in the web chat and over HTTP",
        critic="sends work back; after side effects, on the next turn",
        lends="yes, unless you decline",
        project="each agent but the default one",
        agents="yes",
        notices="under the reply in a chat channel; elsewhere the assistant passes it on",
        chat="`/reflection`",
    ),
    installer=installer,
    shim_lends=True,
    transcripts=Transcripts(transcripts.recognises, transcripts.read, transcripts.sessions),
    history=_history,
    workspace=_workspace,
    usual_workspace=installer.usual_workspace,
)
