"""What the owner said, apart from what they quoted or pasted. Only the former may teach."""

import re
import unicodedata
from collections.abc import Callable

from reflection_guard.text import pastes
from reflection_guard.text.phrases import Phrase

# Where something was taken out: a paste whose end is known, and a program's lines, which may go on.
_CLOSED = "\x00"
_PRINTED = "\x01"
# A quotation that a judge may see is stood in for by one private character, until the pastes around it are gone.
_FIRST_STAND_IN = 0xF0000
_MOST_QUOTATIONS = 16
_STAND_IN = re.compile("[\U000f0000-\U000f000f]")
_GAP = f"\n{_CLOSED}\n"
_FENCE = re.compile(r'(```|~~~|""")(?:\w*\n)?(.*?)(?:\1|\Z)', re.DOTALL)
_INJECTED = re.compile(
    r"<!--.*?(?:-->|\Z)|<<<\s?[A-Z_]{5,}.*?(?:<<<\s?END[^>]{0,100}>>>|\Z)"
    r"|\[REFLECTION\b[^\n]*(?:\n[ \t]*(?:\d+\.|-|\[/|Also holds here:)[^\n]*)*",
    re.DOTALL | re.IGNORECASE,
)
_QUOTED_LINES = re.compile(r"(?:^[ \t]*>.*\n?)+", re.MULTILINE)
_QUOTATION = re.compile(r'"[^"]{1,2000}"|“[^”]{1,2000}”|«[^»]{1,2000}»|(?<!\w)\'[^\n]{20,600}?\'(?!\w)')
_DIVIDER = re.compile(r"^[ \t]*(?:-{3,}|={3,})[ \t]*\n", re.MULTILINE)
_HEADING = re.compile(r"^[ \t]{0,3}#{1,4} \S", re.MULTILINE)
_MARKED = re.compile(r"\[quoted: ([^\]]*)\]")
# A word, or one character of a script that is written without spaces.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|[^\W_\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]+")
_LONGEST_RULE = 1000
_LONGEST_REMARK = 400
_LONGEST_QUOTATION = 400
_SHORTEST_DOCUMENT = 300
_SHORTEST_QUOTE = 4  # bytes. "a" and "the" are in any message


def own_words(message: str) -> str:
    """Return the message without tagged blocks, code, quotations, logs, reviews, plans and forwarded mail."""
    return _without_pastes(message, lambda quotation, inside: "")


def with_quotations(message: str, assistants: str) -> str:
    """Return the owner's words, and as `[quoted: …]` the short texts that they talk about.

    Those are what the assistant said or wrote, a quotation in a sentence that names no other speaker, and what an
    order ends in, as in "Never use the following:".
    """
    kept: list[str] = []

    def stand_in(quotation: re.Match[str], inside: str) -> str:
        if len(inside) > _LONGEST_QUOTATION or len(kept) == _MOST_QUOTATIONS:
            return ""
        lead = _lead(quotation.string, quotation.start())
        is_mentioned = quotation.re is _QUOTATION and not pastes.REPORTED.find(lead)
        if not (is_mentioned or pastes.OWN_CLAUSE.find(lead) or is_quoted(inside, assistants)):
            return ""
        kept.append(inside.strip().replace("[", "(").replace("]", ")"))
        return chr(_FIRST_STAND_IN + len(kept) - 1)

    text = re.sub(f'"…"(?={_STAND_IN.pattern})', "", _without_pastes(message, stand_in))
    return _STAND_IN.sub(lambda mark: f"[quoted: {_STAND_IN.sub('', kept[ord(mark[0]) - _FIRST_STAND_IN])}]", text)


def words_in(text: str) -> list[str]:
    """Split the text into words, without letter case and punctuation."""
    return _WORD.findall(unicodedata.normalize("NFKC", re.sub("['’]", "", text)).casefold())


def is_quoted(quote: str, text: str) -> bool:
    """Say whether the quote's words stand in the text, in that order. An ellipsis may leave some out.

    The quote may run into a `[quoted: …]`, but enough of it must be the text's own.
    """
    # The pattern's group makes each second piece a quotation.
    pieces = [words_in(piece) for piece in _MARKED.split(text)]
    words = [word for piece in pieces for word in piece]
    own = ["" if number % 2 else word for number, piece in enumerate(pieces) for word in piece]
    longest = ""
    for part in filter(None, map(words_in, re.split(r"…|\.\.\.", quote.replace("[quoted:", "")))):
        size = len(part)
        places = [place for place, word in enumerate(words) if word == part[0] and words[place : place + size] == part]
        if not places:
            return False
        longest = max(longest, *("".join(own[place : place + size]) for place in places), key=len)
    return bool(longest) and (len(longest.encode()) >= _SHORTEST_QUOTE or longest == "".join(own))


