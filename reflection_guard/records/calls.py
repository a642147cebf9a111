"""What a host asks of us, and what it is answered."""

from typing import Any, Literal, Self

from pydantic import (
    Field,
    StrictBool,
    model_validator,
)

from reflection_guard.records.base import Moment, Name, Record


class ToolCall(Record):
    tool: Name
    args: dict[str, Any] = {}


class Turn(Record):
    session: Name
    user: str
    owner: StrictBool
    assistant: str | None = None
    id: Name | None = None
    time: Moment | None = None
    project: Name | None = None
    host: Name = ""


class ToolRequest(Record):
    session: Name
    tool: Name
    args: dict[str, Any]
    said: str | None = None
    project: Name | None = None
    host: Name = ""  # if it is one of ours, `tool` and `args` are its own, not yet the common ones

    @model_validator(mode="after")
    def _a_shell_call_has_a_command(self) -> Self:
        if self.tool == "shell" and not isinstance(self.args.get("command"), str | list):
            raise ValueError("args.command: a shell call needs its command, as text")
        return self


class ReplyRequest(Record):
    session: Name
    text: str
    attempt: int | None = Field(default=None, ge=0)
    project: Name | None = None
    host: Name = ""


class ToolAnswer(Record):
    action: Literal["allow", "block", "ask"] = "allow"
    reason: str = ""
    gate: str | None = None


class ReplyAnswer(Record):
    action: Literal["allow", "rewrite", "revise"] = "allow"
    text: str = ""
    reason: str = ""
    gate: str | None = None
