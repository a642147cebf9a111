"""The pipeline behind the hot path: judge, match, record, triage."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from reflection_guard.errors import StoreUnavailable
from reflection_guard.learning.judges.batches import Known, takes_batches
from reflection_guard.learning.judges.boilerplate import without_boilerplate
from reflection_guard.learning.judges.judges import ask_models, classifier_prompt
from reflection_guard.learning.judges.local.judge import LocalJudge, with_repeats
from reflection_guard.learning.lessons import vetting
from reflection_guard.learning.lessons.index import LessonIndex
from reflection_guard.learning.lessons.recording import Recorder
from reflection_guard.learning.lessons.second_opinion import matched
from reflection_guard.llm.model import ModelError
from reflection_guard.llm.models import Models
from reflection_guard.proposals import narrowing
from reflection_guard.proposals.triage import triage
from reflection_guard.records import LOCAL_JUDGES, Correction, Exchange, Lesson, Proposal, Verdict, in_scope
from reflection_guard.store.store import Store
from reflection_guard.text.own_words import own_words

log = logging.getLogger(__name__)

_LEADING, _NEAREST = 30, 3  # lessons that a model is shown: of each project, and for each turn


class Learner:
    def __init__(self, store: Store, models: Models, local: LocalJudge | None = None) -> None:
        self.store, self.models, self.local = store, models, local or LocalJudge()
        self.index = LessonIndex(store)
        self._recorder = Recorder(store, self.index)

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
        """Without what an earlier verdict on these same turns made, which the model is to judge afresh."""
        store = self.store
        lessons = [one for exchange in exchanges for one in self._near(exchange)[:_NEAREST]]
        lessons += [
            one for project in {e.project for e in exchanges} for one in store.leading_lessons(project, _LEADING)
        ]
        theirs = {key for e in exchanges for c in store.corrections.where(exchange=e.id) for key in c.lessons}
        lessons += filter(None, map(store.lessons.get, theirs))
        return {
            lesson.id: lesson
            for lesson in lessons
            if lesson.id not in theirs or lesson.vouched_by == "model" or vetting.is_the_owners(store, lesson)
        }

    async def ask(
        self, exchanges: Sequence[Exchange], models: Models
    ) -> tuple[list[Verdict | ModelError], Known | None]:
        """The models' verdicts on one batch, and the lessons that they were shown, if their prompt shows any."""
        exchanges = [without_boilerplate(self.store, exchange) for exchange in exchanges]
        system = classifier_prompt(self.store.workspace)
        known = self._known(exchanges) if takes_batches(system) else None
        return await ask_models(models, system, exchanges, known or {}), known

    async def matched(self, verdict: Verdict, models: Models, known: Known | None) -> Verdict:
        teachings = [await matched(self.store, self.index, models, one, known) for one in verdict.teachings]
        return verdict.but(teachings=teachings)

    @contextmanager
    def recording(self) -> Iterator[None]:
        """The transaction in which verdicts are recorded and their turns settled, so that each counts once."""
        try:
            with self.store.transaction(redoable=True):
                yield
        except BaseException:
            self.index.reset()  # it may have seen lessons that were rolled back
            raise

    def record(self, exchange: Exchange, verdict: Verdict, *, again: bool = False) -> Correction | None:
        if self.store.is_paused(exchange.project):
            return None
        verdict = narrowing.heed(self.store, exchange, verdict)
        return self._recorder.record(without_boilerplate(self.store, exchange), verdict, again=again)

    def look_again_locally(self, correction: Correction) -> None:
        """Only at what the local judge made, since it can't do better than a model did."""
        if correction.judge in LOCAL_JUDGES:
            exchange = correction.as_exchange()
            verdict = self.judge_locally(exchange)
            with self.recording():
                self.record(exchange, verdict, again=True)

    async def triage_waiting(self, most_proposals: int | None = None, most_calls: int | None = None) -> list[Proposal]:
        """Most repeated first. Past the limit on proposals, a lesson waits until it next recurs."""
        raised: list[Proposal] = []
        asked = 0
        while waiting := self.store.untriaged(200):
            for lesson in waiting:
                proposal, enough = None, most_proposals is not None and len(raised) >= most_proposals
                models = self.models if most_calls is None or asked < most_calls else self.models.none()
                try:
                    asked += 1
                    proposal = None if enough else await triage(self.store, models, lesson)
                except StoreUnavailable:
                    raise
                except Exception:
                    log.exception("Triage of %s failed", lesson.id)
                    enough = True
                if enough:
                    with self.store.transaction():
                        current = self.store.lessons.need(lesson.id)
                        self.store.save(current.but(triaged_at_count=current.count), "put off", "learner")
                raised += [proposal] if proposal else []
                await asyncio.sleep(0)
        return raised
