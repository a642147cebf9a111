"""`why`: one story, from the user's words to the gate's firings."""

import re
from dataclasses import dataclass, field
from typing import Any

from reflection_guard.errors import GuardError
from reflection_guard.records import Correction, Event, Firing, Lesson, Proposal, StoredGate, in_scope
from reflection_guard.store.store import Store
from reflection_guard.text.clean import clip
from reflection_guard.text.own_words import own_words


@dataclass
class Story:
    corrections: list[Correction] = field(default_factory=list)
    lessons: list[Lesson] = field(default_factory=list)
    proposals: list[Proposal] = field(default_factory=list)
    gates: list[StoredGate] = field(default_factory=list)
    firings: list[Firing] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)


def story(store: Store, key: str) -> Story:
    """Any of its ids leads to the same story."""
    told, lessons = Story(), list[str | None]()
    if gate := store.gates.get(key):
        told.gates, lessons = [gate], [gate.lesson_id]
    elif not re.fullmatch(r"(?i)[LCP]\d+", key):
        raise GuardError(f"{key!r} is neither a gate's name nor an id such as L3, C12 or P1.")
    elif key[0] in "Cc":
        told.corrections = [store.corrections.need(key)]
        lessons = list(told.corrections[0].lessons)
    elif key[0] in "Pp":
        told.proposals = [store.proposals.need(key)]
        lessons = [told.proposals[0].lesson_id]
    else:
        lessons = [store.lessons.need(key).id]
    for lesson in filter(None, map(store.lessons.get, lessons)):
        told.lessons.append(lesson)
        told.corrections += [c for c in store.evidence(lesson.id, 20)[::-1] if c not in told.corrections]
        told.proposals += [p for p in store.proposals.where(lesson_id=lesson.id) if p not in told.proposals]
        told.gates += [g for g in store.gates.where(lesson_id=lesson.id) if g not in told.gates]
    told.firings = [firing for gate in told.gates for firing in store.firings.where(gate=gate.id)]
    subjects: dict[str, list[Any]] = {
        "correction": told.corrections,
        "lesson": told.lessons,
        "proposal": told.proposals,
        "gate": told.gates,
        "run": told.proposals,
    }
    events = [
        e for kind, records in subjects.items() for r in records for e in store.events.where(kind=kind, subject=r.id)
    ]
    told.events = sorted(events, key=lambda event: event.seq)
    return told


def described(store: Store, lesson: Lesson, gates: list[StoredGate]) -> dict[str, Any]:
    """A lesson as `--json` gives it."""
    quotes = [clip(own_words(correction.user), 1000) for correction in store.evidence(lesson.id, 10)[::-1]]
    standing = lesson.state == "active" and (lesson.standing or lesson.pinned)
    shown = {"state": shown_state(store, lesson, gates), "standing": standing, "quotes": quotes}
    return lesson.model_dump(mode="json") | shown


def shown_state(store: Store, lesson: Lesson, gates: list[StoredGate]) -> str:
    """An active lesson is hot, decayed or gated."""
    if lesson.state != "active":
        return lesson.state
    if any(g.lesson_id == lesson.id and g.mode == "enforce" and in_scope(g.project, lesson.project) for g in gates):
        return "gated"
    return "hot" if lesson.pinned or lesson.last_seen > store.now() - store.decay else "decayed"
