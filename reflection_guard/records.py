"""The nouns: what comes in, what is stored, and what is answered."""

import json
import re
from enum import StrEnum
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    StrictBool,
    ValidationError,
    model_validator,
)

from reflection_guard.errors import GuardError, TooLarge, explain
from reflection_guard.text.clean import MAX_NESTING, storable_json
from reflection_guard.text.dates import iso, parse_time

MAX_BODY = 32 * 1024 * 1024
TURN_MARK = "(turn)"  # stands among the stored calls where a new turn began


class Category(StrEnum):
    PROCESS_VIOLATION = "PROCESS_VIOLATION"
    FACTUAL_ERROR = "FACTUAL_ERROR"
    STYLE_VIOLATION = "STYLE_VIOLATION"
    ASSUMPTION_WRONG = "ASSUMPTION_WRONG"
    RULE_REPEATED = "RULE_REPEATED"
    SCOPE_DRIFT = "SCOPE_DRIFT"


def as_constant(value: object) -> object:
    """ "Not correction" and "style-violation" as NOT_CORRECTION and STYLE_VIOLATION."""
    return re.sub(r"[\s-]+", "_", value.strip()).upper() if isinstance(value, str) else value


def in_lower_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _label(value: object) -> object:
    return "OK" if as_constant(value) == "NOT_CORRECTION" else as_constant(value)


def _category(value: object) -> object:
    return None if as_constant(value) in ("", "NONE", "NULL", "OK", "N/A") else as_constant(value)


def _name(value: object) -> object:
    return str(value) if isinstance(value, int) and not isinstance(value, bool) else value


Moment = Annotated[float, BeforeValidator(parse_time), PlainSerializer(iso, when_used="json")]
Label = Annotated[Literal["CORRECTION", "OK"], BeforeValidator(_label)]
MaybeCategory = Annotated[Category | None, BeforeValidator(_category)]
Name = Annotated[str, Field(max_length=2000), BeforeValidator(_name)]
Mode = Literal["enforce", "shadow", "off"]


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


M = TypeVar("M", bound=BaseModel)


def parse(shape: type[M], value: Any) -> M:
    """Read JSON bytes or decoded JSON into a record, or say which field is at fault."""
    try:
        if isinstance(value, bytes):
            if b"\\u0000" not in value:
                try:
                    return shape.model_validate_json(value)
                except ValidationError:
                    pass  # the slower way below takes lone surrogates, and names any real fault
            value = load_json(value.decode("utf-8-sig", "replace"))
        if not isinstance(value, dict):
            raise GuardError("expected a JSON object")
        return shape.model_validate(storable_json(value))
    except ValidationError as error:
        raise GuardError(explain(error)) from error


