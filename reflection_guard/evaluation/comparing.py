"""One run of `eval`: each judge, prompt or builder that was named, on the same examples."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from itertools import count
from pathlib import Path
from typing import Any

from reflection_guard.errors import GuardError
from reflection_guard.evaluation import gates as gating
from reflection_guard.evaluation import judges as judging
from reflection_guard.evaluation.critic import LabelledTurn, score_critic
from reflection_guard.learning.history.reader import values
from reflection_guard.llm.models import Models
from reflection_guard.reasoning.loop import STRATEGIES
from reflection_guard.records import M, parse
from reflection_guard.settings import Settings
from reflection_guard.shipped_files import prompt, shipped
from reflection_guard.text.files import open_text, read_text

Scores = dict[str, dict[str, Any]]
# Given a name and a total, it yields a function that takes how many are done.
Progress = Callable[[str, float], AbstractContextManager[Callable[[float], None]]]


def labelled_file(named: Path | None, default: str) -> Path:
    """Find the owner's file, or else the shipped set of that name, which may be written with its folder and suffix."""
    if named and named.exists():
        return named
    sets = {file.stem: file for file in sorted(shipped("eval").glob("*.jsonl"))}
    name = str(named or default).removeprefix("eval/").removesuffix(".jsonl")
    if name not in sets:
        raise GuardError(f"There is no file {named}, and no shipped set of that name. They are: {', '.join(sets)}.")
    return sets[name]


def read_labelled(shape: type[M], path: Path) -> list[M]:
    """One bad line stops the eval, since a score over the rest would mislead."""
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


def judges(
    file: Path | None, each: Iterable[Models], prompts: list[Path], override: Path, at_once: int, progress: Progress
) -> Scores:
    examples = read_labelled(judging.Labelled, labelled_file(file, "eval-dataset"))
    scores = {}
    for models in each:
        model = next((model.name for model in models.expected()), None)
        label = model or "local"
        systems = {f"{label} {path}": read_text(path) for path in prompts if model}
        for name, system in (systems or {label: prompt("classifier", override)}).items():
            with progress(name, len(examples)) as advance:
                tick = map(advance, count(1)).__next__
                scores[name] = judging.score(asyncio.run(judging.run(examples, models, system, at_once, tick)))
    return scores


def critics(file: Path | None, each: Iterable[Models], at_once: int, progress: Progress) -> Scores:
    turns = read_labelled(LabelledTurn, labelled_file(file, "critic-turns"))
    if not any(turn.is_an_offence for turn in turns):
        raise GuardError(f"{file} has no turn of the kind `lasting`, so there is no lesson to hold its turns to.")
    scores = {}
    for models in each:
        if not models.expected():
            raise GuardError("The critic needs a model. Name one with --judge, or set openai_base_url.")
        model = models.expected()[0]
        with progress(model.name, len(turns)) as advance:
            tick = map(advance, count(1)).__next__
            scores[model.name] = asyncio.run(score_critic(turns, model, at_once, tick))
    return scores


def builders(file: Path | None, settings: Settings, strategies: list[str], progress: Progress) -> Scores:
    """Score a model with each strategy, or with none the rule compiler."""
    cases = read_labelled(gating.GateCase, labelled_file(file, "gates-held-out"))
    scores = {}
    unknown = [name for name in strategies if name not in STRATEGIES]
    if unknown:
        raise GuardError(f"There is no strategy {unknown[0]!r}. Choose from: {', '.join(STRATEGIES)}.")
    if strategies and not Models(settings).providers:
        raise GuardError("Strategies are a model's ways to build. Name one with --judge, or set openai_base_url.")
    setups = {name: {"builder": "model", "strategy": name} for name in strategies}
    for name, setup in (setups or {"compiler": {"builder": "compiler"}}).items():
        with progress(name, len(cases)) as advance:
            tick = map(advance, count(1)).__next__
            scores[name] = asyncio.run(gating.score_gates(cases, settings.model_copy(update=setup), tick))
    return scores


def pairs(file: Path | None) -> Scores:
    return {"matching": gating.score_pairs(read_labelled(gating.Pair, labelled_file(file, "pairs-held-out")))}
