"""The judges in order. When a model fails on a turn, the next judge answers."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from reflection_guard.errors import GuardError
from reflection_guard.learning.judges.batches import Batch, Known
from reflection_guard.learning.judges.local.judge import LocalJudge
from reflection_guard.llm.model import ModelError
from reflection_guard.llm.models import Models
from reflection_guard.reasoning.structured import recorder
from reflection_guard.records import Exchange, Verdict
from reflection_guard.shipped_files import prompt
from reflection_guard.workspace import Workspace

log = logging.getLogger(__name__)


class Judged(NamedTuple):
    verdict: Verdict
    failure: ModelError | None = None  # why a model that should have judged didn't


def classifier_prompt(workspace: Workspace) -> str:
    try:
        return prompt("classifier", workspace.classifier_prompt)
    except GuardError as error:
        log.warning("Using the built-in prompt: %s", error)
        return prompt("classifier")


async def ask_models(
    models: Models, system: str, exchanges: Sequence[Exchange], known: Known
) -> list[Verdict | ModelError]:
    results: list[Verdict | ModelError] = [ModelError("No model is available.")] * len(exchanges)
    for model in models.ready():
        places = [place for place, result in enumerate(results) if isinstance(result, ModelError)]
        batch = Batch(model, system, known, recorder(models.store, "judge", model.name))
        for place, result in zip(places, await batch.judge([exchanges[place] for place in places]), strict=True):
            results[place] = result
        for failure in {str(result) for result in results if isinstance(result, ModelError)}:
            log.warning("%s could not judge: %s", model.name, failure)
    return results


@dataclass
class Judges:
    """For judging without a store, so with no lessons to repeat."""

    models: Models
    system: str
    local: LocalJudge = field(default_factory=LocalJudge)

    async def judge(self, exchanges: Sequence[Exchange]) -> list[Judged]:
        if not self.models.expected():
            return [Judged(self.local.judge(exchange)) for exchange in exchanges]
        results = await ask_models(self.models, self.system, exchanges, {})
        return [
            Judged(result) if isinstance(result, Verdict) else Judged(self.local.judge(exchange), result)
            for exchange, result in zip(exchanges, results, strict=True)
        ]
