"""The rule compiler: a gate from a lesson, with no model. It declines what it doesn't understand."""

import re

from reflection_guard.errors import GuardError
from reflection_guard.proposals.compiler import files, order, programs, replies
from reflection_guard.proposals.compiler.draft import Declined, Draft, Evidence, finish
from reflection_guard.proposals.compiler.wording import clauses
from reflection_guard.text.phrases import Phrase

ONCE = Phrase(
    "for this once",
    r"\b(?:yet|for now|right now|this time|this once|today|tonight|for the moment|for this (?:one|task|change|pr))\b",
    examples=["Don't push yet.", "skip the tests this time"],
    counterexamples=["Never push to main.", "from now on use pnpm"],
)
__all__ = ["ONCE", "Declined", "Draft", "Evidence", "compile_lesson"]

_EXCEPTION = re.compile(
    r"(?i)^(?:unless|except|but|if|when|only (?:if|when|for|in|on)|apart from|other than|or else)\b"
)
_RULES = (
    order.ask_first,
    order.one_before_another,
    replies.length,
    replies.wording,
    replies.required,
    files.paths,
    files.content,
    programs.ban,
)


def compile_lesson(lesson: str, evidence: Evidence) -> Draft | Declined:
    if ONCE.find(lesson):
        return Declined("It is an instruction for this once.")
    parts = clauses(lesson)
    if any(_EXCEPTION.match(part) for part in parts[1:]) or (len(parts) > 1 and _EXCEPTION.match(parts[0])):
        return Declined("It has a condition that the rule compiler can't check.")
    for rule in _RULES:
        for part in parts:
            try:
                if (rough := rule(part, parts, evidence)) and (draft := finish(rough, lesson, evidence)):
                    return draft
            except GuardError:
                continue  # the wording made no valid gate
    return Declined("It names no command, path, word or order that a rule could check.")
