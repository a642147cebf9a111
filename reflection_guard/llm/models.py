"""The settings offer models in an order, and each has its meter and circuit breaker."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.llm import consent, providers
from reflection_guard.llm.model import Completion, Lender, Model, ModelError, Request
from reflection_guard.records import CRITIC, Usage
from reflection_guard.settings import PREFIX, Settings
from reflection_guard.store.store import Store
from reflection_guard.text.dates import DAY

_HISTORY = "history"  # the purpose of every call that `learn` makes
_LONGEST_REST = 600.0
_DAILY_WAIT = 3600  # a provider that asks for so long a wait has a daily quota
_QUOTA_KEPT = 30 * DAY


class Quota(NamedTuple):
    """The calls that a model takes in a day."""

    daily: int
    left: int


class Metered:
    """A metered model prices and records each call. After an outage it rests, for longer each time."""

    def __init__(
        self,
        name: str,
        make: Callable[[], Model],
        settings: Settings,
        store: Store | None,
        *,
        source: str = "",
        live: bool = True,
    ) -> None:
        self.name = name
        self.source = source or name  # the source of a lent model is its host
        self._make = make
        self._settings = settings
        self._store = store
        self._live = live
        self._outages = 0
        self._rest_until = 0.0

    @cached_property
    def inner(self) -> Model:
        return self._make()

    @property
    def resting(self) -> bool:
        return time.monotonic() < self._rest_until

    def over_budget(self, purpose: str = "") -> bool:
        """The critic has a budget of its own, so that it never spends the calls that corrections and gates need."""
        if purpose == CRITIC or not (self.name == "host" and self._live and self._store):
            return False
        return host_calls_today(self._store) >= self._settings.host_calls_per_day

    def quota(self) -> Quota | None:
        """Return the owner's budget for a host's model, or the quota that a provider was last seen to have."""
        store = self._store
        if not store:
            return None
        if self.name == "host":
            daily = self._settings.host_calls_per_day
            return Quota(daily, max(0, daily - host_calls_today(store)))
        daily, renewed_at = store.recall(f"quota {self.name}") or (0, 0)
        now = store.now()
        if not daily or now > renewed_at + _QUOTA_KEPT:
            return None
        left = daily - store.answers_since(self.name, now - (now - renewed_at) % DAY)
        return Quota(daily, left) if left >= 0 else None  # it has grown

    def _note_quota(self, wait: float) -> None:
        store = self._store
        if store and wait >= _DAILY_WAIT:
            renewed_at = store.now() + wait
            with suppress(StoreUnavailable):
                store.remember(f"quota {self.name}", [store.answers_since(self.name, renewed_at - DAY), renewed_at])

    async def complete(self, request: Request) -> Completion:
        if self.over_budget(request.purpose):
            raise ModelError("Today's calls to the host's model are spent. host_calls_per_day sets them.", fatal=True)
        completion = Completion("")
        trouble = None
        try:
            completion = await self.inner.complete(request)
            if completion.cost is None and (price := self._settings.prices.get(completion.model)):
                cost = (completion.tokens_in * price[0] + completion.tokens_out * price[1]) / 1e6
                completion = replace(completion, cost=cost)
            self._outages = 0
            self._rest_until = 0.0
            return completion
        except ModelError as error:
            if error.outage:
                self._outages = self._outages + 1
                trouble = str(error)
                # One failure may be this request's own; the second in a row is the service's.
                if error.fatal or self._outages > 1:
                    self._rest_until = time.monotonic() + min(_LONGEST_REST, 5 * 2.0 ** min(self._outages, 9))
                if error.retry_after:
                    self._rest_until = time.monotonic() + error.retry_after
                    self._note_quota(error.retry_after)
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
                purpose=request.purpose if self._live else _HISTORY,
                tokens_in=completion.tokens_in,
                tokens_out=completion.tokens_out,
                cost=completion.cost,
            )
            with suppress(StoreUnavailable), store.transaction():
                store.usage.add([usage])
                store.remember(f"trouble {self.source}", trouble)


class Models:
    """This holds the providers that the owner set up, and then the models that hosts lend."""

    def __init__(
        self,
        settings: Settings,
        store: Store | None = None,
        lenders: Mapping[str, Lender] | None = None,
        *,
        live: bool = True,
    ) -> None:
        """Work that isn't `live` is on history, which the owner agreed to send and the budget doesn't cover."""
        self.settings = settings
        self.store = store
        self._live = live
        self._names = _set_up(settings)
        self._host: str | None = None
        self._any_host = False
        self.set_up = [self._provider(name) for name in self._names if name != "host"]
        self._lent: dict[str, tuple[Lender, Metered]] = {}
        for host, lender in (lenders or {}).items():
            self.borrow(host, lender)

    @property
    def providers(self) -> list[Metered]:
        """The owner's answer is read each time, so that it holds at once in a running daemon."""
        refused = [name for name in self._names if not _is_agreed(self.settings, name)]
        return [model for model in self.set_up if model.name not in refused]

    def _provider(self, name: str) -> Metered:
        make = partial(providers.named(name).make, consent.with_found_key(self.settings, name))
        return self._metered(name, name, make)

    def _metered(self, name: str, source: str, make: Callable[[], Model]) -> Metered:
        return Metered(name, make, self.settings, self.store, source=source, live=self._live)

    def borrow(self, host: str, lender: Lender) -> None:
        if "host" in self._names:
            self._lent[host] = (lender, self._metered("host", host or "host", lambda: lender))

    def of(self, host: str) -> "Models":
        """Keep the models that may see what was said in this host: no other host's."""
        narrowed = copy(self)
        narrowed._host = host if self._live and not self._any_host else None
        return narrowed

    def of_any_host(self) -> "Models":
        """For calls that the owner has typed into a command, which come from no host."""
        widened = copy(self)
        widened._any_host = True
        return widened

    def none(self) -> "Models":
        return Models(self.settings.model_copy(update={"judge": "local"}), self.store)

    def _lenders(self) -> list[tuple[Lender, Metered]]:
        return [lent for host, lent in self._lent.items() if self._host in (None, host)]

    def expected(self) -> list[Metered]:
        """List the models that can answer now, or should be able to later."""
        return [*self.providers, *(model for lender, model in self._lenders() if lender.expected)]

    def quota(self) -> Quota | None:
        """Add up the quotas of the models. With any that has none, there is none."""
        quotas = [model.quota() for model in self.expected()]
        known = [quota for quota in quotas if quota]
        if len(known) < len(quotas):
            return None
        return Quota(sum(quota.daily for quota in known), sum(quota.left for quota in known))

    def ready(self, purpose: str = "") -> list[Metered]:
        lent = [model for lender, model in self._lenders() if lender.offered]
        return [model for model in (*self.providers, *lent) if not (model.resting or model.over_budget(purpose))]


def host_calls_today(store: Store) -> int:
    """Count toward the hosts' daily budget. `learn` is outside it, and the critic has its own."""
    return store.calls_today("provider", "host", except_for=(_HISTORY, CRITIC))


def chosen(settings: Settings) -> list[str]:
    """List the providers that may be used, in order, and then "host". Naming a judge rules out the other models."""
    return [name for name in _set_up(settings) if _is_agreed(settings, name)]


def _is_agreed(settings: Settings, name: str) -> bool:
    return name == "host" or consent.may_use_provider(settings, name)


def _set_up(settings: Settings) -> list[str]:
    lacking = {name: _lacks(settings, name) for name in (*providers.NAMES, "host") if settings.judge in ("auto", name)}
    if lacking.get(settings.judge):
        raise GuardError(f"The judge {settings.judge!r} needs {lacking[settings.judge]}.")
    return [name for name in lacking if not lacking[name]]


def _lacks(settings: Settings, name: str) -> str:
    if name == "host":
        return "" if settings.host_calls_per_day else "host_calls_per_day above 0"
    provider = providers.named(name)
    if getattr(settings, provider.needs) or consent.key_variable(name):
        return ""
    return next(iter(provider.variables), PREFIX + provider.needs.upper())
