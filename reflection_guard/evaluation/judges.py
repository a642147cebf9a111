"""How well a judge tells corrections."""

import asyncio
import random
import statistics
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator

from reflection_guard.errors import GuardError
from reflection_guard.evaluation.lessons import TurnScore, lesson_figures
from reflection_guard.learning.judges.batches import BATCH, Batch, takes_batches
from reflection_guard.learning.judges.local.judge import LocalJudge
from reflection_guard.llm.model import Completion, Model, Request
from reflection_guard.llm.models import Models
from reflection_guard.records import Exchange, Label, MaybeCategory, Verdict, in_lower_case
from reflection_guard.store.drain import redacted


class Labelled(Exchange):
    label: Label
    category: MaybeCategory = None
    lasting: bool | None = None
    kind: Annotated[str, BeforeValidator(in_lower_case)] = ""

    @property
    def holds_a_lesson(self) -> bool:
        return self.kind in ("lasting", "rule") or bool(self.lasting)

    @property
    def is_scored(self) -> bool:
        """People differ on whether these kinds are corrections, so they count for the lesson figures only."""
        return self.kind not in ("rule", "failure", "auto")


@dataclass
class Result:
    example: Labelled
    verdict: Verdict | None = None  # None after an error
    error: str = ""
    seconds: float = 0
    tokens: float = 0
    cost: float = 0

    @property
    def cell(self) -> tuple[str, str]:
        return self.example.label, self.verdict.label if self.verdict else "ERROR"


@dataclass
class _Counting:
    inner: Model
    name: str = "eval"
    tokens: int = 0
    cost: float = 0

    async def complete(self, request: Request) -> Completion:
        completion = await self.inner.complete(request)
        self.tokens += completion.tokens_in + completion.tokens_out
        self.cost += completion.cost or 0
        return completion


async def run(
    examples: list[Labelled], models: Models, system: str, at_once: int, tick: Callable[[], None]
) -> list[Result]:
    """With the first of the models, and no falling back to another judge. A batch's time and cost are shared out."""
    model, local, limit = next(iter(models.expected()), None), LocalJudge(), asyncio.Semaphore(at_once)
    if models.settings.judge == "host" and not model:
        raise GuardError("No host lends its model now. Run `install claude-code --lend`, or start the host.")
    if not model:
        local.judge(Exchange(user="Loading is not part of the latency."))

    async def judge(batch: list[Labelled]) -> list[Result]:
        exchanges, counting = [redacted(example) for example in batch], model and _Counting(model)
        async with limit:
            started = time.perf_counter()
            verdicts = await Batch(counting, system).judge(exchanges) if counting else [*map(local.judge, exchanges)]
            spent = (time.perf_counter() - started, *((counting.tokens, counting.cost) if counting else (0, 0)))
        results = []
        for example, verdict in zip(batch, verdicts, strict=True):
            given, error = (verdict, "") if isinstance(verdict, Verdict) else (None, str(verdict))
            results.append(Result(example, given, error, *(amount / len(batch) for amount in spent)))
            tick()
        return results

    size = BATCH if model and takes_batches(system) else 1
    batches = await asyncio.gather(*(judge(examples[n : n + size]) for n in range(0, len(examples), size)))
    return [result for results in batches for result in results]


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
    cells, chance = [result.cell for result in results if result.example.is_scored], random.Random(0)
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

    ordinary = [r for r in results if r.example.label == "OK" and not r.example.holds_a_lesson]
    turns = [
        TurnScore(
            r.example.holds_a_lesson, *((len(r.verdict.lessons), len(r.verdict.candidates)) if r.verdict else (0, 0))
        )
        for r in results
    ]
    lessons, lesson_intervals = lesson_figures(turns)
    return (
        _rates(Counter(cells))
        | lessons
        | {
            "category_accuracy": share(sum(want == got for want, got in found), len(found)),
            "intervals": intervals | lesson_intervals,
            "examples": len(results),
            "errors": sum(result.verdict is None for result in results),
            "confusion": {
                want: {got: cells.count((want, got)) for got in ("CORRECTION", "OK", "ERROR")}
                for want in ("CORRECTION", "OK")
            },
            "category_confusion": {
                want: dict(Counter(str(g) for w, g in found if w == want))
                for want in sorted({str(w) for w, _ in found})
            },
            "lessons_from_lasting": rate(
                [r for r in results if r.example.holds_a_lesson and r.example.label != "OK"],
                lambda r: r.verdict and r.verdict.lessons,
            ),
            "lessons_from_ok": rate(ordinary, lambda r: r.verdict and r.verdict.lessons),
            # Scripts read these two. No turn is screened out.
            "screen_passes": 1.0,
            "screen_spares": 0.0,
            "latency_ms": {
                "median": round(1000 * statistics.median(seconds), 1),
                "p95": round(1000 * seconds[int(0.95 * len(seconds))], 1),
            },
            "tokens": round(sum(result.tokens for result in results)),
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
                if r.cell[0] != r.cell[1] and (r.example.is_scored or r.error)
            ],
        }
    )
