"""How well a judge tells corrections."""

import asyncio
import math
import random
import statistics
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator

from reflection_guard.errors import GuardError
from reflection_guard.learning.judges.batches import BATCH, Batch, takes_batches
from reflection_guard.learning.judges.local import LocalJudge
from reflection_guard.llm.model import Completion, Model, Request
from reflection_guard.llm.models import Models
from reflection_guard.records import Exchange, Label, MaybeCategory, Verdict, in_lower_case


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

    @property
    def lessons(self) -> int:
        return len(self.verdict.lessons) if self.verdict else 0

    @property
    def candidates(self) -> int:
        return len(self.verdict.candidates) if self.verdict else 0


@dataclass
class Counting:
    """This wrapper of a model adds up what its answers cost."""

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
    """Judge with the first of the models, and fall back to no other. A batch's time and cost are shared out."""
    model = next(iter(models.expected()), None)
    local = LocalJudge()
    limit = asyncio.Semaphore(at_once)
    if models.settings.judge == "host" and not model:
        raise GuardError("No host lends its model now. Run `install claude-code --lend`, or start the host.")
    if not model:
        local.judge(Exchange(user="Loading is not part of the latency."))

    async def judge(batch: list[Labelled]) -> list[Result]:
        exchanges = [example.redacted() for example in batch]
        counting = model and Counting(model)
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
    found = cells["CORRECTION", "CORRECTION"]
    false = cells["OK", "CORRECTION"]
    missed = cells["CORRECTION", "OK"] + cells["CORRECTION", "ERROR"]
    return {
        "precision": share(found, found + false),
        "recall": share(found, found + missed),
        "f1": share(2 * found, 2 * found + false + missed),
    }


def share(part: float, whole: float) -> float:
    return round(part / whole, 4) if whole else 0.0


def wilson(part: int, whole: int) -> list[float]:
    """Return the 95% interval of a share. Unlike a bootstrap's, it is honest about 3 out of 3."""
    rate = part / whole
    spread = 1.96**2 / whole
    half = math.sqrt(spread * rate * (1 - rate) + spread**2 / 4)
    return [round((rate + spread / 2 + sign * half) / (1 + spread), 4) + 0.0 for sign in (-1, 1)]


def _lesson_figures(results: list[Result]) -> tuple[dict[str, Any], dict[str, list[float]]]:
    """Return how much of what was learnt is right and how much was found, and the intervals of those figures."""
    holding = [result for result in results if result.example.holds_a_lesson]
    shown = sum(result.lessons for result in results)
    shares = {
        "lesson_precision": (sum(result.lessons for result in holding), shown, 1),
        "lesson_recall": (sum(bool(result.lessons) for result in holding), len(holding), 1),
        "lesson_or_candidate_recall": (sum(bool(r.lessons or r.candidates) for r in holding), len(holding), 1),
        "candidates_per_100_turns": (sum(result.candidates for result in results), len(results), 100),
    }
    figures = {name: round(scale * part / whole, 4) if whole else None for name, (part, whole, scale) in shares.items()}
    intervals = {
        name: [round(scale * end, 4) for end in wilson(part, whole)]
        for name, (part, whole, scale) in shares.items()
        if 0 < whole >= part
    }
    return {"turns_with_a_lesson": len(holding), "lessons_shown": shown} | figures, intervals


def _share_with_lessons(results: list[Result]) -> float | None:
    return share(sum(bool(result.lessons) for result in results), len(results)) if results else None


def _miss(result: Result) -> dict[str, str]:
    example = result.example.redacted()
    expected, got = result.cell
    return {"id": example.id, "user": example.user, "expected": expected, "got": got, "error": result.error}


def score(results: list[Result]) -> dict[str, Any]:
    cells = [result.cell for result in results if result.example.is_scored]
    chance = random.Random(0)
    resampled = [_rates(Counter(chance.choices(cells, k=len(cells)))) for _ in range(1000)]
    intervals = {name: sorted(rates[name] for rates in resampled)[25::949] for name in resampled[0]}
    categories = [
        (str(r.example.category), str(r.verdict.category))
        for r in results
        if r.verdict and r.verdict.category and r.example.category and r.example.label != "OK"
    ]
    seconds = sorted(result.seconds for result in results)
    lasting = [r for r in results if r.example.label != "OK" and r.example.holds_a_lesson]
    ordinary = [r for r in results if r.example.label == "OK" and not r.example.holds_a_lesson]
    lessons, lesson_intervals = _lesson_figures(results)
    return {
        **_rates(Counter(cells)),
        **lessons,
        "category_accuracy": share(sum(want == got for want, got in categories), len(categories)),
        "intervals": intervals | lesson_intervals,
        "examples": len(results),
        "errors": sum(result.verdict is None for result in results),
        "confusion": {
            want: {got: cells.count((want, got)) for got in ("CORRECTION", "OK", "ERROR")}
            for want in ("CORRECTION", "OK")
        },
        "category_confusion": {
            want: dict(Counter(got for wanted, got in categories if wanted == want))
            for want in sorted(dict(categories))
        },
        "lessons_from_lasting": _share_with_lessons(lasting),
        "lessons_from_ok": _share_with_lessons(ordinary),
        # Scripts read these two. No turn is screened out.
        "screen_passes": 1.0,
        "screen_spares": 0.0,
        "latency_ms": {
            "median": round(1000 * statistics.median(seconds), 1),
            "p95": round(1000 * seconds[int(0.95 * len(seconds))], 1),
        },
        "tokens": round(sum(result.tokens for result in results)),
        "cost": round(sum(result.cost for result in results), 6),
        "misses": [_miss(r) for r in results if r.cell[0] != r.cell[1] and (r.example.is_scored or r.error)],
    }
