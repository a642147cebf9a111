"""`doctor` says what is wrong, with its cause and its cure. A finding is true only if it was checked."""

import asyncio
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import reflection_guard
from reflection_guard import hosts
from reflection_guard.errors import GuardError
from reflection_guard.gates.format import load_gate
from reflection_guard.guarding import client
from reflection_guard.guarding.lenders import one_shot_lenders, reachable_lenders
from reflection_guard.hosts.host import Check
from reflection_guard.hosts.installing import installed, what_is_sent
from reflection_guard.hosts.shims import LINK, link_of
from reflection_guard.learning.judges.batches import Batch
from reflection_guard.learning.lessons.vetting import unvetted_notice
from reflection_guard.llm import consent
from reflection_guard.llm.metering import Health, Metered, health_of, host_calls_today
from reflection_guard.llm.model import ModelError
from reflection_guard.llm.models import Models, chosen
from reflection_guard.proposals.builders import choose
from reflection_guard.records import Exchange
from reflection_guard.reports.status import where
from reflection_guard.settings import Settings, unknown_variables
from reflection_guard.sharing import moving
from reflection_guard.shipped_files import prompt
from reflection_guard.store.drain import waiting_turns
from reflection_guard.store.store import Store
from reflection_guard.store.ways import owners_ways, ways_of
from reflection_guard.text.clean import counted
from reflection_guard.text.dates import DAY, minute

Checks = Iterator[tuple[bool | None, str]]
_LOW_DISK = 5_000_000
_FAULT_FOR = 7 * DAY  # an unchecked call counts as a fault for this long, or until the next install
_TURN = Exchange(id="doctor", time=0, assistant="I ran npm install.", user="Don't use npm here, use pnpm.")
_ENOUGH_TO_TELL = 4  # answers


def _settings(store: Store, settings: Settings) -> Checks:
    yield from ((False, f"{name} is not a setting. Check its spelling, or unset it.") for name in unknown_variables())
    running = (client.running(store.workspace) or {}).get("judges", [])
    yield None, what_is_sent(settings, running)
    agreed = consent.answers()
    yield from ((None, one.how_to_agree) for one in consent.recipients(settings) if not agreed.get(one.name))
    has_model = bool(Models(settings, store, one_shot_lenders(settings)).expected())
    yield None, f"Gates are built by the {choose(settings, has_model=has_model)}."


def _daemon(store: Store, settings: Settings) -> Checks:
    daemon = client.running(store.workspace)
    if not daemon:
        yield None, "The daemon is not running. A shim starts it when it is needed."
        return
    try:
        client.Client(store.workspace).post("/v1/context", {}, 2)
        yield True, f"The daemon answers, as process {daemon['pid']}. Its log: {store.workspace.log}"
        client.Client(store.workspace).post("/v1/refresh", {"hurry": False})
    except client.Unreachable:
        yield False, f"The daemon, process {daemon['pid']}, does not answer. Run `reflection-guard stop`."


def _files(store: Store, settings: Settings) -> Checks:
    if shutil.disk_usage(store.workspace.folder).free < _LOW_DISK:
        cure = "Free some space before the daemon stops: it holds new turns in memory."
        yield False, f"The workspace's disk is full. {cure}"
    if waiting := waiting_turns(store):
        yield None, f"The queue file holds {counted(waiting, 'turn')} still to be learnt."
    rejected = store.queue.rejected
    if rejected.exists():
        yield None, f"Torn or unreadable queue lines were set aside in {rejected}. Read it, then delete it."


def _database(store: Store, settings: Settings) -> Checks:
    store.db.wait_at_most(2)
    store.db.check()
    yield True, f"The database is sound: {store.workspace.database}"
    if differences := store.replay_differences():
        yield (
            False,
            f"The events don't add up to {', '.join(differences[:5])}: something else has written to the "
            "database. `why` shows what we did.",
        )
    else:
        yield True, "Replaying the events gives the stored state."
    if 0 < (budget := settings.host_calls_per_day) <= host_calls_today(store):
        yield None, f"Today's {budget} calls to the host's model are spent, so it looks at new turns tomorrow."
    yield from ((None, f"Learning is paused {where(scope)}.") for scope in store.paused())
    yield from ((None, line) for line in unvetted_notice(store))
    for gate in store.gates.all():
        try:
            load_gate(gate.source)
        except GuardError as error:
            yield False, f"The gate {gate.id} can't be read, so you are asked about every call until it is off: {error}"
    yield from ((False, line) for line in moving.notices(store, settings))
    if unchecked := store.events.latest(1, kind="unchecked"):
        last = unchecked[0]
        links = (one.folder() / LINK for one in hosts.installers().values())
        settled = max([store.now() - _FAULT_FOR, *(link.stat().st_mtime for link in links if link.exists())])
        yield (
            None if last.time < settled else False,
            f"{counted(store.events.count(kind='unchecked'), 'call')} went through unchecked, "
            f"last on {minute(last.time)}: {last.why}.",
        )
    try:
        ways_of(owners_ways())
    except GuardError as error:
        yield False, str(error)
    seen = store.recall_all("seen ")
    yield from ((None, f"Last seen {minute(time)}: {hook}") for hook, time in seen.items())
    if "a turn of someone else's" in seen and "a turn of the owner's" not in seen:
        yield (
            False,
            "Turns arrive, but nobody counts as the owner, so nothing is learnt. Set commands.ownerAllowFrom "
            "in OpenClaw, or hermes_owners.",
        )


