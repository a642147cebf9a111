"""A model answers about a turn in these shapes, and we make a verdict of its answer."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from reflection_guard.learning.lessons.editing import end_of_day
from reflection_guard.records import Category, Lesson, Reach, Teaching, Verdict, as_constant
from reflection_guard.text.clean import MAX_LESSON, lesson_line, one_line
from reflection_guard.text.redact import redact

MOST_LESSONS = 12  # of one turn
_REACH: dict[bool | None, Reach | None] = {True: "everywhere", False: "project", None: None}

Known = Mapping[str, Lesson]  # the lessons that a model is shown, by their ids


def _require_all(schema: dict[str, Any]) -> None:
    schema["required"] = list(schema["properties"])
    for field in schema["properties"].values():
        field.pop("default", None)


class Answer(BaseModel):
    # A provider leaves out what its schema doesn't require. A model with no structured output may still do so.
    model_config = ConfigDict(json_schema_extra=_require_all)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, value: object) -> object:
        return {key: item for key, item in value.items() if item is not None} if isinstance(value, dict) else value


class Drawn(Answer):
    text: str
    sure: bool = True
    standing: bool = False
    everywhere: bool | None = None
    repeats: str | None = None
    reverses: str | None = None
    until: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _a_string_will_do(cls, value: object) -> object:
        return {"text": value} if isinstance(value, str) else value


class _Labelled(Answer):
    reasoning: str = ""
    label: Literal["CORRECTION", "OK"]
    category: Category | None = None
    confidence: float = Field(ge=0, le=1)
    quote: str = Field("", description="With a lesson or withdrawal: the words of `user` that show it, copied exactly")
    withdraws: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _as_a_custom_prompt_may_ask(cls, value: object) -> object:
        return {"lessons": [value["lesson"]]} | value if isinstance(value, dict) and value.get("lesson") else value

    @field_validator("label", "category", mode="before")
    @classmethod
    def _in_any_case(cls, value: object) -> object:
        return {"NOT_CORRECTION": "OK", "NONE": None, "": None}.get(str(as_constant(value)), as_constant(value))

    @model_validator(mode="after")
    def _a_correction_has_a_category(self) -> Self:
        if self.label == "CORRECTION" and self.category is None:
            raise ValueError("category: a correction needs one")
        return self


class ExchangeAnswer(_Labelled):
    context: str = ""
    lessons: list[str] = []


class TurnAnswer(_Labelled):
    turn: str = ""
    lessons: list[Drawn] = []

    def verdict(self, known: Known, judge: str, said_at: float) -> Verdict:
        """Make the verdict, whose quote is still to be checked. An id counts only if the model was shown it."""
        teachings = {}
        for drawn in self.lessons:
            repeated = known.get(drawn.repeats or "")
            text = repeated.text if repeated and not is_a_lesson(drawn.text) else drawn.text
            if is_a_lesson(text):
                teachings[text] = Teaching(
                    text=lesson_line(redact(text)),
                    sure=drawn.sure,
                    standing=drawn.sure and (drawn.standing or self.label == "OK"),
                    chance=1 if drawn.sure else 0.5,
                    reach=_REACH[drawn.everywhere],
                    repeats=repeated.id if repeated else None,
                    reverses=drawn.reverses if drawn.reverses in known else None,
                    ends=end_of_day(drawn.until or "", said_at),
                )
        return Verdict(
            label=self.label,
            category=self.category if self.label == "CORRECTION" else None,
            confidence=self.confidence,
            reasoning=one_line(redact(self.reasoning), 500),
            teachings=list(teachings.values())[:MOST_LESSONS],
            withdraws=[known[rule].text if rule in known else one_line(rule) for rule in self.withdraws[:MOST_LESSONS]],
            quote=one_line(redact(self.quote)),
            judge=judge,
        )


class BatchAnswer(BaseModel):
    verdicts: list[TurnAnswer] = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _a_bare_verdict_will_do(cls, value: object) -> object:
        return {"verdicts": [value]} if isinstance(value, dict) and "verdicts" not in value else value


class Match(Answer):
    """How a new lesson relates to some others."""

    same: str | None = None
    opposite: str | None = None
    wording: str = ""


def is_a_lesson(text: str) -> bool:
    """One word, such as "string" or "N/A", says nothing, and nor does a lead-in. A long text can't be shown whole."""
    text = text.strip()
    return (" " in text or not text.isascii()) and not text.endswith(":") and len(text) <= MAX_LESSON


def turn_answers(text: str) -> Iterator[TurnAnswer]:
    """Yield each whole and valid answer, also from a text that is cut short or has a broken one among them."""
    text = text.rpartition("</think>")[2]
    decoder = json.JSONDecoder(strict=False)
    done = 0
    for opening in re.finditer(r"\{", text):
        if opening.start() >= done:
            with suppress(ValueError, RecursionError):
                value, end = decoder.raw_decode(text, opening.start())
                if "label" in value:
                    done = end
                    yield TurnAnswer.model_validate(value)
