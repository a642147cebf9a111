"""Secrets are taken out before text is stored, sent to a model or posted.

The shims use `secrets.json` too, so each pattern is valid in both Python and JavaScript.
A pattern's first group is the context that stays.
"""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from reflection_guard.text.clean import clip, clip_middle, storable

SECRETS = Path(__file__).with_name("secrets.json")
_MAX_ITEMS = 50


@cache
def _patterns() -> list[re.Pattern[str]]:
    return [
        re.compile(entry["pattern"], re.ASCII | (re.IGNORECASE if entry["ignoreCase"] else 0))
        for entry in json.loads(SECRETS.read_text("utf-8"))
    ]


def redact(text: str) -> str:
    text = storable(text)
    for pattern in _patterns():
        text = pattern.sub(r"\1[REDACTED]", text)
    return text


def redact_ends(text: str, limit: int) -> str:
    """The start and end of a long text. The margin keeps a cut from splitting a secret unseen."""
    return clip_middle(redact(clip_middle(text, limit + 8000)), limit)


def redact_args(value: Any, limit: int = 4000, depth: int = 0) -> Any:
    """A tool's arguments, cut down to what a replay needs."""
    if isinstance(value, str):
        return clip(redact(value[: limit + 500]), limit)
    if isinstance(value, dict | list) and depth > 5:
        return "…"
    if isinstance(value, list):
        return [redact_args(item, limit, depth + 1) for item in value[:_MAX_ITEMS]]
    if isinstance(value, dict):
        return {
            redact(key[:200]): "[REDACTED]" if _names_a_secret(key) else redact_args(item, limit, depth + 1)
            for key, item in list(value.items())[:_MAX_ITEMS]
        }
    return value


def _names_a_secret(key: str) -> bool:
    names = r"(?i)(pass(word|wd|phrase)|secret|token|(api|secret|private|access)[_-]?key(_base)?|authorization|cookie)$"
    return bool(re.search(names, key[-30:]))
