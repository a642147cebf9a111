"""The report is one HTML page that needs nothing else."""

import math
from collections import Counter, defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from jinja2 import Environment

from reflection_guard.learning.lessons.choosing import by_standing
from reflection_guard.records import LOCAL_JUDGES, StoredGate
from reflection_guard.reports import status
from reflection_guard.review.audit import last_change
from reflection_guard.review.story import Sending
from reflection_guard.settings import Settings
from reflection_guard.store.store import Store
from reflection_guard.text.clean import printable
from reflection_guard.text.dates import DAY
from reflection_guard.text.files import read_text

FEWEST_TURNS = 20
FEWEST_WEEKS = 3
MOST_WEEKS = 13
_MOST_CATCHES = 8
_WEEK = 7 * DAY
_MONDAY = 4 * DAY  # the epoch was a Thursday


def _week(moment: float) -> int:
    return int((moment - _MONDAY) // _WEEK)


def _day(moment: float) -> str:
    day = datetime.fromtimestamp(moment, UTC)
    return f"{day.day}\N{NO-BREAK SPACE}{day:%b}"


def _weeks(
    store: Store, turns: Counter[int], corrections: Counter[int], installed: float | None
) -> list[dict[str, Any]]:
    """A week with few turns gets no rate: one correction would swing it."""
    repeats = Counter(_week(row[0]) for row in store.db.rows(f"SELECT time FROM ({status.REPEATS})"))
    return [
        {
            "label": _day(week * _WEEK + _MONDAY),
            "turns": turns[week],
            "rate": 100 * corrections[week] / turns[week] if turns[week] >= FEWEST_TURNS else None,
            "repeat_rate": 100 * repeats[week] / turns[week] if turns[week] >= FEWEST_TURNS else None,
            "installed": installed is not None and _week(installed) == week,
        }
        for week in (range(max(min(turns), max(turns) - MOST_WEEKS + 1), max(turns) + 1) if turns else ())
    ]


def _gates(store: Store, stops: dict[str, status.Stops]) -> list[dict[str, Any]]:
    rows = []
    for gate in store.gates.all():
        times = [correction.time for correction in store.evidence(gate.lesson_id)] if gate.lesson_id else []
        before = [time for time in times if time <= gate.time]
        rows.append(
            {
                "name": gate.id,
                "mode": gate.mode,
                **stops.get(gate.id, status.Stops()).model_dump(),
                "standing": _standing(store, gate, times) if gate.mode == "enforce" else "",
                "watched": store.firings.count(gate=gate.id, shadow=True),
                "before": len(before) if gate.lesson_id else None,
                "days_before": max(1, round((gate.time - min(before, default=gate.time)) / DAY)),
                "after": len(times) - len(before),
                "days_after": max(1, round((store.now() - gate.time) / DAY)),
            }
        )
    return sorted(rows, key=lambda row: -row["stops"])


def _standing(store: Store, gate: StoredGate, corrected: list[float]) -> str:
    """A gate holds only if its present rule has stopped calls, the owner wanted nearly all that, and none got past."""
    since = last_change(store, gate)
    its = status.stops_by_gate(store, "gate = ? AND time >= ?", gate.id, since).get(gate.id, status.Stops())
    if its.is_doubtful:
        return "stops too much"
    if any(time > since for time in corrected):
        return "leaks"
    return "holds" if its.stops > 10 * (its.wrong + its.excused) else ""


def figures(store: Store, settings: Settings) -> dict[str, Any]:
    helps = status.helping(store, _MOST_CATCHES)
    turns = Counter(map(_week, store.inbox.times()))
    by_week = Counter[int]()
    categories = Counter[str]()
    guessed = 0
    for correction in store.counted_corrections():
        by_week[_week(correction.time)] += 1
        categories[correction.category.replace("_", " ").capitalize()] += 1
        guessed += correction.judge in LOCAL_JUDGES
    spend: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(int))
    for use in store.usage.select():
        tokens = use.tokens_in + use.tokens_out
        amounts = {"calls": 1, "tokens": tokens, "unpriced": tokens * (use.cost is None), "cost": use.cost or 0}
        for name, amount in amounts.items():
            spend[use.model or use.provider][name] += amount
    weeks = _weeks(store, turns, by_week, helps.installed)
    since = store.now() - store.decay
    hot = [
        {
            "text": one.text,
            "count": one.count,
            "project": one.project,
            "days": None if one.pinned else math.ceil((one.last_seen - since) / DAY),
        }
        for one in store.hottest()
        if one.pinned or one.last_seen > since
    ]
    sending = Sending(store, settings)
    sent = [
        {"id": one.lesson, "text": one.text, "project": one.project} | sending.of(one.lesson, one.project, one.text)
        for one in sorted(store.showable(), key=by_standing)
    ]
    return {
        "helping": helps,
        "guessed_corrections": guessed,
        "sent": [lesson for lesson in sent if lesson["sent"]],
        "projects": sending.projects,
        "date": f"{datetime.fromtimestamp(store.now()):%Y-%m-%d}",
        "turns": turns.total(),
        "corrections": by_week.total(),
        "weeks": weeks,
        "has_trend": sum(week["rate"] is not None for week in weeks) >= FEWEST_WEEKS,
        "categories": categories.most_common(),
        "hot": hot,
        "gates": _gates(store, helps.gates),
        "spend": {model: dict(totals) for model, totals in spend.items()},
    }


def page(store: Store, settings: Settings) -> str:
    environment = Environment(
        autoescape=True, trim_blocks=True, finalize=lambda v: printable(v) if isinstance(v, str) else v
    )
    template = environment.from_string(read_text(Path(__file__).with_name("report.html")))
    limits = {"fewest_turns": FEWEST_TURNS, "fewest_weeks": FEWEST_WEEKS, "fewest_for_a_rate": status.FEWEST_TURNS}
    return template.render(figures(store, settings) | limits, day=_day, caveats=status.caveats, cost_of=status.cost_of)
