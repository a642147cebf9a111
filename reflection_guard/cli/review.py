"""This is the command `review`, with its subcommands."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from reflection_guard.cli.session import Json, answer, confirm, emit, say, session, table, warn
from reflection_guard.errors import GuardError
from reflection_guard.text.clean import counted
from reflection_guard.text.dates import minute

if TYPE_CHECKING:
    from reflection_guard.records import Finding, Review
    from reflection_guard.review.runs import Decision

app = typer.Typer()
group = typer.Typer()
app.add_typer(group, name="review")
Which = Annotated[str | None, typer.Argument(metavar="[ID]", help="By default, the latest.")]
In = Annotated[str | None, typer.Option("--review", help="By default, the latest.")]
Numbers = Annotated[list[int], typer.Argument(metavar="NUMBER...")]
_TYPED: "dict[str, Decision]" = {"a": "accepted", "r": "rejected", "d": "deferred"}
_TYPED |= {"accept": "accepted", "reject": "rejected", "defer": "deferred"}


def _finding(finding: "Finding") -> str:
    lines = [f"{finding.number}. {finding.kind} [{finding.outcome or finding.decision}]: {finding.summary}"]
    lines += [f"     {line}" for line in finding.evidence] + [f"   If accepted: {finding.impact}"]
    if finding.question:
        lines.append(f"   Question: {finding.question} {finding.answer or ' / '.join(finding.choices)}")
    return "\n".join(lines)


def _show(as_json: bool, review: "Review", *, briefly: bool = False) -> None:
    lines = [
        f"{f.number}. {f.outcome or f.decision}: {f.summary}" if briefly else "\n" + _finding(f)
        for f in review.findings
    ]
    head = f"{review.id} ({review.state}): {counted(len(review.findings), 'finding')}"
    answer(as_json, review.model_dump(mode="json", exclude={"snapshot"}), "\n".join([head, *lines]))


def _start() -> "Review":
    from reflection_guard.review import runs

    return runs.start(session.caught_up(), session.who)


@group.callback(invoke_without_command=True)
def interactive(context: typer.Context, as_json: Json = False) -> None:
    """Audit what was learnt, changing nothing. In a terminal, go through the findings one by one."""
    if context.invoked_subcommand:
        return
    from reflection_guard.review import runs

    review = runs.half_done(session.store) or _start()
    if as_json or not sys.stdin.isatty() or not review.findings:
        return _show(as_json, review)
    for finding in review.findings:
        while review.findings[finding.number - 1].decision == "open":
            say("\n" + _finding(finding))
            choices = "Your answer, or (r)eject, (d)efer" if finding.question else "(a)ccept, (r)eject or (d)efer"
            typed = typer.prompt(choices, default="d")
            decision = _TYPED.get(typed.lower())
            words = None if decision else typed
            try:
                review = runs.decide(session.store, review.id, finding.number, decision or "accepted", words)
            except GuardError as error:
                warn(str(error))
    accepted = sum(finding.decision == "accepted" for finding in review.findings)
    if not accepted or confirm(f"Apply {counted(accepted, 'change')}? `review undo` takes them back.", default=True):
        apply(review.id)


@group.command()
def start(as_json: Json = False) -> None:
    """Run the audit and save its findings."""
    _show(as_json, _start())


@group.command()
def status(key: Which = None, as_json: Json = False) -> None:
    """Show a review, with each finding's evidence and impact."""
    from reflection_guard.review import runs

    _show(as_json, runs.current(session.store, key))


@group.command()
def history(as_json: Json = False) -> None:
    """List the reviews."""
    reviews = session.store.reviews.all()
    if as_json:
        return emit([review.model_dump(mode="json", exclude={"snapshot"}) for review in reviews])
    rows = ((review.id, minute(review.time), review.state, len(review.findings)) for review in reviews)
    table(("ID", "When", "State", "Findings"), rows, "No reviews yet.")


def _decide(numbers: list[int], key: str | None, decision: "Decision", as_json: bool, text: str | None = None) -> None:
    from reflection_guard.review import runs

    with session.store.transaction():
        reviews = [runs.decide(session.store, key, number, decision, text) for number in numbers]
    _show(as_json, reviews[-1], briefly=True)


@group.command()
def accept(numbers: Numbers, key: In = None, as_json: Json = False) -> None:
    """Accept findings. Nothing changes until `review apply`."""
    _decide(numbers, key, "accepted", as_json)


@group.command()
def reject(numbers: Numbers, key: In = None, as_json: Json = False) -> None:
    """Reject findings. They are not raised again."""
    _decide(numbers, key, "rejected", as_json)


@group.command()
def defer(numbers: Numbers, key: In = None, as_json: Json = False) -> None:
    """Leave findings for the next review."""
    _decide(numbers, key, "deferred", as_json)


@group.command("answer")
def answer_question(number: int, text: str, key: In = None, as_json: Json = False) -> None:
    """Answer a finding's question."""
    _decide([number], key, "accepted", as_json, text)


@group.command()
def apply(key: Which = None, as_json: Json = False) -> None:
    """Carry out the accepted findings, all or none."""
    from reflection_guard.review import runs

    with session.changing() as store:
        _show(as_json, runs.apply(store, key, session.who), briefly=True)


@group.command()
def undo(key: Which = None, as_json: Json = False) -> None:
    """Take back what a review changed."""
    from reflection_guard.review import runs

    with session.changing() as store:
        _show(as_json, runs.undo(store, key, session.who), briefly=True)


def _close(key: str | None, how: Literal["cancelled", "archived", "discarded"], as_json: bool) -> None:
    from reflection_guard.review import runs

    review = runs.close(session.store, key, how, session.who)
    answer(as_json, {"id": review.id, "state": how}, f"{review.id} is {how}.")


@group.command()
def cancel(key: Which = None, as_json: Json = False) -> None:
    """End an open review without applying it."""
    _close(key, "cancelled", as_json)


@group.command()
def archive(key: Which = None, as_json: Json = False) -> None:
    """Put a finished review away. It can't be undone after this."""
    _close(key, "archived", as_json)


@group.command()
def discard(key: Which = None, as_json: Json = False) -> None:
    """Delete a review from the history."""
    _close(key, "discarded", as_json)
