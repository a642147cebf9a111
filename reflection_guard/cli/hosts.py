"""install and uninstall."""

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

app = typer.Typer()
HostName = Annotated[str, typer.Argument(metavar="HOST", help="The assistant, such as claude-code or openclaw.")]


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
    changes, failures = list[str](), dict[str, str]()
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

    left = installing.left_behind(host, session.workspace)
    changes = hosts.to_install(host.name)[1].install(session.workspace, session.settings) + left
    remember(session.workspace)
    return changes + installing.settle_lending(host, session.settings, lend, confirm)


def _offer(installed: "list[Host]", *, ask: bool) -> None:
    """Each runs as a process of its own, just as if the owner had typed it."""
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
def uninstall(name: HostName, as_json: Json = False) -> None:
    """Take the shim out again. What was learnt stays."""
    from reflection_guard import hosts
    from reflection_guard.guarding import client
    from reflection_guard.hosts import installing
    from reflection_guard.hosts.shims import link_of

    host, installer = hosts.to_install(name)
    session.named_workspace = session.named_workspace or link_of(installer.folder()).get("workspace")
    changes = installer.uninstall() or [f"It was not installed in {name}."]
    if host.one_shot:
        host.one_shot.forget_the_answer()
    if not installing.is_in_use(session.workspace) and client.stop(session.workspace):
        changes.append("Stopped the daemon")
    kept = f"Your data stays in {session.workspace.root / 'data'}"
    answer(as_json, {"changes": changes}, "\n".join([*changes, kept]))
