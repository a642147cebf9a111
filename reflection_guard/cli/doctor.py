"""doctor and restore."""

import typer

from reflection_guard.cli.session import Json, answer, session

app = typer.Typer()


@app.command()
def doctor(as_json: Json = False) -> None:
    """Check everything, and name the cause and the cure of what is wrong."""
    from reflection_guard.reports.diagnosis import diagnose

    results = diagnose(lambda: (session.store, session.settings))
    healthy = all(ok for ok, _ in results)
    report = {"ok": healthy, "checks": [{"ok": ok, "text": text} for ok, text in results]}
    answer(as_json, report, "\n".join(f"{'ok  ' if ok else 'FAIL'}  {text}" for ok, text in results))
    raise typer.Exit(0 if healthy else 1)


@app.command()
def restore(as_json: Json = False) -> None:
    """Replace a corrupt database with the latest daily backup. The corrupt file is kept."""
    from reflection_guard.guarding import client
    from reflection_guard.store import backups

    backups.require_corruption(session.store)
    client.stop(session.workspace)
    with session.changing() as store:
        backup, aside = backups.restore(store)
    text = f"Restored {backup}. Turns in the queue file will be learnt again.\nThe corrupt file is now {aside}."
    answer(as_json, {"restored": str(backup), "corrupt": str(aside)}, text)
