"""A hook's payload as one of our calls."""

from contextlib import suppress
from typing import NamedTuple

from reflection_guard.gates.engine import MAX_REVISIONS
from reflection_guard.hosts.hooks.dialect import Dialect, Hook
from reflection_guard.hosts.host import Host
from reflection_guard.records import ReplyRequest, ResultRequest, ToolRequest, Turn


def project_of(hook: Hook, project_in_hex: str) -> str | None:
    with suppress(ValueError):
        return bytes.fromhex(project_in_hex).decode("utf-8", "replace") or hook.cwd
    return hook.cwd


class Hooked(NamedTuple):
    host: Host
    dialect: Dialect
    hook: Hook
    project: str | None

    def turn(self, key: str | None) -> Turn:
        hook, words = self.hook, self.host.owners_words(self.hook.prompt)
        owner = hook.agent_id is None
        turn = Turn(session=hook.session_id, user=words, owner=owner, id=key, project=self.project, host=self.host.name)
        return turn.but(compacted=True) if hook.source == "compact" else turn

    def tool(self, *, with_said: bool) -> ToolRequest:
        hook = self.hook
        tool, args = self.host.common_form(hook.tool_name, hook.tool_input)
        args = ({"cwd": hook.cwd} if tool == "shell" and hook.cwd else {}) | args
        said = self.dialect.said(hook) if with_said else None
        return ToolRequest(
            session=hook.session_id, tool=tool, args=args, said=said, project=self.project, host=self.host.name
        )

    def result(self) -> ResultRequest | None:
        if (ok := self.dialect.succeeded(self.hook)) is None:
            return None
        tool, args = self.host.common_form(self.hook.tool_name, self.hook.tool_input)
        return ResultRequest(session=self.hook.session_id, tool=tool, args=args, ok=ok, project=self.project)

    def reply(self) -> ReplyRequest:
        # The hook says only whether it has sent the reply back before, so one revision is the most.
        attempt, text = MAX_REVISIONS if self.hook.stop_hook_active else 0, self.dialect.reply(self.hook)
        return ReplyRequest(
            session=self.hook.session_id, text=text, attempt=attempt, project=self.project, host=self.host.name
        )
