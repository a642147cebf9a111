"""The latest messages of a running session, for what Gemini CLI's hooks leave out."""

import json
import mmap
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from reflection_guard.hosts.conversation import Entry, text_of
from reflection_guard.hosts.gemini_cli.prompts import is_sent_back, owners_words

_MOST_LINES, _HEAD = 3000, 200
_KINDS = (b'"type":"gemini"', b'"type":"user","content":[{"text"')


def _backwards(path: str | None) -> Iterator[Entry]:
    """Each prompt and reply once. Tool results can be megabytes long, so they are passed over by their start."""
    seen = set()
    with (
        suppress(OSError, ValueError),
        open(path or "", "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        for start, end in islice(_lines_backwards(data), _MOST_LINES):
            head = data[start : min(end, start + _HEAD)]
            if any(kind in head for kind in _KINDS) and (key := head.partition(b",")[0]) not in seen:
                with suppress(ValueError):  # half written
                    message = json.loads(data[start:end].partition(b',"toolCalls":[')[0].removesuffix(b"}") + b"}")
                    seen.add(key)
                    yield message


def _lines_backwards(data: mmap.mmap) -> Iterator[tuple[int, int]]:
    end = len(data)
    while end > 0:
        yield (start := data.rfind(b"\n", 0, end) + 1), end
        end = start - 1


def replies(path: str | None) -> list[str]:
    """What the assistant has written since the last prompt, in order."""
    said: list[str] = []
    for message in _backwards(path):
        if message.get("type") == "user":
            break
        said.append(text_of(message.get("content")))
    return said[::-1]


def may_send_back(path: str | None) -> bool:
    """Whether the last prompt is known not to be ours. If in doubt no, so that a turn always ends."""
    for message in _backwards(path):
        if message.get("type") == "user":
            if is_sent_back(prompt := text_of(message.get("content"))):
                return False
            if owners_words(prompt) or "<hook_context>" in prompt:
                return True
    return False


def was_compacted(path: str | None) -> bool:
    """Since the last prompt, or just before it: a compaction comes after the hook, and before the prompt is written."""
    prompts = 0
    for message in _backwards(path):
        text = text_of(message.get("content"))
        if message.get("type") == "gemini" and isinstance(message.get("content"), list):
            return True  # only a compaction writes a reply in this form
        prompts += message.get("type") == "user" and bool(owners_words(text))
        if prompts > 1:
            break
    return False
