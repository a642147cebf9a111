"""A model is given a request, and returns a completion."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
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
    is_usable: Callable[[str], bool] | None = None  # for an asker that takes more or less than the schema does
    avoid: frozenset[str] = frozenset()  # a provider's models whose daily quota is spent

    def accepts(self, text: str) -> bool:
        """Tell whether an answer is usable."""
        if self.is_usable:
            return self.is_usable(text)
        try:
            return bool(answer_as(self.schema, text) if self.schema else text.strip())
        except GuardError:
            return False

    def json_schema(self) -> dict[str, Any] | None:
        """Give the schema for structured output, under which a model leaves out whatever is not required."""
        schema = self.schema.model_json_schema() if self.schema else None
        return schema and schema | {"required": list(schema["properties"])}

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
    spent: dict[str, float] = field(default_factory=dict)  # models found spent on the way, each with its wait


class Fault(StrEnum):
    """A fault is the reason for which a call failed, where we act on that reason."""

    OTHER = "other"
    CUT = "cut"  # the request doesn't fit the model's context
    QUOTA = "quota"  # the day's quota is spent, and `retry_after` says when it returns
    ACCOUNT = "account"  # no request will be answered until the owner acts
    REFUSED = "refused"  # the provider finds fault with the request


class ModelError(GuardError):
    """A call to a model failed. If it is `fatal`, no retry mends it. In an `outage`, other requests would fail too.

    `retry_after` is the seconds that the provider asked us to wait, and `spent` is as in a completion.
    """

    def __init__(
        self,
        message: str,
        *,
        fatal: bool = False,
        outage: bool = True,
        retry_after: float | None = None,
        code: Fault = Fault.OTHER,
        spent: dict[str, float] | None = None,
    ) -> None:
        super().__init__(one_line(redact(message), 400))
        self.fatal = fatal
        self.outage = outage
        self.retry_after = retry_after
        self.code = code
        self.spent = spent or {}


class ContextCut(ModelError):
    """The model read only a part of the request, or refused it as too long. `tokens` is 0 if its context is unknown."""

    def __init__(self, model: str, tokens: int) -> None:
        context = f"a context of {tokens:,} tokens" if tokens else "a context"
        super().__init__(
            f"The model {model} has {context}, too small for some of our requests. An answer to a cut request "
            "is dropped, and less is sent. Raise the context to 32768 and restart the server: OLLAMA_CONTEXT_LENGTH or "
            "num_ctx in Ollama, --ctx-size in llama.cpp, --max-model-len in vLLM.",
            fatal=True,
            outage=False,
            code=Fault.CUT,
        )
        self.tokens = tokens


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
