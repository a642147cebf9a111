"""log, why, report, export, import and forget."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer

from reflection_guard.cli.session import Id, Json, answer, emit, session, table
from reflection_guard.errors import GuardError
from reflection_guard.text.clean import counted
from reflection_guard.text.dates import minute

app = typer.Typer()
Target = Annotated[Path | None, typer.Argument(metavar="[FILE]")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="The same as FILE.")]


@app.command()
def log(
    limit: Annotated[int, typer.Option(min=0, help="The latest so many; 0 for all.")] = 0,
    steps: Annotated[bool, typer.Option("--steps", help="With each step of the reflection loop.")] = False,
    as_json: Json = False,
) -> None:
    """List who changed what, when and why."""
    events = session.caught_up().history(limit or -1, steps=steps)
    rows = ((minute(e.time), e.who, f"{e.kind} {e.subject}", e.what, e.why) for e in events)
    emit(events) if as_json else table(("When", "Who", "Subject", "What", "Why"), rows, "Nothing has happened yet.")


@app.command()
def why(key: Id, as_json: Json = False) -> None:
    """Tell the story of a correction, lesson, proposal or gate."""
    from reflection_guard.review.story import story, told

    found = story(session.caught_up(), key)
    answer(as_json, vars(found), "\n".join(told(session.store, found)))


@app.command()
def report(file: Target = None, output: Output = None, as_json: Json = False) -> None:
    """Write the report, one HTML page. By default it goes beside our data, out of git's sight."""
    from reflection_guard.reports.page import figures, page
    from reflection_guard.text.files import write_whole

    store = session.caught_up()
    write_whole(target := file or output or store.workspace.folder / "report.html", page(store, session.settings))
    answer(as_json, {"path": str(target)} | (figures(store, session.settings) if as_json else {}), f"Wrote {target}")


@contextmanager
def _private(file: Path | None, encoding: str) -> Iterator[TextIO]:
    if file is None:
        yield sys.stdout
        return
    with open(file, "w", encoding=encoding, newline="", opener=lambda path, flags: os.open(path, flags, 0o600)) as out:
        yield out


@app.command()
def export(
    file: Target = None,
    output: Output = None,
    csv: Annotated[
        str | None, typer.Option(metavar="TABLE", help="One table as CSV, such as lessons or corrections.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write everything as JSON Lines, to FILE or standard output."""
    from reflection_guard.reports.spreadsheet import write_csv
    from reflection_guard.store import transfer

    store = session.caught_up()
    chosen = transfer.table_named(store, csv.lower()) if csv else None
    with _private(file or output, "utf-8-sig" if csv else "utf-8") as out:  # the mark tells Excel that it is UTF-8
        if chosen:
            write_csv(chosen, out)
        else:
            out.writelines(json.dumps(line) + "\n" for line in transfer.export(store))


@app.command("import")
def import_(file: Annotated[Path, typer.Argument(metavar="FILE")], as_json: Json = False) -> None:
    """Take a whole export into a new workspace."""
    from reflection_guard.history.values import values
    from reflection_guard.store import transfer
    from reflection_guard.text.files import open_text

    def lines() -> Iterator[tuple[str, Any]]:
        with open_text(file) as text:
            for place, value, error in values(text):
                if error:
                    raise GuardError(f"{file}: {place}: {error}. Nothing was imported.")
                yield f"{file}: {place}", value

    with session.changing() as store:
        count = transfer.import_all(store, lines())
    answer(as_json, {"imported": count}, f"Imported {counted(count, 'record')}.")


@app.command()
def forget(
    what: Annotated[str, typer.Argument(metavar="ID or TEXT")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Don't ask.")] = False,
    as_json: Json = False,
) -> None:
    """Erase a correction or lesson with all that was made from it, or every trace of some text."""
    from reflection_guard.review import forgetting

    session.caught_up()
    with session.changing() as store:
        if sys.stdin.isatty() and not yes:
            names = ", ".join(record.id for record in forgetting.to_erase(store, what)[0]) or "any trace of it"
            typer.confirm(f"Erase {names} for good? The backups are replaced too.", abort=True, err=True)
        erased = forgetting.forget(store, what, session.who)
    text = (
        f"Erased {', '.join(counted(count, kind) for kind, count in erased.items())}."
        if erased
        else "Nothing holds that text."
    )
    kept = [
        f"{file} is a corrupt copy that may hold it too. Delete it."
        for file in store.workspace.database.parent.glob("reflection-guard.db.corrupt-*")
    ]
    answer(as_json, {"erased": erased}, "\n".join([text, *kept]))
