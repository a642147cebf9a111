"""The judges in order. When one fails, the next one answers."""

import logging
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, Field, field_validator, model_validator

from reflection_guard.errors import GuardError
from reflection_guard.gates.examples import describe_call
from reflection_guard.judging.local.extraction import MAX_LESSONS
from reflection_guard.judging.local.judge import LocalJudge
from reflection_guard.llm.model import Model, ModelError, Request, fenced
from reflection_guard.llm.models import Models
from reflection_guard.reasoning.structured import OnStep, ask_for, recorder
from reflection_guard.records import Category, Exchange, Verdict, as_constant
from reflection_guard.shipped_files import prompt
from reflection_guard.store.store import Store
from reflection_guard.text.clean import clip_middle, lesson_line, one_line
from reflection_guard.text.own_words import own_words
from reflection_guard.text.redact import redact

log = logging.getLogger(__name__)


class Answer(BaseModel):
    reasoning: str = ""
    label: Literal["CORRECTION", "OK"]
    category: Category | None = None
    confidence: float = Field(ge=0, le=1)
    context: str = ""
    lessons: list[str] = []
    withdraws: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _as_a_custom_prompt_may_ask(cls, value: object) -> object:
        if not isinstance(value, dict):
            return value
        given = {key: item for key, item in value.items() if item is not None}
        return ({"lessons": [given["lesson"]]} if given.get("lesson") else {}) | given

    @field_validator("label", "category", mode="before")
    @classmethod
    def _in_any_case(cls, value: object) -> object:
        return {"NOT_CORRECTION": "OK", "NONE": None, "": None}.get(str(as_constant(value)), as_constant(value))

    @model_validator(mode="after")
    def _a_correction_has_a_category(self) -> Self:
        if self.label == "CORRECTION" and self.category is None:
            raise ValueError("category: a correction needs one")
        return self


async def ask_model(model: Model, system: str, exchange: Exchange, on_step: OnStep) -> Verdict:
    """What the user quoted or pasted is left out, so that it can't teach through a model either."""
    words = own_words(exchange.user)
    if not words:
        return Verdict(label="OK", confidence=0.99, reasoning="No words of the user's own.", judge=model.name)
    data = fenced(
        assistant=clip_middle(exchange.assistant, 3000),
        tools=[describe_call(call.tool, call.args) for call in exchange.tools[-10:]],
        user=clip_middle(words, 6000),
    )
    answer = await ask_for(Answer, model, Request(system, data, "classify"), on_step)
    corrects = answer.label == "CORRECTION"
    lessons = [line for lesson in answer.lessons if corrects and (line := lesson_line(redact(lesson)))]
    return Verdict(
        label=answer.label,
        category=answer.category if corrects else None,
        confidence=answer.confidence,
        reasoning=one_line(redact(answer.reasoning), 500),
        context=one_line(redact(answer.context)),
        lessons=list(dict.fromkeys(lessons))[:MAX_LESSONS],
        withdraws=[one_line(rule) for rule in answer.withdraws[:MAX_LESSONS]],
        judge=model.name,
    )


class Judged(NamedTuple):
    verdict: Verdict
    failure: ModelError | None = None  # why a model that should have judged didn't


class Judges:
    def __init__(self, models: Models, store: Store | None, system: str | None = None) -> None:
        self.models, self.local, self._store, self._system = (models, LocalJudge(models.settings), store, system)

    def system(self) -> str:
        if self._system:
            return self._system
        try:
            return prompt("classifier", self._store.workspace.classifier_prompt if self._store else None)
        except GuardError as error:
            log.warning("Using the built-in prompt: %s", error)
            return prompt("classifier")

    async def judge(self, exchange: Exchange) -> Judged:
        failure, local = None, None
        for model in self.models.offered():
            if model.name == "host":
                local, ruled_out = self.local.screen(exchange)
                if ruled_out:
                    break
            if model.resting:
                failure = ModelError(f"{model.name} is down.")
                continue
            try:
                steps = recorder(self._store, "judge", model.name)
                return Judged(await ask_model(model, self.system(), exchange, steps))
            except ModelError as error:
                log.warning("%s could not judge: %s", model.name, error)
                failure = error
        return Judged(local or self.local.judge(exchange), failure)
