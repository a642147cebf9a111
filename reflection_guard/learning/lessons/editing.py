"""These are the changes that can happen to a lesson: by the owner's hand, by a rival lesson, or by its end date."""

import re
from datetime import date, datetime, time, timedelta
from typing import Literal, NamedTuple

from reflection_guard.errors import GuardError
from reflection_guard.records import Category, Correction, Lesson, LessonState, Proposal, StoredGate, in_scope
from reflection_guard.store.store import Store
from reflection_guard.text.clean import MAX_LESSON, lesson_line
from reflection_guard.text.redact import redact

LEARNER = "learner"  # who acts, when no person does
UNDECIDED = ("pending", "failed")
OPEN = ("active", "candidate")
_UNTIL = re.compile(r"\buntil (?P<day>[\w ,.-]{4,40}?)[.!]*\s*\Z", re.IGNORECASE)
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_DAY_AND_MONTH = re.compile(r"\d.*[a-z]{3}|[a-z]{3}.*\d", re.IGNORECASE)  # numbers alone may be a version


def _line(text: str) -> str:
    text = " ".join(redact(text).split())
    if len(text) > MAX_LESSON:
        raise GuardError(f"A lesson holds up to {MAX_LESSON} characters, and this has {len(text):,}. Split it in two.")
    if not lesson_line(text):
        raise GuardError("A lesson needs some text.")
    return lesson_line(text)


def save(store: Store, lesson: Lesson, what: str, who: str, why: str = "") -> Lesson:
    """Store a lesson whose end may have changed. Its gates end with it."""
    for gate in store.gates.where(lesson_id=lesson.id):
        if gate.ends != lesson.ends and lesson.state == "active":
            store.save(gate.but(ends=lesson.ends), "dated", who, f"It ends with {lesson.id}.")
    return store.save(lesson, what, who, why)


def active(store: Store, key: str) -> Lesson:
    lesson = store.lessons.need(key)
    if lesson.state == "candidate":
        raise GuardError(f"{lesson.id} is only a candidate. `lessons keep {lesson.id}` makes it a lesson.")
    if lesson.state != "active":
        raise GuardError(f"{lesson.id} is {lesson.state}. `lessons revalidate {lesson.id}` brings it back.")
    return lesson


def add(store: Store, text: str, category: Category, who: str, project: str | None = None, why: str = "") -> Lesson:
    with store.transaction():
        now = store.now()
        lesson = Lesson(
            id=store.lessons.next_id(),
            text=_line(text),
            category=category,
            project=store.projects.of(project),
            first_seen=now,
            last_seen=now,
            standing=True,
            vouched_by="owner",
            ends=end_in(text, now),
        )
        return store.save(lesson, "added", who, why)


def reword(store: Store, key: str, text: str, who: str, why: str = "") -> Lesson:
    with store.transaction():
        lesson = store.lessons.need(key)
        aliases = list(dict.fromkeys([*lesson.aliases, lesson.text]))
        close_proposals(store, lesson.id, who, "Its lesson was reworded.")
        ends = end_in(text, store.now()) or (lesson.ends if "until" in text.lower() else None)
        reworded = lesson.but(text=_line(text), aliases=aliases, triaged_at_count=0, vouched_by="owner", ends=ends)
        if lesson.state == "candidate":
            reworded = reworded.but(state="active", standing=True, last_seen=store.now())
        return save(store, reworded, "reworded", who, why)


def pin(store: Store, key: str, who: str, why: str = "", *, pinned: bool = True) -> Lesson:
    with store.transaction():
        lesson = active(store, key)
        shown = lesson.but(pinned=pinned, count=max(lesson.count, int(pinned)))  # an unbroken rule counts 0
        return store.save(shown, "pinned" if pinned else "unpinned", who, why)


def rescope(store: Store, key: str, project: str | None, who: str, why: str = "") -> Lesson:
    """Move the lesson, and its undecided proposals. A live gate keeps the scope that it was approved with."""
    with store.transaction():
        lesson = store.lessons.need(key)
        project = store.projects.of(project)
        for proposal in store.proposals.where(lesson_id=lesson.id):
            if proposal.state in UNDECIDED and proposal.kind != "exempt":
                store.save(proposal.but(project=project), "rescoped", who, why)
        return store.save(lesson.but(project=project), "rescoped", who, why)


