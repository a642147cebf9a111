"""Finds the sentences that may give a rule. They are trimmed at either end, and never reworded."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

from reflection_guard.learning.judges.local import wording
from reflection_guard.text.run_ons import COMPLAINT, joints
from reflection_guard.text.sentences import sentences

_MOST_READ, _LONGEST, _LONGEST_SEQUEL = 4000, 240, 40  # in characters
_LISTED = re.compile(r"^\s*(?:\d+[.)]|[-*•])\s+")
_LAID_OUT = re.compile(r"[│|{}]|\*\*|^[#+/\[]|\"…\"|://")  # a table, code, a heading, or a quotation taken out

Form = Literal["for good", "absolute", "ban", "directs", "other"]


class Sentence(NamedTuple):
    text: str
    typed: str  # before it was trimmed
    form: Form
    doubtful: bool  # its shape rules out showing it unasked


def possible_rules(words: str) -> list[Sentence]:
    """The firmest first."""
    found: list[Sentence] = []
    before, after_a_ban = "", False
    for typed, listed in _pieces(words):
        text = trimmed(typed)
        form = _form(typed, text)
        firm = form in ("for good", "absolute", "ban")
        if after_a_ban and not firm and _says_what_instead(text):
            found[-1] = found[-1]._replace(text=f"{found[-1].text}. {text}")
            form = None
        elif form and wording.POINTS.find(text):
            # It reads sensibly only together with the sentence that it points at.
            if firm and len(before.split()) > 3:
                found.append(Sentence(f"{before}. {text}", typed, form, doubtful=True))
            form = None
        elif form:
            found.append(Sentence(text, typed, form, listed or bool(wording.OF_THE_SOFTWARE.find(text))))
        before, after_a_ban = text.rstrip("?"), form in ("absolute", "ban")
    return sorted(found, key=lambda sentence: get_args(Form).index(sentence.form))


def lifted_rules(words: str) -> list[str]:
    """What the owner no longer minds: "Emoji are fine now" gives "Emoji"."""
    texts = (trimmed(typed) for typed, _ in _pieces(words))
    matches = (wording.LIFTED.find(text) for text in texts if not wording.FOR_NOW.find(text))
    lifted = (match[match.lastindex or 0] for match in matches if match)
    return [text.replace("no-", "no ") for text in lifted if text.lower() not in ("it", "that", "this", "they")]


def trimmed(typed: str) -> str:
    typed = typed.rstrip("?") if wording.POLITE.find(typed) else typed
    text = wording.TAIL.regex.sub("", wording.LEAD.regex.sub("", typed), count=1).strip()
    # A name such as package.json or iOS keeps its spelling.
    return text[0].upper() + text[1:] if re.match(r"[a-z'’]+(?:[ ,]|$)", text) else text


def _pieces(words: str) -> Iterator[tuple[str, bool]]:
    """Each sentence or order, and whether it is in a list."""
    if len(words) > _MOST_READ:  # the last sentence is cut, and may have lost a condition
        words = words[: max(0, *(words.rfind(end, 0, _MOST_READ) for end in ("\n", ". ")))]
    for line in words.splitlines():
        for sentence in sentences(_LISTED.sub("", line)):
            if len(sentence) <= _LONGEST and not _LAID_OUT.search(sentence):
                yield from ((order, bool(_LISTED.match(line))) for order in _orders(" ".join(sentence.split())))


def _orders(sentence: str) -> list[str]:
    """Split only where no condition is lost: after a complaint, or between two whole orders."""
    if (cut := wording.NEXT_RULE.find(sentence)) and not wording.FOR_NOW.find(sentence):
        first, rest = sentence[: cut.start()], sentence[cut.end() :]
        two_orders = not cut["comma"] and _form(first, trimmed(first)) in ("absolute", "ban")
        if two_orders or (wording.COMPLAINT.find(trimmed(first)) and not sentence.endswith("?")):
            return [first, *_orders(rest)]
    return [sentence]


def rule_after_a_complaint(words: str) -> list[Sentence]:
    """As in "you pushed again never push to main". It may be no order, so it counts only if it was broken."""
    found = []
    for typed, listed in _pieces(words):
        if not (listed or "," in typed or "?" in typed or wording.FOR_NOW.find(typed)):
            places = [place for place in joints(typed) if COMPLAINT.find(typed[:place])]
            found += [rule for place in places[:1] for rule in possible_rules(typed[place + 1 :])[:1]]
    return found


def _form(typed: str, text: str) -> Form | None:
    if " " not in text or "?" in text or any(p.find(text) for p in (wording.FOR_NOW, wording.LIFTED)):
        return None
    if wording.FOR_GOOD.find(typed) or (wording.ENDS_FOR_GOOD.find(text) and _is_an_order(text, main_clause=True)):
        return "directs" if wording.NO_ORDER.find(text) or wording.ONE_JOB.find(text) else "for good"
    if wording.COMPLAINT.find(text):
        return None
    if wording.ABSOLUTE.find(text):
        return "absolute"
    if wording.BAN.find(text):
        return "ban"
    habit = _is_an_order(text) and (wording.HABIT.find(text) or wording.CHOICE.find(text))
    return "directs" if habit or wording.DIRECTS.find(text) else "other"


def _is_an_order(text: str, main_clause: bool = False) -> bool:
    """With `main_clause`, it must have no second clause that its last words could belong to."""
    others = [wording.SUBJECT, wording.COMPLAINT, wording.ONE_JOB, wording.NO_ORDER]
    return not any(phrase.find(text) for phrase in others + [wording.SUBORDINATE] * main_clause)


def _says_what_instead(text: str) -> bool:
    return len(text) <= _LONGEST_SEQUEL and "?" not in text and bool(wording.INSTEAD.find(text))
