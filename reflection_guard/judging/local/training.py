"""Trains the local judge's head: `make train`. training/README.md describes the data."""

import json
import random
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, sparse, special
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from reflection_guard.judging.local import cues
from reflection_guard.judging.local.encoder import Encoder
from reflection_guard.judging.local.features import Features, features
from reflection_guard.judging.local.head import WEIGHTS
from reflection_guard.text.own_words import own_words

FOLDS = 5
_PENALTY = 1.0
_SCREEN_RECALL = 0.99
_OFFERS = ("", "", "Would you like me to go on?", "Let me know if you want any changes.", "What should I do next?")


class Row(NamedTuple):
    code: str
    assistant: str
    user: str
    fold: int
    weight: float = 1.0
    written: bool = True


def read_rows(folder: Path) -> list[Row]:
    lines = [line for file in sorted(folder.glob("*.txt")) for line in file.read_text("utf-8").splitlines()]
    fields = [line.replace("\\n", "\n").split("|") for line in lines]
    return [Row(code, assistant, user, n % FOLDS) for n, (code, assistant, user) in enumerate(fields)]


def lengthened(rows: list[Row]) -> list[Row]:
    """Each row again as in a real log: a long reply, more said around the point, corrections rare.

    Padding comes from the row's own fold, so that cross-validation stays honest.
    """
    chance, more = random.Random(0), []
    for fold in range(FOLDS):
        ours = [row for row in rows if row.fold == fold]
        ordinary = [row for row in ours if row.code == "O" and "?" not in row.assistant]
        chatter = [row.user for row in ordinary if cues.weight(row.user) <= 0 and len(row.user) > 25]
        for row in ours:
            report = " ".join(other.assistant for other in chance.sample(ordinary, 14))
            offer = "" if "?" in row.assistant else chance.choice(_OFFERS)
            reply = f"{report}\n\n{row.assistant}\n\n{offer}"
            before, after = (chance.sample(chatter, chance.choice(sizes)) for sizes in ((0, 0, 1), (0, 1, 1, 2)))
            # Whether words with no cue correct a long reply can't be told from these features.
            weight = 1.0 if row.code == "O" else 0.3 if cues.weight(row.user) > 0 else 0.05
            padded = " ".join([*before, row.user.rstrip(".") + ".", *after]) if before or after else row.user
            more.append(Row(row.code, reply, padded, fold, weight, written=False))
            if chance.random() < 0.3:
                more.append(Row(row.code, row.assistant, padded, fold, 0.4, written=False))
            if chance.random() < 0.15:
                more.append(Row(row.code, "", row.user, fold, 0.4, written=False))
    return more


def fit_signed(matrix: Any, truth: Any, weights: Any, names: list[str]) -> Any:
    """Logistic regression in which a cue of blame never speaks for OK, nor an excuse for a correction."""
    expected = dict.fromkeys(cues.BLAME, 1.0) | dict.fromkeys(cues.RULE | cues.HINT, 0.3)
    expected |= dict.fromkeys(cues.EXCUSE, -1.0) | {
        "dont": 1.0,
        "never": 1.0,
        "undo": 1.0,
        "i_thought": 2.0,
        "verdict": 5.0,
    }
    expected |= {"blame_twice": 0.1, "you_omitted": 2.0, "you_harmed": 2.0}
    prior = np.array([expected.get(name, 0.0) for name in names] + [0.0] * (matrix.shape[1] - len(names)))
    bounds = [(mean / 2, None) if mean > 0 else (None, mean / 2) if mean < 0 else (None, None) for mean in prior]

    def loss(values: Any) -> tuple[float, Any]:
        scores, drift = matrix @ values[:-1] + values[-1], values[:-1] - prior
        errors = weights * (special.expit(scores) - truth)
        total = weights @ (np.logaddexp(0, scores) - truth * scores) + _PENALTY * drift @ drift / 2
        return total, np.append(matrix.T @ errors + _PENALTY * drift, errors.sum())

    start = np.append(prior, 0)
    return optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[*bounds, (None, None)]).x


def fit_detector(matrix: Any, truth: Any, weights: Any, names: list[str]) -> Any:
    """The mean of a fit with the encoder's vectors and one without, since vectors carry the topic too."""
    plain = fit_signed(matrix[:, : len(names)], truth, weights, names)
    if matrix.shape[1] == len(names):
        return plain
    padded = np.concatenate([plain[:-1], np.zeros(matrix.shape[1] - len(names)), plain[-1:]])
    return (fit_signed(matrix, truth, weights, names) + padded) / 2


def train(rows: list[Row], seen: list[Features], *, with_encoder: bool) -> dict[str, Any]:
    vectorizer = DictVectorizer()
    named = vectorizer.fit_transform(
        [{k: v for k, v in f.named.items() if with_encoder or k != "similarity"} for f in seen]
    )
    written = np.array([row.written for row in rows])
    names = vectorizer.get_feature_names_out()
    common = (np.asarray((named[written] != 0).sum(axis=0)).ravel() >= 3) | ~np.char.startswith(
        names.astype(str), "word "
    )
    names = list(names[common])
    blocks = [named[:, common], *([np.array([f.vector for f in seen])] if with_encoder else [])]
    matrix = sparse.hstack([sparse.csr_matrix(block) for block in blocks]).tocsr()
    truth, weights = np.array([row.code != "O" for row in rows]), np.array([row.weight for row in rows])

    unseen, folds = np.zeros(len(rows)), np.array([row.fold for row in rows])
    for fold in range(FOLDS):
        values = fit_detector(matrix[folds != fold], truth[folds != fold], weights[folds != fold], names)
        unseen[folds == fold] = matrix[folds == fold] @ values[:-1] + values[-1]
    platt = LogisticRegression(C=100).fit(unseen[:, None], truth, sample_weight=weights)
    chances = platt.predict_proba(unseen[:, None])[:, 1]
    right = int((written & truth & (chances >= 0.5)).sum())
    precision, recall = right / (written & (chances >= 0.5)).sum(), right / (written & truth).sum()
    print(f"encoder {with_encoder}: cross-validated precision {precision:.3f}, recall {recall:.3f}")
    detector = fit_detector(matrix, truth, weights, names) * platt.coef_[0, 0]
    detector[-1] += platt.intercept_[0]

    def among_corrections(labels: list[Any]) -> Any:
        shares = np.where(written, 1.0, 0.3)[truth]
        model = LogisticRegression(C=1.5, max_iter=2000).fit(matrix[truth], np.array(labels)[truth], shares)
        return np.column_stack([model.coef_, model.intercept_])

    lasting = among_corrections([row.code.endswith("+") for row in rows])
    categories = among_corrections(["PFSARDO".index(row.code[0]) for row in rows])
    table = np.vstack([detector, lasting, categories]).T.round(3) + 0.0
    return {
        "threshold": 0.5,
        "screen": round(float(np.quantile(chances[truth], 1 - _SCREEN_RECALL)), 4),
        "bias": table[-1].tolist(),
        "named": dict(zip(names, table[: len(names)].tolist(), strict=True)),
        "vector": table[len(names) : -1].tolist(),
    }


def main(data: Path, encoder_folder: Path) -> None:
    rows, encoder = read_rows(data), Encoder(encoder_folder)
    print(f"{len(rows)} exchanges")
    rows += lengthened(rows)
    seen = [features(own_words(row.user), row.assistant, encoder) for row in rows]
    heads = {name: train(rows, seen, with_encoder=name == "encoder") for name in ("cues", "encoder")}
    WEIGHTS.write_text(json.dumps(heads, separators=(",", ":")).replace('],"', '],\n"') + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
