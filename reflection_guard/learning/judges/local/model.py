"""The trained models that ship in the package, run on one thread. training/README.md says how they are made."""

import json
import os
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from reflection_guard.english.messages import BLAME, NO_BLAME
from reflection_guard.errors import GuardError
from reflection_guard.learning.judges.local.features import logit, tokens
from reflection_guard.records import Category

SHIPPED = Path(__file__).parent / "weights"
# Added to the log odds of a correction. These are too rare in real turns for training to weigh them fully.
_SHIFTS = ((NO_BLAME, -2.0), (BLAME, 1.5))
# A long message is mostly a new brief, and both models read only its start.
_LONG = 600
_SHIFT_IF_LONG = -1.5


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
