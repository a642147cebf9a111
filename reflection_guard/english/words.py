"""This module loads the tables of words, and compares what people write with them."""

import tomllib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from importlib.resources import files
from typing import Any

from Stemmer import Stemmer

from reflection_guard.text.sentences import Phrase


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
    """Give "force-pushing the branch" and "force push branches" one key. A past tense reports, so it stays apart."""
    found = []
    for word in phrase.lower().replace("'", "").split():
        if word == "`any`" or word.startswith("-"):
            found.append(word)
        elif word not in WORDS["determiners"]:
            found += [part if part.endswith("ed") else stem(part) for part in word.strip("`,").split("-")]
    return tuple(found)


def among(names: Iterable[str], phrase: str) -> bool:
    return key(phrase) in map(key, names)


def after(starts: Iterable[str], phrase: str) -> str | None:
    """Return the rest of the phrase, if it opens with one of these. The longest wins."""
    words = phrase.split()
    keys = set(map(key, starts))
    for count in range(min(len(words), 5), 0, -1):
        if key(words[count - 1]) and key(" ".join(words[:count])) in keys:
            return " ".join(words[count:])
    return None


@lru_cache(maxsize=64)
def _padded(each: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f" {words} " for words in each if words)


def trimmed(phrase: str, opening: Sequence[str] = (), ending: Sequence[str] = ()) -> str:
    """Take any number of these exact words off the start and the end of a phrase."""
    starts = _padded(tuple(opening))
    ends = _padded(tuple(ending))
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
    """Take off the words around a clause that change nothing."""
    return trimmed(clause, WORDS["leads"] + WORDS["fillers"], WORDS["fillers"])


def alternatives(phrase: str) -> list[str]:
    return [part for part in _OR.regex.split(phrase) if part]


def group_of(name: str, groups: str) -> list[str]:
    """Return the names that share an item of this table with the name."""
    return next((group.split() for group in WORDS[groups] if name in group.split()), [name])
