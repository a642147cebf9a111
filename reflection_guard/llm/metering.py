"""Each model is called through a meter, which prices its calls, keeps its health, and rests it when it fails."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from reflection_guard.errors import StoreUnavailable
from reflection_guard.llm.model import Completion, ContextCut, Fault, Model, ModelError, Request
from reflection_guard.records import CRITIC, Record, Usage
from reflection_guard.settings import Settings
from reflection_guard.store.store import Store
from reflection_guard.text.dates import DAY

_HISTORY = "history"  # the purpose of every call that `learn` makes
_HEALTH = "health "
_LONGEST_REST = 600.0
_REST_WHEN_UNUSABLE = 1800.0
_UNUSABLE_IN_A_ROW = 8  # more than it takes to single out one bad turn in a batch
_RECENT = 20
_DAILY_WAIT = 3600  # a provider that asks for so long a wait has a daily quota
_QUOTA_KEPT = 30 * DAY
_KEPT_FROM_THE_CRITIC = 50  # calls of a daily quota, and half of it at most
_HARMLESS = Request("Answer in one word.", "Say OK.", "check")


class Quota(NamedTuple):
    """A quota is the calls that a model takes in a day."""

    daily: int
    left: int


class Health(Record):
    """This is what we know of a provider or a lent model. It is stored, so it outlasts a restart."""

    model: str = ""  # that gave the latest answer
    recent: list[bool] = []  # whether each of its latest answers was usable
    warning: str = ""  # for the owner, while it rests for a cause that waiting a moment won't mend
    rests_until: float = 0  # when its daily quota returns
    spent: dict[str, float] = {}  # the same, for each of a provider's models
    cut: str = ""  # for the owner, after it cut a request
    cut_at: float = 0
    context_tokens: int = 0

    @property
    def is_unusable(self) -> bool:
        return self.recent[-_UNUSABLE_IN_A_ROW:] == [False] * _UNUSABLE_IN_A_ROW

    def as_of(self, now: float) -> "Health":
        """Drop what has lapsed. A time further off than any quota takes to return means that the clock went back."""
        spent = {name: until for name, until in self.spent.items() if now < until < now + 2 * DAY}
        health = self.but(spent=spent)
        if self.rests_until and not now < self.rests_until < now + 2 * DAY:
            health = health.but(rests_until=0, warning="")
        return health if now < self.cut_at + DAY else health.but(cut="", context_tokens=0)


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
        self._now = store.now if store else time.time
        self._health = Health()
        self._outages = 0
        self._refusals = 0
        self._rest_until = 0.0

    @cached_property
    def inner(self) -> Model:
        return self._make()

    @property
    def health(self) -> Health:
        """It is read each time, so that a running daemon knows what `doctor` has found."""
        if self._store:
            with suppress(StoreUnavailable):
                self._health = health_of(self._store, self.source)
        return self._health.as_of(self._now())

    @property
    def resting(self) -> bool:
        return time.monotonic() < self._rest_until or bool(self.health.rests_until)

    def over_budget(self, purpose: str = "") -> bool:
        """The critic never spends the calls that corrections and gates need.

        With a host it has a budget of its own. Of a provider's quota it leaves a part alone.
        """
        if self.name != "host":
            quota = self.quota() if purpose == CRITIC else None
            return bool(quota and quota.left <= min(_KEPT_FROM_THE_CRITIC, (quota.daily + 1) // 2))
        if purpose == CRITIC or not (self._live and self._store):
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

    async def complete(self, request: Request) -> Completion:
        if self.over_budget(request.purpose):
            if self.name != "host":
                raise ModelError(f"The rest of {self.name}'s daily quota is kept for corrections.", fatal=True)
            raise ModelError("Today's calls to the host's model are spent. host_calls_per_day sets them.", fatal=True)
        health = self.health
        if health.is_unusable and self.resting:
            raise ModelError(health.warning, fatal=True)
        return await self.attempt(replace(request, avoid=frozenset(health.spent)))

    async def attempt(self, request: Request) -> Completion:
        """Make the call, whatever the budget and the model's health are."""
        completion = Completion("")
        try:
            completion = self._priced(await self._ask(request))
        except ModelError as error:
            self._note_failure(error)
            raise
        finally:
            self._record(request, completion)  # a failed or abandoned call counts toward budgets too
        self._note_answer(request, completion)
        return completion

    async def _ask(self, request: Request) -> Completion:
        try:
            return await self.inner.complete(request)
        except ModelError as error:
            self._refusals = self._refusals + 1 if error.code == Fault.REFUSED else 0
            if self._refusals > 1 and await self._refuses_everything():
                raise ModelError(f"Every request is refused. {error}", fatal=True, code=Fault.ACCOUNT) from error
            raise
        except Exception as error:  # a client library's surprise must not keep the next judge from answering
            raise ModelError(f"{self.name} failed: {error!r}", outage=False) from error

    async def _refuses_everything(self) -> bool:
        """A 400 may be about one request or about the account, and no two providers word that alike."""
        try:
            self._record(_HARMLESS, self._priced(await self.inner.complete(_HARMLESS)))
        except ModelError as error:
            return error.code == Fault.REFUSED
        self._refusals = 0
        return False

    def _priced(self, completion: Completion) -> Completion:
        price = self._settings.prices.get(completion.model)
        if completion.cost is not None or not price:
            return completion
        return replace(completion, cost=(completion.tokens_in * price[0] + completion.tokens_out * price[1]) / 1e6)

    def _note_answer(self, request: Request, completion: Completion) -> None:
        self._outages = 0
        self._refusals = 0
        self._rest_until = 0.0
        health = self.health.but(warning="", rests_until=0)
        health = health.but(spent={name: until for name, until in health.spent.items() if name != completion.model})
        if 0 < health.context_tokens < completion.tokens_in:
            health = health.but(cut="", context_tokens=0, recent=[])
        if health.model not in ("", completion.model):
            health = health.but(recent=[])
        health = health.but(model=completion.model)
        self._keep(self._with_answer(health, usable=request.accepts(completion.text)), completion.spent)

    def _note_failure(self, error: ModelError) -> None:
        health = self.health
        if isinstance(error, ContextCut):
            health = health.but(cut=str(error), cut_at=self._now(), context_tokens=error.tokens)
        if not error.outage:
            return self._keep(self._with_answer(health, usable=False), error.spent)
        self._outages += 1
        if error.retry_after and (error.code == Fault.QUOTA or error.retry_after >= _DAILY_WAIT):
            health = health.but(rests_until=self._now() + min(DAY + 3600, error.retry_after))
            self._note_quota(health.rests_until)
            warning = f"The daily quota of {self.source} is spent. Your turns wait for it, and go in fewer calls."
            health = health.but(warning=warning)
        elif error.code == Fault.ACCOUNT:
            self._rest(_LONGEST_REST)
            health = health.but(warning=f"The model of {self.source} can't be used, so the local judge reads. {error}")
        elif error.retry_after:
            self._rest(error.retry_after)
        elif error.fatal or self._outages > 1:  # one failure may be this request's own
            self._rest(min(_LONGEST_REST, 5 * 2.0 ** min(self._outages, 9)))
        self._keep(health, error.spent, trouble=str(error))

    def _with_answer(self, health: Health, *, usable: bool) -> Health:
        health = health.but(recent=[*health.recent, usable][-_RECENT:])
        if not health.is_unusable:
            return health
        self._rest(_REST_WHEN_UNUSABLE)
        warning = (
            f"None of the last {_UNUSABLE_IN_A_ROW} answers of {self.source} was usable, so it rests, and the local "
            "judge reads your turns. Choose a stronger model; `reflection-guard doctor` tries it."
        )
        return health.but(warning=health.cut or warning)

    def _rest(self, seconds: float) -> None:
        self._rest_until = time.monotonic() + seconds

    def _note_quota(self, renewed_at: float) -> None:
        if self._store:
            with suppress(StoreUnavailable):
                answers = self._store.answers_since(self.name, renewed_at - DAY)
                self._store.remember(f"quota {self.name}", [answers, renewed_at])

    def _keep(self, health: Health, spent: dict[str, float], trouble: str | None = None) -> None:
        self._health = health.but(spent=health.spent | {name: self._now() + wait for name, wait in spent.items()})
        if self._store:
            with suppress(StoreUnavailable), self._store.transaction():
                self._store.remember(_HEALTH + self.source, self._health.model_dump())
                self._store.remember(f"trouble {self.source}", trouble)

    def _record(self, request: Request, completion: Completion) -> None:
        if not self._store:
            return
        usage = Usage(
            time=self._now(),
            provider=self.name,
            model=completion.model,
            purpose=request.purpose if self._live else _HISTORY,
            tokens_in=completion.tokens_in,
            tokens_out=completion.tokens_out,
            cost=completion.cost,
        )
        with suppress(StoreUnavailable), self._store.transaction():
            self._store.usage.add([usage])


def host_calls_today(store: Store) -> int:
    """Count toward the hosts' daily budget. `learn` is outside it, and the critic has its own."""
    return store.calls_today("provider", "host", except_for=(_HISTORY, CRITIC))


def health_of(store: Store, source: str) -> Health:
    return Health.model_validate(store.recall(_HEALTH + source) or {}).as_of(store.now())


def warnings(store: Store) -> list[str]:
    """List what the owner should be told about their models."""
    healths = [health_of(store, source) for source in store.recall_all(_HEALTH)]
    return list(dict.fromkeys(line for health in healths for line in (health.cut, health.warning) if line))
