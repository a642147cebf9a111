"""These are the commands `log`, `why`, `report`, `export`, `import`, `move`, `forget` and `redact`."""

import codecs
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TextIO, cast

import typer

from reflection_guard.cli.session import Id, Json, answer, confirm, emit, say, session, table, warn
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

    store = session.caught_up()
    target = file or output or store.workspace.folder / "report.html"
    with _writing(target, "utf-8", lambda start: "<title>reflection-guard report</title>" in start) as out:
        out.write(page(store, session.settings))
    answer(as_json, {"path": str(target)} | (figures(store, session.settings) if as_json else {}), f"Wrote {target}")


@contextmanager
def _writing(file: Path | None, encoding: str, is_ours: Callable[[str], bool]) -> Iterator[TextIO]:
    """Write a new file, or replace in one step a file whose start shows that this command wrote it."""
    from reflection_guard.text.files import open_text, replacing, require_writable

    if file is None:
        yield sys.stdout
        return
    if file.exists() and not file.is_file():  # a pipe or a device
        with file.open("w", encoding=encoding, newline="") as out:
            yield out
        return
    if file.exists():
        with open_text(file) as old:
            start = old.read(2000)
        if start and not is_ours(start):
            raise GuardError(f"{file} was not written by this command, so it was left alone. Name another file.")
    require_writable(file)
    with replacing(file) as draft:
        yield cast(TextIO, codecs.getwriter(encoding)(draft, "replace"))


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
    from reflection_guard.store import transfer

    store = session.caught_up()
    chosen = transfer.table_named(store, csv.lower()) if csv else None
    encoding = "utf-8-sig" if csv else "utf-8"  # the mark tells Excel that it is UTF-8
    with _writing(file or output, encoding, transfer.is_start_of(chosen)) as out:
        if chosen:
            transfer.write_csv(chosen, out)
        else:
            transfer.write(store, out)


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Add its gates without asking.")] = False,
    as_json: Json = False,
) -> None:
    """Merge an export into this workspace. Its gates are shown first, and are added if you agree."""
    from reflection_guard.sharing import moving
    from reflection_guard.sharing.team import visible
    from reflection_guard.store import transfer

    store = session.caught_up()
    export = transfer.read(store, _values(file))
    gates = moving.gates_to_add(store, export)
    for gate in gates:
        shown = f"The gate {gate.id} ({gate.mode}, {gate.project or 'everywhere'}):\n\n{gate.source.strip()}\n"
        (warn if as_json else say)(visible(shown.replace("\r\n", "\n").expandtabs(), lines=True))
    agreed = yes or not gates or confirm(f"Add {counted(len(gates), 'gate')}?")
    if agreed is None:  # a script that fills a new workspace must not leave it unguarded
        agreed = moving.is_unused(store)
    with session.changing():
        imported = moving.take_in(store, export, session.who, with_gates=agreed)
    left_out = [] if agreed else [gate.id for gate in gates]
    notes = imported.notes + moving.notices(store, session.settings)
    if left_out:
        notes.append(f"Left out: {', '.join(left_out)}. To add them, run this again with --yes.")
    kinds = ", ".join(counted(imported.added[f"{kind}s"], kind) for kind in ("lesson", "correction", "gate"))
    facts = {"imported": imported.added.total(), "gates": [gate.id for gate in imported.gates]}
    text = f"Imported {counted(imported.added.total(), 'record')}: {kinds}."
    answer(as_json, facts | {"left_out": left_out, "notes": notes}, "\n".join([text, *notes]))


def _values(file: Path) -> Iterator[tuple[str, Any]]:
    from reflection_guard.learning.history.reader import values
    from reflection_guard.text.files import open_text

    with open_text(file) as text:
        for place, value, error in values(text):
            if error:
                raise GuardError(f"{file}: {place}: {error}. Nothing was imported.")
            yield f"{file}: {place}", value


@app.command()
def move(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="Where the project was.")],
    new: Annotated[
        Path | None,
        typer.Argument(metavar="[NEW]", exists=True, file_okay=False, help="Where it is. By default, this folder."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Give the gates and lessons of a project that was moved or renamed to its new folder."""
    from reflection_guard.records import Lesson, StoredGate, in_scope
    from reflection_guard.sharing import moving

    was = os.path.abspath(old.expanduser())
    if not any(in_scope(was, scope) for scope in session.store.scopes()):
        raise GuardError(f"No gate or lesson belongs to {was}. `reflection-guard gates` shows each gate's project.")
    now = session.store.projects.locate(str((new or Path.cwd()).resolve())).folder
    with session.changing() as store:
        moved = moving.move(store, {was: now}, session.who)
    names = [record.id for record in moved if isinstance(record, Lesson | StoredGate)]
    text = f"Moved to {now}: {', '.join(names)}." if names else "They hold there already."
    answer(as_json, {"project": now, "moved": names}, text)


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
    kinds = ", ".join(counted(count, kind) for kind, count in erased.items())
    text = f"Erased {kinds}." if erased else "Nothing holds that text."
    notes = forgetting.corrupt_copies(store)
    if orphans:
        notes.append(f"It was in the path of a project, so these no longer apply there: {', '.join(orphans)}.")
    finished = forgetting.wait(store, 10)
    if not finished:
        notes.append(
            "The daemon has not answered, so it may still remember it. It finishes when it answers or restarts."
        )
    answer(as_json, {"erased": erased, "finished": finished, "notes": notes}, "\n".join([text, *notes]))


@app.command()
def redact(as_json: Json = False) -> None:
    """Take secrets out of what is stored, such as those that an earlier release did not recognise."""
    from reflection_guard.privacy.forgetting import corrupt_copies
    from reflection_guard.privacy.redaction import redact_stored

    session.despite_bad_settings()
    with session.changing() as store:
        counts, notes = redact_stored(store, session.who)
    notes += corrupt_copies(store)
    changed = ", ".join(counted(count, kind) for kind, count in counts.items())
    text = f"Redacted {changed}." if counts else "Found nothing to redact."
    answer(as_json, {"redacted": counts, "notes": notes}, "\n".join([text, *notes]))
