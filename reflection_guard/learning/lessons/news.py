"""The owner is told that a lesson came, changed or went without their command, and how to undo that."""

from typing import NamedTuple

from reflection_guard.learning.lessons.editing import LEARNER
from reflection_guard.records import Event, Lesson, Proposal
from reflection_guard.store.store import Store
from reflection_guard.text.clean import lesson_line
from reflection_guard.text.dates import minute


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
