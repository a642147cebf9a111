"""What the local judge's head sees of an exchange."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from reflection_guard.judging.local.cues import cues, weight
from reflection_guard.judging.local.encoder import Encoder, Vector, unit
from reflection_guard.text.clean import clip_middle
from reflection_guard.text.sentences import respelt, sentences

_MAX_WORDS, _MAX_SENTENCES = 90, 60


@dataclass(frozen=True)
class Features:
    named: dict[str, float]
    vector: Vector | None


def features(own_words: str, assistant: str, encoder: Encoder | None) -> Features:
    parts = sentences(respelt(clip_middle(own_words, 6000)))
    parts = parts if len(parts) <= _MAX_SENTENCES else parts[:30] + parts[-30:]
    ranked = sorted(parts, key=weight, reverse=True) if len(parts) > 1 else parts
    # Of a long message, keep the sentences that look most like a complaint, in their order.
    kept, words = set(), 0
    for part in ranked:
        if words < _MAX_WORDS:
            kept.add(part)
            words += len(part.split())
    text = "\n".join(part[:600] for part in parts if part in kept)
    shouted = re.search(r"\b(?:NEVER|NOT|STOP|AGAIN|ALWAYS|MUST|TOLD|EVERY)\b", text) is not None
    reply = clip_middle(assistant, 1500).strip().lower().replace("’", "'").replace("\xa0", " ")
    named = dict.fromkeys(cues(text.lower(), reply, shouted), 1.0)

    focus = " ".join(part[:300] for part in parts if part in ranked[:2])
    tokens = ["^", *re.findall(r"[a-z']+|[?!,]", re.sub(r"\d+", " num ", focus.lower()))]
    grams = {*tokens, *(" ".join(pair) for pair in pairwise(tokens))}
    named |= {f"word {gram}": 2 / len(grams) ** 0.5 for gram in grams}
    if encoder is None:
        return Features(named, None)
    by_token = encoder.tokens(focus, 64)
    meaning, theirs = unit(by_token.mean(axis=0)), encoder.encode(reply[-160:], 32)
    if len(reply) <= 300:
        named["similarity"] = 3 * float(meaning @ theirs)
    else:
        theirs *= 0
    return Features(named, np.concatenate([2.5 * meaning, 3 * unit(by_token.max(axis=0)), 1.2 * theirs]))
