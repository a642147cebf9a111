"""These are the commands `reflect`, `corrections`, `dismiss`, and `lessons` with its subcommands."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from reflection_guard.cli.inbox import offer, triaged
from reflection_guard.cli.session import (
    Id,
    Json,
    Project,
    Why,
    answer,
    confirm,
    emit,
    project_named,
    say,
    session,
    table,
    warn,
)
from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.text.clean import counted
from reflection_guard.text.dates import minute, parse_time

if TYPE_CHECKING:
    from types import ModuleType

    from reflection_guard.records import Lesson
    from reflection_guard.store.store import Store

app = typer.Typer()
group = typer.Typer()
app.add_typer(group, name="lessons")
Text = Annotated[str, typer.Argument(metavar="TEXT")]
Ids = Annotated[list[str], typer.Argument(metavar="ID...")]
Other = Annotated[str, typer.Argument(metavar="OTHER")]


@app.command()
def reflect(
    project: Project = None,
    everything: Annotated[bool, typer.Option("--all", help="As a session's first turn gets it.")] = False,
    as_json: Json = False,
) -> None:
    """Print the block, as a session in this folder would get it."""
    from reflection_guard.learning.lessons.choosing import Choice, ShowableLessons, Shown
    from reflection_guard.learning.lessons.scope import rehome
    from reflection_guard.store import copies, snapshot

    store = session.store
    folder = store.projects.same_folder(project_named(project) or str(Path.cwd()))
    try:
        rehome(store)
        lessons = store.showable() if everything else copies.leading(store)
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


@app.command()
def corrections(as_json: Json = False) -> None:
    """List the corrections."""
    found = list(session.store.counted_corrections())
    rows = ((c.id, minute(c.time), c.category, ",".join(c.lessons) or "-", c.user) for c in found)
    emit(found) if as_json else table(("ID", "When", "Category", "Lesson", "You said"), rows, "No corrections yet.")


@app.command()
def dismiss(key: Id, why: Why = "", as_json: Json = False) -> None:
    """Say that a correction, or a whole lesson, was none. The like of it is not learnt again."""
    from reflection_guard.learning.lessons import editing

    with session.changing() as store:
        dismissed = editing.dismiss(store, key, session.who, why)
    answer(as_json, {"dismissed": [c.id for c in dismissed]}, f"Dismissed {counted(len(dismissed), 'correction')}.")


@group.callback(invoke_without_command=True)
def listing(context: typer.Context, as_json: Json = False) -> None:
    """List the lessons, or change one."""
    if context.invoked_subcommand:
        return
    from reflection_guard.learning.lessons import editing, vetting
    from reflection_guard.learning.lessons.scope import rehome
    from reflection_guard.review.story import Sending, described

    store = session.store
    rehome(store)
    editing.end_due(store)
    gates = store.gates.all()
    sending = Sending(store, session.settings)
    lessons = sorted(store.lessons.all(), key=lambda one: (one.state == "candidate", -one.count, -one.last_seen))
    shown = [described(store, one, gates) | sending.of(one.id, one.project, one.text) for one in lessons]
    if as_json:
        return emit(shown)
    rows = (_row(one) for one in shown if one["state"] != "candidate")
    table(("ID", "Count", "State", "Sent", "Tokens", "Scope", "Lesson"), rows, "No lessons yet.")
    if sending.projects:
        say()
        costs = ((one["project"] or "anywhere else", *list(one.values())[1:]) for one in sending.projects)
        table(("A session in", "Lessons", "Tokens on its first turn", "On each later turn"), costs)
    candidates = sum(one.state == "candidate" for one in lessons)
    if candidates:
        these = f"the {counted(candidates, 'candidate')} below"
        if candidates > 10:
            these = f"{candidates:,} candidates, of which the likeliest ten are below"
        say(f"\nThe assistant doesn't see {these}. `lessons vet` asks about each.")
        table(("ID", "Candidate"), ((one.id, one.text) for one in vetting.candidates(store, 10)))
    questions = (vetting.news_of(store, lesson, "lessons") for lesson in vetting.challenged(store))
    offers = [line for lesson in lessons if lesson.twin for line in vetting.offer_to_widen(store, lesson)]
    for line in (*(question.text for question in questions if question), *offers, *vetting.unvetted_notice(store)):
        say(line)


def _row(lesson: dict[str, Any]) -> tuple[object, ...]:
    state = lesson["state"] + (", pinned" if lesson["pinned"] else ", standing" * lesson["standing"])
    if lesson["ends"] and lesson["state"] != "ended":
        state += f", ends {minute(parse_time(lesson['ends']))}"
    sent = (lesson["sent"] or "no", lesson["tokens"] or "-")
    return lesson["id"], lesson["count"], state, *sent, lesson["project"] or "everywhere", lesson["text"]


def _change(as_json: bool, change: "Callable[[ModuleType, Store, str], Lesson]") -> None:
    from reflection_guard.learning.lessons import editing

    with session.changing() as store:
        lesson = change(editing, store, session.who)
        proposals = triaged([lesson])
    _show(as_json, [lesson], proposals, several=False)


def _show(as_json: bool, lessons: "list[Lesson]", proposals: list[str], *, several: bool) -> None:
    from reflection_guard.review.story import described

    store = session.store
    shown = [described(store, store.lessons.need(lesson.id), store.gates.all()) for lesson in lessons]
    lines = []
    for one in shown:
        lines.append("{id} ({state}, {count}x): {text}".format(**one))
        if one["ends"] and one["state"] not in ("ended", "withdrawn"):
            lines.append(f"It ends at {minute(parse_time(one['ends']))}.")
        if one["state"] == "withdrawn":
            holding = store.gates.where(lesson_id=one["id"], mode="enforce")
            lines += [f"Its gate still holds. `reflection-guard gates off {gate.id}` ends that." for gate in holding]
    answer(as_json, shown if several else shown[0], "\n".join([*lines, *proposals]))


@group.command()
def keep(keys: Ids, why: Why = "", as_json: Json = False) -> None:
    """Make candidates or lessons your own, or bring them back. They hold until you withdraw them."""
    from reflection_guard.learning.lessons import vetting

    with session.changing() as store:
        with store.transaction():
            kept = [vetting.keep(store, key, session.who, why) for key in keys]
        proposals = triaged(kept)
    _show(as_json, kept, proposals, several=True)


@group.command()
def drop(keys: Ids, why: Why = "", as_json: Json = False) -> None:
    """Withdraw candidates or lessons. One comes back only if you plainly teach it again."""
    from reflection_guard.learning.lessons import vetting

    with session.changing() as store, store.transaction():
        dropped = [vetting.drop(store, key, session.who, why) for key in keys]
    _show(as_json, dropped, [], several=True)


@group.command()
def vet(as_json: Json = False) -> None:
    """Go through the candidates, and the lessons that are in doubt, with a key each to keep or drop."""
    from reflection_guard.learning.lessons import vetting

    lessons = vetting.to_vet(session.store, -1)
    if as_json:
        return _show(as_json, lessons, [], several=True)
    offer(lessons) if lessons else say("There is nothing to keep or drop.")


@group.command()
def add(
    text: Text, category: str = "PROCESS_VIOLATION", project: Project = None, why: Why = "", as_json: Json = False
) -> None:
    """Add a lesson of your own. One that closes with "until 10 January" ends after that day."""
    from reflection_guard.records import Category, as_constant

    if as_constant(category) not in list(Category):
        raise GuardError(f"There is no category {category!r}. Choose from: {', '.join(Category)}.")
    kind = Category(str(as_constant(category)))
    _change(as_json, lambda editing, store, who: editing.add(store, text, kind, who, project_named(project), why))


@group.command()
def reword(key: Id, text: Text, why: Why = "", as_json: Json = False) -> None:
    """Change its wording. The old wording still counts toward it."""
    _change(as_json, lambda editing, store, who: editing.reword(store, key, text, who, why))


@group.command()
def promote(
    key: Id,
    file: Annotated[Path | None, typer.Option(help="The file to write into, instead of the project's own.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Write it without asking.")] = False,
    as_json: Json = False,
) -> None:
    """Write a lesson into a marked section of the project's rule file. It shows the change first."""
    from reflection_guard.hosts.installing import installed
    from reflection_guard.review import promoting

    if_none = next((name for host in installed() for name in host.rule_files.in_a_folder), "AGENTS.md")
    change = promoting.plan(session.store, key, Path.cwd(), file and file.expanduser(), if_none)
    facts = {"file": str(change.file), "diff": change.diff, "written": False}
    if not change.diff:
        return answer(as_json, facts, f"{change.file} has it already.")
    if not as_json:
        say(change.diff)
    if not (yes or (not as_json and confirm("Write it?"))):
        return answer(as_json, facts, "Nothing was written. --yes writes it without asking.")
    with session.changing() as store:
        promoting.carry_out(store, key, change, session.who)
    answer(as_json, facts | {"written": True}, f"Wrote it into {change.file}.")


