"""The judges in order. When a model fails on a turn, the next judge answers."""

import logging
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from reflection_guard.errors import GuardError
from reflection_guard.learning.judges.answers import Known
from reflection_guard.learning.judges.batches import BATCH, Batch
from reflection_guard.learning.judges.local.judge import LocalJudge
from reflection_guard.llm.model import ModelError
from reflection_guard.llm.models import Models
from reflection_guard.reasoning.structured import recorder
from reflection_guard.records import Exchange, Verdict
from reflection_guard.shipped_files import prompt
from reflection_guard.workspace import Workspace

log = logging.getLogger(__name__)

_SHRUNK_FOR = 3600  # seconds


class Judged(NamedTuple):
    exchange: Exchange  # as it was sent
    verdict: Verdict
    failure: ModelError | None = None  # why a model that should have judged didn't


class _Shrunk(NamedTuple):
    size: int
    until: float  # by the monotonic clock


def classifier_prompt(workspace: Workspace) -> str:
    try:
        return prompt("classifier", workspace.classifier_prompt)
    except GuardError as error:
        log.warning("Using the built-in prompt: %s", error)
        return prompt("classifier")


class ModelJudges:
    """Asks the models in order, and remembers for a while which of them needs smaller batches."""

    def __init__(self) -> None:
        self._shrunk: dict[str, _Shrunk] = {}

    async def ask(
        self, models: Models, system: str, exchanges: Sequence[Exchange], known: Known
    ) -> list[Verdict | ModelError]:
        results: list[Verdict | ModelError] = [ModelError("No model is available.")] * len(exchanges)
        for model in models.ready():
            shrunk = self._shrunk.get(model.source)
            size = shrunk.size if shrunk and time.monotonic() < shrunk.until else BATCH
            batch = Batch(model, system, known, recorder(models.store, "judge", model.name), size)
            places = [place for place, result in enumerate(results) if isinstance(result, ModelError)]
            for place, result in zip(places, await batch.judge([exchanges[place] for place in places]), strict=True):
                results[place] = result
            failures = {str(result) for result in results if isinstance(result, ModelError)}
            for failure in failures:
                log.warning("%s could not judge: %s", model.name, failure)
            if batch.size < size and not failures:
                self._shrunk[model.source] = _Shrunk(batch.size, time.monotonic() + _SHRUNK_FOR)
        return results


async def classify(exchanges: Iterable[Exchange], models: Models, system: str) -> AsyncIterator[Judged]:
    """Judge the exchanges without a store, so with no lessons to repeat."""
    local = LocalJudge()
    judges = ModelJudges()
    waiting = map(Exchange.redacted, exchanges)
    while batch := list(islice(waiting, BATCH)):
        results = await judges.ask(models, system, batch, {}) if models.expected() else [None] * len(batch)
        for exchange, result in zip(batch, results, strict=True):
            if isinstance(result, Verdict):
                yield Judged(exchange, result)
            else:
                yield Judged(exchange, local.judge(exchange), result)
