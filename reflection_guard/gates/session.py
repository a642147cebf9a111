"""What a session has done lately: the memory of order gates, and the evidence of a correction."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any, Literal

from reflection_guard.gates.asking import is_a_yes
from reflection_guard.records import Stop
from reflection_guard.text.clean import clip, clip_middle

MAX_CALLS = 200
MAX_TURN_CALLS = 20
_MAX_STRING = 4500

# "unreported": the host doesn't say how calls end. "awaited": it does, and has not for this one.
Outcome = Literal["unreported", "awaited", "ok", "failed"]


@dataclass(slots=True)
class Step:
    tool: str
    args: dict[str, Any]
    project: str | None
    outcome: Outcome = "unreported"
    # For each `after` or `since` clause that has looked at it: which of its acts match.
    matches: dict[object, Any] | None = None


@dataclass(slots=True)
class Session:
    steps: deque[Step] = field(default_factory=lambda: deque(maxlen=MAX_CALLS))
    turn_steps: list[Step] = field(default_factory=list)
    whole: bool = True  # not, if what the session did earlier is lost
    asked: str | None = ""  # the owner's message that began this turn; None if it is lost
    question: str = ""  # the reply that it answered
    said: str = ""
    reply: str = ""
    held_messages: int = 0
    critiques: int = 0
    reminded: set[str] = field(default_factory=set)
    stopped: Stop | None = None  # the last call of this turn that a gate stopped
    agreed_to: Stop | None = None  # a stop that the owner answered with a yes

    def did(self, tool: str, args: dict[str, Any], project: str | None = None, outcome: Outcome = "unreported") -> Step:
        step = Step(tool, shorten(args), project, outcome)
        self.steps.append(step)
        self.turn_steps = [*self.turn_steps[1 - MAX_TURN_CALLS :], step]
        return step

    def ended(self, tool: str, args: dict[str, Any], *, ok: bool) -> int | None:
        """Notes it on the latest such call that has no result. Returns how far back that is."""
        for back, step in enumerate(reversed(self.steps)):
            if step.outcome in ("unreported", "awaited") and is_same_call(step.tool, step.args, tool, args):
                step.outcome = "ok" if ok else "failed"
                return back
        return None

    def replied(self, text: str) -> None:
        self.reply = clip_middle(text, 16_000)

    def new_turn(self, asked: str | None = "") -> None:
        self.asked, self.question = asked and clip_middle(asked, 16_000), (self.reply or self.said)[-600:]
        self.agreed_to, self.stopped = self.stopped if asked and is_a_yes(asked) else None, None
        self.go_on()

    def go_on(self) -> None:
        self.turn_steps, self.said, self.reply, self.held_messages, self.critiques = [], "", "", 0, 0


def is_same_call(tool: str, args: dict[str, Any], other_tool: str, other: dict[str, Any]) -> bool:
    if tool == other_tool == "shell":
        return bool(shorten(args.get("command")) == shorten(other.get("command")))
    return tool == other_tool and shorten(args) == shorten(other)


def shorten(value: Any, depth: int = 0) -> Any:
    if isinstance(value, str):
        return clip(value, _MAX_STRING)
    if isinstance(value, dict):
        return {key: shorten(item, depth + 1) for key, item in list(value.items())[:50]} if depth < 6 else {}
    if isinstance(value, list):
        return [shorten(item, depth + 1) for item in value[:50]] if depth < 6 else []
    return value
