"""Loads the compiler's tables, and compares what people write with the plain words in them."""

import tomllib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from importlib.resources import files
from typing import Any

from Stemmer import Stemmer

from reflection_guard.text.phrases import Phrase


def table(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(f"{name}.toml").read_text("utf-8"))


WORDS: dict[str, list[str]] = {
    name: [item.strip() for item in items.split(",")] for name, items in table("words").items()
}
_OR = Phrase(
    "what parts the items of a list",
    r",? (?:or|and|nor) (?:no )?|, ",
    examples=["npm or yarn", "emoji, tables"],
    counterexamples=["force push"],
)


@lru_cache(maxsize=8192)
def stem(word: str) -> str:
    # A stemmer keeps state while it works, so threads can't share one.
    return str(Stemmer("english", 0).stemWord(word)) if word.isalpha() else word


@lru_cache(maxsize=4096)
def key(phrase: str) -> tuple[str, ...]:
    """The same for "force-pushing the branch" and "force push branches". A past tense reports, so it stays apart."""
    found = []
    for word in phrase.lower().split():
        if word == "`any`" or word.startswith("-"):
            found.append(word)
        elif word not in WORDS["determiners"]:
            found += [part if part.endswith("ed") else stem(part) for part in word.strip("`,").split("-")]
    return tuple(found)


def among(names: Iterable[str], phrase: str) -> bool:
    return key(phrase) in map(key, names)


def after(starts: Iterable[str], phrase: str) -> str | None:
    """The rest of the phrase, if it opens with one of these. The longest wins."""
    words, keys = phrase.split(), set(map(key, starts))
    for count in range(min(len(words), 5), 0, -1):
        if key(words[count - 1]) and key(" ".join(words[:count])) in keys:
            return " ".join(words[count:])
    return None


@lru_cache(maxsize=64)
def _padded(each: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f" {words} " for words in each if words)


def trimmed(phrase: str, opening: Sequence[str] = (), ending: Sequence[str] = ()) -> str:
    """Without any number of these exact words at its start and at its end."""
    starts, ends = _padded(tuple(opening)), _padded(tuple(ending))
    while True:
        phrase = phrase.strip(" ,")
        padded = f" {phrase.lower().replace(',', ' ')} "
        if padded.startswith(starts):
            phrase = phrase[max(len(words) for words in starts if padded.startswith(words)) - 2 :]
        elif padded.endswith(ends):
            phrase = phrase[: 2 - max(len(words) for words in ends if padded.endswith(words))]
        else:
            return phrase


@lru_cache(maxsize=1024)
def bare(clause: str) -> str:
    """Without the words around it that change nothing."""
    return trimmed(clause, WORDS["openers"] + WORDS["requests"] + WORDS["leads"] + WORDS["fillers"], WORDS["fillers"])


def alternatives(phrase: str) -> list[str]:
    return [part for part in _OR.regex.split(phrase) if part]