def merge(store: Store, keep: str, other: str, who: str, why: str = "") -> Lesson:
    with store.transaction():
        kept = active(store, keep)
        gone = active(store, other)
        if kept.id == gone.id:
            raise GuardError("A lesson can't be merged into itself.")
        shared = 0
        for correction in store.evidence(gone.id):
            shared += kept.id in correction.lessons
            _relink(store, correction, gone.id, kept.id, who)
        for gate in store.gates.where(lesson_id=gone.id):
            store.save(gate.but(lesson_id=kept.id), "moved", who, f"{gone.id} was merged into {kept.id}.")
        close_proposals(store, gone.id, who, f"Its lesson was merged into {kept.id}.")
        store.save(gone.but(state="merged", replaced_by=kept.id, count=0), "merged", who, why)
        merged = kept.but(
            count=kept.count + gone.count - shared,
            first_seen=min(kept.first_seen, gone.first_seen),
            last_seen=max(kept.last_seen, gone.last_seen),
            pinned=kept.pinned or gone.pinned,
            standing=kept.standing or gone.standing,
            vouched_by="owner",
            project=kept.project if kept.project == gone.project else None,
            ends=kept.ends and gone.ends and max(kept.ends, gone.ends),
        )
        return save(store, merged, "absorbed", who, why or f"{gone.id} said the same.")


def split(store: Store, key: str, text: str, corrections: list[str], who: str, why: str = "") -> Lesson:
    """Make a new lesson that takes the named corrections from the old one."""
    with store.transaction():
        old = active(store, key)
        moved = list({c.id: c for c in map(store.corrections.need, corrections)}.values())
        strangers = [c.id for c in moved if old.id not in c.lessons or c.dismissed]
        if strangers:
            raise GuardError(f"{strangers[0]} doesn't count toward {old.id}. `why {old.id}` lists those that do.")
        new = add(store, text, old.category, who, old.project, why or f"Split from {old.id}.")
        for correction in moved:
            _relink(store, correction, old.id, new.id, who)
        store.save(_recounted(store, old, max(1, old.count - len(moved))), "split", who, why)
        return store.save(_recounted(store, new, max(1, len(moved))), "counted", who)


def retire(store: Store, key: str, state: LessonState, who: str, why: str = "", by: str | None = None) -> Lesson:
    """Take the lesson out of the block. Its gates stay live until a person approves the proposal to retire them."""
    with store.transaction():
        lesson = store.lessons.need(key)
        successor = active(store, by) if by else None
        if successor and successor.id == lesson.id:
            raise GuardError("A lesson can't take its own place.")
        close_proposals(store, lesson.id, who, f"Its lesson is {state}.")
        for gate in store.gates.where(lesson_id=lesson.id):
            if gate.mode != "off":
                newer = f" The newer word is: {successor.text}" if successor else ""
                plan = f"Switch off the gate {gate.id}: its lesson is {state}.{newer}"
                store.save(_proposal(store, "retire", lesson, gate, plan), "raised", who, f"{lesson.id} is {state}.")
        for gate in (gate for wide in lesson.exception_to for gate in store.gates.where(lesson_id=wide)):
            rest = [project for project in gate.except_in if project != lesson.project]
            store.save(gate.but(except_in=rest), "holds again", who, f"The exception {lesson.id} is {state}.")
        retired = lesson.but(state=state, replaced_by=successor and successor.id, exception_to=[])
        retired = retired.but(challenged="", challenger=None)
        return store.save(retired, state, who, why)


def restore_losers(store: Store, winner: str, who: str) -> None:
    """Bring back the lessons that gave way to one which has ended, or was a mistake."""
    for loser in store.lessons.where(replaced_by=winner, state="contradicted"):
        close_proposals(store, loser.id, who, "Its lesson holds again.", only="retire")
        store.save(loser.but(state="active", replaced_by=None), "restored", who, f"{winner} no longer holds.")


