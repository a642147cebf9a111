"""The owner is told when a lesson comes, changes or goes without their command, and keeps or drops it."""

from typing import NamedTuple

from reflection_guard.errors import GuardError
from reflection_guard.learning.lessons import editing
from reflection_guard.learning.lessons.editing import LEARNER, end_in
from reflection_guard.learning.lessons.index import LessonIndex
from reflection_guard.learning.lessons.scope import is_for_everywhere
from reflection_guard.records import Category, Event, Lesson, Proposal, in_scope
from reflection_guard.store.schema import UNVETTED
from reflection_guard.store.store import Store
from reflection_guard.text.clean import counted, lesson_line
from reflection_guard.text.dates import minute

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


class News(NamedTuple):
    key: str  # the same news has the same key, so that it is told once
    text: str
    is_a_loss: bool = True  # it is told even to an owner who wants no notices


def quoted(text: str) -> str:
    return f'"{lesson_line(text)}"'


def news_of(store: Store, lesson: Lesson, command: str = "/reflection") -> News | None:
    """Return the latest news of the lesson. `command` is what the owner types before `keep` and `drop`."""
    events = store.events.where(kind="lesson", subject=lesson.id)
    name = f"{lesson.id} ({quoted(lesson.text)})"
    if lesson.challenged and lesson.state == "active":
        challenger = store.lessons.get(lesson.challenger)
        if challenger:
            confirm = f"`{command} keep {challenger.id}` puts {quoted(challenger.text)} in its place"
        else:
            confirm = f"`{command} drop {lesson.id}` withdraws it"
        said = f"You said {quoted(lesson.challenged)}, which seems to go against your own {name}. It still holds."
        return News(
            _key(events, "challenged", "challenger"), f"{said} {confirm}; `{command} keep {lesson.id}` keeps it."
        )
    if lesson.state != "active":
        return _of_its_going(store, lesson, events, name, command)
    wordings = _changes(events, "text")
    if len(wordings) > 1 and wordings[-1].who == LEARNER and _has_been_active(events, wordings[-1]):
        before = quoted((wordings[-2].data or {})["text"])
        text = f"{lesson.id} now reads {quoted(lesson.text)}, in place of {before}."
        return News(_key(events, "text"), f"{text} `{command} reword {lesson.id} TEXT` changes it.")
    was_imported = any(event.what == "imported" for event in wordings)
    return None if was_imported else _of_its_learning(store, lesson, command)


def waits_quietly(store: Store, proposal: Proposal) -> bool:
    """Say whether the proposal is for an adopted rule that was never broken, and so not worth a notice or a post."""
    lesson = store.lessons.get(proposal.lesson_id) if proposal.state == "pending" else None
    return bool(lesson and lesson.file and not lesson.count and proposal.kind == "create")


def _changes(events: list[Event], *fields: str) -> list[Event]:
    return [event for event in events if any(field in (event.data or ()) for field in fields)]


def _key(events: list[Event], *fields: str) -> str:
    return "".join(f"{event.subject} {event.seq}" for event in _changes(events, *fields)[-1:])


def _has_been_active(events: list[Event], change: Event) -> bool:
    """Say whether the lesson was active just before the change."""
    earlier = _changes(events[: events.index(change)], "state")
    return bool(earlier) and (earlier[-1].data or {})["state"] == "active"


def _of_its_going(store: Store, lesson: Lesson, events: list[Event], name: str, command: str) -> News | None:
    changes = _changes(events, "state")
    going = next((change for change in reversed(changes) if _has_been_active(changes, change)), None)
    if not going or not going.who == changes[-1].who == LEARNER:
        return None
    successor = store.lessons.get(lesson.replaced_by)
    if lesson.state == "ended":
        text = f"{name} has ended."
        gates = store.gates.where(lesson_id=lesson.id)
        text += "".join(f" Its gate is off; `/reflection on {gate.id}` enforces it again." for gate in gates)
    elif successor:
        text = f"{name} gave way to your newer word, {successor.id} ({quoted(successor.text)})."
    elif lesson.state == "candidate":
        text = f"{name} is only a candidate now."
    else:
        text = f"Withdrew {name}. {going.why}"
    return News(f"{lesson.id} {going.seq}", f"{text} `{command} keep {lesson.id}` brings it back.")


def _of_its_learning(store: Store, lesson: Lesson, command: str) -> News | None:
    """What `learn` found or the owner wrote, they have seen already."""
    is_live = any(correction.was_live for correction in store.evidence(lesson.id, 1))
    if lesson.vouched_by not in ("local", "model") or not is_live:
        return None
    lines = [f"Learnt {lesson.id}: {quoted(lesson.text)}."]
    if lesson.ends:
        lines.append(f"It ends at {minute(lesson.ends)}.")
    if lesson.exception_to:
        lines.append(f"In this project it takes the place of {', '.join(lesson.exception_to)}.")
    lines.append(f"`{command} dismiss {lesson.id}` drops it.")
    key = " ".join([lesson.id, *lesson.exception_to])
    return News(key, " ".join(lines + offer_to_widen(store, lesson)), is_a_loss=bool(lesson.exception_to))


def offer_to_widen(store: Store, lesson: Lesson) -> list[str]:
    """Return a line that says how to make the lesson hold everywhere, if another project has it too."""
    twin = store.lessons.get(lesson.twin)
    if not (twin and twin.project and lesson.project and twin.state == lesson.state == "active"):
        return []
    merge = f"`reflection-guard lessons merge {twin.id} {lesson.id}`"
    return [f"{twin.id} says the same as {lesson.id} in another project. {merge} makes it hold everywhere."]
