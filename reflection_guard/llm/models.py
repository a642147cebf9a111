"""The settings offer models in an order: the providers, and then those that hosts lend."""

from collections.abc import Mapping
from copy import copy
from functools import partial

from reflection_guard.errors import GuardError
from reflection_guard.llm import consent, providers
from reflection_guard.llm.metering import Metered, Quota
from reflection_guard.llm.model import Lender
from reflection_guard.settings import PREFIX, Settings
from reflection_guard.store.store import Store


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
        return Metered(name, make, self.settings, self.store, live=self._live)

    def borrow(self, host: str, lender: Lender) -> None:
        if "host" in self._names:
            metered = Metered("host", lambda: lender, self.settings, self.store, source=host, live=self._live)
            self._lent[host] = (lender, metered)

    def of(self, host: str) -> "Models":
        """Keep the models that may see what was said in this host: no other host's."""
        narrowed = copy(self)
        narrowed._host = host if self._live and not self._any_host else None
        return narrowed

    def of_any_host(self) -> "Models":
        """Keep every host's model, for calls that the owner has typed into a command."""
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
