"""Breaches in the store: which lessons the critic holds work to, what a breach does to one, and how it is told."""

from collections import Counter
from collections.abc import Sequence

from reflection_guard.critic.turns import Objection
from reflection_guard.errors import GuardError
from reflection_guard.gates.answers import as_code
from reflection_guard.learning.lessons import vetting
from reflection_guard.records import CRITIC, Breach, BreachOutcome, Lesson, in_scope
from reflection_guard.store.store import Store
from reflection_guard.text.clean import clip, lesson_line

RESTS_AFTER = 3  # breaches that the owner marked as wrong
_MOST_LESSONS = 400
_MOST_TOLD = 3


def lessons_to_hold(store: Store, project: str | None) -> list[Lesson]:
    """Return every lesson and adopted rule of the project, gated or not, but for those that rest."""
    folder = store.projects.same_folder(project)
    narrower = [one for one in store.lessons_with_exceptions() if in_scope(one.project, folder)]
    giving_way = {wide for one in narrower for wide in one.exception_to}
    resting = resting_lessons(store)
    return [
        lesson
        for lesson in vetting.leading(store, folder, _MOST_LESSONS)
        if lesson.id not in giving_way and lesson.id not in resting and not (lesson.ends and lesson.ends <= store.now())
    ]


def resting_lessons(store: Store) -> set[str]:
    """A lesson rests in the wording that the critic kept misreading, so rewording it wakes it."""
    counts = Counter((one.lesson_id, one.lesson) for one in store.breaches.where(outcome="wrong"))
    misread = [pair for pair, count in counts.items() if count >= RESTS_AFTER]
    return {key for key, text in misread if (lesson := store.lessons.get(key)) and lesson.text == text}


def mistakes_about(store: Store, lessons: Sequence[Lesson]) -> list[Breach]:
    keys = {lesson.id for lesson in lessons}
    return [one for one in store.breaches.latest(50, outcome="wrong") if one.lesson_id in keys][-8:]


def record(store: Store, found: Sequence[Objection], session: str, project: str | None) -> list[Breach]:
    recorded = []
    with store.transaction():
        for objection in found:
            lesson = store.lessons.get(objection.lesson)
            if lesson:  # else it was forgotten while the critic read
                breach = Breach(
                    id=store.breaches.next_id(),
                    time=store.now(),
                    session=session,
                    project=project,
                    lesson_id=lesson.id,
                    lesson=lesson.text,
                    quote=objection.quote,
                    place=objection.place,
                    why=objection.why,
                    outcome="told" if objection.plain else "doubtful",
                )
                recorded.append(_save(store, breach, CRITIC))
                if objection.plain:
                    _count(store, breach, 1)
    return recorded


def set_outcome(store: Store, key: str, outcome: BreachOutcome) -> None:
    """What the owner has said of a breach stands."""
    with store.transaction():
        breach = store.breaches.get(key)
        if breach and breach.outcome == "told":
            _save(store, breach.but(outcome=outcome), CRITIC)


def uphold(store: Store, key: str, who: str) -> str:
    """The owner says that a doubtful breach is one."""
    with store.transaction():
        breach = store.breaches.need(key)
        if breach.outcome in ("doubtful", "wrong"):
            _count(store, _save(store, breach.but(outcome="unmended"), who), 1)
    return f"{breach.id} counts as a breach of {breach.lesson_id}."


def mark_wrong(store: Store, key: str | None, who: str, *, session: str | None = None) -> str:
    """With no key, it is the last breach that the owner was told of, in this session if it had one."""
    with store.transaction():
        breach = store.breaches.need(key) if key else last_told(store, session)
        if not breach:
            raise GuardError("The critic has found no breach lately.")
        if breach.outcome not in ("doubtful", "wrong"):
            _count(store, breach, -1)
        _save(store, breach.but(outcome="wrong"), who)
        rests = breach.lesson_id in resting_lessons(store)
    line = f"{breach.id} is marked as wrong, and the critic is shown it from now on."
    if rests:
        line += (
            f" It has misread {breach.lesson_id} {RESTS_AFTER} times, so it now rests that lesson."
            " The assistant is still shown it. Reword the lesson to have it checked again."
        )
    return line


def last_told(store: Store, session: str | None = None) -> Breach | None:
    told = [one for one in store.breaches.latest(50) if one.outcome not in ("doubtful", "wrong")]
    return next(reversed([one for one in told if one.session == session] or told), None)


def _save(store: Store, breach: Breach, who: str) -> Breach:
    store.breaches.put(breach)
    store.note("breach", breach.id, breach.outcome, who, f"Of {breach.lesson_id}.", {})
    return breach


def _count(store: Store, breach: Breach, change: int) -> None:
    """A breach keeps its lesson hot, and brings an adopted rule into the block. It is no correction of the owner's."""
    lesson = store.lessons.get(breach.lesson_id)
    if not lesson:
        return
    lesson = lesson.but(broken=max(0, lesson.broken + change))
    if change > 0:
        lesson = lesson.but(last_seen=store.now(), count=max(1, lesson.count))
    elif lesson.file and not lesson.broken and not store.evidence(lesson.id, 1):
        lesson = lesson.but(count=0)
    store.save(lesson, "broken" if change > 0 else "not broken", CRITIC, breach.id)


def for_the_assistant(found: Sequence[Breach], *, earlier: bool = False) -> str:
    heading = "A check of your last turn found" if earlier else "A check of this turn found"
    lines = [f"{heading} work that breaks what the owner has taught you:"]
    for one in found[:_MOST_TOLD]:
        lines.append(f'- Lesson: "{lesson_line(one.lesson)}" In {one.place}: "{one.quote}" {one.why}'.strip())
    lines.append("Mend it where you can, without doing again what is done. If the check is wrong, say why in one line.")
    return "\n".join(lines)


def for_the_owner(found: Sequence[Breach]) -> str:
    first = found[0]
    more = f", and {len(found) - 1} more" if len(found) > 1 else ""
    return (
        f'The critic caught a breach of "{clip(lesson_line(first.lesson), 100)}" in {first.place}: '
        f"{as_code(first.quote, 80)}{more}. If it is wrong: `/reflection wrong {first.id}`."
    )
