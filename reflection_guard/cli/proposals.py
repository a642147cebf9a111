"""This is the command proposals, with its subcommands."""

from typing import TYPE_CHECKING, Annotated

import typer

from reflection_guard.cli.session import Id, Json, Project, answer, emit, project_named, say, session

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
