"""This is the command `replay`, and the parts of it that `adopt` and `install` show too."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from reflection_guard.cli.learn import Judge, with_judge
from reflection_guard.cli.session import Json, confirm, emit, progress, say, session, warn
from reflection_guard.errors import GuardError
from reflection_guard.text.clean import counted, one_line

if TYPE_CHECKING:
    from reflection_guard.learning.history.importer import Estimate
    from reflection_guard.learning.history.replay import Break, BrokenRule, Replay
    from reflection_guard.llm.models import Models

app = typer.Typer()
TURNS = 100
Turns = Annotated[int, typer.Option(min=0, help="How many of the latest turns to read.")]
GET_A_MODEL = "`reflection-guard install` says how to get one."
_QUOTES = 3


@app.command()
def replay(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="What `learn` reads. By default, this project's past sessions."),
    ] = None,
    turns: Turns = TURNS,
    judge: Judge = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Spend on a model without asking.")] = False,
    as_json: Json = False,
) -> None:
    """Hold past turns to today's lessons and gates, and rank the rules by how often they were broken."""
    from reflection_guard.learning.history.replay import Replay
    from reflection_guard.learning.history.turns import History

    settings = with_judge(judge)
    store = session.store
    history = History.given(store, settings, paths or [], session.project())
    run = Replay(store, settings, history, turns)
    with progress("Reading", len(history.sources.files)) as advance:
        if not paths:
            run.read(history.is_here, advance)
        if not (run.sessions or any(history.left_out.values())):
            run.read(run.where_rules_hold(), advance)
    trouble = offer_the_critic(run, session.models_for_history(settings, store), yes=yes)
    with session.changing():
        ranking = run.mark_adopted(session.who)
    for note in history.notes():
        warn(note)
    if as_json:
        emit([_facts(rule, one) for rule in ranking for one in rule.breaks])
    else:
        _report(run, ranking)
    unread = history.sources.problems[:50]
    problems = [*unread, "Those were left out; the rest was replayed."] if unread else []
    if trouble or problems:
        raise GuardError("\n".join(filter(None, [trouble, *problems])))


def recipient(models: "Models") -> str:
    """Name the one model that gets the history."""
    from reflection_guard import hosts
    from reflection_guard.llm import providers

    model = models.expected()[0]
    if model.name != "host":
        return providers.named(model.name).terms(models.settings).partition(". ")[0]
    host = hosts.find(model.source)
    return f"{host.title if host else 'your host'}'s own model, on your account there"


def in_words(cost: "Estimate") -> str:
    return f"{counted(cost.calls, 'request')} and {max(1000, round(cost.tokens, -3)):,} tokens"


def offer_the_critic(run: "Replay", models: "Models", *, yes: bool) -> str:
    """Say what reading the turns costs, and have them read if the owner agrees. Return what went wrong, if anything."""
    cost = run.cost()
    if not cost.calls:
        return ""
    turns = counted(cost.turns, "past turn")
    if not models.expected():
        warn(
            f"No model is set up, so {turns} can be held only to the gates. A rule that has no gate, or whose gate "
            f"asks the critic, is not checked. {GET_A_MODEL}"
        )
        return ""
    warn(
        f"Holding {turns} to your rules takes about {in_words(cost)}. Your rules and requests, and the assistant's "
        f"commands, changed lines and replies go to {recipient(models)}, with secrets redacted."
        + " For a gate that asks the critic, so does what tools returned."
        * run.has_calls_for_the_critic
    )
    if yes or confirm("Send them?"):
        return ask_the_critic(run, models)
    warn("No turn was sent, so a rule that has no gate is not checked. With --yes, they would be.")
    return ""


def ask_the_critic(run: "Replay", models: "Models") -> str:
    with progress("Replaying", run.cost().calls) as advance:
        trouble = run.ask(models.expected()[0], advance)
    unread = counted(run.cost().turns, "turn")
    return trouble and f"The critic did not read {unread}: {trouble} `reflection-guard replay` goes on from here."


def _facts(rule: "BrokenRule", one: "Break") -> dict[str, Any]:
    from reflection_guard.text.dates import iso

    return one._asdict() | {"time": iso(one.time), "rule": rule.text}


def how_often(times: int, sessions: int) -> str:
    return f"broken {counted(times, 'time')} in {counted(sessions, 'session')}"


def quoted(one: "Break") -> str:
    from reflection_guard.text.dates import iso

    place = f", in {one_line(one.place, 60)}" if one.place else ""
    return f"{iso(one.time)[:10]}{place}: {one_line(one.quote, 100)}"


def _report(run: "Replay", ranking: "list[BrokenRule]") -> None:
    if not run.turns:
        return say("Found no past turn in which a lesson or gate of yours holds. `replay PATH` reads other history.")
    unread = run.cost().turns
    but = f" The critic has not read {unread} of them." if unread else ""
    say(f"Replayed {counted(run.turns, 'turn')}, and found {counted(len(ranking), 'broken rule')}.{but}")
    for rank, rule in enumerate(ranking, 1):
        say(f"\n{rank}. {rule.text}")
        say(f"   {rule.lesson.id if rule.lesson else rule.breaks[0].by}, {how_often(rule.times, rule.sessions)}")
        for one in rule.breaks[:_QUOTES]:
            say(f"   {quoted(one)}")
