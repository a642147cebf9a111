"""What a session has done lately: the memory of order gates, and the evidence of a correction."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from reflection_guard.text.clean import clip, clip_middle

MAX_CALLS = 200
MAX_TURN_CALLS = 20
_MAX_STRING = 4500


@dataclass(slots=True)
class Step:
    tool: str
    args: dict[str, Any]
    project: str | None
    # For each `after` or `since` clause that has looked at it: which of its acts match.
    matches: dict[object, list[int]] | None = None


@dataclass(slots=True)
class Trail:
    steps: deque[Step] = field(default_factory=lambda: deque(maxlen=MAX_CALLS))
    turn_steps: list[Step] = field(default_factory=list)
    asked: str = ""  # the owner's message that began this turn
    said: str = ""
    reply: str = ""
    held_messages: int = 0
    critiques: int = 0

    def did(self, tool: str, args: dict[str, Any], project: str | None = None) -> Step:
        step = Step(tool, shorten(args), project)
        self.steps.append(step)
        self.turn_steps = [*self.turn_steps[1 - MAX_TURN_CALLS :], step]
        return step

    def replied(self, text: str) -> None:
        self.reply = clip_middle(text, 16_000)

    def new_turn(self, asked: str = "") -> None:
        self.asked = clip_middle(asked, 16_000)
        self.turn_steps, self.said, self.reply, self.held_messages, self.critiques = [], "", "", 0, 0


def shorten(value: Any, depth: int = 0) -> Any:
    if isinstance(value, str):
        return clip(value, _MAX_STRING)
    if isinstance(value, dict):
        return {key: shorten(item, depth + 1) for key, item in list(value.items())[:50]} if depth < 6 else {}
    if isinstance(value, list):
        return [shorten(item, depth + 1) for item in value[:50]] if depth < 6 else []
    return value
