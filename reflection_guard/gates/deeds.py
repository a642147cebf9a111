"""A deed is a thing that can be done by many tools, such as sending mail. A way is one of those tools."""

import json
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import re2

from reflection_guard.errors import GuardError
from reflection_guard.gates.acts import REPLY, Act, acts_of
from reflection_guard.gates.shell.commands import Command, standard_input
from reflection_guard.gates.ways import KEYS, Way, found, has_words, pattern_of, requests_of, words_in
from reflection_guard.records import Case, Example

DEEDS = {
    "send-mail": "sending mail",
    "delete-mail": "deleting mail",
    "change-calendar": "changing a calendar",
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
}
_EXAMPLES = re.compile(r"^(?:examples|near_misses) = \[.*?\]$", re.MULTILINE | re.DOTALL)
_IDLE = frozenset(("--help", "--dry-run", "--dryrun"))
_LOOKING = frozenset(("get", "list", "search", "read", "fetch", "view", "find", "show", "check", "preview", "download"))
_ACTION_KEYS = ("action", "operation", "method")
_NOTHING: frozenset[str] = frozenset()


def known_deed(name: str) -> str:
    if name not in DEEDS:
        raise ValueError(f"{name!r} is not a deed; use one of {', '.join(DEEDS)}")
    return name


@cache
def shipped(with_examples: bool = False) -> list[Way]:
    text = Path(__file__).with_name("ways.toml").read_text("utf-8")
    table = tomllib.loads(text if with_examples else _EXAMPLES.sub("", text))  # examples are half of the reading
    return [Way.read(deed, entry) for deed, entries in table.items() for entry in entries]


def examples_of(deed: str) -> tuple[list[Example], list[Example]]:
    """Calls that do it, and calls that come near."""
    ways = [way for way in shipped(True) if way.deed == known_deed(deed)]
    return [_example(e) for way in ways for e in way.examples], [_example(e) for way in ways for e in way.near_misses]


def _example(given: str | dict[str, Any]) -> Example:
    return Case(command=given) if isinstance(given, str) else Case(**given)


class _Index:
    def __init__(self, ways: list[Way]) -> None:
        self.by_program: dict[str, list[tuple[Way, list[list[str]]]]] = defaultdict(list)
        self.by_verb: dict[str, list[tuple[Way, list[list[str]]]]] = defaultdict(list)
        self.by_name: dict[str, list[Way]] = defaultdict(list)
        self.by_request = [way for way in ways if way.request]
        for way in ways:
            for index, forms in ((self.by_program, way.command), (self.by_verb, way.tool)):
                for form in forms:
                    first, *rest = (word.split("|") for word in form.split())
                    for key in first:
                        index[key].append((way, rest))
            for name in way.on:
                self.by_name[name].append(way)

    def of_command(self, command: Command) -> Iterator[str]:
        subcommands = command.subcommands()
        for way, wanted in self.by_program.get(command.program, ()):
            if wanted and command.program == "git" and not (subcommands and subcommands[0] in wanted[0]):
                continue  # git has many ways, and this spares a closer look at most
            if has_words(command, wanted) and _fits(way, command):
                yield way.deed
        for request in requests_of(command):
            for way in self.by_request:
                if any(found(pattern, request) for pattern in way.request) and _fits(way, command):
                    yield way.deed
        if command.program == "mcporter":
            yield from self.of_tool(*_through_mcporter(command))

    def of_tool(self, name: str, args: dict[str, Any]) -> Iterator[str]:
        if args.get("dryRun") is True or args.get("dry_run") is True:
            return
        server, _, tool = name.rpartition("__")
        actions = [args[key] for key in _ACTION_KEYS if isinstance(args.get(key), str)]
        own = [word for part in (tool, *actions) for word in words_in(part)]
        words = words_in(server) + own
        ways = list(self.by_name.get(name, ()))
        for verb in own:
            if verb in _LOOKING:  # in get_commit and list_merge_requests, what follows is a noun
                break
            ways += [way for way, rest in self.by_verb.get(verb, ()) if all(set(r) & set(words) for r in rest)]
        yield from (way.deed for way in ways if way.fits_text(" ".join(words)) and way.fits_fields(args))


@cache
def _shipped_index() -> _Index:
    return _Index(shipped())


def _fits(way: Way, command: Command) -> bool:
    if (way.flags and command.flags.isdisjoint(way.flags)) or not command.flags.isdisjoint(way.without):
        return False
    if not (way.text or way.unless):
        return True
    given = standard_input(command.simple)
    return way.fits_text(" ".join(command.words) + (f"\n{given}" if given else ""))


def _is_idle(command: Command) -> bool:
    asks = command.words[-1:] == ["-h"] or command.words == ["--version"]
    return asks or (not _IDLE.isdisjoint(command.flags) and command.values.get("--dry-run") not in ("false", "none"))


def _through_mcporter(command: Command) -> tuple[str, dict[str, Any]]:
    """The call that `mcporter call server.tool key=value` makes."""
    operands = command.operands
    if not operands or (operands[0] != "call" and "." not in operands[0]):
        return "", {}
    names, args = [], {}
    for word in operands[operands[0] == "call" :]:
        if word.startswith("{"):
            with suppress(ValueError, RecursionError):
                args.update(json.loads(word))
        elif pair := re.fullmatch(r"(\w+)[=:](?!//)(.*)", word, re.DOTALL):
            args[pair[1]] = pair[2]
        else:
            name, _, inside = word.partition("(")
            names.append(name)
            args.update(re.findall(r"""\b(\w+): *["']?([^"',)]*)""", inside[:2000]))
    selector = next((name for name in names if "." in name and " " not in name), ".".join(names[:2]))
    return "__".join(selector.rsplit(".", 1)), args


def _calls(tool: str, args: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The call, and those that it carries, as Composio's router does."""
    yield tool, args
    carried = args.get("tools")
    for call in (args, *(carried if isinstance(carried, list) else ())):
        if isinstance(call, dict) and isinstance(call.get("tool_slug"), str) and "execute" in tool.lower():
            yield call["tool_slug"], call["arguments"] if isinstance(call.get("arguments"), dict) else {}


class Ways:
    def __init__(self, owners: str = "") -> None:
        """`owners` is the text of the owner's own table, which adds to ours."""
        self._owners = _owners_ways(owners) if owners.strip() else []

    @cached_property
    def _index(self) -> _Index:
        return _Index(shipped() + self._owners) if self._owners else _shipped_index()

    def deeds_of(self, act: Act) -> frozenset[str]:
        return _deeds(self._index, act) if act.on not in (REPLY, "read", "spawn") else _NOTHING


def _deeds(index: _Index, act: Act) -> frozenset[str]:
    if act.on == "write":
        return frozenset({"delete"}) if act.removes else _NOTHING
    if act.on == "shell":
        return frozenset(index.of_command(act.command)) if act.command and not _is_idle(act.command) else _NOTHING
    return frozenset(deed for call in _calls(act.on, act.args) for deed in index.of_tool(*call))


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
    """How a way, taken alone, disagrees with its own examples."""
    index, wrong = _Index([way]), []
    for calls, should in ((way.examples, True), (way.near_misses, False)):
        for call in calls:
            case = Case(command=call) if isinstance(call, str) else Case(**call)
            acts = acts_of(case.tool or "shell", case.args if case.tool else {"command": case.command})
            if any(_deeds(index, act) for act in acts) != should:
                wrong.append(f"a way of {way.deed} {'misses its example' if should else 'fits its near miss'} {call!r}")
    return wrong
