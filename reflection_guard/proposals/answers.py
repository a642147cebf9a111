"""These are the shapes in which a model plans a gate, a change to one, or further examples."""

import json
from contextlib import suppress
from typing import Literal, Self

from pydantic import BaseModel, model_validator

from reflection_guard.gates.examples import spelled_out
from reflection_guard.records import Case, Example
from reflection_guard.text.clean import clip, printable
from reflection_guard.text.redact import redact

Action = Literal["block", "ask", "remind", "revise", "rewrite"]
REPLY_ACTIONS = ("revise", "rewrite")
_SURROUNDINGS = ("said", "asked", "question", "branch", "time")


class Sample(BaseModel):
    """A sample is an example in the flat form that a model writes."""

    value: str
    tool: str = ""
    text: str = ""
    before: list[str] = []
    failed: bool = False
    returned: str = ""
    said: str = ""
    asked: str = ""
    question: str = ""
    branch: str = ""
    time: str = ""

    @model_validator(mode="before")
    @classmethod
    def _a_string_will_do(cls, value: object) -> object:
        return {"value": value} if isinstance(value, str) else value

    def example(self, on: str) -> Example:
        value = redact(self.value)
        tool = self.tool or on
        around = {"before": self._before()} | {key: redact(getattr(self, key)) or None for key in _SURROUNDINGS}
        if tool not in ("shell", "reply") and value.startswith("{"):
            with suppress(ValueError):
                return Case(tool=tool, args=json.loads(value)).but(**around)
        if tool == on and not (self.text or any(around.values())):
            return value
        text = {"text": redact(self.text)} if self.text else {}
        return Case(tool=tool, args=spelled_out(value, tool)[1] | text).but(**around)

    def _before(self) -> list[Example]:
        commands = [*map(redact, self.before)]
        if not (self.returned or (self.failed and commands)):
            return [*commands]
        last = commands.pop() if commands else "lookup"
        return [*commands, Case(command=last, ok=False if self.failed else None, output=redact(self.returned) or None)]


def examples(samples: list[Sample], on: str, most: int) -> list[Example]:
    return [sample.example(on) for sample in samples[:most]]


class FurtherExamples(BaseModel):
    stop: list[Sample] = []
    allow: list[Sample] = []


class TriageAnswer(BaseModel):
    reason: str
    mechanical: bool
    critic: str = ""
    offence: int | None = None
    on: str = "shell"
    action: Action = "block"
    name: str = ""
    plan: str = ""
    stop: list[Sample] = []
    allow: list[Sample] = []

    @property
    def reminds(self) -> bool:
        return self.action == "remind"

    @property
    def plans_a_gate(self) -> bool:
        return self.mechanical or self.reminds or bool(self.critic.strip())

    @model_validator(mode="after")
    def _a_yes_is_complete(self) -> Self:
        if not self.plans_a_gate:
            return self
        if not (self.plan and self.stop and self.allow):
            raise ValueError("a gate needs plan, stop and allow")
        if (self.on == "reply") != (self.action in REPLY_ACTIONS):
            raise ValueError("action: block, ask and remind are for tools; revise and rewrite are for replies")
        if self.critic.strip() and self.action not in ("block", "ask"):
            raise ValueError("critic: it goes with the actions block and ask only")
        if any(sample in self.allow for sample in self.stop):
            raise ValueError("an example is in both stop and allow")
        return self


class ChangeAnswer(BaseModel):
    reason: str = ""
    change: Literal["none", "narrow", "widen", "other"]
    offence: int | None = None
    plan: str = ""
    critic: str = ""
    action: Action | None = None
    obsolete: list[int] = []
    stop: list[Sample] = []
    allow: list[Sample] = []

    @model_validator(mode="after")
    def _a_change_has_a_plan(self) -> Self:
        if self.change != "none" and not self.plan:
            raise ValueError("a change needs a plan")
        if any(sample in self.allow for sample in self.stop):
            raise ValueError("an example is in both stop and allow")
        return self


def fit_to_show(text: str) -> str:
    """Return a model's plan or statement as it may be stored and posted."""
    return clip(printable(redact(text.strip())), 1500)
