"""When a live turn is judged, and by whom. The local judge decides how soon, never whether."""

import logging

from reflection_guard.errors import StoreUnavailable
from reflection_guard.guarding.admission import drain_queue
from reflection_guard.learning.judges import boilerplate
from reflection_guard.learning.judges.batches import BATCH
from reflection_guard.learning.learner import Learner
from reflection_guard.llm.model import ModelError
from reflection_guard.proposals import narrowing
from reflection_guard.records import Exchange, Verdict
from reflection_guard.store.inbox import Waiting

log = logging.getLogger(__name__)

BATCH_WAIT = 600.0
LONGEST_WAIT = 900.0
_SECOND_LOOKS = 3  # when the fault lies with the exchange; an outage may last as long as it likes
_AT_ONCE = 4  # turns that the local judge takes before other work gets a chance


class Dispatcher:
    def __init__(self, learner: Learner) -> None:
        self.learner, self.store, self.models = learner, learner.store, learner.models

    def drain(self) -> None:
        drain_queue(self.store, self.models.settings)

    async def work(self) -> bool:
        """Judge some of what waits in the inbox. False if there was nothing to do."""
        if pending := self.store.inbox.pending(_AT_ONCE):
            for waiting in pending:
                self._take_in(waiting)
            return True
        return any([await self._send(host) for host in self.store.inbox.hosts()])

    def _take_in(self, waiting: Waiting) -> None:
        store, exchange = self.store, waiting.exchange
        if store.is_paused(exchange.project):
            return store.inbox.settle(exchange, "paused")
        for tainted in boilerplate.note(store, exchange):
            if tainted.was_live:
                store.inbox.reopen(tainted.as_exchange())
            else:  # history goes to no model unasked
                self.learner.look_again_locally(tainted)
        models = self.models.of(exchange.host)
        if not models.expected():
            self._conclude(exchange, self.learner.judge_locally(exchange))
        elif not models.ready():
            self._stand_in(waiting, None)
        else:
            wait = 0 if exchange.stopped or self._is_urgent(exchange) else BATCH_WAIT
            with store.transaction(redoable=True):
                store.inbox.postpone(exchange, "batched", store.now() + wait)

    def _is_urgent(self, exchange: Exchange) -> bool:
        try:
            return self.learner.local.urgency(boilerplate.without_boilerplate(self.store, exchange))
        except Exception:
            log.exception("Scoring the exchange %s failed", exchange.id)
            return True

    async def _send(self, host: str) -> bool:
        """One batch of this host's turns, if one is due."""
        store, models, now = self.store, self.models.of(host), self.store.now()
        batch = store.inbox.batched(host, BATCH)
        if not models.ready():
            for waiting in batch[:_AT_ONCE]:
                self._stand_in(waiting, None)
            return bool(batch)
        # A time further off than any we set means that the clock went back.
        is_due = len(batch) == BATCH or any(not now < waiting.retry_at <= now + BATCH_WAIT for waiting in batch)
        again = store.inbox.provisional(host, now, LONGEST_WAIT, BATCH)
        if not is_due and again and again[0].attempts:
            # Smaller each time, in case it is one turn, or the batch's size, that the model fails on.
            batch = again[: max(1, BATCH >> (again[0].attempts - 1))]
        elif is_due or again:
            batch = [*batch, *(waiting for waiting in again if not waiting.attempts)][:BATCH]
        else:
            return False
        for waiting in [waiting for waiting in batch if store.is_paused(waiting.exchange.project)]:
            store.inbox.settle(waiting.exchange, "paused")
            batch.remove(waiting)
        results, known = await self.learner.ask([waiting.exchange for waiting in batch], models)
        for waiting, result in sorted(zip(batch, results, strict=True), key=lambda pair: pair[0].exchange.time):
            if isinstance(result, ModelError):
                self._stand_in(waiting, result)
            else:
                await narrowing.ask(store, models, waiting.exchange)
                self._conclude(waiting.exchange, await self.learner.matched(result, models, known))
        return True

    def _conclude(self, exchange: Exchange, verdict: Verdict) -> None:
        self._record(exchange, verdict, None, failed=False)

    def _stand_in(self, waiting: Waiting, failure: ModelError | None) -> None:
        """The local judge takes plain rules at once, and a model looks later."""
        verdict = None if waiting.state == "provisional" else self.learner.judge_locally(waiting.exchange)
        hopeless = failure and not failure.outage and waiting.attempts >= _SECOND_LOOKS
        later = self.store.now() + min(LONGEST_WAIT, 15 * 2.0 ** min(waiting.attempts, 10))
        self._record(waiting.exchange, verdict, None if hopeless else later, failed=failure is not None)

    def _record(self, exchange: Exchange, verdict: Verdict | None, again_at: float | None, *, failed: bool) -> None:
        inbox = self.store.inbox
        try:
            with self.learner.recording():
                if inbox.state(exchange.id) == "done":  # by another process, or forgotten meanwhile
                    return
                if verdict:
                    self.learner.record(exchange, verdict)
                if again_at is None:
                    inbox.settle(exchange, verdict.judge if verdict else "local")
                else:
                    inbox.postpone(exchange, "provisional", again_at, failed=failed)
        except StoreUnavailable:
            raise
        except Exception:
            log.exception("Recording the exchange %s failed", exchange.id)
            inbox.postpone(exchange, "provisional", self.store.now() + LONGEST_WAIT, failed=True)
