"""Finds where one clause ends and the next begins in a sentence that was typed with no punctuation.

Words that follow a rule often narrow it: "never commit work in progress". So a joint needs more than a verb, and
what it parts from the rule must be of a known kind.
"""

import re

from reflection_guard.text.phrases import Phrase

# A word after one of these goes on with the same clause: "tell me to stop", "files that never change".
_JOINS = frozenset(
    """a an the my your our any this that these those which who what where how why if when whenever while unless until
    before after because since and or but nor than as to of in on at for from with without by into like about not no
    never always don't dont do does did can can't could should must will would may might is are was were be been have
    has had i we you they he she use using run running say said says just only please also then so git""".split()
)
_WORD = re.compile(r"\"[^\"]*\"|`[^`]*`|(?<!\w)'[^']*'(?!\w)|\S+")
_ORDER = r"(?:never|always|don'?t|do not|stop (?!running)\w+ing) "
_PROJECT = r"we use |(?:this is|it'?s|we'?re) an? \S+ (?:project|repo|shop)\b"

COMPLAINT = Phrase(
    "what the assistant did",
    r"^you(?:'ve)? (?:just |\w+ly )?(?:\w+[^e]ed|keep|did|didn'?t|forgot|broke|ran|said|sent|made|put|hid|wrote|"
    r"told|left)\b(?!.*\b(?:rule|lesson)s?\b)|\b(?:because of|thanks to) you$",
    examples=["you pushed again", "the build broke because of you"],
    counterexamples=["you can forget that", "why did the build", "you added the rule"],
)
_RULE = Phrase(
    "the start of a rule",
    rf"^{_ORDER}",
    examples=["never push", "stop using npm"],
    counterexamples=["stop the server"],
)
_BEFORE_A_RULE = Phrase(
    "another rule, or the tool that we use",
    rf"^(?:\w+,? )?(?:{_ORDER}|no |use |{_PROJECT})",
    examples=["we use uv", "never push"],
    counterexamples=["the other teams", "forget the rule"],
)
_SEQUEL = Phrase(
    "what to do instead, or why",
    r"^(?:(?:just |only )?(?:use (?!of\b)|(?:open|make|create) (?:an? |drafts?\b)|draft (?:it|them|an?)\b|let |"
    r"(?:ask|tell|show) me\b|(?:switch|work) (?:to|on) an? (?:\w+ )?branch|fix (?:the|it)\b)|"
    rf"{_PROJECT}|it'?s \S+(?: here)?$|we'?re on \S+$|that'?s my job|everything goes through |you can read |"
    r"i(?:'?ll| will)? (?:do|handle|manage|look after|take care of|deal with) .*\bmyself$)",
    examples=["use pnpm", "open a pr", "this is a pnpm repo", "i do that myself"],
    counterexamples=["work in progress", "draft PRs", "open pull requests", "i haven't approved", "apt is fine"],
)


def joints(sentence: str) -> list[int]:
    """The places of the spaces that may stand for a comma."""
    found = list(_WORD.finditer(text := sentence.replace("’", "'").rstrip(".!")))
    words, places = [word[0].lower() for word in found], []
    for place in range(2, len(words) - 1):
        space = found[place].start() - 1
        head, tail = text[:space], text[space + 1 :]
        before = words[place - 2] if words[place - 1] == "ever" else words[place - 1]
        goes_on = before in _JOINS and not (before == "you" and words[place - 2] in ("of", "to"))
        begins_a_rule = _RULE.find(tail) and (COMPLAINT.find(head) or _BEFORE_A_RULE.find(head))
        if not goes_on and head[-1] not in ",;:" and (begins_a_rule or _SEQUEL.find(tail)):
            places.append(space)
    return places
