"""These are the commands `serve`, `stop`, `status`, `doctor` and `restore`."""

from typing import Annotated

import typer

from reflection_guard.cli.session import Json, answer, session, warn

app = typer.Typer()


@app.command()
def serve(
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Also answer here. Needs the token setting.")
    ] = None,
) -> None:
    """Run the daemon in the foreground. The shims start it by themselves."""
    from reflection_guard.daemon.server import serve

    trouble = session.despite_bad_settings()
    serve(session.workspace, session.settings, listen, trouble)


@app.command()
def stop(as_json: Json = False) -> None:
    """Stop the daemon. An installed shim starts it again when it is needed."""
    from reflection_guard.guarding import client

    session.despite_bad_settings()
    pid = client.stop(session.workspace)
    answer(as_json, {"stopped": pid}, f"Stopped the daemon, process {pid}." if pid else "The daemon was not running.")


@app.command()
def status(as_json: Json = False) -> None:
    """Say whether it is helping, what has been learnt, and whether the daemon runs."""
    from reflection_guard.reports import status

    facts = status.facts(session.store)
    if "error" in facts:
        warn(facts["error"])
        lines = [f"Turns waiting in the queue file: {facts['pending']:,}"]
    else:
        lines = [] if as_json else status.told(session.store, facts)
    daemon = "not running"
    if facts["running"] or facts["pid"]:
        daemon = f"{'running' if facts['running'] else 'started, but not answering'}, process {facts['pid']}"
    answer(as_json, facts, "\n".join([*lines, f"Daemon: {daemon}", f"Workspace: {facts['workspace']}"]))


@app.command()
def doctor(as_json: Json = False) -> None:
    """Check everything, try each model with one request, and name the cause and the cure of what is wrong."""
    from reflection_guard.reports.diagnosis import diagnose

    results = diagnose(lambda: (session.store, session.settings))
    marks = {True: "ok  ", False: "FAIL", None: "note"}
    healthy = all(ok is not False for ok, _ in results)
    report = {
        "ok": healthy,
        "checks": [{"ok": ok is not False, "checked": ok is not None, "text": text} for ok, text in results],
    }
    answer(as_json, report, "\n".join(f"{marks[ok]}  {text}" for ok, text in results))
    raise typer.Exit(0 if healthy else 1)


@app.command()
def restore(as_json: Json = False) -> None:
    """Replace a corrupt database with the latest daily backup, and the gates and lessons that have held since."""
    from reflection_guard.guarding import client
    from reflection_guard.store import copies

    copies.require_corruption(session.store)
    client.stop(session.workspace)
    with session.changing() as store:
        done = copies.restore(store, session.who)
    lines = [f"Restored {done.backup}." if done.backup else "Started a new database."]
    if done.recovered:
        lines.append(f"Brought back from the snapshot: {', '.join(done.recovered)}.")
    lines += [*done.lost, "Turns in the queue file will be learnt.", f"The corrupt file is now {done.corrupt}."]
    facts = {"restored": done.backup and str(done.backup), "corrupt": str(done.corrupt)}
    answer(as_json, facts | {"recovered": done.recovered, "lost": done.lost}, "\n".join(lines))
