"""These are the commands proposals, approve, reject, undo and change."""

from typing import TYPE_CHECKING, Annotated

import typer

from reflection_guard.cli.session import Id, Json, Project, Why, answer, emit, project_named, say, session

if TYPE_CHECKING:
    from reflection_guard.records import Proposal

app = typer.Typer()
group = typer.Typer()
app.add_typer(group, name="proposals")


def _show(as_json: bool, proposal: "Proposal") -> None:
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
        _show(as_json, decisions.edit_examples(store, key, stops, allows, session.who))


@group.command()
def scope(key: Id, project: Project = None, as_json: Json = False) -> None:
    """Make it hold in one project, or with no --project, everywhere."""
    from reflection_guard.proposals import decisions

    with session.changing() as store:
        _show(as_json, decisions.rescope(store, key, project_named(project), session.who))


@app.command()
def approve(
    key: Id,
    shadow: Annotated[bool, typer.Option("--shadow", help="Watch first: the gate only records.")] = False,
    as_json: Json = False,
) -> None:
    """Approve a proposal, and wait for its gate."""
    import asyncio

    from reflection_guard.guarding.approving import approve_and_wait

    models = session.models(to_build=True)
    with session.changing() as store:
        proposal = asyncio.run(approve_and_wait(store, models, key, session.who, shadow=shadow))
    answer(as_json, proposal, proposal.result)


@app.command()
def reject(key: Id, why: Why = "", as_json: Json = False) -> None:
    """Reject a proposal. Its lesson stays as a reminder."""
    from reflection_guard.proposals import decisions

    with session.changing() as store:
        proposal = decisions.reject(store, key, session.who, why)
    answer(as_json, proposal, f"{proposal.id} is rejected. Its lesson stays as a reminder.")


@app.command()
def undo(key: Id, as_json: Json = False) -> None:
    """Take back an approval."""
    from reflection_guard.proposals import decisions

    with session.changing() as store:
        proposal = decisions.undo(store, key, session.who)
    answer(as_json, proposal, proposal.result)


@app.command()
def change(
    key: Annotated[str, typer.Argument(metavar="ID", help="A part of a gate's name, or its lesson or proposal.")],
    words: Annotated[list[str], typer.Argument(metavar="WORDS", help='Such as "npm link is fine".')],
    as_json: Json = False,
) -> None:
    """Say how a gate should change. You get a proposal, with the real calls whose verdict it changes."""
    import asyncio

    from reflection_guard.proposals import changing
    from reflection_guard.proposals.summary import summary

    session.caught_up()
    with session.changing() as store:
        proposal = asyncio.run(changing.change(store, session.models(), key, " ".join(words), session.who))
    answer(as_json, proposal, f"{summary(proposal)}\n`reflection-guard approve {proposal.id}` builds it.")
