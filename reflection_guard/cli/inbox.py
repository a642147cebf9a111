"""These commands show and decide what waits: the bare command, its verbs, `proposals`, and vetting by key."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, cast

import typer

from reflection_guard.cli.session import Id, Json, Project, Why, answer, emit, project_named, say, session
from reflection_guard.errors import GuardError
from reflection_guard.text.clean import one_line

if TYPE_CHECKING:
    from reflection_guard.records import Lesson, Proposal
    from reflection_guard.review.deciding import Decided

app = typer.Typer()
group = typer.Typer()
app.add_typer(group, name="proposals")
Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="Such as P1, L3, B2 or R1.2.")]
_COMMAND = "reflection-guard"


def show(as_json: bool) -> None:
    from reflection_guard.review import inbox

    items = inbox.waiting(session.caught_up())
    text = inbox.listed(items, _COMMAND, f"{_COMMAND} proposals")
    if not items:
        text += f" `{_COMMAND} status` says whether it is helping, and `{_COMMAND} --help` lists the commands."
    answer(as_json, items, text)


def _tell(as_json: bool, decided: "list[Decided]", more: list[str] | None = None) -> None:
    records = [one.record for one in decided]
    lines = [one.text for one in decided] + (more or [])
    answer(as_json, records[0] if len(records) == 1 else records, "\n".join(lines))


@app.command()
def approve(
    keys: Ids,
    shadow: Annotated[bool, typer.Option("--shadow", help="Watch first: the gate only records.")] = False,
    as_json: Json = False,
) -> None:
    """Say yes to things that wait. For a proposal, wait until its gate is built."""
    from reflection_guard.records import Lesson, Proposal
    from reflection_guard.review import deciding

    session.caught_up()
    if any(key.lstrip("#")[:1] not in "LBRQlbrq" for key in " ".join(keys).replace(",", " ").split()):
        session.settle_consent(session.settings, agent=True)  # before the daemon can start the build
    failures = []
    with session.changing() as store:
        decided = deciding.decide(store, "watch" if shadow else "approve", keys, session.who)
        done = []
        for one in decided:
            try:
                done.append(_built(one.record.id) if isinstance(one.record, Proposal) else one)
            except GuardError as error:
                failures.append(f"{cast(Proposal, one.record).id}: {error}" if len(decided) > 1 else str(error))
        lessons = [one.record for one in decided if isinstance(one.record, Lesson)]
        proposals = triaged(lessons) if lessons else []
    if done:
        _tell(as_json, done, proposals)
    if failures:
        raise GuardError("\n".join(failures))


def _built(key: str) -> "Decided":
    """The daemon builds it if there is one, since only it has a running host's model. Raise if no gate results."""
    import asyncio

    from reflection_guard.guarding import client
    from reflection_guard.proposals import builds
    from reflection_guard.review.deciding import Decided

    store = session.store
    models = session.models(to_build=True)

    async def wait() -> None:
        while store.proposals.need(key).state in builds.UNFINISHED:
            if client.nudge(store.workspace) or (await builds.carry_out(store, models, key)).state in builds.UNFINISHED:
                await asyncio.sleep(0.1)

    asyncio.run(wait())
    proposal = store.proposals.need(key)
    gate = store.gates.get(proposal.gate)
    if proposal.state != "built":
        raise GuardError(proposal.result)
    if proposal.kind != "retire" and gate and gate.mode == "off":
        raise GuardError(f"{proposal.id} was built, but its gate is off. `gates on {gate.id}` switches it on.")
    return Decided(proposal.result, proposal)


@app.command()
def reject(keys: Ids, why: Why = "", as_json: Json = False) -> None:
    """Say no to things that wait. A proposal's lesson stays."""
    from reflection_guard.review import deciding

    with session.changing() as store:
        decided = deciding.decide(store, "reject", keys, session.who, why)
    _tell(as_json, decided)


@app.command()
def undo(key: Id, as_json: Json = False) -> None:
    """Take back an approval."""
    from reflection_guard.review import deciding

    with session.changing() as store:
        decided = deciding.decide(store, "undo", [key], session.who)
    _tell(as_json, decided)


@app.command()
def change(
    key: Annotated[str, typer.Argument(metavar="ID", help="A part of a gate's name, or an id.")],
    words: Annotated[list[str], typer.Argument(metavar="WORDS", help='Such as "npm link is fine".')],
    as_json: Json = False,
) -> None:
    """Say how a gate should change. You get a proposal, with the real calls whose verdict it changes."""
    import asyncio

    from reflection_guard.records import Proposal
    from reflection_guard.review import deciding, inbox

    session.caught_up()
    with session.changing() as store:
        decided = asyncio.run(deciding.change(store, session.models(), key, " ".join(words), session.who))
    if isinstance(decided.record, Proposal) and not as_json:
        return say(inbox.in_full(inbox.find(store, decided.record.id), _COMMAND))
    _tell(as_json, [decided])


