"""What a model answers about a turn, and the verdict that we make of it."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, field_validator, model_validator

from reflection_guard.records import Category, Lesson, Reach, Teaching, Verdict, as_constant
from reflection_guard.text.clean import lesson_line, one_line
from reflection_guard.text.redact import redact

MAX_LESSONS = 3
_REACH: dict[bool | None, Reach | None] = {True: "everywhere", False: "project", None: None}


def _without_nulls(value: dict[str, Any]) -> dict[str, Any]:
    return {key: item for key, item in value.items() if item is not None}


class Drawn(BaseModel):
    text: str
    sure: bool = True
    standing: bool = False
    everywhere: bool | None = None
    repeats: str | None = None
    reverses: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _a_string_will_do(cls, value: object) -> object:
        return _without_nulls(value) if isinstance(value, dict) else {"text": value}


class _Labelled(BaseModel):
    reasoning: str = ""
    label: Literal["CORRECTION", "OK"]
    category: Category | None = None
    confidence: float = Field(ge=0, le=1)
    withdraws: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _as_a_custom_prompt_may_ask(cls, value: object) -> object:
        if not isinstance(value, dict):
            return value
        return ({"lessons": [value["lesson"]]} if value.get("lesson") else {}) | _without_nulls(value)

    @field_validator("label", "category", mode="before")
    @classmethod
    def _in_any_case(cls, value: object) -> object:
        return {"NOT_CORRECTION": "OK", "NONE": None, "": None}.get(str(as_constant(value)), as_constant(value))

    @model_validator(mode="after")
    def _a_correction_has_a_category(self) -> Self:
        if self.label == "CORRECTION" and self.category is None:
            raise ValueError("category: a correction needs one")
        return self

    def verdict(self, drawn: list[Drawn], known: Mapping[str, Lesson], judge: str) -> Verdict:
        """An id counts only if the model was shown it."""
        teachings = {
            line: Teaching(
                text=line,
                sure=one.sure,
                standing=one.sure and (one.standing or self.label == "OK"),
                chance=1 if one.sure else 0.5,
                reach=_REACH[one.everywhere],
                repeats=one.repeats if one.repeats in known else None,
                reverses=one.reverses if one.reverses in known else None,
            )
            for one in drawn
            if (line := lesson_line(redact(one.text)))
        }
        return Verdict(
            label=self.label,
            category=self.category if self.label == "CORRECTION" else None,
            confidence=self.confidence,
            reasoning=one_line(redact(self.reasoning), 500),
            teachings=list(teachings.values())[:MAX_LESSONS],
            withdraws=[known[rule].text if rule in known else one_line(rule) for rule in self.withdraws[:MAX_LESSONS]],
            judge=judge,
        )


class ExchangeAnswer(_Labelled):
    context: str = ""
    lessons: list[str] = []


class TurnAnswer(_Labelled):
    turn: str = ""
    lessons: list[Drawn] = []
    quote: str = ""


class BatchAnswer(BaseModel):
    verdicts: list[TurnAnswer] = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _a_bare_verdict_will_do(cls, value: object) -> object:
        return {"verdicts": [value]} if isinstance(value, dict) and "verdicts" not in value else value


def turn_answers(text: str) -> Iterator[TurnAnswer]:
    """Each whole and valid one, also from an answer that is cut short or has a broken one among them."""
    text, decoder, done = text.rpartition("</think>")[2], json.JSONDecoder(strict=False), 0
    for opening in re.finditer(r"\{", text):
        if opening.start() >= done:
            with suppress(ValueError, RecursionError):
                value, end = decoder.raw_decode(text, opening.start())
                if "label" in value:
                    done = end
                    yield TurnAnswer.model_validate(value)


def is_quoted(quote: str, text: str) -> bool:
    """Whether all of the quotation is in the text, apart from letter case, spaces and punctuation."""
    whole, *parts = (re.sub(r"[\W_]+", "", part).casefold() for part in (text, *re.split(r"…|\.\.\.", quote)))
    return any(parts) and all(part in whole for part in parts)
