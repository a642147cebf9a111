"""A deed is a thing that can be done by many tools, such as sending mail. A way is one of those tools."""

import re
import tomllib
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

import re2

from reflection_guard.errors import GuardError
from reflection_guard.gates.acts import Act, acts_of
from reflection_guard.gates.places import ExamplePlaces, Places, discards_by_checkout
from reflection_guard.gates.ways import KEYS, Way, WayIndex, pattern_of, words_in
from reflection_guard.records import Case

DEEDS = {
    "send-mail": "sending mail",
    "delete-mail": "deleting mail",
    "archive-mail": "archiving mail",
    "change-calendar": "changing a calendar",
    "add-event": "adding an event to a calendar",
    "delete-event": "deleting an event from a calendar",
    "send-message": "sending a message",
    "delete": "deleting files",
    "commit": "committing",
    "push": "pushing",
    "force-push": "force-pushing",
    "merge": "merging a branch",
    "rebase": "rebasing",
    "stash": "stashing changes",
    "discard-changes": "discarding changes",
    "create-branch": "creating a branch",
    "delete-branch": "deleting a branch",
    "open-pr": "opening a pull request",
    "merge-pr": "merging a pull request",
    "comment": "commenting on an issue or a pull request",
    "publish": "publishing",
    "deploy": "deploying",
    "install-package": "installing a package",
    "run-tests": "running the tests",
    "run-linter": "running a linter",
    "restart-service": "restarting or stopping a service",
    "pay": "paying",
}
_EXAMPLES = re.compile(r"^(?:examples|near_misses) = \[.*?\]$", re.MULTILINE | re.DOTALL)


def known_deed(name: str) -> str:
    if name not in DEEDS:
        raise ValueError(f"{name!r} is not a deed; use one of {', '.join(DEEDS)}")
    return name


@cache
def shipped(with_examples: bool = False) -> list[Way]:
    text = files("reflection_guard.gates").joinpath("ways.toml").read_text("utf-8")
    table = tomllib.loads(text if with_examples else _EXAMPLES.sub("", text))  # examples are half of the reading
    return [Way.read(deed, entry) for deed, entries in table.items() for entry in entries]


@cache
def _shipped_index() -> WayIndex:
    return WayIndex(shipped())


class Ways:
    def __init__(self, owners: str = "") -> None:
        """`owners` is the text of the owner's own table, which adds to ours."""
        self._owners = _owners_ways(owners) if owners.strip() else []

    @cached_property
    def _index(self) -> WayIndex:
        return WayIndex(shipped() + self._owners) if self._owners else _shipped_index()

    def deeds_of(self, act: Act, places: Places | None = None) -> frozenset[str]:
        """Return the deeds of the table's ways, and the two that no table can tell."""
        deeds = self._index.deeds_of(act)
        if act.removes:
            return deeds | {"delete"}
        if discards_by_checkout(act, places or ExamplePlaces()):
            return deeds | {"discard-changes"}
        return deeds


def _owners_ways(text: str) -> list[Way]:
    ways = []
    try:
        for deed, entries in tomllib.loads(text.removeprefix("\ufeff")).items():
            known_deed(deed)
            ways += [_checked(deed, entry) for entry in (entries if isinstance(entries, list) else [entries])]
    except ValueError as error:
        raise GuardError(f"ways.toml can't be used: {error}. Correct the file, or remove it.") from error
    return ways


def _checked(deed: str, entry: Any) -> Way:
    if not isinstance(entry, dict):
        raise ValueError(f"a way must be a table under [[{deed}]]")
    for key, value in entry.items():
        if key not in KEYS:
            raise ValueError(f"{deed} has the unknown key {key!r}; use {', '.join(KEYS)}")
        if key.endswith("fields") != isinstance(value, dict):
            raise ValueError(f"{key} of {deed} must be {'a table' if key.endswith('fields') else 'text or a list'}")
        for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]:
            is_a_call = key in ("examples", "near_misses") and isinstance(item, dict)
            if not (is_a_call or (isinstance(item, str) and item.strip())):
                raise ValueError(f"{key} of {deed} must hold text, not {item!r}")
    way = Way.read(deed, entry)
    if not (way.command or way.tool or way.on or way.request):
        raise ValueError(f"a way of {deed} needs command, tool, on or request")
    if any(word.startswith("-") for form in way.command for word in form.split()):
        raise ValueError(f"command of {deed} has an option in it, which belongs in flags")
    way.tool = [form if " " in form or "|" in form else " ".join(words_in(form)) or form for form in way.tool]
    for pattern in (*way.request, *way.text, *way.unless, *way.fields.values(), *way.unless_fields.values()):
        try:
            pattern_of(pattern)
        except re2.error as error:
            raise ValueError(f"{pattern!r} of {deed} is not an RE2 pattern") from error
    if wrong := misses(way):
        raise ValueError(wrong[0])
    return way


def misses(way: Way) -> list[str]:
    """Return how a way, taken alone, disagrees with its own examples."""
    index = WayIndex([way])
    wrong = []
    for calls, should in ((way.examples, True), (way.near_misses, False)):
        for call in calls:
            case = Case(command=call) if isinstance(call, str) else Case(**call)
            acts = acts_of(case.tool or "shell", case.args if case.tool else {"command": case.command})
            if any(index.deeds_of(act) for act in acts) != should:
                wrong.append(f"a way of {way.deed} {'misses its example' if should else 'fits its near miss'} {call!r}")
    return wrong
