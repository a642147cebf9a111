"""Gemini CLI."""

from reflection_guard.hosts.gemini_cli import calls, prompts, transcripts
from reflection_guard.hosts.gemini_cli.dialect import GeminiDialect
from reflection_guard.hosts.gemini_cli.installer import GeminiInstaller, check_project, settings_file
from reflection_guard.hosts.host import Abilities, Host, RuleFiles, Transcripts

HOST = Host(
    name="gemini-cli",
    title="Gemini CLI",
    tools=calls.FORMS,
    owners_words=prompts.owners_words,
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
