"""The dispatcher settles when a live turn is judged, and by whom. The local judge decides how soon, never whether."""

import logging

from reflection_guard.english.reader import is_rule
from reflection_guard.errors import StoreUnavailable
from reflection_guard.guarding.admission import drain_queue
from reflection_guard.learning.judges import boilerplate
from reflection_guard.learning.judges.batches import BATCH
from reflection_guard.learning.learner import Learner
from reflection_guard.learning.lessons.editing import end_due
from reflection_guard.llm.metering import Quota
from reflection_guard.llm.model import ModelError
from reflection_guard.llm.models import Models
from reflection_guard.proposals import changing
from reflection_guard.records import Exchange, Verdict
from reflection_guard.store.inbox import Priority, Waiting
from reflection_guard.text.own_words import own_words
from reflection_guard.text.sentences import is_english, sentences

log = logging.getLogger(__name__)

# The seconds that a turn waits for its batch to fill.
_WAITS = {Priority.LIKELY: 0, Priority.POSSIBLE: 0, Priority.ORDINARY: 600, Priority.FULL_BATCH: 6 * 3600}
LONGEST_WAIT = 900.0  # for a second look
_SECOND_LOOKS = 3  # when the fault lies with the exchange; an outage may last as long as it likes
_AT_ONCE = 4  # turns that the local judge takes before other work gets a chance
_FEW_CALLS = 30  # with no more left today, ordinary turns go only in full batches
_RESERVE = 5  # the day's last calls, a quarter at most, are for likely corrections


class Dispatcher:
    def __init__(self, learner: Learner) -> None:
        self.learner = learner
        self.store = learner.store
        self.models = learner.models

    def drain(self) -> None:
        drain_queue(self.store, self.models.settings)

    async def work(self) -> bool:
        """Judge some of what waits in the inbox. Return False if there was nothing to do."""
        end_due(self.store)
        pending = self.store.inbox.pending(_AT_ONCE)
        for waiting in pending:
            self._take_in(waiting)
        return bool(pending) or any([await self._send(host) for host in self.store.inbox.hosts()])

    def _take_in(self, waiting: Waiting) -> None:
        store = self.store
        exchange = waiting.exchange
        if store.is_paused(exchange.project):
            return store.inbox.settle(exchange, "paused")
        for tainted in boilerplate.note(store, exchange):
            if tainted.was_live:
                store.inbox.reopen(tainted.as_exchange())
            else:  # history goes to no model unasked
                self.learner.look_again_locally(tainted)
        models = self.models.of(exchange.host)
        if not models.expected():
            return self._record(exchange, self.learner.judge_locally(exchange))
        priority = self._priority(exchange, models.quota())
        with store.transaction(redoable=True):
            store.inbox.add_to_batch(exchange, priority, store.now() + _WAITS[priority])
        if not models.ready():
            self._stand_in(waiting, None)

    def _priority(self, exchange: Exchange, quota: Quota | None) -> Priority:
        exchange = boilerplate.without_boilerplate(self.store, exchange)
        try:
            if exchange.stopped or self.learner.local.urgency(exchange):
                return Priority.LIKELY
        except Exception:
            log.exception("Scoring the exchange %s failed", exchange.id)
            return Priority.LIKELY
        if quota is None or 2 * quota.left > quota.daily:
            # The local judge reads only English, and a rule may sound like any other request to it.
            words = own_words(exchange.user)
            if not is_english(words) or any(map(is_rule, sentences(words[:1000]))):
                return Priority.POSSIBLE
        return Priority.FULL_BATCH if quota and quota.left <= _FEW_CALLS else Priority.ORDINARY

    async def _send(self, host: str) -> bool:
        """Send one batch of this host's turns, if one is due."""
        store = self.store
        models = self.models.of(host)
        if not models.ready():
            batch = store.inbox.batched(host, _AT_ONCE)
            for waiting in batch:
                self._stand_in(waiting, None)
            return bool(batch)
        due = self._due(host, models)
        if not due:
            return False
        batch = []
        for waiting in due:
            if store.is_paused(waiting.exchange.project):
                store.inbox.settle(waiting.exchange, "paused")
            else:
                batch.append(waiting)
        results, known = await self.learner.ask([waiting.exchange for waiting in batch], models)
        for waiting, result in sorted(zip(batch, results, strict=True), key=lambda pair: pair[0].exchange.time):
            if isinstance(result, ModelError):
                self._stand_in(waiting, result)
            else:
                await changing.ask(store, models, waiting.exchange)
                self._record(waiting.exchange, await self.learner.completed(waiting.exchange, result, models, known))
        return True

    def _due(self, host: str, models: Models) -> list[Waiting]:
        now = self.store.now()
        batch = self.store.inbox.batched(host, BATCH)
        again = self.store.inbox.provisional(host, now, LONGEST_WAIT, BATCH)
        quota = models.quota()
        is_reserved = quota and quota.left <= min(_RESERVE, quota.daily // 4)
        if is_reserved and all(waiting.priority < Priority.LIKELY for waiting in again):
            again = []
        # A time further off than any we set means that the clock went back.
        is_due = any(not now < waiting.retry_at <= now + _WAITS[waiting.priority] for waiting in batch)
        is_due |= len(batch) == BATCH and not is_reserved
        if not is_due and again and again[0].attempts:
            # It gets smaller each time, in case the model times out on one turn, or on so many.
            return again[: max(1, BATCH >> (again[0].attempts - 1))]
        batch += [waiting for waiting in again if not waiting.attempts]
        return sorted(batch, key=lambda waiting: -waiting.priority)[:BATCH] if is_due or again else []

    def _stand_in(self, waiting: Waiting, failure: ModelError | None) -> None:
        """The local judge takes plain rules at once, and a model looks later."""
        verdict = None if waiting.state == "provisional" else self.learner.judge_locally(waiting.exchange)
        is_hopeless = failure and not failure.outage and waiting.attempts >= _SECOND_LOOKS
        later = self.store.now() + min(LONGEST_WAIT, 15 * 2.0 ** min(waiting.attempts, 10))
        failed = failure is not None and not failure.retry_after  # a spent quota says nothing of the batch
        self._record(waiting.exchange, verdict, None if is_hopeless else later, failed=failed)

    def _record(
        self, exchange: Exchange, verdict: Verdict | None, again_at: float | None = None, *, failed: bool = False
    ) -> None:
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
                    inbox.postpone(exchange, again_at, failed=failed)
        except StoreUnavailable:
            raise
        except Exception:
            log.exception("Recording the exchange %s failed", exchange.id)
            inbox.postpone(exchange, self.store.now() + LONGEST_WAIT, failed=True)
