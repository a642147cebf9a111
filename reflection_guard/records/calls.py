"""These records hold what a host asks of us, and what it is answered."""

import json
import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from reflection_guard.records.base import Moment, Name, Record

Notice = Annotated[str, Field(exclude_if=lambda line: not line)]  # a line for the owner, not for the model
# Whose turn it is. An "agent" is a timer or a sub-agent that works for the owner.
Speaker = Literal["owner", "agent", "stranger"]
# These stand where a gate's name would, in an answer or a firing that no gate is behind.
CRITIC = "critic"
UNCHECKED = "unchecked"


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
    automated: bool = False  # it is for the owner, but a timer or another agent wrote it
    compacted: bool = False  # the session's context was cut since its last turn
    group: bool = False  # others read this chat
    notices: bool = True  # the caller can show the owner a line
    context: bool = True  # the caller uses the block
    parent: Name | None = None  # of a sub-agent: the session whose turn its work is part of


class TurnAnswer(Record):
    context: str
    notice: Notice = ""
    breaches: Notice = ""  # for the assistant, where it is not part of the context


class ToolRequest(Record):
    session: Name
    tool: Name
    args: dict[str, Any]
    said: str | None = None
    project: Name | None = None
    host: Name = ""  # if it is one of ours, `tool` and `args` are its own, not yet the common ones
    attended: bool = True  # someone is there to answer a question

    @model_validator(mode="after")
    def _a_shell_call_has_a_command(self) -> Self:
        if self.tool == "shell" and not isinstance(self.args.get("command"), str | list):
            raise ValueError("args.command: a shell call needs its command, as text")
        return self


def _as_text(output: object) -> object:
    return output if output is None or isinstance(output, str) else json.dumps(output, ensure_ascii=False, default=str)


class ResultRequest(Record):
    session: Name
    tool: Name
    args: dict[str, Any]
    ok: StrictBool
    output: Annotated[str | None, BeforeValidator(_as_text)] = None
    project: Name | None = None
    host: Name = ""


class ReplyRequest(Record):
    session: Name
    text: str
    attempt: int | None = Field(default=None, ge=0)
    project: Name | None = None
    host: Name = ""
    notices: bool = True  # the caller can show the owner a line
    final: bool = True  # it ends the turn


class ToolAnswer(Record):
    action: Literal["allow", "block", "ask"] = "allow"
    reason: str = ""
    gate: str | None = None
    notice: Notice = ""


class ReplyAnswer(Record):
    action: Literal["allow", "rewrite", "revise"] = "allow"
    text: str = ""
    reason: str = ""
    gate: str | None = None
    notice: Notice = ""


class ContextRequest(Record):
    """This is for a host that builds its prompt before it says whose turn it is."""

    project: str | None = None
    notices: bool = False
    host: Name = ""
    session: Name = ""
    user: str = ""


def is_skipped(kinds: Iterable[str], session: str) -> bool:
    """Tell whether a part of the session's key, between colons, is one of `kinds`."""
    # In "agent:voice:main" the word is an agent's name, not the kind of session.
    key = re.sub(r"^:agent:[^:]*", "", f":{session.lower()}:")
    return any(f":{kind.lower().strip(':')}:" in key for kind in kinds)
