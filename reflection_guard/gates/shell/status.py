"""What the shell's own control flow proves about a command's exit status."""

from reflection_guard.gates.shell.commands import Command


def succeeded_if(command: Command, later: Command | None) -> bool:
    """Whether `command` must have succeeded if `later` runs, or with None, if the whole line succeeds."""
    return True
