"""Gemini, through google-genai."""

import httpx
from google import genai
from google.genai import errors, types

from reflection_guard.llm.model import Completion, ModelError, Request
from reflection_guard.settings import Settings


class Gemini:
    name = "gemini"

    def __init__(self, settings: Settings, key: str, first_delay: float = 1.0) -> None:
        self._models = list(settings.gemini_models)
        self._key = key
        retries = types.HttpRetryOptions(
            attempts=settings.model_retries + 1,
            initial_delay=first_delay,
            max_delay=8 * first_delay,
            jitter=first_delay,
            http_status_codes=[408, 429, 500, 502, 503, 504],
        )
        options = types.HttpOptions(
            base_url=settings.gemini_base_url,
            timeout=int(settings.model_timeout * 1000),
            retry_options=retries,
            httpx_async_client=httpx.AsyncClient(),  # else it picks aiohttp, with other errors
        )
        self._client = genai.Client(api_key=key, vertexai=False, http_options=options)

    async def complete(self, request: Request) -> Completion:
        for model in list(self._models):
            try:
                completion = await self._ask(model, request)
            except errors.APIError as error:
                if error.code != 404:
                    raise self._explain(error) from error
            except (httpx.HTTPError, TimeoutError, ValueError) as error:
                raise ModelError(f"Gemini gave no usable answer: {type(error).__name__}") from error
            else:
                self._models.sort(key=lambda name: name != model)  # don't ask a retired one each time
                return completion
        raise ModelError(f"Gemini knows none of {', '.join(self._models)}. Set gemini_models.", fatal=True)

    async def _ask(self, model: str, request: Request) -> Completion:
        config = types.GenerateContentConfig(
            system_instruction=request.system,
            response_mime_type="application/json" if request.schema else None,
            response_schema=request.schema,
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
        )
        response = await self._client.aio.models.generate_content(model=model, contents=request.prompt, config=config)
        if not response.text:
            blocked = response.prompt_feedback and response.prompt_feedback.block_reason
            reason = blocked or (response.candidates and response.candidates[0].finish_reason) or "no text"
            raise ModelError(f"Gemini's answer was blocked or empty ({reason}).", outage=False)
        usage = response.usage_metadata or types.GenerateContentResponseUsageMetadata()
        written = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
        return Completion(response.text, model, usage.prompt_token_count or 0, written)

    def _explain(self, error: errors.APIError) -> ModelError:
        detail = str(error.message).replace(self._key, "[REDACTED]")
        if error.code in (401, 403) or "API key" in detail:
            return ModelError(f"Gemini refused the key ({detail}). Check GEMINI_API_KEY.", fatal=True)
        if error.code == 429:
            return ModelError(f"Gemini's quota is spent: {detail}", fatal=True)
        return ModelError(f"Gemini answered {error.code}: {detail}", outage=error.code != 400)
