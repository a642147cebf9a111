"""learn, classify, pause and resume."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reflection_guard.cli.inbox import offer
from reflection_guard.cli.session import (
    Json,
    Project,
    answer,
    confirm,
    progress,
    project_named,
    session,
    warn,
)
from reflection_guard.errors import GuardError
from reflection_guard.text.clean import counted, one_line

if TYPE_CHECKING:
    from reflection_guard.learning.history.importer import LearnRun
    from reflection_guard.records import Lesson, Proposal
    from reflection_guard.settings import Settings

app = typer.Typer()
Judge = Annotated[str | None, typer.Option(help="A provider's name, host or local. By default, as the settings say.")]
Everywhere = Annotated[bool, typer.Option("--everywhere", help="In all projects, and outside any.")]

_LISTED = 20


def with_judge(judge: str | None) -> "Settings":
    from reflection_guard.settings import known_judge

    try:
        return session.settings.model_copy(update={"judge": known_judge(judge)} if judge else {})
    except ValueError as error:
        raise GuardError(f"{str(error)[0].upper()}{str(error)[1:]}.") from error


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
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Spend on a model without asking.")] = False,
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
    from reflection_guard.learning.lessons.news import news_of, offer_to_widen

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
