"""This provider is any OpenAI-compatible endpoint, such as Ollama, vLLM or OpenRouter."""

from typing import TYPE_CHECKING, Any

from pydantic import Field, SecretStr

from reflection_guard.llm.model import Completion, ModelError, Request
from reflection_guard.llm.providers.provider import Options, Provider, Url
from reflection_guard.llm.retrying import PassingError, is_passing, seconds_to_wait, with_retries

if TYPE_CHECKING:
    from httpx import Response


class OpenAIOptions(Options):
    openai_base_url: Url | None = Field(None, description="An OpenAI-compatible endpoint, up to `/v1`")
    openai_model: str | None = Field(None, description="Its model; else the first that it lists")
    openai_api_key: SecretStr | None = Field(None, description="Its key, if it wants one")


class OpenAICompatible:
    name = "openai"

    def __init__(self, settings: OpenAIOptions, first_delay: float = 1.0) -> None:
        import httpx

        url = settings.openai_base_url or ""
        self._key = settings.openai_api_key.get_secret_value() if settings.openai_api_key else ""
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        self._http = httpx.AsyncClient(base_url=url, headers=headers)
        self._timeout = settings.model_timeout
        self._model = settings.openai_model
        self._retries = settings.model_retries
        self._first_delay = first_delay

    async def complete(self, request: Request) -> Completion:
        messages = [
            {"role": "system", "content": request.system_with_schema()},
            {"role": "user", "content": request.prompt},
        ]
        try:
            self._model = self._model or str((await self._call("GET", "models"))["data"][0]["id"])
            body = {"model": self._model, "messages": messages}
            return self._completion(await self._call("POST", "chat/completions", body, request.patience))
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise ModelError("The endpoint's answer is not OpenAI's shape. Check openai_base_url.") from error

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
        tokens = int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0)
        cost = usage.get("cost")
        return Completion(text, self._model or "", *tokens, cost if isinstance(cost, int | float) else None)

    async def _call(self, method: str, path: str, body: Any = None, patience: float = 1) -> Any:
        import httpx

        async def once() -> Any:
            try:
                response = await self._http.request(method, path, json=body, timeout=self._timeout * patience)
            except httpx.HTTPError as error:
                raise PassingError(f"The endpoint did not answer: {type(error).__name__}") from error
            if not response.is_success:
                raise self._failure(response.status_code, response.text, response)
            answer = response.json()
            if reported := answer.get("error"):
                code = str(reported.get("code") if isinstance(reported, dict) else "")
                raise self._failure(int(code) if code.isdecimal() and len(code) == 3 else 200, reported, response)
            return answer

        return await with_retries(once, self._retries, self._first_delay)

    def _failure(self, code: int, reported: object, response: "Response") -> ModelError:
        """A router sends 200 before it asks its provider, so the provider's status may be in the body."""
        wait = seconds_to_wait(response.headers.get("retry-after"))
        fatal = code in (401, 402, 403, 404, 429)
        status = f"200 with an error{f' {code}' * (code != 200)}" if response.is_success else code
        advice = f" Try again in {wait:.0f} seconds." if wait else ""
        return (PassingError if is_passing(code) else ModelError)(
            f"The endpoint answered {status}: {self._detail(reported)}{advice}",
            fatal=fatal,
            outage=fatal or (code >= 500 and not response.is_success),
            retry_after=wait,
        )

    def _detail(self, reported: object) -> str:
        text = str(reported.get("message", reported) if isinstance(reported, dict) else reported)
        return (text.replace(self._key, "[REDACTED]") if self._key else text)[:200]


PROVIDER = Provider(
    options=OpenAIOptions,
    needs="openai_base_url",
    make=OpenAICompatible,
    terms=lambda options: (
        f"the model at {options.openai_base_url}. Each of your exchanges is sent there, with secrets "
        "redacted, and spends that account's tokens."
    ),
)