def end_due(store: Store) -> None:
    """Record each end that has come. The block and the gates go by the clock, and don't wait for this."""
    now = store.now()
    for lesson in list(store.lessons.select("WHERE ends <= ? AND state IN ('active', 'candidate')", now)):
        with store.transaction():
            for gate in store.gates.where(lesson_id=lesson.id):
                store.save(gate.but(mode="off", ends=None), "set to off", LEARNER, f"{lesson.id} has ended.")
            retire(store, lesson.id, "ended", LEARNER, "Its last day is over.")
            restore_losers(store, lesson.id, LEARNER)
    # The gate of a withdrawn lesson outlives it, but not its end.
    for gate in list(store.gates.select("WHERE ends <= ?", now)):
        store.save(gate.but(mode="off", ends=None), "set to off", LEARNER, "Its last day is over.")


def renewed(store: Store, lesson: Lesson, who: str) -> Lesson:
    """Return the lesson as one that the owner has just vouched for, and close any proposal to retire its gate."""
    close_proposals(store, lesson.id, who, "Its lesson holds again.", only="retire")
    return lesson.but(
        state="active",
        count=max(1, lesson.count),
        last_seen=store.now(),
        vouched_by="owner",
        replaced_by=None,
        challenged="",
        challenger=None,
        ends=lesson.ends if lesson.ends and lesson.ends > store.now() else None,
    )


def revalidate(store: Store, key: str, who: str, why: str = "") -> Lesson:
    with store.transaction():
        lesson = renewed(store, store.lessons.need(key), who)
        return save(store, lesson.but(promoted=False, triaged_at_count=0), "revalidated", who, why)


def dismiss(store: Store, key: str, who: str, why: str = "") -> list[Correction]:
    """Say that a verdict was wrong, by the id of its correction or of a lesson that it gave."""
    with store.transaction():
        if key.strip().upper().startswith("L"):
            return _dismiss_lesson(store, store.lessons.need(key), who, why)
        correction = store.corrections.need(key)
        if not correction.dismissed:
            store.save(correction.but(dismissed=True), "dismissed", who, why)
            for lesson in map(store.lessons.need, correction.lessons):
                reason = f"{correction.id} was dismissed."
                store.save(_recounted(store, lesson, max(0, lesson.count - 1)), "discounted", who, reason)
                if lesson.count <= 1 and not lesson.file:
                    retire(store, lesson.id, "invalidated", who, reason)
                    restore_losers(store, lesson.id, who)
        return [correction]


def _dismiss_lesson(store: Store, lesson: Lesson, who: str, why: str) -> list[Correction]:
    """A message that gave other lessons too still counts toward those."""
    corrections = store.evidence(lesson.id)
    for correction in corrections:
        others = [key for key in correction.lessons if key != lesson.id]
        if others:
            store.save(correction.but(lessons=others), "", who)
        else:
            dismiss(store, correction.id, who, why)
    if store.lessons.need(lesson.id).state != "invalidated":
        retire(store, lesson.id, "invalidated", who, why or "Dismissed.")
        restore_losers(store, lesson.id, who)
    return corrections


def close_proposals(store: Store, lesson: str, who: str, why: str, only: str | None = None) -> None:
    for proposal in store.proposals.where(lesson_id=lesson):
        if proposal.state in UNDECIDED and only in (None, proposal.kind):
            store.save(proposal.but(state="closed", result=why), "closed", who, why)


def _proposal(store: Store, kind: Literal["retire", "exempt"], lesson: Lesson, gate: StoredGate, plan: str) -> Proposal:
    return Proposal(
        id=store.proposals.next_id(),
        lesson_id=lesson.id,
        lesson=lesson.text,
        kind=kind,
        time=store.now(),
        plan=plan,
        gate=gate.id,
        project=gate.project if kind == "retire" else lesson.project,
    )


