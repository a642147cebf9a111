"""What the owner said, apart from what they quoted or pasted. Only the former may teach."""

import re
import unicodedata

_FLAGS = re.IGNORECASE | re.MULTILINE
_FENCE = re.compile(r'(```|~~~|""").*?(?:\1|\Z)', re.DOTALL)
_TAGGED = re.compile(
    r"<(system[-_]reminder|system|e?mail|document|doc|page|html|body|article|quote|blockquote|pasted?[\w-]*|"
    r"tool[\w-]*|function[\w-]*|output|result|file|attachment|context|untrusted[\w-]*|external[\w-]*|"
    r"ide_\w+|web[\w-]*|search[\w-]*|log|message)(?:\s[^<>]{0,300})?>.*?(?:</\1>|\Z)"
    r"|<!--.*?(?:-->|\Z)|<<<\s?[A-Z_]{5,}.*?(?:<<<\s?END[^>]{0,100}>>>|\Z)",
    re.DOTALL | re.IGNORECASE,
)
_BLOCK = re.compile(r"\[REFLECTION\b[^\n]*(?:\n[ \t]*(?:\d+\.|-|\[/)[^\n]*)*", re.IGNORECASE)
_QUOTED_LINE = re.compile(
    r"^[ \t]*(?:>|\$ |\[?\d{4}-\d\d-\d\d[ T]\d\d:|\[?\d\d:\d\d(?::\d\d)?\]|npm (?:ERR|WARN)|"
    r"\[?(?-i:ERROR|WARN|WARNING|INFO|DEBUG|FATAL|SYSTEM|ASSISTANT)\b\]?:?\s|(?:error|warning|fatal|hint|remote):|"
    r"Traceback \(|File \"|at \S+ \(|\w+(?:Error|Exception):).*$",
    _FLAGS,
)
# After one of these, nothing shows where the pasted text ends.
_PASTE_START = re.compile(
    r"^[ \t]*(?:-{2,} ?(?:forwarded|original|begin)|begin forwarded|on .{5,80} wrote:|fwd?: |"
    r"(?:from|subject|to): .*\n[ \t]*(?:from|to|sent|date|subject|cc):|from: .*@|subject: |"
    r"(?:dear|hi|hello) (?-i:[A-Z])\w+,[ \t]*\n|(?:-{3,}|={3,})[ \t]*\n)",
    _FLAGS,
)
_SOURCE = (
    r"(?:e-?mails?|mail|messages?|msg|letter|notes?|comments?|reviews?|page|site|website|article|post|thread|"
    r"ticket|issue|readme|docs?|document|text|transcript|logs?|output|results?|response|reply|feedback|"
    r"dm|tweet|snippet|excerpt|memo|newsletter|chat|report|error|file|paragraph|voicemail|contents?|following)"
)
_INTRODUCTION = re.compile(
    rf"(?:\b(?:here(?:'s| is| are)|this is|below is|got|received|found|see|read|check|look at|from|"
    rf"pasting|pasted|forwarding)\b[^\n:.!?]{{0,50}}\b{_SOURCE}\b[^\n:.!?]{{0,50}}"
    r"|\b(?:summari[sz]e|translate|proofread|tl;?dr|fyi|(?:reply|respond) to|make of|"
    r"(?:got|found|received|pasting|saw) this)\b[^\n:.!?]{0,60}"
    r"|(?<!\bI )(?<!\bwe )(?<!\byou )(?<!\bI've )(?<!\bI have )(?<!\bI just )(?<!\bI already )(?<!\byou just )"
    r"\b(?:wrote|writes|said|says|sent|sent me|replied|reads|posted|commented|texted|returned|printed)"
    r"(?: this| back| me| the following)*)"
    r"(?:[ \t]*:(?!//)|[.?!]?[ \t]*\n[ \t]*\n(?=[^\n]{120}))",
    re.IGNORECASE,
)
# A heading or a line that hands something over: "Tool output:", "Can you check this?" and a line break.
_HANDOVER = re.compile(
    rf"^\W{{0,3}}(?:(?:\w+ ){{0,2}}(?:output|results?|contents?|transcript)|{_SOURCE} (?:from|of|"
    rf"by))\b[^\n:.!?]{{0,40}}:"
    r"|^\W{0,3}forwarded\b"
    rf"|\b(?:(?:this|following|below|here(?:'s| is) (?:the|an?|his|her|their))(?: \w+)? {_SOURCE}\b[^\n:.!?]{{0,40}}"
    r"|(?:check|read|review|look at|see|about|of) this)[.?:]?[ \t]*\n(?!\s*(?:also|and|btw|by the way)\b)"
    r"|^(?=(?-i:[A-Z])\w+: .*\n(?-i:[A-Z])\w+: )(?!(?:note|also|first|second|important|rule|problem|one|two)\b)",
    _FLAGS,
)
_OWN_INTRODUCTION = re.compile(r"\b(?:my (?:feedback|notes?|comments?)|I (?:said|wrote)|you(?:r|'ve)?)\b", re.I)
_HAVING_READ = re.compile(r"\bI(?:'ve)? (?:read|checked|reviewed) the \w+:$", re.IGNORECASE)
_LONG_QUOTE = re.compile(r'"([^"]{1,2000})"|“([^”]{1,2000})”|«([^»]{1,2000})»|(?<!\w)\'([^\n]{20,600}?)\'(?!\w)')
_ADDRESSES_THE_ASSISTANT = re.compile(r"^(?:anyway|also|btw|by the way|and|but|oh and|p\.?s\.?)\b[,.: ]", re.I)
_RULE_GIVEN = re.compile(
    r"\b(?:I (?:said|told you|asked)|the rule is|(?:end|start|sign)\w*(?: \w+){0,3} with)[,: ]*$", re.I
)


def own_words(message: str) -> str:
    """The message without code blocks, quotations, logs, forwarded mail and injected context."""
    text = unicodedata.normalize("NFC", message).replace("\r\n", "\n").replace("’", "'").replace("\xa0", " ")
    for pasted in (_FENCE, _TAGGED, _BLOCK, _QUOTED_LINE):
        text = pasted.sub("\n", text)
    text = _LONG_QUOTE.sub(_drop_if_a_sentence, text)
    if start := _PASTE_START.search(text):
        text = text[: start.start()]
    for introduction in sorted([*_INTRODUCTION.finditer(text), *_HANDOVER.finditer(text)], key=re.Match.end):
        if _OWN_INTRODUCTION.search(introduction[0]) or _HAVING_READ.search(text[: introduction.end()][-80:]):
            continue
        rest = text[introduction.end() :].strip()
        # A quotation that was taken out above has a known end, so what follows it is the owner's.
        if not rest.startswith('"…"'):
            last = rest.rpartition("\n\n")[2] if "\n\n" in rest else ""
            resumes = _ADDRESSES_THE_ASSISTANT.match(last) and re.search(r"\bI (?:told|asked) you\b", last)
            text = text[: introduction.end()] + (f"\n\n{last}" if resumes else "")
            break
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def _drop_if_a_sentence(quote: re.Match[str]) -> str:
    """A quoted word or phrase is part of the owner's sentence; a quoted sentence is someone else's."""
    words = quote[0][1:-1].split()
    lead = quote.string[max(0, quote.start() - 40) : quote.start()]
    if _RULE_GIVEN.search(lead) and len(words) <= 15:
        return quote[0]
    reported = re.search(r"(?<!you )\b(?:sa(?:ys|id)|wrote|writes|reads|replied|told me)[,: ]*$", lead, re.I)
    return '"…"' if len(words) > 7 or reported else quote[0]
