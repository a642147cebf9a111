"""install and uninstall."""

from importlib import import_module
from typing import TYPE_CHECKING, Annotated, cast

import typer

from reflection_guard.cli.session import Json, answer, session
from reflection_guard.errors import GuardError
from reflection_guard.hosts import NAMES

if TYPE_CHECKING:
    from reflection_guard.hosts.shims import Host
    from reflection_guard.settings import Settings

app = typer.Typer()
HostName = Annotated[str, typer.Argument(metavar="HOST", help=", ".join(NAMES))]


def host_named(name: str) -> "Host":
    if name.lower() not in NAMES:
        raise GuardError(f"There is no host {name!r}. Choose from: {', '.join(NAMES)}.")
    return cast("Host", import_module(f"reflection_guard.hosts.{name.lower().replace('-', '_')}.installer"))


def judge_and_cost(settings: "Settings", hosts: list[str]) -> str:
    from reflection_guard.llm.models import chosen

    lent = bool({"openclaw", "hermes"} & set(hosts))
    first = next((name for name in chosen(settings) if name != "host" or lent), None)
    return {
        "gemini": "Judge: Gemini. Each of your exchanges is sent to Google, with secrets redacted, and spends your "
        "Gemini key's tokens.",
        "openai": f"Judge: the model at {settings.openai_base_url}. Each of your exchanges is sent there, with secrets "
        "redacted, and spends that account's tokens.",
        "host": "Judge: the host's own model, for what the local judge can't rule out. That spends the tokens of the "
        "host's "
        f'account, in at most {settings.host_calls_per_day} calls a day. Set judge = "local" to spend none.',
        None: "Judge: local. Nothing leaves this machine, and no tokens are spent.",
    }[first]


@app.command()
def install(host: HostName, as_json: Json = False) -> None:
    """Put the shim into a host, and say what changed."""
    from reflection_guard import workspace as workspaces
    from reflection_guard.hosts.openclaw.installer import default_workspace

    installer, settings = host_named(host), session.settings
    judge = judge_and_cost(settings, [host.lower(), *(name for name in NAMES if host_named(name).folder().exists())])
    if not (session.named_workspace or settings.workspace or workspaces.installed_workspace()):
        has_data = workspaces.find_workspace().database.exists()
        if not has_data and (host.lower() == "openclaw" or workspaces.openclaw_state().is_dir()):
            session.named_workspace = default_workspace().root
    changes = installer.install(session.workspace, settings)
    workspaces.remember(session.workspace)
    lines = [*changes, f"Data: {session.workspace.root / 'data'}", judge]
    answer(as_json, {"changes": changes, "workspace": str(session.workspace.root), "judge": judge}, "\n".join(lines))


@app.command()
def uninstall(host: HostName, as_json: Json = False) -> None:
    """Take the shim out again. What was learnt stays."""
    from reflection_guard import client
    from reflection_guard.hosts.shims import link_of

    installer = host_named(host)
    session.named_workspace = session.named_workspace or link_of(installer.folder()).get("workspace")
    changes = installer.uninstall() or [f"It was not installed in {host}."]
    still_used = any(
        link_of(host_named(name).folder()).get("workspace") == str(session.workspace.root) for name in NAMES
    )
    if not still_used and client.stop(session.workspace):
        changes.append("Stopped the daemon")
    answer(
        as_json, {"changes": changes}, "\n".join([*changes, f"Your data stays in {session.workspace.root / 'data'}"])
    )
