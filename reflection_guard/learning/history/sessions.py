"""Whole sessions from some files, to replay gates over. An exchange keeps only the last calls before a message."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

from reflection_guard.hosts.conversation import Conversation, Entry, Reading, parts_of
from reflection_guard.learning.history import reader
from reflection_guard.records import Exchange
from reflection_guard.text.clean import storable
from reflection_guard.text.dates import parse_time
from reflection_guard.text.own_words import own_words


@dataclass(slots=True)
class Happening:
    kind: Literal["turn", "said", "call"]
    session: str
    time: float
    folder: str | None
    branch: str | None = None
    text: str | None = None  # of a turn: the owner's words, or None if a command or another agent began it
    tool: str = ""
    args: dict[str, Any] = field(default_factory=dict)
    ok: bool | None = None
    delegated: bool = False  # a sub-agent did it


@dataclass
class SessionLog(Conversation):
    """A conversation that notes all that happens in it, in order."""

    seen: list[Happening] = field(default_factory=list)
    _entry: Entry = field(default_factory=dict)
    _time: float = 0.0
    _uses: list[str] = field(default_factory=list)  # the ids of the present entry's calls
    _calls: dict[str, Happening] = field(default_factory=dict)

    def sees(self, entry: Entry) -> Entry:
        """Return the entry for the host's reader, which would pass over a sub-agent's."""
        self._entry = entry
        message = entry.get("message")
        self._time = parse_time(entry["timestamp"]) if entry.get("timestamp") else self._time
        content = message.get("content") if isinstance(message, dict) else None
        self._uses = [str(use.get("id")) for use in parts_of(content, "tool_use")]
        for result in parts_of(content, "tool_result"):
            call = self._calls.pop(str(result.get("tool_use_id")), None)
            if call:
                call.ok = not result.get("is_error")
        return entry | {"isSidechain": False}

    def _note(self, kind: Literal["turn", "said", "call"], **facts: Any) -> Happening:
        entry = self._entry
        time = self._time or self.reading.default_time
        folder = entry.get("cwd") or self.project
        branch = entry.get("gitBranch")
        happening = Happening(kind, self.session, time, folder if isinstance(folder, str) else None, **facts)
        happening.branch = branch if isinstance(branch, str) else None
        happening.delegated = bool(entry.get("isSidechain") or self.skip)
        if not self.copying_until and not (happening.delegated and kind != "call"):
            self.seen.append(happening)
        return happening

    def assistant(self, text: str) -> None:
        if text.strip():
            self._note("said", text=storable(text))

    def tool(self, name: object, args: Any) -> None:
        super().tool(name, args)
        call = self._note("call", tool=self.tools[-1].tool, args=self.tools[-1].args)
        if self._uses:
            self._calls[self._uses.pop(0)] = call

    def not_the_owner(self, what: str) -> None:
        if what != "tool results":
            self._note("turn")

    def user(self, text: str, key: object = None, time: object = None, known_by: str = "") -> list[Exchange]:
        self._note("turn", text=own_words(storable(text)) or None)
        return []


def sessions(files: Iterable[Path], now: float, on_read: Callable[[Path, Reading], None]) -> Iterator[list[Happening]]:
    """A sub-agent's log lies beside its parent's and has the same key, so the two make one session."""
    happenings = (one for file in files for one in _happenings(file, now, on_read))
    for _, session in groupby(happenings, lambda one: one.session):
        yield sorted(session, key=lambda one: one.time)


def _happenings(file: Path, now: float, on_read: Callable[[Path, Reading], None]) -> list[Happening]:
    seen: list[Happening] = []
    reading = Reading(now)
    exchanges = reader.read(file, reading, begin=lambda _, key: SessionLog(reading, key, seen=seen))
    for exchange in exchanges:
        seen.extend(_of_an_exchange(exchange))
    on_read(file, reading)
    for one in seen:
        one.session = one.session or str(file)
    return seen


def _of_an_exchange(exchange: Exchange) -> list[Happening]:
    """The formats that are no host's log have only exchanges."""
    where = (exchange.session, exchange.time, exchange.project)
    calls = [Happening("call", *where, tool=call.tool, args=call.args) for call in exchange.tools]
    return [*calls, Happening("said", *where, text=exchange.assistant), Happening("turn", *where, text=exchange.user)]
