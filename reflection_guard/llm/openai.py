"""Any OpenAI-compatible endpoint: Ollama, vLLM, OpenRouter."""

import asyncio
from typing import Any

import httpx

from reflection_guard.llm.model import Completion, ModelError, Request
from reflection_guard.settings import Settings


class OpenAICompatible:
    name = "openai"

    def __init__(self, settings: Settings, url: str, first_delay: float = 1.0) -> None:
        self._key = settings.openai_api_key.get_secret_value() if settings.openai_api_key else ""
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        self._http = httpx.AsyncClient(base_url=url, headers=headers, timeout=settings.model_timeout)
        self._model, self._retries, self._first_delay = (settings.openai_model, settings.model_retries, first_delay)

    async def complete(self, request: Request) -> Completion:
        messages = [
            {"role": "system", "content": request.system_with_schema()},
            {"role": "user", "content": request.prompt},
        ]
        try:
            self._model = self._model or str((await self._call("GET", "models"))["data"][0]["id"])
            answer = await self._call("POST", "chat/completions", {"model": self._model, "messages": messages})
            text, usage = answer["choices"][0]["message"]["content"], answer.get("usage") or {}
            tokens = int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise ModelError("The endpoint's answer is not OpenAI's shape. Check openai_base_url.") from error
        if not text or not isinstance(text, str):
            raise ModelError("The endpoint's answer was empty.", outage=False)
        return Completion(text, self._model, *tokens)

    async def _call(self, method: str, path: str, body: Any = None) -> Any:
        for attempt in range(self._retries + 1):
            if attempt:
                await asyncio.sleep(self._first_delay * 2 ** (attempt - 1))
            try:
                response = await self._http.request(method, path, json=body)
            except httpx.HTTPError as error:
                failure = ModelError(f"The endpoint did not answer: {type(error).__name__}")
                continue
            if response.is_success:
                return response.json()
            code = response.status_code
            detail = (response.text.replace(self._key, "[REDACTED]") if self._key else response.text)[:200]
            fatal = code in (401, 402, 403, 404, 429)
            failure = ModelError(f"The endpoint answered {code}: {detail}", fatal=fatal, outage=fatal or code >= 500)
            if code < 500 and code not in (408, 429):
                break
        raise failure
