"""A run of `learn` takes exchanges from files to lessons. Each counts once, so a second run resumes the first."""

import asyncio
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.guarding import client
from reflection_guard.hosts.conversation import LOGGED
from reflection_guard.learning.dispatch import Dispatcher
from reflection_guard.learning.history.reader import Sources
from reflection_guard.learning.judges import boilerplate
from reflection_guard.learning.judges.batches import BATCH, classifier_prompt, takes_batches, tokens_for
from reflection_guard.learning.learner import Learner
from reflection_guard.learning.lessons import scope
from reflection_guard.learning.lessons.editing import end_due
from reflection_guard.llm.models import Models
from reflection_guard.records import LOCAL_JUDGES, TURN_MARK, Call, Exchange, Proposal, Verdict
from reflection_guard.store.inbox import SAME_TURN
from reflection_guard.store.store import Store
from reflection_guard.text.clean import clip, counted

STAND_IN = "stand-in"  # the local judge, where a model failed: the next run asks again
_READ_AHEAD = 120  # exchanges
_AT_ONCE = 2 * BATCH
_GIVE_UP_AFTER = 2  # batches
_TURNS_A_TRIAGE = 80
_TRIAGE_TOKENS = 1500
_FEW_PROPOSALS = 5
_MANY_TURNS = 1000  # an exchange file with more is treated as history


@dataclass
class Tally:
    exchanges: int = 0
    known: int = 0
    paused: int = 0
    judged: int = 0
    corrections: int = 0
    queued: int = 0
    model_failures: int = 0
    model_trouble: str = ""
    trouble: str = ""


class Estimate(NamedTuple):
    turns: int
    calls: int
    tokens: int


def _triage_calls(turns: int) -> int:
    """Return how many lessons of a history a model is asked to find a gate for. The compiler looks at the rest."""
    return min(50, math.ceil(turns / _TURNS_A_TRIAGE))


def judged_locally(store: Store) -> Iterator[Exchange]:
    corrections = [one for judge in LOCAL_JUDGES for one in store.corrections.where(judge=judge, dismissed=False)]
    return (correction.as_exchange() for correction in sorted(corrections, key=lambda one: one.time))


def _was_heard_live(store: Store, logged: Exchange) -> bool:
    """Say whether a shim already brought the turn that a transcript now repeats."""
    window = (logged.time - SAME_TURN, logged.time + SAME_TURN)
    corrections = store.corrections.select("WHERE time BETWEEN ? AND ? AND exchange NOT LIKE 'file:%'", *window)
    openings = [correction.user[:30] for correction in corrections]  # hosts mask secrets in their own way
    return logged.user[:30] in openings or store.inbox.has_heard(logged.user, *window)


