"""What Codex's hooks leave out is at the end of its transcript."""

import os
from collections.abc import Iterator
from contextlib import suppress

from reflection_guard.errors import GuardError
from reflection_guard.hosts.conversation import Entry, text_of
from reflection_guard.records import load_json

_NEAR, _FAR = 128_000, 4_000_000  # bytes. One entry can hold a megabyte of a command's output


def said(log: str | None) -> str:
    texts = []
    for item in _backwards(log, _NEAR, b'"assistant"', b'"task_started"', b'"user"'):
        if item.get("type") == "task_started" or item.get("role") == "user":
            break
        if item.get("role") == "assistant":
            texts.append(text_of(item.get("content")))
    return "\n".join(reversed(texts))


def status_of(log: str | None, call: str) -> str | None:
    for event in _search(log, call.encode()):
        item = event.get("item")
        if event.get("type") == "item_completed" and isinstance(item, dict) and item.get("id") == call:
            return item.get("status")
    return None


def _search(log: str | None, mark: bytes) -> Iterator[Entry]:
    for size in (_NEAR, _FAR):
        yield from _backwards(log, size, mark)


def _backwards(log: str | None, size: int, *marks: bytes) -> Iterator[Entry]:
    """The payloads of the last entries that hold any of these marks."""
    tail = b""
    with suppress(OSError, ValueError), open(log or "", "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - size))
        tail = file.read(size)
    for line in reversed(tail.split(b"\n")):
        if any(mark in line for mark in marks):
            payload = _object(line.decode("utf-8", "replace")).get("payload")
            yield payload if isinstance(payload, dict) else {}


def _object(text: str) -> Entry:
    with suppress(GuardError):
        if isinstance(value := load_json(text), dict):
            return value
    return {}
