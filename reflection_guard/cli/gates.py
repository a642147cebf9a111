"""gates and check."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from reflection_guard.cli import sharing
from reflection_guard.cli.session import Json, Project, Why, answer, emit, project_named, say, session, table, warn
from reflection_guard.errors import GuardError
from reflection_guard.text.clean import counted

if TYPE_CHECKING:
    from reflection_guard.records import Mode

app, group = typer.Typer(), typer.Typer()
app.add_typer(group, name="gates")
Name = Annotated[str, typer.Argument(metavar="NAME")]


@group.callback(invoke_without_command=True)
def listing(context: typer.Context, as_json: Json = False) -> None:
    """List the gates, or manage them."""
    if context.invoked_subcommand:
        return
    from reflection_guard.gates.format import load_gate

    store, rows = session.caught_up(), list[dict[str, Any]]()
    for stored in store.gates.all():
        gate = load_gate(stored.source)
        more = {"action": gate.action, "message": gate.message, "firings": store.firings.count(gate=stored.id)}
        rows.append({"name": stored.id} | stored.model_dump(mode="json") | more)
    cells = (
        (r["name"], r["mode"], r["action"], r["firings"], r["project"] or "everywhere", r["message"]) for r in rows
    )
    emit(rows) if as_json else table(("Name", "Mode", "Action", "Fired", "Scope", "Message"), cells, "No gates yet.")


@group.command()
def add(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")], project: Project = None, as_json: Json = False
) -> None:
    """Add gates that you wrote. Each must pass its own examples; the file's stem is its name."""
    from reflection_guard.errors import StoreUnavailable
    from reflection_guard.proposals import decisions
    from reflection_guard.review.gate_scope import with_scope
    from reflection_guard.text.files import read_text

    added, problems = [], []
    with session.changing() as store, store.transaction():
        for file in files:
            try:
                source = with_scope(read_text(file), project_named(project)) if project else read_text(file)
                added.append(decisions.add_gate(store, file.stem, source, session.who))
            except StoreUnavailable:
                raise
            except GuardError as error:
                problems.append(f"{file}: {error}")
    if added or as_json:
        answer(as_json, added, "\n".join(f"Added {gate.id} ({gate.mode})." for gate in added))
    if problems:
        raise GuardError("\n".join(problems))


@group.command()
def test(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME or FILE]...")] = None,
    shared: Annotated[bool, typer.Option("--shared", help="Leave out the stored gates, and read no settings.")] = False,
    as_json: Json = False,
) -> None:
    """Hold gates to their examples: those named, or all that are stored or shared in this repository."""
    from reflection_guard.gates.examples import faults_of
    from reflection_guard.store.ways import owners_ways, ways_of
    from reflection_guard.text.files import read_text

    sources = {
        name: read_text(Path(name)) if Path(name).is_file() else session.store.gates.need(name).source
        for name in names or ()
    }
    if not (names or shared) and _has_a_store():
        sources = {gate.id: gate.source for gate in session.store.gates.all()}
    results: dict[str, list[str]] = {}
    if sources:
        ways = ways_of(owners_ways())
        results = {name: faults_of(source, ways) for name, source in sources.items()}
    if shared or not names:
        results |= sharing.test_results(needed=shared)
    failed = [f"{name}: {miss}" for name, found in results.items() for miss in found]
    passing = sum(not found for found in results.values())
    answer(
        as_json,
        [{"name": n, "ok": not found, "misses": found} for n, found in results.items()],
        f"{passing} of {counted(len(results), 'gate')} passed.",
    )
    if failed:
        raise GuardError("\n".join(failed))


def _has_a_store() -> bool:
    return session.unprepared_workspace.database.exists()


@group.command()
def show(name: Name) -> None:
    """Print a gate as it was approved, with its scope."""
    from reflection_guard.review.gate_scope import with_scope

    stored = session.store.gates.need(name)
    try:
        say(with_scope(stored.source, stored.project).rstrip())
    except GuardError:  # one that is no longer valid is shown so that it can be mended
        say(stored.source.rstrip())


