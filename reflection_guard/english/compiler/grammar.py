"""Splits a lesson into rules. It knows the shapes of sentences, and nothing of what their objects mean."""

from itertools import combinations
from typing import NamedTuple

from reflection_guard.english.compiler import shapes
from reflection_guard.english.compiler.draft import Declined
from reflection_guard.english.words import WORDS, after, bare, trimmed
from reflection_guard.text.run_ons import joints
from reflection_guard.text.sentences import respelt, sentences


class Rule(NamedTuple):
    kind: str
    thing: str  # what is banned, chosen, limited or made to wait
    other: str = ""  # what to use instead, or to do first
    firm: bool = False  # "never" or "stop", where "don't" may mean only "not now"


_MOST_JOINTS = 5


def read(lesson: str) -> list[Rule] | Declined:
    """Every way to read each clause. A reading whose objects name nothing comes to nothing later."""
    rules: list[Rule] = []
    lesson = shapes.WHAT_FOR.regex.sub(r"\1", shapes.ASIDE.regex.sub("", lesson))
    for sentence in sentences(respelt(lesson).replace("“", '"').replace("”", '"')):
        request = after(WORDS["requests"], trimmed(sentence, WORDS["openers"]))
        if request is None and "?" in sentence[-3:]:
            continue
        if request and (unwanted := after(["not", "please not"], request)):
            sentence = f"don't {unwanted}"
        label, colon, _ = sentence.partition(": ")
        if colon and bare(label) and not _rules(label, firm=False):
            continue  # "frontend: no npm" and "the docs say: no npm" are not plain rules
        complaining, clauses = False, _clauses(sentence)
        for_ever = clauses[-1].lower() == "ever"
        for clause in clauses:
            if shapes.CONDITION.find(bare(clause)) and not shapes.ALONG_FIRST.find(bare(clause)):
                return Declined("It has a condition that the rule compiler can't check.")
            complaining |= bool(shapes.COMPLAINT.find(bare(clause)))
            rules += _rules(clause, firm=bool(for_ever or shapes.FIRM.find(clause)) and not complaining)
    chosen = next((rule.thing for rule in rules if rule.kind == "choice"), "")
    return [rule._replace(other=rule.other or chosen) if rule.kind == "ban" else rule for rule in rules]


def punctuations(lesson: str) -> list[str]:
    """The lesson with one or two of the commas that it may lack."""
    places = joints(lesson)[:_MOST_JOINTS]
    each = [chosen for count in (1, 2) for chosen in combinations(places, count)]
    return ["".join("," * (place in chosen) + sign for place, sign in enumerate(lesson)) for chosen in each]


def _clauses(sentence: str) -> list[str]:
    # The dot of "git add ." is no full stop.
    sentence = " ".join(sentence.split()).rstrip("!?")
    sentence = sentence if sentence.endswith(" .") else sentence.removesuffix(".")
    if (
        shapes.BEFORE_FIRST.find(bare(sentence))
        or shapes.ALONG_FIRST.find(bare(sentence))
        or " first, then " in sentence
    ):
        return [sentence]
    return shapes.CLAUSE_END.regex.split(sentence)


def _rules(clause: str, *, firm: bool) -> list[Rule]:
    rules = []
    if found := shapes.FREE_OF.find(bare(clause)):
        thing, place = found["thing"] or found["thing2"], found["place"] or found["place2"]
        rules.append(Rule("ban", f"{thing} in {place}", firm=True))
    if (found := shapes.ON_A_BRANCH.find(bare(clause))) and (firm or found["shared"]):
        rules.append(Rule("ban", f"work on {found['shared'] or 'main'}", firm=True))
    if found := shapes.CHECK_EACH_CHANGE.find(bare(clause)):
        rules.append(Rule("along", "say it is done", found["other"], firm))
    for kind, shape in shapes.BY_KIND:
        if found := shape.find(bare(clause)):
            parts = found.groupdict("")
            verb = "edit" if shape is shapes.KEEP_OUT else ""
            if shape is shapes.INSTEAD:
                verb = "say" if parts["verb"].lower() in ("say", "write") else "use"
            thing = trimmed(f"{verb} {parts['thing']}", ending=WORDS["fillers"])
            if shape is shapes.BAN and shapes.UNBIDDEN.find(clause):
                rules.append(Rule("consent", shapes.UNBIDDEN.regex.sub("", thing), "asked", firm))
            rules.append(Rule(kind, thing, bare(parts.get("other", "")), firm))
    return rules
