"""The daemon must start whatever the settings say, so the last good ones stand in for the bad."""

import os
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from reflection_guard.errors import GuardError
from reflection_guard.llm.models import chosen
from reflection_guard.settings import (
    PREFIX,
    BadSettings,
    Settings,
    config_file,
    last_good_file,
    settings_from,
    written_in,
)
from reflection_guard.text.files import read_text, write_whole
from reflection_guard.text.redact import redact

# No value of these changes what leaves the machine. A fault in any other may have been meant to send less.
_HARMLESS = frozenset(("decay_days", "lesson_tokens", "notices", "history_days", "shadow_share", "pass_mark"))
_SENDING_NOTHING = {"judge": "local", "builder": "compiler", "critic": False, "discord_token": None}


def settings_to_run_on() -> tuple[Settings, str]:
    """Return the settings, with a line for the owner if some were bad."""
    file = config_file()
    copy = last_good_file()
    good: dict[str, Any] | None = None
    with suppress(GuardError):
        good = written_in(copy) if copy.exists() else None
    faults: list[str] = []
    trouble = ""
    try:
        values = written_in(file)
    except GuardError as error:
        values = dict(good or {})
        faults = _changed_keys() if good is not None else ["judge"]
        trouble = str(error)
    settings, bad, first = _without_the_bad(values, good or {})
    faults += bad
    trouble = trouble or first
    if not trouble:
        with suppress(OSError, GuardError):
            if file.exists() or copy.exists():
                write_whole(copy, read_text(file) if file.exists() else "")
        return settings, ""
    line = f"{redact(trouble).rstrip('.')}. Gates still hold, on the last good settings"
    if not _HARMLESS.issuperset(map(_meant, faults)):
        settings = settings.model_copy(update=_SENDING_NOTHING)
        line = f"{line}, and nothing is sent anywhere"
    return settings, f"{line}. Mend it, then run `reflection-guard stop`."


def _without_the_bad(values: dict[str, Any], good: dict[str, Any]) -> tuple[Settings, list[str], str]:
    bad: list[str] = []
    trouble = ""
    while True:
        try:
            settings = settings_from(values)
            break
        except BadSettings as error:
            trouble = trouble or str(error)
            if any(bad.count(name) > 2 for name in error.names) or not error.names:
                raise
            for name in error.names:
                variables = [variable for variable in os.environ if variable.upper() == PREFIX + name.upper()]
                for variable in variables:
                    del os.environ[variable]
                if not variables:
                    values.pop(name, None)
                    if name not in bad and (meant := _meant(name)) in good:
                        values.setdefault(meant, good[meant])
            bad += error.names
    try:
        chosen(settings)
    except GuardError as error:  # a judge that lacks its key
        bad = [*bad, "judge"]
        trouble = trouble or str(error)
    return settings, bad, trouble


def _meant(key: str) -> str:
    return next(iter(get_close_matches(key, Settings.model_fields, 1, 0.7)), key)


def _changed_keys() -> list[str]:
    """List the keys on the lines that differ from the last good file, when this one is not even TOML."""
    try:
        new, old = ({*map(str.strip, read_text(one).splitlines())} for one in (config_file(), last_good_file()))
    except GuardError:
        return ["judge"]
    return [line.replace(":", "=").partition("=")[0].strip().lower() for line in new ^ old if line[:1] not in "#"]
