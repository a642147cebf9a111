"""The commands `adopt` and `replay` hold past sessions to the owner's rules. `install` shows parts of them too."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from reflection_guard.cli import inbox
from reflection_guard.cli.session import Json, Judge, Spend, confirm, emit, progress, say, session, warn, with_judge
from reflection_guard.errors import GuardError
from reflection_guard.text.clean import counted, one_line
from reflection_guard.text.dates import iso

if TYPE_CHECKING:
    from reflection_guard.learning.adoption.run import Adopted, Adoption
    from reflection_guard.learning.history.importer import Estimate
    from reflection_guard.learning.history.replay import Break, BrokenRule, Replay
    from reflection_guard.llm.models import Models
    from reflection_guard.records import Proposal

app = typer.Typer()
_HARD_TO_UNDO = 30  # rules that are triaged for that reason in one run
TURNS = 100
Turns = Annotated[int, typer.Option(min=0, help="How many of the latest turns to read.")]
_QUOTES = 3


@app.command()
def adopt(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help="By default, this project's and your own.")
    ] = None,
    history: Annotated[
        list[Path] | None, typer.Option(help="Transcripts to replay, or a folder of them. By default, the hosts' own.")
    ] = None,
    project: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="The project's folder. By default, this one.")
    ] = None,
    turns: Turns = TURNS,
    judge: Judge = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Spend on a model without asking. Approves nothing.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Take in rule files such as CLAUDE.md, show which rules were broken, and offer gates for them."""
    from reflection_guard.learning.adoption.run import Adoption
    from reflection_guard.learning.history.replay import Replay
    from reflection_guard.learning.history.turns import History
    from reflection_guard.llm.models import Models

    settings = with_judge(judge)
    store = session.store
    run = Adoption(store, settings, project or Path.cwd(), files or [])
    if run.finder.failures and not run.finder.files:
        raise GuardError("\n".join(run.finder.failures))
    past = History.given(store, settings, history or [], run.project)
    is_paused = store.is_paused(run.project)
    models = Models(with_judge("local")) if is_paused else session.models_for_history(settings, store)
    if models.expected() and not _may_read_the_files(run, models, yes=yes):
        models = models.none()
    pick_rules(run, models)
    replay = Replay(store, settings, past, turns if models.expected() else 0, run.drafts())
    if run.adopted and (replay.has_gates or models.expected()):
        with progress("Reading", len(past.sources.files)) as advance:
            replay.read(past.is_here, advance, gates_over_all=True)
    trouble = offer_the_critic(replay, models, yes=yes)
    with session.changing():
        broken = {rule.lesson.id: rule for rule in replay.mark_adopted(session.who) if rule.lesson}
    plan_gates(run, models, replay)
    for note in filter(None, [*run.notes, *past.sources.problems[:50], *past.notes(), trouble]):
        warn(note)
    adopted = sorted(map(_as_it_is_now, run.adopted), key=lambda one: (-one.lesson.broken, one.proposal is None))
    if as_json:
        emit([_facts_of_a_rule(one, broken.get(one.lesson.id)) for one in adopted])
    else:
        cases = {one.lesson.id: _case(run, one, replay, broken.get(one.lesson.id)) for one in adopted}
        _report_the_rules(run, adopted, cases, replay)
        waiting = [one.proposal for one in adopted if one.proposal and one.proposal.state == "pending"]
        waiting += [p for one in run.deleted for p in store.proposals.where(lesson_id=one.id, state="pending")]
        offer_gates([(proposal, cases.get(proposal.lesson_id or "", [])) for proposal in waiting])
    if run.finder.failures:
        raise GuardError("\n".join([*run.finder.failures, "The other files were adopted."]))


def _may_read_the_files(run: "Adoption", models: "Models", *, yes: bool) -> bool:
    """A host's model runs on the owner's account there, so they are asked first."""
    count = len(run.to_ask(models.expected()))
    what = f"{counted(count, 'sentence')} of your rule files" if count else "your rule files"
    what += f" to {models.expected()[0].source}"
    if models.providers or yes or not run.finder.files:
        return True
    if confirm(f"Send {what}, to tell rules from descriptions and to plan gates?"):
        return True
    warn(f"Taking only the plain rules, which costs nothing. With --yes, {what} would be sent.")
    return False


def pick_rules(run: "Adoption", models: "Models") -> None:
    """Take the rules in as lessons. With no model, those are the plain ones."""
    if ready := models.ready():
        with progress("Finding rules", len(run.to_ask(ready))) as advance:
            run.ask(ready, advance)
    with session.changing():
        run.record(session.who)


def plan_gates(run: "Adoption", models: "Models", replay: "Replay", most: int = _HARD_TO_UNDO) -> None:
    """Have the model plan gates for the most broken rules, and for the `most` gravest of the others."""
    import asyncio

    from reflection_guard.learning.adoption.drafting import triage_rules

    if not models.ready():
        return
    try:
        with session.changing() as store, progress("Planning gates", 1) as advance:
            left = asyncio.run(triage_rules(store, models, run.contexts(), replay.calls(), most, advance))
    except GuardError as error:
        run.notes.append(f"No gates were planned with the model: {error} `adopt` tries again when you next run it.")
    else:
        if left:
            run.notes.append(f"No gate is planned yet for {counted(len(left), 'rule')}. `adopt` goes on from here.")


def _as_it_is_now(one: "Adopted") -> "Adopted":
    store = session.store
    raised = [p for p in store.proposals.where(lesson_id=one.lesson.id, kind="create") if p.state != "closed"]
    return replace(one, lesson=store.lessons.get(one.lesson.id) or one.lesson, proposal=next(reversed(raised), None))


