"""How well a judge tells corrections."""

import asyncio
import random
import statistics
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from reflection_guard.errors import GuardError
from reflection_guard.judging.judges import ask_model
from reflection_guard.judging.local.judge import LocalJudge
from reflection_guard.llm.models import Models
from reflection_guard.reasoning.loop import Step
from reflection_guard.records import Exchange, Label, MaybeCategory, Verdict
from reflection_guard.settings import Settings
from reflection_guard.store.drain import redacted


class Labelled(Exchange):
    label: Label
    category: MaybeCategory = None
    lasting: bool | None = None


@dataclass
class Result:
    example: Labelled
    verdict: Verdict | None = None  # None after an error
    error: str = ""
    ruled_out: bool | None = None  # by the local judge, as a screen
    seconds: float = 0
    tokens: int = 0
    cost: float = 0

    @property
    def cell(self) -> tuple[str, str]:
        return self.example.label, self.verdict.label if self.verdict else "ERROR"


async def run(
    examples: list[Labelled], settings: Settings, system: str, at_once: int, tick: Callable[[], None]
) -> list[Result]:
    """With the judge that the settings put first, and no falling back to another."""
    if settings.judge == "host":
        raise GuardError("The host lends its model only to the daemon, so it can't be scored here.")
    model, local, limit = (next(iter(Models(settings).all), None), LocalJudge(settings), asyncio.Semaphore(at_once))
    if not model:
        local.judge(Exchange(user="Loading is not part of the latency."))

    async def judge(example: Labelled) -> Result:
        result = Result(example)

        def count(step: Step) -> None:
            if step.what == "stopped":
                result.tokens, result.cost = step.data["tokens"], step.data["cost"]

        async with limit:
            started = time.perf_counter()
            try:
                if model:
                    result.verdict = await ask_model(model, system, redacted(example), count)
                else:
                    result.verdict, result.ruled_out = local.screen(redacted(example))
            except GuardError as error:
                result.error = str(error)
            result.seconds = time.perf_counter() - started
        tick()
        return result

    return await asyncio.gather(*map(judge, examples))


def _rates(cells: Counter[tuple[str, str]]) -> dict[str, float]:
    """An error on a correction is a miss. An error is never a right answer."""
    found, false = cells["CORRECTION", "CORRECTION"], cells["OK", "CORRECTION"]
    missed = cells["CORRECTION", "OK"] + cells["CORRECTION", "ERROR"]
    return {
        "precision": share(found, found + false),
        "recall": share(found, found + missed),
        "f1": share(2 * found, 2 * found + false + missed),
    }


def share(part: float, whole: float) -> float:
    return round(part / whole, 4) if whole else 0.0


def score(results: list[Result]) -> dict[str, Any]:
    cells, chance = [result.cell for result in results], random.Random(0)
    resampled = [_rates(Counter(chance.choices(cells, k=len(cells)))) for _ in range(1000)]
    intervals = {name: sorted(rates[name] for rates in resampled)[25::949] for name in resampled[0]}
    found = [
        (r.example.category, r.verdict.category)
        for r in results
        if r.verdict and r.verdict.category and r.example.category and r.example.label != "OK"
    ]
    seconds = sorted(result.seconds for result in results)

    def rate(among: list[Result], holds: Callable[[Result], object]) -> float | None:
        return share(sum(bool(holds(result)) for result in among), len(among)) if among else None

    ordinary = [r for r in results if r.example.label == "OK"]
    screened = [r for r in results if r.ruled_out is not None]
    return _rates(Counter(cells)) | {
        "category_accuracy": share(sum(want == got for want, got in found), len(found)),
        "intervals": intervals,
        "examples": len(results),
        "errors": sum(result.verdict is None for result in results),
        "confusion": {
            want: {got: cells.count((want, got)) for got in ("CORRECTION", "OK", "ERROR")}
            for want in ("CORRECTION", "OK")
        },
        "category_confusion": {
            want: dict(Counter(str(g) for w, g in found if w == want)) for want in sorted({str(w) for w, _ in found})
        },
        "lessons_from_lasting": rate(
            [r for r in results if r.example.lasting], lambda r: r.verdict and r.verdict.lessons
        ),
        "lessons_from_ok": rate(ordinary, lambda r: r.verdict and r.verdict.lessons),
        "screen_passes": rate([r for r in screened if r.example.label != "OK"], lambda r: not r.ruled_out),
        "screen_spares": rate([r for r in screened if r.example.label == "OK"], lambda r: r.ruled_out),
        "latency_ms": {
            "median": round(1000 * statistics.median(seconds), 1),
            "p95": round(1000 * seconds[int(0.95 * len(seconds))], 1),
        },
        "tokens": sum(result.tokens for result in results),
        "cost": round(sum(result.cost for result in results), 6),
        "misses": [
            {
                "id": r.example.id,
                "user": redacted(r.example).user,
                "expected": r.cell[0],
                "got": r.cell[1],
                "error": r.error,
            }
            for r in results
            if r.cell[0] != r.cell[1]
        ],
    }
