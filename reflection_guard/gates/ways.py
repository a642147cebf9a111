"""One entry of a table of ways, and whether a command or a tool call fits it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

import re2

from reflection_guard.gates.shell.commands import Command

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_CLIENTS = {
    "curl": ("-d", "-F", "--data", "--json", "--form"),
    "wget": ("--post-data", "--post-file"),
    **dict.fromkeys(("gh", "glab"), ("-f", "-F", "--field", "--raw-field", "--input")),
    **dict.fromkeys(("http", "https", "xh"), ()),
}
_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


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

        wanted, unwanted = self.fields.items(), self.unless_fields.items()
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
    """Whether its subcommands are these, each a list of choices."""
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


def words_in(name: str) -> list[str]:
    """sendEmail, send-email and SEND_EMAIL are the same two words."""
    return [word.lower() for word in _WORD.findall(name[:200])]


def requests_of(command: Command) -> list[str]:
    """Each web request that it makes, as "POST host/path"."""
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
