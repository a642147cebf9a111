"""A linear model over short runs of words and letters. It errs on other turns than the network, so both vote."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

_MOST_READ = 400  # characters


def ngrams(words: str) -> tuple[list[str], list[str]]:
    """Words and pairs of words, then runs of two to four letters. Training imports this too."""
    text = words[:_MOST_READ].lower()
    parts = ["^", *re.findall(r"[\w']+|\?", text)]
    padded = [f" {word} " for word in text.split()]
    runs = [f"#{word[at : at + size]}" for word in padded for size in (2, 3, 4) for at in range(len(word) - size + 1)]
    return parts + [f"{first} {second}" for first, second in pairwise(parts)], runs


def features(words: str, table: Mapping[str, Sequence[float]]) -> dict[str, float]:
    """TF-IDF, with each of the two kinds scaled to length one. A row of `table` begins with the IDF."""
    found = {}
    for kind in ngrams(words):
        values = {gram: (1 + math.log(n)) * table[gram][0] for gram, n in Counter(kind).items() if gram in table}
        length = math.hypot(*values.values())
        found.update({gram: value / length for gram, value in values.items()})
    return found


def logit(words: str, table: Mapping[str, Sequence[float]], bias: float) -> float:
    """The log odds of a correction."""
    return bias + sum(value * table[gram][1] for gram, value in features(words, table).items())
