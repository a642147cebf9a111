"""The owner's additions to the table of ways are in their config folder."""

from contextlib import suppress

from reflection_guard.errors import GuardError
from reflection_guard.gates.deeds import Ways
from reflection_guard.text.files import read_text, write_whole
from reflection_guard.workspace import config_folder

_LAST_GOOD = "last-good-ways.toml"


def owners_ways() -> str:
    return _read("ways.toml")


def ways_of(text: str) -> Ways:
    """A table that is good is remembered, so that a later typo in the file takes none of its ways away."""
    try:
        ways = Ways(text)
    except GuardError as error:
        raise GuardError(f"{config_folder() / 'ways.toml'}: {error}") from error
    with suppress(OSError, GuardError):
        if text != _read(_LAST_GOOD):
            write_whole(config_folder() / _LAST_GOOD, text)
    return ways


def last_good_ways() -> tuple[Ways, str]:
    """Return the ways that count, and a line for the owner if their file is bad."""
    try:
        return ways_of(owners_ways()), ""
    except GuardError as error:
        trouble = f"{error} The ways of the last good file still count."
    with suppress(GuardError):
        return Ways(_read(_LAST_GOOD)), trouble
    return Ways(), trouble


def _read(name: str) -> str:
    file = config_folder() / name
    return read_text(file) if file.is_file() else ""
