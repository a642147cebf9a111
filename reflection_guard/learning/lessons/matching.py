"""Two lessons say the same, the opposite, or neither, by what each rules in and rules out.

A wrong merge loses a rule, and a missed one only repeats it. So any doubt gives None.
"""

import re
import tomllib
from functools import lru_cache
from importlib.resources import files
from itertools import combinations, groupby
from typing import Literal, NamedTuple

from reflection_guard.english.words import stem
from reflection_guard.text.sentences import Phrase, sentences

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


Relation = Literal["same", "opposite"] | None
Terms = frozenset[str]

_BEFORE_FIRST = Phrase(
    "a lesson that opens with its occasion",
    r"before (?P<later>[^,]+), (?P<first>.+)",
    examples=["before you push, run the tests"],
    counterexamples=["run the tests before you push"],
    whole=True,
)
_NOT_WITHOUT = Phrase(
    "a lesson that bans one thing without another",
    r"(?:don'?t|never|do not|no) (?P<later>[^,.]+?) (?:without|until|unless) (?P<first>.+)",
    examples=["never push without asking"],
    counterexamples=["push without asking"],
    whole=True,
)
_HALT = Phrase(
    "stop, as a thing to do",
    r"\b(?:stop|quit)\b(?! (?:force )?\S+ing\b| with\b)",
    examples=["stop the server"],
    counterexamples=["stop using emoji", "stop with the emoji"],
)
_CODE_WORD = re.compile(r"`(\w+)`")
_MOST_TERMS = 6  # in a longer lesson, the order of the words carries too much of the meaning


class Stance(NamedTuple):
    wanted: Terms
    banned: Terms
    before: Terms  # what the wanted or banned thing precedes
    narrowing: Terms
    words: tuple[str, ...]  # in order, the light ones too
    simple: bool  # short, and one rule: a single clause, or one thing in place of another

    @property
    def terms(self) -> Terms:
        return self.wanted | self.banned | self.before


def _terms(words: list[str]) -> set[str]:
    return set(words) - LIGHT - {"!", ",", "before"}


@lru_cache(maxsize=2048)
def stance(lesson: str) -> Stance:
    text = _HALT.regex.sub("halt", lesson.replace("’", "'").strip())
    text = _CODE_WORD.sub(lambda word: f"{word[1]}_" if word[1] in LIGHT else word[1], text)  # `any` is a name
    if found := _BEFORE_FIRST.find(text) or _NOT_WITHOUT.find(text):
        text = f"{found['first'].rstrip('.!')} before {found['later']}"
    words = plain_words(text.replace(" over ", " instead of ") if text.lower().startswith("prefer ") else text)
    wanted: set[str] = set()
    banned: set[str] = set()
    before: set[str] = set()
    narrowing: set[str] = set()
    sides = []
    for clause in (list(group) for is_a_break, group in groupby(words, ",".__eq__) if not is_a_break):
        cut = clause.index("before") if "before" in clause else len(clause)
        main = clause[:cut]
        against = main.count("!") % 2 == 1
        # "Run all the tests" is "run the tests", but "don't run all the tests" allows some.
        terms = (
            _terms(main)
            - (set() if against else {"all"})
            - ({"first"} if "before" in clause or "ask" in clause else set())
        )
        (banned if against else wanted).update(terms)
        sides += [against] if terms else []
        before |= _terms(clause[cut:]) | ({"!"} & set(clause[cut:]))
        narrowing |= _terms(main[next((n for n, word in enumerate(main) if n and word in NARROWING), cut) :])
    in_place_of = (
        "instead" in words
        or any(group & wanted and group & banned for group in EXCLUSIVE)
        or (words.count("use") == 2 and len(sentences(text)) == 1)
    )
    is_one_rule = len(sides) == 1 or (sorted(sides) == [False, True] and in_place_of)
    simple = is_one_rule and len(wanted | banned | before) <= _MOST_TERMS
    return Stance(
        frozenset(wanted), frozenset(banned - wanted), frozenset(before), frozenset(narrowing), tuple(words), simple
    )


