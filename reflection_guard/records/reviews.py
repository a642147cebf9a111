"""A review and its findings."""

from typing import Literal

from reflection_guard.records.base import Moment, Record
from reflection_guard.records.events import Change
from reflection_guard.records.gates import Example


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
