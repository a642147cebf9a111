"""This is the one reader of rules, for the local judge, `adopt` and the compiler.

It knows the shapes of sentences, and nothing of what their objects mean. It never rewords a sentence.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from reflection_guard.english import shapes
from reflection_guard.english.words import WORDS, bare, trimmed
from reflection_guard.text.sentences import Phrase

LONGEST = 600  # characters; callers pass over a longer sentence whole, since cutting it could change its sense

Kind = Literal["ban", "keep out", "choice", "order", "wait", "limit"]
Form = Literal["for good", "absolute", "ban", "directs", "other"]  # the firmest first
ORDERS = ("for good", "absolute", "ban")

_SHAPES: tuple[tuple[Kind, Phrase], ...] = (
    ("order", shapes.OCCASION_FIRST),
    ("order", shapes.BEFORE),
    ("wait", shapes.ONLY_IF),
    ("limit", shapes.LIMIT),
    ("keep out", shapes.KEEP_OUT),
    ("ban", shapes.BAN),
    ("ban", shapes.FORBIDDEN),
    ("choice", shapes.CHOICE),
)


class Rule(NamedTuple):
    """A rule is one way to read a clause. If its words name nothing that a gate can see, it comes to nothing later."""

    kind: Kind
    thing: str  # what is banned, chosen, limited or made to wait
    other: str  # what to use instead, or to do first
    firm: bool  # "never" or "stop", where "don't" may mean only "not now"
    clause: str


class Reading(NamedTuple):
    """A reading is what one sentence orders."""

    text: str  # the sentence, trimmed at either end
    form: Form | None  # None for a question, a complaint, a limit on the task in hand, or the lifting of a rule
    rules: list[Rule]
    conditional: bool  # a clause limits the rules in a way that they don't hold
    lifts: str  # what the owner no longer minds: "Emoji are fine now" lifts "Emoji"


def read(sentence: str) -> Reading:
    """Read one sentence."""
    typed = " ".join(sentence.replace("’", "'").split())
    text = _trimmed(typed)
    if text.endswith("?"):
        return Reading(text, None, [], conditional=False, lifts="")
    clauses = _clauses(shapes.END_DATE.regex.sub("", text))
    conditional = any(shapes.CONDITION.find(bare(one)) and not shapes.OCCASION_FIRST.find(bare(one)) for one in clauses)
    form = _form(typed, text)
    for_good = form == "for good" or clauses[-1].lower() == "ever"
    return Reading(text, form, _rules(clauses, for_good=for_good), conditional, _lifted(text))


def is_rule(sentence: str) -> bool:
    """Tell whether a sentence may be an order, a ban or a preference."""
    return read(sentence[:LONGEST]).form in (*ORDERS, "directs")


def orders(sentence: str, *, after_any_verb: bool = False) -> list[str]:
    """Split a sentence only where no condition is lost: after a complaint, or between two whole orders.

    In a message, an order that follows a task may be for that task alone, so there the first must be a rule too.
    """
    cut = shapes.NEXT_RULE.find(sentence) if len(sentence) <= LONGEST else None
    if not cut or shapes.FOR_NOW.find(sentence):
        return [sentence]
    first = sentence[: cut.start()]
    reading = read(first)
    is_an_order = reading.form in ("absolute", "ban") or (after_any_verb and shapes.OPENS_WITH_A_VERB.find(first))
    if (is_an_order and not cut["comma"]) or (shapes.COMPLAINT.find(reading.text) and not sentence.endswith("?")):
        return [first, *orders(sentence[cut.end() :], after_any_verb=after_any_verb)]
    return [sentence]


def _trimmed(typed: str) -> str:
    if lead := shapes.LEAD.find(typed):
        typed = typed[lead.end() :].rstrip("?" if lead["polite"] else "")
    text = shapes.TAIL.regex.sub("", typed, count=1).strip()
    # A name such as package.json or iOS keeps its spelling.
    return text[0].upper() + text[1:] if re.match(r"[a-z']+(?:[ ,]|$)", text) else text


def _form(typed: str, text: str) -> Form | None:
    if " " not in text or "?" in text or shapes.FOR_NOW.find(text) or shapes.LIFTED.find(text):
        return None
    complains = shapes.COMPLAINT.find(text)
    is_an_order = not (complains or shapes.SUBJECT.find(text) or shapes.NO_ORDER.find(text))
    if shapes.FOR_GOOD.find(typed) or (is_an_order and shapes.ENDS_FOR_GOOD.find(text)):
        return "directs" if shapes.NO_ORDER.find(text) else "for good"
    if complains:
        return None
    bans = shapes.BAN.find(text) and not text.startswith("I do")  # "I don't want that" is only a preference
    if shapes.ALWAYS.find(text) or (bans and (shapes.NO_END.find(text) or shapes.END_DATE.find(text))):
        return "absolute"
    if bans or shapes.KEEP_OUT.find(text):
        return "ban"
    is_a_habit = is_an_order and (shapes.HABIT.find(text) or shapes.CONTRAST.find(text))
    return "directs" if is_a_habit or shapes.DIRECTS.find(text) else "other"


def _lifted(text: str) -> str:
    found = shapes.LIFTED.find(text)
    if not found or shapes.FOR_NOW.find(text):
        return ""
    thing = found[found.lastindex or 0]
    return "" if thing.lower() in ("it", "that", "this", "they") else thing.replace("no-", "no ")


def _clauses(text: str) -> list[str]:
    text = text.replace("“", '"').replace("”", '"')
    opens_with_its_occasion = shapes.OCCASION_FIRST.find(bare(text)) or bare(text).lower().startswith("after ")
    if opens_with_its_occasion or " first, then " in text:
        return [text]
    clauses = shapes.CLAUSE_END.regex.split(text)
    label = text.startswith(f"{clauses[0]}: ") and bare(clauses[0]) and not _rules(clauses[:1], for_good=False)
    return [text] if label else clauses  # "frontend: no npm" and "the docs say: no npm" are no plain rules


def _rules(clauses: list[str], *, for_good: bool) -> list[Rule]:
    rules = []
    complained = False  # "you always rush, never run the tests" goes on complaining
    for clause in clauses:
        complained = complained or bool(shapes.COMPLAINT.find(clause))
        firm = bool(for_good or shapes.FIRM.find(clause)) and not complained
        for kind, thing, other in _parts(bare(clause)):
            rules.append(Rule(kind, trimmed(thing, ending=WORDS["fillers"]), bare(other), firm, clause))
    return rules


def _parts(clause: str) -> Iterator[tuple[Kind, str, str]]:
    ban = shapes.BAN.find(clause)
    if ban and (until := shapes.UNTIL.find(ban["thing"])):
        yield "wait", until["thing"], until["other"]
    for kind, shape in _SHAPES:
        if found := shape.find(clause):
            yield kind, found["thing"], found.groupdict("").get("other", "")
    if instead := shapes.INSTEAD.find(clause):
        # The verb belongs to both things.
        verb = (instead["verb"] or "").lower()
        yield "ban", f"{verb if verb in ('say', 'write', 'import') else 'use'} {instead['thing']}", instead["other"]
