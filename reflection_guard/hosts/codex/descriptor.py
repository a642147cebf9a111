"""Codex."""

from reflection_guard.hosts import tools
from reflection_guard.hosts.codex import transcripts
from reflection_guard.hosts.host import Host, Transcripts

HOST = Host(
    name="codex",
    title="Codex",
    tools=dict.fromkeys(("shell", "shell_command", "exec_command", "local_shell", "exec"), tools.shell),
    transcripts=Transcripts(transcripts.recognises, transcripts.read),
)