def load_json(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except RecursionError as error:
        raise TooLarge(f"nested more than {MAX_NESTING} levels deep") from error
    except ValueError as error:
        raise GuardError(f"not valid JSON: {getattr(error, 'msg', error)}") from error


def in_scope(scope: str | None, project: str | None) -> bool:
    """No scope means everywhere. A project that is a folder includes the folders inside it."""
    if not scope:
        return True
    return project is not None and (project == scope or project.startswith(scope.rstrip("/") + "/"))


# The three calls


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


class ToolRequest(Record):
    session: Name
    tool: Name
    args: dict[str, Any]
    said: str | None = None
    project: Name | None = None

    @model_validator(mode="after")
    def _a_shell_call_has_a_command(self) -> Self:
        if self.tool == "shell" and not isinstance(self.args.get("command"), str | list):
            raise ValueError("args.command: a shell call needs its command, as text")
        return self


class ReplyRequest(Record):
    session: Name
    text: str
    attempt: int | None = Field(default=None, ge=0)
    project: Name | None = None
    host: Name = ""


class ToolAnswer(Record):
    action: Literal["allow", "block", "ask"] = "allow"
    reason: str = ""
    gate: str | None = None


class ReplyAnswer(Record):
    action: Literal["allow", "rewrite", "revise"] = "allow"
    text: str = ""
    reason: str = ""
    gate: str | None = None


# Learning


class Exchange(Record):
    """What the assistant said and did, and the owner's next message."""

    id: Name = ""
    session: Name = ""
    time: Moment = 0.0
    project: Name | None = None
    user: str
    assistant: str = ""
    tools: list[ToolCall] = []
    asked: str = ""  # the owner's message before, which the assistant was answering
    host: Name = ""  # where it happened live, which decides whose model may see it


Reach = Literal["project", "everywhere"]


class Teaching(Record):
    """A lesson as a judge draws it from one exchange."""

    text: str
    sure: bool = True  # if not, it is a candidate
    standing: bool = False  # the owner gave it as a rule
    chance: float = 1.0  # that it is a lesson, to put the best candidates first
    reach: Reach | None = None  # None if the judge can't tell
    repeats: str | None = None  # the id of the lesson that says the same
    reverses: str | None = None  # the id of the lesson that says the opposite


class Verdict(Record):
    label: Label
    category: MaybeCategory = None
    confidence: float = Field(ge=0, le=1)
    reasoning: str = ""
    context: str = ""
    teachings: list[Teaching] = []
    withdraws: list[str] = []
    judge: str = ""

    @property
    def lessons(self) -> list[str]:
        return [teaching.text for teaching in self.teachings if teaching.sure]

    @property
    def candidates(self) -> list[str]:
        return [teaching.text for teaching in self.teachings if not teaching.sure]


class Correction(Record):
    """An exchange that is kept: a correction, or with the label OK, one that gave a lesson all the same."""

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

    def as_exchange(self) -> Exchange:
        kept = self.model_dump(include={"time", "session", "project", "user", "assistant", "tools", "host"})
        return Exchange(id=self.exchange, **kept)


LOCAL_JUDGES = ("local", "cues")  # "cues" is in what 0.1.0 stored
LessonState = Literal["active", "candidate", "merged", "superseded", "withdrawn", "contradicted", "invalidated"]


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
    vouched_by: Literal["", "local", "model", "owner"] = ""  # empty in what 0.1.0 stored
    chance: float = 1.0  # of a candidate: that it is a lesson
    exception_to: list[str] = []  # wider lessons that give way to this one, in its project


class HotLesson(Record):
    lesson: str
    text: str
    category: Category
    count: int
    last_seen: Moment
    pinned: bool = False
    project: str | None = None
    enforced_in: list[str] = []
    except_in: list[str] = []


# Gates


class Case(Record):
    """An example in full: a tool call or a reply, with what came before it."""

    model_config = ConfigDict(extra="forbid")

    tool: str | None = None
    args: dict[str, Any] = {}
    command: str | None = None
    text: str | None = None
    said: str | None = None
    before: "list[str | Case]" = []

    def plain(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)


def _plain_example(example: str | Case) -> Any:
    return example if isinstance(example, str) else example.plain()


Example = Annotated[str | Case, PlainSerializer(_plain_example)]
ProposalState = Literal["pending", "approved", "building", "built", "failed", "rejected", "closed", "undone"]


class Proposal(Record):
    id: str
    lesson_id: str | None = None
    lesson: str
    kind: Literal["create", "widen", "narrow", "retire", "exempt"] = "create"
    state: ProposalState = "pending"
    time: Moment
    quote: str = ""
    plan: str
    on: str = "shell"
    action: str = "block"
    stop: list[Example] = []
    allow: list[Example] = []
    project: str | None = None
    draft: str = ""
    mode: Mode = "enforce"
    gate: str | None = None
    previous: str = ""
    decided_by: str = ""
    decided_at_count: int = 0
    starts: int = 0
    builder: str = ""
    result: str = ""


class StoredGate(Record):
    """A gate in the form that a person approved. Its id is its name."""

    id: str
    source: str
    mode: Mode = "enforce"
    project: str | None = None
    lesson_id: str | None = None
    proposal: str | None = None
    time: Moment
    except_in: list[str] = []


class Call(Record):
    """A tool call, or a reply under the tool name "reply", kept for a while to replay gates over."""

    time: Moment
    session: str
    project: str | None = None
    tool: str
    args: dict[str, Any]
    said: str = ""
    stopped: bool = False


class Firing(Record):
    id: str
    time: Moment
    gate: str
    session: str = ""
    action: str
    shadow: bool = False
    subject: str = ""
    tool: str = ""
    overridden: bool = False


# The record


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


class Change(Record):
    """One record before and after a review was applied. None means that it did not exist."""

    kind: str
    id: str
    before: dict[str, Any] | None
    after: dict[str, Any] | None


class Review(Record):
    id: str
    time: Moment
    state: Literal["open", "applied", "undone", "cancelled", "archived"] = "open"
    findings: list[Finding] = []
    snapshot: list[Change] = []
