"""lessons promote."""

from pathlib import Path
from typing import Annotated

import typer

from reflection_guard.cli.session import Id, Json, answer, confirm, say, session


def promote(
    key: Id,
    file: Annotated[Path | None, typer.Option(help="The file to write into, instead of the project's own.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Write it without asking.")] = False,
    as_json: Json = False,
) -> None:
    """Write a lesson into a marked section of the project's rule file. It shows the change first."""
    from reflection_guard.hosts.installing import installed
    from reflection_guard.review import promoting

    if_none = next((name for host in installed() for name in host.rule_files.in_a_folder), "AGENTS.md")
    change = promoting.plan(session.store, key, Path.cwd(), file and file.expanduser(), if_none)
    facts = {"file": str(change.section.file), "diff": change.diff, "written": False}
    if not change.diff:
        return answer(as_json, facts, f"{change.section.file} has it already.")
    if not as_json:
        say(change.diff)
    if not (yes or (not as_json and confirm("Write it?"))):
        return answer(as_json, facts, "Nothing was written. --yes writes it without asking.")
    with session.changing() as store:
        promoting.carry_out(store, key, change, session.who)
    answer(as_json, facts | {"written": True}, f"Wrote it into {change.section.file}.")
