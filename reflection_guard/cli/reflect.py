"""The command `reflect`, which prints the block."""

from pathlib import Path
from typing import Annotated

import typer

from reflection_guard.cli.session import Json, Project, emit, project_named, say, session, warn
from reflection_guard.errors import StoreUnavailable

app = typer.Typer()


@app.command()
def reflect(
    project: Project = None,
    everything: Annotated[bool, typer.Option("--all", help="As a session's first turn gets it.")] = False,
    as_json: Json = False,
) -> None:
    """Print the block, as a session in this folder would get it."""
    from reflection_guard.learning.lessons.choosing import Choice, Shown
    from reflection_guard.learning.lessons.scope import rehome
    from reflection_guard.learning.lessons.showable import ShowableLessons
    from reflection_guard.store import mirror, snapshot

    store = session.store
    folder = store.projects.same_folder(project_named(project) or str(Path.cwd()))
    try:
        rehome(store)
        lessons = store.showable() if everything else mirror.leading(store)
    except StoreUnavailable as error:
        warn(f"{error} This is the last known block.")
        lessons = snapshot.last(store.workspace).lessons
    choice = Choice(ShowableLessons(lessons), folder, store.now(), store.decay, session.settings.lesson_tokens)
    shown = choice.first_turn() if everything else Shown(choice.top(), [])
    if not shown.ids and any(lesson.project for lesson in lessons):
        warn("Some lessons hold in one project only. `lessons` lists them, and `reflect --project` shows their block.")
    if as_json:
        emit({"context": shown.block, "lessons": [*shown.top, *shown.others]})
    elif shown.ids:
        say(shown.block)
