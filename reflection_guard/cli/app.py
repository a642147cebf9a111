"""The commands are put together here, and grouped for `--help`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import reflection_guard
from reflection_guard.cli import adopt, gates, inbox, learn, lessons, record, review, running
from reflection_guard.cli.session import Json, session

_GROUPS = {
    "Everyday commands": "install status approve reject change wrong allow pause forget report",
    "Lessons": "lessons reflect corrections dismiss review why resume",
    "Gates": "gates proposals undo check",
    "Rule files and history": "adopt learn replay classify eval",
    "Your data": "log export import move redact restore",
    "Running it": "doctor serve stop uninstall",
}


class GroupedCommands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        groups = {title: names.split() for title, names in _GROUPS.items()}
        groups["Others"] = [name for name in self.commands if all(name not in names for names in groups.values())]
        for title, names in groups.items():
            rows = [(name.ljust(11), self._first_sentence(name)) for name in names if name in self.commands]
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)

    def _first_sentence(self, name: str) -> str:
        return self.commands[name].get_short_help_str(200)


app = typer.Typer(cls=GroupedCommands, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _version(asked: bool) -> None:
    if asked:
        print(reflection_guard.__version__)
        raise typer.Exit


@app.callback(invoke_without_command=True)
def options(
    context: typer.Context,
    workspace: Annotated[
        Path | None, typer.Option(help="Where the data lives. By default, the installed host's workspace.")
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Correct your AI assistant once. With no command, this shows what waits for your decision."""
    session.named_workspace = workspace
    if not context.invoked_subcommand:
        inbox.show(as_json)
    elif as_json:
        raise typer.BadParameter(f"Put --json after the command: `{context.invoked_subcommand} --json`.")


for module in (running, adopt, learn, lessons, inbox, gates, record, review):
    app.add_typer(module.app)

command = typer.main.get_command(app)
