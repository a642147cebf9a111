"""This module scores how well a judge tells corrections."""

import asyncio
import random
import statistics
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from reflection_guard.errors import GuardError
from reflection_guard.evaluation import Counting, Progress, Scores, Tick, read_labelled, share, ticks, wilson
from reflection_guard.learning.judges.batches import BATCH, Batch, takes_batches
from reflection_guard.learning.judges.local import LocalJudge
from reflection_guard.llm.model import Model
from reflection_guard.llm.models import Models
from reflection_guard.records import Exchange, Label, MaybeCategory, Verdict, in_lower_case
from reflection_guard.shipped_files import prompt
from reflection_guard.text.files import read_text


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
    seconds: float = 0.0
    tokens: float = 0.0
    cost: float = 0.0

    @property
    def cell(self) -> tuple[str, str]:
        return self.example.label, self.verdict.label if self.verdict else "ERROR"

    @property
    def lessons(self) -> int:
        return len(self.verdict.lessons) if self.verdict else 0

    @property
    def candidates(self) -> int:
        return len(self.verdict.candidates) if self.verdict else 0


def compare(
    file: Path | None, each: Iterable[Models], prompts: list[Path], override: Path, at_once: int, progress: Progress
) -> Scores:
    """Score the first of each set of models with each prompt, and fall back to no other judge."""
    examples = read_labelled(Labelled, file, "eval-dataset")
    scores = {}
    for models in each:
        model = next(iter(models.expected()), None)
        if model:
            systems = {f"{model.name} {path}": read_text(path) for path in prompts}
            for name, system in (systems or {model.name: prompt("classifier", override)}).items():
                with ticks(progress, name, len(examples)) as tick:
                    scores[name] = _score(asyncio.run(_by_model(examples, model, system, at_once, tick)))
        elif models.settings.judge == "host":
            raise GuardError("No host lends its model now. Run `install claude-code --lend`, or start the host.")
        else:
            with ticks(progress, "local", len(examples)) as tick:
                scores["local"] = _score(list(_by_local_judge(examples, tick)))
    return scores


def _by_local_judge(examples: list[Labelled], tick: Tick) -> Iterator[Result]:
    local = LocalJudge()
    local.judge(Exchange(user="Loading is not part of the latency."))
    for example in examples:
        exchange = example.redacted()
        started = time.perf_counter()
        verdict = local.judge(exchange)
        yield Result(example, verdict, seconds=time.perf_counter() - started)
        tick(1)


async def _by_model(examples: list[Labelled], model: Model, system: str, at_once: int, tick: Tick) -> list[Result]:
    """A batch's time and cost are shared out among its examples."""
    limit = asyncio.Semaphore(at_once)

    async def judge(batch: list[Labelled]) -> list[Result]:
        exchanges = [example.redacted() for example in batch]
        counting = Counting(model)
        async with limit:
            started = time.perf_counter()
            verdicts = await Batch(counting, system).judge(exchanges)
            spent = [amount / len(batch) for amount in (time.perf_counter() - started, counting.tokens, counting.cost)]
        tick(len(batch))
        return [
            Result(example, one, "", *spent) if isinstance(one, Verdict) else Result(example, None, str(one), *spent)
            for example, one in zip(batch, verdicts, strict=True)
        ]

    size = BATCH if takes_batches(system) else 1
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


def _score(results: list[Result]) -> dict[str, Any]:
    cells = [result.cell for result in results if result.example.is_scored]
    chance = random.Random(0)
    resampled = [_rates(Counter(chance.choices(cells, k=len(cells)))) for _ in range(1000)]
    ranked = {name: sorted(rates[name] for rates in resampled) for name in resampled[0]}
    intervals = {name: [rates[25], rates[974]] for name, rates in ranked.items()}  # the middle 95%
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
