"""Words as lessons use them: which mean the same, which mean little, and which rule each other out."""

import re
import tomllib
from importlib.resources import files

from reflection_guard.english.words import stem

_TABLE = tomllib.loads(files(__package__).joinpath("vocabulary.toml").read_text("utf-8"))
_HOUR = re.compile(r"(\d) ([ap]m)\b")
_TOKEN = re.compile(r"[^\W_][\w./+#'-]*[\w+#/]|(?<!\w)[.-]{1,2}\w[\w./-]*\w|-\w|\w|\./|[^\w\s\"'`“”()\[\]-]")


def _roots(text: str) -> list[str]:
    text = text.replace(" . ", " ./ ").removesuffix(" .") + " ./" * text.endswith(" .")  # the folder, not a full stop
    text = _HOUR.sub(r"\1\2", text)
    words = [word if word.startswith("-") else word.lower() for word in _TOKEN.findall(text)]  # -f is not -F
    words = [word.removesuffix("'s").replace("iz", "is") for word in words]
    return ["," if word in ".;:!?" else stem(word) for word in words]


LIGHT = frozenset(_roots(_TABLE["light"]))
WEAK = frozenset(_roots(_TABLE["weak"]))
ACTIONS = frozenset(_roots(_TABLE["actions"]))
SIZES = frozenset(_roots(_TABLE["sizes"]))
REPLIES = frozenset(_roots(_TABLE["replies"]))
ABOUT_PROSE = frozenset(_roots(_TABLE["about_prose"]))
PROSE = frozenset(_roots(_TABLE["prose"]))
NARROWING = frozenset(_roots(_TABLE["narrowing"]))
CONTRASTS = [frozenset(_roots(pair)) for pair in _TABLE["contrasts"]]
EXCLUSIVE = [frozenset(_roots(group)) for group in _TABLE["exclusive"]]
SYNONYMS = {
    tuple(_roots(wording)): [stem(word) for word in heading.split()]
    for heading, wordings in _TABLE["synonyms"].items()
    for wording in wordings.split(",")
}
_LONGEST = max(map(len, SYNONYMS))


def plain_words(text: str) -> list[str]:
    """Return the stems, with one spelling for each meaning. A "," parts clauses, and a "!" is a negation."""
    roots = _roots(text)
    found: list[str] = []
    place = 0
    while place < len(roots):
        wordings = (tuple(roots[place : place + size]) for size in range(_LONGEST, 0, -1))
        wording = next((one for one in wordings if one in SYNONYMS), (roots[place],))
        found += SYNONYMS.get(wording, wording)
        place += len(wording)
    return found
