"""Writes a verdict into the store: the correction, and what it does to the lessons."""

import re
from dataclasses import dataclass, field

from reflection_guard.judging.local.cues import STYLE_WORDS, stems
from reflection_guard.judging.local.extraction import standing_rules_in
from reflection_guard.judging.local.judge import LocalJudge
from reflection_guard.lessons import editing, matching
from reflection_guard.lessons.index import LessonIndex
from reflection_guard.lessons.matching import Relation, lifts
from reflection_guard.records import Category, Correction, Exchange, Lesson, Verdict, in_scope
from reflection_guard.store.store import Store
from reflection_guard.text.clean import clip_middle
from reflection_guard.text.own_words import own_words

WHO = "learner"
_HERE = re.compile(r"(?i)\bhere\b(?!'s)|\b(?:this|our) (?:repo\w*|project|codebase|app)\b")
_EVERYWHERE = re.compile(
    r"(?i)\b(?:(?:any|every|all|each)(?: of)?(?: my)? (?:projects?|repos?|repositor\w+)|everywhere|anywhere|globally)\b"
)
_STYLE = re.compile(rf"(?i)\b(?:{STYLE_WORDS})\b")
_ALIKE = 0.92

Hints = dict[str, list[tuple[str, Relation]]]  # a model's view of how each new lesson relates to old ones


