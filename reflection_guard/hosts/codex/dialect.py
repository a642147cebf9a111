"""Codex's hooks. In code mode they fire for each tool that a script calls, and not for the script."""

import os
from collections.abc import Mapping

from reflection_guard.hosts.codex import latest
from reflection_guard.hosts.hooks.dialect import Dialect, Hook, Moment
from reflection_guard.hosts.hooks.senders import Signs
from reflection_guard.text.clean import storable


class CodexDialect(Dialect):
    events: Mapping[str, Moment] = {**Dialect.events, "SubagentStart": "sub-agent"}
    # A sub-agent's prompt comes under the owner's session, and that of `/review` doesn't even name an agent.
    signs = Signs(log_names_session=True)

    def completed(self, hook: Hook) -> Hook:
        """`cwd` is the session's folder, even for a command that runs in another worktree."""
        if (hook.hook_event_name, hook.tool_name) == ("PreToolUse", "Bash") and hook.tool_use_id:
            command = str(hook.tool_input.get("command"))
            if folder := latest.folder_of(hook.transcript_path, hook.tool_use_id, command):
                return hook.but(
                    tool_input={"workdir": storable(os.path.join(hook.cwd or "", folder))} | hook.tool_input
                )
        return hook

    def said(self, hook: Hook) -> str:
        return storable(latest.said(hook.transcript_path))

    def succeeded(self, hook: Hook) -> bool | None:
        """For a command the hook fires however it ended, and gives only its output."""
        if hook.tool_name != "Bash":
            return not (isinstance(hook.tool_response, dict) and hook.tool_response.get("isError"))
        status = latest.status_of(hook.transcript_path, hook.tool_use_id) if hook.tool_use_id else None
        return None if status is None else status == "completed"
