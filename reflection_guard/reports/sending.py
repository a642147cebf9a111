"""This module works out which lessons are sent, where, and what they cost in tokens."""

from collections.abc import Iterable
from typing import Any

from reflection_guard.learning.lessons.choosing import Choice, ShowableLessons, Shown, by_standing, tokens
from reflection_guard.settings import Settings
from reflection_guard.store.store import Store

EVERY_TURN = "every turn"
FIRST_TURN = "first turn"
WHEN_RELEVANT = "when relevant"


class Sending:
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
