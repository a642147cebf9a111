"""A deed is a thing that can be done by many tools, such as sending mail. A way is one of those tools."""

import json
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields
from fnmatch import fnmatchcase
from functools import cache, cached_property, lru_cache
from importlib.resources import files
from typing import Any

import re2

from reflection_guard.errors import GuardError
from reflection_guard.gates.acts import REPLY, Act, acts_of
from reflection_guard.gates.places import ExamplePlaces, Places, discards_by_checkout
from reflection_guard.gates.shell import wrappers
from reflection_guard.gates.shell.commands import Command, standard_input
from reflection_guard.records import Case

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_CLIENTS = {
    "curl": ("-d", "-F", "--data", "--json", "--form"),
    "wget": ("--post-data", "--post-file"),
    **dict.fromkeys(("gh", "glab"), ("-f", "-F", "--field", "--raw-field", "--input")),
    **dict.fromkeys(("http", "https", "xh"), ()),
}
_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_IDLE = frozenset(("--help", "--dry-run", "--dryrun"))
_LOOKING = frozenset(("get", "list", "search", "read", "fetch", "view", "find", "show", "check", "preview", "download"))
_ACTION_KEYS = ("action", "operation", "method")
_NOTHING: frozenset[str] = frozenset()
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


@dataclass(slots=True)
class Way:
    deed: str
    command: list[str] = field(default_factory=list)
    tool: list[str] = field(default_factory=list)
    on: list[str] = field(default_factory=list)
    request: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    without: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    unless: list[str] = field(default_factory=list)
    fields: dict[str, str] = field(default_factory=dict)
    unless_fields: dict[str, str] = field(default_factory=dict)
    examples: list[Any] = field(default_factory=list)
    near_misses: list[Any] = field(default_factory=list)

    @classmethod
    def read(cls, deed: str, entry: dict[str, Any]) -> "Way":
        given: dict[str, Any] = {key: [value] if isinstance(value, str) else value for key, value in entry.items()}
        return cls(deed, **given)

    def fits_text(self, text: str) -> bool:
        return all(found(pattern, text) for pattern in self.text) and not any(found(p, text) for p in self.unless)

    def fits_fields(self, args: dict[str, Any]) -> bool:
        def has(names: str, pattern: str) -> bool:
            return any(found(pattern, str(args[name])) for name in names.split("|") if args.get(name) is not None)

        wanted = self.fields.items()
        unwanted = self.unless_fields.items()
        return all(has(*pair) for pair in wanted) and not any(has(*pair) for pair in unwanted)


KEYS = [key.name for key in fields(Way)][1:]


@lru_cache(maxsize=512)
def pattern_of(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    return re2.compile(pattern.encode("utf-8", "replace"), options)


def found(pattern: str, text: str) -> bool:
    return pattern_of(pattern).search(text.encode("utf-8", "replace")) is not None


def among(word: str, choices: Iterable[str]) -> bool:
    return any(word == choice or ("*" in choice and fnmatchcase(word, choice)) for choice in choices)


def has_words(command: Command, wanted: list[list[str]]) -> bool:
    """Tell whether its subcommands are these, each a list of choices."""
    matched = 0
    for position, operand in enumerate(command.operands):
        if matched == len(wanted):
            break
        if among(operand, wanted[matched]):
            matched += 1
        elif position not in command.doubtful:
            break
    if matched == len(wanted):
        return True
    script = command.package_script() if len(wanted) == 2 and "run" in wanted[0] else None
    return script is not None and among(script, wanted[1])


def words_of_name(name: str) -> list[str]:
    """sendEmail, send-email and SEND_EMAIL are the same two words."""
    return [word.lower() for word in _WORD.findall(name[:200])]


def requests_of(command: Command) -> list[str]:
    """Return each web request that it makes, as "POST host/path"."""
    with_a_body = _CLIENTS.get(command.program)
    if with_a_body is None or (command.program in ("gh", "glab") and command.operands[:1] != ["api"]):
        return []
    method = next((command.values[key] for key in ("-X", "--request", "--method") if key in command.values), "")
    method = method or next((word for word in command.operands[:2] if word in _METHODS), "")
    if not method:
        posts = any(flag.startswith(with_a_body) for flag in command.flags) and not command.flags & {"-G", "--get"}
        method = "POST" if posts else "GET"
    places = [word for word in command.operands if "/" in word and "=" not in word.partition("?")[0]]
    return [f"{method.upper()} {place.partition('?')[0].rstrip('/')}" for place in places[:10] if method != "GET"]


class WayIndex:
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

    def deeds_of(self, act: Act) -> frozenset[str]:
        if act.on in (REPLY, "read", "write", "spawn") and not act.unsure:
            return _NOTHING
        if act.on == "shell" or act.unsure:
            return frozenset(self.of_command(act.command)) if act.command and not _is_idle(act.command) else _NOTHING
        return frozenset(deed for call in _calls(act.on, act.args) for deed in self.of_tool(*call))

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
        own = [word for part in (tool, *actions) for word in words_of_name(part)]
        words = words_of_name(server) + own
        ways = list(self.by_name.get(name, ()))
        for verb in own:
            if verb in _LOOKING:  # in get_commit and list_merge_requests, what follows is a noun
                break
            ways += [way for way, rest in self.by_verb.get(verb, ()) if all(set(r) & set(words) for r in rest)]
        yield from (way.deed for way in ways if way.fits_text(" ".join(words)) and way.fits_fields(args))


def _fits(way: Way, command: Command) -> bool:
    if (way.flags and command.flags.isdisjoint(way.flags)) or not command.flags.isdisjoint(way.without):
        return False
    if not (way.text or way.unless):
        return True
    given = standard_input(command.simple)
    return way.fits_text(" ".join(command.words) + (f"\n{given}" if given else ""))


def _is_idle(command: Command) -> bool:
    """Tell whether it only shows its help, its version, or what it would do."""
    if command.words[-1:] == ["-h"] or command.words == ["--version"]:
        return True
    idle = _IDLE | wrappers.DRY_RUN.get(command.program, _NOTHING)
    return not idle.isdisjoint(command.flags) and command.values.get("--dry-run") not in ("false", "none")


def _through_mcporter(command: Command) -> tuple[str, dict[str, Any]]:
    """Return the call that `mcporter call server.tool key=value` makes."""
    operands = command.operands
    if not operands or (operands[0] != "call" and "." not in operands[0]):
        return "", {}
    names = []
    args = {}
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
    """Return the call, and those that it carries, as Composio's router does."""
    yield tool, args
    carried = args.get("tools")
    for call in (args, *(carried if isinstance(carried, list) else ())):
        if isinstance(call, dict) and isinstance(call.get("tool_slug"), str) and "execute" in tool.lower():
            yield call["tool_slug"], call["arguments"] if isinstance(call.get("arguments"), dict) else {}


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
    way.tool = [form if " " in form or "|" in form else " ".join(words_of_name(form)) or form for form in way.tool]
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
