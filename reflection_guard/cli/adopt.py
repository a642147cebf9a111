"""The command `adopt`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from reflection_guard.cli.learn import Judge, with_judge
from reflection_guard.cli.session import Json, confirm, emit, progress, say, session, warn
from reflection_guard.cli.vetting import key_presses
from reflection_guard.errors import GuardError
from reflection_guard.text.clean import counted, one_line

if TYPE_CHECKING:
    from reflection_guard.learning.adoption.ledger import Adopted
    from reflection_guard.learning.adoption.run import Adoption
    from reflection_guard.llm.models import Models
    from reflection_guard.records import Lesson, Proposal
    from reflection_guard.settings import Settings

app = typer.Typer()
_CONTEXT = 4000  # characters of its file on either side of a rule, which triage is shown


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
    judge: Judge = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Spend on a model without asking. Approves nothing.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Take in rule files such as CLAUDE.md, show which rules were broken, and offer gates for them."""
    from reflection_guard.learning.adoption.run import Adoption

    settings = with_judge(judge)
    run = Adoption(session.store, settings, project or Path.cwd(), files or [], history or [])
    if run.finder.failures and not run.finder.files:
        raise GuardError("\n".join(run.finder.failures))
    models = _ask_a_model(run, settings, yes)
    with session.changing() as store, progress("Replaying", len(run.history.files)) as advance:
        adopted, deleted = run.go(session.who, advance)
    if models:
        _plan_more_gates(run, models, adopted)
    for note in run.notes:
        warn(note)
    retirements = [p for one in deleted for p in store.proposals.where(lesson_id=one.id, state="pending")]
    if as_json:
        emit([_facts(one) for one in adopted])
    else:
        _report(run, adopted, deleted)
        waiting = [
            (one.proposal, _case(run, one)) for one in adopted if one.proposal and one.proposal.state == "pending"
        ]
        _offer([*waiting, *((one, []) for one in retirements)])
    if run.finder.failures:
        raise GuardError("\n".join([*run.finder.failures, "The other files were adopted."]))


def _ask_a_model(run: "Adoption", settings: "Settings", yes: bool) -> "Models | None":
    """Return the models, if they may read the files. A host's runs on the owner's account, so they are asked first."""
    if session.store.is_paused(run.project):
        return None
    models = session.models_for_history(settings, session.store)
    agreed = bool(models.providers or yes)

    def agrees(count: int) -> bool:
        nonlocal agreed
        what = f"{counted(count, 'sentence')} of your rule files to {models.expected()[0].source}"
        agreed = agreed or bool(confirm(f"Send {what}, to tell rules from descriptions and to plan gates?"))
        if not agreed:
            warn(f"Taking only the plain rules, which costs nothing. With --yes, {what} would be sent.")
        return agreed

    if ready := models.ready():
        run.ask(ready, agrees)
    return models if ready and agreed else None


def _plan_more_gates(run: "Adoption", models: "Models", adopted: "list[Adopted]") -> None:
    """Have the model plan gates for rules that the compiler has none for."""
    import asyncio

    from reflection_guard.proposals.adopted import triage_rules
    from reflection_guard.text.files import read_text

    waiting = {one.lesson.id: one for one in adopted if not (one.rule.draft or one.proposal)}
    try:
        contexts = {}
        for key, one in waiting.items():
            lines = read_text(one.rule.statement.file.path).splitlines(keepends=True)
            middle = len("".join(lines[: one.rule.statement.line]))
            contexts[key] = "".join(lines)[max(0, middle - _CONTEXT) : middle + _CONTEXT]
        with session.changing() as store:
            for proposal in asyncio.run(triage_rules(store, models, contexts)):
                waiting[proposal.lesson_id or ""].proposal = proposal
    except GuardError as error:
        run.notes.append(f"No gates were planned with the model: {error} `adopt` tries again when you next run it.")


