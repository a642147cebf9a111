"""The commands `install` and `uninstall`."""

import shlex
import subprocess
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from reflection_guard.cli.session import Json, answer, ask_consent, confirm, say, session
from reflection_guard.errors import GuardError, StoreUnavailable

if TYPE_CHECKING:
    from reflection_guard.hosts.host import Host
    from reflection_guard.workspace import Workspace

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
    yes: Annotated[bool, typer.Option("--yes", "-y", help="The same as --lend. It agrees to no key.")] = False,
    as_json: Json = False,
) -> None:
    """Put the shim into a host, or into each that is on this machine, and say what changed."""
    from reflection_guard import hosts
    from reflection_guard.guarding import client
    from reflection_guard.hosts import installing
    from reflection_guard.learning.lessons.vetting import unvetted_notice

    wanted = [hosts.to_install(name)[0]] if name else installing.present()
    if not wanted:
        raise GuardError(
            f"No assistant was found on this machine. Name one: {', '.join(hosts.installers())}. "
            "`reflection-guard adopt` and `learn` work without one."
        )
    installing.what_is_sent(session.settings)  # a judge that lacks its key is an error before anything changes
    if not (session.named_workspace or session.settings.workspace) and (own := installing.first_workspace(wanted[0])):
        session.named_workspace = own.root
    changes: list[str] = []
    failures: dict[str, str] = {}
    for host in wanted:
        try:
            changes += [f"{host.title}:"] * (not name) + _install(host, True if yes and lend is None else lend)
        except GuardError as error:
            if name:
                raise
            failures[host.name] = f"NOT INSTALLED in {host.title}: {error}"
    unused = installing.settle_consent(session.settings, use_keys, ask_consent)
    judge = installing.what_is_sent(session.settings, (client.running(session.workspace) or {}).get("judges", []))
    lines = [*changes, *failures.values(), f"Data: {session.workspace.root / 'data'}", judge, *unused]
    with suppress(StoreUnavailable):
        lines += unvetted_notice(session.store) if session.workspace.database.exists() else []
    facts = {"changes": changes, "workspace": str(session.workspace.root), "judge": judge, "unused": unused}
    done = [host for host in wanted if host.name not in failures]
    answer(as_json, facts | {"hosts": [host.name for host in done], "failures": failures}, "\n".join(lines))
    if done and not as_json:
        _offer(done, ask=not name)
    if failures:
        raise typer.Exit(1)


def _install(host: "Host", lend: bool | None) -> list[str]:
    from reflection_guard import hosts
    from reflection_guard.hosts import installing
    from reflection_guard.workspace import remember

    installing.require_own_folder(host)
    left = installing.left_behind(host, session.workspace)
    changes = hosts.to_install(host.name)[1].install(session.workspace, session.settings) + left
    remember(session.workspace)
    return changes + installing.settle_lending(host, session.settings, lend, confirm)


def _offer(installed: "list[Host]", *, ask: bool) -> None:
    """Offer the next commands. Each runs as a process of its own, just as if the owner had typed it."""
    logs = [str(path) for host in installed for path in host.logs()]
    offers = [(["adopt"], "shows which of the rules in this folder's rule files the assistant breaks")]
    offers += [(["learn", *logs], "finds the corrections that you have already made")] if logs else []
    for arguments, what in offers:
        say(f"Next, `{shlex.join(['reflection-guard', *arguments])}` {what}.")
        if ask and confirm("Run it now?"):
            ours = [sys.executable, "-P", "-m", "reflection_guard", "--workspace", str(session.workspace.root)]
            subprocess.run([*ours, *arguments], check=False)
    if not logs:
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
    from reflection_guard.privacy import erasure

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
        changes += [f"Erased {path}" for path in erasure.erase_everything(workspaces)]
    kept = [] if erased else [f"Your data stays in {workspace.root / 'data'}" for workspace in workspaces]
    facts = {"changes": changes, "failures": failures, "erased": erased}
    answer(as_json, facts, "\n".join([*changes, *failures.values(), *kept]))
    if failures:
        raise typer.Exit(1)


def _confirm_erasing(workspaces: "list[Workspace]", leaving: "list[Host]", yes: bool) -> None:
    from reflection_guard.hosts import installing
    from reflection_guard.privacy import erasure

    if staying := [host.title for host in installing.installed() if host not in leaving]:
        raise GuardError(f"The shim would stay in {', '.join(staying)}. To erase the data, name no host.")
    paths = "\n".join(f"  {path}" for path in erasure.all_our_files(workspaces))
    agreed = yes or confirm(f"{paths}\nErase these, with every lesson, gate and backup, for good?")
    if not agreed:
        how = " There is no terminal to ask in; --yes erases without asking." if agreed is None else ""
        raise GuardError(f"Nothing was changed.{how}")
