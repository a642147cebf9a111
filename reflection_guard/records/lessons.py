"""These records lead from an exchange, through the verdict on it, to a lesson and its breaches."""

from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from reflection_guard.records.base import Moment, Name, Record, as_constant
from reflection_guard.records.calls import ToolCall
from reflection_guard.text.redact import redact_args, redact_ends

LOCAL_JUDGES = ("local", "cues")  # "cues" is in what 0.1.0 stored


class Category(StrEnum):
    PROCESS_VIOLATION = "PROCESS_VIOLATION"
    FACTUAL_ERROR = "FACTUAL_ERROR"
    STYLE_VIOLATION = "STYLE_VIOLATION"
    ASSUMPTION_WRONG = "ASSUMPTION_WRONG"
    RULE_REPEATED = "RULE_REPEATED"
    SCOPE_DRIFT = "SCOPE_DRIFT"


def _label(value: object) -> object:
    return "OK" if as_constant(value) == "NOT_CORRECTION" else as_constant(value)


def _category(value: object) -> object:
    return None if as_constant(value) in ("", "NONE", "NULL", "OK", "N/A") else as_constant(value)


Label = Annotated[Literal["CORRECTION", "OK"], BeforeValidator(_label)]
MaybeCategory = Annotated[Category | None, BeforeValidator(_category)]


class Stop(Record):
    """A stop is a call that a gate stopped."""

    gate: str
    tool: str
    args: dict[str, Any]
    branch: str | None = None


class Exchange(Record):
    """An exchange is what the assistant said and did, and the owner's next message."""

    id: Name = ""
    session: Name = ""
    time: Moment = 0.0
    project: Name | None = None
    user: str
    assistant: str = ""
    tools: list[ToolCall] = []
    asked: str = ""  # the owner's message before, which the assistant was answering
    stopped: Stop | None = None  # the last call of the turn that a gate stopped
    host: Name = ""  # where it happened live, which decides whose model may see it

    def redacted(self) -> Self:
        """Return it in the form that may be stored or sent."""
        return self.but(
            user=redact_ends(self.user, 16_000),
            asked=redact_ends(self.asked, 2000),
            stopped=self.stopped and self.stopped.but(args=redact_args(self.stopped.args)),
            assistant=redact_ends(self.assistant, 8000),
            tools=[ToolCall(tool=call.tool, args=redact_args(call.args)) for call in self.tools[-20:]],
        )


Reach = Literal["project", "everywhere"]


class Teaching(Record):
    """A teaching is a lesson as a judge draws it from one exchange."""

    text: str
    sure: bool = True  # if not, it is a candidate
    standing: bool = False  # the owner gave it as a rule
    chance: float = 1.0  # that it is a lesson, to put the best candidates first
    reach: Reach | None = None  # None if the judge can't tell
    repeats: str | None = None  # the id of the lesson that says the same
    reverses: str | None = None  # the id of the lesson that says the opposite
    ends: float | None = None


class Verdict(Record):
    label: Label
    category: MaybeCategory = None
    confidence: float = Field(ge=0, le=1)
    reasoning: str = ""
    context: str = ""
    teachings: list[Teaching] = []
    withdraws: list[str] = []
    quote: str = ""  # the owner's words that a model gave for what it teaches or withdraws
    unquoted: bool = False  # it gave none that are theirs, so that has been left out
    judge: str = ""

    @property
    def lessons(self) -> list[str]:
        return [teaching.text for teaching in self.teachings if teaching.sure]

    @property
    def candidates(self) -> list[str]:
        return [teaching.text for teaching in self.teachings if not teaching.sure]


