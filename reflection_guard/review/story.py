"""`why` and `lessons` tell about a lesson: its story from the owner's words to the firings, and where it is sent."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from reflection_guard.errors import GuardError
from reflection_guard.gates.format import load_gate
from reflection_guard.learning.lessons.choosing import Choice, ShowableLessons, Shown, by_standing, tokens
from reflection_guard.records import Correction, Event, Firing, Lesson, Proposal, StoredGate, in_scope
from reflection_guard.settings import Settings
from reflection_guard.store.store import Store
from reflection_guard.text.clean import clip, counted, one_line
from reflection_guard.text.dates import minute
from reflection_guard.text.own_words import own_words

EVERY_TURN = "every turn"
FIRST_TURN = "first turn"
WHEN_RELEVANT = "when relevant"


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
    found = Story()
    lessons: list[str | None] = []
    if store.gates.get(key) or not re.fullmatch(r"(?i)[BCLP]\d+", key):
        found.gates = [store.gates.need(key)]
        lessons = [found.gates[0].lesson_id]
    elif key[0] in "Bb":
        lessons = [store.breaches.need(key).lesson_id]
    elif key[0] in "Cc":
        found.corrections = [store.corrections.need(key)]
        lessons = list(found.corrections[0].lessons)
    elif key[0] in "Pp":
        found.proposals = [store.proposals.need(key)]
        lessons = [found.proposals[0].lesson_id]
    else:
        lessons = [store.lessons.need(key).id]
    for lesson in filter(None, map(store.lessons.get, lessons)):
        found.lessons.append(lesson)
        found.corrections += [c for c in store.evidence(lesson.id, 20)[::-1] if c not in found.corrections]
        found.proposals += [p for p in store.proposals.where(lesson_id=lesson.id) if p not in found.proposals]
        found.gates += [g for g in store.gates.where(lesson_id=lesson.id) if g not in found.gates]
    found.firings = [firing for gate in found.gates for firing in store.firings.where(gate=gate.id)]
    subjects: dict[str, list[Any]] = {
        "correction": found.corrections,
        "lesson": found.lessons,
        "proposal": found.proposals,
        "gate": found.gates,
        "run": found.proposals,
    }
    keys = [(kind, record.id) for kind, records in subjects.items() for record in records]
    events = [event for kind, subject in keys for event in store.events.where(kind=kind, subject=subject)]
    found.events = sorted(events, key=lambda event: event.seq)
    return found


def _step(event: Event) -> str:
    data = event.data or {}
    if event.kind == "run" and event.what == "attempt":
        return f"attempt {data['number']} scored {data['score']:g} of 10. {event.why} {data['change']}".strip()
    if event.kind == "run":
        return f"the build stopped: {event.why}" if event.what == "stopped" else f"asked {data['model']}"
    return f"{event.subject} {event.what} by {event.who}" + (f": {event.why}" if event.why else "")


def told(store: Store, story: Story) -> list[str]:
    """Tell the story as lines of text."""
    moments = [(c.time, f'{c.id} you said: "{one_line(c.user, 300)}"') for c in story.corrections]
    moments += [(event.time, _step(event)) for event in story.events]
    moments += [
        (f.time, f"{f.gate} {'would have fired' if f.shadow else 'fired'} ({f.action}): {f.subject}")
        for f in story.firings[-20:]
    ]
    lines = []
    for lesson in story.lessons:
        lines.append(f"{lesson.id} ({shown_state(store, lesson, story.gates)}, {lesson.count}x): {lesson.text}")
        lines.append(f"Triage: {lesson.triage_reason or 'not yet'}")
    lines += [f"  {minute(time)}  {text}" for time, text in sorted(moments, key=lambda moment: moment[0])]
    for gate in story.gates:
        fired = counted(sum(firing.gate == gate.id for firing in story.firings), "time")
        lines.append(f"The gate {gate.id} ({gate.mode}) has fired {fired}.")
    return lines


def described(store: Store, lesson: Lesson, gates: list[StoredGate]) -> dict[str, Any]:
    """Describe a lesson as `--json` gives it."""
    quotes = [clip(own_words(correction.user), 1000) for correction in store.evidence(lesson.id, 10)[::-1]]
    standing = lesson.state == "active" and (lesson.standing or lesson.pinned)
    shown = {"state": shown_state(store, lesson, gates), "standing": standing, "quotes": quotes}
    return lesson.model_dump(mode="json") | shown


def what_it_does(stored: StoredGate) -> dict[str, str]:
    """Give a gate's action and message. One that can't be read is listed too, so that it can be found and mended."""
    try:
        gate = load_gate(stored.source)
    except GuardError as error:
        return {"action": "ask", "message": f"It can't be read: {error}"}
    return {"action": gate.action, "message": gate.message}


def shown_state(store: Store, lesson: Lesson, gates: list[StoredGate]) -> str:
    """An active lesson is hot, decayed or gated, or an adopted rule that is still unbroken."""
    if lesson.state != "active":
        return lesson.state
    enforced = [gate for gate in gates if gate.lesson_id == lesson.id and gate.mode == "enforce" and not gate.reminds]
    if any(in_scope(gate.project, lesson.project) for gate in enforced):
        return "gated"
    if lesson.file and not lesson.count:
        return "unbroken"
    return "hot" if lesson.pinned or lesson.last_seen > store.now() - store.decay else "decayed"


class Sending:
    """This works out which lessons are sent, where, and what they cost in tokens."""

    def __init__(self, store: Store, settings: Settings) -> None:
        showable = ShowableLessons(store.showable())
        scopes = sorted({lesson.project for lesson in showable.lessons.values()}, key=lambda scope: scope or "")
        self.projects: list[dict[str, Any]] = []
        self._sent: dict[str, dict[str, str]] = {}
        for scope in scopes:
            choice = Choice(showable, scope, store.now(), store.decay, settings.lesson_tokens)
            shown = choice.first_turn()
            rest = (lesson for lesson in showable.ranked(scope, by_standing) if lesson.project == scope)
            self._note(scope, (lesson.lesson for lesson in rest if choice.is_listed(lesson)), WHEN_RELEVANT)
            self._note(scope, (lesson.lesson for lesson in shown.others), FIRST_TURN)
            self._note(scope, (lesson.lesson for lesson in shown.top), EVERY_TURN)
            if shown.ids:
                costs = {
                    "first_turn_tokens": _tokens(shown.block),
                    "later_turn_tokens": _tokens(Shown(shown.top, []).block),
                }
                self.projects.append({"project": scope, "lessons": len(shown.ids)} | costs)

    def _note(self, scope: str | None, lessons: Iterable[str], when: str) -> None:
        for lesson in lessons:
            self._sent.setdefault(lesson, {})[scope or "everywhere"] = when

    def of(self, lesson: str, project: str | None, text: str) -> dict[str, Any]:
        """`sent` is for its own scope. One that holds everywhere may rank lower in a project: `sent_in` has each."""
        places = self._sent.get(lesson, {})
        return {"sent": places.get(project or "everywhere"), "sent_in": places, "tokens": tokens(text) if places else 0}


def _tokens(block: str) -> int:
    return sum(map(tokens, block.splitlines()))
