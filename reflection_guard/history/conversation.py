"""Pairs each of the user's messages with what the assistant said and did before it."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from reflection_guard.gates.trail import MAX_TURN_CALLS, shorten
from reflection_guard.history.tools import common_form
from reflection_guard.records import Exchange, ToolCall
from reflection_guard.text.clean import storable, storable_json
from reflection_guard.text.dates import parse_time

Entry = dict[str, Any]
LOGGED = "file:log:"  # starts the id of an exchange from a host's log, which a shim may have brought already


@dataclass
class Reading:
    """What is known about one file as it is read."""

    default_time: float
    skipped: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)
    format: str = ""
    done: float = 0.0  # the share of the file that has been read
    _repeats: Counter[int] = field(default_factory=Counter)

    def identify(self, *parts: object, unique: bool) -> str:
        """The same whenever the file is read. With no id or time, equal exchanges differ by their order."""
        digest = hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:28]
        if unique:
            return digest
        self._repeats[key := int(digest[:15], 16)] += 1
        return f"{digest}:{self._repeats[key]}"


@dataclass
class Conversation:
    reading: Reading
    session: str = ""
    project: str | None = None
    skip: str = ""  # why nothing in it teaches, if so
    said: str = ""
    tools: list[ToolCall] = field(default_factory=list)

    def assistant(self, text: str) -> None:
        if text.strip():
            self.said = f"{self.said}\n\n{text}".strip()[-12_000:]

    def tool(self, name: object, args: Any) -> None:
        call = common_form(storable(str(name)), args)
        self.tools = [*self.tools[1 - MAX_TURN_CALLS :], call.but(args=storable_json(shorten(call.args)))]

    def not_the_user(self, what: str) -> None:
        self.reading.skipped[what] += 1

    def user(self, text: str, key: object = None, time: object = None) -> list[Exchange]:
        if self.skip or not text.strip():
            self.not_the_user(self.skip or "messages with none of the user's words")
            return []
        moment = parse_time(time) if time else None
        # A resumed session copies its messages into a new file, with their ids but not the session's.
        identity = (key, moment, text) if key or moment else (self.session, self.said, text)
        exchange = Exchange(
            id=LOGGED + self.reading.identify(*identity, unique=bool(key or moment)),
            session=storable(self.session)[:500],
            time=moment or self.reading.default_time,
            project=self.project and storable(self.project)[:2000],
            user=storable(text.strip()),
            assistant=storable(self.said),
            tools=self.tools,
        )
        self.said, self.tools = "", []
        return [exchange]


def text_of(content: Any) -> str:
    """Of a message's content: a string, or a list of strings and text parts."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    kinds = (None, "text", "input_text", "output_text")
    texts = [part.get("text") if isinstance(part, dict) and part.get("type") in kinds else part for part in content]
    return "\n".join(text for text in texts if isinstance(text, str))


def parts_of(content: Any, *kinds: str) -> list[Entry]:
    return (
        [part for part in content if isinstance(part, dict) and part.get("type") in kinds]
        if isinstance(content, list)
        else []
    )
