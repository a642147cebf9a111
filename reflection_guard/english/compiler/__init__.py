"""The rule compiler: a gate from a lesson, with no model. It declines what it doesn't understand.

`grammar` splits a lesson into rules, and each kind of rule has its builders below. A builder finds what the rule's
words name (`calls`, `branches`, `files`, `additions`, `replies`, and the tables beside them), and `draft` checks the
resulting gate. Where there is none, `moments` may find when to remind the assistant.
To teach it a new thing, add a table entry. For a new kind of rule, add a shape to `shapes` and a builder here.
"""

from collections.abc import Callable
from contextlib import suppress

from reflection_guard.english.compiler import bans, consent, grammar, order, replies
from reflection_guard.english.compiler.draft import Declined, Draft, Evidence, Target, finish
from reflection_guard.english.compiler.grammar import Rule
from reflection_guard.english.compiler.moments import compile_reminder
from reflection_guard.english.compiler.shapes import ONCE
from reflection_guard.errors import GuardError

__all__ = ["ONCE", "Declined", "Draft", "Evidence", "compile_lesson", "compile_reminder"]

_LONGEST = 600
_BUILDERS: dict[str, list[Callable[[Rule, Evidence], Target | None]]] = {
    "ban": [replies.banned, bans.banned],
    "choice": [bans.rival, bans.convention],
    "order": [consent.ask_first, order.say_first, order.run_first, order.write_first],
    "along": [consent.ask_first, order.check_first, order.write_first],
    "consent": [consent.ask_first, consent.only_if_asked, order.check_first, order.write_first],
    "wait": [consent.ask_first, consent.only_if_asked, order.say_first, order.check_first, order.write_first],
    "limit": [replies.length],
    "frame": [replies.required],
}


def compile_lesson(lesson: str, evidence: Evidence) -> Draft | Declined:
    """Of several rules in one lesson, the first that the assistant broke, or else the first."""
    if len(lesson) > _LONGEST:
        return Declined("It is too long for the rule compiler.")
    if ONCE.find(lesson):
        return Declined("It is an instruction for this once.")
    as_typed = _compile(grammar.read(lesson), lesson, evidence)
    if isinstance(as_typed, Draft) or as_typed.leaks:
        return as_typed
    punctuated = (_compile(grammar.read(text), lesson, evidence) for text in grammar.punctuations(lesson))
    return next((result for result in punctuated if isinstance(result, Draft) or result.leaks), as_typed)


def _compile(rules: list[Rule] | Declined, lesson: str, evidence: Evidence) -> Draft | Declined:
    if isinstance(rules, Declined):
        return rules
    results = []
    for rule in rules:
        for build in _BUILDERS[rule.kind]:
            with suppress(GuardError):  # the wording made no valid gate
                if (target := build(rule, evidence)) and (draft := finish(target, lesson.strip(), evidence)):
                    results.append(draft)
    drafts = [result for result in results if isinstance(result, Draft)]
    if len(drafts) < len(results) and not any(draft.offended for draft in drafts):
        return next(result for result in results if isinstance(result, Declined))
    if not drafts:
        return Declined("It names no command, path, word or order that a rule could check.")
    return max(drafts, key=lambda draft: draft.offended)