def _without_pastes(message: str, stand_in: Callable[[re.Match[str], str], str]) -> str:
    def without_block(block: re.Match[str], inside: str) -> str:
        return f"\n{inside}\n" if _is_a_rule(block) else f"\n{_CLOSED}{stand_in(block, inside)}\n"

    def without_sentence(quotation: re.Match[str]) -> str:
        """A quoted word or phrase is part of the owner's sentence; a quoted sentence is someone else's."""
        inside = quotation[0][1:-1]
        theirs = len(inside.split()) > 7 or pastes.REPORTED.find(_lead(quotation.string, quotation.start()))
        return f'"…"{stand_in(quotation, inside)}' if theirs and not _is_a_rule(quotation) else quotation[0]

    text = unicodedata.normalize("NFC", message).replace("\r\n", "\n").replace("’", "'").replace("\xa0", " ")
    text = _FENCE.sub(lambda fence: without_block(fence, fence[2]), _STAND_IN.sub("", _without_gaps(text)))
    text = _INJECTED.sub(_GAP, pastes.without_tagged_blocks(text, _GAP))
    text = _QUOTED_LINES.sub(lambda lines: without_block(lines, re.sub(r"(?m)^[ \t]*> ?", "", lines[0])), text)
    text = _QUOTATION.sub(without_sentence, pastes.without_machine_lines(text, _PRINTED))
    text = _before_a_document(_before_a_handover(_outside_dividers(text)))
    return re.sub(r"\n{3,}", "\n\n", _without_gaps(text)).strip()


def _without_gaps(text: str) -> str:
    return text.replace(_CLOSED, "").replace(_PRINTED, "")


def _lead(text: str, position: int) -> str:
    return text[max(0, position - 120) : position]


def _is_a_rule(quoted: re.Match[str]) -> bool:
    return len(quoted[0]) <= _LONGEST_RULE and bool(pastes.RULE_FOLLOWS.find(_lead(quoted.string, quoted.start())))


def _outside_dividers(text: str) -> str:
    before, *rest = _DIVIDER.split(text)
    if not rest or pastes.RULE_FOLLOWS.find(before[-120:]):
        return text
    if len(rest) == 2 or not _STAND_IN.sub("", _without_gaps(before)).strip():
        # Two dividers enclose a paste, and one may end a paste that is gone already.
        return before + _GAP + (rest[-1] if len(rest) == 2 or before.strip() else "")
    return before


def _before_a_handover(text: str) -> str:
    mail = pastes.MAIL.find(text)
    if mail:
        text = text[: mail.start()]
    for introduction in pastes.INTRODUCTION.regex.finditer(text):
        end = introduction.end()
        lead = _lead(text, end)
        ahead = text[end : end + 200].lstrip()
        is_own = pastes.OWN_TEXT.find(introduction[0]) or pastes.OWN_CLAUSE.find(lead) or pastes.RULE_FOLLOWS.find(lead)
        if not is_own and not ahead.startswith(('"…"', _CLOSED)):
            return text[:end] + _closing_remark(
                text[end:], pastes.SPOKEN if _PRINTED in text[end:] else pastes.BACK_TO_THE_ASSISTANT
            )
    return text


def _before_a_document(text: str) -> str:
    """A document is a review, or a plan with headings."""
    starts = []
    review = pastes.REVIEW.find(text)
    if review:
        first, blank_line, _ = review[0].partition("\n\n")
        is_the_owners = blank_line and pastes.SPOKEN.find(first)  # else it is the comment's title
        starts.append(review.start() + (len(first) if is_the_owners else 0))
    headings = [heading.start() for heading in _HEADING.finditer(text)]
    if len(headings) > 1 and len(text) - headings[0] > _SHORTEST_DOCUMENT:
        starts.append(headings[0])
    if not starts or pastes.RULE_FOLLOWS.find(_lead(text, min(starts))):
        return text
    start = min(starts)
    return text[:start] + _closing_remark(text[start:], pastes.CHATTY)


def _closing_remark(paste: str, resumes: Phrase) -> str:
    """Nothing shows where such a paste ends, so at most its last paragraph is the owner's."""
    body, _, last = paste.strip().replace(f"{_PRINTED}\n", f"{_PRINTED}\n\n").rpartition("\n\n")
    above = body.rstrip().rpartition("\n")[2]
    is_a_remark = body and len(last) <= _LONGEST_REMARK and not _HEADING.match(above) and resumes.find(last.strip())
    return f"\n\n{last}" if is_a_remark else ""
