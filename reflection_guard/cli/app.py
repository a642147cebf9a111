"""The list of commands."""

from pathlib import Path
from typing import Annotated

import typer

import reflection_guard
from reflection_guard.cli import (
    adopt,
    daemon,
    evaluate,
    gates,
    hosts,
    learn,
    lessons,
    proposals,
    record,
    replay,
    review,
)
from reflection_guard.cli.session import session

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _version(asked: bool) -> None:
    if asked:
        print(reflection_guard.__version__)
        raise typer.Exit


@app.callback()
def options(
    workspace: Annotated[
        Path | None, typer.Option(help="Where the data lives. By default, the installed host's workspace.")
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Correct your AI assistant once."""
    session.named_workspace = workspace


for module in (hosts, daemon, adopt, learn, replay, lessons, proposals, gates, record, review, evaluate):
    app.add_typer(module.app)

command = typer.main.get_command(app)
