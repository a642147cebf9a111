"""Which spooled turns teach, and with which words. A shim that found no daemon could not ask it."""

from functools import partial

from reflection_guard import hosts
from reflection_guard.records import Exchange
from reflection_guard.settings import Settings, skips
from reflection_guard.store.drain import drain
from reflection_guard.store.queue import prompt_digest
from reflection_guard.store.store import Store


def admitted(store: Store, settings: Settings, exchange: Exchange) -> Exchange | None:
    host = hosts.find(exchange.host)
    words = host.owners_words(exchange.user) if host else exchange.user
    is_a_timers = (store.workspace.timers / prompt_digest(words)).exists()
    return exchange.but(user=words) if words and not (is_a_timers or skips(settings, exchange.session)) else None


def drain_queue(store: Store, settings: Settings) -> None:
    drain(store, partial(admitted, store, settings))
