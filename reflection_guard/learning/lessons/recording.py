"""Writes a verdict into the store: the correction, and what it does to the lessons."""

import re
from dataclasses import dataclass, field
from typing import Literal

from reflection_guard.learning.lessons import editing, rivals, vetting
from reflection_guard.learning.lessons.index import LessonIndex
from reflection_guard.learning.lessons.matching import lifts, relation
from reflection_guard.learning.lessons.scope import HERE, scope_of
from reflection_guard.records import LOCAL_JUDGES, Category, Correction, Exchange, Lesson, Teaching, Verdict, in_scope
from reflection_guard.store.store import Store
from reflection_guard.text.clean import clip_middle, lesson_line
from reflection_guard.text.own_words import own_words
from reflection_guard.text.sentences import sentences

WHO = "learner"
_ALIKE = 0.8  # the share of their words that a message has in common with a dismissed one


@dataclass
class Recorder:
    store: Store
    index: LessonIndex
    _dismissed: list[str] = field(default_factory=list)
    _dismissed_as_of: int = -1
    _spares_the_owners: bool = False

    def record(self, exchange: Exchange, verdict: Verdict, *, again: bool = False) -> Correction | None:
        """Inside the caller's transaction, which also settles the exchange. It replaces an earlier verdict.

        An old exchange that is judged `again` undoes nothing that the owner has kept, pinned or gated.
        """
        store = self.store
        earlier = next(iter(store.corrections.where(exchange=exchange.id)), None)
        if earlier and earlier.dismissed:
            return None
        words = own_words(exchange.user)
        self._spares_the_owners = again
        exceptions = [one for rule in verdict.withdraws for one in self._withdraw(rule, words, exchange)]
        verdict = verdict.but(teachings=verdict.teachings or exceptions)
        if not earlier and (not (verdict.label == "CORRECTION" or verdict.teachings) or self._was_dismissed(words)):
            return None
        counted, orphans = vetting.take_back(store, earlier, WHO) if earlier else ([], [])
        correction = Correction(
            id=earlier.id if earlier else store.corrections.next_id(),
            exchange=exchange.id,
            **exchange.model_dump(include={"time", "session", "project", "user", "tools", "host", "asked"}),
            assistant=clip_middle(exchange.assistant, 4000),
            **verdict.model_dump(include={"label", "confidence", "reasoning", "context", "judge"}),
            category=verdict.category or Category.PROCESS_VIOLATION,
        )
        dropped = any(store.lessons.need(key).state in ("withdrawn", "invalidated") for key in counted)
        for teaching in () if dropped else verdict.teachings:
            scope = scope_of(teaching, words, exchange)
            if lesson := self._count(teaching, scope, correction.but(lessons=counted), orphans):
                counted.append(lesson.id)
        for orphan in orphans:
            if orphan.id not in counted:
                vetting.withdraw_orphan(store, orphan, WHO)
        if verdict.label == "CORRECTION" and any(store.lessons.need(key).file for key in counted):
            correction = correction.but(category=Category.RULE_REPEATED)
        if not counted:
            correction = correction.but(mechanical=False, triage_reason="It holds no lasting lesson.")
        elif earlier:
            correction = correction.but(mechanical=earlier.mechanical, triage_reason=earlier.triage_reason)
        return store.save(correction.but(lessons=counted), "", WHO)

    def _count(self, teaching: Teaching, scope: str | None, source: Correction, orphans: list[Lesson]) -> Lesson | None:
        lesson, opposites = self.index.relatives(teaching.text, teaching.repeats, teaching.reverses, source.project)
        opposites = [rival for rival in opposites if not self._is_spared(rival)]
        goes_against_a_wider = scope and any(in_scope(rival.project, scope) for rival in opposites)
        if lesson and not in_scope(lesson.project, source.project) and (lesson.exception_to or goes_against_a_wider):
            lesson = None  # two projects' exceptions make no rule for all
        if lesson and lesson.file and not in_scope(lesson.project, source.project):
            lesson = lesson if in_scope(source.project or "?", lesson.project) else None  # its file fixes its scope
        if lesson and (lesson.state == "invalidated" or lesson.id in source.lessons):
            return None
        spare = [orphan for orphan in orphans if orphan.id not in source.lessons]
        if lesson is None or lesson in spare:
            lesson = self._learn(teaching, scope, source, lesson or next(iter(spare), None))
        elif teaching.sure or (lesson.state in editing.OPEN and source.label == "CORRECTION"):
            lesson = self._seen_again(lesson, teaching, scope, source)
        else:
            return None
        for rival in opposites:
            if lesson.state == "active" and rival.id not in (*source.lessons, *(one.id for one in orphans)):
                lesson = rivals.settle(self.store, lesson, rival, source.project, WHO)
        return lesson

    def _learn(self, teaching: Teaching, scope: str | None, source: Correction, replaced: Lesson | None) -> Lesson:
        """What an earlier judge made of the same words gives it its id."""
        store = self.store
        lesson = Lesson(
            id=replaced.id if replaced else store.lessons.next_id(),
            text=teaching.text,
            category=source.category,
            state="active" if teaching.sure else "candidate",
            project=scope,
            first_seen=source.time,
            last_seen=source.time,
            standing=teaching.sure and teaching.standing,
            vouched_by=_voucher(source),
            chance=teaching.chance,
        )
        if replaced and (replaced.text, replaced.state, replaced.project) != (lesson.text, lesson.state, scope):
            editing.close_proposals(store, lesson.id, WHO, "Its lesson was judged again.")
        return store.save(lesson, "judged again" if replaced else "learnt", WHO, source.id)

    def _seen_again(self, lesson: Lesson, teaching: Teaching, scope: str | None, source: Correction) -> Lesson:
        store, corrects = self.store, source.label == "CORRECTION"
        # A time from a clock that ran ahead must not keep the lesson hot for ever.
        latest = max(min(lesson.last_seen, store.now()), source.time)
        again = lesson.but(count=lesson.count + 1, first_seen=min(lesson.first_seen, source.time), last_seen=latest)
        if lesson.state == "candidate":
            elsewhere = any(earlier.session != source.session for earlier in store.evidence(lesson.id, 20))
            if not (teaching.sure or elsewhere):
                return store.save(again, "recurred", WHO, source.id)
            again = again.but(state="active", text=teaching.text if teaching.sure else lesson.text)
        elif lesson.state != "active" and source.time >= (store.lessons.get(lesson.replaced_by) or lesson).last_seen:
            editing.close_proposals(store, lesson.id, WHO, "Its lesson holds again.", only="retire")
            again = again.but(state="active", replaced_by=None)
        corrected_again = corrects and bool(lesson.vouched_by and lesson.count)  # 0.1.0's counts make nothing standing
        again = again.but(standing=lesson.standing or (teaching.sure and teaching.standing) or corrected_again)
        if teaching.sure and lesson.vouched_by in ("", "local"):
            owners = not lesson.vouched_by and lesson.aliases
            again = again.but(vouched_by="owner" if owners else _voucher(source))
        again = store.save(again, "recurred", WHO, source.id)
        if lesson.project and not lesson.file and not in_scope(lesson.project, source.project):
            wider = scope if scope and in_scope(scope, lesson.project) else None
            again = editing.rescope(store, lesson.id, wider, WHO, "It recurred outside its project.")
        return again

    def _is_spared(self, lesson: Lesson) -> bool:
        return self._spares_the_owners and vetting.is_the_owners(self.store, lesson)

    def _withdraw(self, withdrawal: str, words: str, exchange: Exchange) -> list[Teaching]:
        """A wider lesson that is lifted only here stays, and the owner's sentence is an exception to it."""
        self.index.sync()
        exceptions = []
        for wording in self.index.near(withdrawal):
            lesson = self.store.lessons.need(wording.lesson)
            holds = lesson.state in editing.OPEN and in_scope(lesson.project, exchange.project)
            named = withdrawal == wording.text or lifts(withdrawal, wording.text)
            if not (holds and named and lesson.last_seen <= exchange.time) or self._is_spared(lesson):
                continue
            here = next((sentence for sentence in sentences(words) if HERE.find(sentence)), None)
            if here and lesson.project != exchange.project:
                text = lesson_line(here.rstrip("."))
                exceptions.append(Teaching(text=text, standing=True, reach="project", reverses=lesson.id))
            else:
                self.store.save(lesson.but(last_seen=exchange.time), "mentioned", WHO)
                editing.retire(self.store, lesson.id, "withdrawn", WHO, "The owner lifted it.")
        return exceptions

    def _was_dismissed(self, words: str) -> bool:
        if (latest := self.store.last_event("correction")) != self._dismissed_as_of:
            self._dismissed = [own_words(correction.user) for correction in self.store.dismissed()]
            self._dismissed_as_of = latest
        return any(_is_alike(words, earlier) for earlier in self._dismissed)


def _voucher(source: Correction) -> Literal["local", "model"]:
    return "local" if source.judge in LOCAL_JUDGES else "model"


def _is_alike(words: str, earlier: str) -> bool:
    ours, theirs = (set(re.findall(r"\w+", text.casefold())) for text in (words, earlier))
    close = len(ours & theirs) >= _ALIKE * max(1, len(ours | theirs))
    return close and relation(words[:300], earlier[:300]) != "opposite"
