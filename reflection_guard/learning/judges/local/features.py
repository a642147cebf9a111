"""What the trained models read of an exchange. Training imports this too, so retrain after a change.

The network reads tokens. A linear model reads short runs of words and letters, and errs on other turns, so both vote.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

_MOST_READ = 400  # characters
_LENGTHS = (1.0, 1.0, 0.5)
_START = 101
_SEPARATOR = 102
_OF_THE_MESSAGE = 72  # tokens
_OF_THE_REPLY = 24
_LETTERS_IN_A_TOKEN = 10  # at most, near enough: saves splitting a long paste that is then cut


def tokens(encode: Callable[[str], list[int]], words: str, reply: str) -> tuple[list[int], list[int]]:
    """Encode the start of the owner's words and the end of the reply, with 0 or 1 for whose each token is."""
    first = [_START, *encode(words[: _OF_THE_MESSAGE * _LETTERS_IN_A_TOKEN])[1:-1][:_OF_THE_MESSAGE], _SEPARATOR]
    second = [*encode(reply[-_OF_THE_REPLY * _LETTERS_IN_A_TOKEN :])[1:-1][-_OF_THE_REPLY:], _SEPARATOR]
    return first + second, [0] * len(first) + [1] * len(second)


def ngrams(words: str) -> tuple[list[str], list[str], list[str]]:
    """List the words and their pairs, runs of two to four letters, and the opening words."""
    text = words[:_MOST_READ].lower()
    parts = ["^", *re.findall(r"[\w']+|\?", text)]
    padded = [f" {word} " for word in text.split()]
    runs = [f"#{word[at : at + size]}" for word in padded for size in (2, 3, 4) for at in range(len(word) - size + 1)]
    start = [part for part in parts[1:] if part != "?"][:4]
    opening = [f"@{gram}" for gram in (*start, " ".join(start[:2]), " ".join(start[:3]))]
    return parts + [f"{first} {second}" for first, second in pairwise(parts)], runs, opening


def features(words: str, table: Mapping[str, Sequence[float]]) -> dict[str, float]:
    """Compute TF-IDF, with each kind scaled to its length. A row of `table` begins with the IDF."""
    found = {}
    for kind, scale in zip(ngrams(words), _LENGTHS, strict=True):
        values = {gram: (1 + math.log(n)) * table[gram][0] for gram, n in Counter(kind).items() if gram in table}
        length = math.hypot(*values.values())
        found.update({gram: scale * value / length for gram, value in values.items()})
    return found


def logit(words: str, table: Mapping[str, Sequence[float]], bias: float) -> float:
    """Compute the log odds of a correction."""
    return bias + sum(value * table[gram][1] for gram, value in features(words, table).items())
