"""This provider is any OpenAI-compatible endpoint, such as Ollama, vLLM or OpenRouter."""

import uuid
from typing import TYPE_CHECKING, Any

from pydantic import Field, SecretStr

from reflection_guard.llm.model import Completion, ContextCut, Fault, ModelError, Request
from reflection_guard.llm.providers import (
    Options,
    PassingError,
    Provider,
    Url,
    fault_of,
    is_passing,
    seconds_to_wait,
    with_retries,
)

if TYPE_CHECKING:
    from httpx import Response

_CONTEXT_STEP = 1024  # a context's size is nearly always a multiple of this
_SLACK = 4  # tokens that a server keeps for itself when it cuts
_MOST_BYTES_A_TOKEN = 6  # our requests have three to four
_TOO_LONG = ("context_length_exceeded", "exceed_context_size_error")


class OpenAIOptions(Options):
    openai_base_url: Url | None = Field(None, description="An OpenAI-compatible endpoint, up to `/v1`")
    openai_model: str | None = Field(None, description="Its model; else the first that it lists")
    openai_api_key: SecretStr | None = Field(None, description="Its key, if it wants one")


class OpenAICompatible:
    name = "openai"

    def __init__(self, settings: OpenAIOptions) -> None:
        import httpx

        url = settings.openai_base_url or ""
        self._key = settings.openai_api_key.get_secret_value().strip() if settings.openai_api_key else ""
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        self._http = httpx.AsyncClient(base_url=url, headers=headers)
        self._timeout = settings.model_timeout
        self._model = settings.openai_model
        self._retries = settings.model_retries
        self._takes_schemas = True
        self._counts_every_token = True
        self._context = 0  # the count at which it was seen to cut

    async def complete(self, request: Request) -> Completion:
        system = request.system_with_schema()
        try:
            self._model = self._model or str((await self._call("GET", "models"))["data"][0]["id"])
            answer = await self._answer(self._body(system, request.prompt), request)
            if await self._was_cut(system, request, _tokens_read(answer)):
                raise ContextCut(self._model, _tokens_read(answer))
            return self._completion(answer)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise ModelError("The endpoint's answer is not OpenAI's shape. Check openai_base_url.") from error

    def _body(self, system: str, prompt: str) -> dict[str, Any]:
        messages = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
        return {"model": self._model, "messages": messages}

    async def _answer(self, body: dict[str, Any], request: Request) -> Any:
        """Ask for structured output, unless the endpoint has refused that and then answered without it."""
        if not (request.schema and self._takes_schemas):
            return await self._call("POST", "chat/completions", body, request.patience)
        schema = {"name": request.schema.__name__, "schema": request.json_schema()}
        structured = body | {"response_format": {"type": "json_schema", "json_schema": schema}}
        try:
            return await self._call("POST", "chat/completions", structured, request.patience)
        except ModelError as error:
            if error.code != Fault.REFUSED:
                raise
        answer = await self._call("POST", "chat/completions", body, request.patience)
        self._takes_schemas = False
        return answer

    async def _was_cut(self, system: str, request: Request, tokens: int) -> bool:
        """Ollama drops the start of a request that is too long, and answers 200. Only its count of tokens shows that.

        A low count proves nothing, since some endpoints leave out cached tokens and some give a constant. So it is
        tested: the count of a server that cuts stays the same for a longer text, and falls for a short one.
        """
        if tokens < _CONTEXT_STEP - _SLACK:
            return False
        if tokens == self._context:
            return True
        is_round = (tokens + _SLACK) % _CONTEXT_STEP <= 2 * _SLACK
        is_low = len(f"{system}{request.prompt}".encode("utf-8", "replace")) > tokens * _MOST_BYTES_A_TOKEN
        if not (is_round or (is_low and self._counts_every_token)):
            return False
        uncached = " ".join(uuid.uuid4().hex for _ in range(4))
        stays = abs(await self._count(f"{uncached}\n{system}", request.prompt, request.patience) - tokens) <= _SLACK
        if stays and (is_round or await self._count("Answer in one word.", "Say OK.") < tokens):
            self._context = tokens
            return True
        self._counts_every_token &= not is_low
        return False

    async def _count(self, system: str, prompt: str, patience: float = 1) -> int:
        """Return the tokens that the endpoint says it read of this text, or 0 if it refuses so short an answer."""
        body = self._body(system, prompt) | {"max_tokens": 1}
        try:
            return _tokens_read(await self._call("POST", "chat/completions", body, patience))
        except ModelError as error:
            if error.code != Fault.REFUSED:
                raise
            return 0

    def _completion(self, answer: Any) -> Completion:
        choice = answer["choices"][0]
        usage = answer.get("usage") or {}
        if (reason := choice.get("finish_reason")) in ("length", "content_filter", "error"):
            detail = self._detail(choice.get("error") or "")
            raise ModelError(f"The endpoint's answer was cut short (finish_reason: {reason}). {detail}", outage=False)
        text = choice["message"]["content"]
        if isinstance(text, list):
            parts = [{"text": part} if isinstance(part, str) else part for part in text]
            text = "".join(part["text"] for part in parts if part.get("type", "text") in ("text", "output_text"))
        if not text or not isinstance(text, str):
            raise ModelError("The endpoint's answer was empty.", outage=False)
        written = int(usage.get("completion_tokens") or 0)
        cost = usage["cost"] if isinstance(usage.get("cost"), int | float) else None
        return Completion(text, self._model or "", _tokens_read(answer), written, cost)

    async def _call(self, method: str, path: str, body: Any = None, patience: float = 1) -> Any:
        import httpx

        async def once() -> Any:
            try:
                response = await self._http.request(method, path, json=body, timeout=self._timeout * patience)
            except httpx.HTTPError as error:
                raise PassingError(f"The endpoint did not answer: {type(error).__name__}") from error
            if not response.is_success:
                raise self._failure(response.status_code, _error_in(response), response)
            answer = response.json()
            if reported := answer.get("error"):
                code = str(reported.get("code") if isinstance(reported, dict) else "")
                raise self._failure(int(code) if code.isdecimal() and len(code) == 3 else 200, reported, response)
            return answer

        return await with_retries(once, self._retries)

    def _failure(self, code: int, reported: object, response: "Response") -> ModelError:
        """A router sends 200 before it asks its provider, so the provider's status may be in the body."""
        if isinstance(reported, dict) and (reported.get("code") in _TOO_LONG or reported.get("type") in _TOO_LONG):
            return ContextCut(self._model or "", int(reported.get("n_ctx") or 0))
        wait = seconds_to_wait(response.headers.get("retry-after"))
        fatal = code in (401, 402, 403, 404, 429)
        status = f"200 with an error{f' {code}' * (code != 200)}" if response.is_success else code
        advice = f" Try again in {wait:.0f} seconds." if wait else ""
        return (PassingError if is_passing(code) else ModelError)(
            f"The endpoint answered {status}: {self._detail(reported)}{advice}",
            fatal=fatal,
            outage=fatal or (code >= 500 and not response.is_success),
            retry_after=wait,
            code=fault_of(code),
        )

    def _detail(self, reported: object) -> str:
        text = str(reported.get("message", reported) if isinstance(reported, dict) else reported)
        return (text.replace(self._key, "[REDACTED]") if self._key else text)[:200]


def _error_in(response: "Response") -> object:
    try:
        return response.json()["error"]
    except (ValueError, LookupError, TypeError):
        return response.text


def _tokens_read(answer: Any) -> int:
    return int((answer.get("usage") or {}).get("prompt_tokens") or 0)


PROVIDER = Provider(
    options=OpenAIOptions,
    needs="openai_base_url",
    make=OpenAICompatible,
    terms=lambda options: (
        f"the model at {options.openai_base_url}. Each of your exchanges is sent there, with secrets "
        "redacted, and spends that account's tokens."
    ),
)
