"""Scores the local judge on each group of people, with the weights that never saw that group."""

import argparse
import random
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from reflection_guard.learning.judges.local import LocalJudge
from reflection_guard.records import Exchange, Verdict
from training.rows import Turn, groups, read_turns


class Judged(NamedTuple):
    kind: str
    verdict: Verdict
    urgent: bool

    @property
    def holds_a_lesson(self) -> bool:
        return self.kind in ("lasting", "rule")


def judged(turns: list[Turn], weights: Path) -> list[Judged]:
    judge = LocalJudge(weights)
    exchanges = ((turn["kind"], Exchange.model_validate(turn)) for turn in turns)
    return [Judged(kind, judge.judge(exchange), judge.urgency(exchange)) for kind, exchange in exchanges]


def found(turn: Judged) -> bool:
    return turn.verdict.label == "CORRECTION" and turn.kind in ("lasting", "once", "ok")


def corrects(turn: Judged) -> bool:
    return turn.kind in ("lasting", "once")


# Each figure is a ratio of two sums, and each function gives one turn's part in both.
FIGURES: dict[str, Callable[[Judged], tuple[int, int]]] = {
    "precision": lambda t: (found(t) and corrects(t), found(t)),
    "recall": lambda t: (found(t) and corrects(t), corrects(t)),
    "F1": lambda t: (2 * (found(t) and corrects(t)), found(t) + corrects(t)),
    "shown lessons that are right": lambda t: (len(t.verdict.lessons) * t.holds_a_lesson, len(t.verdict.lessons)),
    "lessons found, with candidates": lambda t: (t.holds_a_lesson and bool(t.verdict.teachings), t.holds_a_lesson),
    "candidates that are right": lambda t: (len(t.verdict.candidates) * t.holds_a_lesson, len(t.verdict.candidates)),
    "candidates for each turn": lambda t: (len(t.verdict.candidates), 1),
    "urgent turns": lambda t: (t.urgent, 1),
    "corrections that are urgent": lambda t: (t.urgent and corrects(t), corrects(t)),
}


def ratio(parts: list[tuple[int, int]]) -> float:
    above, below = map(sum, zip(*parts, strict=True))
    return above / below if below else 0.0


def report(title: str, turns: list[Judged]) -> None:
    print(f"{title}: {len(turns)} turns, with 95% bootstrap intervals")
    for name, figure in FIGURES.items():
        parts, chance = [figure(turn) for turn in turns], random.Random(0)
        again = sorted(ratio(chance.choices(parts, k=len(parts))) for _ in range(400))
        above, below = map(sum, zip(*parts, strict=True))
        print(f"  {name:32}{ratio(parts):.3f} ({again[10]:.2f} to {again[-11]:.2f})  {above}/{below}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="labelled real turns, as JSON Lines")
    parser.add_argument("runs", type=Path, help="holds a folder of weights for each group")
    parser.add_argument("groups", nargs="+", choices=["first", "second", "test"], help="leave out test while tuning")
    given = parser.parse_args()
    people, everyone = groups(read_turns(given.data)), []
    for name in given.groups:
        report(name, turns := judged(people[name], given.runs / name))
        everyone += turns
    if len(given.groups) > 1:
        report("together", everyone)


if __name__ == "__main__":
    main()
