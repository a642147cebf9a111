"""learn, classify and reflect."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reflection_guard.cli.session import Json, Project, answer, emit, progress, project_named, say, session, warn
from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.text.clean import counted, one_line

if TYPE_CHECKING:
    from reflection_guard.records import Exchange
    from reflection_guard.settings import Settings

app = typer.Typer()
Judge = Annotated[str | None, typer.Option(help="gemini, openai, local or cues. By default, as the settings say.")]

_FEW_PROPOSALS = 5
_MANY_TURNS = 1000  # an exchange file with more is treated as history


def with_judge(judge: str | None) -> "Settings":
    if judge and judge.lower() not in ("auto", "gemini", "openai", "host", "local", "cues"):
        raise GuardError(f"There is no judge {judge!r}. Choose from: gemini, openai, local, cues.")
    return session.settings.model_copy(update={"judge": judge.lower()} if judge else {})


class Sources:
    """The exchanges of some files and folders, and what was left out of them."""

    def __init__(self, paths: list[Path]) -> None:
        from reflection_guard.history.reader import files_in

        self.files = list(files_in(paths))
        self.skipped, self.problems, self.formats = Counter[str](), list[str](), set[str]()

    def read(self, on_progress: Callable[[float], None] = lambda done: None) -> Iterator["Exchange"]:
        from reflection_guard.history import reader
        from reflection_guard.history.conversation import Reading
        from reflection_guard.settings import skips

        for number, (file, named) in enumerate(self.files):
            reading = Reading(session.store.now())
            for exchange in reader.read(file, reading, lambda name: skips(session.settings, name)):
                self.formats.add(reading.format)
                on_progress(number + reading.done)
                yield exchange
            self.skipped += reading.skipped
            if not reading.format and not named:
                self.skipped["files in no format that we read"] += 1
            elif not reading.format and not reading.problems and file.stat().st_size > 8:
                self.problems.append(f"{file}: no conversation in a format that we read")
            else:
                self.problems += [f"{file}: {problem}" for problem in reading.problems]

    @property
    def is_history(self) -> bool:
        from reflection_guard.history.reader import OURS

        return bool(self.formats - {OURS})


def _agreed(paths: list[Path], settings: "Settings", yes: bool) -> "Settings":
    """A model judges history only if the user says so."""
    from reflection_guard.llm.models import chosen

    model = next((name for name in chosen(settings) if name != "host"), None)
    if not model or yes or not all(path.is_file() or path.is_dir() for path in paths):
        return settings
    sources = Sources(paths)
    turns = (
        sum(session.store.inbox.state(exchange.id) != "done" for exchange in sources.read()) if not _is_broken() else 0
    )
    if not turns or not (sources.is_history or turns > _MANY_TURNS):
        return settings
    question = f"Send {counted(turns, 'exchange')} to {model}? Each is one call, of about 1,500 tokens."
    if sys.stdin.isatty() and typer.confirm(question, err=True):
        return settings
    warn(f"Using the local judge, which costs nothing. With --yes, {counted(turns, 'exchange')} would go to {model}.")
    return settings.model_copy(update={"judge": "local"})


def _is_broken() -> bool:
    try:
        session.store.inbox.state("")
    except StoreUnavailable:
        return True
    return False


@app.command()
def learn(
    paths: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Exchange files, transcripts, exports, or folders of them.")
    ],
    judge: Judge = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Spend on a model without asking.")] = False,
    as_json: Json = False,
) -> None:
    """Run conversations through the whole pipeline. What was learnt before is passed over."""
    import asyncio

    from reflection_guard import client
    from reflection_guard.history import importer
    from reflection_guard.learning.learner import Learner
    from reflection_guard.llm.models import Models
    from reflection_guard.records import Proposal

    sources, tally, store = Sources(paths), importer.Tally(), session.store
    settings = _agreed(paths, with_judge(judge), yes)
    session.wait_for_the_encoder(settings)
    learner = Learner(store, Models(settings, store))

    async def run() -> list[Proposal]:
        try:
            learner.drain()
            while not client.running(store.workspace) and await learner.work():
                pass
        except StoreUnavailable as error:
            tally.trouble = str(error)
        with progress("Learning", len(sources.files)) as advance:
            await importer.learn(learner, sources.read(advance), tally)
        if tally.trouble:
            raise GuardError(
                f"{tally.trouble}\n{counted(tally.queued, 'exchange')} went to the queue file, to be learnt "
                "when that is mended."
            )
        return await learner.triage_waiting(
            _FEW_PROPOSALS if sources.is_history or tally.exchanges > _MANY_TURNS else None
        )

    with session.changing(), store.workspace.lock("import", wait=True):
        raised = asyncio.run(run())
    known = f" ({tally.known:,} known already)" if tally.known else ""
    lines = [
        f"Read {counted(tally.exchanges, 'exchange')}{known} and found {counted(tally.corrections, 'correction')}."
    ]
    lines += [f"Skipped {what}: {count:,}" for what, count in sources.skipped.items()]
    lines += [f"Proposal {p.id}: {p.lesson} ({store.lessons.need(p.lesson_id or '').count}x)" for p in raised]
    lines += ["`reflection-guard proposals` shows what each would stop."] * bool(raised)
    counts = {name: getattr(tally, name) for name in ("exchanges", "known", "corrections")}
    answer(
        as_json,
        counts | {"skipped": sources.skipped, "problems": sources.problems, "proposals": [p.id for p in raised]},
        "\n".join(lines),
    )
    if tally.model_failures:
        cause = " ".join(store.recall_all("trouble ").values())
        warn(f"The model failed on {counted(tally.model_failures, 'exchange')}, so the local judge stood in. {cause}")
    if sources.problems:
        raise GuardError("\n".join([*sources.problems[:50], "Those were left out; the rest was learnt."]))


@app.command()
def classify(file: Annotated[Path, typer.Argument(metavar="FILE")], judge: Judge = None, as_json: Json = False) -> None:
    """Judge the exchanges in a file, and store nothing."""
    import asyncio
    from itertools import islice

    from reflection_guard.history import reader
    from reflection_guard.history.conversation import Reading
    from reflection_guard.judging.judges import Judges
    from reflection_guard.llm.models import Models
    from reflection_guard.shipped_files import prompt
    from reflection_guard.store.drain import redacted
    from reflection_guard.workspace import find_workspace

    settings, reading = with_judge(judge), Reading(0)
    session.wait_for_the_encoder(settings)
    override = find_workspace(session.named_workspace or settings.workspace).classifier_prompt
    judges, exchanges = (
        Judges(Models(settings), None, prompt("classifier", override)),
        map(redacted, reader.read(file, reading)),
    )

    async def run() -> None:
        while batch := list(islice(exchanges, 4)):
            for exchange, (verdict, failure) in zip(
                batch, await asyncio.gather(*map(judges.judge, batch)), strict=True
            ):
                if failure:
                    warn(f"The local judge stood in: {failure}")
                lessons = "".join(f"\n    lesson: {lesson}" for lesson in verdict.lessons)
                text = (
                    f"{verdict.category or verdict.label:17} {verdict.confidence:.2f}  "
                    f"{one_line(exchange.user, 90)}{lessons}"
                )
                answer(as_json, verdict.model_dump(mode="json") | {"lesson": verdict.lesson}, text)

    asyncio.run(run())
    if reading.problems:
        raise GuardError("\n".join(f"{file}: {problem}" for problem in reading.problems[:50]))


@app.command()
def reflect(project: Project = None, as_json: Json = False) -> None:
    """Print the block, as a session in this folder would get it."""
    from reflection_guard.lessons import hot_list
    from reflection_guard.store import mirror

    store, project = session.store, project_named(project) or str(Path.cwd())
    try:
        lessons = hot_list.top(store.hottest(), project, store.now() - store.decay)
        if not lessons and any(hot.project for hot in store.hottest()):
            warn(
                "Some lessons hold in one project only. `lessons` lists them, and `reflect --project` shows "
                "their block."
            )
    except StoreUnavailable as error:
        warn(f"{error} This is the last known block.")
        lessons = hot_list.top(mirror.last_snapshot(store).hot, project, store.now() - store.decay)
    if as_json:
        emit({"context": hot_list.block(lessons), "lessons": lessons})
    elif lessons:
        say(hot_list.block(lessons))
