"""JSON with comments is changed in place, so that the comments and the layout stay."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from reflection_guard.errors import GuardError
from reflection_guard.text.files import read_text

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*"|(//[^\n]*|/\*.*?\*/)', re.DOTALL)
_BETWEEN = re.compile(r"[\s,:]*")


class _Child(NamedTuple):
    key: str | None  # None in an array
    value: Any
    start: int
    value_start: int
    end: int


def _plain(text: str) -> str:
    """Comments become spaces, so every position stays."""
    return _STRING_OR_COMMENT.sub(lambda found: re.sub(r"[^\n]", " ", found[1]) if found[1] else found[0], text)


def loads(text: str) -> Any:
    return strictly(_plain(text).strip() or "{}")


def settings_in(file: Path) -> dict[str, Any]:
    """Read a file of settings. One that can't be read sets nothing, as in the hosts."""
    try:
        settings = loads(read_text(file))
    except (GuardError, ValueError):
        return {}
    return settings if isinstance(settings, dict) else {}


def strictly(text: str) -> Any:
    """Read JSON that has no comments. Python alone reads NaN, and nothing could ever be changed to equal it."""

    def refuse(name: str) -> None:
        raise ValueError(f"{name} is no JSON value")

    return json.loads(text, parse_constant=refuse)


def changed(text: str, wanted: dict[str, Any]) -> str:
    """Return the text, changed only where it does not hold `wanted`."""
    if not _plain(text).strip():
        text = f"{text.rstrip()}\n{{}}\n".lstrip()
    while loads(text) != wanted:
        text = _one_change(text, _plain(text).index("{"), wanted, 0)
    return text


def _children(plain: str, opening: int) -> tuple[list[_Child], int]:
    """List the children of an object or array, and say where it closes."""
    decode = json.JSONDecoder().raw_decode
    children = []
    end = opening + 1
    while plain[start := _next(plain, end)] not in "]}":
        key, after_key = decode(plain, start) if plain[opening] == "{" else (None, start)
        value, end = decode(plain, value_start := _next(plain, after_key))
        children.append(_Child(key, value, start, value_start, end))
    return children, start


def _next(plain: str, position: int) -> int:
    return between.end() if (between := _BETWEEN.match(plain, position)) else position


def _one_change(text: str, opening: int, wanted: Any, depth: int) -> str:
    children, closing = _children(plain := _plain(text), opening)
    is_an_object = isinstance(wanted, dict)
    read = {child.key: child for child in children}  # of two with one key, the last counts
    for number, child in enumerate(children):
        if _is_dropped(child, number, len(children), wanted):
            return _without(text, plain, children, number)
        value = wanted[child.key if is_an_object else number]
        if value != child.value and (not is_an_object or read[child.key] is child):
            if isinstance(value, dict | list) and type(value) is type(child.value):
                return _one_change(text, child.value_start, value, depth + 1)
            return text[: child.value_start] + _written(value, depth + 1) + text[child.end :]
    key = next(key for key in wanted if key not in read) if is_an_object else len(children)
    added = "\n" + "  " * (depth + 1) + f"{json.dumps(key)}: " * is_an_object + _written(wanted[key], depth + 1)
    last = len(text[:closing].rstrip())  # after any comment, which belongs to what is before it
    if children:
        return f"{text[: children[-1].end]},{text[children[-1].end : last]}{added}{text[last:]}"
    return text[:last] + added + (text[last:closing] or "\n" + "  " * depth) + text[closing:]


def _is_dropped(child: _Child, number: int, siblings: int, wanted: Any) -> bool:
    if isinstance(wanted, dict):
        return child.key not in wanted
    return len(wanted) < siblings and wanted[number : number + 1] != [child.value]


def _written(value: Any, depth: int) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False).replace("\n", "\n" + "  " * depth)


def _without(text: str, plain: str, children: list[_Child], number: int) -> str:
    child = children[number]
    before = text[: child.start]
    after = text[child.end :]
    if number + 1 < len(children):
        comma = plain.index(",", child.end) - child.end
        after = after[:comma] + after[comma + 1 :]
    elif number:
        comma = plain.rindex(",", 0, child.start)
        before = before[:comma] + before[comma + 1 :]
    elif len(plain[: child.start].rstrip()) == len(before.rstrip()) and after.lstrip().startswith(("]", "}")):
        after = after.lstrip()  # nothing is left between the brackets, not even a comment
    # The line break before it may be what ends a comment.
    needs_the_break = "//" in before.rstrip().rpartition("\n")[2] and not after.startswith("\n")
    return (before if needs_the_break else before.rstrip()) + after
