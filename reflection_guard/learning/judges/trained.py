"""The trained models that ship in the package run on one thread. training/README.md says how they are made.

The network reads tokens. A linear model reads short runs of words and letters, and errs on other turns, so both vote.
Training imports `tokens`, `ngrams` and `features`, so retrain after a change to those.
"""

import json
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from reflection_guard.english.messages import BLAME, NO_BLAME
from reflection_guard.errors import GuardError
from reflection_guard.records import Category

_MOST_READ = 400  # characters
_LENGTHS = (1.0, 1.0, 0.5)
_START = 101
_SEPARATOR = 102
_OF_THE_MESSAGE = 72  # tokens
_OF_THE_REPLY = 24
_LETTERS_IN_A_TOKEN = 10  # at most, near enough: saves splitting a long paste that is then cut
SHIPPED = Path(__file__).parent / "weights"
# Added to the log odds of a correction. These are too rare in real turns for training to weigh them fully.
_SHIFTS = ((NO_BLAME, -2.0), (BLAME, 1.5))
# A long message is mostly a new brief, and both models read only its start.
_LONG = 600
_SHIFT_IF_LONG = -1.5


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


class Chances(NamedTuple):
    correction: float
    lesson: float
    failure: float  # that the owner only reports that something still fails
    category: Category


@lru_cache(maxsize=32)  # a turn is read for its urgency, and again for its verdict
def chances(folder: Path, words: str, reply: str) -> Chances:
    import numpy as np

    tokenizer, session, linear = _load(folder)
    # The tokenizer refuses half of a surrogate pair, which a cut emoji leaves behind.
    ids, sides = tokens(lambda text: tokenizer.encode(text.encode(errors="replace").decode()).ids, words, reply)
    logits = session.run(None, {"ids": np.array([ids], np.int64), "sides": np.array([sides], np.int64)})[0][0]
    logits[0] = (logits[0] + logit(words, **linear)) / 2
    logits[0] += next((shift for phrase, shift in _SHIFTS if phrase.find(words[:400])), 0)
    logits[0] += _SHIFT_IF_LONG * (len(words) > _LONG)
    correction, lesson, failure = (1 / (1 + np.exp(-logits[:3]))).tolist()
    return Chances(correction, lesson, failure, list(Category)[logits[3:].argmax()])


@cache
def _load(folder: Path) -> tuple[Any, Any, dict[str, Any]]:
    # Its official builds report to Microsoft from the moment that they are loaded.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.log_severity_level = 3
    try:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.padding = tokenizer.truncation = None
        session = onnxruntime.InferenceSession(str(folder / "model.onnx"), options, ["CPUExecutionProvider"])
        return tokenizer.compile(), session, json.loads((folder / "ngrams.json").read_bytes())
    except Exception as error:  # neither library has an error class of its own
        raise GuardError(f"The local judge can't load {folder}: {error}. Install reflection-guard again.") from error