def _relink(store: Store, correction: Correction, old: str, new: str, who: str) -> None:
    lessons = list(dict.fromkeys(new if lesson == old else lesson for lesson in correction.lessons))
    store.save(correction.but(lessons=lessons), "", who)


def _recounted(store: Store, lesson: Lesson, count: int) -> Lesson:
    times = [correction.time for correction in store.evidence(lesson.id)]
    return lesson.but(count=count, first_seen=min(times), last_seen=max(times)) if times else lesson.but(count=count)


# Two lessons that can't both be followed


class Rivalry(NamedTuple):
    winner: Lesson
    loser: Lesson
    is_an_exception: bool  # the loser gives way only in the winner's project


def rivalry(lesson: Lesson, rival: Lesson, said_in: str | None, now: float) -> Rivalry | None:
    """In one scope the newer word wins. A project's own lesson is an exception to a wider one."""
    covers_it = in_scope(lesson.project, rival.project)
    is_inside_it = in_scope(rival.project, lesson.project)
    if not covers_it:
        return Rivalry(lesson, rival, is_an_exception=True) if is_inside_it else None
    elsewhere = not in_scope(rival.project, said_in) and (said_in is not None or lesson.id in rival.exception_to)
    # History may be learnt out of order, so "newer" goes by when it was said.
    if lesson.said_at(now) >= rival.said_at(now) and (is_inside_it or not elsewhere):
        return Rivalry(lesson, rival, is_an_exception=False)
    return Rivalry(rival, lesson, is_an_exception=not is_inside_it)


def settle(store: Store, result: Rivalry, who: str) -> None:
    winner, loser, is_an_exception = result
    if is_an_exception:
        _make_an_exception(store, store.lessons.need(winner.id), loser, who)
    elif store.lessons.need(loser.id).state == "active":
        retire(store, loser.id, "contradicted", who, f"{winner.id} is the newer word.", winner.id)


def _make_an_exception(store: Store, narrow: Lesson, wide: Lesson, who: str) -> None:
    """The wider lesson's gates hold there too, until a person approves the proposal to exempt the project."""
    if wide.id in narrow.exception_to:
        return
    why = f"{wide.id} gives way to it in its project."
    store.save(narrow.but(exception_to=[*narrow.exception_to, wide.id]), "made an exception", who, why)
    for gate in store.gates.where(lesson_id=wide.id):
        if gate.mode != "off" and in_scope(gate.project, narrow.project):
            plan = f"Stop applying the gate {gate.id} in this project. It holds everywhere else as before."
            proposal = _proposal(store, "exempt", narrow, gate, plan)
            store.save(proposal, "raised", who, f"{narrow.id} is an exception to {wide.id}.")


# When a lesson ends, as in "Don't deploy until 10 January"


def end_of_day(day: str, said_at: float) -> float | None:
    """Return the local midnight that ends a day such as 2027-01-10, unless that is no day or was past already."""
    try:
        ends = datetime.combine(date.fromisoformat(day[:10]) + timedelta(days=1), time()).timestamp()
    except (ValueError, OverflowError):
        return None
    return ends if said_at < ends < datetime(4999, 1, 1).timestamp() else None


def end_in(text: str, said_at: float) -> float | None:
    """Return the end that a closing "until" and a plain date give. A date with no year is the next such day."""
    until = _UNTIL.search(text)
    if not until or not (_ISO_DAY.fullmatch(until["day"]) or _DAY_AND_MONTH.search(until["day"])):
        return None
    from dateutil import parser

    try:
        # Whatever the text leaves open differs between the two readings.
        one = parser.parse(until["day"], default=datetime(2000, 1, 1), ignoretz=True)
        other = parser.parse(until["day"], default=datetime(2004, 3, 2), ignoretz=True)
    except (parser.ParserError, ArithmeticError):
        return None
    if (one.month, one.day) != (other.month, other.day):
        return None
    this_year = date.fromtimestamp(said_at).year
    years = [one.year] if one.year == other.year else [this_year, this_year + 1]
    return next(filter(None, (end_of_day(f"{year}-{one:%m-%d}", said_at) for year in years)), None)
