"""Whether the owner asked for something. In doubt they did not: the assistant is then told to ask."""

import re
from collections.abc import Iterator
from typing import Any

from reflection_guard.text.own_words import own_words
from reflection_guard.text.phrases import Phrase

_SENTENCE = re.compile(r"(?:[^.!?;\n]|[.](?=\S))+[.!?;]*")
_CLAUSE_BREAK = Phrase(
    "the start of another clause",
    r",|:\s| [-–—] |\b(?:but|then|so|just)\b",
    examples=["don't push, commit", "no tests but commit"],
    counterexamples=["don't test or commit"],
)
_HOLDS_BACK = Phrase(
    "a word that holds back what follows",
    r"\b(?:do ?n[o']?t|not|never|no|nor|without|stop|avoid|skip|hold off|wait|before|until|unless|instead of|"
    r"rather than|undo|revert|why|did|didn'?t|\w+n't|when|whenever|once|if I|I(?:'ll| will| can| want to| have|'ve|'m)|"
    r"let me|who|what|which|how|should I)\b",
    examples=["please don't", "check with me before you", "I'll do the", "why did you"],
    counterexamples=["looks good, now", "can you", "go ahead and"],
)
_GOES_AHEAD = Phrase(
    "a lead-in that only seems to hold back",
    r"\b(?:do ?n[o']?t forget to|why (?:not|don'?t you)|no (?:problem|worries)|(?:when|once) (?:\S+ ){0,3}"
    r"(?:done|finished|green|pass(?:es)?))\b",
    examples=["don't forget to", "when you're done", "once the tests pass"],
    counterexamples=["don't", "when I say so"],
)
_PUT_OFF = Phrase(
    "words that put off what came before",
    r"^\W*(?:\S+ ){0,3}?(?:later|myself|tomorrow|not yet|nothing|only (?:if|when|after) I|(?:if|when|once|after) I)\b",
    examples=[" it later", " nothing", " only when I say"],
    counterexamples=[" this now", " it and tell me"],
)
_DETERMINER = r"(?:the|an?|that|this|your|my|our|each|every|one|another|same|last|previous|latest|first)"
_A_NOUN = Phrase(
    "a word that makes a noun of what follows",
    rf"\b{_DETERMINER} (?P<modifier>(?!(?:and|or|then|but|so|to|please|now|just|also|you|we)\b)[\w-]+ ){{0,2}}$",
    examples=["look at the last ", "your ", "the shadow "],
    counterexamples=["fix that and ", "can you "],
)
_ORDERED = Phrase(
    "a verb that asks for the noun after it",
    r"\b(?:make|do|create|run|add|start|finish|retry|redo|try|use|update|change|edit|bump|write|open|send|cut|"
    r"(?:ahead|proceed|continue) with|time for|want|need|(?:it|this|them|everything) (?:in|into|as)) $",
    examples=["make ", "go ahead with ", "put it in "],
    counterexamples=["look at ", "explain "],
)
_AN_OBJECT = Phrase(
    "what follows a verb",
    r"^ (?:it|this|them|these|everything|all|the|your|and(?! the\b| its\b)|now|please|pls)\b|^ ?[&+]",
    examples=[" it", " and push"],
    counterexamples=[" strategy", "", " and its notes"],
)
_NAMES_A_THING = Phrase(
    "what shows that the word before names a thing",
    r"^(?:[-./]\w|:? (?=[a-f]*\d)[\da-f]{7,40} (?!to\b|on|and\b)|"
    r" (?:messages?|msg|hooks?|hash(?:es)?|sha|ids?|history|logs?|conflicts?|notifications?|"
    r"is|was|has|had|fail(?:s|ed)|broke)\b)",
    examples=["-msg", " message", " abc1234 broke it", " failed"],
    counterexamples=[" this", " abc1234 to main", ". Thanks"],
)
_COMPOUND = Phrase(
    "the first half of a compound noun",
    r"\w(?<!\bre)(?<!force)(?<!squash)-$",
    examples=["the pre-", "auto-"],
    counterexamples=["force-", "re-", "done -"],
)
_AN_ENQUIRY = Phrase(
    "a question that asks for nothing to be done",
    r"^\W*(?:(?:and|but|so|ok|also)\W+)?(?:is|are|was|were|does|has|have|where)\b.*\?",
    examples=["Is the push through?", "so, does it commit?"],
    counterexamples=["Can you commit?", "Have a look and commit."],
)
_A_PART = Phrase(
    "an object that is only a part of the work",
    r"^ (?!(?:it|this|that|them|anything|yet|now|again|until|unless|before|without|just|right|for|at|after|"
    r"though|please|or|and|(?:the|any|these|your|my) (?:changes?|work|code|fix))\b)[\w.`@]",
    examples=[" the reports", " .env"],
    counterexamples=[" it yet", "", " the changes"],
)
_LISTED = Phrase("the end of a list", r"\b(?:or|nor)\b", examples=["commit or push"], counterexamples=["commit it"])
_YES = Phrase(
    "a yes",
    r"\W*(?:(?:y|ye[sp]|yeah|yup|ok(?:ay)?|sure|fine|please|go(?: ahead| for it| on)?|do it|proceed|lgtm|sounds good|"
    r"looks good|thanks|all ?right|(?:just |only )?(?:for )?(?:this )?(?:once|one time|time)|allow it|"
    r"(?:that|it)'?s (?:fine|ok(?:ay)?)|do|and|but)\b\W*)+",
    examples=["yes, just this once", "Sure, go ahead.", "ok please do"],
    counterexamples=["yes, but don't push", "no", "yesterday's", "yes to the first"],
    whole=True,
)
_NO_ASSENT = Phrase(
    "words that may go with a yes, and are none alone",
    r"\W*(?:(?:thanks|do|and|but|time)\b\W*)+",
    examples=["Thanks :)", "and?"],
    counterexamples=["yes, thanks", "do it"],
    whole=True,
)
_MOST_READ = 4000


