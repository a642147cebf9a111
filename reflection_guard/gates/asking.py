"""This module tells whether the owner plainly asked for a thing. Only listed forms count; else they are asked."""

import re
from typing import Any

from reflection_guard.text.own_words import own_words
from reflection_guard.text.sentences import Phrase

_MOST_READ = 4000
# Stricter than the general splitter: here any full stop or semicolon ends what came before.
_SENTENCE = re.compile(r"(?:[^.!?;\n]|[.](?=\S))+[.!?;]*")
_LED_LIST = re.compile(r"^(?P<lead>.*(?::|\?(?=\s*\n\s*(?:[-*•]|\d+[.)]) )))[ \t]*\n+(?:.+(?:\n|\Z))+", re.MULTILINE)
_ASKED_LIST = re.compile(r"^(?:[ \t]*(?:[-*•]|\d+[.)]) .*\n)+[ \t]*(?:[-*•]|\d+[.)]) .*\?[ \t]*$", re.MULTILINE)
_CLAUSE_BREAK = re.compile(r",| [-–—+&] |\b(?:and|then|but)\b", re.IGNORECASE)
_TURNING_POINT = re.compile(r".*(?:, *just|\bbut)\b", re.IGNORECASE)
_ADDRESS = r"please|pls|let'?s|(?:can|could|would|will) you|you (?:can|may)|feel free to|i (?:want|need) you to"
_OFFER = r"(?:shall|should|may|can) i|(?:do you |would you )?(?:want|like) me to|(?:ready|ok(?:ay)?) (?:for me )?to"
_FILLER = (
    r"ok(?:ay)?|ye[sp]|yeah|(?:very )?nice|great|perfect|(?:looks |all )?good|lgtm|thanks|now|also|just|first|"
    r"next|so|go ahead|we can|don'?t forget to|git|force|re"
)
_LEAD_IN = Phrase(
    "all that stands before a request in its clause",
    rf"[\W\d]*(?:(?:{_FILLER}|{_ADDRESS}|{_OFFER})\b\W*)*"
    r"(?P<order>(?:make|do|create|run|put it in) (?:(?:an?|the|one|two) )?(?:(?:new|separate|meaningful) )?/?)?",
    examples=["", "ok let's ", "can you make a ", "force-"],
    counterexamples=["use array.", "rename the ", "the hook runs on ", "auto-"],
    whole=True,
)
_ADDRESSED = Phrase(
    "words that ask the assistant", rf"\b(?:{_ADDRESS})\b", examples=["can you"], counterexamples=["is"]
)
_OFFERED = Phrase("the assistant's offer", rf"\b(?:{_OFFER})\b", examples=["Shall I"], counterexamples=["Did you"])
_NO_ORDER = Phrase(
    "a sign that the clauses before are no list of things to do now",
    r"\b(?:not|never|(?:\w+n't|dont)(?! forget)|without|stop|avoid|skip|wait|before|until|unless|if|"
    r"when(?:ever)?|once|after|why|how|what|wh(?:o|ich)|i|they|users?|should|will|would|must|always|usually|"
    r"(?:that|it) \w+s(?<!works)(?<!looks)|(?:make|have|let) (?:it|the|me)|say|said|like|"
    r"explain|describe|document|compare|about|between)\b|[:\"`]|\bto (?:\w+ and ?$|commit\b|push\b)|"
    r"\b(?:for|both|of|rename|implement|support|add) (?!(?:it|th\w+|all|everything|me)\b)\w+(?:, \w+)*,? and ?$",
    examples=["don't test, ", "when I save and ", "make the script build and ", "rename pop and "],
    counterexamples=["bump the version and ", "merge it to main, "],
)
_NOT_NOW = Phrase(
    "a sign that what came before is put off, or only spoken of",
    r"\b(?:later|tomorrow|myself|yet|nothing|if|until|unless|after|or|is|are|was|were|fail(?:s|ed)|\w+sn'?t|"
    r"(?:when(?:ever)?|once)(?! (?:you'?re |you are )?(?:done|finished)))\b",
    examples=[" it later", " when I say", " and pull are slow"],
    counterexamples=[" it now", " when you're done"],
)
_OBJECT = Phrase(
    "what shows that the word before is a verb",
    r"^\W*$|^ (?:(?:it|th(?:is|at|em?|ese|ose)|all|every\w*|both|only|what|an?|my|your|our|me|him|her|to|on|with|now|"
    r"again|first|before|please|pls|when|staged|current|changes)\b|(?-i:[A-Z][a-z]+)|\S*[./@`~]\w)",
    examples=["", " the old logs", " notes.txt", " Sam the draft"],
    counterexamples=[" button", " broke", " 4f2a9c1 broke the build"],
)
_A_BRANCH = r"(?:\S+ ){0,3}?(?:main|master|dev|develop|staging|origin|remote|github|branch|repo|pr)\b"
_GITS_SENSE = Phrase(
    "commit or push as git means them, with their object",
    rf"^commit(?! (?:(?:\S+ )?to|on) (?!{_A_BRANCH})| (?:\w+ ){{0,2}}(?:transaction|session|offset)s?\b)|"
    r"^push(?: (?:it|this|that|them|these|everything|all|what we have|(?:[\w-]+ ){0,3}?"
    r"(?:changes?|work|fix(?:es)?|code|docs|commits?|tags?|pr|branch(?: \S+/\S+)?)))?"
    r"(?: (?:now|again|first|directly|too|please|pls|for me))*"
    rf"(?:\W*$| (?:with|when|origin|--?\w+)\b| to {_A_BRANCH}(?! (?:\w+s|\w+ed)\b(?<!\bas)(?<!pls)))",
    examples=["push", "push all your changes", "commit this to a new branch"],
    counterexamples=["push back on that", "push it onto the stack", "commit to one approach", "push to main breaks it"],
)
_TAKEN_BACK = Phrase(
    "words that take a request back",
    r"^\W*(?:(?:actually|no|oh)\W+)*(?:wait|hold on|never ?mind|scratch that|not yet|don'?t|no)\W*(?:$|don'?t|not\b)",
    examples=["Actually, wait.", "No, don't."],
    counterexamples=["Wait for the checks.", "No rush."],
)
_REFUSAL = Phrase(
    "a word that holds back what follows",
    r"\b(?:not|never|no|do ?n'?t|without|skip|hold off|wait|before|until|i'?ll|i will|let me)\b",
    examples=["don't ", "I'll do the "],
    counterexamples=["tell me about the "],
)
_A_PART = Phrase(
    "a part of the work, whose refusal leaves the request for the rest standing",
    r"^ (?:the|any) (?!changes?\b|work\b|code\b|fix\b|branch\b)\S+(?: files?)?\W*$",
    examples=[" the reports"],
    counterexamples=[" it yet", " the changes"],
)
_YES = Phrase(
    "a yes",
    r"\W*(?:(?:y|ye[sp]|yeah|yup|ok(?:ay)?|sure|fine|please|go(?: ahead| for it| on)?|do it|proceed|lgtm|sounds good|"
    r"looks good|thanks|all ?right|(?:just |only )?(?:for )?(?:this )?(?:once|one time|time)|allow it|"
    r"(?:that|it)'?s (?:fine|ok(?:ay)?)|do|and|but)\b[\s,.!:;)👍✅🙏-]*)+",
    examples=["yes, just this once", "Sure, go ahead.", "ok please do"],
    counterexamples=["yes, but don't push", "no", "yesterday's", "yes to the first", "ok?", "please 👎"],
    whole=True,
)
_NO_ASSENT = Phrase(
    "words that may go with a yes, and are none alone",
    r"\W*(?:(?:thanks|do|and|but|time)\b\W*)+|.*\b(?:and|but)\W*",
    examples=["Thanks :)", "and?", "ok but"],
    counterexamples=["yes, thanks", "do it"],
    whole=True,
)


