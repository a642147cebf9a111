"""log, why, report, export, import, forget and redact."""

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
    from reflection_guard.learning.history.values import values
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
    from reflection_guard.privacy import forgetting

    session.despite_bad_settings()
    session.caught_up()
    with session.changing() as store:
        orphans = forgetting.orphans(store, what)
        if sys.stdin.isatty() and not yes:
            names = ", ".join(record.id for record in forgetting.found(store, what)) or "any trace of it"
            names += f", and the project of {', '.join(orphans)}," if orphans else ""
            typer.confirm(f"Erase {names} for good? The backups are replaced too.", abort=True, err=True)
        erased = forgetting.forget(store, what, session.who)
    text = (
        f"Erased {', '.join(counted(count, kind) for kind, count in erased.items())}."
        if erased
        else "Nothing holds that text."
    )
    notes = _corrupt_copies()
    if orphans:
        notes.append(f"It was in the path of a project, so these no longer apply there: {', '.join(orphans)}.")
    if not (finished := forgetting.wait(store, 10)):
        notes.append(
            "The daemon has not answered, so it may still remember it. It finishes when it answers or restarts."
        )
    answer(as_json, {"erased": erased, "finished": finished, "notes": notes}, "\n".join([text, *notes]))


@app.command()
def redact(as_json: Json = False) -> None:
    """Take secrets out of what is stored, such as those that an earlier release did not recognise."""
    from reflection_guard.privacy.redaction import redact_stored

    session.despite_bad_settings()
    with session.changing() as store:
        counts, notes = redact_stored(store, session.who)
    notes += _corrupt_copies()
    changed = ", ".join(counted(count, kind) for kind, count in counts.items())
    text = f"Redacted {changed}." if counts else "Found nothing to redact."
    answer(as_json, {"redacted": counts, "notes": notes}, "\n".join([text, *notes]))


def _corrupt_copies() -> list[str]:
    copies = session.workspace.database.parent.glob("reflection-guard.db.corrupt-*")
    return [f"{file} is a corrupt copy that may hold it too. Delete it." for file in copies]
