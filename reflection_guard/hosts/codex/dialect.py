"""Codex's hooks. In code mode they fire for each tool that a script calls, and not for the script."""

from collections.abc import Mapping

from reflection_guard.hosts.codex import latest
from reflection_guard.hosts.hooks.dialect import Dialect, Hook, Moment
from reflection_guard.hosts.hooks.senders import Signs
from reflection_guard.text.clean import storable


class CodexDialect(Dialect):
    events: Mapping[str, Moment] = {**Dialect.events, "SubagentStart": "sub-agent"}
    # A sub-agent's prompt comes under the owner's session, and that of `/review` doesn't even name an agent.
    signs = Signs(log_names_session=True)

    def said(self, hook: Hook) -> str:
        return storable(latest.said(hook.transcript_path))

    def succeeded(self, hook: Hook) -> bool | None:
        """For a command the hook fires however it ended, and gives only its output."""
        if hook.tool_name != "Bash":
            return not (isinstance(hook.tool_response, dict) and hook.tool_response.get("isError"))
        if not (hook.transcript_path and hook.tool_use_id):
            return True  # this session reports no results, so a command that has ended counts as passed
        status = latest.status_of(hook.transcript_path, hook.tool_use_id)
        return None if status is None else status == "completed"
