"""Runs exchanges from files through the pipeline. Each counts once, so a second run resumes the first."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from reflection_guard.errors import StoreUnavailable
from reflection_guard.history.conversation import LOGGED
from reflection_guard.learning.learner import Learner
from reflection_guard.records import TURN_MARK, Call, Exchange
from reflection_guard.store.drain import redacted
from reflection_guard.text.clean import clip


@dataclass
class Tally:
    exchanges: int = 0
    known: int = 0
    corrections: int = 0
    queued: int = 0
    model_failures: int = 0
    trouble: str = ""


async def learn(learner: Learner, exchanges: Iterable[Exchange], tally: Tally) -> None:
    """While the database can't be written, the rest goes to the queue file."""
    store, stream = learner.store, iter(exchanges)
    while batch := [
        redacted(e.but(time=min(e.time, store.now()))) for e in islice(stream, 8 if learner.models.offered() else 100)
    ]:
        tally.exchanges += len(batch)
        try:
            if not tally.trouble:
                await _learn_batch(learner, batch, tally)
                continue
        except StoreUnavailable as error:
            tally.trouble = str(error)
        store.queue.append(exchange.model_dump(mode="json") for exchange in batch)
        tally.queued += len(batch)


async def _learn_batch(learner: Learner, batch: list[Exchange], tally: Tally) -> None:
    store = learner.store
    new = {
        e.id: e
        for e in batch
        if store.inbox.state(e.id) != "done" and not (e.id.startswith(LOGGED) and store.heard_live(e.user, e.time))
    }
    tally.known += len(batch) - len(new)
    calls = [call for e in new.values() if store.inbox.state(e.id) is None for call in _calls(e)]
    results = list(zip(new.values(), await learner.judge_all(list(new.values())), strict=True))
    tally.model_failures += sum(1 for _, judged in results if judged is None or judged.failure)
    if learner.models.offered():
        for exchange, judged in results:
            tally.corrections += await learner.conclude(exchange, judged) is not None
        results = []
    with store.transaction():
        tally.corrections += sum(learner.commit(exchange, judged, {}) is not None for exchange, judged in results)
        store.calls.add(calls)
        store.prune_calls(learner.models.settings.history_days)


def _calls(exchange: Exchange) -> list[Call]:
    """For replaying gates over."""
    done = [(call.tool, call.args) for call in exchange.tools]
    done += [("reply", {"text": clip(exchange.assistant, 4000)})] * bool(exchange.assistant)
    return [
        Call(
            time=exchange.time,
            session=exchange.session,
            project=exchange.project,
            tool=tool,
            args=args,
            said=exchange.assistant[:1500] * (tool == "spawn"),
        )
        for tool, args in [*done, (TURN_MARK, {})]
    ]
