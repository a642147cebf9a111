"""`check --diff` needs only git: it opens no settings, workspace or model."""

import json
from pathlib import Path

import typer

from reflection_guard.cli.session import emit, say, warn
from reflection_guard.errors import GuardError
from reflection_guard.sharing import commits
from reflection_guard.sharing.files import FOLDER, visible
from reflection_guard.sharing.inspection import Inspection, inspect
from reflection_guard.text.clean import counted

BROKEN = 1
UNCHECKED = 2


def check_diff(named: str | None, message: Path | None, as_json: bool) -> None:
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


def _print(result: Inspection) -> None:
    """No line starts with a file's own text, which a CI runner could take for a command."""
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
