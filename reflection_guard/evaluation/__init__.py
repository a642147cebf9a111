"""This package scores judges, the critic, gates and matching on labelled files. Here is what the scorers share."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reflection_guard.errors import GuardError
from reflection_guard.learning.history.reader import values
from reflection_guard.llm.model import Completion, Model, Request
from reflection_guard.records import M, parse
from reflection_guard.shipped_files import shipped
from reflection_guard.text.files import open_text

Scores = dict[str, dict[str, Any]]
# Given a name and a total, it yields a function that takes how many are done.
Progress = Callable[[str, float], AbstractContextManager[Callable[[float], None]]]
Tick = Callable[[int], None]  # it takes how many more are done


@contextmanager
def ticks(progress: Progress, name: str, total: int) -> Iterator[Tick]:
    done = 0

    def tick(more: int) -> None:
        nonlocal done
        done += more
        advance(done)

    with progress(name, total) as advance:
        yield tick


def _labelled_file(named: Path | None, default: str) -> Path:
    """Find the owner's file, or else the shipped set of that name, which may be written with its folder and suffix."""
    if named and named.exists():
        return named
    sets = {file.stem: file for file in sorted(shipped("eval").glob("*.jsonl"))}
    name = str(named or default).removeprefix("eval/").removesuffix(".jsonl")
    if name not in sets:
        raise GuardError(f"There is no file {named}, and no shipped set of that name. They are: {', '.join(sets)}.")
    return sets[name]


def read_labelled(shape: type[M], named: Path | None, default: str) -> list[M]:
    """One bad line stops the eval, since a score over the rest would mislead."""
    path = _labelled_file(named, default)
    rows = []
    problems = []
    with open_text(path) as text:
        for place, value, error in values(text):
            try:
                if error or not isinstance(value, dict):
                    raise GuardError(error or "expected a JSON object")
                fields = {key.strip().lower(): item for key, item in value.items() if item is not None}
                rows.append(parse(shape, fields))
            except GuardError as fault:
                problems.append(f"{path}: {place}: {fault}")
    if problems or not rows:
        raise GuardError("\n".join(problems[:20]) or f"{path} holds no examples.")
    return rows


@dataclass
class Counting:
    """This wrapper of a model adds up what its answers cost."""

    inner: Model
    name: str = "eval"
    tokens: int = 0
    cost: float = 0.0

    async def complete(self, request: Request) -> Completion:
        completion = await self.inner.complete(request)
        self.tokens += completion.tokens_in + completion.tokens_out
        self.cost += completion.cost or 0
        return completion


def share(part: float, whole: float) -> float:
    return round(part / whole, 4) if whole else 0.0


def wilson(part: int, whole: int) -> list[float]:
    """Return the 95% interval of a share. Unlike a bootstrap's, it is honest about 3 out of 3."""
    rate = part / whole
    spread = 1.96**2 / whole
    half = math.sqrt(spread * rate * (1 - rate) + spread**2 / 4)
    return [round((rate + spread / 2 + sign * half) / (1 + spread), 4) + 0.0 for sign in (-1, 1)]
