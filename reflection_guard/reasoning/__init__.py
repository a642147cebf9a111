"""This package drafts, critiques and refines an answer, within a budget."""

from reflection_guard.reasoning.loop import (
    DEFAULT,
    LENIENT,
    STRICT,
    Attempt,
    Budget,
    Critique,
    Outcome,
    Run,
    Step,
    Trigger,
    reflect,
)

__all__ = [
    "DEFAULT",
    "LENIENT",
    "STRICT",
    "Attempt",
    "Budget",
    "Critique",
    "Outcome",
    "Run",
    "Step",
    "Trigger",
    "reflect",
]
