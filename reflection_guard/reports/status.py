"""`status` says whether it is helping, what has been learnt, and whether the daemon runs."""

from typing import Any

from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.guarding import client
from reflection_guard.records import LOCAL_JUDGES
from reflection_guard.reports import helping
from reflection_guard.store.drain import waiting_turns
from reflection_guard.store.inbox import WAITING
from reflection_guard.store.schema import UNVETTED
from reflection_guard.store.store import Store
from reflection_guard.text.clean import counted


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


def counts(store: Store) -> dict[str, Any]:
    due = store.inbox.due(store.now())
    figures = helping.helping(store)
    return {
        "helping": figures,
        "pending": waiting_turns(store) + due,
        "awaiting_model": sum(map(store.inbox.count, WAITING)) - due,
        "turns": figures.before.turns + figures.since.turns,
        **_corrections(store),
        "lessons": store.lessons.count(state="active"),
        "candidates": store.lessons.count(state="candidate"),
        "proposals": store.proposals.count(state="pending"),
        "gates": store.gates.count(mode="enforce"),
        "paused": store.paused(),
        "reflection": _reflection(store.run_totals()),
    }


def _corrections(store: Store) -> dict[str, int]:
    query = f"SELECT count(*), total(judge IN {LOCAL_JUDGES}) FROM corrections"
    count, guessed = store.db.rows(f"{query} WHERE label = 'CORRECTION' AND NOT dismissed")[0]
    return {"corrections": count, "guessed_corrections": int(guessed)}


def facts(store: Store) -> dict[str, Any]:
    """While the database can't be read, `error` says why, and the counts are left out."""
    daemon = client.running(store.workspace)
    known: dict[str, Any] = {"running": daemon is not None and _answers(store), "pid": daemon and daemon["pid"]}
    known |= {"socket": str(store.workspace.socket), "workspace": str(store.workspace.root)}
    spooled = waiting_turns(store)
    try:
        known |= counts(store)
    except StoreUnavailable as error:
        known |= {"pending": spooled, "corrections": None, "error": str(error)}
    if known["running"] and spooled:
        client.nudge(store.workspace, timeout=0.1)  # a shim may have spooled them without its knowing
    return known


def _answers(store: Store) -> bool:
    """A daemon holds its lock while it starts, and also when it is frozen."""
    try:
        client.Client(store.workspace).post("/v1/context", {}, timeout=2)
    except GuardError as error:
        return not isinstance(error, client.Unreachable)
    return True


def where(scope: str) -> str:
    return f"in {scope}" if scope else "everywhere"


def told(store: Store, facts: dict[str, Any]) -> list[str]:
    turns = "Turns: {turns:,}; not yet judged: {pending:,}; waiting for a model's next batch: {awaiting_model:,}"
    guessed = " ({guessed_corrections:,} guessed by the local judge)" if facts["guessed_corrections"] else ""
    learnt = "Corrections: {corrections:,}" + guessed
    learnt += "; lessons: {lessons:,}; proposals to decide: {proposals}; live gates: {gates}"
    lines = [*helping.told(facts["helping"]), "", turns.format(**facts), learnt.format(**facts)]
    lines += [f"Paused {where(scope)}" for scope in facts["paused"]]
    loop = facts["reflection"]
    if loop["runs"]:
        rescued = "none needed it" if loop["rescued"] is None else f"{loop['rescued']:.0%} of the rest rescued"
        lines += [
            f"Reflection: {counted(loop['runs'], 'run')}; {loop['first_attempt_success']:.0%} right at once; "
            f"{rescued}; {loop['mean_attempts']} attempts on average",
            "  {tokens:,} tokens and ${cost:.4f}, against {single_attempt_tokens:,} and "
            "${single_attempt_cost:.4f} for single attempts".format(**loop),
        ]
    if store.db.value(f"SELECT 1 FROM lessons WHERE state = 'active' AND {UNVETTED} LIMIT 1"):
        from reflection_guard.learning.lessons.vetting import unvetted_notice  # it is slow to import

        lines += unvetted_notice(store)
    return lines
