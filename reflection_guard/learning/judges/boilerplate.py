"""Long text that recurs word for word is a wrapper's or a template's, unless it is the owner's rules said again."""

import hashlib
import re
from itertools import groupby

from reflection_guard.english.reader import is_rule
from reflection_guard.records import Correction, Exchange
from reflection_guard.store.store import Store
from reflection_guard.text.sentences import is_english, sentences

_LONG = 200  # characters
_LONGEST_RETYPED = 1000  # characters. A longer message that recurs is a template
_OCCASIONS = 3  # people do send one message twice
_AFTER_A_SENTENCE = re.compile(r"(?<=[.!?]\s)|(?<=[\n。])")  # the stored digests are of these pieces


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(" ".join(text.split()).encode(), digest_size=6).digest())


def _pieces(text: str) -> list[tuple[str, int]]:
    return [(piece, _digest(piece)) for piece in _AFTER_A_SENTENCE.split(text)] if len(text) >= _LONG else []


def _may_be_the_owners(passage: str, message: str) -> bool:
    """A wrapper stands beside the owner's words, and mostly describes. People repeat their rules."""
    if len(passage) > _LONGEST_RETYPED:
        return False
    if passage.strip() == message.strip() or not is_english(passage):
        return True
    said = sentences(passage)
    return 2 * sum(map(is_rule, said)) >= len(said)


def _runs(store: Store, text: str) -> list[tuple[str, set[str]]]:
    """Split the text. A part that is boilerplate comes with the exchanges that it was noted in."""
    pieces = _pieces(text)
    seen = store.passages.occasions([digest for _, digest in pieces]) if pieces else {}

    def recurs(piece: tuple[str, int]) -> bool:
        return not piece[0].strip() or len(seen.get(piece[1], ())) >= _OCCASIONS

    parts = []
    for has_recurred, group in groupby(pieces, recurs):
        run = list(group)
        part = "".join(piece for piece, _ in run)
        is_boilerplate = has_recurred and len(part) >= _LONG and not _may_be_the_owners(part, text)
        parts.append((part, {key for _, digest in run for key in seen.get(digest, ()) if is_boilerplate}))
    return parts or [(text, set())]


def _without(store: Store, text: str) -> str:
    return "".join("\n" if exchanges else part for part, exchanges in _runs(store, text)).strip()


def without_boilerplate(store: Store, exchange: Exchange) -> Exchange:
    return exchange.but(user=_without(store, exchange.user), asked=_without(store, exchange.asked))


def note(store: Store, exchange: Exchange) -> list[Correction]:
    """Count the message's sentences. Return the corrections that held what now proves to be boilerplate."""
    digests = [digest for piece, digest in _pieces(exchange.user) if piece.strip()]
    if not digests:
        return []
    with store.transaction(redoable=True):
        seen = {digest: list[str]() for digest in digests} | store.passages.occasions(digests)
        fresh = [digest for digest, keys in seen.items() if len(keys) < _OCCASIONS and exchange.id not in keys]
        # A message that is sent again, or read again from a transcript, is one occasion.
        occasion = _digest(f"{exchange.session} {exchange.time // 3600} {exchange.user}")
        before = _without(store, exchange.user)
        store.passages.note(fresh, occasion, exchange.id)
        if _without(store, exchange.user) == before:
            return []
        tainted = {key for _, exchanges in _runs(store, exchange.user) for key in exchanges} - {exchange.id}
        return [correction for key in tainted for correction in store.corrections.where(exchange=key, dismissed=False)]
