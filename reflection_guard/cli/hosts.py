"""install and uninstall."""

from contextlib import suppress
from typing import Annotated

import typer

from reflection_guard.cli.session import Json, answer, confirm, session
from reflection_guard.errors import StoreUnavailable

app = typer.Typer()
HostName = Annotated[str, typer.Argument(metavar="HOST", help="The assistant, such as claude-code or openclaw.")]


@app.command()
def install(
    name: HostName,
    lend: Annotated[
        bool | None, typer.Option("--lend/--no-lend", help="Whether the host lends its model. By default, ask.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="The same as --lend.")] = False,
    as_json: Json = False,
) -> None:
    """Put the shim into a host, and say what changed."""
    from reflection_guard import hosts
    from reflection_guard.hosts import installing
    from reflection_guard.lessons.vetting import reminder
    from reflection_guard.workspace import remember

    (host, installer), settings = hosts.to_install(name), session.settings
    installing.judge_and_cost(settings)  # a judge that lacks its key is an error before anything changes
    if not (session.named_workspace or settings.workspace) and (own := installing.first_workspace(host)):
        session.named_workspace = own.root
    left = installing.left_behind(host, session.workspace)
    changes = installer.install(session.workspace, settings) + left
    remember(session.workspace)
    changes += installing.settle_lending(host, settings, True if yes and lend is None else lend, confirm)
    judge = installing.judge_and_cost(settings)
    lines = [*changes, f"Data: {session.workspace.root / 'data'}", judge]
    with suppress(StoreUnavailable):
        lines += reminder(session.store) if session.workspace.database.exists() else []
    answer(as_json, {"changes": changes, "workspace": str(session.workspace.root), "judge": judge}, "\n".join(lines))


@app.command()
def uninstall(name: HostName, as_json: Json = False) -> None:
    """Take the shim out again. What was learnt stays."""
    from reflection_guard import hosts
    from reflection_guard.hosts import installing
    from reflection_guard.hosts.shims import link_of
    from reflection_guard.runtime import client

    host, installer = hosts.to_install(name)
    session.named_workspace = session.named_workspace or link_of(installer.folder()).get("workspace")
    changes = installer.uninstall() or [f"It was not installed in {name}."]
    if host.one_shot:
        host.one_shot.forget_the_answer()
    if not installing.is_in_use(session.workspace) and client.stop(session.workspace):
        changes.append("Stopped the daemon")
    kept = f"Your data stays in {session.workspace.root / 'data'}"
    answer(as_json, {"changes": changes}, "\n".join([*changes, kept]))
