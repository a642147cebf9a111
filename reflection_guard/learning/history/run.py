"""One run of `learn`: from files to lessons and proposals."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.guarding import client
from reflection_guard.learning.dispatch import Dispatcher
from reflection_guard.learning.history.importer import Estimate, Importer, judged_locally, triage_calls
from reflection_guard.learning.history.reader import Sources
from reflection_guard.learning.learner import Learner
from reflection_guard.learning.lessons.editing import end_due
from reflection_guard.llm.models import Models
from reflection_guard.records import Exchange, Proposal
from reflection_guard.store.store import Store
from reflection_guard.text.clean import counted

_FEW_PROPOSALS = 5
_MANY_TURNS = 1000  # an exchange file with more is treated as history


@dataclass
class LearnRun:
    sources: Sources
    importer: Importer
    live: Models  # for the turns that wait in the queue

    @classmethod
    def over(
        cls, paths: list[Path], store: Store, models: Models, live: Models, project: str | None, *, rejudge: bool
    ) -> "LearnRun":
        if rejudge and not models.expected():
            raise GuardError("--rejudge needs a model. Run `install claude-code --lend`, start a host, or set a key.")
        return cls(Sources(paths, live.settings, store.now()), Importer(Learner(store, models), rejudge, project), live)

    def do_without_a_model(self) -> None:
        learner = self.importer.learner
        learner.models = learner.models.none()

    def _exchanges(self, on_progress: Callable[[float], None] = lambda done: None) -> Iterator[Exchange]:
        """The files come first, since they have more of each exchange than the store kept."""
        yield from self.sources.read(on_progress)
        if self.importer.rejudge:
            yield from judged_locally(self.importer.learner.store)

    def needs_consent(self) -> Estimate | None:
        """Estimate what it would send, unless that is a small file of exchanges for the owner's own provider."""
        models = self.importer.learner.models
        if not models.expected():
            return None
        if not self.sources.can_be_read_twice:
            return None if models.providers else Estimate(0, 0, 0)
        try:
            estimate = self.importer.estimate(self._exchanges())
        except StoreUnavailable:
            return None  # it all goes to the queue file
        is_large = self.sources.is_history or self.importer.rejudge or estimate.turns > _MANY_TURNS
        return estimate if estimate.turns and (is_large or not models.providers) else None

    async def go(self, on_progress: Callable[[float], None]) -> list[Proposal]:
        with self.importer.learner.store.workspace.lock("import", wait=True):
            return await self._learn(on_progress)

    async def _learn(self, on_progress: Callable[[float], None]) -> list[Proposal]:
        learner = self.importer.learner
        tally = self.importer.tally
        await self._catch_up()
        learner.store.projects.expect(self.sources.folders())
        await self.importer.learn(self._exchanges(on_progress))
        await self._catch_up()
        if tally.trouble:
            queued = counted(tally.queued, "exchange")
            raise GuardError(f"{tally.trouble}\n{queued} went to the queue file, to be learnt when that is mended.")
        if self.sources.is_history or self.importer.rejudge or tally.exchanges > _MANY_TURNS:
            return await learner.triage_waiting(_FEW_PROPOSALS, triage_calls(tally.judged))
        return await learner.triage_waiting()

    async def _catch_up(self) -> None:
        learner = self.importer.learner
        dispatcher = Dispatcher(Learner(learner.store, self.live, learner.local))
        try:
            dispatcher.drain()
            end_due(learner.store)
            if not client.running(learner.store.workspace):
                learner.store.inbox.hurry()
                while await dispatcher.work():
                    pass
        except StoreUnavailable as error:
            self.importer.tally.trouble = str(error)
