"""The trained head: linear scores over the features, kept as plain numbers in head.json."""

import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from reflection_guard.judging.local.features import Features
from reflection_guard.records import Category

WEIGHTS = Path(__file__).with_name("head.json")


class Scores(NamedTuple):
    correction: float
    lasting: float
    category: Category


class Head:
    def __init__(self, numbers: dict[str, Any]) -> None:
        # Each row has a weight for: correction, lasting, and then each category in order.
        self.named: dict[str, list[float]] = numbers["named"]
        self.bias, self.vector = np.array(numbers["bias"]), np.array(numbers["vector"])
        # Both on the calibrated probability: a correction from here up; ruled out below here.
        self.threshold: float = numbers["threshold"]
        self.screen: float = numbers["screen"]

    def score(self, features: Features) -> Scores:
        known = [name for name in features.named if name in self.named]
        total = self.bias + np.array([features.named[n] for n in known]) @ np.array([self.named[n] for n in known])
        if features.vector is not None:
            total += features.vector @ self.vector
        correction, lasting = 1 / (1 + np.exp(-total[:2].clip(-30, 30)))
        return Scores(float(correction), float(lasting), list(Category)[int(total[2:].argmax())])


@cache
def trained(*, with_encoder: bool) -> Head:
    return Head(json.loads(WEIGHTS.read_text("utf-8"))["encoder" if with_encoder else "cues"])
