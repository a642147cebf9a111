"""The owner keeps or drops a lesson: a candidate, one that a judge doubts, or one that went away."""

from reflection_guard.errors import GuardError
from reflection_guard.learning.lessons import editing
from reflection_guard.learning.lessons.editing import end_in
from reflection_guard.learning.lessons.index import LessonIndex
from reflection_guard.learning.lessons.scope import is_for_everywhere
from reflection_guard.records import Category, Lesson, in_scope
from reflection_guard.store.schema import UNVETTED
from reflection_guard.store.store import Store
from reflection_guard.text.clean import counted

OFFERED = 10


def challenged(store: Store) -> list[Lesson]:
    """Return the owner's own lessons that they seemed to lift or reverse. Each holds until they decide."""
    return list(store.lessons.select("WHERE state = 'active' AND challenged != '' ORDER BY rowid"))


def unvetted(store: Store, limit: int = -1) -> list[Lesson]:
    """Return what 0.1.0's local judge wrote, and nobody has looked at since."""
    clause = f"WHERE state = 'active' AND {UNVETTED} ORDER BY count DESC, last_seen DESC LIMIT ?"
    return list(store.lessons.select(clause, limit))


def leading(store: Store, project: str | None, limit: int) -> list[Lesson]:
    """Return the vetted lessons that hold in the project, the most repeated and latest first."""
    clause = (
        "WHERE state = 'active' AND (project IS NULL OR instr(? || '/', project || '/') = 1)"
        f" AND NOT {UNVETTED} ORDER BY count DESC, last_seen DESC LIMIT ?"
    )
    return list(store.lessons.select(clause, project, limit))


def candidates(store: Store, limit: int = -1) -> list[Lesson]:
    """Return the candidates, the likeliest first."""
    clause = "WHERE state = 'candidate' ORDER BY count DESC, chance DESC, last_seen DESC LIMIT ?"
    return list(store.lessons.select(clause, limit))


def to_vet(store: Store, limit: int = OFFERED) -> list[Lesson]:
    """Return what waits to be kept or dropped. What the assistant is shown comes first."""
    lessons = {one.id: one for one in (*challenged(store), *unvetted(store, limit), *candidates(store, limit))}
    return list(lessons.values())[: limit if limit >= 0 else None]


def keep(store: Store, key: str, who: str, why: str = "") -> Lesson:
    """Make the lesson the owner's own and their newest word, also if it was withdrawn or has ended."""
    with store.transaction():
        lesson = store.lessons.need(key)
        if lesson.state == "merged":
            raise GuardError(f"{lesson.id} was merged into {lesson.replaced_by}, so keep that one.")
        challenger = store.lessons.get(lesson.challenger)
        if challenger and challenger.state == "candidate":
            drop(store, challenger.id, who, f"{lesson.id} was kept.")
        # A model may have seen an opposition that the wording doesn't show.
        opposed = store.lessons.where(challenger=lesson.id)
        if lesson.state == "contradicted":
            opposed += store.lessons.where(id=lesson.replaced_by)
        opposed += LessonIndex(store).relatives(lesson.text)[1]
        lesson = editing.save(store, editing.renewed(store, lesson, who).but(standing=True), "kept", who, why)
        for rival in {one.id: one for one in opposed if one.state == "active"}.values():
            result = editing.rivalry(lesson, rival, lesson.project, store.now())
            store.save(rival.but(challenged="", challenger=None), "answered", who, f"{lesson.id} was kept.")
            if result:
                editing.settle(store, result, who)
        return store.lessons.need(lesson.id)


def remember(store: Store, text: str, project: str | None, who: str) -> Lesson:
    """Make the owner's own words a standing lesson. If we have it already, that one is kept."""
    folder = None if is_for_everywhere(text) else project
    project = store.projects.of(folder)
    with store.transaction():
        same = LessonIndex(store).relatives(text, project=project)[0]
        holds = same and same.state in editing.OPEN and in_scope(same.project, project)
        if not (same and holds and same.ends == end_in(text, store.now())):
            same = editing.add(store, text, Category.PROCESS_VIOLATION, who, folder)
        return keep(store, same.id, who)


def drop(store: Store, key: str, who: str, why: str = "") -> Lesson:
    """Withdraw the lesson. Unlike a dismissed one, it comes back if the owner plainly teaches it again."""
    return editing.retire(store, key, "withdrawn", who, why or "Dropped.")


def is_spared(store: Store, lesson: Lesson) -> bool:
    """Say whether the owner made the lesson theirs or approved a gate for it. No second look takes it back."""
    approved = any(one.state in ("approved", "building") for one in store.proposals.where(lesson_id=lesson.id))
    return lesson.is_the_owners or approved or bool(store.gates.count(lesson_id=lesson.id))


def unvetted_notice(store: Store) -> list[str]:
    """Return a line for the owner, while anything that 0.1.0's local judge wrote is still to be vetted."""
    count = len(unvetted(store))
    line = (
        f"The local judge of 0.1.0 wrote {counted(count, 'lesson')} here, and it often took junk for one. "
        "`reflection-guard lessons vet` lets you keep or drop each; `learn --rejudge` lets a model."
    )
    return [line] if count else []
