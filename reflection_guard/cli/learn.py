"""These commands put conversations to a judge, or keep them from it: `learn`, `classify`, `eval`, `pause`, `resume`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from reflection_guard.cli.inbox import offer
from reflection_guard.cli.session import (
    Json,
    Judge,
    Project,
    Spend,
    answer,
    confirm,
    emit,
    progress,
    project_named,
    say,
    session,
    table,
    warn,
    with_judge,
)
from reflection_guard.errors import GuardError
from reflection_guard.text.clean import counted, one_line

if TYPE_CHECKING:
    from reflection_guard.learning.history.importer import LearnRun
    from reflection_guard.records import Lesson, Proposal

app = typer.Typer()
Everywhere = Annotated[bool, typer.Option("--everywhere", help="In all projects, and outside any.")]

_LISTED = 20
app = typer.Typer()


def _agrees(run: "LearnRun", yes: bool) -> bool:
    """A model judges history only if the owner says so."""
    estimate = run.needs_consent()
    if estimate is None:
        return True
    model = run.importer.learner.models.expected()[0]
    name = f"{model.source}'s own model, on your account there" if model.name == "host" else model.source
    turns = counted(estimate.turns, "exchange") if estimate.turns else "its exchanges"
    if estimate.turns:
        tokens = max(1000, round(estimate.tokens, -3))
        warn(f"Judging {turns} takes {counted(estimate.calls, 'call')} and about {tokens:,} tokens.")
        warn("Each gate that is then proposed takes up to four more calls.")
    if yes or confirm(f"Send {turns} to {name}?"):
        return True
    if run.importer.rejudge:
        raise GuardError(f"Nothing was sent or changed. With --yes, {turns} would go to {name}.")
    warn(f"Using the local judge, which costs nothing. With --yes, {turns} would go to {name}.")
    return False


def _what_to_name() -> str:
    from reflection_guard import hosts

    logs = [str(path) for path in hosts.logs()]
    if logs:
        command = shlex.join(["reflection-guard", "learn", *logs])
        return f"name a file or folder. For your assistants' history on this machine, run `{command}`."
    return "name a file or folder of conversations. No assistant's history was found on this machine."


@app.command()
def learn(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE]...", help="Exchange files, transcripts, exports, or folders of them."),
    ] = None,
    judge: Judge = None,
    project: Annotated[str | None, typer.Option(help="Take all of it as this project's.")] = None,
    rejudge: Annotated[
        bool, typer.Option("--rejudge", help="Let a model go over what the local judge made, and any FILE again.")
    ] = False,
    yes: Spend = False,
    as_json: Json = False,
) -> None:
    """Run conversations through the whole pipeline. What was learnt before is passed over."""
    import asyncio

    from reflection_guard.learning.history.importer import LearnRun
    from reflection_guard.learning.lessons.vetting import to_vet

    if not (paths or rejudge):
        raise typer.BadParameter(_what_to_name(), param_hint="FILE")
    store = session.store
    settings = with_judge(judge)
    models = session.models_for_history(settings, store)
    live = session.models(settings)
    run = LearnRun(paths or [], store, models, live, project_named(project), rejudge=rejudge)
    if not _agrees(run, yes):
        run = LearnRun(paths or [], store, models.none(), live, project_named(project), rejudge=False)
    began = store.now()
    with session.changing(), progress("Learning", len(run.sources.files)) as advance:
        raised = asyncio.run(run.go(advance))
    _report(run, store.lessons_changed_after(began), raised, as_json)
    if not as_json and run.importer.tally.judged:
        offer(to_vet(store))
    if run.sources.problems:
        raise GuardError("\n".join([*run.sources.problems[:50], "Those were left out; the rest was learnt."]))


def _report(run: "LearnRun", changed: "list[Lesson]", raised: "list[Proposal]", as_json: bool) -> None:
    from reflection_guard.learning.lessons.vetting import news_of, offer_to_widen

    tally = run.importer.tally
    sources = run.sources
    by_state = {state: [one for one in changed if one.state == state] for state in ("active", "candidate", "withdrawn")}
    known = f" ({tally.known:,} of them seen before)" if tally.known else ""
    lines = [
        f"Read {counted(tally.exchanges, 'exchange')}{known} and found {counted(tally.corrections, 'correction')}."
    ]
    sources.skipped.update({"exchanges in paused projects": tally.paused} if tally.paused else {})
    lines += [f"Skipped {what}: {count:,}" for what, count in sources.skipped.items()]
    lines += [f"Lesson {lesson.id} ({lesson.count}x): {lesson.text}" for lesson in by_state["active"][:_LISTED]]
    lines += ["`reflection-guard lessons` lists the other lessons."] * (len(by_state["active"]) > _LISTED)
    lines += [line for lesson in by_state["active"][:_LISTED] for line in offer_to_widen(session.store, lesson)]
    news = (news_of(session.store, lesson, "reflection-guard lessons") for lesson in changed)
    lines += [one.text for one in news if one and one.is_a_loss]
    lines += [f"Withdrew {counted(len(by_state['withdrawn']), 'lesson')}."] * run.importer.rejudge
    lines += [f"Proposal {p.id}: {p.lesson} ({session.store.lessons.need(p.lesson_id or '').count}x)" for p in raised]
    lines += ["`reflection-guard proposals` shows what each would stop."] * bool(raised)
    facts = {name: getattr(tally, name) for name in ("exchanges", "known", "corrections")}
    names = {"lessons": "active", "candidates": "candidate", "withdrawn": "withdrawn"}
    facts |= {name: [lesson.id for lesson in by_state[state]] for name, state in names.items()}
    facts |= {"skipped": sources.skipped, "problems": sources.problems, "proposals": [p.id for p in raised]}
    answer(as_json, facts, "\n".join(lines))
    if tally.model_failures:
        warn(
            f"The model failed on {counted(tally.model_failures, 'exchange')}, so the local judge stood in. "
            f"{tally.model_trouble} The same command asks about those again."
        )


@app.command()
def classify(file: Annotated[Path, typer.Argument(metavar="FILE")], judge: Judge = None, as_json: Json = False) -> None:
    """Judge the exchanges in a file, and store nothing."""
    import asyncio

    from reflection_guard.hosts.conversation import Reading
    from reflection_guard.learning.history import reader
    from reflection_guard.learning.judges import batches

    reading = Reading(0)
    models = session.models_named(with_judge(judge))
    system = batches.classifier_prompt(session.unprepared_workspace)

    async def run() -> None:
        async for exchange, verdict, failure in batches.classify(reader.read(file, reading), models, system):
            if failure:
                warn(f"The local judge stood in: {failure}")
            found = {"lesson": verdict.lessons, "candidate": verdict.candidates}
            lines = [f"{verdict.category or verdict.label:17} {verdict.confidence:.2f}  {one_line(exchange.user, 90)}"]
            lines += [f"    {kind}: {text}" for kind, texts in found.items() for text in texts]
            facts = verdict.model_dump(mode="json", exclude={"teachings", "unquoted"})
            for kind, texts in found.items():
                facts |= {kind: next(iter(texts), None), f"{kind}s": texts}
            answer(as_json, facts, "\n".join(lines))

    asyncio.run(run())
    if reading.problems:
        raise GuardError("\n".join(f"{file}: {problem}" for problem in reading.problems[:50]))


@app.command()
def pause(project: Project = None, everywhere: Everywhere = False, as_json: Json = False) -> None:
    """Learn nothing in this project, and send none of it to a model. Its gates and lessons still hold."""
    place = "" if everywhere else session.project(project)
    with session.changing() as store:
        store.set_paused(place, session.who, paused=True)
    text = (
        f"Paused {f'in {place}' if place else 'everywhere'}: nothing is learnt or sent to a model. "
        "Gates and lessons still hold. `reflection-guard resume` ends the pause."
    )
    answer(as_json, {"paused": store.paused()}, text)


@app.command()
def resume(project: Project = None, everywhere: Everywhere = False, as_json: Json = False) -> None:
    """Learn in this project again."""
    place = "" if everywhere else session.project(project)
    with session.changing() as store:
        ended = store.resume(place, session.who)
    lines = [f"Learning again {f'in {scope}' if scope else 'everywhere'}." for scope in ended]
    answer(as_json, {"paused": store.paused()}, "\n".join(lines) or "It was not paused here.")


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
    emit(runs[0] | ({"runs": runs} if len(runs) > 1 else {})) if as_json else _print_scores(scores)
    if failed := [miss["error"] for run in runs for miss in run["misses"] if miss.get("error")]:
        raise GuardError(f"{len(failed)} calls to the model failed. The first: {failed[0]}")
    if low := [run for run in runs if min_f1 is not None and run["f1"] < min_f1]:
        raise GuardError(f"The F1 of {low[0]['judge']} is {low[0]['f1']:.3f}, below --min-f1 {min_f1}.")


def _print_scores(scores: dict[str, dict[str, Any]]) -> None:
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
