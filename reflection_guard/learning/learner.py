"""The pipeline behind the hot path: drain the queue, judge, match, record, triage."""

import asyncio
import logging
from functools import partial

from pydantic import BaseModel

from reflection_guard.errors import StoreUnavailable
from reflection_guard.judging.judges import Judged, Judges
from reflection_guard.judging.local.judge import LocalJudge
from reflection_guard.lessons.index import LessonIndex
from reflection_guard.lessons.matching import Relation
from reflection_guard.lessons.recording import Hints, Recorder
from reflection_guard.llm.model import ModelError, Request, fenced
from reflection_guard.llm.models import Models
from reflection_guard.proposals.triage import triage
from reflection_guard.reasoning.structured import ask_for, recorder
from reflection_guard.records import Correction, Exchange, Proposal, Verdict
from reflection_guard.settings import skips
from reflection_guard.shipped_files import prompt
from reflection_guard.store.drain import drain
from reflection_guard.store.store import Store

log = logging.getLogger(__name__)

LONGEST_WAIT = 900.0
_SECOND_LOOKS = 3  # when the fault lies with the exchange; an outage may last as long as it likes
_AT_ONCE = 4


class Match(BaseModel):
    same: str | None = None
    opposite: str | None = None


class Learner:
    def __init__(self, store: Store, models: Models, local: LocalJudge | None = None) -> None:
        self.store, self.models, self.judges = store, models, Judges(models, store)
        self.judges.local = local or self.judges.local
        self.index = LessonIndex(store)
        self._recorder = Recorder(store, self.judges.local, self.index)

    def drain(self) -> None:
        drain(self.store, partial(skips, self.models.settings))

    async def work(self) -> bool:
        """Judge some of what waits in the inbox. False if there was nothing to do."""
        store = self.store
        due = store.inbox.due(store.now(), _AT_ONCE, LONGEST_WAIT)
        if self.models.offered() and not self.models.ready():
            due = [waiting for waiting in due if waiting.state == "pending"]
        judged = await self.judge_all([waiting.exchange for waiting in due])
        for waiting, result in zip(due, judged, strict=True):
            await self.conclude(waiting.exchange, result, waiting.attempts)
        return bool(due)

    async def judge_all(self, exchanges: list[Exchange]) -> list[Judged | None]:
        """None for an exchange that broke the judge, which must not hold up the others."""
        limit = asyncio.Semaphore(1 if [m.name for m in self.models.offered()] == ["host"] else _AT_ONCE)

        async def judge(exchange: Exchange) -> Judged | None:
            async with limit:
                try:
                    return await self.judges.judge(exchange)
                except StoreUnavailable:
                    raise
                except Exception:
                    log.exception("Judging the exchange %s failed", exchange.id)
                    return None

        return await asyncio.gather(*map(judge, exchanges))

    async def conclude(self, exchange: Exchange, judged: Judged | None, attempts: int = 0) -> Correction | None:
        hints = await self.hints(judged.verdict) if judged else {}
        try:
            return self.commit(exchange, judged, hints, attempts)
        except StoreUnavailable:
            raise
        except Exception:
            log.exception("Recording the exchange %s failed", exchange.id)
            return self.commit(exchange, None, {}, attempts)

    def commit(self, exchange: Exchange, judged: Judged | None, hints: Hints, attempts: int = 0) -> Correction | None:
        store = self.store
        try:
            with store.transaction(redoable=True):
                if store.inbox.state(exchange.id) == "done":
                    return None
                later = store.now() + min(LONGEST_WAIT, 15 * 2.0 ** min(attempts, 10))
                if judged is None:
                    store.inbox.postpone(exchange, "provisional", later)
                    return None
                correction = self._recorder.record(exchange, judged.verdict, hints)
                failure = judged.failure
                if failure and judged.verdict.label == "OK" and (failure.outage or attempts < _SECOND_LOOKS):
                    store.inbox.postpone(exchange, "provisional", later)
                else:
                    store.inbox.settle(exchange)
                return correction
        except BaseException:
            self.index.reset()  # it may have seen lessons that were rolled back
            raise

    async def hints(self, verdict: Verdict) -> Hints:
        """A model's opinion, for a lesson whose wording matches none that we have."""
        hints: Hints = {}
        similarity = self.judges.local.similarity if verdict.lessons else None
        for text in verdict.lessons:
            self.index.sync()
            models = self.models.ready()
            if not models or any(found == "same" for _, found in self.index.related(text, similarity)):
                continue
            if known := dict(self.index.for_a_model(text, similarity)):
                request = Request(prompt("match"), fenced(new=text, lessons=known), "match")
                try:
                    match = await ask_for(Match, models[0], request, recorder(self.store, "match", models[0].name))
                except ModelError as error:
                    log.warning("Matching by wording alone: %s", error)
                    continue
                named: list[tuple[str | None, Relation]] = [(match.same, "same"), (match.opposite, "opposite")]
                hints[text] = [(key, relation) for key, relation in named if key and key in known]
        return hints

    async def triage_waiting(self, most_proposals: int | None = None) -> list[Proposal]:
        """Most repeated first. Past the limit, a lesson waits until it next recurs."""
        raised: list[Proposal] = []
        asked = 0
        while waiting := self.store.untriaged(200):
            for lesson in waiting:
                proposal = None
                enough = most_proposals is not None and (len(raised) >= most_proposals or asked >= 10 * most_proposals)
                try:
                    asked += bool(self.models.ready())
                    proposal = None if enough else await triage(self.store, self.models, lesson)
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
