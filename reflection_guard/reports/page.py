"""The report is one HTML page that needs nothing else."""

import math
from collections import Counter, defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from jinja2 import Environment

from reflection_guard.learning.lessons.showable import by_standing
from reflection_guard.reports.sending import Sending
from reflection_guard.settings import Settings
from reflection_guard.store.store import Store
from reflection_guard.text.clean import printable
from reflection_guard.text.dates import DAY
from reflection_guard.text.files import read_text

FEWEST_TURNS = 20
FEWEST_WEEKS = 3
MOST_WEEKS = 13
_WEEK = 7 * DAY
_MONDAY = 4 * DAY  # the epoch was a Thursday


def _week(moment: float) -> int:
    return int((moment - _MONDAY) // _WEEK)


def _weeks(turns: Counter[int], corrections: Counter[int]) -> list[dict[str, Any]]:
    """A week with few turns gets no rate: one correction would swing it."""
    return [
        {
            "label": f"{(day := datetime.fromtimestamp(week * _WEEK + _MONDAY, UTC)).day} {day:%b}",
            "turns": turns[week],
            "rate": 100 * corrections[week] / turns[week] if turns[week] >= FEWEST_TURNS else None,
        }
        for week in (range(max(min(turns), max(turns) - MOST_WEEKS + 1), max(turns) + 1) if turns else ())
    ]


def _gates(store: Store) -> list[dict[str, Any]]:
    rows = []
    for gate in store.gates.all():
        times = [correction.time for correction in store.evidence(gate.lesson_id)] if gate.lesson_id else []
        before = [time for time in times if time <= gate.time]
        rows.append(
            {
                "name": gate.id,
                "mode": gate.mode,
                "stops": store.firings.count(gate=gate.id, shadow=False)
                - store.firings.count(gate=gate.id, shadow=False, action="allow"),
                "watched": store.firings.count(gate=gate.id, shadow=True),
                "before": len(before) if gate.lesson_id else None,
                "days_before": max(1, round((gate.time - min(before, default=gate.time)) / DAY)),
                "after": len(times) - len(before),
                "days_after": max(1, round((store.now() - gate.time) / DAY)),
            }
        )
    return sorted(rows, key=lambda row: -row["stops"])


def figures(store: Store, settings: Settings) -> dict[str, Any]:
    turns = Counter(map(_week, store.inbox.times()))
    by_week = Counter[int]()
    categories = Counter[str]()
    for correction in store.counted_corrections():
        by_week[_week(correction.time)] += 1
        categories[correction.category.replace("_", " ").capitalize()] += 1
    spend: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(int))
    for use in store.usage.select():
        tokens = use.tokens_in + use.tokens_out
        amounts = {"calls": 1, "tokens": tokens, "unpriced": tokens * (use.cost is None), "cost": use.cost or 0}
        for name, amount in amounts.items():
            spend[use.model or use.provider][name] += amount
    weeks = _weeks(turns, by_week)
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
        "sent": [lesson for lesson in sent if lesson["sent"]],
        "projects": sending.projects,
        "date": f"{datetime.fromtimestamp(store.now()):%Y-%m-%d}",
        "turns": turns.total(),
        "corrections": by_week.total(),
        "weeks": weeks,
        "has_trend": sum(week["rate"] is not None for week in weeks) >= FEWEST_WEEKS,
        "categories": categories.most_common(),
        "hot": hot,
        "gates": _gates(store),
        "spend": {model: dict(totals) for model, totals in spend.items()},
    }


def page(store: Store, settings: Settings) -> str:
    environment = Environment(
        autoescape=True, trim_blocks=True, finalize=lambda v: printable(v) if isinstance(v, str) else v
    )
    template = environment.from_string(read_text(Path(__file__).with_name("report.html")))
    return template.render(figures(store, settings), fewest_turns=FEWEST_TURNS, fewest_weeks=FEWEST_WEEKS)
