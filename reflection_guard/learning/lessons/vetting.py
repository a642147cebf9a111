"""The owner keeps or drops a lesson, and a better judge takes back what an earlier one made."""

from reflection_guard.errors import GuardError
from reflection_guard.learning.lessons import editing, rivals
from reflection_guard.learning.lessons.index import LessonIndex
from reflection_guard.learning.lessons.scope import EVERYWHERE
from reflection_guard.records import Category, Correction, Lesson, in_scope
from reflection_guard.store.store import Store
from reflection_guard.text.clean import counted

OFFERED = 10


def to_vet(store: Store, limit: int = OFFERED) -> list[Lesson]:
    """What 0.1.0's local judge wrote, since the assistant is shown it, and then the best candidates."""
    return [*store.unvetted(limit), *store.candidates(limit)][: limit if limit >= 0 else None]


def keep(store: Store, key: str, who: str, why: str = "") -> Lesson:
    with store.transaction():
        lesson = store.lessons.need(key)
        if lesson.state not in editing.OPEN:
            raise GuardError(f"{lesson.id} is {lesson.state}. `lessons revalidate {lesson.id}` brings it back.")
        kept = lesson.but(state="active", standing=True, vouched_by="owner", last_seen=store.now())
        lesson = store.save(kept.but(count=max(1, kept.count)), "kept", who, why)
        for rival in LessonIndex(store).relatives(lesson.text)[1]:
            lesson = rivals.settle(store, lesson, rival, lesson.project, who)
        return lesson


def remember(store: Store, text: str, project: str | None, who: str) -> Lesson:
    """The owner's own words as a standing lesson. If we have it already, that one is kept."""
    folder = None if EVERYWHERE.find(text) else project
    project = store.projects.of(folder)
    with store.transaction():
        same = LessonIndex(store).relatives(text, project=project)[0]
        if not (same and same.state in editing.OPEN and in_scope(same.project, project)):
            same = editing.add(store, text, Category.PROCESS_VIOLATION, who, folder)
        return keep(store, same.id, who)


def drop(store: Store, key: str, who: str, why: str = "") -> Lesson:
    """Unlike a dismissed lesson, it comes back if the owner plainly teaches it again."""
    return editing.retire(store, key, "withdrawn", who, why or "Dropped.")


def is_the_owners(store: Store, lesson: Lesson) -> bool:
    """Whether they kept, wrote, pinned or gated it. No judge takes such a lesson back."""
    reworded_in_an_earlier_release = not lesson.vouched_by and lesson.aliases
    if lesson.vouched_by == "owner" or lesson.pinned or lesson.promoted or reworded_in_an_earlier_release:
        return True
    approved = any(p.state in ("approved", "building") for p in store.proposals.where(lesson_id=lesson.id))
    return approved or bool(store.gates.count(lesson_id=lesson.id))


def take_back(store: Store, correction: Correction, who: str) -> tuple[list[str], list[Lesson]]:
    """Uncount it. Returns the lessons that it still counts toward, and those that now rest on nothing."""
    stays, orphans = [], []
    for lesson in filter(None, map(store.lessons.get, correction.lessons)):
        if lesson.state not in editing.OPEN or lesson.file or is_the_owners(store, lesson):
            stays.append(lesson.id)
            continue
        lesson = store.save(lesson.but(count=max(0, lesson.count - 1)), "discounted", who, "It is judged again.")
        orphans += [lesson] if not lesson.count else []
    store.save(correction.but(lessons=stays), "", who)
    return stays, orphans


def withdraw_orphan(store: Store, lesson: Lesson, who: str) -> None:
    editing.retire(store, lesson.id, "withdrawn", who, "A second look found no such lesson.")
    for loser in store.lessons.where(replaced_by=lesson.id, state="contradicted"):
        editing.close_proposals(store, loser.id, who, "Its lesson holds again.", only="retire")
        store.save(loser.but(state="active", replaced_by=None), "restored", who, f"{lesson.id} was withdrawn.")


def unvetted_notice(store: Store) -> list[str]:
    """A line for the owner, while anything that 0.1.0's local judge wrote is still to be vetted."""
    count = len(store.unvetted())
    line = (
        f"The local judge of 0.1.0 wrote {counted(count, 'lesson')} here, and it often took junk for one. "
        "`reflection-guard lessons vet` lets you keep or drop each; `learn --rejudge` lets a model."
    )
    return [line] if count else []
