"""These functions get text through a chat app as it was written, so that it pings nobody and embeds nothing."""

import re

_PING = re.compile(r"(?<!\w)@(?=(?:everyone|here|channel|all|room)\b(?![./-]\w))|(?<=<)[@!](?=[&!]?\w[^<>\s]*>)")
CODE_SPAN = r"(?<![\w`\\])`[^`\s](?:[^`\n]*[^`\s\\])?`(?![\w`])"
_CODE_OR_WORD = re.compile(rf"({CODE_SPAN})|(?:(?![(\"]+{CODE_SPAN})\S)+")
_MARKUP = re.compile(r"[*_~`\\<\[$]|\|\||&#?\w+;|(?<!\w)@|@(?:everyone|here)|://|^[#>]|^MEDIA:", re.IGNORECASE)
_CORE = re.compile(r"([(\"]*)(.+?)([.,;:?\")]*)")


def without_pings(text: str) -> str:
    """Break the mentions that call a whole channel or a person by number. An address stays as it is."""
    return _PING.sub("\\g<0>\u200b", text)


def as_markdown(text: str) -> str:
    """Put into code spans whatever an app would take for markup. Unlike backslashes, every app knows those."""
    return "\n".join(map(_line, text.split("\n")))


def _line(line: str) -> str:
    if line.startswith("  ") and line.strip():  # a call or a quote
        return _code(line.strip())
    return _CODE_OR_WORD.sub(_word, line)


def _word(found: re.Match[str]) -> str:
    parts = _CORE.fullmatch(found[0])
    if found[1] or not parts or not _MARKUP.search(found[0]):
        return found[0]
    return parts[1] + _code(parts[2]) + parts[3]


def _code(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