@app.command()
def wrong(
    key: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="A breach, or a gate for its last stop. By default, the last.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Mark the last stop or breach as wrong. After three, a gate is offered for narrowing and the critic rests."""
    from reflection_guard.review import deciding

    session.caught_up()
    with session.changing() as store:
        decided = deciding.wrong(store, key, session.who, _COMMAND)
    _tell(as_json, [decided])


def _show_proposal(as_json: bool, proposal: "Proposal") -> None:
    from reflection_guard.proposals.summary import summary

    answer(as_json, proposal, summary(proposal))


@group.callback(invoke_without_command=True)
def listing(
    context: typer.Context,
    everything: Annotated[bool, typer.Option("--all", help="The decided ones in full too.")] = False,
    as_json: Json = False,
) -> None:
    """List the proposals, or change one before you decide it."""
    if context.invoked_subcommand:
        return
    from reflection_guard.proposals.summary import summary

    proposals = session.store.proposals.all()
    if as_json:
        return emit(proposals)
    full = [p for p in proposals if everything or p.state in ("pending", "failed")]
    decided = "\n".join(f"{p.id} ({p.state}): {p.lesson}" for p in proposals if p not in full)
    say("\n\n".join(filter(None, [decided, *map(summary, full)])) or "No proposals yet.")


@group.command()
def edit(
    key: Id,
    stop: Annotated[
        list[str] | None, typer.Option(help="Replaces the examples to stop. Repeat it for several.")
    ] = None,
    allow: Annotated[list[str] | None, typer.Option(help="Replaces the examples to allow.")] = None,
    as_json: Json = False,
) -> None:
    """Change the examples that the gate will be held to."""
    from reflection_guard.proposals import decisions
    from reflection_guard.proposals.summary import from_lines

    with session.changing() as store:
        old = store.proposals.need(key)
        stops = from_lines("\n".join(stop)) if stop else old.stop
        allows = from_lines("\n".join(allow)) if allow else old.allow
        _show_proposal(as_json, decisions.edit_examples(store, key, stops, allows, session.who))


@group.command()
def scope(key: Id, project: Project = None, as_json: Json = False) -> None:
    """Make it hold in one project, or with no --project, everywhere."""
    from reflection_guard.proposals import decisions

    with session.changing() as store:
        _show_proposal(as_json, decisions.rescope(store, key, project_named(project), session.who))


@contextmanager
def key_presses(*choices: str) -> Iterator[Callable[[], str]]:
    """Yield a function that waits for one of these keys, and gives "" for q or the end of the input.

    The terminal's mode is set once, since each change drops what was typed ahead.
    """
    import termios
    import tty

    terminal = sys.stdin.fileno()

    def next_key() -> str:
        while True:
            key = os.read(terminal, 1).decode("ascii", "replace").lower()
            if key in (*choices, "q", "\x04", ""):
                return key if key in choices else ""

    before = termios.tcgetattr(terminal)
    tty.setcbreak(terminal, termios.TCSANOW)
    try:
        yield next_key
    finally:
        termios.tcsetattr(terminal, termios.TCSADRAIN, before)


def offer(lessons: "list[Lesson]") -> None:
    from reflection_guard.learning.lessons import vetting

    if not lessons:
        return
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        say("These may be lessons. `reflection-guard lessons keep ID` and `lessons drop ID` decide:")
        for lesson in lessons:
            say(f"  {lesson.id}: {lesson.text}")
        return
    say("\nThese may be lessons. Press k to keep one, d to drop it, s to skip it, or q to stop.")
    kept = []
    with session.changing() as store, key_presses("k", "d", "s") as next_key:
        for lesson in lessons:
            if store.lessons.need(lesson.id).state != lesson.state:
                continue  # the answer about its rival has settled it
            say(f"\n{lesson.id} ({lesson.project or 'everywhere'}): {lesson.text}")
            if lesson.challenged:
                say(f'  It is your own lesson, but you have since said: "{lesson.challenged}"')
            for correction in () if lesson.challenged else store.evidence(lesson.id, 1):
                say(f'  You said: "{one_line(correction.user, 240)}"')
            key = next_key()
            if not key:
                break
            if key == "k":
                kept.append(vetting.keep(store, lesson.id, session.who))
            elif key == "d":
                vetting.drop(store, lesson.id, session.who)
            say({"k": "  Kept.", "d": "  Dropped."}.get(key, "  Skipped."))
    with session.changing():  # the terminal is as usual again, since triage may ask a question
        for line in triaged(kept):
            say(line)


def triaged(lessons: "list[Lesson]") -> list[str]:
    """Look for their gates at once, and name the proposals."""
    import asyncio

    from reflection_guard.proposals.triage import triage

    async def each() -> list[str]:
        store = session.store
        models = session.models()
        waiting = [one for one in (store.lessons.need(lesson.id) for lesson in lessons) if one.state == "active"]
        raised = [await triage(store, models, one) for one in waiting if one.count > one.triaged_at_count]
        return [f"Proposal {p.id}: {p.plan} `reflection-guard approve {p.id}` builds it." for p in raised if p]

    return asyncio.run(each())
