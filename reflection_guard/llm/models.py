"""The models that the settings offer, in order, each with its meter and circuit breaker."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.llm.host import HostModel
from reflection_guard.llm.model import Completion, Model, ModelError, Request
from reflection_guard.records import Usage
from reflection_guard.settings import Settings
from reflection_guard.store.store import Store

_LONGEST_REST = 600.0


class Metered:
    """Prices and records each call. After an outage it rests, for longer each time."""

    def __init__(self, name: str, make: Callable[[], Model], settings: Settings, store: Store | None) -> None:
        self.name, self._make, self._settings, self._store = name, make, settings, store
        self._outages, self._rest_until = 0, 0.0

    @cached_property
    def inner(self) -> Model:
        return self._make()

    @property
    def resting(self) -> bool:
        return time.monotonic() < self._rest_until

    async def complete(self, request: Request) -> Completion:
        completion, trouble = Completion(""), None
        try:
            completion = await self.inner.complete(request)
            if price := self._settings.prices.get(completion.model):
                cost = (completion.tokens_in * price[0] + completion.tokens_out * price[1]) / 1e6
                completion = replace(completion, cost=cost)
            self._outages, self._rest_until = 0, 0.0
            return completion
        except ModelError as error:
            if error.outage:
                self._outages, trouble = self._outages + 1, str(error)
                # One failure may be this request's own; the second in a row is the service's.
                if error.fatal or self._outages > 1:
                    self._rest_until = time.monotonic() + min(_LONGEST_REST, 5 * 2.0 ** min(self._outages, 9))
            raise
        except Exception as error:  # a client library's surprise must not keep the next judge from answering
            raise ModelError(f"{self.name} failed: {error!r}", outage=False) from error
        finally:
            self._record(request, completion, trouble)  # a failed or abandoned call counts toward budgets too

    def _record(self, request: Request, completion: Completion, trouble: str | None) -> None:
        if store := self._store:
            usage = Usage(
                time=store.now(),
                provider=self.name,
                model=completion.model,
                purpose=request.purpose,
                tokens_in=completion.tokens_in,
                tokens_out=completion.tokens_out,
                cost=completion.cost,
            )
            with suppress(StoreUnavailable), store.transaction():
                store.usage.add([usage])
                store.remember(f"trouble {self.name}", trouble)


class Models:
    def __init__(self, settings: Settings, store: Store | None = None, host: HostModel | None = None) -> None:
        self.settings, self._store, self._host = settings, store, host
        makers: dict[str, Callable[[], Model]] = {"gemini": self._gemini, "openai": self._openai}
        if host:
            makers["host"] = lambda: host
        self.all = [Metered(name, makers[name], settings, store) for name in chosen(settings) if name in makers]

    def _gemini(self) -> Model:
        from reflection_guard.llm.gemini import Gemini

        assert self.settings.gemini_api_key
        return Gemini(self.settings, self.settings.gemini_api_key.get_secret_value().strip())

    def _openai(self) -> Model:
        from reflection_guard.llm.openai import OpenAICompatible

        assert self.settings.openai_base_url
        return OpenAICompatible(self.settings, self.settings.openai_base_url)

    def offered(self) -> list[Metered]:
        """The host's model counts only while a shim lends it and today's budget lasts."""
        return [model for model in self.all if model.name != "host" or self._host_is_usable()]

    def ready(self) -> list[Metered]:
        return [model for model in self.offered() if not model.resting]

    def _host_is_usable(self) -> bool:
        if not (self._host and self._host.offered):
            return False
        spent = self._store.calls_today("provider", "host") if self._store else 0
        return spent < self.settings.host_calls_per_day


def chosen(settings: Settings) -> list[str]:
    """The providers that may be used, in order. Naming a judge rules out the other models."""
    needs = {
        "gemini": ("GEMINI_API_KEY", settings.gemini_api_key),
        "openai": ("REFLECTION_GUARD_OPENAI_BASE_URL", settings.openai_base_url),
        "host": ("host_calls_per_day above 0", settings.host_calls_per_day),
    }
    if settings.judge in needs and not needs[settings.judge][1]:
        raise GuardError(f"The judge {settings.judge!r} needs {needs[settings.judge][0]}.")
    return [name for name, (_, value) in needs.items() if value and settings.judge in ("auto", name)]
