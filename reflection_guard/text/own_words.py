"""What the owner said, apart from what they quoted or pasted. Only the former may teach."""

import re
import unicodedata

from reflection_guard.text import pastes
from reflection_guard.text.machine_lines import without_machine_lines
from reflection_guard.text.markup import without_tagged_blocks
from reflection_guard.text.phrases import Phrase

# Where something was taken out: a paste whose end is known, and a program's lines, which may go on.
_CLOSED, _PRINTED = "\x00", "\x01"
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
_LONGEST_RULE, _LONGEST_REMARK, _SHORTEST_DOCUMENT = 1000, 400, 300


def own_words(message: str) -> str:
    """The message without tagged blocks, code, quotations, logs, reviews, plans and forwarded mail."""
    text = unicodedata.normalize("NFC", message).replace("\r\n", "\n").replace("’", "'").replace("\xa0", " ")
    text = _FENCE.sub(lambda fence: f"\n{fence[2]}\n" if _is_a_rule(fence) else _GAP, _without_gaps(text))
    text = _INJECTED.sub(_GAP, without_tagged_blocks(text, _GAP))
    text = _QUOTED_LINES.sub(lambda lines: re.sub(r"(?m)^[ \t]*> ?", "", lines[0]) if _is_a_rule(lines) else _GAP, text)
    text = _QUOTATION.sub(_unless_a_sentence, without_machine_lines(text, _PRINTED, pastes.SPOKEN.find))
    text = _before_a_document(_before_a_handover(_outside_dividers(text)))
    return re.sub(r"\n{3,}", "\n\n", _without_gaps(text)).strip()


def _without_gaps(text: str) -> str:
    return text.replace(_CLOSED, "").replace(_PRINTED, "")


def _lead(text: str, position: int) -> str:
    return text[max(0, position - 120) : position]


def _is_a_rule(quoted: re.Match[str]) -> bool:
    return len(quoted[0]) <= _LONGEST_RULE and bool(pastes.RULE_FOLLOWS.find(_lead(quoted.string, quoted.start())))


def _unless_a_sentence(quote: re.Match[str]) -> str:
    """A quoted word or phrase is part of the owner's sentence; a quoted sentence is someone else's."""
    theirs = len(quote[0][1:-1].split()) > 7 or pastes.REPORTED.find(_lead(quote.string, quote.start()))
    return '"…"' if theirs and not _is_a_rule(quote) else quote[0]


def _outside_dividers(text: str) -> str:
    before, *rest = _DIVIDER.split(text)
    if not rest or pastes.RULE_FOLLOWS.find(before[-120:]):
        return text
    if len(rest) == 2 or not _without_gaps(before).strip():
        # Two dividers enclose a paste, and one may end a paste that is gone already.
        return before + _GAP + (rest[-1] if len(rest) == 2 or before.strip() else "")
    return before


def _before_a_handover(text: str) -> str:
    if mail := pastes.MAIL.find(text):
        text = text[: mail.start()]
    for introduction in pastes.INTRODUCTION.regex.finditer(text):
        end = introduction.end()
        lead, ahead = _lead(text, end), text[end : end + 200].lstrip()
        is_own = pastes.OWN_TEXT.find(introduction[0]) or pastes.OWN_CLAUSE.find(lead) or pastes.RULE_FOLLOWS.find(lead)
        if not is_own and not ahead.startswith(('"…"', _CLOSED)):
            return text[:end] + _closing_remark(
                text[end:], pastes.SPOKEN if _PRINTED in text[end:] else pastes.BACK_TO_THE_ASSISTANT
            )
    return text


def _before_a_document(text: str) -> str:
    """A review, or a plan with headings."""
    starts = [review.start()] if (review := pastes.REVIEW.find(text)) else []
    if review and pastes.SPOKEN.find(first := review[0].partition("\n\n")[0]) and first != review[0]:
        starts = [review.start() + len(first)]  # the owner's line, not the comment's title
    headings = [heading.start() for heading in _HEADING.finditer(text)]
    if len(headings) > 1 and len(text) - headings[0] > _SHORTEST_DOCUMENT:
        starts.append(headings[0])
    if not starts or pastes.RULE_FOLLOWS.find(_lead(text, start := min(starts))):
        return text
    return text[:start] + _closing_remark(text[start:], pastes.CHATTY)


def _closing_remark(paste: str, resumes: Phrase) -> str:
    """Nothing shows where such a paste ends, so at most its last paragraph is the owner's."""
    body, _, last = paste.strip().replace(f"{_PRINTED}\n", f"{_PRINTED}\n\n").rpartition("\n\n")
    above = body.rstrip().rpartition("\n")[2]
    is_a_remark = body and len(last) <= _LONGEST_REMARK and not _HEADING.match(above) and resumes.find(last.strip())
    return f"\n\n{last}" if is_a_remark else ""
