"""This is the bare command, with the verbs `approve`, `reject`, `undo`, `change` and `wrong`."""

from typing import TYPE_CHECKING, Annotated

import typer

from reflection_guard.cli.session import Id, Json, Why, answer, say, session
from reflection_guard.cli.vetting import triaged
from reflection_guard.errors import GuardError

if TYPE_CHECKING:
    from reflection_guard.review.deciding import Decided

app = typer.Typer()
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
    if any(key.lstrip("#")[:1] not in "LBRQlbrq" for key in ",".join(keys).split(",")):
        session.settle_consent(session.settings, agent=True)  # before the daemon can start the build
    failures = []
    with session.changing() as store:
        decided = deciding.decide(store, "watch" if shadow else "approve", keys, session.who)
        done = []
        for one in decided:
            if not isinstance(one.record, Proposal):
                done.append(one)
                continue
            try:
                done.append(_built(one.record.id))
            except GuardError as error:
                failures.append(f"{one.record.id}: {error}" if len(decided) > 1 else str(error))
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
