"""This module finds the sentences of a message that may give a rule, each whole, and how far to trust them."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from reflection_guard.english import shapes
from reflection_guard.english.reader import LONGEST, ORDERS, Form, Reading, orders, read
from reflection_guard.english.shapes import DONT, I_SAID, THIS_PROJECT
from reflection_guard.english.words import WORDS
from reflection_guard.text.sentences import Phrase, sentences

TOLD = Phrase(
    "the owner has said it before",
    rf"\b(?:{I_SAID}|how many times|for the last time)\b",
    examples=["I told you, no emoji", "never commit it I said"],
    counterexamples=["She told you so"],
)
BLAME = Phrase(
    "names the assistant's fault outright",
    rf"\b(?:{I_SAID}|i (?:asked|meant?)|why (?:did|are|do|would) you|not what i|"
    r"you(?:'?ve)? (?:did ?n[o']?t|forgot|missed|skipped|ignored|keep|were supposed|shouldn'?t have))\b"
    r"|^(?:no\W+)?(?:that(?:'?s| is) )?(?:wrong|incorrect|not (?:right|true))\b",
    examples=["Wrong.", "why did you delete it", "you forgot the docs"],
    counterexamples=["What is wrong with this query?", "Did you see the docs?"],
)
NO_BLAME = Phrase(
    "the owner takes the fault, changes their mind, or only informs",
    r"\b(?:my (?:bad|fault|mistake)|i should have|i forgot|i was wrong|changed? (?:my mind|of plans?)|"
    r"on second thoughts?|i know i said|just so you know|fyi)\b",
    examples=["My bad, wrong path", "On second thought, use blue"],
    counterexamples=["That was your mistake"],
)
HOUSE_RULE = Phrase(
    "said of the whole project",
    rf"\b(?:{THIS_PROJECT}|we (?:only |always )?use)\b|\bhere[,;.] (?:we )?use\b",
    examples=["Don't use npm here, use pnpm", "We use uv"],
    counterexamples=["Don't commit here", "Use pnpm"],
)
_SEQUEL = Phrase(
    "what to do instead, after a ban",
    r"^(?=[^?]{1,40}$)(?!.*(?:\b(?:before|every|whenever)\b|, not ))"
    r"(?:(?:just )?(?:use|only|open|ask|we use)\b|it'?s \w+$|.*\binstead$)",
    examples=["Open a PR", "Only make drafts", "Merge instead"],
    counterexamples=["Now fix the header", "Ask before you delete", "Use tabs, not spaces"],
)
_POINTS = Phrase(
    "points at something that the sentence does not name",
    r"^(?P<subject>it|that|this|these|those|they|he|she|there|(?:do )?the same)\b|\bnot to \w+ (?:it|them|that|this)$|"
    rf"^(?:(?:{DONT}|never|always|stop|ever) )*\w+ (?:it(?!(?:'s| (?:is|works|done|fixed|finished|complete|ready))\b"
    r".* (?:before|until|unless|without|when|if|while) )|them|(?:that|this|these|those|so)(?= again|,|$))\b",
    examples=["Don't use them", "Never do that again", "It should retry"],
    counterexamples=["Never guess at files, read them", "Don't use that library", "Never say it's done until it runs"],
)
_OF_THE_SOFTWARE = Phrase(
    "a requirement for the thing being built",
    r"^(?:the|a|an|users?|each|every)\b.{0,50}\b(?:should|must|will|needs? to)\b|\b(?:the|a) user\b|"
    r"^(?:always|never) (?:show|display|render|return|redirect|retry)\b(?! me)",
    examples=["The importer should skip empty rows", "Always show the toolbar", "Never log the user out"],
    counterexamples=["Always show me the diff", "Never force push"],
)
_TASK_ON_A_TEXT = Phrase(
    "a task on a text",
    r"^(?:(?:now|then|can you|could you|would you|please|help me|i need(?: you to)?|i want you to|let'?s) )*"
    r"(?:summari[sz]e|sum up|tl;?dr|translate|proofread|rephrase|reword|paraphrase|critique|"
    r"(?:rewrite|shorten|polish|improve|tidy|format|edit|review|read|check|explain|analy[sz]e|classify|answer|forward|"
    r"(?:reply|respond) to|look at|what do you (?:think|make) (?:of|about)|turn) "
    r"(?:this|these|the following)|"
    r"(?:(?:write|draft|compose|create|generate|make|prepare|give|send)(?: me| us| up)? (?:the|some|an?)|an?)"
    r"(?: \S+){0,3} (?:prompt|e-?mail|mail|letter|message|reply|post|note|memo|announcement|instructions|rules|"
    r"guide(?:lines)?|policy|checklist|readme|doc(?:ument)?|story|poem|persona|template|sign|handbook|faq)s?)\b",
    examples=["Summarise this", "Write a system prompt", "What do you think of this?"],
    counterexamples=["Write commit messages in English", "Add a footer", "What is this mess?"],
)
_LETTER = Phrase(
    "the greeting of a letter to someone else",
    rf"^(?:hi|hello|dear) (?!{'|'.join(WORDS['assistants'])}|there|again)\w+,",
    examples=["Hi team,", "Dear Sam, thanks for the call."],
    counterexamples=["Hi Claude, never use npm.", "Hi Jarvis."],
)
_MOST_READ = 4000  # characters
_LISTED = re.compile(r"^\s*(?:\d+[.)]|[-*•])\s+")
_LAID_OUT = re.compile(r"[│{}]|\|.*\||\*\*|^[#+/\[]|\"…\"|://")  # a table, code, a heading, or a quotation taken out
_CODE_SPAN = re.compile(r"`[^`]+`")
_BLOCK = re.compile(r"\s*(?:```\w*\n(?P<code>.*?)```|(?P<list>(?:[ \t]*(?:\d+[.)]|[-*•]) [^\n]+\n?)+))", re.DOTALL)


class Sentence(NamedTuple):
    """This sentence may give a rule. It comes with the words near it that it needs."""

    text: str
    typed: str  # before it was trimmed
    form: Form
    doubtful: bool  # its shape or its place rules out showing it unasked


class Message(NamedTuple):
    """This is what an owner's message orders."""

    sentences: list[Sentence]
    lifted: list[str]
    is_a_list_of_rules: bool


