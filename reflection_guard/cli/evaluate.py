"""eval."""

from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer

from reflection_guard.cli.learn import with_judge
from reflection_guard.cli.session import Json, emit, progress, say, session, table
from reflection_guard.errors import GuardError
from reflection_guard.text.clean import one_line

app = typer.Typer()
Scores = dict[str, dict[str, Any]]


@app.command("eval")
def evaluate(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="By default, the shipped set.")] = None,
    judge: Annotated[
        list[str] | None, typer.Option(help="gemini, openai, host or local. Repeat it to compare.")
    ] = None,
    prompt: Annotated[
        list[Path] | None, typer.Option(help="A classifier prompt for a model. Repeat it to compare.")
    ] = None,
    gates: Annotated[bool, typer.Option("--gates", help="Score the gates that corrections end in.")] = False,
    strategy: Annotated[
        list[str] | None, typer.Option(help="Score gates that your model builds this way. Repeat it to compare.")
    ] = None,
    pairs: Annotated[bool, typer.Option("--pairs", help="Score the matching of lessons.")] = False,
    min_f1: Annotated[float | None, typer.Option(min=0, help="Fail below this F1.")] = None,
    concurrency: Annotated[int, typer.Option(min=1, max=64, help="Most model calls at once.")] = 4,
    as_json: Json = False,
) -> None:
    """Score a judge, the gates or the matching on labelled examples."""
    names = [name for given in judge or [""] for name in given.split(",")]
    if (gates or strategy or pairs) and (min_f1 is not None or prompt):
        raise GuardError("--min-f1 and --prompt are for scoring a judge.")
    if gates or strategy:
        scores = _gates(file, names[0], strategy or [])
    else:
        scores = _pairs(file) if pairs else _judges(file, names, prompt or [], concurrency)
    runs: list[dict[str, Any]] = [{"judge": name} | score for name, score in scores.items()]
    emit(runs[0] | ({"runs": runs} if len(runs) > 1 else {})) if as_json else _print(scores)
    if failed := [miss["error"] for run in runs for miss in run["misses"] if miss.get("error")]:
        raise GuardError(f"{len(failed)} calls to the model failed. The first: {failed[0]}")
    if low := [run for run in runs if min_f1 is not None and run["f1"] < min_f1]:
        raise GuardError(f"The F1 of {low[0]['judge']} is {low[0]['f1']:.3f}, below --min-f1 {min_f1}.")


def _judges(file: Path | None, names: list[str], prompts: list[Path], at_once: int) -> Scores:
    import asyncio

    from reflection_guard import shipped_files
    from reflection_guard.evaluation import judges as judging
    from reflection_guard.evaluation.labelled import read_labelled
    from reflection_guard.text.files import read_text

    examples, scores = (read_labelled(judging.Labelled, file or shipped_files.shipped("eval/eval-dataset.jsonl")), {})
    override = session.unprepared_workspace.classifier_prompt
    for models in map(session.models_named, map(with_judge, names)):
        model = next((model.name for model in models.expected()), None)
        label = model or ("cues" if models.settings.judge == "cues" else "local")
        systems = {f"{label} {path}": read_text(path) for path in prompts if model}
        for name, system in (systems or {label: shipped_files.prompt("classifier", override)}).items():
            with progress(name, len(examples)) as advance:
                ticks = map(advance, count(1))
                scores[name] = judging.score(
                    asyncio.run(judging.run(examples, models, system, at_once, ticks.__next__))
                )
    return scores


def _gates(file: Path | None, judge: str, strategies: list[str]) -> Scores:
    import asyncio

    from reflection_guard.evaluation import gates as gating
    from reflection_guard.evaluation.labelled import read_labelled
    from reflection_guard.llm.models import Models
    from reflection_guard.reasoning.strategies import STRATEGIES
    from reflection_guard.shipped_files import shipped

    cases, settings, scores = (
        read_labelled(gating.GateCase, file or shipped("eval/gates-held-out.jsonl")),
        with_judge(judge),
        {},
    )
    if unknown := [name for name in strategies if name not in STRATEGIES]:
        raise GuardError(f"There is no strategy {unknown[0]!r}. Choose from: {', '.join(STRATEGIES)}.")
    if strategies and not Models(settings).providers:
        raise GuardError("Strategies are a model's ways to build. Set GEMINI_API_KEY or openai_base_url.")
    setups = {name: {"builder": "model", "strategy": name} for name in strategies} or {
        "compiler": {"builder": "compiler"}
    }
    for name, setup in setups.items():
        with progress(name, len(cases)) as advance:
            scores[name] = asyncio.run(
                gating.score_gates(cases, settings.model_copy(update=setup), map(advance, count(1)).__next__)
            )
    return scores


def _pairs(file: Path | None) -> Scores:
    from reflection_guard.evaluation import gates as gating
    from reflection_guard.evaluation.labelled import read_labelled
    from reflection_guard.shipped_files import shipped

    return {"matching": gating.score_pairs(read_labelled(gating.Pair, file or shipped("eval/pairs-held-out.jsonl")))}


def _print(scores: Scores) -> None:
    def cell(score: dict[str, Any], key: str) -> str:
        value, interval = score[key], score.get("intervals", {}).get(key)
        if isinstance(value, dict):
            return ", ".join(f"{name} {number}" for name, number in value.items())
        shown = "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
        return shown + (f" ({interval[0]:.2f} to {interval[1]:.2f})" if interval else "")

    keys = [
        key
        for key in next(iter(scores.values()))
        if key not in ("intervals", "confusion", "category_confusion", "misses") and not key.startswith("screen")
    ]
    table(("", *scores), ((key.replace("_", " "), *(cell(score, key) for score in scores.values())) for key in keys))
    for name, score in scores.items():
        if "confusion" in score:
            say()
            table(
                (f"{name}: labelled / judged", "CORRECTION", "OK", "ERROR"),
                ((want, *got.values()) for want, got in score["confusion"].items()),
            )
        say(f"\nMisses of {name}: {len(score['misses'])}")
        for miss in score["misses"]:
            say(f"  {miss.get('id', '')} {miss['got']}: {one_line(miss['user'], 110)}")
