"""`status` says whether it is helping, what has been learnt, and whether the daemon runs.

Its figures, which lead the report too, are counted in SQL, since it must stay quick.
"""

import math
from typing import Any, Literal

from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.guarding import client
from reflection_guard.records import LOCAL_JUDGES, Moment, Record
from reflection_guard.store.drain import waiting_turns
from reflection_guard.store.inbox import WAITING
from reflection_guard.store.schema import UNVETTED
from reflection_guard.store.store import Store
from reflection_guard.text.clean import counted, one_line
from reflection_guard.text.dates import DAY, minute

FEWEST_TURNS = 100
FEWEST_DAYS = 7
_FEWEST_REPEATS = 5
_BEYOND_CHANCE = 1.96  # standard errors

# A repeat is a message that taught a lesson which was there already.
REPEATS = """
SELECT id, time, judge FROM corrections WHERE NOT dismissed AND EXISTS (
    SELECT 1 FROM evidence JOIN lessons ON lessons.id = lesson
    WHERE correction = corrections.id AND first_seen < time - 0.001)
"""
_FIRST_LIVE_TURN = "SELECT min(time) FROM inbox WHERE id < 'file:' OR id >= 'file;'"  # NOT LIKE, by the index
# A question that the owner overrode was answered with a yes, unless they marked it. Any other stop was marked.
FATES = """
SELECT *, CASE
    WHEN action = 'excused' THEN 'let through'
    WHEN overridden AND (action != 'ask' OR id IN (SELECT subject FROM events WHERE kind = 'stop' AND what = 'wrong'))
        THEN 'wrong'
    WHEN overridden OR (call != '' AND (gate, call) IN (SELECT gate, call FROM firings WHERE action = 'excused'))
        THEN 'excused'
    ELSE 'held' END AS fate
FROM firings WHERE NOT shadow AND action != 'allow' AND gate NOT IN ('built-in', 'unchecked', 'critic')
"""

Verdict = Literal["too early", "nothing to compare", "better", "worse", "no clear change"]


class Period(Record):
    turns: int = 0
    read_locally: int = 0  # of those turns, by the local judge alone
    repeats: int = 0
    guessed: int = 0  # of those repeats, by the local judge

    @property
    def rate(self) -> float:
        return 100 * self.repeats / max(self.turns, self.repeats, 1)


class Stops(Record):
    stops: int = 0
    excused: int = 0
    wrong: int = 0

    @property
    def is_doubtful(self) -> bool:
        """The owner did not want a third of them, or more."""
        return self.stops > 0 and 3 * (self.excused + self.wrong) >= self.stops


class Catch(Record):
    time: Moment
    by: str
    quote: str
    lesson: str = ""
    fate: str
    times: int = 1


class Helping(Record):
    verdict: Verdict
    installed: Moment | None
    before: Period
    since: Period
    gates: dict[str, Stops]
    breaches: dict[str, int]  # by outcome
    catches: list[Catch]
    calls: int
    tokens: int
    cost: float
    unpriced_tokens: int

    @property
    def headline(self) -> str:
        return {
            "too early": "It is too early to tell.",
            "nothing to compare": "There is nothing like for like to compare with yet.",
            "better": "Yes: you repeat yourself less often.",
            "worse": "No: you repeat yourself more often.",
            "no clear change": "There is no clear change yet.",
        }[self.verdict]

    @property
    def stopped(self) -> Stops:
        return Stops(**{name: sum(getattr(one, name) for one in self.gates.values()) for name in Stops.model_fields})

    @property
    def plain_breaches(self) -> int:
        return sum(count for outcome, count in self.breaches.items() if outcome != "doubtful")


def helping(store: Store, most_catches: int = 2) -> Helping:
    days = [store.recall("installed"), store.db.value(_FIRST_LIVE_TURN)]
    installed = min((day for day in days if day), default=None)
    before, since = _periods(store, installed or math.inf)
    spent = "count(*), total(tokens_in + tokens_out), total(cost), total((tokens_in + tokens_out) * (cost IS NULL))"
    calls, tokens, cost, unpriced = store.db.rows(f"SELECT {spent} FROM usage")[0]
    return Helping(
        verdict=_verdict(before, since, (store.now() - installed) / DAY if installed else 0),
        installed=installed,
        before=before,
        since=since,
        gates=stops_by_gate(store),
        breaches={row[0]: row[1] for row in store.db.rows("SELECT outcome, count(*) FROM breaches GROUP BY outcome")},
        catches=_catches(store, most_catches),
        calls=calls,
        tokens=int(tokens),
        cost=round(cost, 6),
        unpriced_tokens=int(unpriced),
    )


def stops_by_gate(store: Store, condition: str = "TRUE", *values: str | float) -> dict[str, Stops]:
    fates = "count(*), sum(fate = 'excused'), sum(fate = 'wrong')"
    query = f"SELECT gate, {fates} FROM ({FATES}) WHERE fate != 'let through' AND {condition} GROUP BY gate"
    rows = store.db.rows(query, *values)
    return {gate: Stops(stops=count, excused=excused, wrong=wrong) for gate, count, excused, wrong in rows}


def _periods(store: Store, installed: float) -> tuple[Period, Period]:
    turns = _split(store, "SELECT time, judge FROM inbox WHERE judge IS NOT 'replaced'", installed)
    repeats = _split(store, REPEATS, installed)
    before, since = (
        Period(turns=all_turns, read_locally=local_turns, repeats=all_repeats, guessed=local_repeats)
        for (all_turns, local_turns), (all_repeats, local_repeats) in zip(turns, repeats, strict=True)
    )
    return before, since