def _facts(one: "Adopted") -> dict[str, Any]:
    from reflection_guard.text.dates import iso

    lesson = one.lesson
    breaks = one.rule.breaks
    return {
        "rule": lesson.text,
        "file": str(one.rule.statement.file.path),
        "line": one.rule.statement.line,
        "lesson": lesson.id,
        "proposal": one.proposal and one.proposal.id,
        "broken": lesson.broken,
        "sessions": lesson.broken_in,
        "latest": {"time": iso(breaks.latest[0]), "call": breaks.latest[1]} if breaks.cases else None,
        "project": lesson.project,
        "loaded_by": sorted(one.rule.statement.file.loaded_by),
    }


def _short(run: "Adoption", path: Path) -> Path:
    return path.relative_to(run.root) if path.is_relative_to(run.root) else path


def _case(run: "Adoption", one: "Adopted") -> list[str]:
    from reflection_guard.text.dates import iso

    lesson = one.lesson
    statement = one.rule.statement
    breaks = one.rule.breaks
    how_often = f"broken {counted(lesson.broken, 'time')} in {counted(lesson.broken_in, 'session')}"
    unbroken = "no break found" if run.sessions else "no past session to check"
    if not one.rule.draft:
        unbroken = "planned by a model, and not tried on past sessions"
    lines = [f"  {_short(run, statement.file.path)}:{statement.line}, {how_often if lesson.broken else unbroken}"]
    if breaks.cases:
        lines.append(f"  latest, {iso(breaks.latest[0])[:10]}: {one_line(breaks.latest[1], 100)}")
    return lines


def _report(run: "Adoption", adopted: "list[Adopted]", deleted: "list[Lesson]") -> None:
    if not (run.finder.files or deleted):
        return say(f"Found no rule file, such as CLAUDE.md or AGENTS.md, in {run.root}. `adopt FILE` takes any other.")
    checked = [one for one in adopted if one.rule.draft or one.proposal]
    say(
        f"Found {counted(len(adopted), 'rule')} in {counted(len(run.finder.files), 'file')} "
        f"({sum(one.is_new for one in adopted)} new). A gate can check {len(checked)}."
        + f" Replayed {counted(run.sessions, 'session')}."
        * bool(checked)
    )
    for one in checked:
        proposal = one.proposal
        state = "" if not proposal or proposal.state == "pending" else f" ({proposal.state})"
        say("\n".join([f"{(proposal or one.lesson).id}{state}: {one.lesson.text}", *_case(run, one)]))
    for lesson in deleted:
        say(f"No longer in its file: {lesson.id}: {lesson.text}")
    if len(adopted) > len(checked):
        say("`reflection-guard lessons` lists the other rules. The assistant is reminded of one once you correct it.")
    for file in run.finder.files.values():
        if not file.loaded_by and any(one.is_new and one.rule.statement.file is file for one in adopted):
            say(f"No host loads {_short(run, file.path)} by itself. `lessons keep ID` has a rule shown from now on.")


def _offer(waiting: "list[tuple[Proposal, list[str]]]") -> None:
    from reflection_guard.proposals.summary import summary

    if not waiting:
        return
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        for proposal in (one for one, _ in waiting if one.kind == "retire"):
            say(f"{proposal.id}: {proposal.plan}")
        return say("Nothing changes until you approve: `reflection-guard proposals`, then `approve ID`.")
    with key_presses() as next_key:
        say("\nPress a to approve a proposal, w to only watch its gate, r to reject it, s to skip it, or q to stop.")
        for proposal, case in waiting:
            say("\n".join(["", summary(proposal), *case]))
            while (key := next_key()) not in ("a", "w", "r", "s", "q", ""):
                pass
            if key in ("q", ""):
                break
            _decide(proposal, key)


def _decide(proposal: "Proposal", key: str) -> None:
    from reflection_guard.cli import proposals

    try:
        if key == "s" or (key == "w" and proposal.kind == "retire"):
            say("Skipped.")
        elif key == "r":
            proposals.reject(proposal.id)
        else:
            proposals.approve(proposal.id, shadow=key == "w")
    except GuardError as error:
        warn(str(error))
