"""What people type is split into sentences here, told to be English or not, and searched for phrases."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from sentencex import segment

# No sentence ends inside a code span or a name, at the dot of `git add .`, or after the number of a list's item.
# Of an ellipsis only the last dot is left, so that it ends one.
# Half of a surrogate pair, which a cut emoji leaves behind, is hidden too, since the library refuses it.
_ENDS_NOTHING = re.compile(r"`[^`]*`|[.!?](?=\w(?!\.))|(?<= )\.(?= )|\.(?=\.)|^\s*\d+\.|[\ud800-\udfff]")
_ENGLISH = frozenset(
    "the to is it you that and of for this not don't with are be have my we what can please use on i "
    "was your do should never stop always but at it's that's i'm just why how now "
    "ok okay thanks thank yes yep yeah great good nice perfect cool go ahead next continue done sure looks "
    "sounds works let's add make run fix try again all one them these those there here from about if or "
    "will would could get need want new more some any up out when where which has does did keep ask "
    "before after instead without only every by they he she its our been were than then too wrong "
    "dont thats im u ur pls plz".split()
)
_FOREIGN = frozenset(
    "el la los las que por para una con pero usa nunca siempre te dije es está esto eso gracias "
    "le les des une est pas ne je tu vous c'est avec pour dans jamais toujours merci et du non "
    "der das und ist nicht ich ein eine mit bitte nein kein keine nie immer habe dir sondern falsch danke "
    "não você uma com isso obrigado che il di per sono questo mai grazie ho sbagliato het een niet "
    "geen nee dat nooit och inte att det är jag jest się że tak bir değil hayır bu tidak jangan yang saya "
    "de en un se mi".split()
)


@dataclass
class Phrase:
    """A phrase is one way of putting a thing, in any letter case. The tests run its examples and counterexamples."""

    name: str
    pattern: str
    examples: Sequence[str] = field(kw_only=True)
    counterexamples: Sequence[str] = field(kw_only=True)
    whole: bool = field(default=False, kw_only=True)  # it must be all of the text, not only in it

    def __post_init__(self) -> None:
        PHRASES.append(self)

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern, re.IGNORECASE)

    def find(self, text: str) -> re.Match[str] | None:
        return self.regex.fullmatch(text) if self.whole else self.regex.search(text)


PHRASES: list[Phrase] = []


def sentences(text: str) -> list[str]:
    """Split a text into its sentences. A line break always ends one."""
    found = []
    for line in text.split("\n"):
        masked = _ENDS_NOTHING.sub(lambda span: "x" * len(span[0]), line)
        start = 0
        for part in segment("en", masked):
            end = masked.index(part, start) + len(part)
            found.append(line[start:end].strip())
            start = end
    return [sentence for sentence in found if sentence]


def is_english(text: str) -> bool:
    letters = [character for character in text[:2000] if character.isalpha()]
    if sum(ord(letter) > 0x24F for letter in letters) > 0.2 * len(letters):
        return False
    words = re.findall(r"[^\W\d_]+(?:'\w+)?", text[:2000].replace("’", "'").lower())
    english = sum(word in _ENGLISH for word in words)
    foreign = sum(1 if word in _FOREIGN else 0 if word.isascii() else 0.5 for word in words)
    # A language that has no list above has no English words either, so a long text must show some.
    return foreign < english + 1 and (len(words) < 12 or english >= 0.08 * len(words))
