"""What a line of the queue file can be."""

import hashlib
import os
from typing import Annotated, Any, Literal

from pydantic import Field

from reflection_guard.records.base import Name, Record
from reflection_guard.records.exchanges import Exchange
from reflection_guard.records.gates import Call, Firing


def random_id() -> str:
    return os.urandom(16).hex()


def prompt_digest(prompt: str) -> str:
    """Return what is kept of a timer's prompt, so that it is known when it arrives as if it had been typed."""
    return hashlib.sha256(" ".join(prompt.split()).encode("utf-8", "replace")).hexdigest()[:16]


class _Line(Record):
    def as_line(self) -> dict[str, Any]:
        """Return what goes into the file, which has no secrets."""
        return self.model_dump(mode="json")


class QueuedTurn(Exchange, _Line):
    kind: Literal["turn"] = "turn"
    owner: object = Field(True, exclude=True)  # only true teaches

    def as_line(self) -> dict[str, Any]:
        return self.redacted().model_dump(mode="json")


class QueuedCall(Call, _Line):
    kind: Literal["call"] = "call"

    def as_line(self) -> dict[str, Any]:
        return self.redacted().model_dump()  # the exact time tells a line that is read twice


class QueuedFiring(Firing, _Line):
    kind: Literal["firing"] = "firing"


class SessionEnd(_Line):
    kind: Literal["end"] = "end"
    session: Name


class TimerSet(_Line):
    kind: Literal["scheduled"] = "scheduled"
    id: str  # the digest of its prompt


class Override(_Line):
    """The owner answered a gate's question with a yes."""

    kind: Literal["override"] = "override"
    gate: Name = ""
    session: Name = ""


class Unchecked(_Line):
    """A call went through because our program was gone, or a daemon on another machine was."""

    kind: Literal["unchecked"] = "unchecked"
    id: Name = ""
    tool: Name = ""
    reason: str = ""


Queued = QueuedTurn | QueuedCall | QueuedFiring | SessionEnd | TimerSet | Override | Unchecked


class QueueLine(Record):
    record: Annotated[Queued, Field(discriminator="kind")]
