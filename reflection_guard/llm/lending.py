"""The hosts whose shims lend their models to the daemon."""

from contextlib import suppress
from typing import Any

from reflection_guard.errors import StoreUnavailable
from reflection_guard.llm.host import HostModel, HostResult
from reflection_guard.llm.models import Models
from reflection_guard.store.store import Store

_MOST_HOSTS = 20


class LendingDesk:
    def __init__(self, models: Models, store: Store) -> None:
        self._models, self._store = models, store
        self._lenders: dict[str, HostModel] = {}
        with suppress(StoreUnavailable):  # a host that has lent before will again, so its turns wait for it
            for host in store.recall_all("lends "):
                self._add(host)

    def _add(self, host: str) -> None:
        self._lenders[host] = HostModel(self._models.settings.model_timeout)
        self._models.borrow(host, self._lenders[host])

    def offered(self) -> dict[str, HostModel]:
        return {host: lender for host, lender in self._lenders.items() if lender.offered}

    async def next_job(self, host: str, wait: float) -> dict[str, Any] | None:
        if host not in self._lenders:
            if len(self._lenders) >= _MOST_HOSTS:
                return None
            self._add(host)
            with suppress(StoreUnavailable):
                self._store.remember(f"lends {host}", True)
        return await self._lenders[host].next_job(wait)

    def deliver(self, result: HostResult) -> None:
        for lender in self._lenders.values():
            lender.deliver(result)
