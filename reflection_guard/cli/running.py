"""These commands keep it running: `install`, `uninstall`, `serve`, `stop`, `status`, `doctor` and `restore`."""

import shlex
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from reflection_guard.cli.session import Json, answer, ask_consent, confirm, emit, say, session, warn
from reflection_guard.errors import GuardError, StoreUnavailable

if TYPE_CHECKING:
    from reflection_guard.hosts.host import Host
    from reflection_guard.workspace import Workspace

app = typer.Typer()
app = typer.Typer()


@app.command()
def install(
    name: Annotated[
        str | None, typer.Argument(metavar="[HOST]", help="The assistant, such as claude-code. By default, all found.")
    ] = None,
    lend: Annotated[
        bool | None, typer.Option("--lend/--no-lend", help="Whether the host lends its model. By default, ask.")
    ] = None,
    use_keys: Annotated[
        bool | None,
        typer.Option(
            "--use-keys/--no-use-keys",
            help="Whether a provider's key or a coding agent that is found here may be used. By default, ask.",
        ),
    ] = None,
    critic: Annotated[
        bool | None,
        typer.Option("--critic/--no-critic", help="Whether a model checks each turn's work. By default, ask."),
    ] = None,
    read: Annotated[
        bool | None,
        typer.Option(
            "--read/--no-read",
            help="Whether to read this project's rule files and history, with any model. By default, ask.",
        ),
    ] = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="The same as --lend. It asks nothing, and agrees to nothing else.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Put the shim into each host on this machine, settle who may read what, and show which rules get broken."""
    from reflection_guard import hosts
    from reflection_guard.cli import first_run
    from reflection_guard.guarding import client
    from reflection_guard.hosts import installing

    wanted = [hosts.to_install(name)[0]] if name else installing.present()
    if not wanted:
        raise GuardError(
            f"No assistant was found on this machine. Name one: {', '.join(hosts.installers())}. "
            "`reflection-guard adopt` and `learn` work without one."
        )
    installing.what_is_sent(session.settings)  # a judge that lacks its key is an error before anything changes
    if not (session.named_workspace or session.settings.workspace) and (own := installing.first_workspace(wanted[0])):
        session.named_workspace = own.root
    changes, failures = _install_shims(wanted, named=bool(name))
    if not as_json:
        say("\n".join([*changes, *failures.values(), f"Data: {session.workspace.root / 'data'}"]))
    done = [host for host in wanted if host.name not in failures]
    lent = _settle_lending(done, True if yes and lend is None else lend)
    unused = installing.settle_consent(session.settings, use_keys, ask_consent)
    criticism = first_run.settle_critic(critic, may_ask=not yes) if done else []
    judge = installing.what_is_sent(session.settings, (client.running(session.workspace) or {}).get("judges", []))
    lines = [*lent, judge, *unused, *criticism, *(_note_the_day() if done else [])]
    facts: dict[str, object] = {"changes": changes + lent, "workspace": str(session.workspace.root), "judge": judge}
    facts |= {"unused": unused, "hosts": [host.name for host in done], "failures": failures}
    if not as_json:
        say("\n".join(lines))
    may_ask = read is None and sys.stdin.isatty() and not (yes or as_json)
    reading = first_run.FirstReading() if done and (read or may_ask) else None
    if reading and reading.is_possible and _agrees_to_reading(reading.offer(), read):
        entries = reading.read()
        facts["ranking"] = [entry.facts() for entry in entries]
        if not as_json:
            reading.show(entries)
    elif done and not as_json:
        _name_next_steps(done)
    if as_json:
        emit(facts | {"critic": session.settings.critic})
    if failures:
        raise typer.Exit(1)


def _install_shims(wanted: "list[Host]", *, named: bool) -> tuple[list[str], dict[str, str]]:
    """Return what changed, and why each host that failed did so."""
    from reflection_guard import hosts
    from reflection_guard.hosts import installing
    from reflection_guard.workspace import remember

    changes: list[str] = []
    failures = {}
    for host in wanted:
        try:
            installing.require_own_folder(host)
            left = installing.left_behind(host, session.workspace)
            made = hosts.to_install(host.name)[1].install(session.workspace, session.settings)
            remember(session.workspace)
            changes += [f"{host.title}:"] * (not named) + made + left
        except GuardError as error:
            if named:
                raise
            failures[host.name] = f"NOT INSTALLED in {host.title}: {error}"
    return changes, failures


def _settle_lending(installed: "list[Host]", lend: bool | None) -> list[str]:
    from reflection_guard.hosts import installing

    question = installing.lending_question(installed, session.settings) if lend is None else ""
    answered = confirm(f"\n{question}", default=True) if question else None
    return [line for host in installed for line in installing.settle_lending(host, session.settings, lend, answered)]


def _note_the_day() -> list[str]:
    """Remember when it was first installed, for the report, and return any line on lessons that wait to be vetted."""
    from reflection_guard.learning.lessons.vetting import unvetted_notice

    with suppress(StoreUnavailable):
        store = session.store
        if store.recall("installed") is None:  # an earlier release noted no day, but its first correction tells
            live = (one.time for one in store.corrections.select() if one.was_live)
            store.remember("installed", min([store.now(), *live]))
        return unvetted_notice(store)
    return []


def _agrees_to_reading(offer: str, read: bool | None) -> bool:
    warn(f"\n{offer}")
    return bool(read or confirm("Read them now?", default=True))


def _name_next_steps(installed: "list[Host]") -> None:
    logs = [str(path) for host in installed for path in host.logs()]
    say("Next, `reflection-guard adopt` shows which of the rules in this folder's rule files the assistant breaks.")
    if logs:
        say(f"Next, `{shlex.join(['reflection-guard', 'learn', *logs])}` finds the corrections that you have made.")
    else:
        say("`reflection-guard learn FILE` finds corrections in past conversations.")


@app.command()
def uninstall(
    name: Annotated[
        str | None, typer.Argument(metavar="[HOST]", help="The assistant, such as claude-code. By default, every one.")
    ] = None,
    erase: Annotated[bool, typer.Option("--erase", help="Also erase all that was learnt, after asking.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Erase without asking.")] = False,
    as_json: Json = False,
) -> None:
    """Take the shim out of a host, or out of every host. What was learnt stays, unless you add --erase."""
    from reflection_guard import hosts
    from reflection_guard.guarding import client
    from reflection_guard.hosts import installing
    from reflection_guard.privacy import forgetting
    from reflection_guard.settings import config_file

    session.despite_bad_settings()
    wanted = [hosts.to_install(name)[0]] if name else installing.with_our_traces()
    named = [session.unprepared_workspace] if session.named_workspace else []
    workspaces = named or installing.workspaces_of(wanted) or [session.unprepared_workspace]
    if erase:
        _confirm_erasing(workspaces, wanted, yes)
    changes: list[str] = []
    failures: dict[str, str] = {}
    for host in wanted:
        try:
            changes += installing.uninstall(host)
        except GuardError as error:
            if name:
                raise
            failures[host.name] = f"NOT TAKEN OUT of {host.title}: {error}"
    if not (changes or failures):
        changes.append(f"It was not installed in {name or 'any host'}.")
    unused = [workspace for workspace in workspaces if not installing.is_in_use(workspace)]
    changes += ["Stopped the daemon" for workspace in unused if workspace.locks.exists() and client.stop(workspace)]
    erased = erase and not failures  # a shim that is left would start a daemon on an empty workspace
    if erased:
        changes += [f"Erased {path}" for path in forgetting.erase_everything(workspaces)]
    kept = [] if erased else [f"Your data stays in {workspace.root / 'data'}" for workspace in workspaces]
    if erased and config_file().exists():
        kept.append(f"Your settings, with any key or token in them, stay in {config_file()}")
    facts = {"changes": changes, "failures": failures, "erased": erased}
    answer(as_json, facts, "\n".join([*changes, *failures.values(), *kept]))
    if failures:
        raise typer.Exit(1)


def _confirm_erasing(workspaces: "list[Workspace]", leaving: "list[Host]", yes: bool) -> None:
    from reflection_guard.hosts import installing
    from reflection_guard.privacy import forgetting

    if staying := [host.title for host in installing.installed() if host not in leaving]:
        raise GuardError(f"The shim would stay in {', '.join(staying)}. To erase the data, name no host.")
    paths = "\n".join(f"  {path}" for path in forgetting.all_our_files(workspaces))
    agreed = yes or confirm(f"{paths}\nErase these, with every lesson, gate and backup, for good?")
    if not agreed:
        how = " There is no terminal to ask in; --yes erases without asking." if agreed is None else ""
        raise GuardError(f"Nothing was changed.{how}")


@app.command()
def serve(
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Also answer here. Needs the token setting.")
    ] = None,
) -> None:
    """Run the daemon in the foreground. The shims start it by themselves."""
    from reflection_guard.daemon.server import serve

    trouble = session.despite_bad_settings()
    serve(session.workspace, session.settings, listen, trouble)


