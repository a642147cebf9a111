"""These records hold proposals, gates, and the calls that they are tried on."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, PlainSerializer

from reflection_guard.records.base import Moment, Record
from reflection_guard.records.calls import Speaker
from reflection_guard.text.redact import redact_args, redact_ends

TURN_MARK = "(turn)"  # stands among the stored calls where a new turn began
_FEWEST_FOR_A_SHARE = 20
Mode = Literal["enforce", "shadow", "off"]


class Case(Record):
    """A case is an example in full: a tool call or a reply, with what came before it."""

    model_config = ConfigDict(extra="forbid")

    tool: str | None = None
    args: dict[str, Any] = {}
    command: str | None = None
    text: str | None = None
    said: str | None = None
    asked: str | None = None  # the owner's message in this turn
    question: str | None = None  # the assistant's reply before that message
    branch: str | None = None  # the one that is checked out
    time: str | None = None  # the local time, for the critic
    ok: bool | None = None  # of an earlier call: how it ended, if the host said
    output: str | None = None  # of an earlier call: what it returned
    before: "list[str | Case]" = []

    def plain(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)


def _plain_example(example: str | Case) -> Any:
    return example if isinstance(example, str) else example.plain()


Example = Annotated[str | Case, PlainSerializer(_plain_example)]
ProposalState = Literal["pending", "approved", "building", "built", "failed", "rejected", "closed", "undone"]


class Replay(Record):
    """A replay is what a gate would have done to recent real calls. For a change, only new verdicts are counted."""

    of_replies: bool = False
    total: int = 0
    comparable: int = 0  # of the tools that the gate is about
    stopped: int = 0
    stops: list[Example] = []  # the latest few of those
    allowed: int = 0  # they were stopped before
    allows: list[Example] = []
    critic_calls_per_day: float = 0
    to_the_critic: list[Example] = []
    unknown: list[str] = []  # what the gate turns on that no stored call has

    def too_much(self, share: float) -> bool:
        is_telling = self.comparable >= _FEWEST_FOR_A_SHARE and not self.unknown
        return is_telling and self.stopped > share * self.comparable


class Proposal(Record):
    id: str
    lesson_id: str | None = None
    lesson: str
    kind: Literal["create", "widen", "narrow", "change", "retire", "exempt"] = "create"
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
    name: str = ""  # a few words for its gate, if a model gave them
    critic: str = ""  # the statement that the critic is to judge, if the gate is to ask it
    sends_to: str = ""  # who is then sent the call, and what tools returned
    replay: Replay | None = None  # None until there is a draft that passes the examples


class StoredGate(Record):
    """This is a gate in the form that a person approved. Its id is its name."""

    id: str
    source: str
    mode: Mode = "enforce"
    project: str | None = None
    lesson_id: str | None = None
    proposal: str | None = None
    time: Moment
    except_in: list[str] = []
    reminds: bool = False  # it only reminds, so its lesson is still shown
    ends: Moment | None = None  # when its lesson does


class Call(Record):
    """A tool call, or a reply under the tool name "reply", is kept for a while to replay gates over."""

    time: Moment
    session: str
    project: str | None = None
    tool: str
    args: dict[str, Any]
    said: str = ""
    stopped: bool = False

    def redacted(self) -> Self:
        return self.but(args=redact_args(self.args), said=redact_ends(self.said, 1500))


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
    call: str = ""  # its digest
    project: str | None = None
    speaker: Speaker = "owner"
    unasked: bool = False  # it was a question that nobody could be asked