def _facts_of_a_rule(one: "Adopted", broken: "BrokenRule | None") -> dict[str, Any]:
    lesson = one.lesson
    return {
        "rule": lesson.text,
        "file": str(one.rule.statement.file.path),
        "line": one.rule.statement.line,
        "lesson": lesson.id,
        "proposal": one.proposal and one.proposal.id,
        "broken": lesson.broken,
        "sessions": lesson.broken_in,
        "latest": {"time": iso(broken.breaks[0].time), "call": broken.breaks[0].quote} if broken else None,
        "project": lesson.project,
        "loaded_by": sorted(one.rule.statement.file.loaded_by),
    }


def _short(run: "Adoption", path: Path) -> Path:
    return path.relative_to(run.root) if path.is_relative_to(run.root) else path


def _case(run: "Adoption", one: "Adopted", replay: "Replay", broken: "BrokenRule | None") -> list[str]:
    lesson = one.lesson
    statement = one.rule.statement
    if lesson.broken:
        count = how_often(lesson.broken, max(1, lesson.broken_in))
    elif not replay.sessions:
        count = "no past session to check"
    else:
        count = "no break found" if one.rule.draft or replay.was_held_to(lesson) else "not checked on past sessions"
    latest = [f"  latest, {quoted(broken.breaks[0])}"] if broken else []
    return [f"  {_short(run, statement.file.path)}:{statement.line}, {count}", *latest]


def _report_the_rules(run: "Adoption", adopted: "list[Adopted]", cases: dict[str, list[str]], replay: "Replay") -> None:
    if not (run.finder.files or run.deleted):
        return say(f"Found no rule file, such as CLAUDE.md or AGENTS.md, in {run.root}. `adopt FILE` takes any other.")
    checked = [one for one in adopted if one.rule.draft or one.proposal]
    listed = [one for one in adopted if one.lesson.broken or one.rule.draft or one.proposal]
    say(
        f"Found {counted(len(adopted), 'rule')} in {counted(len(run.finder.files), 'file')} "
        f"({sum(one.is_new for one in adopted)} new). A gate can check {len(checked)}."
        + f" Replayed {counted(replay.sessions, 'session')}."
        * bool(listed or replay.sessions)
    )
    for one in listed:
        proposal = one.proposal
        state = "" if not proposal or proposal.state == "pending" else f" ({proposal.state})"
        say("\n".join([f"{(proposal or one.lesson).id}{state}: {one.lesson.text}", *cases[one.lesson.id]]))
    for lesson in run.deleted:
        say(f"No longer in its file: {lesson.id}: {lesson.text}")
    if len(adopted) > len(listed):
        say("`reflection-guard lessons` lists the other rules. The assistant is reminded of one once it is broken.")
    if len(adopted) > len(checked) and not replay.turns:
        say("With a model, `reflection-guard replay` counts how often the rules with no gate were broken.")
    for file in run.finder.files.values():
        if not file.loaded_by and any(one.is_new and one.rule.statement.file is file for one in adopted):
            say(f"No host loads {_short(run, file.path)} by itself. `lessons keep ID` has a rule shown from now on.")


def offer_gates(waiting: "list[tuple[Proposal, list[str]]]") -> None:
    """Go through the proposals, a key each. Each comes with lines on how its rule was broken."""
    from reflection_guard.proposals.summary import summary

    if not waiting:
        return
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        for proposal in (one for one, _ in waiting if one.kind == "retire"):
            say(f"{proposal.id}: {proposal.plan}")
        return say("Nothing changes until you approve: `reflection-guard proposals`, then `approve ID`.")
    with inbox.key_presses("a", "w", "r", "s") as next_key:
        say("\nPress a to approve a proposal, w to only watch its gate, r to reject it, s to skip it, or q to stop.")
        for proposal, case in waiting:
            say("\n".join(["", summary(proposal), *case]))
            key = next_key()
            if not key:
                break
            _decide(proposal, key)


def _decide(proposal: "Proposal", key: str) -> None:
    try:
        if key == "s" or (key == "w" and proposal.kind == "retire"):
            say("Skipped.")
        elif key == "r":
            inbox.reject([proposal.id])
        else:
            inbox.approve([proposal.id], shadow=key == "w")
    except GuardError as error:
        warn(str(error))


@app.command()
def replay(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="What `learn` reads. By default, this project's past sessions."),
    ] = None,
    turns: Turns = TURNS,
    judge: Judge = None,
    yes: Spend = False,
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
        emit([one._asdict() | {"time": iso(one.time), "rule": rule.text} for rule in ranking for one in rule.breaks])
    else:
        _report_the_ranking(run, ranking)
    problems = history.sources.problems[:50] if run.sessions else history.sources.problems[:1]
    if problems:
        problems.append("Those were left out; the rest was replayed." if run.sessions else "Nothing was replayed.")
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
            f"asks the critic, is not checked. `reflection-guard install` says how to get one."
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


def how_often(times: int, sessions: int) -> str:
    return f"broken {counted(times, 'time')} in {counted(sessions, 'session')}"


def quoted(one: "Break") -> str:
    place = f", in {one_line(one.place, 60)}" if one.place else ""
    return f"{iso(one.time)[:10]}{place}: {one_line(one.quote, 100)}"


def _report_the_ranking(run: "Replay", ranking: "list[BrokenRule]") -> None:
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
