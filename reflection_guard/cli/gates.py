"""These are the commands `gates`, `allow` and `check`."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from reflection_guard.cli import inbox, sharing
from reflection_guard.cli.session import (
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

if TYPE_CHECKING:
    from reflection_guard.records import Mode, StoredGate

app = typer.Typer()
group = typer.Typer()
app.add_typer(group, name="gates")
Name = Annotated[str, typer.Argument(metavar="NAME", help="A gate's name, or a part of it.")]
_UNCHECKED = "unchecked, as only the critic can decide it: "


@group.callback(invoke_without_command=True)
def listing(context: typer.Context, as_json: Json = False) -> None:
    """List the gates, or manage them."""
    if context.invoked_subcommand:
        return
    from reflection_guard.review.story import what_it_does

    store = session.caught_up()
    gates: list[dict[str, Any]] = []
    for one in store.gates.all():
        firings = store.firings.count(gate=one.id)
        gates.append({"name": one.id, **one.model_dump(mode="json"), **what_it_does(one), "firings": firings})
    rows = ((g["id"], g["mode"], g["action"], g["firings"], g["project"] or "everywhere", g["message"]) for g in gates)
    emit(gates) if as_json else table(("Name", "Mode", "Action", "Fired", "Scope", "Message"), rows, "No gates yet.")


@group.command()
def add(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")], project: Project = None, as_json: Json = False
) -> None:
    """Add gates that you wrote. Each must pass its own examples; the file's stem is its name."""
    from reflection_guard.gates.writing import with_scope
    from reflection_guard.proposals import decisions
    from reflection_guard.text.files import read_text

    added = []
    problems = []
    notes = []
    with session.changing() as store:
        for file in files:
            try:
                source = with_scope(read_text(file), project_named(project)) if project else read_text(file)
                notes += [f"{file.stem}: {note}" for note in _notes_on(source)]
                added.append(decisions.add_gate(store, file.stem, source, session.who))
            except StoreUnavailable:
                raise
            except GuardError as error:
                problems.append(f"{file}: {error}")
    if added or as_json:
        answer(as_json, added, "\n".join(f"Added {gate.id} ({gate.mode})." for gate in added))
    for note in notes:
        (warn if as_json else say)(note)
    if problems:
        raise GuardError("\n".join(problems))


def _asked_of_the_critic(source: str, *, use_a_model: bool = True) -> tuple[list[str], list[str]]:
    """Return the examples that the critic gets wrong, and those that it could not be asked about."""
    import asyncio
    import time

    from reflection_guard.gates.examples import describe, kind_of
    from reflection_guard.gates.format import load_gate
    from reflection_guard.proposals.verifier import ExampleCritic

    gate = load_gate(source)
    if not gate.asks_the_critic:
        return [], []
    model = next(iter(session.models().ready()), None) if use_a_model else None
    checked = asyncio.run(ExampleCritic(model, time.time()).check(gate, kind_of(gate)))
    return [*map(str, checked.misses)], [*map(describe, checked.unchecked)]


def _notes_on(source: str) -> list[str]:
    """Return what whoever adds a gate that asks the critic must know. Raise if the critic fails an example."""
    from reflection_guard.gates.format import load_gate
    from reflection_guard.proposals.raising import critic_recipients
    from reflection_guard.proposals.summary import who_is_sent_what

    if "critic" not in source.lower() or not load_gate(source).asks_the_critic:
        return []
    wrong, unchecked = _asked_of_the_critic(source)
    if wrong:
        raise GuardError("it fails its own examples: " + "; ".join(wrong))
    return [*(_UNCHECKED + example for example in unchecked), who_is_sent_what(critic_recipients(session.models()))]


@group.command()
def edit(
    name: Name,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="CALL", help="A call that it stops wrongly. Repeat it for several.")
    ] = None,
    stop: Annotated[list[str] | None, typer.Option(metavar="CALL", help="A call that it should stop too.")] = None,
    as_json: Json = False,
) -> None:
    """Change a gate in your editor, or raise a proposal that holds it to more examples."""
    from reflection_guard.proposals import changing
    from reflection_guard.proposals.summary import from_lines, summary

    stored = session.caught_up().gates.need(name)
    with session.changing() as store:
        if allow or stop:
            stops = from_lines("\n".join(stop or []))
            allows = from_lines("\n".join(allow or []))
            proposal = changing.by_examples(store, stored.id, stops, allows, session.who, "You added examples.")
            answer(as_json, proposal, f"{summary(proposal)}\n`reflection-guard approve {proposal.id}` builds it.")
        else:
            answer(as_json, *_edit_in_an_editor(stored))