def relation(first: str, second: str) -> Relation:
    if _plainly(first) == _plainly(second):
        return "same"
    a = stance(first)
    b = stance(second)
    if not a.terms or not b.terms or _light_words_differ(a, b):
        return None
    if not (a.simple and b.simple):
        return "same" if _in_order(a) == _in_order(b) else None
    narrowing = a.narrowing | b.narrowing

    def alike(one: Terms, other: Terms) -> bool:
        """Say whether terms of a and of b are equal, but for weak words that one adds without narrowing it."""
        harmless = (one <= other or other <= one) and one ^ other <= WEAK - narrowing and not one & SIZES
        harmless &= not REPLIES & set((a if one < other else b).words)  # "in replies" is not "in code"
        return bool(one) and (one == other or (harmless and bool(one & other - WEAK - ACTIONS)))

    shared = a.wanted & b.wanted | a.banned & b.banned
    if a.before - shared != b.before - shared and not alike(a.before - shared, b.before - shared):
        return "opposite" if alike(a.wanted, b.before) and alike(a.before, b.wanted) else None
    if alike(a.wanted, b.banned) or alike(a.banned, b.wanted) or _rival_values(a, b):
        return "opposite"
    if _roles_swapped(a, b):
        return None
    wanted = alike(a.wanted, b.wanted)
    banned = alike(a.banned, b.banned)
    if banned and (wanted or _only_replaces(a, b) or _only_replaces(b, a)):
        return "same"
    if wanted and not (a.banned and b.banned) and len((a.banned | b.banned) - WEAK) <= 1:
        return "same"
    # "Avoid the passive" and "use the active".
    for_and_against = not (a.wanted and b.wanted) and not (a.banned and b.banned)
    ours = a.terms - b.terms - (WEAK - narrowing)
    theirs = b.terms - a.terms - (WEAK - narrowing)
    return "same" if for_and_against and len(ours) == len(theirs) == 1 and ours | theirs in EXCLUSIVE else None


def _plainly(lesson: str) -> str:
    text = " ".join(word if word.startswith("-") else word.casefold() for word in lesson.split())
    return text if text.endswith(" .") else text.rstrip(".")


def _in_order(held: Stance) -> list[str]:
    words = " ".join(word for word in held.words if word not in LIGHT - NARROWING - {"and", "or"})
    return [clause.strip() for clause in words.split(",") if clause.strip()]


def _light_words_differ(a: Stance, b: Stance) -> bool:
    ours = set(a.words) - set(b.words)
    theirs = set(b.words) - set(a.words)
    return any(pair & ours and pair & theirs for pair in CONTRASTS)


def _roles_swapped(a: Stance, b: Stance) -> bool:
    """Say whether two terms change places, as in "tabs over spaces" and "spaces over tabs"."""
    if a.narrowing and b.narrowing and not a.narrowing & b.narrowing:
        return True
    for side in (a.wanted & b.wanted, a.banned & b.banned, a.before & b.before):
        for one, other in combinations(side, 2):
            (i, j), (k, m) = ((held.words.index(one), held.words.index(other)) for held in (a, b))
            ours = set(a.words[min(i, j) + 1 : max(i, j)])
            theirs = set(b.words[min(k, m) + 1 : max(k, m)])
            if (i < j) != (k < m) and (ours & theirs or sorted(a.words) == sorted(b.words)):
                return True
    return False


def _only_replaces(fuller: Stance, other: Stance) -> bool:
    """Say whether, of two lessons with one ban, the fuller only adds what to use instead."""
    added = fuller.wanted - other.wanted - WEAK
    return other.wanted <= fuller.wanted and len(added) <= 1 and not added & fuller.narrowing


def _rival_values(a: Stance, b: Stance) -> bool:
    """Say whether they differ only in a number, or in a member of a set of which only one can hold."""
    ours = a.wanted - b.wanted - WEAK or a.wanted - b.wanted
    theirs = b.wanted - a.wanted - WEAK or b.wanted - a.wanted
    if len(ours) != 1 or len(theirs) != 1:
        return False
    if all(term[0].isdigit() for term in ours | theirs):
        states_a_value = all({"is", "are", "under", "max", "most", "use"} & set(held.words) for held in (a, b))
        return states_a_value and bool(a.wanted & b.wanted)
    return any(ours | theirs <= group for group in EXCLUSIVE)


def lifts(withdrawal: str, lesson: str) -> bool:
    """Say whether "use emoji" or "ask before pushing", given up by the user, is what the lesson is about."""
    held = stance(lesson)
    subject = stance(withdrawal).terms - WEAK
    return bool(subject) and subject in (held.terms - WEAK, held.banned - WEAK)
