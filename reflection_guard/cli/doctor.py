"""doctor and restore."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import typer

from reflection_guard.cli.hosts import host_named, judge_and_cost
from reflection_guard.cli.session import Json, answer, session
from reflection_guard.cli.vetting import reminder
from reflection_guard.errors import GuardError
from reflection_guard.hosts import NAMES
from reflection_guard.text.clean import counted
from reflection_guard.text.dates import minute

if TYPE_CHECKING:
    from reflection_guard.store.store import Store

app = typer.Typer()
Checks = Iterator[tuple[bool, str]]
_LOW_DISK = 5_000_000


def _settings(store: "Store") -> Checks:
    from reflection_guard.building.builders import choose
    from reflection_guard.settings import unknown_variables

    settings = session.settings
    yield from ((False, f"{name} is not a setting. docs/settings.md lists them.") for name in unknown_variables())
    installed = [name for name in NAMES if host_named(name).folder().exists()]
    yield True, judge_and_cost(settings, installed)
    yield True, f"Gates are built by the {choose(settings, has_model=bool(session.models().expected()))}."


def _daemon(store: "Store") -> Checks:
    from reflection_guard import client

    if not (daemon := client.running(store.workspace)):
        yield True, "The daemon is not running. A shim starts it when it is needed."
        return
    try:
        client.Client(store.workspace).post("/v1/context", {}, 2)
        yield True, f"The daemon answers, as process {daemon['pid']}. Its log: {store.workspace.log}"
        client.Client(store.workspace).post("/v1/refresh", {"hurry": False})
    except client.Unreachable:
        yield False, f"The daemon, process {daemon['pid']}, does not answer. Run `reflection-guard stop`."


def _files(store: "Store") -> Checks:
    import shutil

    from reflection_guard.store.drain import waiting_turns

    if shutil.disk_usage(store.workspace.folder).free < _LOW_DISK:
        yield (
            False,
            "The workspace's disk is full. Free some space before the daemon stops: it holds new turns in memory.",
        )
    if waiting := waiting_turns(store):
        yield True, f"The queue file holds {counted(waiting, 'turn')} still to be learnt."
    if store.queue.rejected.exists():
        yield (
            True,
            f"Torn or unreadable queue lines were set aside in {store.queue.rejected}. Read it, then delete it.",
        )


def _database(store: "Store") -> Checks:
    from reflection_guard.gates.format import load_gate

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
    for name, trouble in store.recall_all("trouble ").items():
        yield False, f"The last call to {name} failed: {trouble}"
    if 0 < (budget := session.settings.host_calls_per_day) <= store.calls_today("provider", "host"):
        yield True, f"Today's {budget} calls to the host's model are spent, so it looks at new turns tomorrow."
    yield from ((True, f"Learning is paused {f'in {scope}' if scope else 'everywhere'}.") for scope in store.paused())
    yield from ((True, line) for line in reminder())
    for gate in store.gates.all():
        try:
            load_gate(gate.source)
        except GuardError as error:
            yield False, f"The gate {gate.id} can't be read, so it is not enforced: {error}"
    if unchecked := store.events.latest(1, kind="unchecked"):
        yield (
            True,
            f"{counted(store.events.count(kind='unchecked'), 'call')} went through unchecked, "
            f"last on {minute(unchecked[0].time)}: {unchecked[0].why}",
        )
    seen = store.recall_all("seen ")
    yield from ((True, f"Last seen {minute(time)}: {hook}") for hook, time in seen.items())
    if "a turn of someone else's" in seen and "a turn of the owner's" not in seen:
        yield (
            False,
            "Turns arrive, but nobody counts as the owner, so nothing is learnt. Set commands.ownerAllowFrom "
            "in OpenClaw, or hermes_owners.",
        )


def _hosts(store: "Store") -> Checks:
    from pathlib import Path

    import reflection_guard
    from reflection_guard.hosts.shims import link_of

    installed = {name: link for name in NAMES if (link := link_of(host_named(name).folder()))}
    if not installed:
        yield True, f"No host is installed. `reflection-guard install HOST` takes {', '.join(NAMES)}."
    for name, link in installed.items():
        yield from host_named(name).check()
        current = link["version"] == reflection_guard.__version__ and link["skip"] == session.settings.skip_sessions
        if not (current and Path(link["start"][0]).exists()):
            yield False, f"The shim in {name} is out of date. Run `reflection-guard install {name}` again."
        if link["workspace"] != str(store.workspace.root):
            yield True, f"{name} uses another workspace: {link['workspace']}"
        elif not store.recall_all(f"seen {name}"):
            yield True, f"No hook of {name} has been seen yet. Restart it, and send it a message."


def _discord(store: "Store") -> Checks:
    settings = session.settings
    if settings.discord_token or settings.discord_channel or settings.discord_approvers:
        import asyncio

        from reflection_guard.approvals.discord_check import check

        yield True, asyncio.run(check(settings))


@app.command()
def doctor(as_json: Json = False) -> None:
    """Check everything, and name the cause and the cure of what is wrong."""
    results: list[tuple[bool, str]] = []
    parts: list[Callable[[Store], Checks]] = [_settings, _daemon, _files, _database, _hosts, _discord]
    for part in parts:
        try:
            for result in part(session.store):
                results.append(result)
        except GuardError as error:
            results += [] if (False, str(error)) in results else [(False, str(error))]
    healthy = all(ok for ok, _ in results)
    report = {"ok": healthy, "checks": [{"ok": ok, "text": text} for ok, text in results]}
    answer(as_json, report, "\n".join(f"{'ok  ' if ok else 'FAIL'}  {text}" for ok, text in results))
    raise typer.Exit(0 if healthy else 1)


@app.command()
def restore(as_json: Json = False) -> None:
    """Replace a corrupt database with the latest daily backup. The corrupt file is kept."""
    from reflection_guard import client
    from reflection_guard.store import backups

    backups.require_corruption(session.store)
    client.stop(session.workspace)
    with session.changing() as store:
        backup, aside = backups.restore(store)
    text = f"Restored {backup}. Turns in the queue file will be learnt again.\nThe corrupt file is now {aside}."
    answer(as_json, {"restored": str(backup), "corrupt": str(aside)}, text)
