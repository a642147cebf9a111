"""Whether two lessons say the same, the opposite, or neither.

Sentence vectors put "tabs, not spaces" beside its opposite, so they only confirm. What decides is
what each lesson rules in and rules out.
"""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from reflection_guard.lessons import vocabulary
from reflection_guard.lessons.vocabulary import stem
from reflection_guard.text.sentences import respelt

Relation = Literal["same", "opposite"] | None
Terms = frozenset[str]

_PHRASES = [(re.compile(pattern), to) for pattern, to in vocabulary.PHRASES.items()]
_CLAUSE = re.compile(r"[,;:.!]+(?: +|$)| (?=(?:not|never|instead of|rather than|but) )")
_NEGATION = re.compile(
    r"\b(?:don't|do not|never|no(?: more)?|not|stop|quit|avoid|instead of|rather than|less|shouldn't|mustn't|"
    r"isn't|aren't|nothing)\b|^(?:cut|drop|lose|ditch|skip)(?: out)? the\b"
)
_TERM = re.compile(r"[^\W_][\w./+#'-]*[\w+#]|[.-]{1,2}\w[\w./-]*|\w|[^\w\s\"'`“”(),.:;!?/\[\]-]")
_NARROWING = re.compile(r"\b(?:in|on|to|for|at|from|with|of|when|during|after|unless|except|if|under|about) (.+)")
_EITHER_OR = [{group} for group in vocabulary.EXCLUSIVE if len(group) == 2]


class Stance(NamedTuple):
    wanted: Terms
    banned: Terms
    before: Terms  # what the wanted or banned thing precedes
    narrowing: Terms

    @property
    def terms(self) -> Terms:
        return self.wanted | self.banned | self.before


def _terms(text: str) -> tuple[set[str], bool]:
    """The words that carry the rule, and whether one of them flips it."""
    found, flipped = set(), "!jargon" in text
    for word in _TERM.findall(text.replace("!jargon", "jargon")):
        root = stem(word.removesuffix("'s"))
        if root not in vocabulary.LIGHT and word not in vocabulary.LIGHT:
            meaning = vocabulary.CANONICAL.get(root, root)
            flipped |= meaning.startswith("!")
            found.add(stem(meaning.lstrip("!")) if root in vocabulary.CANONICAL else root)
    return found - vocabulary.LIGHT, flipped


@lru_cache(maxsize=2048)
def stance(lesson: str) -> Stance:
    text = respelt(lesson).lower().strip(" .")
    for pattern, to in _PHRASES:
        text = pattern.sub(to, text)
    text = re.sub(r"^before ([^,]+), (.+)", r"\2 before \1", text)
    text = re.sub(r"^(?:don't|never|do not|no) (.+?) (?:without|until|unless) (.+)", r"\2 before \1", text)
    wanted, banned, before, narrowing = set[str](), set[str](), set[str](), set[str]()
    for clause in _CLAUSE.split(text):
        main, _, later = clause.partition(" before ")
        terms, flipped = _terms(_NEGATION.sub(" ", main))
        (banned if bool(_NEGATION.search(main)) != flipped else wanted).update(terms)
        before |= _terms(later)[0]
        if narrower := _NARROWING.search(main):
            narrowing |= _terms(narrower[1])[0]
    return Stance(frozenset(wanted), frozenset(banned - wanted), frozenset(before), frozenset(narrowing))


def relation(first: str, second: str) -> Relation:
    if first.casefold().strip(" .") == second.casefold().strip(" ."):
        return "same"
    a, b = stance(first), stance(second)

    def alike(one: Terms, other: Terms) -> bool:
        if not one & other or not (one & other) - vocabulary.WEAK:
            return bool(one) and one == other
        extra = (one ^ other) - vocabulary.WEAK
        if not extra:
            return not (
                (one - other) and (other - one) and len(one & other) < 2 and (one ^ other) <= a.narrowing | b.narrowing
            )
        return False

    def same_occasion() -> bool:
        shared = a.wanted & b.wanted | a.banned & b.banned
        return a.before - shared == b.before - shared or alike(a.before - shared, b.before - shared)

    if not same_occasion():
        swapped = alike(a.wanted, b.before) and alike(a.before, b.wanted)
        return "opposite" if swapped else None
    if alike(a.wanted, b.banned) or alike(a.banned, b.wanted):
        return "opposite"
    if _rival_values(a.wanted, b.wanted, fact=bool(re.search(r"\b(?:is|are|under|max|most|use)\b", first.lower()))):
        return "opposite"
    if (a.wanted & b.banned) - (a.banned | b.wanted) and (b.wanted & a.banned):
        return "opposite"
    if {(a.wanted | b.banned) - vocabulary.WEAK, (b.wanted | a.banned) - vocabulary.WEAK} - {
        frozenset()
    } in _EITHER_OR and len(a.terms - vocabulary.WEAK) == 1:
        return "same"  # "avoid the passive" and "use the active"
    wanted, banned = alike(a.wanted, b.wanted), alike(a.banned, b.banned)
    if (wanted and (banned or not a.banned or not b.banned)) or (banned and (not a.wanted or not b.wanted)):
        return "same"
    # "Use pytest, not unittest" and "Write tests with pytest instead of unittest".
    return "same" if banned and (a.wanted <= b.wanted or b.wanted <= a.wanted) else None


def _rival_values(one: Terms, other: Terms, *, fact: bool) -> bool:
    """The same frame with another number, or another member of a set of which only one can hold."""
    ours, theirs = ((one - other) - vocabulary.WEAK or one - other, (other - one) - vocabulary.WEAK or other - one)
    if len(ours) != 1 or len(theirs) != 1:
        return False
    if all(term[0].isdigit() for term in ours | theirs):
        return fact and bool(one & other)
    return any(ours | theirs <= group for group in vocabulary.EXCLUSIVE)


def lifts(withdrawal: str, lesson: str) -> bool:
    """Whether "use emoji" or "ask before pushing", given up by the user, is what the lesson is about."""
    named, held = stance(withdrawal), stance(lesson)
    subject = named.terms - vocabulary.WEAK
    return bool(subject) and subject in (held.terms - vocabulary.WEAK, held.banned - vocabulary.WEAK)
