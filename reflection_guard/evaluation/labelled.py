"""Reading a labelled file. One bad line stops the eval, since a score over the rest would mislead."""

from pathlib import Path

from reflection_guard.errors import GuardError
from reflection_guard.learning.history.values import values
from reflection_guard.records import M, parse
from reflection_guard.text.files import open_text


def read_labelled(shape: type[M], path: Path) -> list[M]:
    rows, problems = [], []
    with open_text(path) as text:
        for place, value, error in values(text):
            try:
                if error or not isinstance(value, dict):
                    raise GuardError(error or "expected a JSON object")
                rows.append(
                    parse(shape, {key.strip().lower(): item for key, item in value.items() if item is not None})
                )
            except GuardError as fault:
                problems.append(f"{path}: {place}: {fault}")
    if problems or not rows:
        raise GuardError("\n".join(problems[:20]) or f"{path} holds no examples.")
    return rows
