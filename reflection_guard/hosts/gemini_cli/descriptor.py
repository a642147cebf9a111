"""This is all that we know of Gemini CLI."""

from reflection_guard.hosts import tools
from reflection_guard.hosts.gemini_cli import transcripts
from reflection_guard.hosts.gemini_cli.dialect import SHELL, GeminiDialect
from reflection_guard.hosts.gemini_cli.installer import GeminiInstaller, check_project, settings_file
from reflection_guard.hosts.host import Abilities, Host, RuleFiles, Transcripts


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
