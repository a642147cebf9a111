"""The critic at work beside a live session: its models, its budget, and what it records."""

import logging
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, Protocol, TypeVar

from reflection_guard.critic import breaches, calls, turns
from reflection_guard.critic.calls import CallFacts
from reflection_guard.critic.evidence import MOST_CHARACTERS, Evidence, TurnWork, evidence_of
from reflection_guard.errors import GuardError
from reflection_guard.gates.engine import Question, Rulings
from reflection_guard.llm.metering import Metered
from reflection_guard.llm.model import Fault, Model, ModelError
from reflection_guard.llm.models import Models
from reflection_guard.reasoning.structured import OnStep, recorder
from reflection_guard.records import CRITIC, Breach, Lesson
from reflection_guard.store.store import Store

log = logging.getLogger(__name__)
_FEWEST_CHARACTERS = 600  # of work; with less, a verdict would be worth nothing
T = TypeVar("T")
Submit = Callable[[Coroutine[Any, Any, Any]], Future[Any]]


class AnyCritic(Protocol):
    """The handler asks this of the live critic, and of a replay's."""

    def read(self, turn: TurnWork) -> Future[list[Breach]]: ...
    def follow_up(self, told: Sequence[Breach], turn: TurnWork) -> None: ...
    def rule_on(self, facts: CallFacts, questions: Sequence[Question]) -> Future[Rulings]: ...


class Critic:
    """Its methods hand the work to another thread through `submit`. Their futures never fail."""

    def __init__(
        self,
        store: Store,
        models: Models,
        submit: Submit,
        announce: Callable[[str], None] = lambda line: None,
        top_three: Callable[[str | None], list[str]] = lambda project: [],
    ) -> None:
        """`top_three` gives the ids of the only lessons that go with a reply, where the owner agreed to no more."""
        self._store = store
        self._models = models
        self._submit = submit
        self._announce = announce
        self._top_three = top_three
        self._has_complained = False

    def read(self, turn: TurnWork) -> Future[list[Breach]]:
        """Find the turn's plain breaches. The doubtful ones are only recorded."""
        return self._submit(self._read(turn))

    def follow_up(self, told: Sequence[Breach], turn: TurnWork) -> None:
        """Record whether the turn mended these breaches. Nobody waits for that."""
        self._submit(self._follow_up(told, turn))

    def rule_on(self, facts: CallFacts, questions: Sequence[Question]) -> Future[Rulings]:
        return self._submit(self._rule_on(facts, questions))

    async def _read(self, turn: TurnWork) -> list[Breach]:
        store = self._store
        try:
            lessons = self._lessons_for(turn)
            if not (lessons and (turn.reply or (turn.work and turn.work.steps))):
                return []
            texts = {lesson.id: lesson.text for lesson in lessons}
            mistakes = breaches.mistakes_about(store, lessons)
            pass_mark = self._models.settings.pass_mark

            def ask(model: Model, evidence: Evidence, on_step: OnStep) -> Awaitable[list[turns.Objection]]:
                return turns.objections(model, texts, evidence, mistakes=mistakes, pass_mark=pass_mark, on_step=on_step)

            found, evidence = await self._ask(turn.host, CRITIC, partial(_as_much_as_fits, turn, ask))
            if evidence.unread:
                store.note("run", CRITIC, "unread", CRITIC, "; ".join(evidence.unread[:30]), {})
            self._has_complained = False
            if store.is_paused(turn.project):
                return []
            return [one for one in breaches.record(store, found, turn.session, turn.project) if one.outcome == "told"]
        except Exception as error:
            self._complain(error)
            return []

    def _lessons_for(self, turn: TurnWork) -> list[Lesson]:
        lessons = breaches.lessons_to_hold(self._store, turn.project)
        if turn.work is None:
            top_three = self._top_three(turn.project)
            return [lesson for lesson in lessons if lesson.id in top_three]
        return lessons

    async def _follow_up(self, told: Sequence[Breach], turn: TurnWork) -> None:
        try:
            still_open = [one for one in told if (now := self._store.breaches.get(one.id)) and now.outcome == "told"]
            if still_open:

                def ask(model: Model, evidence: Evidence, on_step: OnStep) -> Awaitable[list[turns.Fate]]:
                    return turns.fates(model, still_open, evidence, on_step)

                fates, _ = await self._ask(turn.host, CRITIC, partial(_as_much_as_fits, turn, ask))
                for fate in fates:
                    if fate.breach in {one.id for one in still_open}:
                        breaches.set_outcome(self._store, fate.breach, fate.outcome)
        except Exception as error:
            log.warning("The critic could not tell whether a breach was mended: %s", error)

    async def _rule_on(self, facts: CallFacts, questions: Sequence[Question]) -> Rulings:
        try:
            ask = partial(_rulings, facts, questions)
            return await self._ask(facts.request.host, calls.PURPOSE, ask)
        except Exception as error:
            log.warning("The critic gave no ruling on a call: %s", error)
            return {}

    async def _ask(self, host: str, purpose: str, ask: Callable[[Metered, OnStep], Awaitable[T]]) -> T:
        """Ask each model that may see this host's work, until one answers."""
        budget = self._models.settings.critic_calls_per_day
        if purpose == CRITIC and self._store.calls_today("purpose", CRITIC) >= budget:
            raise ModelError(f"Its {budget} calls for today are spent. critic_calls_per_day sets them.")
        failure = ModelError("No model can answer just now. `reflection-guard doctor` says why.")
        for model in self._models.of(host).ready(purpose) or self._models.of(host).ready():  # those say why not
            try:
                return await ask(model, recorder(self._store, CRITIC, model.name))
            except ModelError as error:
                failure = error
        raise failure

    def _complain(self, error: Exception) -> None:
        """The owner is told once, however long the trouble lasts."""
        log.warning("The critic did not read a turn: %s", error, exc_info=not isinstance(error, GuardError))
        if not self._has_complained:
            self._has_complained = True
            self._announce(f"The critic is not reading your turns, and replies go out unchecked. {error}")


async def _as_much_as_fits(
    turn: TurnWork, ask: Callable[[Model, Evidence, OnStep], Awaitable[T]], model: Metered, on_step: OnStep
) -> tuple[T, Evidence]:
    """Ask about the turn, and again about less of it for as long as the model's context cuts the request."""
    # Half of a context that is known to be small goes to the work, at about three characters a token.
    limit = min(MOST_CHARACTERS, model.health.context_tokens * 3 // 2 or MOST_CHARACTERS)
    while True:
        evidence = evidence_of(turn, limit)
        try:
            return await ask(model, evidence, on_step), evidence
        except ModelError as error:
            limit = min(limit, sum(len(one.text) for one in evidence.passages if one.kind != "reply")) // 3
            if error.code != Fault.CUT or limit < _FEWEST_CHARACTERS:
                raise


def _rulings(facts: CallFacts, questions: Sequence[Question], model: Model, on_step: OnStep) -> Awaitable[Rulings]:
    return calls.rulings(model, facts, questions, on_step)