def is_a_yes(message: str) -> bool:
    return len(message) < 80 and bool(_YES.find(message.replace("’", "'"))) and not _NO_ASSENT.find(message)


def _mentions(pattern: Any, text: str) -> Iterator[bool]:
    """For each place where the pattern is asked for or refused, which of the two."""
    asked = False
    for sentence in _SENTENCE.findall(text[:_MOST_READ].replace("’", "'")):
        for found in pattern.finditer(sentence):
            lead, rest = _GOES_AHEAD.regex.sub("", sentence[: found.start()]), sentence[found.end() :]
            if _only_spoken_of(lead, rest) or _AN_ENQUIRY.find(sentence):
                continue
            clause = _CLAUSE_BREAK.regex.split(lead)[-1]
            # In "don't test, commit or push" the negation reaches past the comma.
            in_a_list = _LISTED.find(clause + rest.split(",")[0]) and _HOLDS_BACK.find(lead)
            refused = bool(_HOLDS_BACK.find(clause) or in_a_list or _PUT_OFF.find(rest))
            # "Commit it, but don't commit the reports" narrows the request, and leaves it standing.
            if not (refused and asked and _A_PART.find(rest) and not _PUT_OFF.find(rest)):
                yield (asked := not refused)


def _only_spoken_of(lead: str, rest: str) -> bool:
    """ "Look at the last commit" and "the commit message" ask for none, while "make the commit" does."""
    if _NAMES_A_THING.find(rest) or _COMPOUND.find(lead):
        return True
    if not (noun := _A_NOUN.find(lead)) or _HOLDS_BACK.find(_CLAUSE_BREAK.regex.split(lead)[-1]):
        return False
    runs_on = noun["modifier"] and _AN_OBJECT.find(rest)  # "fix the bug commit it"
    return not (runs_on or _ORDERED.find(lead[: noun.start()]))


def asked_for(pattern: Any, message: str, question: str) -> bool:
    """The owner's last word on it counts. `question` is the reply that their message answers."""
    if mentions := list(_mentions(pattern, own_words(message))):
        return mentions[-1]
    sentences = _SENTENCE.findall(question[-600:])
    questions = [sentence for sentence in sentences[-3:] if sentence.rstrip().endswith("?")][-1:]
    return is_a_yes(message) and any(pattern.search(one) and not _declines(pattern, one) for one in questions)


def _declines(pattern: Any, question: str) -> bool:
    """ "Shall I go on without committing?" A yes to that, or to a choice, asks for no commit."""
    lead = question[: pattern.search(question).start()]
    return bool(_WITHOUT.find(lead) or _LISTED.find(question))


_WITHOUT = Phrase(
    "a question about leaving something out",
    r"\b(?:without|not|skip|before|hold off|instead of|undo|revert)\b",
    examples=["Shall I go on without "],
    counterexamples=["Do you want me to "],
)
