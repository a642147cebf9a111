"""A linear model over short runs of words and letters. It errs on other turns than the network, so both vote."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

_MOST_READ = 400  # characters
_LENGTHS = (1.0, 1.0, 0.5)


def ngrams(words: str) -> tuple[list[str], list[str], list[str]]:
    """Words and their pairs, runs of two to four letters, and the opening words. Training imports this too."""
    text = words[:_MOST_READ].lower()
    parts = ["^", *re.findall(r"[\w']+|\?", text)]
    padded = [f" {word} " for word in text.split()]
    runs = [f"#{word[at : at + size]}" for word in padded for size in (2, 3, 4) for at in range(len(word) - size + 1)]
    start = [part for part in parts[1:] if part != "?"][:4]
    opening = [f"@{gram}" for gram in (*start, " ".join(start[:2]), " ".join(start[:3]))]
    return parts + [f"{first} {second}" for first, second in pairwise(parts)], runs, opening


def features(words: str, table: Mapping[str, Sequence[float]]) -> dict[str, float]:
    """TF-IDF, with each kind scaled to its length. A row of `table` begins with the IDF."""
    found = {}
    for kind, scale in zip(ngrams(words), _LENGTHS, strict=True):
        values = {gram: (1 + math.log(n)) * table[gram][0] for gram, n in Counter(kind).items() if gram in table}
        length = math.hypot(*values.values())
        found.update({gram: scale * value / length for gram, value in values.items()})
    return found


def logit(words: str, table: Mapping[str, Sequence[float]], bias: float) -> float:
    """The log odds of a correction."""
    return bias + sum(value * table[gram][1] for gram, value in features(words, table).items())
