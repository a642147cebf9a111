"""Reads the labelled turns, and splits them by person."""

import json
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

CATEGORIES = {
    "P": "PROCESS_VIOLATION",
    "F": "FACTUAL_ERROR",
    "S": "STYLE_VIOLATION",
    "A": "ASSUMPTION_WRONG",
    "R": "RULE_REPEATED",
    "D": "SCOPE_DRIFT",
}
Turn = dict[str, Any]


class Row(NamedTuple):
    user: str
    assistant: str
    kind: str  # lasting, rule, once, failure or ok
    category: str | None
    real: bool


def read_turns(file: Path) -> list[Turn]:
    return [json.loads(line) for line in file.read_text("utf-8-sig").split("\n") if line.strip()]


def real_rows(turns: list[Turn]) -> list[Row]:
    typed = (turn for turn in turns if turn["kind"] != "auto")
    return [Row(turn["user"], turn["assistant"], turn["kind"], turn.get("category"), real=True) for turn in typed]


def synthetic_rows() -> list[Row]:
    rows = []
    for file in sorted(Path(__file__).parent.glob("*.txt")):
        for line in file.read_text("utf-8").splitlines():
            code, assistant, user = line.replace("\\n", "\n").split("|")
            kind = {"O": "ok", "O+": "rule", "X": "failure"}.get(code, "lasting" if "+" in code else "once")
            rows.append(Row(user, assistant, kind, CATEGORIES.get(code[0]), real=False))
    return rows


def unscored(rows: list[Row]) -> list[Row]:
    """Without any message that an eval file holds too, as a short real one may by chance."""
    files = Path(__file__).parent.parent.glob("eval/eval-*.jsonl")
    scored = {turn["user"].lower().strip(" .!") for file in files for turn in read_turns(file)}
    return [row for row in rows if row.user.lower().strip(" .!") not in scored]


def groups(turns: list[Turn]) -> dict[str, list[Turn]]:
    """The `test` part, and the people of `train` in two groups of about equal size."""
    train = [turn for turn in turns if turn["part"] == "train"]
    halves: tuple[list[Turn], list[Turn]] = ([], [])
    for person, _ in Counter(turn["person"] for turn in train).most_common():
        min(halves, key=len).extend(turn for turn in train if turn["person"] == person)
    return {"first": halves[0], "second": halves[1], "test": [turn for turn in turns if turn["part"] == "test"]}