class _Piece(NamedTuple):
    typed: str
    reading: Reading
    listed: bool


def read_message(words: str, raw: str, rule_files: Collection[str]) -> Message:
    """Read the owner's own `words`. The `raw` message still has its code blocks, and `rule_files` are in lower case."""
    pieces = list(_pieces(words))
    forms = [piece.reading.form for piece in pieces]
    lasting = sum(form in ("for good", "absolute") for form in forms)
    directing = sum(form in (*ORDERS, "directs") for form in forms)
    is_a_list_of_rules = directing >= max(3, 0.7 * len(forms)) and lasting >= (2 if directing < 5 else 1)
    material = _start_of_material(pieces, rule_files)
    found: list[Sentence] = []
    taken: set[str] = set()
    for place, (typed, reading, listed) in enumerate(pieces):
        if (
            not reading.form
            or typed in taken
            or len(typed) > LONGEST
            or _LAID_OUT.search(_CODE_SPAN.sub("code", typed))
        ):
            continue
        text = reading.text
        doubtful = place >= material or (listed and not is_a_list_of_rules) or bool(_OF_THE_SOFTWARE.find(text))
        items = _items(typed, raw) if reading.form in ORDERS and typed.endswith(":") else []
        if items:
            taken.update(items)
            text = f"{text}: {', '.join(items)}"
        elif shapes.POINTS_AHEAD.find(typed):
            continue
        elif _points_back(reading):
            before = pieces[place - 1].reading.text.rstrip("?") if place else ""
            text = f"{before}. {text}" if reading.form in ORDERS and len(before.split()) > 3 else ""
            doubtful = True
        for later in _sequels(reading, pieces[place + 1 :]) if text else ():
            taken.add(later.typed)
            text = f"{text}. {later.reading.text}"
        if 0 < len(text) <= LONGEST:
            found.append(Sentence(text, typed, reading.form, doubtful))
    lifted = [piece.reading.lifts for piece in pieces[:material] if piece.reading.lifts]
    return Message(found, lifted, is_a_list_of_rules)


def before_material(words: str) -> str:
    """Return the words up to where the text for a task begins, or all of them."""
    pieces = list(_pieces(words))
    material = _start_of_material(pieces, None)
    return words if material == len(pieces) else "\n".join(piece.typed for piece in pieces[:material])


def _pieces(words: str) -> Iterator[_Piece]:
    if len(words) > _MOST_READ:  # the last sentence is cut, and may have lost a condition
        words = words[: max(0, *(words.rfind(end, 0, _MOST_READ) for end in ("\n", ". ")))]
    for line in words.splitlines():
        for sentence in sentences(_LISTED.sub("", line)):
            for order in orders(" ".join(sentence.split())):
                yield _Piece(order, read(order[: LONGEST + 1]), bool(_LISTED.match(line)))


def _start_of_material(pieces: list[_Piece], rule_files: Collection[str] | None) -> int:
    """Find where the text for a task begins. A rule in such a text is not the owner's rule for the assistant."""
    for place, (typed, reading, _) in enumerate(pieces):
        filed = shapes.FILED.find(typed)
        for_another_file = rule_files and filed and filed["file"] and filed["file"].lower() not in rule_files
        is_a_task = reading.form not in ORDERS and _TASK_ON_A_TEXT.find(reading.text)
        is_last = place == len(pieces) - 1
        if for_another_file or ((is_a_task or _LETTER.find(typed)) and (not is_last or ": " in typed)):
            return place
        if is_a_task and place and re.search(r"\b(?:this|that|above)\b", typed):
            return 0  # a task that closes the message may be about what stands above it
    return len(pieces)


def _points_back(reading: Reading) -> bool:
    """Tell whether a sentence needs the one before it. "This repo uses pnpm, not npm" names its own things."""
    found = _POINTS.find(reading.text)
    return bool(found and not (found["subject"] and any(rule.kind in ("ban", "choice") for rule in reading.rules)))


def _items(lead_in: str, raw: str) -> list[str]:
    """Return the lines of the list or code block under a lead-in, unless they are rules of their own."""
    block = _BLOCK.match(raw.replace("’", "'").replace("\r", "").partition(lead_in)[2])
    if not block or len(block[0]) > LONGEST:
        return []
    if block["code"]:
        return [f"`{line.strip()}`" for line in block["code"].splitlines() if line.strip()]
    items = [_LISTED.sub("", line).strip() for line in (block["list"] or "").splitlines()]
    return [] if any(read(item).form in ORDERS for item in items) else items


def _sequels(rule: Reading, later: list[_Piece]) -> Iterator[_Piece]:
    """Yield the next sentence if it says what to do instead of a ban, and any sentence that makes an exception."""
    for place, piece in enumerate(later if rule.form != "other" else ()):
        if piece.reading.form in ORDERS and not shapes.EXCEPTION.find(piece.typed):
            return
        says_what_instead = place == 0 and rule.form in ("absolute", "ban") and _SEQUEL.find(piece.reading.text)
        if says_what_instead or (place < 2 and shapes.EXCEPTION.find(piece.typed)):
            yield piece
