"""The learner has an exchange judged, matches and records its lessons, and has those triaged."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from reflection_guard.errors import StoreUnavailable
from reflection_guard.learning.judges.answers import Known, Match, is_a_lesson
from reflection_guard.learning.judges.batches import ModelJudges, classifier_prompt, takes_batches
from reflection_guard.learning.judges.boilerplate import without_boilerplate
from reflection_guard.learning.judges.local import LocalJudge, with_repeats
from reflection_guard.learning.lessons import vetting
from reflection_guard.learning.lessons.editing import LEARNER, OPEN
from reflection_guard.learning.lessons.index import LessonIndex
from reflection_guard.learning.lessons.recording import Recording
from reflection_guard.llm.model import ModelError, Request, fenced
from reflection_guard.llm.models import Models
from reflection_guard.proposals import changing
from reflection_guard.proposals.triage import triage
from reflection_guard.reasoning.structured import ask_for, recorder
from reflection_guard.records import LOCAL_JUDGES, Correction, Exchange, Lesson, Proposal, Teaching, Verdict, in_scope
from reflection_guard.shipped_files import prompt
from reflection_guard.store.store import Store
from reflection_guard.text.clean import lesson_line
from reflection_guard.text.own_words import own_words
from reflection_guard.text.redact import redact

log = logging.getLogger(__name__)

# How many lessons a model is shown.
_LEADING = 30  # of each project
_NEAREST = 3  # for each turn
_LATEST = 10  # to match a new one with


class Learner:
    def __init__(self, store: Store, models: Models, local: LocalJudge | None = None) -> None:
        self.store = store
        self.models = models
        self.local = local or LocalJudge()
        self.index = LessonIndex(store)
        self._judges = ModelJudges()

    def judge_locally(self, exchange: Exchange) -> Verdict:
        """An exchange that breaks the judge counts as OK, so that it holds up no other."""
        exchange = without_boilerplate(self.store, exchange)
        try:
            verdict = self.local.judge(exchange)
            return with_repeats(verdict, exchange, self._active_near(exchange))
        except StoreUnavailable:
            raise
        except Exception:
            log.exception("Judging the exchange %s failed", exchange.id)
            return Verdict(label="OK", confidence=0, reasoning="The local judge failed on it.", judge="local")

    def _near(self, exchange: Exchange) -> list[Lesson]:
        return [one for one in self.index.nearest(own_words(exchange.user)) if in_scope(one.project, exchange.project)]

    def _active_near(self, exchange: Exchange) -> Iterator[Lesson]:
        yield from (lesson for lesson in self._near(exchange) if lesson.state == "active")

    def _known(self, exchanges: Sequence[Exchange]) -> Known:
        """Leave out what an earlier verdict on these same turns made, which the model is to judge afresh."""
        store = self.store
        lessons = [one for exchange in exchanges for one in self._near(exchange)[:_NEAREST]]
        for project in {exchange.project for exchange in exchanges}:
            lessons += vetting.leading(store, project, _LEADING)
        theirs = {key for e in exchanges for c in store.corrections.where(exchange=e.id) for key in c.lessons}
        lessons += filter(None, map(store.lessons.get, theirs))
        return {
            lesson.id: lesson
            for lesson in lessons
            if lesson.id not in theirs or lesson.vouched_by == "model" or vetting.is_spared(store, lesson)
        }

    async def ask(self, exchanges: Sequence[Exchange], models: Models) -> tuple[list[Verdict | ModelError], Known]:
        """Return the models' verdicts on one batch, and the lessons that they were shown."""
        exchanges = [without_boilerplate(self.store, exchange) for exchange in exchanges]
        system = classifier_prompt(self.store.workspace)
        known = self._known(exchanges) if takes_batches(system) else {}
        return await self._judges.ask(models, system, exchanges, known), known

    async def completed(self, exchange: Exchange, verdict: Verdict, models: Models, known: Known) -> Verdict:
        """Return a model's verdict as it is to be recorded, once the turns before it have been."""
        if verdict.unquoted:  # a model that can't quote must not cost the owner a plain rule
            local = self.judge_locally(exchange)
            return local if local.lessons else verdict
        return verdict.but(teachings=[await self._matched(exchange, one, models, known) for one in verdict.teachings])

    async def _matched(self, exchange: Exchange, teaching: Teaching, models: Models, known: Known) -> Teaching:
        """Ask how a new lesson relates to those that its judge did not see, such as another batch's."""
        ready = models.ready()
        if not ready or not teaching.sure or teaching.repeats or self.index.relatives(teaching.text)[0]:
            return teaching
        own = {key for correction in self.store.corrections.where(exchange=exchange.id) for key in correction.lessons}
        unseen = {
            lesson.id: lesson.text
            for lesson in (*self.index.nearest(teaching.text)[:_NEAREST], *self.store.lessons.latest(_LATEST))
            if lesson.state in OPEN and in_scope(lesson.project, exchange.project) and lesson.id not in {*known, *own}
        }
        if not unseen:
            return teaching
        request = Request(prompt("match"), fenced(new=teaching.text, lessons=unseen), "match")
        try:
            match = await ask_for(Match, ready[0], request, recorder(self.store, "match", ready[0].name))
        except ModelError as error:
            log.warning("Matching by wording alone: %s", error)
            return teaching
        if match.same in unseen:
            text = lesson_line(redact(match.wording)) if is_a_lesson(match.wording) else unseen[match.same]
            teaching = teaching.but(repeats=match.same, text=text)
        return teaching.but(reverses=match.opposite) if match.opposite in unseen else teaching

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Open the transaction in which verdicts are recorded and their turns settled, so that each counts once."""
        try:
            with self.store.transaction(redoable=True):
                yield
        except BaseException:
            self.index.reset()  # it may have seen lessons that were rolled back
            raise

    def record(self, exchange: Exchange, verdict: Verdict, *, again: bool = False) -> Correction | None:
        if self.store.is_paused(exchange.project):
            return None
        verdict = changing.heed(self.store, exchange, verdict)
        return Recording(self.store, self.index, without_boilerplate(self.store, exchange), verdict, again).write()

    def look_again_locally(self, correction: Correction) -> None:
        """The local judge looks only at what it made itself, since it can't do better than a model did."""
        if correction.judge in LOCAL_JUDGES:
            exchange = correction.as_exchange()
            verdict = self.judge_locally(exchange)
            with self.recording():
                self.record(exchange, verdict, again=True)

    async def triage_waiting(self, most_proposals: int | None = None, most_calls: int | None = None) -> list[Proposal]:
        """Triage the most repeated lessons first. Past the limit on proposals, a lesson waits until it next recurs."""
        raised: list[Proposal] = []
        asked = 0
        while waiting := self.store.untriaged(200):
            for lesson in waiting:
                models = self.models if most_calls is None or asked < most_calls else self.models.none()
                asked += 1
                if most_proposals is None or len(raised) < most_proposals:
                    raised += await self._triage(lesson, models)
                else:
                    self._put_off(lesson)
                await asyncio.sleep(0)
        return raised

    async def _triage(self, lesson: Lesson, models: Models) -> list[Proposal]:
        try:
            proposal = await triage(self.store, models, lesson)
        except StoreUnavailable:
            raise
        except Exception:
            log.exception("Triage of %s failed", lesson.id)
            self._put_off(lesson)
            return []
        return [proposal] if proposal else []

    def _put_off(self, lesson: Lesson) -> None:
        with self.store.transaction():
            current = self.store.lessons.need(lesson.id)
            self.store.save(current.but(triaged_at_count=current.count), "put off", LEARNER)
