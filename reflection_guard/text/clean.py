"""These functions make any text harmless to store, to print, to show to a model and to post in a chat."""

import re
import unicodedata
from typing import Any

from reflection_guard.errors import TooLarge

MAX_NESTING = 200
MAX_LESSON = 600  # characters. A longer one is refused, since a cut could change its sense

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_ESCAPE = re.compile(r"\x1b(?:\[[0-9;?]{0,40}[ -/]?[@-~]|\][^\x07\x1b]{0,2000}(?:\x07|\x1b\\))")
# Controls, direction overrides and invisible tags. Letters of right-to-left scripts stay.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2060-\u2069\ufeff\ud800-\udfff\U000e0000-\U000e007f]"
)
_BLOCK_MARK = re.compile(r"\[\s*(/?\s*(?:END\s+)?REFLECTION[^\]]*)\]?", re.IGNORECASE)
_ROLE_TAG = re.compile(r"<(/?(?:system|assistant|user|reflection|\|)[^<>]*)>", re.IGNORECASE)
_PING = re.compile(r"(?<!\w)@(?=(?:everyone|here|channel|all|room)\b(?![./-]\w))|(?<=<)[@!](?=[&!]?\w[^<>\s]*>)")
CODE_SPAN = r"(?<![\w`\\])`[^`\s](?:[^`\n]*[^`\s\\])?`(?![\w`])"
_CODE_OR_WORD = re.compile(rf"({CODE_SPAN})|(?:(?![(\"]+{CODE_SPAN})\S)+")
_MARKUP = re.compile(r"[*_~`\\<\[$]|\|\||&#?\w+;|(?<!\w)@|@(?:everyone|here)|://|^[#>]|^MEDIA:", re.IGNORECASE)
_CORE = re.compile(r"([(\"]*)(.+?)([.,;:?\")]*)")


def storable(text: str) -> str:
    """Replace the NULs and lone surrogates that SQLite and UTF-8 can't hold."""
    return text if text.isascii() and "\x00" not in text else _UNSTORABLE.sub("\ufffd", text)


def storable_json(value: Any, depth: int = 0) -> Any:
    if depth > MAX_NESTING:
        raise TooLarge(f"nested more than {MAX_NESTING} levels deep")
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, dict):
        return {storable(str(key)): storable_json(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [storable_json(item, depth + 1) for item in value]
    return value


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("", _ESCAPE.sub("", text))


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def clip_middle(text: str, limit: int) -> str:
    half = limit // 2
    return text if len(text) <= limit else f"{text[:half]}\n…\n{text[-(half - 3) :]}"


def one_line(text: str, limit: int = 200) -> str:
    return clip(" ".join(printable(" ".join(text[: limit * 20].split())).split()), limit)


def lesson_line(text: str) -> str:
    """Make one line that can neither close nor forge the block it is shown in."""
    line = one_line(text, MAX_LESSON * 2)
    if _BLOCK_MARK.search(folded := unicodedata.normalize("NFKC", line)):
        line = folded
    while _BLOCK_MARK.search(line):
        line = _BLOCK_MARK.sub(r"(\1)", line)
    return clip(_ROLE_TAG.sub(r"(\1)", line).replace("<!--", "<!-").replace("-->", "->"), MAX_LESSON)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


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
