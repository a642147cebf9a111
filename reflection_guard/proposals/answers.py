"""The shapes in which a model plans a gate, or a change to one."""

import json
from contextlib import suppress
from typing import Literal, Self

from pydantic import BaseModel, model_validator

from reflection_guard.gates.examples import spelled_out
from reflection_guard.records import Case, Example
from reflection_guard.text.redact import redact


class Sample(BaseModel):
    value: str
    tool: str = ""
    text: str = ""
    before: list[str] = []
    failed: bool = False
    said: str = ""
    asked: str = ""
    branch: str = ""

    @model_validator(mode="before")
    @classmethod
    def _a_string_will_do(cls, value: object) -> object:
        return {"value": value} if isinstance(value, str) else value

    def example(self, on: str) -> Example:
        value, tool = redact(self.value), self.tool or on
        before: list[Example] = [*map(redact, self.before)]
        if self.failed and before:
            before[-1] = Case(command=redact(self.before[-1]), ok=False)
        around = {"before": before} | {key: redact(getattr(self, key)) or None for key in ("said", "asked", "branch")}
        args = spelled_out(value, tool)[1] | ({"text": redact(self.text)} if self.text else {})
        if tool not in ("shell", "reply") and value.startswith("{"):
            with suppress(ValueError):
                return Case(tool=tool, args=json.loads(value)).but(**around)
        return Case(tool=tool, args=args).but(**around) if self.text or tool != on or any(around.values()) else value


class TriageAnswer(BaseModel):
    reason: str
    mechanical: bool
    offence: int | None = None
    on: str = "shell"
    action: Literal["block", "ask", "remind", "revise", "rewrite"] = "block"
    plan: str = ""
    stop: list[Sample] = []
    allow: list[Sample] = []

    @property
    def reminds(self) -> bool:
        return self.action == "remind"

    @model_validator(mode="after")
    def _a_yes_is_complete(self) -> Self:
        planned = self.mechanical or self.reminds
        if planned and not (self.plan and self.stop and self.allow):
            raise ValueError("a mechanical lesson or a reminder needs plan, stop and allow")
        if planned and (self.on == "reply") != (self.action in ("revise", "rewrite")):
            raise ValueError("action: block, ask and remind are for tools; revise and rewrite are for replies")
        if any(sample in self.allow for sample in self.stop):
            raise ValueError("an example is in both stop and allow")
        return self


class NarrowAnswer(BaseModel):
    narrows: bool
    plan: str = ""
    stop: list[Sample] = []
    allow: list[Sample] = []

    @model_validator(mode="after")
    def _a_yes_is_complete(self) -> Self:
        if self.narrows and not (self.plan and self.stop):
            raise ValueError("a narrowing needs plan and stop")
        return self
