"""Gemini is reached through google-genai."""

import re
import time
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, SecretStr

from reflection_guard.llm.model import Completion, Fault, ModelError, Request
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
from reflection_guard.records import Listed

if TYPE_CHECKING:
    from google.genai.errors import APIError
    from google.genai.types import ThinkingConfig

_THINKING_TOKENS = 1024
_QUOTA_ZONE = "America/Los_Angeles"  # daily quotas return at midnight there


class GeminiOptions(Options):
    gemini_api_key: SecretStr | None = Field(None, description="Else GEMINI_API_KEY or GOOGLE_API_KEY, once you agree")
    gemini_models: Annotated[list[str], Listed] = Field(
        ["gemini-2.5-flash", "gemini-3.5-flash-lite"],
        min_length=1,
        description="Tried in order; one that is retired, overloaded or spent for the day is passed over",
    )
    gemini_base_url: Url | None = Field(None, description="Another address for the Gemini API")


class Gemini:
    name = "gemini"

    def __init__(self, settings: GeminiOptions) -> None:
        import httpx
        from google import genai
        from google.genai import types

        self._key = settings.gemini_api_key.get_secret_value().strip() if settings.gemini_api_key else ""
        self._models = list(settings.gemini_models)
        self._settings = settings
        options = types.HttpOptions(
            base_url=settings.gemini_base_url,
            retry_options=types.HttpRetryOptions(attempts=1),  # its own retries ignore retryDelay
            httpx_async_client=httpx.AsyncClient(),  # else it picks aiohttp, with other errors
        )
        self._client = genai.Client(api_key=self._key, vertexai=False, http_options=options)

    async def complete(self, request: Request) -> Completion:
        spent: dict[str, float] = {}
        ask = partial(self._ask_in_order, request, spent)
        try:
            return replace(await with_retries(ask, self._settings.model_retries), spent=spent)
        except ModelError as error:
            error.spent = spent
            raise

    async def _ask_in_order(self, request: Request, spent: dict[str, float]) -> Completion:
        """Quotas and overloads are per model. A model that is found spent for the day is added to `spent`."""
        import httpx
        from google.genai import errors

        overload = None
        for model in [name for name in self._models if name not in {*request.avoid, *spent}]:
            try:
                return await self._ask(model, request)
            except errors.APIError as error:
                if error.code == 404:
                    self._models.sort(key=model.__eq__)  # a retired one goes last
                elif _is_a_daily_quota(error):
                    spent[model] = _seconds_until_quotas_return()
                elif error.code == 503:
                    overload = self._explain(error)
                else:
                    raise self._explain(error) from error
            except (httpx.HTTPError, TimeoutError, ValueError) as error:
                kind = ModelError if isinstance(error, ValueError) else PassingError
                raise kind(f"Gemini gave no usable answer: {type(error).__name__}") from error
        raise overload or self._none_is_left(sorted({*request.avoid, *spent}))

    def _none_is_left(self, spent: list[str]) -> ModelError:
        if not spent:
            unknown = f"Gemini knows none of {', '.join(self._models)}. Set gemini_models."
            return ModelError(unknown, fatal=True, code=Fault.ACCOUNT)
        wait = _seconds_until_quotas_return()
        return ModelError(
            f"Gemini's daily quota is spent for {', '.join(spent)}. It returns at midnight Pacific time, in "
            f"{wait / 3600:.1f} hours. A project with billing has a larger one.",
            fatal=True,
            retry_after=wait,
            code=Fault.QUOTA,
        )

    async def _ask(self, model: str, request: Request) -> Completion:
        from google.genai import types

        config = types.GenerateContentConfig(
            system_instruction=request.system,
            response_mime_type="application/json" if request.schema else None,
            response_schema=request.json_schema(),
            thinking_config=_thinking_limit(model),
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
            refused = f"Gemini refused the key ({detail}). Check GEMINI_API_KEY."
            return ModelError(refused, fatal=True, code=Fault.ACCOUNT)
        if error.status == "FAILED_PRECONDITION":
            refused = f"Gemini refuses this account (FAILED_PRECONDITION): {detail} Check its billing and its region."
            return ModelError(refused, fatal=True, code=Fault.ACCOUNT)
        wait = _asked_wait(error)
        code = fault_of(error.code)
        if error.code == 429:
            advice = f" Try again in {wait:.0f} seconds." if wait else ""
            return PassingError(f"Gemini's quota is spent.{advice} {detail}", fatal=True, retry_after=wait, code=code)
        kind = PassingError if is_passing(error.code) else ModelError
        return kind(f"Gemini answered {error.code}: {detail}", outage=error.code != 400, retry_after=wait, code=code)


def _thinking_limit(model: str) -> "ThinkingConfig | None":
    """Thinking is billed as output, and is otherwise unbounded. A model that doesn't think refuses any limit."""
    from google.genai import types

    if "gemini-2.5" in model:
        return types.ThinkingConfig(thinking_budget=_THINKING_TOKENS)
    if re.search(r"gemini-(?:[3-9]|.*latest)", model):
        return types.ThinkingConfig(thinking_level=types.ThinkingLevel.LOW)
    return None


def _details(error: "APIError") -> list[dict[str, Any]]:
    try:
        return [detail for detail in error.details["error"]["details"] if isinstance(detail, dict)]
    except (LookupError, TypeError):
        return []


def _is_a_daily_quota(error: "APIError") -> bool:
    """Its retryDelay is a few seconds all the same, so only the quota's id tells."""
    violations = [violation for detail in _details(error) for violation in detail.get("violations", ())]
    return error.code == 429 and any("PerDay" in violation.get("quotaId", "") for violation in violations)


def _seconds_until_quotas_return() -> float:
    from dateutil import tz

    now = time.time()
    tomorrow = datetime.fromtimestamp(now, tz.gettz(_QUOTA_ZONE)) + timedelta(days=1)
    return tomorrow.replace(hour=0, minute=0, second=0, microsecond=0).timestamp() - now


def _asked_wait(error: "APIError") -> float | None:
    delays = [detail["retryDelay"] for detail in _details(error) if "retryDelay" in detail]
    return seconds_to_wait(delays[0] if delays else getattr(error.response, "headers", {}).get("retry-after"))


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
