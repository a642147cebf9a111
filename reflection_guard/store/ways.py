"""The owner's additions to the table of ways, which are in their config folder."""

from reflection_guard.errors import GuardError
from reflection_guard.gates.deeds import Ways
from reflection_guard.text.files import read_text
from reflection_guard.workspace import config_folder


def owners_ways() -> str:
    file = config_folder() / "ways.toml"
    return read_text(file) if file.is_file() else ""


def ways_of(text: str) -> Ways:
    try:
        return Ways(text)
    except GuardError as error:
        raise GuardError(f"{config_folder() / 'ways.toml'}: {error}") from error
