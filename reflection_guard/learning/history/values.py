"""The JSON values of a file, one at a time: JSON Lines, one array, or one object."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

from reflection_guard.errors import GuardError, TooLarge
from reflection_guard.records import MAX_BODY, load_json
from reflection_guard.text.clean import MAX_NESTING


class Value(NamedTuple):
    place: str  # "line 3" or "item 3"
    value: Any
    error: str = ""


def values(text: TextIO) -> Iterator[Value]:
    start = text.read(65_536).lstrip()
    text.seek(0)
    first, _, rest = start.partition("\n")
    is_an_array = (
        first.startswith("[")
        and not (_is_json(first) and rest.strip())
        and first[1:].lstrip()[:1] in ("", "{", "[", "]")
    )
    spans_lines = first.strip() == "{" and rest.lstrip().startswith('"')
    return _streamed(text, "item" if is_an_array else "") if is_an_array or spans_lines else _lines(text)


def _is_json(text: str) -> bool:
    try:
        load_json(text)
    except GuardError:
        return False
    return True


def _lines(text: TextIO) -> Iterator[Value]:
    number = 0
    while line := text.readline(MAX_BODY):
        number += 1
        try:
            if len(line) == MAX_BODY and not line.endswith("\n"):
                while (line := text.readline(MAX_BODY)) and not line.endswith("\n"):
                    pass
                raise TooLarge(f"longer than the limit of {MAX_BODY >> 20} MB")
            line = line.strip().lstrip("\ufeff")  # joined files bring their marks with them
            if line:
                yield Value(f"line {number}", load_json(line))
        except GuardError as error:
            yield Value(f"line {number}", None, str(error))


class _Utf8:
    def __init__(self, text: TextIO) -> None:
        self._text = text

    def read(self, size: int) -> bytes:
        return self._text.read(size // 4).encode("utf-8", "replace")


def _streamed(text: TextIO, prefix: str) -> Iterator[Value]:
    import ijson

    # The C backend gives up on a lone surrogate, which an export may well hold.
    backend = ijson.get_backend("python")
    number = 0
    try:
        events = _shallow(backend.basic_parse(_Utf8(text), use_float=True, multiple_values=True))
        for number, item in enumerate(backend.items(backend.parse(events), prefix), 1):
            yield Value(f"item {number}", item)
    except (ijson.JSONError, ValueError, TooLarge) as error:
        yield Value(f"item {number + 1}", None, f"not valid JSON from here on: {str(error)[:100]}")


def _shallow(events: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    depth = 0
    for event in events:
        depth += event[0].startswith("start_") - event[0].startswith("end_")
        if depth > MAX_NESTING:
            raise TooLarge(f"nested more than {MAX_NESTING} levels deep")
        yield event
