"""A session holds what it has done and been told lately. Gates, the block and the critic all read this one type."""

import hashlib
import json
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from reflection_guard.gates.asking import is_a_yes
from reflection_guard.records import Breach, Speaker, Stop
from reflection_guard.text.clean import clip, clip_middle
from reflection_guard.text.redact import tail

if TYPE_CHECKING:
    from concurrent.futures import Future

MAX_CALLS = 200
MAX_TURN_CALLS = 20
MAX_TEXT = 16_000
LONGEST_QUESTION = 600
_MAX_STRING = 4500
_MOST_WORK_STEPS = 400
_MOST_WORK = 600_000  # characters
_MOST_REMARKS = 16
_MOST_OUTPUTS = 30

# "unreported": the host doesn't say how calls end. "awaited": it does, and has not for this one.
Outcome = Literal["unreported", "awaited", "ok", "failed"]


@dataclass(slots=True)
class Step:
    """A step is a call that was let through."""

    tool: str
    args: dict[str, Any]  # shortened
    project: str | None
    outcome: Outcome = "unreported"
    # For each `after` or `since` clause that has looked at it: which of its acts match.
    matches: dict[object, Any] | None = None


class WorkStep(NamedTuple):
    """This is a step in full, for the critic."""

    step: Step
    args: dict[str, Any]
    before: dict[str, str]  # what each file that it overwrites held


@dataclass(slots=True)
class Work:
    """Work is what the critic has not read yet. It lives in memory only, and is bounded however long a turn runs."""

    steps: list[WorkStep] = field(default_factory=list)
    size: int = 0
    dropped: int = 0
    shortened: int = 0

    def add(self, step: Step, args: dict[str, Any], before: dict[str, str]) -> None:
        size = _size(args) + _size(before)
        if len(self.steps) >= _MOST_WORK_STEPS or self.size + _size(step.args) > _MOST_WORK:
            self.dropped += 1
            return
        if self.size + size > _MOST_WORK // 2 and size > _MAX_STRING:
            args = step.args
            before = {}
            size = _size(args)
        self.size += size
        self.shortened += _was_cut(args)
        self.steps.append(WorkStep(step, args, before))

    def take(self) -> "Work":
        """Hand the steps over, and start afresh."""
        taken = replace(self)
        self.steps = []
        self.size = 0
        self.dropped = 0
        self.shortened = 0
        return taken

    def take_back(self, step: Step) -> bool:
        """Remove the step if it is the last and was added shortened, so that it can be added whole."""
        is_there = bool(self.steps) and self.steps[-1].step is step and _was_cut(self.steps[-1].args)
        if is_there:
            self.size -= _size(self.steps.pop().args)
            self.shortened -= 1
        return is_there


class Remark(NamedTuple):
    speaker: Speaker | Literal["assistant"]
    text: str


class Output(NamedTuple):
    """An output is what a tool returned."""

    tool: str
    args: dict[str, Any]
    project: str | None
    text: str


