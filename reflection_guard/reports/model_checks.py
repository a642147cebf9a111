"""`doctor` tries each model with one made-up turn, and says how many of its recent answers were usable."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace

from reflection_guard.guarding import client
from reflection_guard.guarding.lenders import reachable_lenders
from reflection_guard.hosts.host import Check
from reflection_guard.hosts.installing import installed
from reflection_guard.learning.judges.batches import Batch
from reflection_guard.llm.metering import Health, Metered, health_of
from reflection_guard.llm.model import ModelError
from reflection_guard.llm.models import Models, chosen
from reflection_guard.records import Exchange
from reflection_guard.settings import Settings
from reflection_guard.shipped_files import prompt
from reflection_guard.store.store import Store

_TURN = Exchange(id="doctor", time=0, assistant="I ran npm install.", user="Don't use npm here, use pnpm.")
_ENOUGH_TO_TELL = 4  # answers


def check_models(store: Store, settings: Settings) -> Iterator[Check]:
    lenders = dict(reachable_lenders(settings, store.workspace))
    models = Models(settings.model_copy(update={"model_retries": 0}), store, lenders, live=False).expected()
    troubles = store.recall_all("trouble ")
    for model, check in zip(models, asyncio.run(_try_all(models)), strict=True):
        yield check
        if check.ok and model.source in troubles:
            yield Check(None, f"The call to {model.source} before this one had failed: {troubles[model.source]}")
        yield from _record(model.source, model.health)
    for source in sorted(_in_use(store, settings) - {model.source for model in models}):
        yield Check(None, f"The model of {source} was not tried, since it can't be reached from here just now.")
        if source in troubles:
            yield Check(False, f"The last call to {source} failed: {troubles[source]}")
        yield from _record(source, health_of(store, source))


def _in_use(store: Store, settings: Settings) -> set[str]:
    """Name the running daemon's providers, for it may have a key that we lack, and the hosts that lend a model."""
    providers = set((client.running(store.workspace) or {}).get("judges", ())) - {"host", "local"}
    lending = {host.name for host in installed() if host.lending and host.lending.lends()}
    return providers | (lending if "host" in chosen(settings) else set())


async def _try_all(models: list[Metered]) -> list[Check]:
    return await asyncio.gather(*map(_try, models))


async def _try(model: Metered) -> Check:
    request = Batch(model, prompt("classifier")).request_for({"t1": _TURN})
    # After a cut, only a request that is longer than that context shows whether the owner has raised it.
    request = replace(request, prompt=request.prompt + " the" * model.health.context_tokens)
    try:
        completion = await model.attempt(request)
    except ModelError as error:
        return Check(False, f"A test request to {model.source} failed: {error}")
    name = f"{model.source} ({completion.model})"
    if request.accepts(completion.text):
        return Check(True, f"A test request to {name} got a usable answer.")
    return Check(False, f"A test request to {name} got an answer that is not usable. Choose a stronger model.")


def _record(source: str, health: Health) -> Iterator[Check]:
    """Say how the model has done lately."""
    if health.cut:
        yield Check(False, f"Within the last day, {source} cut a request. {health.cut}")
    if health.spent:
        yield Check(None, f"Today's quota is spent for {', '.join(health.spent)}.")
    if health.recent:
        usable = sum(health.recent)
        answers = len(health.recent)
        share = f"Usable answers of {source}: {usable} of the last {answers} ({usable / answers:.0%})."
        if answers < _ENOUGH_TO_TELL:
            yield Check(None, share)
        elif 2 * usable < answers:
            yield Check(False, f"{share} The local judge reads what it fails on. Choose a stronger model.")
        else:
            yield Check(True, share)
