"""Secrets are taken out before text is stored, sent to a model or posted.

The patterns are in `secrets.json`, which the shims use too. It is made by `tools/secret_forms.py`.
"""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from reflection_guard.text.clean import clip, clip_middle, storable

SECRETS = Path(__file__).with_name("secrets.json")
_FORGET = re.compile(r"\s*/reflection\s+forget\s", re.IGNORECASE)
_MAX_ITEMS = 50
_COMMON_KEYS = frozenset(("command", "cwd", "path", "text", "old"))
_LETTERS = b"abcdefghijklmnopqrstuvwxyz0123456789"
_WORDS = bytes(byte if byte in _LETTERS else 32 for byte in range(256))
_RUNS = bytes(97 if byte in _LETTERS + b"_-" else 32 for byte in range(256))


@cache
def _forms() -> list[dict[str, Any]]:
    return list(json.loads(SECRETS.read_bytes()))


@cache
def _hints(kind: str) -> dict[Any, list[int]]:
    """Give, for each part, word or length of run, the places of the forms that it hints at."""
    places: dict[Any, list[int]] = {}
    for place, form in enumerate(_forms()):
        for hint in form.get(kind, ()):
            key = hint.encode() if kind == "words" else b"a" * hint if kind == "runs" else hint
            places.setdefault(key, []).append(place)
    return places


@cache
def _pattern(place: int) -> re.Pattern[str]:
    form = _forms()[place]
    return re.compile(form["pattern"], re.ASCII | (re.IGNORECASE if form["ignoreCase"] else 0))


def compile_all() -> None:
    """Compile every form, so that in the daemon no call waits for a form that it is the first to hint at."""
    for place in range(len(_forms())):
        _pattern(place)


def _hinted_at(text: str) -> list[int]:
    """Most text hints at no form, and a short-lived process then compiles none."""
    lower = text.lower()
    parts = _hints("parts")
    words = _hints("words")
    runs = _hints("runs")
    plain = lower.replace("\\n", " ").encode()
    shape = plain.translate(_RUNS)
    found = [parts[part] for part in parts if part in lower]
    found += [words[word] for word in plain.translate(_WORDS).split() if word in words]
    found += [runs[run] for run in runs if run in shape]
    return sorted(set().union(*found)) if found else []


def redact(text: str) -> str:
    text = storable(text)
    if _FORGET.match(text):  # it reached the assistant as a prompt, or comes back in a transcript
        return "/reflection forget [REDACTED]"
    for place in _hinted_at(text):
        text = _pattern(place).sub(r"\1[REDACTED]", text)
    return text


def without_keys(text: str) -> str:
    """A private key is known by its first line, so it must go before the text is cut or compared."""
    return redact(text) if "BEGIN " in text else text


def tail(text: str, limit: int) -> str:
    """Return the end of a text, without the rest of a secret whose start is cut off."""
    return text if len(text) <= limit else re.sub(r"^[\w+/=.-]+", "", without_keys(text)[-limit:], flags=re.ASCII)


def redact_ends(text: str, limit: int) -> str:
    """Redact the start and end of a long text. The margin keeps a cut from splitting a secret unseen."""
    return clip_middle(redact(clip_middle(text, limit + 8000)), limit)


def redact_args(value: Any, limit: int = 4000, depth: int = 0) -> Any:
    """Redact a tool's arguments, cut down to what a replay needs."""
    if isinstance(value, str):
        return clip(redact(value[: limit + 500]), limit)
    if isinstance(value, dict | list) and depth > 5:
        return "…"
    if isinstance(value, list):
        return [redact_args(item, limit, depth + 1) for item in value[:_MAX_ITEMS]]
    if isinstance(value, dict):
        return dict(_entry(key, item, limit, depth) for key, item in list(value.items())[:_MAX_ITEMS])
    return value


def _entry(key: str, item: Any, limit: int, depth: int) -> tuple[str, Any]:
    if key in _COMMON_KEYS:
        return key, redact_args(item, limit, depth + 1)
    return redact(key[:200]), "[REDACTED]" if names_a_secret(key) else redact_args(item, limit, depth + 1)


def names_a_secret(key: str) -> bool:
    names = r"(?i)(pass(word|wd|phrase)|secret|token|(api|secret|private|access)[_-]?key(_base)?|authorization|cookie)$"
    return bool(re.search(names, key[-30:]))
