"""A lesson, and what the block needs of it."""

from typing import Literal

from reflection_guard.records.base import Moment, Record
from reflection_guard.records.exchanges import Category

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
    """Work that the critic found to break a lesson."""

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
    """A breach that the critic found in a past turn. It caught nothing, so it is kept apart from the live ones."""

    id: str  # the digest of the work and the lesson
    time: Moment  # when it was found
    lesson_id: str
    quote: str
    place: str = ""
    why: str = ""
