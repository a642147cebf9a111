"""A model is given a request, and returns a completion."""

import json
import re
from dataclasses import dataclass
from typing import Any, Protocol

from pydantic import BaseModel

from reflection_guard.errors import GuardError
from reflection_guard.records import M, parse
from reflection_guard.text.clean import one_line
from reflection_guard.text.redact import redact


@dataclass(frozen=True)
class Request:
    system: str
    prompt: str
    purpose: str
    schema: type[BaseModel] | None = None
    patience: float = 1  # times the usual time-out, for a request whose answer is long

    def system_with_schema(self) -> str:
        """Add the schema to the instructions, for providers with no structured output."""
        if self.schema is None:
            return self.system
        schema = json.dumps(self.schema.model_json_schema())
        return f"{self.system}\n\nAnswer with one JSON object and nothing else. Its schema: {schema}"


@dataclass(frozen=True)
class Completion:
    text: str
    model: str = ""
    tokens_in: int = 0
    tokens_out: int = 0
    cost: float | None = None  # in dollars; None when neither the provider nor the settings give a price


class ModelError(GuardError):
    """A call to a model failed. If it is `fatal`, no retry mends it. In an `outage`, other requests would fail too.

    `retry_after`: the seconds that the provider asked us to wait, if it said.
    """

    def __init__(
        self, message: str, *, fatal: bool = False, outage: bool = True, retry_after: float | None = None
    ) -> None:
        super().__init__(one_line(redact(message), 400))
        self.fatal = fatal
        self.outage = outage
        self.retry_after = retry_after


class Model(Protocol):
    name: str

    async def complete(self, request: Request) -> Completion: ...


class Lender(Model, Protocol):
    """A lender is a host's own model."""

    @property
    def offered(self) -> bool:
        """Tell whether it can be asked now."""

    @property
    def expected(self) -> bool:
        """Tell whether it is worth keeping a turn for."""


def fenced(**parts: Any) -> str:
    """Wrap text from a conversation as data. With "<" escaped, nothing in it can close the fence."""
    body = json.dumps(parts, ensure_ascii=False, indent=1, default=str).replace("<", "\\u003c")
    return f"<data>\n{body}\n</data>"


def unfenced(text: str) -> str:
    """Return the last code block of an answer, or all of it."""
    blocks = re.findall(r"^```\w*[ \t]*\n(.*?)\n```[ \t]*$", text, re.DOTALL | re.MULTILINE)
    return (blocks[-1] if blocks else text).strip()


def answer_as(shape: type[M], text: str) -> M:
    """Read the JSON object in an answer, whatever chatter surrounds it."""
    text = unfenced(text.rpartition("</think>")[2])
    if "{" not in text:
        raise GuardError("the answer holds no JSON object")
    return parse(shape, text[text.find("{") : text.rfind("}") + 1 or None].encode("utf-8", "replace"))