@app.command()
def stop(as_json: Json = False) -> None:
    """Stop the daemon. An installed shim starts it again when it is needed."""
    from reflection_guard.guarding import client

    session.despite_bad_settings()
    pid = client.stop(session.workspace)
    answer(as_json, {"stopped": pid}, f"Stopped the daemon, process {pid}." if pid else "The daemon was not running.")


@app.command()
def status(as_json: Json = False) -> None:
    """Say whether it is helping, what has been learnt, and whether the daemon runs."""
    from reflection_guard.reports import status

    facts = status.facts(session.store)
    if "error" in facts:
        warn(facts["error"])
        lines = [f"Turns waiting in the queue file: {facts['pending']:,}"]
    else:
        lines = [] if as_json else status.told(session.store, facts)
    daemon = "not running"
    if facts["running"] or facts["pid"]:
        daemon = f"{'running' if facts['running'] else 'started, but not answering'}, process {facts['pid']}"
    answer(as_json, facts, "\n".join([*lines, f"Daemon: {daemon}", f"Workspace: {facts['workspace']}"]))


@app.command()
def doctor(as_json: Json = False) -> None:
    """Check everything, try each model with one request, and name the cause and the cure of what is wrong."""
    from reflection_guard.reports.diagnosis import diagnose

    results = diagnose(lambda: (session.store, session.settings))
    marks = {True: "ok  ", False: "FAIL", None: "note"}
    healthy = all(ok is not False for ok, _ in results)
    report = {
        "ok": healthy,
        "checks": [{"ok": ok is not False, "checked": ok is not None, "text": text} for ok, text in results],
    }
    answer(as_json, report, "\n".join(f"{marks[ok]}  {text}" for ok, text in results))
    raise typer.Exit(0 if healthy else 1)


@app.command()
def restore(as_json: Json = False) -> None:
    """Replace a corrupt database with the latest daily backup, and the gates and lessons that have held since."""
    from reflection_guard.guarding import client
    from reflection_guard.store import copies

    copies.require_corruption(session.store)
    client.stop(session.workspace)
    with session.changing() as store:
        done = copies.restore(store, session.who)
    lines = [f"Restored {done.backup}." if done.backup else "Started a new database."]
    if done.recovered:
        lines.append(f"Brought back from the snapshot: {', '.join(done.recovered)}.")
    lines += [*done.lost, "Turns in the queue file will be learnt.", f"The corrupt file is now {done.corrupt}."]
    facts = {"restored": done.backup and str(done.backup), "corrupt": str(done.corrupt)}
    answer(as_json, facts | {"recovered": done.recovered, "lost": done.lost}, "\n".join(lines))
