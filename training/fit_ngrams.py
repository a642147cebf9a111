"""Fits the linear model that votes beside the network."""

import json
import math
from collections import Counter
from itertools import chain
from pathlib import Path

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from reflection_guard.learning.judges.local import features, ngrams
from reflection_guard.text.own_words import own_words
from training.rows import Row

SYNTHETIC_WEIGHT = 0.1


def fit_ngrams(rows: list[Row], file: Path) -> None:
    rows = [row for row in rows if row.kind in ("lasting", "once", "ok")]
    texts, truth = [own_words(row.user) for row in rows], [row.kind != "ok" for row in rows]
    counts = Counter(gram for text in texts for gram in set(chain(*ngrams(text))))
    table = {gram: [round(1 + math.log(len(texts) / n), 2)] for gram, n in sorted(counts.items()) if n >= 4}
    # Real corrections are rare, so together they are given the weight of all other real turns.
    real = Counter(corrects for row, corrects in zip(rows, truth, strict=True) if row.real)
    weights = [real.total() / 2 / real[row.kind != "ok"] if row.real else SYNTHETIC_WEIGHT for row in rows]
    columns = DictVectorizer()
    matrix = columns.fit_transform([features(text, table) for text in texts])
    # An n-gram that leans to one side is scaled up, so that the penalty holds it back less.
    among, others = (1 + np.ravel((matrix[np.equal(truth, side)] > 0).sum(0)) for side in (True, False))
    lean = 1.5 * np.sqrt(np.abs(np.log(among / among.sum() / (others / others.sum()))))
    model = LogisticRegression(C=1, max_iter=1000).fit(matrix.multiply(lean), truth, weights)
    for gram, weight in zip(columns.feature_names_, model.coef_[0] * lean, strict=True):
        table[gram].append(round(float(weight), 3))
    saved = {"bias": round(float(model.intercept_[0]), 3), "table": table}
    file.write_text(json.dumps(saved, separators=(",", ":")) + "\n")
