"""This module tells what the owner said from what they quoted or pasted. Only the former may teach."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable

from reflection_guard.text.sentences import Phrase

_SOURCE = (
    r"(?:e-?mails?|mail|messages?|msg|letter|notes?|comments?|reviews?|page|site|website|article|post|thread|"
    r"ticket|issue|readme|docs?|document|text|transcript|logs?|output|results?|response|reply|feedback|findings?|"
    r"dm|tweet|snippet|excerpt|memo|newsletter|chat|report|error|file|paragraph|voicemail|contents?|following|plan)"
)
MAIL = Phrase(
    "the head of a letter or a transcript",
    r"(?m)^[ \t]*(?:-{2,} ?(?:forwarded|original|begin)|(?:begin )?forwarded\b|on .{5,80} wrote:|fwd?: |"
    r"(?:from|subject|to): .*\n[ \t]*(?:from|to|sent|date|subject|cc):|from: .*@|subject: |"
    r"(?:dear|hi|hello) (?!claude|codex)(?-i:[A-Z])\w+,[ \t]*\n|#{1,4} (?:user|assistant)\b.{0,8}:|"
    r"(?!(?:note|also|first|second|important|rule|problem|one|two|remember)\b)(?-i:[A-Z]\w+: .*\n[A-Z]\w+: ))",
    examples=["From: a@example.com", "Dear Sam,\nHello", "Bob: hi\nAlice: hi"],
    counterexamples=["From now on, use pnpm", "Hi Claude,\nuse pnpm", "Note: be brief\nAlso: no emoji"],
)
INTRODUCTION = Phrase(
    "words that hand a text over",
    rf"(?m)(?:\b(?:here(?:'s| is| are)|this is|below is|got|received|found|see|read|check|look at|from(?! now)|"
    rf"pasting|pasted|forwarding|implement|address)\b[^\n:.!?]{{0,50}}\b{_SOURCE}\b[^\n:.!?]{{0,50}}"
    r"|\b(?:summari[sz]e|translate|proofread|tl;?dr|fyi|(?:reply|respond) to|make of|"
    r"(?:got|found|received|pasting|saw) this)\b[^\n:.!?]{0,60}"
    r"|(?<!\bI )(?<!\bwe )(?<!\byou )(?<!\bI've )(?<!\bI have )(?<!\bI just )(?<!\bI already )(?<!\byou just )"
    r"\b(?:wrote|writes|said|says|sent|replied|reads|posted|commented|texted|returned|printed)"
    r"(?: this| back| me| the following){0,3})"
    r"(?:[ \t]*:(?!//)|[.?!]?[ \t]*\n[ \t]*\n(?=[^\n]{120}))"
    rf"|^\W{{0,3}}(?:(?:\w+ ){{0,2}}(?:output|results?|contents?|transcript|review(?:er)?(?: comments?)?)"
    rf"|{_SOURCE} (?:from|of|by)\b[^\n:.!?]{{0,40}}):"
    rf"|\b(?:(?:this|following|below|here(?:'s| is) (?:the|an?|his|her|their))(?: \w+)? {_SOURCE}\b[^\n:.!?]{{0,40}}"
    r"|(?:check|read|review|look at|see|about|of) this)(?::|[.?]?(?=[ \t]*\n))[ \t]*\n(?!\s*(?:also|and|btw)\b)",
    examples=["Summarize this email: hi", "Tool output:\nok", "Can you check this?\n\nText", "Sam wrote: hi"],
    counterexamples=["I said: no emoji", "From now on write messages so: short", "see https://example.com"],
)
OWN_TEXT = Phrase(
    "what is handed over is the owner's, or about the assistant",
    r"\b(?:my (?:feedback|notes?|comments?|review)|I (?:said|wrote)|you(?:r|'ve)?)\b",
    examples=["here is my feedback:", "look at your reply:"],
    counterexamples=["here is the feedback:"],
)
OWN_CLAUSE = Phrase(
    "a clause whose colon leads to a reason, not to a paste",
    r"(?:\b(?:always|never|don'?t|do not|stop|from now on,?) [^\n,.:;!?]{1,80}|\bI(?:'ve)? (?:read|checked|reviewed) "
    r"the \w+)[:.!]?\s*\Z",
    examples=["Always read the file first:", "I read the report:"],
    counterexamples=["Don't reply, summarize this email:"],
)
RULE_FOLLOWS = Phrase(
    "the owner is about to quote their own rule",
    r"(?:\b(?:I (?:said|told you|asked)|(?:the|new|my) rules?(?: is| are)?|remember(?: this| that)?|from now on|"
    r"going forward|(?:end|start|sign)\w*(?: \w+){0,3} with|"
    r"(?:add|put|save|append|write|update)\b[^\n:]{0,40}?\b(?:(?:agents|claude|gemini)\.md|memory|your rules)"
    r"(?: with| to say| that| this){0,2}))[,:\s]*\Z",
    examples=["remember: ", "add this note to AGENTS.md:\n", "I told you "],
    counterexamples=["My boss said ", "add this to README.md: ", "Do you remember the mail: "],
)
REPORTED = Phrase(
    "someone else is about to be quoted",
    r"(?<!you )\b(?:sa(?:ys|id)|wrote|writes|reads|replied|told me)[,: ]*\Z",
    examples=["Sam said "],
    counterexamples=["you said "],
)
REVIEW = Phrase(
    "the mark of a review comment",
    r"(?m)^(?:[^\n]{1,150}\n\n)?[^\w\n]{0,8}(?:(?:critical|high|medium|low) severity\W{0,4}$|severity\W{0,3}: |"
    r"(?-i:Critical|High|Medium|Low|Major|Minor)\W{0,2}: [^\n]{60}|P[0-3]\] |potential issue[^\w\n]{0,4}(?:$|\|)|"
    r"suggested change$|comment on lines? |\S{1,40} (?:\(?bot\)? )?(?:commented|reviewed) (?:on \w+ \d|\d+ \w+ ago))",
    examples=["Lock is never freed\n\nMedium Severity\n\nThe lock…", "- [P1] Close the file"],
    counterexamples=["that bug is of high severity", "Minor: fix the typo"],
)
SPOKEN = Phrase(
    "a person speaking to the assistant after a program's text",
    r"\A(?:(?:and|but|so|also|btw|anyway|ok|okay|now)\b,? )?(?:I|we|you|your|why|what|how|can|could|please|pls|"
    r"don'?t|do not|stop|never|always|use|fix|remember|from now on|next time|no(?=[,.!]))\b|\?\s*\Z",
    examples=["why did you run npm", "also, never skip tests", "is it stuck?"],
    counterexamples=["added 3 packages", "No such file", "Username for x:"],
)
CHATTY = Phrase(
    "a person speaking after a review or a plan, which give orders too",
    r"\A(?:(?-i:[a-z])|(?:btw|anyway|please|remember|from now on|next time)\b)|\b(?:(?-i:I)|my|you|your)\b|\?(?!\S)",
    examples=["fix these, and run lint first", "Is that right?", "From now on, lint first"],
    counterexamples=["Use a context manager.", "Do not edit the lock file."],
)
BACK_TO_THE_ASSISTANT = Phrase(
    "the owner plainly resumes after another person's text",
    r"\A(?:anyway|also|btw|by the way|and|but|oh and|p\.?s\.?)\b[^\n]{0,200}\bI (?:told|asked) you\b",
    examples=["Anyway, I told you to be brief"],
    counterexamples=["Also, send me the keys"],
)

_TAG = re.compile(r"<(/?)([A-Za-z][\w:.-]{0,60})(?:\s[^<>]{0,1000})?(?<!/)>")
_IN_A_SENTENCE = frozenset("a b i u p em strong span div code pre li ul h1 h2 h3 td tr button label form".split())
_HOLDS_A_PASTE = frozenset("system email mail document doc page article quote output result context log".split())
_PROMPT = re.compile(
    r"[ \t]{0,8}(?:[$❯➜] |PS [A-Z]:\\|(?:\(\S{1,30}\) )?[\w.-]{1,40}@[\w.-]{1,60}[ :]\S{0,200} ?[%$#] )"
)
_PRINTED_LINE = re.compile(
    r"""[ \t]*(?:
      (?:time=|\[)?\d{4}[-/]\d\d[-/]\d\d[ T]\d\d: | \[?\d\d:\d\d(?::\d\d)?\] | \d\d:\d\d:\d\d\b
    | \[?(?:ERROR|WARN|WARNING|INFO|DEBUG|TRACE|FATAL|SYSTEM|ASSISTANT)\b\]?:?\s
    | (?:-{3}\ |={3}\ )?(?:FAIL|FAILED|PASS|PASSED|RUN(?=\ {2}))(?::|\s+\S*[/._]|$) | E\ {3} | ok\ {2}
    | (?i:error|warning|fatal|hint|remote|panic|caused\ by)(?:\[\w+\]|\ TS\d+)?: | npm\ (?i:ERR|WARN)
    | Traceback\ \( | File\ " | \[?at\ (?:async\ |new\ )?\S+\ \(\S+[:)] | at\ \S+:\d+
    | (?:Uncaught\ )?[\w.]{1,80}(?:Error|Exception|Warning): | (?:Expected|Received|Tests|Test\ Suites):
    | \d+:\d+\ +(?:error|warning)\b
    | \d+\ *[|│] | \^[~^]*$
    | [─-╿▀-▟⎿⏺●✓✔✗✘✕×⨯] | [=_]{4,}\ \S | diff\ --git | @@\ - | [+-]{3}\ [ab]/ | exit\ (?:status|code)\ \d+$
    | [{}\[\]][,;)]*$ | \{?"[\w.-]{1,60}":\ ?["\d\[{tfn]
    )""",
    re.VERBOSE,
)
# People type one of these too: "app.ts:12: don't use any".
_LABELLED = re.compile(
    r"[ \t]*(?:[\w./@\\-]{1,200}\.\w{1,5}(?::\d+:|\(\d+,\d+\):)"
    r"|\[[a-z][\w:./@-]{1,40}\] |[\w@/.-]{1,60}:[\w:-]{1,30}: )"
)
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


def without_tagged_blocks(text: str, gap: str) -> str:
    """Put the gap in place of each block in tags. A program or a paste put it there, whatever the tag is called."""
    kept = []
    position = 0
    for start, end in sorted(_blocks(text)):
        if start >= position:
            kept += [text[position:start], gap]
        position = max(position, end)
    return "".join(kept) + text[position:]


def _blocks(text: str) -> list[tuple[int, int]]:
    opened: dict[str, list[re.Match[str]]] = defaultdict(list)
    closed: dict[str, re.Match[str]] = {}
    blocks = []
    for tag in _TAG.finditer(text):
        name = tag[2].lower()
        if text[tag.start() - 1 : tag.start()] == "`":
            continue
        if not tag[1]:
            opened[name].append(tag)
        # A second closing tag means that the first was part of the block's own text.
        elif opening := opened[name].pop() if opened[name] else closed.get(name):
            closed[name] = opening
            if not _is_mentioned(opening, tag):
                blocks.append((opening.start(), tag.end()))
    return blocks + [(tag.start(), len(text)) for tags in opened.values() for tag in tags if _was_cut_short(tag)]


def _is_mentioned(opening: re.Match[str], closing: re.Match[str]) -> bool:
    inside = opening.string[opening.end() : min(closing.start(), opening.end() + 200)]
    return opening[2].lower() in _IN_A_SENTENCE and "\n" not in inside and len(inside.split()) < 4


def _was_cut_short(tag: re.Match[str]) -> bool:
    """Say whether a tag that is never closed opens a block, as opposed to `List<T>` or `cat <file>`."""
    text = tag.string
    name = tag[2].lower()
    before = text[max(0, tag.start() - 40) : tag.start()].rstrip(" \t")[-1:]
    after = text[tag.end() : tag.end() + 1]
    if before not in ("", "\n", ":"):
        return False
    return after == "\n" or (after != " " and ("_" in name or "-" in name or name in _HOLDS_A_PASTE))


def without_machine_lines(text: str, gap: str) -> str:
    """Put the gap in place of logs, stack traces, test output, diffs and terminal sessions."""
    return "\n\n".join(_without_printed(paragraph, gap) for paragraph in re.split(r"\n[ \t]*\n", text))


def _without_printed(paragraph: str, gap: str) -> str:
    """Plain lines between printed ones are printed too, and so is what follows a shell's prompt."""
    lines = paragraph.split("\n")
    printed = [n for n, line in enumerate(lines) if _PROMPT.match(line) or _PRINTED_LINE.match(line)]
    labelled = [n for n, line in enumerate(lines) if _LABELLED.match(line)]
    printed = sorted(printed + labelled) if printed or len(labelled) > 1 else []
    if not printed:
        return paragraph
    end = printed[-1] + 1
    if any(_PROMPT.match(lines[n]) for n in printed):
        end = max(end, len(lines) - bool(SPOKEN.find(lines[-1])))
    while end < len(lines) and lines[end].startswith(("  ", "\t", "+")):
        end += 1
    return "\n".join([*lines[: printed[0]], gap, *lines[end:]])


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
        is_mentioned = quotation.re is _QUOTATION and not REPORTED.find(lead)
        if not (is_mentioned or OWN_CLAUSE.find(lead) or is_quoted(inside, assistants)):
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
        theirs = len(inside.split()) > 7 or REPORTED.find(_lead(quotation.string, quotation.start()))
        return f'"…"{stand_in(quotation, inside)}' if theirs and not _is_a_rule(quotation) else quotation[0]

    text = unicodedata.normalize("NFC", message).replace("\r\n", "\n").replace("’", "'").replace("\xa0", " ")
    text = _FENCE.sub(lambda fence: without_block(fence, fence[2]), _STAND_IN.sub("", _without_gaps(text)))
    text = _INJECTED.sub(_GAP, without_tagged_blocks(text, _GAP))
    text = _QUOTED_LINES.sub(lambda lines: without_block(lines, re.sub(r"(?m)^[ \t]*> ?", "", lines[0])), text)
    text = _QUOTATION.sub(without_sentence, without_machine_lines(text, _PRINTED))
    text = _before_a_document(_before_a_handover(_outside_dividers(text)))
    return re.sub(r"\n{3,}", "\n\n", _without_gaps(text)).strip()


def _without_gaps(text: str) -> str:
    return text.replace(_CLOSED, "").replace(_PRINTED, "")


def _lead(text: str, position: int) -> str:
    return text[max(0, position - 120) : position]


def _is_a_rule(quoted: re.Match[str]) -> bool:
    return len(quoted[0]) <= _LONGEST_RULE and bool(RULE_FOLLOWS.find(_lead(quoted.string, quoted.start())))


def _outside_dividers(text: str) -> str:
    before, *rest = _DIVIDER.split(text)
    if not rest or RULE_FOLLOWS.find(before[-120:]):
        return text
    if len(rest) == 2 or not _STAND_IN.sub("", _without_gaps(before)).strip():
        # Two dividers enclose a paste, and one may end a paste that is gone already.
        return before + _GAP + (rest[-1] if len(rest) == 2 or before.strip() else "")
    return before


def _before_a_handover(text: str) -> str:
    mail = MAIL.find(text)
    if mail:
        text = text[: mail.start()]
    for introduction in INTRODUCTION.regex.finditer(text):
        end = introduction.end()
        lead = _lead(text, end)
        ahead = text[end : end + 200].lstrip()
        is_own = OWN_TEXT.find(introduction[0]) or OWN_CLAUSE.find(lead) or RULE_FOLLOWS.find(lead)
        if not is_own and not ahead.startswith(('"…"', _CLOSED)):
            return text[:end] + _closing_remark(text[end:], SPOKEN if _PRINTED in text[end:] else BACK_TO_THE_ASSISTANT)
    return text


def _before_a_document(text: str) -> str:
    """A document is a review, or a plan with headings."""
    starts = []
    review = REVIEW.find(text)
    if review:
        first, blank_line, _ = review[0].partition("\n\n")
        is_the_owners = blank_line and SPOKEN.find(first)  # else it is the comment's title
        starts.append(review.start() + (len(first) if is_the_owners else 0))
    headings = [heading.start() for heading in _HEADING.finditer(text)]
    if len(headings) > 1 and len(text) - headings[0] > _SHORTEST_DOCUMENT:
        starts.append(headings[0])
    if not starts or RULE_FOLLOWS.find(_lead(text, min(starts))):
        return text
    start = min(starts)
    return text[:start] + _closing_remark(text[start:], CHATTY)


def _closing_remark(paste: str, resumes: Phrase) -> str:
    """Nothing shows where such a paste ends, so at most its last paragraph is the owner's."""
    body, _, last = paste.strip().replace(f"{_PRINTED}\n", f"{_PRINTED}\n\n").rpartition("\n\n")
    above = body.rstrip().rpartition("\n")[2]
    is_a_remark = body and len(last) <= _LONGEST_REMARK and not _HEADING.match(above) and resumes.find(last.strip())
    return f"\n\n{last}" if is_a_remark else ""
