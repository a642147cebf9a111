"""A conversation pairs each of the user's messages with what the assistant said and did before it."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from reflection_guard.gates.session import MAX_TURN_CALLS, shorten
from reflection_guard.hosts.tools import ToolForm
from reflection_guard.records import Exchange, ToolCall
from reflection_guard.text.clean import storable, storable_json
from reflection_guard.text.dates import parse_time
from reflection_guard.text.own_words import own_words
from reflection_guard.text.redact import redact_ends

Entry = dict[str, Any]
LOGGED = "file:log:"  # starts the id of an exchange from a host's log, which a shim may have brought already
STRANGERS = "messages not known to be the owner's"
TOOL_RESULTS = "tool results"
INJECTED = "summaries and injected messages"
SUB_AGENTS = "sub-agents' messages"
SLASH_COMMAND = re.compile(r"/[\w:-]+(?:\s|\Z)")
_MOST_ASKED = 1000


@dataclass
class Reading:
    """A reading holds what is known about one file as it is read."""

    default_time: float
    skipped: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)
    format: str = ""
    done: float = 0.0  # the share of the file that has been read
    _repeats: Counter[int] = field(default_factory=Counter)

    def identify(self, *parts: object, unique: bool) -> str:
        """Make an id that is the same in each reading. With no id or time, equal exchanges differ by their order."""
        digest = hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:28]
        if unique:
            return digest
        key = int(digest[:15], 16)
        self._repeats[key] += 1
        return f"{digest}:{self._repeats[key]}"


@dataclass
class Conversation:
    """A reader tells it all that a log holds. It keeps what `learn` needs, and a subclass keeps all, for replays."""

    reading: Reading
    session: str = ""
    project: str | None = None
    skip: str = ""  # why nothing in it teaches, if so
    said: str = ""
    tools: list[ToolCall] = field(default_factory=list)
    asked: str = ""
    forms: Mapping[str, ToolForm] = field(default_factory=dict)  # those of the host whose log this is
    # Words and times of messages typed while the assistant worked: those that wait, and those that it took in.
    queued: list[tuple[str, object]] = field(default_factory=list)
    absorbed: list[tuple[str, object]] = field(default_factory=list)
    copying_until: float = 0.0  # in a fork, entries up to this time are its parent's
    copying: bool = False  # the log is repeating earlier messages under new ids
    local_command_follows: bool = False  # the host carries it out itself, so it asks nothing of the assistant
    _met: set[int] = field(default_factory=set)

    def is_new(self, *key: object) -> bool:
        """Return True only the first time, for a log that writes one thing more than once."""
        digest = hash(repr(key))
        known = digest in self._met
        self._met.add(digest)
        return not known

    def another(self, session: str, project: str | None = None) -> "Conversation":
        """Begin the next conversation of a file that holds many."""
        return Conversation(self.reading, session, project)

    def sees(self, entry: Entry) -> Entry:
        """Return the entry as the host's reader is to get it."""
        return entry

    def assistant(self, text: str) -> None:
        if text.strip():
            self.said = f"{self.said}\n\n{text}".strip()[-12_000:]

    def tool(self, name: object, args: Any, key: object = None) -> None:
        """Note a call. `key` is the id by which its result will name it."""
        tool, args = self.in_common_form(name, args)
        self.tools = [*self.tools[1 - MAX_TURN_CALLS :], ToolCall(tool=tool, args=storable_json(shorten(args)))]

    def in_common_form(self, name: object, args: Any) -> tuple[str, dict[str, Any]]:
        if isinstance(args, str):
            with suppress(ValueError, RecursionError):
                args = json.loads(args)
        tool = storable(str(name))[:200]
        args = args if isinstance(args, dict) else {"input": args}
        return (self.forms[tool](args) if tool in self.forms else None) or (tool, args)

    def result(self, key: object, *, ok: bool | None, output: str, before: object = None) -> None:
        """Hear how a call ended. `before` is the text of a file that it wrote whole, if the log has that."""

    def command(self, text: str) -> None:
        """Hear a slash command of the owner's. It teaches nothing, but it asks for the work that follows."""

    def row(self, exchange: Exchange, entry: Entry) -> None:
        """Hear a line of our own format, which is a whole exchange."""

    def not_the_owner(self, what: str) -> None:
        self.reading.skipped[what] += 1

    def unqueue(self, words: str) -> None:
        """The log has an entry of its own for these words, so the queue's copy must not count too."""
        if words:
            self.absorbed = [message for message in self.absorbed if message[0] != words]
            # A place in the queue stays, since `remove` and `dequeue` go by order.
            self.queued = [("" if text == words else text, time) for text, time in self.queued]

    def release(self, *, at_the_end: bool = False) -> list[Exchange]:
        """Return the exchanges of queued messages that the log has nowhere else."""
        messages = self.absorbed + (self.queued if at_the_end else [])
        self.absorbed = []
        return [exchange for words, time in messages if words for exchange in self.user(words, time=time)]

    def user(self, text: str, key: object = None, time: object = None, known_by: str = "") -> list[Exchange]:
        """`known_by` is the text that earlier releases made the id from."""
        if self.skip or not text.strip():
            self.not_the_owner(self.skip or "messages with none of the user's words")
            if known_by.strip() and not (key or time):
                self.said = ""  # the next id depends on it
                self.tools = []
            return []
        moment = parse_time(time) if time else None
        known_by = known_by or text
        # A resumed session copies its messages into a new file, with their ids but not the session's.
        identity = (key, moment, known_by) if key or moment else (self.session, self.said, known_by)
        exchange = Exchange(
            id=LOGGED + self.reading.identify(*identity, unique=bool(key or moment)),
            session=storable(self.session)[:500],
            time=moment or self.reading.default_time,
            project=self.project and storable(self.project)[:2000],
            user=storable(text.strip()),
            assistant=storable(self.said),
            tools=self.tools,
            asked=self.asked,
        )
        self.said = ""
        self.tools = []
        self.asked = redact_ends(own_words(exchange.user), _MOST_ASKED)
        return [exchange]


def text_of(content: Any) -> str:
    """Return the text of a message's content, which is a string, or a list of strings and text parts."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    kinds = (None, "text", "input_text", "output_text")
    texts = [part.get("text") if isinstance(part, dict) and part.get("type") in kinds else part for part in content]
    return "\n".join(text for text in texts if isinstance(text, str))


def parts_of(content: Any, kind: str) -> list[Entry]:
    parts = content if isinstance(content, list) else []
    return [part for part in parts if isinstance(part, dict) and part.get("type") == kind]


def dict_at(entry: Entry, key: str) -> Entry:
    """Return the object under the key. It is empty if the log has something else there."""
    return value if isinstance(value := entry.get(key), dict) else {}


def last_lines(log: str | None, size: int) -> list[bytes]:
    """Return the lines in the last `size` bytes of a log, or none if it can't be read."""
    with suppress(OSError, ValueError), open(log or "", "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - size))
        return file.read(size).split(b"\n")
    return []


def entries_in(lines: Iterable[bytes]) -> Iterator[Entry]:
    """Yield each line that is a whole JSON object."""
    for line in lines:
        with suppress(ValueError, RecursionError):
            if isinstance(entry := json.loads(line.decode("utf-8", "replace"), strict=False), dict):
                yield entry
