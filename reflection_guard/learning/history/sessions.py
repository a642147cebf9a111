"""Whole sessions from some files, for replays. An exchange keeps only the last calls before a message, cut short."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

from reflection_guard.hosts.conversation import STRANGERS, TOOL_RESULTS, Conversation, Entry, Reading
from reflection_guard.learning.history import reader
from reflection_guard.records import Exchange
from reflection_guard.text.clean import clip_middle, storable, storable_json
from reflection_guard.text.dates import parse_time

_LONGEST_OUTPUT = 16_000


@dataclass(slots=True)
class Happening:
    session: str
    time: float
    key: str  # a resumed session's copy of it has the same
    folder: str | None
    branch: str | None = None
    delegated: bool = False  # a sub-agent did it


@dataclass(slots=True)
class Prompt(Happening):
    """A prompt is any message to the assistant. That of a host holds no words of anyone's."""

    sender: Literal["owner", "command", "stranger", "host"] = "host"
    text: str = ""
    name: str = ""  # its id in the file
    exchange: Exchange | None = None  # the one that `learn` makes of it
    answered_by: Exchange | None = None  # in our own format, the line that holds this turn
    after_a_gap: bool = False  # the file lacks the turns just before it


@dataclass(slots=True)
class Said(Happening):
    text: str = ""


@dataclass(slots=True)
class Called(Happening):
    tool: str = ""
    args: dict[str, Any] = field(default_factory=dict)
    ok: bool | None = None
    output: str = ""
    before: str | None = None  # what the file held that it wrote whole


@dataclass
class SessionLog(Conversation):
    """A session log is a conversation that notes all that happens in it, in order."""

    seen: list[Happening] = field(default_factory=list)
    unnamed: str = ""  # stands for the session's key, if the file gives none
    _entry: Entry = field(default_factory=dict)
    _time: float = 0.0
    _at_each_time: Counter[float] = field(default_factory=Counter)
    _calls: dict[str, Called] = field(default_factory=dict)
    _last_rows: dict[str, Exchange] = field(default_factory=dict)

    def another(self, session: str, project: str | None = None) -> Conversation:
        return SessionLog(self.reading, session, project, seen=self.seen, unnamed=f"{self.unnamed}#{len(self.seen)}")

    def sees(self, entry: Entry) -> Entry:
        """A host's reader would pass over a sub-agent's entry, and ours would refuse a turn that got no answer."""
        self._entry = entry
        if "asked" in entry:
            return {"user": ""} | {key: value for key, value in entry.items() if value is not None}
        self._time = parse_time(entry["timestamp"]) if entry.get("timestamp") else self._time
        return entry | {"isSidechain": False}

    def _here(self) -> dict[str, Any]:
        session = self.session or self.unnamed
        self._at_each_time[self._time] += 1
        folder = self._entry.get("cwd") or self.project
        branch = self._entry.get("gitBranch")
        return {
            "session": session,
            "time": self._time or self.reading.default_time,
            "key": f"{self._time or session}:{self._at_each_time[self._time]}",
            "folder": storable(folder) if isinstance(folder, str) else None,
            "branch": branch if isinstance(branch, str) else None,
            "delegated": bool(self._entry.get("isSidechain") or self.skip),
        }

    def _note(self, happening: Happening) -> None:
        if not self.copying_until and (isinstance(happening, Called) or not happening.delegated):
            self.seen.append(happening)

    def assistant(self, text: str) -> None:
        super().assistant(text)  # the id of an undated exchange depends on it
        if text.strip():
            self._note(Said(**self._here(), text=storable(text)))

    def tool(self, name: object, args: Any, key: object = None) -> None:
        tool, args = self.in_common_form(name, args)
        self._calls[str(key)] = Called(**self._here(), tool=tool, args=storable_json(args))
        self._note(self._calls[str(key)])

    def result(self, key: object, *, ok: bool | None, output: str, before: object = None) -> None:
        call = self._calls.pop(str(key), None) if key else None
        if call:
            call.ok = ok
            call.output = storable(clip_middle(output, _LONGEST_OUTPUT))
            call.before = storable(before) if isinstance(before, str) else None

    def command(self, text: str) -> None:
        self._note(Prompt(**self._here(), sender="command", text=storable(text), name=str(self._entry.get("uuid", ""))))

    def not_the_owner(self, what: str) -> None:
        if what != TOOL_RESULTS:
            self._note(Prompt(**self._here(), sender="stranger" if what == STRANGERS else "host"))

    def user(self, text: str, key: object = None, time: object = None, known_by: str = "") -> list[Exchange]:
        for exchange in super().user(text, key, time, known_by):
            self._time = max(self._time, exchange.time) if time else self._time
            name = str(key or "")
            self._note(Prompt(**self._here(), sender="owner", text=exchange.user, name=name, exchange=exchange))
        return []

    def row(self, exchange: Exchange, entry: Entry) -> None:
        """The request is `asked`, or else the `user` of the session's line before. Its own `user` came afterwards."""
        session = exchange.session or self.unnamed
        last = self._last_rows.get(exchange.session) if exchange.session else None
        self._last_rows[exchange.session] = exchange
        asked = last.user if last and "asked" not in entry else exchange.asked
        before = last if last and last.user == asked else None
        prompt = Prompt(session, exchange.time, exchange.id, exchange.project, sender="owner", text=asked)
        prompt.name = storable(str(entry.get("id") or ""))
        prompt.exchange = before
        prompt.answered_by = exchange
        prompt.after_a_gap = "asked" in entry and not before
        self.seen += [prompt, *acts_in(exchange, entry.get("tools") or [], session)]


def acts_in(exchange: Exchange, given: list[Entry], session: str) -> Iterator[Happening]:
    """Yield the work of a line of our own format. `given` has its calls as written, with any `ok` and `output`."""
    for number, (call, written) in enumerate(zip(exchange.tools, given, strict=True)):
        key = f"{exchange.id}:{number}"
        called = Called(session, exchange.time, key, exchange.project, tool=call.tool, args=call.args)
        called.ok = written["ok"] if isinstance(written.get("ok"), bool) else None
        called.output = storable(str(written.get("output") or ""))
        yield called
    if exchange.assistant:
        yield Said(session, exchange.time, exchange.id, exchange.project, text=exchange.assistant)


def sessions(files: Iterable[Path], on_read: Callable[[Path, Reading], None]) -> Iterator[list[Happening]]:
    """A sub-agent's log lies beside its parent's and has the same key, so the two make one session."""
    happenings = (one for file in files for one in _happenings(file, on_read))
    for _, group in groupby(happenings, lambda one: one.session):
        session = list(group)
        yield sorted(session, key=lambda one: one.time) if any(one.delegated for one in session) else session


def _happenings(file: Path, on_read: Callable[[Path, Reading], None]) -> list[Happening]:
    seen: list[Happening] = []
    reading = Reading(file.stat().st_mtime)  # so that an undated turn has the same time in each run
    for _ in reader.read(file, reading, begin=lambda _, key: SessionLog(reading, key, seen=seen, unnamed=str(file))):
        pass
    on_read(file, reading)
    return seen
