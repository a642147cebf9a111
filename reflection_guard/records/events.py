"""These records tell what changed, what it cost, and what a review found."""

from typing import Any, Literal

from reflection_guard.records.base import Moment, Record
from reflection_guard.records.gates import Example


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
    """A change is one record before and after a review was applied. None means that it did not exist."""

    kind: str
    id: str
    before: dict[str, Any] | None
    after: dict[str, Any] | None


class Finding(Record):
    number: int = 0
    kind: Literal["duplicate", "contradiction", "recurring", "widen", "narrow", "enforce", "stale", "promote"]
    summary: str
    evidence: list[str]
    impact: str
    lessons: list[str] = []
    gate: str | None = None
    examples: list[Example] = []
    seen: dict[str, str] = {}
    question: str | None = None
    choices: list[str] = []
    answer: str | None = None
    decision: Literal["open", "accepted", "rejected", "deferred"] = "open"
    outcome: str = ""


class Review(Record):
    id: str
    time: Moment
    state: Literal["open", "applied", "undone", "cancelled", "archived"] = "open"
    findings: list[Finding] = []
    snapshot: list[Change] = []