@dataclass
class Recorder:
    store: Store
    local: LocalJudge
    index: LessonIndex
    _dismissed: list[str] = field(default_factory=list)
    _dismissed_as_of: int = -1

    def record(self, exchange: Exchange, verdict: Verdict, hints: Hints) -> Correction | None:
        """Inside the caller's transaction, which also settles the exchange, so that it counts once."""
        for withdrawal in verdict.withdraws:
            self._withdraw(withdrawal, exchange)
        words = own_words(exchange.user)
        if verdict.label != "CORRECTION" or verdict.category is None:
            self._reverse(words, exchange)
            return None
        if self._was_dismissed(words):
            return None
        key = self.store.corrections.next_id()
        counted: list[str] = []
        for text in verdict.lessons:
            scope = scope_of(text, words, verdict.category, exchange.project)
            if lesson := self._count(text, verdict.category, scope, exchange, key, hints.get(text, []), counted):
                counted.append(lesson.id)
        correction = Correction(
            id=key,
            exchange=exchange.id,
            **exchange.model_dump(include={"time", "session", "project", "user", "tools"}),
            assistant=clip_middle(exchange.assistant, 4000),
            **verdict.model_dump(include={"category", "confidence", "reasoning", "context", "judge"}),
            lessons=counted,
        )
        if not counted:
            correction = correction.but(mechanical=False, triage_reason="It holds no lasting lesson.")
        return self.store.save(correction, "", WHO)

    def _related(self, text: str, hints: list[tuple[str, Relation]]) -> tuple[Lesson | None, list[Lesson]]:
        """The lesson that says the same, and the active ones that say the opposite."""
        self.index.sync()
        same, opposites = [], {}
        for key, relation in [*self.index.related(text, self.local.similarity), *hints]:
            lesson, hops = self.store.lessons.get(key), 0
            while relation == "same" and lesson and lesson.state in ("merged", "superseded") and hops < 50:
                lesson, hops = self.store.lessons.get(lesson.replaced_by), hops + 1
            if lesson and relation == "same":
                same.append(lesson)
            elif lesson and lesson.state == "active":
                opposites[lesson.id] = lesson
        best = min(same, key=lambda lesson: (lesson.state != "active", -lesson.count), default=None)
        return best, [lesson for lesson in opposites.values() if not best or lesson.id != best.id]

    def _count(
        self,
        text: str,
        category: Category,
        scope: str | None,
        exchange: Exchange,
        source: str,
        hints: list[tuple[str, Relation]],
        already: list[str],
    ) -> Lesson | None:
        store, time = self.store, exchange.time
        lesson, opposites = self._related(text, hints)
        if lesson and (lesson.state == "invalidated" or lesson.id in already):
            return None
        if lesson is None:
            key = store.lessons.next_id()
            lesson = Lesson(id=key, text=text, category=category, project=scope, first_seen=time, last_seen=time)
            lesson = store.save(lesson, "learnt", WHO, source)
        else:
            lesson = self._seen_again(lesson, scope, exchange, source)
        for rival in opposites:
            overlaps = scope is None or in_scope(rival.project, exchange.project)
            if overlaps and lesson.state == "active" and rival.id not in already:
                # History may be learnt out of order, so "newer" goes by when it was said.
                winner, loser = (lesson, rival) if lesson.last_seen >= rival.last_seen else (rival, lesson)
                editing.retire(store, loser.id, "contradicted", WHO, f"{winner.id} is the newer word.", winner.id)
                lesson = store.lessons.need(lesson.id)
        return lesson

    def _seen_again(self, lesson: Lesson, scope: str | None, exchange: Exchange, source: str) -> Lesson:
        store, time = self.store, exchange.time
        # A time from a clock that ran ahead must not keep the lesson hot for ever.
        latest = max(min(lesson.last_seen, store.now()), time)
        again = lesson.but(count=lesson.count + 1, first_seen=min(lesson.first_seen, time), last_seen=latest)
        successor = store.lessons.get(lesson.replaced_by) or lesson
        if lesson.state != "active" and time >= successor.last_seen:
            editing.close_proposals(store, lesson.id, WHO, "Its lesson holds again.", only="retire")
            again = again.but(state="active", replaced_by=None)
        again = store.save(again, "recurred", WHO, source)
        if lesson.project and not in_scope(lesson.project, exchange.project):
            wider = scope if scope and in_scope(scope, lesson.project) else None
            again = editing.rescope(store, lesson.id, wider, WHO, "It recurred outside its project.")
        return again

    def _withdraw(self, withdrawal: str, exchange: Exchange) -> None:
        self.index.sync()
        for wording in self.index.near(withdrawal):
            lesson = self.store.lessons.need(wording.lesson)
            holds = lesson.state == "active" and in_scope(lesson.project, exchange.project)
            if holds and lesson.last_seen <= exchange.time and lifts(withdrawal, wording.text):
                self.store.save(lesson.but(last_seen=exchange.time), "mentioned", WHO)
                editing.retire(self.store, lesson.id, "withdrawn", WHO, "The owner lifted it.")

    def _reverse(self, words: str, exchange: Exchange) -> None:
        """A change of mind is no correction, but the rule that it replaces must not stay hot."""
        for text in standing_rules_in(words):
            rivals = [rival for rival in self._related(text, [])[1] if in_scope(rival.project, exchange.project)]
            if rivals:
                self._count(text, rivals[0].category, rivals[0].project, exchange, "A change of mind.", [], [])

    def _was_dismissed(self, words: str) -> bool:
        if (latest := self.store.last_event("correction")) != self._dismissed_as_of:
            self._dismissed = [own_words(correction.user) for correction in self.store.dismissed()]
            self._dismissed_as_of = latest
        ours, similarity = stems(words.lower()), self.local.similarity
        for earlier in self._dismissed:
            theirs = stems(earlier.lower())
            overlap = len(ours & theirs) / max(1, len(ours | theirs))
            reversed_ = overlap >= 0.5 and matching.relation(words[:300], earlier[:300]) == "opposite"
            close = overlap >= 0.8 or (overlap >= 0.5 and similarity and similarity(words, earlier) >= _ALIKE)
            if words.casefold() == earlier.casefold() or (close and not reversed_):
                return True
        return False


def scope_of(lesson: str, words: str, category: Category, project: str | None) -> str | None:
    """A lesson stays in its project, unless it is about style or says that it holds everywhere."""
    if _EVERYWHERE.search(words):
        return None
    is_style = category == Category.STYLE_VIOLATION or _STYLE.search(lesson)
    return None if is_style and not _HERE.search(lesson) else project