@dataclass
class Importer:
    learner: Learner
    rejudge: bool = False
    project: str | None = None  # the project that all of it belongs to, if the owner says
    tally: Tally = field(default_factory=Tally)
    _failed_in_a_row: int = 0

    def _is_new(self, exchange: Exchange) -> bool:
        store = self.learner.store
        judge = store.inbox.judge(exchange.id)
        if judge is None:
            is_ours = store.corrections.count(exchange=exchange.id)
            return bool(is_ours) or not (exchange.id.startswith(LOGGED) and _was_heard_live(store, exchange))
        if judge == "":  # 0.1.0 noted the judge only with a correction
            judge = next((one.judge for one in store.corrections.where(exchange=exchange.id)), "local")
        again = judge == STAND_IN or (self.rejudge and judge in LOCAL_JUDGES)
        return again and bool(self.learner.models.expected())

    def estimate(self, exchanges: Iterable[Exchange]) -> Estimate:
        store = self.learner.store
        seen: set[int] = set()
        tokens = 0
        for exchange in exchanges:
            is_wanted = hash(exchange.id) not in seen and self._is_new(exchange)
            if is_wanted and not store.is_paused(self.project or exchange.project):
                seen.add(hash(exchange.id))
                tokens += tokens_for(exchange)
        system = classifier_prompt(store.workspace)
        calls = math.ceil(len(seen) / (BATCH if takes_batches(system) else 1))
        triage = _triage_calls(len(seen))
        return Estimate(len(seen), calls + triage, tokens + calls * (len(system) // 4 + 800) + triage * _TRIAGE_TOKENS)

    async def learn(self, exchanges: Iterable[Exchange]) -> None:
        """While the database can't be written, the rest goes to the queue file."""
        store = self.learner.store
        tally = self.tally
        stream = iter(exchanges)
        waiting: dict[str, Exchange] = {}
        while True:
            read = [e.but(time=min(e.time, store.now())).redacted() for e in islice(stream, _READ_AHEAD)]
            tally.exchanges += len(read)
            try:
                if not tally.trouble:
                    self._admit(read, waiting)
                    while waiting and (not read or len(waiting) >= _AT_ONCE):
                        turns = list(islice(waiting.values(), _AT_ONCE))
                        await self._judge(turns)
                        for exchange in turns:
                            del waiting[exchange.id]
                        store.prune_calls(self.learner.models.settings.history_days)
            except StoreUnavailable as error:
                tally.trouble = str(error)
            if tally.trouble:
                rest = waiting | {exchange.id: exchange for exchange in read}
                waiting = {}
                store.queue.append(exchange.model_dump(mode="json") for exchange in rest.values())
                tally.queued += len(rest)
            if not read:
                return

    def _admit(self, read: list[Exchange], waiting: dict[str, Exchange]) -> None:
        store = self.learner.store
        with store.transaction(redoable=True):
            for exchange in read:
                exchange.project = store.projects.of(self.project or exchange.project)
                if exchange.id in waiting or not self._is_new(exchange):
                    self.tally.known += 1
                    if self.project and exchange.project:
                        scope.move(store, exchange.id, exchange.project)
                elif store.is_paused(exchange.project):
                    self.tally.paused += 1
                else:
                    for tainted in boilerplate.note(store, exchange):
                        if self.learner.models.expected() and not tainted.was_live:
                            waiting.setdefault(tainted.exchange, tainted.as_exchange())
                        else:
                            self.learner.look_again_locally(tainted)
                    waiting[exchange.id] = exchange

    async def _judge(self, turns: Sequence[Exchange]) -> None:
        learner = self.learner
        models = learner.models
        if not models.expected():
            for exchange in turns:  # one by one, since a turn may repeat the lesson of the one before
                self._record(exchange, learner.judge_locally(exchange))
            return
        if self._failed_in_a_row >= _GIVE_UP_AFTER:
            for exchange in turns:
                self._stand_in(exchange, self.tally.model_trouble)
            return
        batches = [turns[start : start + BATCH] for start in range(0, len(turns), BATCH)]
        answers = await asyncio.gather(*(learner.ask(batch, models) for batch in batches))
        for batch, (results, known) in zip(batches, answers, strict=True):
            for exchange, result in zip(batch, results, strict=True):
                if isinstance(result, Verdict):
                    self._record(exchange, await learner.completed(exchange, result, models, known))
                else:
                    self._stand_in(exchange, str(result))
            mostly_failed = 2 * sum(not isinstance(result, Verdict) for result in results) > len(results)
            self._failed_in_a_row = self._failed_in_a_row + 1 if mostly_failed else 0

    def _stand_in(self, exchange: Exchange, failure: str) -> None:
        self.tally.model_failures += 1
        self.tally.model_trouble = self.tally.model_trouble or failure.rstrip(".") + "."
        if self.learner.store.inbox.judge(exchange.id) is None:
            self._record(exchange, self.learner.judge_locally(exchange), STAND_IN)

    def _record(self, exchange: Exchange, verdict: Verdict, judge: str = "") -> None:
        learner = self.learner
        store = learner.store
        with learner.recording():
            if store.inbox.state(exchange.id) is None:
                store.calls.add(_calls(exchange))
                if exchange.id.startswith(LOGGED):
                    store.inbox.replace_live(exchange)
            correction = learner.record(exchange, verdict, again=self.rejudge)
            store.inbox.settle(exchange, judge or verdict.judge)
        self.tally.judged += 1
        self.tally.corrections += bool(correction and correction.label == "CORRECTION")


def _calls(exchange: Exchange) -> list[Call]:
    """Return the turn's calls and reply, for replaying gates over."""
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


class LearnRun:
    """A run imports the files, catches up with the queue before and after, and has the new lessons triaged."""

    def __init__(
        self, paths: list[Path], store: Store, models: Models, live: Models, project: str | None, *, rejudge: bool
    ) -> None:
        """The `live` models are for the turns that wait in the queue."""
        if rejudge and not models.expected():
            raise GuardError("--rejudge needs a model. Run `install claude-code --lend`, start a host, or set a key.")
        self._store = store
        self._models = models
        self._dispatcher = Dispatcher(Learner(store, live))
        self.sources = Sources(paths, live.settings, store.now())
        self.importer = Importer(Learner(store, models), rejudge, project)

    def _exchanges(self, on_progress: Callable[[float], None] = lambda done: None) -> Iterator[Exchange]:
        """The files come first, since they have more of each exchange than the store kept."""
        yield from self.sources.read(on_progress)
        if self.importer.rejudge:
            yield from judged_locally(self._store)

    def _is_large(self, turns: int) -> bool:
        return self.sources.is_history or self.importer.rejudge or turns > _MANY_TURNS

    def needs_consent(self) -> Estimate | None:
        """Estimate what it would send, unless that is a small file of exchanges for the owner's own provider."""
        models = self._models
        if not models.expected():
            return None
        if not self.sources.can_be_read_twice:
            return None if models.providers else Estimate(0, 0, 0)
        try:
            estimate = self.importer.estimate(self._exchanges())
        except StoreUnavailable:
            return None  # it all goes to the queue file
        return estimate if estimate.turns and (self._is_large(estimate.turns) or not models.providers) else None

    async def go(self, on_progress: Callable[[float], None]) -> list[Proposal]:
        tally = self.importer.tally
        with self._store.workspace.lock("import", wait=True):
            await self._catch_up()
            self._store.projects.expect(self.sources.folders())
            await self.importer.learn(self._exchanges(on_progress))
            await self._catch_up()
            if tally.trouble:
                queued = counted(tally.queued, "exchange")
                raise GuardError(f"{tally.trouble}\n{queued} went to the queue file, to be learnt when that is mended.")
            if self._is_large(tally.exchanges):
                return await self.importer.learner.triage_waiting(_FEW_PROPOSALS, _triage_calls(tally.judged))
            return await self.importer.learner.triage_waiting()

    async def _catch_up(self) -> None:
        store = self._store
        try:
            self._dispatcher.drain()
            end_due(store)
            if not client.running(store.workspace):
                store.inbox.hurry()
                while await self._dispatcher.work():
                    pass
        except StoreUnavailable as error:
            self.importer.tally.trouble = str(error)
