"""Splits passages into sentences that can stand alone, and tells which are plainly rules."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from reflection_guard.learning.adoption import checklists
from reflection_guard.learning.adoption.finding import RuleFile
from reflection_guard.learning.adoption.markdown import Passage
from reflection_guard.text.phrases import Phrase
from reflection_guard.text.sentences import sentences

_ORNAMENT = re.compile(r"^(?:\[[ xX!]\w*\]|[^\w`\"'.@~/(#*$-]|- )+")
_CROSS = ("❌", "🚫", "⛔", "✗", "✘")
_LABEL = re.compile(r"(?P<label>[^:`.,]{1,40}?)(?::| [—–-]) +(?P<rest>.+)")
_LONGEST = 600
_VERBS = (
    "use|run|add|commit|push|merge|edit|modify|change|delete|remove|create|write|read|touch|skip|install|call|put|"
    "include|send|force|force-push|amend|rebase|deploy|publish|make|leave|update|ask|keep|check|store|log|import|"
    "hardcode|mock|open|start|bypass|disable|assume|mix|share|expose|ignore|introduce|rely|test|follow|work|stage"
)
_NEVER = Phrase(
    "a lead-in to things that are banned",
    r"(?:(?:you|we|agents?|the \w+|claude|things to|what|what you) )?(?:(?:must|should|may) )?"
    r"(?:never|do not|don'?ts?|(?<=[a-z] )not(?: to)?|avoid|forbidden|prohibited|banned|not allowed|instead of)"
    r"(?: ever)?(?: do)?(?: (?:any of )?(?:this|these|the following))?"
    rf"(?: (?P<verb>{_VERBS}))?(?: (?:these|the following))?(?: (?:commands?|actions|patterns|things|files))?",
    examples=["Never", "Do not edit", "You must not", "What not to do", "Forbidden commands", "Don'ts"],
    counterexamples=["Never mind the logs", "Dos and don'ts", "Notes"],
    whole=True,
)
_BARE_NEVER = Phrase(
    "a lead-in that a verb must follow", r"(?:never|not|don't)$", examples=["Do not"], counterexamples=["Avoid"]
)
_ALWAYS = Phrase(
    "a lead-in to duties",
    r"(?:you |we )?(?:(?:must |should )?always(?: do)?|must(?: do)?|do'?s?)",
    examples=["Always", "You must", "Do"],
    counterexamples=["Docs"],
    whole=True,
)
_ASK = Phrase(
    "a lead-in to things that need leave",
    r"(?:always )?ask (?:me )?(?:first|before)(?: you)?",
    examples=["Ask first"],
    counterexamples=["Ask questions"],
    whole=True,
)
_BEFORE = Phrase(
    "a lead-in that names an occasion",
    r"(?:always )?(?P<occasion>before [\w -]+?)(?:,? (?:you must |always )*(?P<verb>run)?)?",
    examples=["Before committing", "Before you push, always run"],
    counterexamples=["Before"],
    whole=True,
)
_ORDER = Phrase("a sentence that opens with a verb", rf"^(?:{_VERBS})\b", examples=["Run it"], counterexamples=["Runs"])
_PLAIN = Phrase(
    "a sentence that is plainly a rule",
    r"^(?:(?:when|before|after|if|for|in) [^,]+, )?(?:please )?"
    r"(?:(?:never|always)(?! \w+ed\b| \w+[^s]s\b)|don't|do not|avoid|prefer|"
    r"use(?= conventional)|only (?:use|commit|push|run|edit)|ask \w+|"
    r"(?:you|we|agents?|claude) (?:must|should|never|always|don't|do not)|must not) \S|"
    rf"^(?:{_VERBS})\b.*(?:\b(?:instead of|rather than|never|before|only|exclusively)\b|[,(—] ?not )|"
    rf"^before [^,]+, (?:{_VERBS}) |\b(?:must|should) never\b|(?-i:\b(?:MUST|NEVER|ALWAYS|DO NOT)\b)|"
    r"[;,—–-] (?:never|do not|don't) \w+\b(?<!ed)(?<![^s]s) ",
    examples=["Never push to main", "Use pnpm, not npm", "Run the tests before you commit", "Tests MUST pass"],
    counterexamples=["The parser never fails", "Always returns a list", "Run `make` to build", "Never called twice"],
)
_NEXT_RULE = Phrase(
    "the joint before a clause that is a rule of its own",
    r"(?:,? and|;) (?=(?:never|do not|don't|always) (?!.*\b(?:it|them|that|those|this|these|so|one|there)\b))"
    r"(?=(?:[^`]*`[^`]*`)*[^`]*$)(?![^(]*\))",
    examples=["Keep commits small, and never force push", "Never use sudo; do not use su"],
    counterexamples=["Read the log and never edit it", "Use `a; never b`", "Use a (fast; never slow)"],
)
_OPENS_A_RULE = Phrase(
    "a sentence with nothing in front of its order",
    rf"^(?:never|do not|don't|always|{_VERBS}) ",
    examples=["Never push", "Keep it small"],
    counterexamples=["In CI, never push", "The parser reads"],
)
_NO = Phrase("a ban with no verb", r"^no (?!need|longer)\S", examples=["No emoji"], counterexamples=["No need to"])
OF_RULES = Phrase(
    "a heading over rules",
    r"\b(?:rules?|conventions?|guidelines?|style|standards?|polic\w+|constraints?|boundaries|instructions?|"
    r"preferences?|important|critical|safety|discipline)\b",
    examples=["Code style"],
    counterexamples=["Architecture"],
)


@dataclass
class Statement:
    file: RuleFile
    passage: Passage
    line: int
    sentence: str  # as it is written
    text: str  # with the sense that its lead-in gives it
    above: tuple[str, ...]  # the headings, lead-ins and label that were not taken into the text
    plain: bool

    @property
    def digest(self) -> str:
        """It changes with anything near the sentence that can change its meaning, but not with its line."""
        near = (self.text, self.above, self.passage.text.split(), self.passage.beside, self.file.reach)
        return hashlib.sha256(ascii(near).encode()).hexdigest()[:16]


def _bare(text: str) -> str:
    return _ORNAMENT.sub("", " ".join(text.split()))


def statements(file: RuleFile) -> Iterator[Statement]:
    for passage in file.document.passages:
        is_whole = passage.promoted is not None
        for offset, sentence in [(0, passage.text)] if is_whole else _sentences(passage.text):
            text, above = _with_its_sense(sentence, passage, opens=passage.text.startswith(sentence[:8]))
            if not is_whole and (clauses := _clauses(sentence, text)):
                for clause in clauses:
                    own = f"{clause[0].upper()}{clause[1:].rstrip('.')}."
                    yield Statement(file, passage, passage.line + offset, clause, own, above, plain=True)
                continue
            if text.endswith(":") and not passage.beside and _PLAIN.find(text):
                text = text[:-1]  # a sample follows
            if len(text.split()) >= 2 and len(text) <= _LONGEST and not text.endswith((":", "?")):
                among_rules = not above or any(map(OF_RULES.find, above))
                plain = is_whole or _PLAIN.find(text) or (among_rules and _NO.find(text))
                yield Statement(
                    file, passage, passage.line + offset, " ".join(sentence.split()), text, above, bool(plain)
                )


def _clauses(sentence: str, text: str) -> list[str]:
    """The rules of a sentence that holds several, unless its lead-in gave it another sense."""
    clauses = _NEXT_RULE.regex.split(text)
    as_written = text.lower() in " ".join(sentence.split()).lower() and text.endswith(clauses[-1].rstrip(":?"))
    are_rules = len(clauses) > 1 and _OPENS_A_RULE.find(text) and all(" " in one for one in clauses)
    return clauses if are_rules and as_written and len(text) <= _LONGEST else []


def _sentences(text: str) -> Iterator[tuple[int, str]]:
    """Each with its line in the passage. A line break parts two only if the next line opens like a sentence."""
    position = 0
    for run in re.split(r"(?<![,:])\n(?=[A-Z][a-z'][a-z']*\b|NEVER|ALWAYS|DO NOT|[^\x00-\u2500])", text):
        for sentence in sentences(run.replace("\n", " ")):
            position = max(position, text.replace("\n", " ").find(sentence, position))
            yield text.count("\n", 0, position), sentence


def _with_its_sense(sentence: str, passage: Passage, *, opens: bool) -> tuple[str, tuple[str, ...]]:
    text, above = _bare(sentence), [_bare(one).rstrip(": ") for one in (*passage.headings, *passage.leads)]
    labelled = _LABEL.fullmatch(text)
    if labelled and (_NEVER.find(label := labelled["label"]) or not (_PLAIN.find(label) or _NO.find(label))):
        text, opens = _bare(labelled["rest"]), True
        above.append(label)
    if opens and above and passage.promoted is None and (whole := _under(above[-1], text)):
        return whole, tuple(above[:-1])
    if sentence.startswith(_CROSS) and _ORDER.find(text):
        text = _under("never", text) or text
    return text[:1].upper() + text[1:] if _PLAIN.find(text) else text, tuple(above)


def _under(lead: str, text: str) -> str | None:
    """An item as a whole sentence, such as "push to main" under "Never"."""
    item = text[:1].lower() + text[1:] if text[1:2].islower() else text
    has_a_verb, says_so = (
        bool(_ORDER.find(text)),
        text.lower().startswith(("never", "don't", "do not", "no ", "always")),
    )
    if never := _NEVER.find(lead):
        if says_so:
            return text
        if never["verb"] or has_a_verb:
            return f"Never {item}" if has_a_verb else f"Never {never['verb'].lower()} {item}"
        return (
            f"Never use {item}" if item.startswith("`") else f"{'Never' if _BARE_NEVER.find(lead) else 'Avoid'} {item}"
        )
    if _ALWAYS.find(lead) and has_a_verb:
        return f"Always {item}"
    if _ASK.find(lead) and not says_so:
        return f"Ask before {'you ' * has_a_verb}{item}"
    if (before := _BEFORE.find(checklists.occasion(lead) or lead)) and not says_so and (has_a_verb or item[:1] == "`"):
        verb = "" if has_a_verb else "make sure " if item.rstrip(".").endswith("passes") else "run "
        return f"{before['occasion'].capitalize()}, {verb}{item}"
    return None
