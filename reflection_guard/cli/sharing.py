"""These commands deal with a team's gates: `gates share`, `gates trust` and `check --diff`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reflection_guard.cli.session import Json, answer, confirm, emit, say, session, warn
from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.text.clean import counted

if TYPE_CHECKING:
    from reflection_guard.sharing.inspection import Inspection

BROKEN = 1
UNCHECKED = 2
Yes = Annotated[bool, typer.Option("--yes", help="Don't ask.")]


def _agreed(shown: str, question: str, *, yes: bool, as_json: bool) -> bool | None:
    (warn if as_json else say)(f"{shown}\n")
    return yes or confirm(question)


def _conclude(problems: list[str], undecided: bool) -> None:
    if undecided:
        problems.append("Nothing was changed, as there is no terminal to ask in. Read the above, then add --yes.")
    if problems:
        raise GuardError("\n".join(problems))


def share(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="By default, your gates for this repository.")
    ] = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Write gates into this repository for your team. Each is shown first, exactly as it will be written."""
    from reflection_guard.records import in_scope
    from reflection_guard.sharing import offering, team
    from reflection_guard.sharing.team import is_shared, visible

    root = team.root_here()
    store = session.store
    project = session.project()
    own = [gate for gate in store.gates.all() if gate.mode != "off" and not is_shared(gate)]
    chosen = [store.gates.need(name) for name in names or ()] or [g for g in own if in_scope(project, g.project)]
    if not chosen:
        raise GuardError("You have no gate for this repository. Name those to share; `gates` lists them.")
    written = []
    problems = []
    undecided = False
    for stored in chosen:
        try:
            offer = offering.offer(store, stored, root)
            path = team.Shared(stored.id).path
            if offer.old == offer.text:
                warn(f"{path} is up to date.")
                continue
            heading = f"{path}{', in place of the file that is there' if offer.old else ''}:"
            shown = "\n\n".join([heading, visible(offer.text, lines=True).rstrip(), *offer.notes])
            agreed = _agreed(shown, "Write this for all who can read the repository?", yes=yes, as_json=as_json)
            undecided |= agreed is None
            if agreed:
                offering.write(store, root, offer)
                written.append({"name": offer.name, "path": path, "text": offer.text})
        except StoreUnavailable:
            raise
        except GuardError as error:
            problems.append(f"{stored.id} can't be shared: {str(error).rstrip('.')}.")
    if written or as_json:
        lines = [f"Wrote {one['path']}." for one in written]
        answer(as_json, written, "\n".join([*lines, "Commit that. It binds each teammate who runs `gates trust`."]))
    _conclude(problems, undecided)


def trust(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="By default, all that are new, changed or removed.")
    ] = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Read this repository's shared gates, or what changed in them, and let that text bind your assistant here."""
    from reflection_guard.proposals.raising import critic_recipients
    from reflection_guard.proposals.summary import who_is_sent_what
    from reflection_guard.sharing import team

    root = team.root_here()
    store = session.store
    project = session.project()
    shared = [team.tried(file) for file in team.read_all(root)]
    known = {file.name for file in shared} | set(team.trusted_in(store, project))
    wanted = {name.removesuffix(".toml").rpartition("/")[2].rpartition(":")[2] for name in names or ()} or known
    if unknown := wanted - known:
        raise GuardError(f"There is no shared gate {min(unknown)!r} in {team.FOLDER}.")
    problems = [f"{one.path} can't be trusted: {one.fault}" for one in shared if one.fault and one.name in wanted]
    found = [one for one in team.differences(store, project, shared) if one.name in wanted]
    done = []
    lines = []
    undecided = False
    for difference in found:
        removed = difference.kind == "removed"
        shown = f"{team.Shared(difference.name).path} ({difference.kind}):\n\n{difference.text}"
        if difference.gate and difference.gate.asks_the_critic:
            shown += f"\n\n{who_is_sent_what(critic_recipients(session.models()))}"
        question = "Its file is not in this checkout. Retire the gate?" if removed else "Trust this?"
        agreed = _agreed(shown, question, yes=yes, as_json=as_json)
        undecided |= agreed is None
        if agreed:
            with session.changing():
                name = team.accept(store, project, difference, session.who)
            done.append({"name": name, "change": difference.kind})
            lines.append(f"Retired {name}." if removed else f"Trusted {name} ({store.gates.need(name).mode}).")
    if not (found or problems):
        lines = ["You trust all of this repository's gates as they are." if shared else f"{team.FOLDER} has no gates."]
    if lines or as_json:
        answer(as_json, done, "\n".join(lines))
    _conclude(problems, undecided)


def check_diff(named: str | None, message: Path | None, as_json: bool) -> None:
    """`check --diff` needs only git: it opens no settings, workspace or model."""
    from reflection_guard.sharing import commits
    from reflection_guard.sharing.inspection import inspect

    try:
        if named is not None and message:
            raise GuardError("Give a range or --message, not both.")
        if named is not None and named.strip() in ("", "..", "..."):
            raise GuardError("The range is empty. Give one such as origin/main..HEAD, or none for what is staged.")
        span = commits.being_written(message) if message else commits.between(named) if named else commits.staged()
        result = inspect(span)
    except (GuardError, OSError) as error:
        warn(json.dumps({"error": str(error)}) if as_json else str(error))
        raise typer.Exit(UNCHECKED) from error
    code = BROKEN if any(breach.fails for breach in result.breaches) else UNCHECKED if result.faults else 0
    emit({"ok": not code} | result.model_dump(mode="json")) if as_json else _print(result)
    raise typer.Exit(code)


def _print(result: "Inspection") -> None:
    """No line starts with a file's own text, which a CI runner could take for a command."""
    from reflection_guard.sharing import commits
    from reflection_guard.sharing.team import FOLDER, visible

    for breach in result.breaches:
        place = visible(breach.where) + (f":{breach.line}" if breach.line else "")
        say(f"{'Broken' if breach.fails else 'Note'}: {place}: {breach.message} (gate {breach.gate})")
    for change in result.gate_changes:
        say(f"The shared gate {change.gate} is {change.change} here. That does not count for this check.")
        for line in change.text.splitlines():
            say(f"  | {line}".rstrip())
    for path in result.unread:
        say(f"Only the path of {visible(path)} was checked, as it has over {commits.MOST_BYTES:,} bytes.")
    for fault in result.faults:
        warn(f"Fault: {fault}")
    if result.skipped:
        say(f"Not checked, as only a session can show them to be broken: {', '.join(result.skipped)}.")
    if not (result.checked or result.skipped):
        return say(f"The base has no gates in {FOLDER}, so there is nothing to check.")
    broken = len({breach.gate for breach in result.breaches if breach.fails})
    what = f"{counted(result.files, 'file')} and {counted(result.messages, 'commit message')}"
    say(f"Checked {what} against {counted(len(result.checked), 'gate')}: {broken or 'none'} broken.")
