"""`status` says whether the daemon runs, and what has been learnt."""

from typing import Any

from reflection_guard.errors import StoreUnavailable
from reflection_guard.guarding import client
from reflection_guard.store.drain import waiting_turns
from reflection_guard.store.inbox import WAITING
from reflection_guard.store.store import Store


def _reflection(totals: dict[str, float]) -> dict[str, Any]:
    def ratio(part: float, whole: float) -> float | None:
        return round(part / whole, 3) if whole else None

    runs = totals["runs"]
    first = totals["first"]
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


def facts(store: Store) -> dict[str, Any]:
    """While the database can't be read, `error` says why, and the counts are left out."""
    daemon = client.running(store.workspace)
    spooled = waiting_turns(store)
    known: dict[str, Any] = {"running": daemon is not None, "pid": daemon and daemon["pid"]}
    known |= {"socket": str(store.workspace.socket), "workspace": str(store.workspace.root)}
    try:
        due = store.inbox.due(store.now())
        known |= {
            "pending": spooled + due,
            "awaiting_model": sum(map(store.inbox.count, WAITING)) - due,
            "turns": store.inbox.total(),
            "corrections": store.corrections.count(label="CORRECTION", dismissed=False),
            "lessons": store.lessons.count(state="active"),
            "candidates": store.lessons.count(state="candidate"),
            "proposals": store.proposals.count(state="pending"),
            "gates": store.gates.count(mode="enforce"),
            "paused": store.paused(),
            "reflection": _reflection(store.run_totals()),
        }
    except StoreUnavailable as error:
        known |= {"pending": spooled, "corrections": None, "error": str(error)}
    if daemon and spooled:
        client.nudge(store.workspace, timeout=0.1)  # a shim may have spooled them without its knowing
    return known