def _projects(store: Store) -> list[Path]:
    """List the present folder, the root of its repository, and each project that has a gate or a lesson."""
    here = Path.cwd()
    root = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    named = {gate.project for gate in store.gates.all()} | {one.project for one in store.lessons.where(state="active")}
    return sorted({here, root, *(Path(project) for project in named if project)})


def _hosts(store: Store, settings: Settings) -> Checks:
    installers = hosts.installers()
    installed = {name: link for name, one in installers.items() if (link := link_of(one.folder()))}
    if not installed:
        yield None, f"No host is installed. `reflection-guard install HOST` takes {', '.join(installers)}."
    for name, link in installed.items():
        yield from installers[name].check()
        host = hosts.to_install(name)[0]
        yield from (check for folder in _projects(store) for check in host.check_project(folder))
        if host.lending and not host.lending.lends():
            yield None, f"{host.title} does not lend its model. `install {name} --lend` lets it."
        current = link["version"] == reflection_guard.__version__ and link["skip"] == settings.skip_sessions
        if not (current and Path(link["start"][0]).exists()):
            yield False, f"The shim in {name} is out of date. Run `reflection-guard install {name}` again."
        if link["workspace"] != str(store.workspace.root):
            yield None, f"{name} uses another workspace: {link['workspace']}"
        elif not store.recall_all(f"seen {name}"):
            yield None, f"No hook of {name} has been seen yet. Restart it, and send it a message."


def _discord(store: Store, settings: Settings) -> Checks:
    if settings.discord_token or settings.discord_channel or settings.discord_approvers:
        from reflection_guard.chat.discord.bot import check

        yield True, asyncio.run(check(settings))


def diagnose(opened: Callable[[], tuple[Store, Settings]]) -> list[tuple[bool | None, str]]:
    """A part that fails is one finding, and the others still run."""
    results: list[tuple[bool | None, str]] = []
    for part in (_settings, _daemon, _files, _database, _models, _hosts, _discord):
        try:
            for result in part(*opened()):
                results.append(result)
        except GuardError as error:
            results += [] if (False, str(error)) in results else [(False, str(error))]
    return results


def _models(store: Store, settings: Settings) -> Checks:
    """Try each model with one made-up turn, and say how many of its recent answers were usable."""
    lenders = dict(reachable_lenders(settings, store.workspace))
    models = Models(settings.model_copy(update={"model_retries": 0}), store, lenders, live=False).expected()
    troubles = store.recall_all("trouble ")
    for model, check in zip(models, asyncio.run(_try_all(models)), strict=True):
        yield check
        if check.ok and model.source in troubles:
            yield None, f"The call to {model.source} before this one had failed: {troubles[model.source]}"
        yield from _record(model.source, model.health)
    for source in sorted(_in_use(store, settings) - {model.source for model in models}):
        yield None, f"The model of {source} was not tried, since it can't be reached from here just now."
        if source in troubles:
            yield False, f"The last call to {source} failed: {troubles[source]}"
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


def _record(source: str, health: Health) -> Checks:
    """Say how the model has done lately."""
    if health.cut:
        yield False, f"Within the last day, {source} cut a request. {health.cut}"
    if health.spent:
        yield None, f"Today's quota is spent for {', '.join(health.spent)}."
    if health.recent:
        usable = sum(health.recent)
        answers = len(health.recent)
        share = f"Usable answers of {source}: {usable} of the last {answers} ({usable / answers:.0%})."
        if answers < _ENOUGH_TO_TELL:
            yield None, share
        elif 2 * usable < answers:
            yield False, f"{share} The local judge reads what it fails on. Choose a stronger model."
        else:
            yield True, share
