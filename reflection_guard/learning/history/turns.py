"""A replay reads whole past turns from files, where an exchange keeps only the last calls, cut short.

Those of other projects are left out, and so is what is paused or was forgotten.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

from reflection_guard import hosts
from reflection_guard.hosts.conversation import STRANGERS, TOOL_RESULTS, Conversation, Entry, Reading
from reflection_guard.learning.history.reader import Sources, read
from reflection_guard.projects import checkout_of
from reflection_guard.records import Exchange, in_scope, is_skipped
from reflection_guard.settings import Settings
from reflection_guard.store import transfer
from reflection_guard.store.store import Store
from reflection_guard.text.clean import clip_middle, counted, storable, storable_json
from reflection_guard.text.dates import parse_time

_LONGEST_OUTPUT = 16_000
Wanted = Callable[[str | None], bool]  # it takes a folder, as that is called today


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


def _happenings(file: Path, reading: Reading) -> list[Happening]:
    seen: list[Happening] = []
    for _ in read(file, reading, begin=lambda _, key: SessionLog(reading, key, seen=seen, unnamed=str(file))):
        pass
    return seen


@dataclass(eq=False)
class PastTurn:
    """A past turn is a prompt, with all that happened until the next."""

    prompt: Prompt
    happenings: list[Happening] = field(default_factory=list)
    name: str = ""

    @property
    def acts(self) -> list[Called | Said]:
        return [one for one in self.happenings if isinstance(one, Called | Said)]

    @property
    def folder(self) -> str | None:
        return next((one.folder for one in (*self.happenings, self.prompt) if one.folder), None)

    @property
    def reply(self) -> str:
        """Return what the assistant said after its last call, as a host hands it over when a turn ends."""
        said: list[str] = []
        for act in self.acts:
            if isinstance(act, Said):
                said.append(act.text)
            elif not act.delegated:
                said = []
        return "\n\n".join(said)


def turns_of(session: list[Happening]) -> list[PastTurn]:
    """A host's own message begins a turn only once the assistant has ended the one before."""
    first = session[0]
    turns = [PastTurn(Prompt(first.session, first.time, first.key, first.folder))]
    for one in session:
        if isinstance(one, Prompt) and (one.sender != "host" or turns[-1].reply):
            turns.append(PastTurn(one, name=one.name))
        else:
            turns[-1].happenings.append(one)
    for number, turn in enumerate(turns):
        turn.name = turn.name or f"{os.path.basename(first.session)}:{number}"
    return turns


