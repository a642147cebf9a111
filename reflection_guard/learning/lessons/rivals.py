"""What happens when two lessons can't both be followed."""

from reflection_guard.learning.lessons import editing
from reflection_guard.records import Lesson, Proposal, in_scope
from reflection_guard.store.store import Store


def settle(store: Store, lesson: Lesson, rival: Lesson, said_in: str | None, who: str) -> Lesson:
    """In one scope the newer word wins. A project's own lesson is an exception to a wider one."""
    wider, narrower = in_scope(lesson.project, rival.project), in_scope(rival.project, lesson.project)
    elsewhere = not in_scope(rival.project, said_in) and (said_in is not None or lesson.id in rival.exception_to)
    if narrower and not wider:
        _make_an_exception(store, lesson, rival, who)
    elif wider and not narrower and elsewhere:
        _make_an_exception(store, rival, lesson, who)
    elif wider:
        # History may be learnt out of order, so "newer" goes by when it was said.
        winner, loser = (lesson, rival) if lesson.last_seen >= rival.last_seen else (rival, lesson)
        if winner is rival and not narrower:
            _make_an_exception(store, rival, lesson, who)
        else:
            editing.retire(store, loser.id, "contradicted", who, f"{winner.id} is the newer word.", winner.id)
    return store.lessons.need(lesson.id)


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
