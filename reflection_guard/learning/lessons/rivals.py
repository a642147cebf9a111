"""What happens when two lessons can't both be followed."""

from typing import NamedTuple

from reflection_guard.learning.lessons import editing
from reflection_guard.records import Lesson, Proposal, in_scope
from reflection_guard.store.store import Store


class Outcome(NamedTuple):
    winner: Lesson
    loser: Lesson
    is_an_exception: bool  # the loser gives way only in the winner's project


def outcome(lesson: Lesson, rival: Lesson, said_in: str | None, now: float) -> Outcome | None:
    """In one scope the newer word wins. A project's own lesson is an exception to a wider one."""
    covers_it = in_scope(lesson.project, rival.project)
    is_inside_it = in_scope(rival.project, lesson.project)
    if not covers_it:
        return Outcome(lesson, rival, is_an_exception=True) if is_inside_it else None
    elsewhere = not in_scope(rival.project, said_in) and (said_in is not None or lesson.id in rival.exception_to)
    # History may be learnt out of order, so "newer" goes by when it was said.
    if lesson.said_at(now) >= rival.said_at(now) and (is_inside_it or not elsewhere):
        return Outcome(lesson, rival, is_an_exception=False)
    return Outcome(rival, lesson, is_an_exception=not is_inside_it)


def settle(store: Store, result: Outcome, who: str) -> None:
    winner, loser, is_an_exception = result
    if is_an_exception:
        _make_an_exception(store, store.lessons.need(winner.id), loser, who)
    elif store.lessons.need(loser.id).state == "active":
        editing.retire(store, loser.id, "contradicted", who, f"{winner.id} is the newer word.", winner.id)


def _make_an_exception(store: Store, narrow: Lesson, wide: Lesson, who: str) -> None:
    """The wider lesson's gates hold there too, until a person approves the proposal to exempt the project."""
    if wide.id in narrow.exception_to:
        return
    why = f"{wide.id} gives way to it in its project."
    store.save(narrow.but(exception_to=[*narrow.exception_to, wide.id]), "made an exception", who, why)
    for gate in store.gates.where(lesson_id=wide.id):
        if gate.mode != "off" and in_scope(gate.project, narrow.project):
            proposal = Proposal(
                id=store.proposals.next_id(),
                lesson_id=narrow.id,
                lesson=narrow.text,
                kind="exempt",
                time=store.now(),
                plan=f"Stop applying the gate {gate.id} in this project. It holds everywhere else as before.",
                gate=gate.id,
                project=narrow.project,
            )
            store.save(proposal, "raised", who, f"{narrow.id} is an exception to {wide.id}.")
