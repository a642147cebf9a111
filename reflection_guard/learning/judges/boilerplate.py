"""Long text that recurs word for word is a wrapper's or a template's, not something that the owner just said."""

import hashlib
import re
from itertools import groupby

from reflection_guard.records import Correction, Exchange
from reflection_guard.store.store import Store

_LONG = 200  # characters
_OCCASIONS = 3  # people do send one message twice
_AFTER_A_SENTENCE = re.compile(r"(?<=[.!?]\s)|(?<=[\n。])")


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(" ".join(text.split()).encode(), digest_size=6).digest())


def _pieces(text: str) -> list[tuple[str, int]]:
    return [(piece, _digest(piece)) for piece in _AFTER_A_SENTENCE.split(text)] if len(text) >= _LONG else []


def _runs(store: Store, text: str) -> list[tuple[str, set[str]]]:
    """The text in parts. A part that is boilerplate comes with the exchanges that it was noted in."""
    pieces, parts = _pieces(text), list[tuple[str, set[str]]]()
    seen = store.passages.occasions([digest for _, digest in pieces]) if pieces else {}
    for recurs, group in groupby(
        pieces, lambda piece: not piece[0].strip() or len(seen.get(piece[1], ())) >= _OCCASIONS
    ):
        run = list(group)
        part = "".join(piece for piece, _ in run)
        exchanges = {exchange for _, digest in run for exchange in seen.get(digest, ())}
        parts.append((part, exchanges if recurs and len(part) >= _LONG else set()))
    return parts or [(text, set())]


def without_boilerplate(store: Store, exchange: Exchange) -> Exchange:
    user, asked = (
        "".join("\n" if exchanges else part for part, exchanges in _runs(store, text)).strip()
        for text in (exchange.user, exchange.asked)
    )
    return exchange.but(user=user, asked=asked)


def note(store: Store, exchange: Exchange) -> list[Correction]:
    """Count the message's sentences. Returns the corrections that held what now proves to be boilerplate."""
    digests = [digest for piece, digest in _pieces(exchange.user) if piece.strip()]
    if not digests:
        return []
    with store.transaction(redoable=True):
        seen = store.passages.occasions(digests)
        # A message that is sent again, or read again from a transcript, is one occasion.
        occasion = _digest(f"{exchange.session} {exchange.time // 3600} {exchange.user}")
        fresh = [d for d in digests if len(known := seen.get(d, ())) < _OCCASIONS and exchange.id not in known]
        before = without_boilerplate(store, exchange).user
        store.passages.note(fresh, occasion, exchange.id)
        if without_boilerplate(store, exchange).user == before:
            return []
        keys = {key for _, exchanges in _runs(store, exchange.user) for key in exchanges} - {exchange.id}
        return [correction for key in keys for correction in store.corrections.where(exchange=key, dismissed=False)]