class History:
    def __init__(self, store: Store, settings: Settings, paths: list[Path], project: str, *, named: bool) -> None:
        """`named` says that the owner gave the paths, which may then be from another machine."""
        self._store = store
        self._named = named
        self._skipped_kinds = [kind for kind in settings.skip_sessions if kind != "subagent"]
        self.project = project
        self.sources = Sources(paths, settings, store.now())
        folders = self.sources.folders()
        store.projects.expect({*folders, project})
        self.is_from_elsewhere = named and not any(map(os.path.isdir, folders))
        self._foreign: set[str] = set()  # folders of another machine that stand for the project
        self.left_out: Counter[str] = Counter()

    @classmethod
    def given(cls, store: Store, settings: Settings, paths: list[Path], project: str) -> "History":
        """Take the paths that the owner gave, or else the hosts' own transcripts."""
        return cls(store, settings, paths or hosts.logs(), project, named=bool(paths))

    def places_of(self, folder: str | None) -> list[str | None]:
        """Name the folders whose lessons hold there. History from another machine is this project's too."""
        own = self._store.projects.same_folder(folder)
        roots = sorted((root for root in self._foreign if in_scope(root, own)), key=len)
        if own and roots:
            return [own, self.project + own[len(roots[0]) :]]
        return [self.project if self.is_from_elsewhere and not own else own]

    def files_here(self) -> list[Path]:
        """List the files of sessions that open in this project, with those of their sub-agents."""
        opening = self.sources.opening_folders
        here = {file for file, folder in opening.items() if any(map(self.is_here, self.places_of(folder)))}
        sessions_here = {file.with_suffix("") for file in here}
        sub_agents = {file for file in self.sources.files if file not in opening and sessions_here & {*file.parents}}
        return [file for file in self.sources.files if file in here or file in sub_agents]

    def is_here(self, place: str | None) -> bool:
        """Outside a repository, work that has no project counts too, as a personal assistant's does."""
        return in_scope(self.project, place) or not (place or checkout_of(self.project))

    def sessions(self, wanted: Wanted, on_read: Callable[[float], None]) -> Iterator[list[PastTurn]]:
        """Yield the turns of each session that took place in a wanted folder."""
        self.sources.problems.clear()
        self.left_out.clear()
        marks = transfer.forgotten_marks(self._store)
        # A sub-agent's log lies beside its parent's and has the same key, so the two make one session.
        for _, group in groupby(self._read_files(on_read), lambda one: one.session):
            session = list(group)
            if any(one.delegated for one in session):
                session.sort(key=lambda one: one.time)
            folders = {one.folder for one in session}
            if self.is_from_elsewhere:
                self._foreign |= {
                    root for root in map(self._store.projects.of, folders) if root and not os.path.isdir(root)
                }
            places = {place for folder in folders for place in self.places_of(folder)}
            if any(map(wanted, places)) and not is_skipped(self._skipped_kinds, session[0].session):
                yield list(self._allowed(turns_of(session), marks))

    def _read_files(self, on_read: Callable[[float], None]) -> Iterator[Happening]:
        for number, file in enumerate(self.sources.files, 1):
            reading = Reading(file.stat().st_mtime)  # so that an undated turn has the same time in each run
            yield from _happenings(file, reading)
            on_read(number)
            if self._named:
                self.sources.note_problems(file, reading)

    def notes(self) -> list[str]:
        """Tell the owner how the history was taken, and what was left out."""
        reasons = {"paused": "of a paused project", "forgotten": "that `forget` has touched"}
        notes = [f"Left out {counted(count, 'turn')} {reasons[why]}." for why, count in self.left_out.items() if count]
        if self._foreign:
            notes.append("None of the history's folders is on this machine, so all of it counts as this project's.")
        return notes

    def is_paused(self, turn: PastTurn) -> bool:
        folders = {one.folder for one in (turn.prompt, *turn.happenings)}
        return any(self._store.is_paused(place) for folder in folders for place in self.places_of(folder))

    def _allowed(self, turns: list[PastTurn], marks: set[str]) -> Iterator[PastTurn]:
        """A turn that is left out goes with its prompt, which the critic would else see with the next turn."""
        for turn, following in zip(turns, [*turns[1:], None], strict=True):
            answer = turn.prompt.answered_by or (following.prompt.exchange if following else None)
            lost_a_message = self._was_forgotten(turn.prompt.exchange, set()) or self._was_forgotten(answer, marks)
            if lost_a_message or _lost_a_live_call(turn, marks):
                self.left_out["forgotten"] += bool(turn.acts)
            elif self.is_paused(turn):
                self.left_out["paused"] += bool(turn.acts)
            else:
                yield turn

    def _was_forgotten(self, exchange: Exchange | None, marks: set[str]) -> bool:
        """`learn` stores a turn's calls with its exchange's time, and `forget` keeps a mark of those that it erased."""
        if exchange is None:
            return False
        return self._store.inbox.was_forgotten(exchange) or transfer.row_mark("calls", exchange.time) in marks


def _lost_a_live_call(turn: PastTurn, marks: set[str]) -> bool:
    if not marks or turn.prompt.answered_by:  # a line of our own format was never live
        return False
    moments = {(act.session, act.time + shift) for act in turn.acts for shift in (-60, 0, 60)}
    return any(transfer.minute_mark(session, time) in marks for session, time in moments)