@group.command()
def pin(key: Id, why: Why = "", as_json: Json = False) -> None:
    """Keep it from decaying."""
    _change(as_json, lambda editing, store, who: editing.pin(store, key, who, why))


@group.command()
def unpin(key: Id, why: Why = "", as_json: Json = False) -> None:
    """Let it decay again."""
    _change(as_json, lambda editing, store, who: editing.pin(store, key, who, why, pinned=False))


@group.command()
def scope(key: Id, project: Project = None, why: Why = "", as_json: Json = False) -> None:
    """Make it hold in one project, or with no --project, everywhere."""
    _change(as_json, lambda editing, store, who: editing.rescope(store, key, project_named(project), who, why))


@group.command()
def merge(key: Id, other: Other, why: Why = "", as_json: Json = False) -> None:
    """Merge OTHER into ID."""
    _change(as_json, lambda editing, store, who: editing.merge(store, key, other, who, why))


@group.command()
def split(
    key: Id,
    text: Text,
    corrections: Annotated[list[str] | None, typer.Argument()] = None,
    why: Why = "",
    as_json: Json = False,
) -> None:
    """Make TEXT a new lesson, which takes these corrections from ID."""
    _change(as_json, lambda editing, store, who: editing.split(store, key, text, corrections or [], who, why))


@group.command()
def supersede(key: Id, other: Other, why: Why = "", as_json: Json = False) -> None:
    """Let OTHER take its place."""
    _change(as_json, lambda editing, store, who: editing.retire(store, key, "superseded", who, why, other))


@group.command()
def contradict(
    key: Id,
    other: Annotated[str | None, typer.Argument(metavar="[OTHER]")] = None,
    why: Why = "",
    as_json: Json = False,
) -> None:
    """Mark it as contradicted, by OTHER if you name one."""
    _change(as_json, lambda editing, store, who: editing.retire(store, key, "contradicted", who, why, other))


@group.command()
def invalidate(key: Id, why: Why = "", as_json: Json = False) -> None:
    """Mark it as wrong. It is not learnt again."""
    _change(as_json, lambda editing, store, who: editing.retire(store, key, "invalidated", who, why))


@group.command()
def revalidate(key: Id, why: Why = "", as_json: Json = False) -> None:
    """Bring it back to the block."""
    _change(as_json, lambda editing, store, who: editing.revalidate(store, key, who, why))