@dataclass(slots=True)
class Session:
    key: str = ""
    whole: bool = True  # not, if what the session did earlier is lost
    steps: deque[Step] = field(default_factory=lambda: deque(maxlen=MAX_CALLS))
    reminded: set[str] = field(default_factory=set)
    seen: frozenset[str] | None = None  # the lessons that are in its context; None until it has had them all
    listed_at: float = field(default_factory=time.monotonic)

    # The present turn
    turn_id: str | None = None
    speaker: Speaker = "owner"
    group: bool = False  # others read it
    folder: str | None = None
    asked: str | None = ""  # the owner's message that began it; None if it is lost
    question: str = ""  # the reply that the message answered
    turn_steps: list[Step] = field(default_factory=list)
    said: str = ""
    reply: str = ""
    held_messages: int = 0
    stopped: Stop | None = None  # the last call that a gate stopped
    agreed_to: Stop | None = None  # a stop that the owner answered with a yes
    may_notice: bool = False  # it can still take a line for the owner
    paused: bool = False  # it began in a paused project

    # What only the critic reads. None of it is ever written to disk.
    work: Work | None = None
    remarks: deque[Remark] = field(default_factory=lambda: deque(maxlen=_MOST_REMARKS))
    outputs: deque[Output] = field(default_factory=lambda: deque(maxlen=_MOST_OUTPUTS))
    delegated: bool = False  # it is a sub-agent's, and shares its parent's work
    criticised: str | None = None  # the last reply that the critic was given
    sent_back: set[str] = field(default_factory=set)  # "plan" and "reply", each of which is sent back once in a turn
    verdicts: "list[Future[list[Breach]]]" = field(default_factory=list)  # late ones, for the next turn
    unheeded: list[Breach] = field(default_factory=list)  # sent back, with no sign yet that the host passed them on
    told: list[Breach] = field(default_factory=list)  # the assistant knows of them, and may be mending them

    # Its journal, as this process last left it
    journal: str = ""
    journal_inode: int = 0
    journal_size: int = 0
    journaled: dict[str, Any] = field(default_factory=dict)

    def did(self, tool: str, args: dict[str, Any], project: str | None = None, outcome: Outcome = "unreported") -> Step:
        step = Step(tool, shorten(args), project, outcome)
        self.steps.append(step)
        self.turn_steps = [*self.turn_steps[1 - MAX_TURN_CALLS :], step]
        return step

    def ended(self, tool: str, args: dict[str, Any], *, ok: bool) -> int | None:
        """Note the result on the latest such call that has none, and return how far back that is."""
        for back, step in enumerate(reversed(self.steps)):
            if step.outcome in ("unreported", "awaited") and is_same_call(step.tool, step.args, tool, args):
                step.outcome = "ok" if ok else "failed"
                return back
        return None

    def replied(self, text: str) -> None:
        self.reply = clip_middle(text, MAX_TEXT)

    def new_turn(self, asked: str | None = "") -> None:
        self.asked = asked and clip_middle(asked, MAX_TEXT)
        self.question = tail(self.reply or self.said, LONGEST_QUESTION)
        self.agreed_to = self.stopped if self.stopped and asked and is_a_yes(asked) else None
        self.stopped = None
        if self.speaker == "stranger" or self.paused:  # else it waits: the owner may type while the assistant works
            self.work = self.work and Work()
        self.go_on()

    def go_on(self) -> None:
        """Begin a turn that carries on the work which the owner last asked for."""
        self.turn_steps = []
        self.said = ""
        self.reply = ""
        self.held_messages = 0
        self.criticised = None
        self.sent_back = set()

    def was_shown_all(self, lessons: frozenset[str]) -> None:
        self.seen = lessons
        self.listed_at = time.monotonic()

    def change_texts(self, change: Callable[[Any], Any]) -> None:
        """Put all that it holds of anyone's words and calls through `change`, which takes text or JSON."""
        for step in (*self.steps, *self.turn_steps):
            step.args = change(step.args)
            step.project = change(step.project)
            step.matches = None
        for name in ("asked", "question", "said", "reply", "folder", "criticised"):
            setattr(self, name, change(getattr(self, name)))
        for stop in filter(None, (self.stopped, self.agreed_to)):
            stop.args = change(stop.args)
        if self.work:
            self.work.steps = [WorkStep(step, change(args), change(before)) for step, args, before in self.work.steps]
        self.remarks = deque((Remark(who, change(text)) for who, text in self.remarks), _MOST_REMARKS)
        self.outputs = deque((Output(*change([*output])) for output in self.outputs), _MOST_OUTPUTS)
        self.verdicts = []
        self.unheeded = []
        self.told = []
        self.journaled = change(self.journaled)


def is_same_call(tool: str, args: dict[str, Any], other_tool: str, other: dict[str, Any]) -> bool:
    if tool == other_tool == "shell":
        return bool(shorten(args.get("command")) == shorten(other.get("command")))
    return tool == other_tool and shorten(args) == shorten(other)


def call_digest(tool: str, args: dict[str, Any]) -> str:
    """Return what tells a call from any other, so that an exception can be for that call alone."""
    telling = [args.get("command"), args.get("cwd")] if tool == "shell" else args
    text = json.dumps([tool, telling], sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def shorten(value: Any, depth: int = 0) -> Any:
    if isinstance(value, str):
        return clip(value, _MAX_STRING)
    if isinstance(value, dict):
        return {key: shorten(item, depth + 1) for key, item in list(value.items())[:50]} if depth < 6 else {}
    if isinstance(value, list):
        return [shorten(item, depth + 1) for item in value[:50]] if depth < 6 else []
    return value


def _size(args: dict[str, Any]) -> int:
    return sum(len(value if isinstance(value, str) else str(value)) for value in args.values())


def _was_cut(args: dict[str, Any]) -> bool:
    return any(isinstance(value, str) and len(value) > 1000 and value.endswith("…") for value in args.values())
