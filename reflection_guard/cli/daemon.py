"""serve, stop and status."""

from typing import Annotated, Any

import typer

from reflection_guard.cli.session import Json, answer, session, warn
from reflection_guard.cli.vetting import reminder
from reflection_guard.errors import StoreUnavailable

app = typer.Typer()


@app.command()
def serve(
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Also answer here. Needs the token setting.")
    ] = None,
) -> None:
    """Run the daemon in the foreground. The shims start it by themselves."""
    from reflection_guard.daemon.server import serve

    serve(session.workspace, session.settings, listen)


@app.command()
def stop(as_json: Json = False) -> None:
    """Stop the daemon. An installed shim starts it again when it is needed."""
    from reflection_guard import client

    pid = client.stop(session.workspace)
    answer(as_json, {"stopped": pid}, f"Stopped the daemon, process {pid}." if pid else "The daemon was not running.")


def _reflection(totals: dict[str, float]) -> dict[str, Any]:
    def ratio(part: float, whole: float) -> float | None:
        return round(part / whole, 3) if whole else None

    runs, first = totals["runs"], totals["first"]
    return {
        "runs": int(runs),
        "first_attempt_success": ratio(first, runs),
        "rescued": ratio(totals["passed"] - first, runs - first),
        "mean_attempts": ratio(totals["attempts"], runs),
        "tokens": int(totals["tokens"]),
        "single_attempt_tokens": int(totals["first_tokens"]),
        "cost": round(totals["cost"], 6),
        "single_attempt_cost": round(totals["first_cost"], 6),
    }


@app.command()
def status(as_json: Json = False) -> None:
    """Whether the daemon runs, and what has been learnt."""
    from reflection_guard import client
    from reflection_guard.store.drain import waiting_turns
    from reflection_guard.store.inbox import WAITING

    store, daemon = session.store, client.running(session.workspace)
    pending = waiting_turns(store)
    facts: dict[str, Any] = {
        "running": daemon is not None,
        "pid": daemon and daemon["pid"],
        "socket": str(store.workspace.socket),
    }
    facts |= {"workspace": str(store.workspace.root), "pending": pending, "corrections": None}
    lines = [
        f"Daemon: {'running, process ' + str(facts['pid']) if daemon else 'not running'}",
        f"Workspace: {store.workspace.root}",
    ]
    try:
        due = store.inbox.due(store.now())
        facts["pending"] += due
        facts |= {
            "awaiting_model": sum(map(store.inbox.count, WAITING)) - due,
            "turns": store.inbox.total(),
            "corrections": store.corrections.count(label="CORRECTION", dismissed=False),
            "candidates": store.lessons.count(state="candidate"),
            "paused": store.paused(),
            "lessons": store.lessons.count(state="active"),
            "proposals": store.proposals.count(state="pending"),
            "gates": store.gates.count(mode="enforce"),
            "reflection": (loop := _reflection(store.run_totals())),
        }
        lines += [
            "Turns: {turns:,}; not yet judged: {pending:,}; waiting for a model's next batch: "
            "{awaiting_model:,}".format(**facts),
            "Corrections: {corrections:,}; lessons: {lessons:,}; proposals to decide: {proposals}; live gates: "
            "{gates}".format(**facts),
        ]
        lines += [f"Paused {f'in {scope}' if scope else 'everywhere'}" for scope in facts["paused"]] + reminder()
        if loop["runs"]:
            rescued = "none needed it" if loop["rescued"] is None else f"{loop['rescued']:.0%} of the rest rescued"
            lines += [
                f"Reflection: {loop['runs']:,} runs; {loop['first_attempt_success']:.0%} right at once; "
                f"{rescued}; {loop['mean_attempts']} attempts on average",
                "  {tokens:,} tokens and ${cost:.4f}, against {single_attempt_tokens:,} and "
                "${single_attempt_cost:.4f} for single attempts".format(**loop),
            ]
    except StoreUnavailable as error:
        facts["error"] = str(error)
        lines.append(f"Turns waiting in the queue file: {pending:,}")
        warn(str(error))
    if daemon and pending:
        client.nudge(store.workspace, timeout=0.1)  # a shim may have spooled them without its knowing
    answer(as_json, facts, "\n".join(lines))