def is_a_yes(message: str) -> bool:
    return len(message) < 80 and bool(_YES.find(message.replace("’", "'"))) and not _NO_ASSENT.find(message)


def asked_for(pattern: Any, message: str, question: str) -> bool:
    """Tell whether the message requests what the pattern names, or is a yes to `question`, which offered it."""
    if is_a_yes(message):
        questions = [one for one in _SENTENCE.findall(question[-600:].replace("’", "'"))[-3:] if one.endswith("?")]
        if questions and _is_offered(pattern, questions[-1]):
            return True
    asked = False
    for sentence in _SENTENCE.findall(_without_led_lists(own_words(message)[:_MOST_READ])):
        may_request = not sentence.endswith("?") or bool(_ADDRESSED.find(sentence))
        if _TAKEN_BACK.find(sentence):
            asked = False
        for found in pattern.finditer(sentence):
            before = sentence[: found.start()]
            after = sentence[found.end() :]
            if may_request and not _OFFERED.find(before) and _is_an_order(before, found[0], after):
                asked = True
            elif _REFUSAL.find(before) and not _A_PART.find(after):
                asked = False
    return asked


def _without_led_lists(text: str) -> str:
    """Items under "Never:", or in a question, are no orders. Only a lead that asks the assistant leaves them so."""

    def kept(found: re.Match[str]) -> str:
        lead = found["lead"]
        return found[0] if _ADDRESSED.find(lead) and not _NO_ORDER.find(lead.rstrip(":")) else f"{lead}\n"

    return _LED_LIST.sub(kept, _ASKED_LIST.sub("", text))


def _is_offered(pattern: Any, question: str) -> bool:
    offer = _OFFERED.find(question)
    if not offer or re.search(r"\bor\b", question):  # a yes to a choice chooses nothing
        return False
    offered = question[offer.end() :]
    return any(_is_an_order(offered[: at.start()], at[0], offered[at.end() :]) for at in pattern.finditer(offered))


def _is_an_order(before: str, words: str, after: str) -> bool:
    """Tell whether the words begin a clause of a sentence that only lists things to do now."""
    before = _TURNING_POINT.sub("", before)  # "don't push, just commit" starts afresh
    clause = _CLAUSE_BREAK.split(before)[-1]
    lead_in = _LEAD_IN.find(clause)
    if not lead_in or _NO_ORDER.find(before.removesuffix(clause)) or _NOT_NOW.find(after):
        return False
    if clause.endswith(("`", '"', "'", ".", "_")):
        return False
    rest = _CLAUSE_BREAK.split(after)[0]
    if words.lower() in ("commit", "push") and not _GITS_SENSE.find(words + rest):
        return False
    if words.lower() == "commits" and not lead_in["order"]:
        return False
    is_a_verb = " " in words or (_ADDRESSED.find(clause) and not lead_in["order"] and rest.startswith(" "))
    return bool(is_a_verb or _OBJECT.find(rest) or (words.lower() == "push" and not lead_in["order"]))
