"""Gemini is reached through google-genai."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

from pydantic import Field, SecretStr

from reflection_guard.llm.model import Completion, ModelError, Request
from reflection_guard.llm.providers.provider import Options, Provider, Url
from reflection_guard.llm.retrying import PassingError, is_passing, seconds_to_wait, with_retries
from reflection_guard.records import Listed

if TYPE_CHECKING:
    from google.genai.errors import APIError


class GeminiOptions(Options):
    gemini_api_key: SecretStr | None = Field(None, description="Else GEMINI_API_KEY or GOOGLE_API_KEY, once you agree")
    gemini_models: Annotated[list[str], Listed] = Field(
        ["gemini-2.5-flash", "gemini-3.5-flash-lite"],
        min_length=1,
        description="Tried in order; a retired one is passed over",
    )
    gemini_base_url: Url | None = Field(None, description="Another address for the Gemini API")


class Gemini:
    name = "gemini"

    def __init__(self, settings: GeminiOptions, first_delay: float = 1.0) -> None:
        import httpx
        from google import genai
        from google.genai import types

        key = settings.gemini_api_key.get_secret_value().strip() if settings.gemini_api_key else ""
        self._models = list(settings.gemini_models)
        self._key = key
        self._settings = settings
        self._first_delay = first_delay
        options = types.HttpOptions(
            base_url=settings.gemini_base_url,
            retry_options=types.HttpRetryOptions(attempts=1),  # its own retries ignore retryDelay
            httpx_async_client=httpx.AsyncClient(),  # else it picks aiohttp, with other errors
        )
        self._client = genai.Client(api_key=key, vertexai=False, http_options=options)

    async def complete(self, request: Request) -> Completion:
        for model in list(self._models):
            ask = partial(self._try, model, request)
            if completion := await with_retries(ask, self._settings.model_retries, self._first_delay):
                self._models.sort(key=lambda name: name != model)  # don't ask a retired one each time
                return completion
        raise ModelError(f"Gemini knows none of {', '.join(self._models)}. Set gemini_models.", fatal=True)

    async def _try(self, model: str, request: Request) -> Completion | None:
        """Return None if Gemini doesn't know the model."""
        import httpx
        from google.genai import errors

        try:
            return await self._ask(model, request)
        except errors.APIError as error:
            if error.code == 404:
                return None
            raise self._explain(error) from error
        except (httpx.HTTPError, TimeoutError, ValueError) as error:
            kind = ModelError if isinstance(error, ValueError) else PassingError
            raise kind(f"Gemini gave no usable answer: {type(error).__name__}") from error

    async def _ask(self, model: str, request: Request) -> Completion:
        from google.genai import types

        config = types.GenerateContentConfig(
            system_instruction=request.system,
            response_mime_type="application/json" if request.schema else None,
            response_schema=request.schema,
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
            http_options=types.HttpOptions(timeout=int(self._settings.model_timeout * request.patience * 1000)),
        )
        response = await self._client.aio.models.generate_content(model=model, contents=request.prompt, config=config)
        if response.candidates and response.candidates[0].finish_reason == types.FinishReason.MAX_TOKENS:
            raise ModelError("Gemini's answer was cut short (MAX_TOKENS).", outage=False)
        if not response.text:
            blocked = response.prompt_feedback and response.prompt_feedback.block_reason
            reason = blocked or (response.candidates and response.candidates[0].finish_reason) or "no text"
            raise ModelError(f"Gemini's answer was blocked or empty ({reason}).", outage=False)
        usage = response.usage_metadata or types.GenerateContentResponseUsageMetadata()
        written = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
        return Completion(response.text, model, usage.prompt_token_count or 0, written)

    def _explain(self, error: "APIError") -> ModelError:
        detail = str(error.message).replace(self._key, "[REDACTED]")
        if error.code in (401, 403) or "API key" in detail:
            return ModelError(f"Gemini refused the key ({detail}). Check GEMINI_API_KEY.", fatal=True)
        wait = _asked_wait(error)
        if error.code == 429:
            advice = f" Try again in {wait:.0f} seconds." if wait else ""
            return PassingError(f"Gemini's quota is spent.{advice} {detail}", fatal=True, retry_after=wait)
        kind = PassingError if is_passing(error.code) else ModelError
        return kind(f"Gemini answered {error.code}: {detail}", outage=error.code != 400, retry_after=wait)


def _asked_wait(error: "APIError") -> float | None:
    try:
        return seconds_to_wait(next(d["retryDelay"] for d in error.details["error"]["details"] if "retryDelay" in d))
    except (LookupError, TypeError, StopIteration):
        return seconds_to_wait(getattr(error.response, "headers", {}).get("retry-after"))


PROVIDER = Provider(
    options=GeminiOptions,
    needs="gemini_api_key",
    make=Gemini,
    terms=lambda options: (
        "Gemini. Each of your exchanges is sent to Google, with secrets redacted, and spends your Gemini key's tokens. "
        "So are your lessons, and the rule files and history that you have it read. If the key's use is unpaid, Google "
        "may train on that text and have people read it."
    ),
    variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
)
