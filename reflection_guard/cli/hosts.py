"""install and uninstall."""

import sys
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, cast

import typer

from reflection_guard.cli.session import Json, answer, session
from reflection_guard.cli.vetting import reminder
from reflection_guard.errors import GuardError, StoreUnavailable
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
    from reflection_guard.hosts.lenders import one_shot_lenders
    from reflection_guard.llm.models import chosen

    lent = bool({"openclaw", "hermes"} & set(hosts)) or any(one.offered for one in one_shot_lenders(settings).values())
    first = next((name for name in chosen(settings) if name != "host" or lent), None)
    return {
        "gemini": "Judge: Gemini. Each of your exchanges is sent to Google, with secrets redacted, and spends your "
        "Gemini key's tokens.",
        "openai": f"Judge: the model at {settings.openai_base_url}. Each of your exchanges is sent there, with secrets "
        "redacted, and spends that account's tokens.",
        "host": "Judge: each host's own model, where it lends one. Your turns go to it in batches, with secrets "
        f"redacted, and spend the tokens of the host's account, in at most {settings.host_calls_per_day} calls a day. "
        'Set judge = "local" to spend none.',
        None: "Judge: local. Nothing leaves this machine, and no tokens are spent.",
    }[first]


def _ask_to_lend(lend: bool | None, settings: "Settings") -> list[str]:
    """An earlier answer stands, unless a flag gives another."""
    from reflection_guard.hosts.claude_code import lender
    from reflection_guard.llm.models import chosen

    earlier = lender.consent()
    terms = (
        f"Claude Code can lend its model ({settings.claude_model}), which finds far more lessons than the local judge. "
        "Your turns then go to it once more, in batches, with no tools. That spends the tokens of your own Claude "
        f"plan or API key, in at most {settings.host_calls_per_day} calls a day."
    )
    if lend is None and earlier:
        lend = earlier.lends
    elif lend is None and sys.stdin.isatty() and "host" in chosen(settings):
        lend = typer.confirm(f"{terms}\nLend it?", err=True)
    if lend is not None:
        try:
            lender.answer(lends=lend)
        except GuardError as error:
            return [f"THE MODEL IS NOT LENT: {error}"]
    if lend:
        return ["Claude Code lends its model, on your own Claude plan or API key. `--no-lend` ends that."]
    return [f"{terms} It is not lent: `install claude-code --lend` agrees to that."]


@app.command()
def install(
    host: HostName,
    lend: Annotated[
        bool | None, typer.Option("--lend/--no-lend", help="Whether Claude Code lends its model. By default, ask.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="The same as --lend.")] = False,
    as_json: Json = False,
) -> None:
    """Put the shim into a host, and say what changed."""
    from reflection_guard import workspace as workspaces
    from reflection_guard.hosts.openclaw.installer import default_workspace

    installer, settings = host_named(host), session.settings
    judge_and_cost(settings, [])  # a judge that lacks its key is an error before anything changes
    if not (session.named_workspace or settings.workspace or workspaces.installed_workspace()):
        has_data = workspaces.find_workspace().database.exists()
        if not has_data and (host.lower() == "openclaw" or workspaces.openclaw_state().is_dir()):
            session.named_workspace = default_workspace().root
    changes = installer.install(session.workspace, settings)
    workspaces.remember(session.workspace)
    if host.lower() == "claude-code":
        changes += _ask_to_lend(True if yes and lend is None else lend, settings)
    judge = judge_and_cost(settings, [name for name in NAMES if host_named(name).folder().exists()])
    lines = [*changes, f"Data: {session.workspace.root / 'data'}", judge]
    with suppress(StoreUnavailable):
        lines += reminder() if session.workspace.database.exists() else []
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