def _edit_in_an_editor(stored: "StoredGate") -> "tuple[StoredGate, str]":
    import os
    import subprocess
    import tempfile

    from reflection_guard.gates.format import load_gate
    from reflection_guard.proposals import decisions
    from reflection_guard.proposals.raising import recent_calls, replay
    from reflection_guard.proposals.summary import of_a_replay
    from reflection_guard.text.files import read_text

    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("vi" if sys.stdin.isatty() else "")
    if not editor:
        raise GuardError("There is no terminal, and EDITOR is not set. --allow and --stop need neither.")
    store = session.store
    folder = Path(tempfile.mkdtemp(prefix="gate-"))
    file = folder / f"{stored.id}.toml"
    file.write_text(stored.source, "utf-8")
    while True:
        try:
            if subprocess.run(["sh", "-c", f'{editor} "$1"', "sh", file], check=False).returncode:
                raise GuardError(f"the editor {editor} failed. Set EDITOR to another.")
            source = read_text(file)
            notes = _notes_on(source)
            edited = decisions.edit_gate(store, stored, source, session.who)
            break
        except GuardError as error:
            if not confirm(f"That can't be used: {error}\nEdit it again?"):
                raise GuardError(f"Nothing changed: {error}\nYour text is in {file}; `gates add` takes it.") from error
    file.unlink()
    folder.rmdir()
    if edited == stored:
        return stored, "Nothing changed."
    previous = None
    with suppress(GuardError):  # it may have been edited because it was no longer valid
        previous = load_gate(stored.source)
    replayed = replay(load_gate(source), recent_calls(store), edited.project, previous)
    lines = [f"The gate {edited.id} is changed.", *of_a_replay(replayed, is_a_change=True), *notes]
    return edited, "\n".join(lines)


@group.command()
def test(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME or FILE]...")] = None,
    shared: Annotated[bool, typer.Option("--shared", help="Leave out the stored gates, and read no settings.")] = False,
    as_json: Json = False,
) -> None:
    """Hold gates to their examples: those named, or all that are stored or shared in this repository."""
    from reflection_guard.gates.examples import faults_of
    from reflection_guard.gates.writing import dump_gate
    from reflection_guard.sharing import team
    from reflection_guard.store.ways import owners_ways, ways_of
    from reflection_guard.text.files import read_text

    sources = {
        name: read_text(Path(name)) if Path(name).is_file() else session.store.gates.need(name).source
        for name in names or ()
    }
    if not (names or shared) and session.unprepared_workspace.database.exists():
        sources = {gate.id: gate.source for gate in session.store.gates.all()}
    ways = ways_of(owners_ways()) if sources else None
    results = {name: faults_of(source, ways) for name, source in sources.items() if ways}
    root = team.root_here() if shared else None if names else team.root_of(str(Path.cwd()))
    for file in map(team.tried, team.read_all(root) if root else []):
        results[file.path] = [file.fault] if file.fault else []
        sources[file.path] = dump_gate(file.gate) if file.gate else ""
    unchecked: dict[str, list[str]] = {}
    for name in [name for name in sources if not results.get(name, True) and "critic" in sources[name].lower()]:
        results[name], unchecked[name] = _asked_of_the_critic(sources[name], use_a_model=not shared)
    failed = [f"{name}: {miss}" for name, found in results.items() for miss in found]
    lines = [f"{name}: {_UNCHECKED}{example}" for name, examples in unchecked.items() for example in examples]
    passing = sum(not found for found in results.values())
    more = {name: {"unchecked": examples} for name, examples in unchecked.items() if examples}
    rows = [{"name": name, "ok": not found, "misses": found, **more.get(name, {})} for name, found in results.items()]
    answer(as_json, rows, "\n".join([*lines, f"{passing} of {counted(len(results), 'gate')} passed."]))
    if failed:
        raise GuardError("\n".join(failed))


@group.command()
def show(name: Name) -> None:
    """Print a gate as it was approved, with its scope."""
    from reflection_guard.gates.writing import with_scope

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
    answer(as_json, gate, f"The gate {gate.id} is {decisions.MODES[mode]}.")


@group.command()
def off(name: Name, why: Why = "", as_json: Json = False) -> None:
    """Switch a gate off. Its lesson is still shown."""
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
    """Mark a gate's last stop as wrong, as `wrong NAME` does."""
    inbox.wrong(session.store.gates.need(name).id, as_json)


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
    """Make a dry run of the API's bodies, one to a line on standard input, as one session in this folder."""
    if diff:
        return sharing.check_diff(commits, message, as_json)
    if commits is not None or message:
        raise typer.BadParameter("A range and --message go with --diff. Calls are read from standard input.")
    _dry_run(as_json)


def _dry_run(as_json: bool) -> None:
    from reflection_guard.guarding.trial import Trial, criticism_in_turn
    from reflection_guard.records import ReplyAnswer
    from reflection_guard.store import copies
    from reflection_guard.text.files import as_text

    snapshot, trouble = copies.current(session.store)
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
        why = f" ({result.gate}): {' '.join(detail.split())}" if result.gate else ""
        answer(as_json, result, result.action + why)
    if problems:
        raise GuardError("\n".join(problems))