group.command()(sharing.share)
group.command()(sharing.trust)


def _set(name: str, mode: "Mode", why: str, as_json: bool) -> None:
    from reflection_guard.proposals import decisions

    session.despite_bad_settings()
    with session.changing() as store:
        gate = decisions.set_mode(store, name, mode, session.who, why)
    answer(
        as_json, gate, f"The gate {gate.id} is {({'enforce': 'live', 'shadow': 'in shadow mode', 'off': 'off'})[mode]}."
    )


@group.command()
def off(name: Name, why: Why = "", as_json: Json = False) -> None:
    """Switch a gate off. Its lesson returns to the hot list."""
    _set(name, "off", why, as_json)


@group.command()
def on(name: Name, why: Why = "", as_json: Json = False) -> None:
    """Enforce a gate."""
    _set(name, "enforce", why, as_json)


@group.command()
def shadow(name: Name, why: Why = "", as_json: Json = False) -> None:
    """Let a gate only record what it would stop."""
    _set(name, "shadow", why, as_json)


@group.command()
def override(name: Name, as_json: Json = False) -> None:
    """Mark a gate's last firing as one that you didn't want. After three, `review` offers to narrow it."""
    store = session.caught_up()
    if not (firing := store.override_last_firing(gate=store.gates.need(name).id)):
        raise GuardError(f"{name} has never fired.")
    answer(as_json, firing, f"Noted as unwanted: {firing.subject}")


@app.command()
def allow(
    name: Annotated[
        str | None, typer.Argument(metavar="[GATE]", help="By default, the last that stopped a call.")
    ] = None,
    duration: Annotated[str | None, typer.Option("--for", help="All calls for this long, such as 30m or 2h.")] = None,
    why: Why = "",
    as_json: Json = False,
) -> None:
    """Let through the call that a gate has stopped, or all of yours for a while. The gate stays as it is."""
    from reflection_guard.guarding import allowing

    session.despite_bad_settings()
    answer(as_json, *allowing.allow(session.caught_up(), name, duration, session.who, why, project=str(Path.cwd())))


@app.command()
def check(
    commits: Annotated[
        str | None, typer.Argument(metavar="[RANGE]", help="With --diff: BASE..HEAD. By default, what is staged.")
    ] = None,
    diff: Annotated[
        bool, typer.Option("--diff", help="Hold changes to the shared gates. Exits 1 if one is broken, 2 on a fault.")
    ] = False,
    message: Annotated[
        Path | None, typer.Option(metavar="FILE", help="With --diff: check this commit message instead.")
    ] = None,
    as_json: Json = False,
) -> None:
    """A dry run of the API's bodies, one to a line on standard input, as one session in this folder."""
    if diff:
        from reflection_guard.cli.diff import check_diff

        return check_diff(commits, message, as_json)
    if commits is not None or message:
        raise typer.BadParameter("A range and --message go with --diff. Calls are read from standard input.")
    _dry_run(as_json)


def _dry_run(as_json: bool) -> None:
    from reflection_guard.guarding.trial import Trial, criticism_in_turn
    from reflection_guard.records import ReplyAnswer
    from reflection_guard.store import mirror
    from reflection_guard.text.files import as_text

    snapshot, trouble = mirror.current(session.store)
    if trouble:
        warn(f"{trouble} These are the last known gates.")
    engine = session.engine(snapshot.gates)
    trial = Trial(engine, criticism_in_turn(session.store, session.models()) if engine.asks_the_critic else None)
    problems = []
    for number, line in enumerate(as_text(sys.stdin.buffer), 1):
        if not line.strip():
            continue
        try:
            result = trial.check(line, str(Path.cwd()))
        except GuardError as error:
            problems.append(f"line {number}: {error}")
            answer(as_json, {"error": str(error)}, "error")
            continue
        detail = result.text if isinstance(result, ReplyAnswer) and result.action == "rewrite" else result.reason
        answer(
            as_json,
            result,
            f"{result.action} ({result.gate}): {' '.join(detail.split())}" if result.gate else result.action,
        )
    if problems:
        raise GuardError("\n".join(problems))
