"""The record of what changed, and of what it cost."""

from typing import Any

from reflection_guard.records.base import Moment, Record


class Event(Record):
    seq: int = 0
    time: Moment
    who: str
    kind: str
    subject: str
    what: str
    why: str = ""
    data: dict[str, Any] | None = None


class Usage(Record):
    time: Moment
    provider: str
    model: str
    purpose: str
    tokens_in: int = 0
    tokens_out: int = 0
    cost: float | None = None


class Change(Record):
    """One record before and after a review was applied. None means that it did not exist."""

    kind: str
    id: str
    before: dict[str, Any] | None
    after: dict[str, Any] | None
