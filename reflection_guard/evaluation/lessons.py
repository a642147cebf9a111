"""How much of what a judge learns is right, and how much of what there is to learn it finds."""

import math
from typing import Any, NamedTuple


class TurnScore(NamedTuple):
    holds_a_lesson: bool
    lessons: int
    candidates: int


def wilson(part: int, whole: int) -> list[float]:
    """The 95% interval of a share. Unlike a bootstrap's, it is honest about 3 out of 3."""
    share, spread = part / whole, 1.96**2 / whole
    half = math.sqrt(spread * share * (1 - share) + spread**2 / 4)
    return [round((share + spread / 2 + sign * half) / (1 + spread), 4) + 0.0 for sign in (-1, 1)]


def lesson_figures(turns: list[TurnScore]) -> tuple[dict[str, Any], dict[str, list[float]]]:
    """The figures and their intervals. A share of nothing is None."""
    holding = [turn for turn in turns if turn.holds_a_lesson]
    shown, candidates = sum(turn.lessons for turn in turns), sum(turn.candidates for turn in turns)
    shares = {
        "lesson_precision": (sum(turn.lessons for turn in holding), shown, 1),
        "lesson_recall": (sum(bool(turn.lessons) for turn in holding), len(holding), 1),
        "lesson_or_candidate_recall": (sum(bool(t.lessons or t.candidates) for t in holding), len(holding), 1),
        "candidates_per_100_turns": (candidates, len(turns), 100),
    }
    figures = {name: round(scale * part / whole, 4) if whole else None for name, (part, whole, scale) in shares.items()}
    intervals = {
        name: [round(scale * end, 4) for end in wilson(part, whole)]
        for name, (part, whole, scale) in shares.items()
        if 0 < whole >= part
    }
    return {"turns_with_a_lesson": len(holding), "lessons_shown": shown} | figures, intervals
