"""This module writes a verdict into the store: the correction, and what it does to the lessons."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from reflection_guard.learning.lessons import editing, vetting
from reflection_guard.learning.lessons.editing import LEARNER, end_in
from reflection_guard.learning.lessons.index import LessonIndex
from reflection_guard.learning.lessons.matching import lifts, relation
from reflection_guard.learning.lessons.scope import ALL_PROJECTS, HERE, scope_of
from reflection_guard.records import LOCAL_JUDGES, Category, Correction, Exchange, Lesson, Teaching, Verdict, in_scope
from reflection_guard.store.store import Store
from reflection_guard.text.clean import MAX_LESSON, clip_middle, lesson_line, one_line
from reflection_guard.text.own_words import own_words, words_in
from reflection_guard.text.sentences import sentences


@dataclass
class Recording:
    """A recording takes one verdict into the store. It replaces an earlier verdict on the same exchange."""

    store: Store
    index: LessonIndex
    exchange: Exchange
    verdict: Verdict
    again: bool = False  # an old exchange is judged again, which undoes nothing that the owner kept, pinned or gated
    _counted: list[str] = field(default_factory=list)  # the lessons that the exchange counts toward
    _orphans: list[Lesson] = field(default_factory=list)  # those that rested on the earlier verdict alone

    @cached_property
    def _words(self) -> str:
        return own_words(self.exchange.user)

    @property
    def _quote(self) -> str:
        return self.verdict.quote or one_line(self._words)

    @property
    def _voucher(self) -> Literal["local", "model"]:
        return "local" if self.verdict.judge in LOCAL_JUDGES else "model"

    def write(self) -> Correction | None:
        """This belongs inside the transaction that also settles the exchange."""
        store = self.store
        earlier = next(iter(store.corrections.where(exchange=self.exchange.id)), None)
        if earlier and earlier.dismissed:
            return None
        exceptions = [one for rule in self.verdict.withdraws for one in self._withdraw(rule)]
        teachings = self.verdict.teachings or exceptions
        if earlier:
            self._take_back(earlier)
        elif not (self.verdict.label == "CORRECTION" or teachings) or self._was_dismissed():
            return None
        key = earlier.id if earlier else store.corrections.next_id()
        was_dropped = any(store.lessons.need(one).state in ("withdrawn", "invalidated") for one in self._counted)
        for teaching in () if was_dropped else teachings:
            self._count(teaching.but(ends=teaching.ends or end_in(teaching.text, self.exchange.time)), key)
        for orphan in self._spare_orphans():
            editing.retire(store, orphan.id, "withdrawn", LEARNER, "A second look found no such lesson.")
            editing.restore_losers(store, orphan.id, LEARNER)
        return store.save(self._correction(key, earlier), "", LEARNER)

    def _correction(self, key: str, earlier: Correction | None) -> Correction:
        correction = Correction(
            id=key,
            exchange=self.exchange.id,
            **self.exchange.model_dump(include={"time", "session", "project", "user", "tools", "host", "asked"}),
            assistant=clip_middle(self.exchange.assistant, 4000),
            **self.verdict.model_dump(include={"label", "confidence", "reasoning", "context", "judge"}),
            category=self.verdict.category or Category.PROCESS_VIOLATION,
            lessons=self._counted,
        )
        if correction.label == "CORRECTION" and any(self.store.lessons.need(one).file for one in self._counted):
            correction = correction.but(category=Category.RULE_REPEATED)
        if not self._counted:
            return correction.but(mechanical=False, triage_reason="It holds no lasting lesson.")
        if earlier:
            return correction.but(mechanical=earlier.mechanical, triage_reason=earlier.triage_reason)
        return correction

    def _take_back(self, earlier: Correction) -> None:
        store = self.store
        for lesson in filter(None, map(store.lessons.get, earlier.lessons)):
            if lesson.state not in editing.OPEN or vetting.is_spared(store, lesson):
                self._counted.append(lesson.id)
                continue
            lesson = store.save(
                lesson.but(count=max(0, lesson.count - 1)), "discounted", LEARNER, "It is judged again."
            )
            if not lesson.count:
                self._orphans.append(lesson)
        store.save(earlier.but(lessons=list(self._counted)), "", LEARNER)

    def _spare_orphans(self) -> list[Lesson]:
        return [orphan for orphan in self._orphans if orphan.id not in self._counted]

    def _was_dismissed(self) -> bool:
        """One word can make another rule, so a message that is only much like a dismissed one counts."""
        for correction in self.store.corrections.latest(500, dismissed=True):
            earlier = own_words(correction.user)
            is_short = max(len(earlier), len(self._words)) <= MAX_LESSON
            if words_in(earlier) == words_in(self._words) or (is_short and relation(earlier, self._words) == "same"):
                return True
        return False

    # Lessons that are taught

    def _count(self, teaching: Teaching, correction: str) -> None:
        project = self.exchange.project
        same, opposites = self.index.relatives(teaching.text, teaching.repeats, teaching.reverses, project)
        if same and (same.state == "invalidated" or same.id in self._counted):
            return
        scope = scope_of(teaching, self._words, project)
        twin = None
        if same and not self._holds_here(same) and not self._is_widened(same, scope):
            twin = same.id if same.state == "active" and not same.exception_to else None
            same = None
        if same is None or same in self._spare_orphans():
            replaced = same or next(iter(self._spare_orphans()), None)
            lesson = self._new_lesson(teaching, scope, replaced).but(twin=twin)
            what = "judged again" if replaced else "learnt"
        elif teaching.sure or (same.state in editing.OPEN and self.verdict.label == "CORRECTION"):
            lesson = self._reworded(self._seen_again(same, teaching), teaching, scope)
            what = "recurred"
        else:
            return
        self._save(lesson, opposites, what, correction)
        if same and self._is_widened(same, scope):
            editing.rescope(self.store, lesson.id, None, LEARNER, f'You said: "{self._quote}"')
        self._counted.append(lesson.id)

    def _holds_here(self, lesson: Lesson) -> bool:
        """A rule file in a subfolder is broken from the project's top folder too."""
        project = self.exchange.project
        return in_scope(lesson.project, project) or bool(lesson.file and project and in_scope(project, lesson.project))

    def _is_widened(self, lesson: Lesson, scope: str | None) -> bool:
        """Only the owner's own words make a project's lesson hold everywhere."""
        return bool(lesson.project and not scope and not lesson.file and ALL_PROJECTS.find(self._words))

    def _new_lesson(self, teaching: Teaching, scope: str | None, replaced: Lesson | None) -> Lesson:
        """What an earlier judge made of the same words gives it its id."""
        return Lesson(
            id=replaced.id if replaced else self.store.lessons.next_id(),
            text=teaching.text,
            category=self.verdict.category or Category.PROCESS_VIOLATION,
            state="active" if teaching.sure else "candidate",
            project=scope,
            first_seen=self.exchange.time,
            last_seen=self.exchange.time,
            standing=teaching.sure and teaching.standing,
            vouched_by=self._voucher,
            chance=teaching.chance,
            ends=teaching.ends,
        )

    def _seen_again(self, lesson: Lesson, teaching: Teaching) -> Lesson:
        store = self.store
        time = self.exchange.time
        # A time from a clock that ran ahead must not keep the lesson among the top three for ever.
        latest = max(min(lesson.last_seen, store.now()), time)
        again = lesson.but(count=lesson.count + 1, first_seen=min(lesson.first_seen, time), last_seen=latest)
        is_newest = time >= (store.lessons.get(lesson.replaced_by) or lesson).said_at(store.now())
        if lesson.state == "candidate":
            elsewhere = any(earlier.session != self.exchange.session for earlier in store.evidence(lesson.id, 20))
            if not (teaching.sure or elsewhere):
                return again
            again = again.but(state="active", text=teaching.text if teaching.sure else lesson.text)
        elif is_newest and not (lesson.state == "ended" and time < (lesson.ends or 0) and not teaching.ends):
            again = again.but(state="active", replaced_by=None, challenged="", challenger=None)
        # A lesson with no end gets none from a repeat, and the owner's own is only ever extended.
        if lesson.ends and is_newest and (teaching.ends or lesson.ends <= time):
            extended = teaching.ends and max(teaching.ends, lesson.ends)
            again = again.but(ends=extended if lesson.is_the_owners else teaching.ends)
        # 0.1.0's counts make nothing standing.
        corrected_again = self.verdict.label == "CORRECTION" and bool(lesson.vouched_by and lesson.count)
        again = again.but(standing=lesson.standing or (teaching.sure and teaching.standing) or corrected_again)
        if teaching.sure and lesson.vouched_by in ("", "local"):
            again = again.but(vouched_by="owner" if lesson.aliases and not lesson.vouched_by else self._voucher)
        return again

    def _reworded(self, lesson: Lesson, teaching: Teaching, scope: str | None) -> Lesson:
        """A model that names a repeat may word it more widely or narrowly, unless the wording is the owner's own."""
        is_newest = lesson.last_seen <= self.exchange.time
        names_it = teaching.repeats == lesson.id and teaching.sure and self._voucher == "model"
        would_spread = scope and not lesson.project  # the new words belong to this project
        if not (is_newest and names_it) or lesson.is_the_owners or would_spread:
            return lesson
        if relation(teaching.text, lesson.text) == "same":
            return lesson
        return lesson.but(text=teaching.text, aliases=list(dict.fromkeys([*lesson.aliases, lesson.text])))

    def _save(self, lesson: Lesson, opposites: list[Lesson], what: str, correction: str) -> None:
        """Store the lesson and settle with its rivals. If it goes against one of the owner's own, they decide."""
        store = self.store
        before = store.lessons.get(lesson.id)
        rivalries = self._rivalries(lesson, opposites) if lesson.state == "active" else []
        challenges = [one for one in rivalries if one.loser.is_the_owners]
        is_live = before and before.state == "active" and before not in self._orphans
        if not is_live and any(one.winner is lesson for one in challenges):
            lesson = lesson.but(state="candidate", vouched_by=self._voucher)
        if before and (before.text, before.project) != (lesson.text, lesson.project):
            editing.close_proposals(store, lesson.id, LEARNER, "Its lesson was judged again.")
        elif before and before.state != lesson.state:
            only = "retire" if lesson.state == "active" else None
            editing.close_proposals(store, lesson.id, LEARNER, f"Its lesson is now {lesson.state}.", only)
        editing.save(store, lesson, what, LEARNER, correction)
        for result in rivalries:
            if result in challenges:
                self._challenge(result.loser.id, result.winner.id)
            elif lesson.state == "active":
                editing.settle(store, result, LEARNER)

    def _rivalries(self, lesson: Lesson, opposites: list[Lesson]) -> list[editing.Rivalry]:
        """Leave out the rivals that this exchange taught, and what has been settled before."""
        ours = {lesson.id, *self._counted, *(orphan.id for orphan in self._orphans)}
        opposed = {one.id: one for one in (*opposites, *self.store.lessons.where(challenger=lesson.id, state="active"))}
        found = (
            editing.rivalry(lesson, rival, self.exchange.project, self.store.now())
            for rival in opposed.values()
            if rival.id not in ours and not self._is_spared(rival)
        )
        return [one for one in found if one and one.loser.id not in one.winner.exception_to]

    # Lessons that are lifted

    def _is_spared(self, lesson: Lesson) -> bool:
        return self.again and vetting.is_spared(self.store, lesson)

    def _challenge(self, key: str, challenger: str | None = None) -> None:
        lesson = self.store.lessons.need(key)
        self.store.save(lesson.but(challenged=self._quote, challenger=challenger), "challenged", LEARNER)

    def _withdraw(self, withdrawal: str) -> list[Teaching]:
        """A wider lesson that is lifted only here stays, and the owner's sentence is an exception to it."""
        store = self.store
        here = next((sentence for sentence in sentences(self._words) if HERE.find(sentence)), "")
        exceptions = []
        for wording in self.index.near(withdrawal):
            lesson = store.lessons.need(wording.lesson)
            holds = lesson.state in editing.OPEN and in_scope(lesson.project, self.exchange.project)
            is_named = withdrawal == wording.text or lifts(withdrawal, wording.text)
            if not (holds and is_named) or lesson.said_at(store.now()) > self.exchange.time or self._is_spared(lesson):
                continue
            if here and lesson.project != self.exchange.project:
                text = lesson_line(here.rstrip("."))
                exceptions.append(Teaching(text=text, standing=True, reach="project", reverses=lesson.id))
            elif lesson.is_the_owners:
                self._challenge(lesson.id)
            else:
                store.save(lesson.but(last_seen=self.exchange.time), "mentioned", LEARNER)
                editing.retire(store, lesson.id, "withdrawn", LEARNER, f'You said: "{self._quote}"')
        return exceptions