class Correction(Record):
    """This exchange is kept: it is a correction, or with the label OK, one that gave a lesson all the same."""

    id: str
    exchange: str
    time: Moment
    session: str = ""
    project: str | None = None
    user: str
    assistant: str = ""
    tools: list[ToolCall] = []
    category: Category
    confidence: float
    reasoning: str = ""
    context: str = ""
    judge: str = ""
    lessons: list[str] = []
    mechanical: bool | None = None
    triage_reason: str = ""
    dismissed: bool = False
    label: Label = "CORRECTION"
    host: str = ""
    asked: str = ""

    @property
    def was_live(self) -> bool:
        return bool(self.host) or not self.exchange.startswith("file:")

    def as_exchange(self) -> Exchange:
        kept = self.model_dump(include={"time", "session", "project", "user", "assistant", "tools", "host", "asked"})
        return Exchange(id=self.exchange, **kept)


LessonState = Literal[
    "active", "candidate", "merged", "superseded", "withdrawn", "contradicted", "invalidated", "ended"
]


class Lesson(Record):
    id: str
    text: str
    category: Category
    count: int = 1
    state: LessonState = "active"
    project: str | None = None
    pinned: bool = False
    promoted: bool = False
    first_seen: Moment
    last_seen: Moment
    replaced_by: str | None = None
    mechanical: bool | None = None
    triage_reason: str = ""
    triaged_at_count: int = 0
    aliases: list[str] = []  # earlier wordings, which still count toward it
    standing: bool = False
    vouched_by: Literal["", "local", "model", "owner", "file"] = ""  # empty in what 0.1.0 stored
    chance: float = 1.0  # of a candidate: that it is a lesson
    exception_to: list[str] = []  # wider lessons that give way to this one, in its project
    # Of a rule that was adopted. Its count is 0 until it is broken, which keeps it out of the block.
    file: str = ""
    line: int = 0
    digest: str = ""  # of its words in that file, with the headings and lead-ins above them
    broken: int = 0  # how often a replay or the critic found it broken
    broken_in: int = 0  # sessions, each of which adds one to its count
    ends: Moment | None = None  # from then on neither it nor its gates hold
    challenged: str = ""  # the owner's words that seem to lift it. It holds until they keep or drop it
    challenger: str | None = None  # the lesson that those words gave, which would take its place
    twin: str | None = None  # the lesson that said the same in another project first

    @property
    def is_the_owners(self) -> bool:
        """The owner kept, pinned or wrote it, so it goes only if they confirm that."""
        reworded_in_an_earlier_release = bool(self.aliases) and not self.vouched_by
        return (
            self.vouched_by == "owner"
            or self.pinned
            or self.promoted
            or bool(self.file)
            or reworded_in_an_earlier_release
        )

    def said_at(self, now: float) -> float:
        """A time from a clock that ran ahead says nothing, so any later word wins over it."""
        return self.last_seen if self.last_seen <= now else 0


class HotLesson(Record):
    lesson: str
    text: str
    category: Category
    count: int
    last_seen: Moment
    pinned: bool = False
    project: str | None = None
    enforced_in: list[str] = []  # where a gate keeps it out of the top three. An empty name stands for everywhere
    except_in: list[str] = []
    standing: bool = False
    vetted: bool = True  # not, if only 0.1.0's local judge stands behind it
    ends: Moment | None = None

    def has_ended(self, now: float) -> bool:
        return self.ends is not None and self.ends <= now


# "doubtful": only recorded. "told": the assistant was told, and what came of it is not known.
BreachOutcome = Literal["doubtful", "told", "mended", "unmended", "disputed", "wrong"]


class Breach(Record):
    """A breach is work that the critic found to break a lesson."""

    id: str
    time: Moment
    session: str = ""
    project: str | None = None
    lesson_id: str
    lesson: str
    quote: str
    place: str = ""
    why: str = ""
    outcome: BreachOutcome


class ReplayedBreach(Record):
    """The critic found this breach in a past turn. It caught nothing, so it is kept apart from the live ones."""

    id: str  # the digest of the work and the lesson
    time: Moment  # when it was found
    lesson_id: str
    quote: str
    place: str = ""
    why: str = ""