def _split(store: Store, rows: str, installed: float) -> list[tuple[int, int]]:
    """Count the rows, and those of them that are the local judge's, before installing and since."""
    is_local = f"judge IN {LOCAL_JUDGES}"
    query = f"SELECT count(*), total({is_local}), total(time >= ?), total(time >= ? AND {is_local}) FROM ({rows})"
    count, local, since, local_since = map(int, store.db.rows(query, installed, installed)[0])
    return [(count - since, local - local_since), (since, local_since)]


def _verdict(before: Period, since: Period, days: float) -> Verdict:
    """The two rates differ only if chance would seldom split the repeats so unevenly between the two periods."""
    if since.turns < FEWEST_TURNS or days < FEWEST_DAYS:
        return "too early"
    if before.turns < FEWEST_TURNS or _had_other_judges(before, since):
        return "nothing to compare"
    repeats = before.repeats + since.repeats
    if repeats < _FEWEST_REPEATS:
        return "too early"
    share = since.turns / (before.turns + since.turns)
    excess = abs(since.repeats - repeats * share) - 0.5  # the correction for small counts
    if excess < _BEYOND_CHANCE * math.sqrt(repeats * share * (1 - share)):
        return "no clear change"
    return "better" if since.rate < before.rate else "worse"


def _had_other_judges(before: Period, since: Period) -> bool:
    """A model finds far more repeats than the local judge, so a change of judge would look like one of behaviour."""
    shares = [period.read_locally / period.turns for period in (before, since) if period.turns]
    return len(shares) == 2 and abs(shares[0] - shares[1]) > 0.25


def _catches(store: Store, limit: int) -> list[Catch]:
    """Return so many of the gates' and so many of the critic's, lest a busy gate crowd out the rest."""
    stops = f"SELECT max(time), gate, subject, fate, count(*) FROM ({FATES}) WHERE fate != 'let through'"
    rows = store.db.rows(f"{stops} GROUP BY gate, subject, fate ORDER BY 1 DESC LIMIT ?", limit)
    catches = [Catch(time=time, by=by, quote=call, fate=fate, times=times) for time, by, call, fate, times in rows]
    for one in store.breaches.select("WHERE outcome != 'doubtful' ORDER BY time DESC LIMIT ?", limit):
        by = f"the critic, {one.id}"
        catches.append(Catch(time=one.time, by=by, quote=one.quote, lesson=one.lesson, fate=one.outcome))
    return sorted(catches, key=lambda catch: -catch.time)


def caveats(figures: Helping) -> list[str]:
    """Return what the verdict must not be read without."""
    lines = []
    if figures.verdict == "too early":
        lines.append(f"It takes {FEWEST_DAYS} days and {FEWEST_TURNS} turns since installing, and a few repeats.")
    if figures.before.turns < FEWEST_TURNS:
        lines.append("`reflection-guard learn` reads your earlier sessions, to compare with.")
    elif _had_other_judges(figures.before, figures.since):
        lines.append("The two periods had different judges. `learn --rejudge` lets a model read your history.")
    local = figures.before.read_locally + figures.since.read_locally
    if local:
        lines.append(f"Only the local judge read {counted(local, 'turn')}, and it misses most repeats in other words.")
    guessed = figures.before.guessed + figures.since.guessed
    if guessed:
        total = figures.before.repeats + figures.since.repeats
        lines.append(f"The local judge guessed {guessed:,} of these {counted(total, 'repeat')}, and it often errs.")
    for gate, one in [(gate, one) for gate, one in figures.gates.items() if one.is_doubtful][:3]:
        lines.append(f"You did not want {one.excused + one.wrong} of {counted(one.stops, 'stop')} by {gate}.")
    return lines


def _told_of_helping(figures: Helping) -> list[str]:
    stopped = figures.stopped
    outcomes = figures.breaches
    lines = [f"Is it helping? {figures.headline}"]
    day = f" ({minute(figures.installed)[:10]})" if figures.installed else ""
    for name, period in ((f"before installing{day}", figures.before), ("since", figures.since)):
        rate = f" ({period.rate:.1f} per 100)" if period.turns >= FEWEST_TURNS else ""
        lines.append(
            f"You repeated a lesson {name}: {counted(period.repeats, 'time')} in {counted(period.turns, 'turn')}{rate}"
        )
    lines.append(f"Stopped by gates: {stopped.stops:,}; excused: {stopped.excused:,}; marked wrong: {stopped.wrong:,}")
    lines.append(
        f"Caught by the critic: {figures.plain_breaches:,}; mended: {outcomes.get('mended', 0):,}; "
        f"marked wrong: {outcomes.get('wrong', 0):,}"
    )
    lines += [f"  {one.by} ({one.fate}): {one_line(one.quote, 80)}" for one in figures.catches]
    return [*lines, f"Cost: {cost_of(figures)}", *caveats(figures)]


def cost_of(figures: Helping) -> str:
    if not figures.calls:
        return "no calls to a model"
    used = f"{counted(figures.calls, 'call')} to a model, {counted(figures.tokens, 'token')}"
    if figures.unpriced_tokens == figures.tokens:
        return f"{used}, at no known price"
    unpriced = f" and {counted(figures.unpriced_tokens, 'token')} at no known price" if figures.unpriced_tokens else ""
    return f"{used}, ${figures.cost:.3f}{unpriced}"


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
    figures = helping(store)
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
    lines = [*_told_of_helping(facts["helping"]), "", turns.format(**facts), learnt.format(**facts)]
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
