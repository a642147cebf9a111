"""Finds the part of a reply that is the assistant's own prose."""

import re

from reflection_guard.text.sentences import sentences

# Stands in for each hidden character, so that positions in the prose are positions in the text.
HIDDEN = "\x1a"

_CODE_AND_URLS = re.compile(
    r"^[ \t>]{0,20}(?P<fence>`{3,20}|~{3,20})[^\n`]*+\n.*?(?:^[ \t>]{0,20}(?P=fence)[`~]*+[ \t\r]*$|\Z)"
    r"|(?<!`)(?P<ticks>`{1,3})(?!`)(?:[^`\n]|(?!(?P=ticks))`){1,2000}+(?P=ticks)"
    r"|(?<=\n\n)(?:(?: {4}|\t)(?![ \t]*+(?:[-*+]|\d+\.) )[^\n]*+\n?)++"
    r"|(?:\b(?:https?|ftp|file|ssh)://|\bwww\.|\bmailto:)[^\s<>]++"
    r"|(?<=\]\()[^\s)\]]{1,2000}+(?=\))",
    re.MULTILINE | re.DOTALL,
)
_QUOTATIONS = re.compile(r'^[ \t]{0,8}>[^\n]*|"[^"\n]{1,2000}+"|“[^“”\n]{1,2000}+”|«[^«»\n]{1,2000}+»', re.M)


def _hide(found: re.Match[str]) -> str:
    return "\n".join(HIDDEN * len(line) for line in found[0].split("\n"))


def without_code(text: str) -> str:
    return _CODE_AND_URLS.sub(_hide, text)


def prose(text: str) -> str:
    """Return the text with code, URLs and quotations hidden."""
    return _QUOTATIONS.sub(_hide, without_code(text))


def size(text: str, unit: str) -> int:
    text = text.replace(HIDDEN, "").strip()
    if unit == "chars":
        return len(text)
    if unit == "lines":
        return sum(1 for line in text.split("\n") if line.strip())
    parts = text.split() if unit == "words" else sentences(text)
    return sum(1 for part in parts if any(character.isalnum() for character in part))
