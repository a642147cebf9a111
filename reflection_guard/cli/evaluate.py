"""This is the command `eval`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from reflection_guard.cli.learn import with_judge
from reflection_guard.cli.session import Json, emit, progress, say, session, table
from reflection_guard.errors import GuardError
from reflection_guard.text.clean import one_line

app = typer.Typer()


@app.command("eval")
def evaluate(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Labelled examples, or the name of a shipped set.")
    ] = None,
    judge: Annotated[
        list[str] | None, typer.Option(help="A provider's name, host or local. Repeat it to compare.")
    ] = None,
    prompt: Annotated[
        list[Path] | None, typer.Option(help="A classifier prompt for a model. Repeat it to compare.")
    ] = None,
    gates: Annotated[bool, typer.Option("--gates", help="Score the gates that corrections end in.")] = False,
    strategy: Annotated[
        list[str] | None, typer.Option(help="Score gates that your model builds this way. Repeat it to compare.")
    ] = None,
    pairs: Annotated[bool, typer.Option("--pairs", help="Score the matching of lessons.")] = False,
    critic: Annotated[bool, typer.Option("--critic", help="Score a model as the critic of whole turns.")] = False,
    min_f1: Annotated[float | None, typer.Option(min=0, help="Fail below this F1.")] = None,
    concurrency: Annotated[int, typer.Option(min=1, max=64, help="Most model calls at once.")] = 4,
    as_json: Json = False,
) -> None:
    """Score a judge, the critic, the gates or the matching on labelled examples."""
    from reflection_guard.evaluation import critic as critics
    from reflection_guard.evaluation import gates as builders
    from reflection_guard.evaluation import judges

    names = [name for given in judge or [""] for name in given.split(",")]
    if (gates or strategy or pairs) and (min_f1 is not None or prompt):
        raise GuardError("--min-f1 and --prompt are for scoring a judge.")
    if critic and (gates or strategy or pairs or prompt):
        raise GuardError("--critic goes with none of --gates, --strategy, --pairs and --prompt.")
    if strategy:
        session.settle_consent(with_judge(names[0]))
    if gates or strategy:
        scores = builders.compare(file, with_judge(names[0]), strategy or [], progress)
    elif critic:
        scores = critics.compare(file, map(session.models_named, map(with_judge, names)), concurrency, progress)
    elif pairs:
        scores = {"matching": builders.score_pairs(file)}
    else:
        models = map(session.models_named, map(with_judge, names))
        override = session.unprepared_workspace.classifier_prompt
        scores = judges.compare(file, models, prompt or [], override, concurrency, progress)
    runs: list[dict[str, Any]] = [{"judge": name} | score for name, score in scores.items()]
    emit(runs[0] | ({"runs": runs} if len(runs) > 1 else {})) if as_json else _print(scores)
    if failed := [miss["error"] for run in runs for miss in run["misses"] if miss.get("error")]:
        raise GuardError(f"{len(failed)} calls to the model failed. The first: {failed[0]}")
    if low := [run for run in runs if min_f1 is not None and run["f1"] < min_f1]:
        raise GuardError(f"The F1 of {low[0]['judge']} is {low[0]['f1']:.3f}, below --min-f1 {min_f1}.")


def _print(scores: dict[str, dict[str, Any]]) -> None:
    def cell(score: dict[str, Any], key: str) -> str:
        value = score[key]
        interval = score.get("intervals", {}).get(key)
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
