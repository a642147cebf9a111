"""The past turns that a replay may read: those of the wanted projects, less what is paused or was forgotten."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from reflection_guard import hosts
from reflection_guard.hosts.conversation import Reading
from reflection_guard.learning.history.reader import Sources, read
from reflection_guard.learning.history.sessions import Called, Happening, Prompt, Said, sessions
from reflection_guard.projects import checkout_of
from reflection_guard.records import Exchange, in_scope, is_skipped
from reflection_guard.settings import Settings
from reflection_guard.store import transfer
from reflection_guard.store.store import Store
from reflection_guard.text.clean import counted

Wanted = Callable[[str | None], bool]  # it takes a folder, as that is called today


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
        self.problems: list[str] = []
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
        files = [file for file, _ in self.sources.files]
        firsts = {file: next(read(file, Reading(0)), None) for file in files}
        places = {file: self.places_of(first.project) for file, first in firsts.items() if first}
        here = {file for file in places if any(map(self.is_here, places[file]))}
        sessions_here = {file.with_suffix("") for file in here}
        return [file for file in files if file in here or (file not in places and sessions_here & {*file.parents})]

    def is_here(self, place: str | None) -> bool:
        """Outside a repository, work that has no project counts too, as a personal assistant's does."""
        return in_scope(self.project, place) or not (place or checkout_of(self.project))

    def sessions(self, wanted: Wanted, on_read: Callable[[float], None]) -> Iterator[list[PastTurn]]:
        """Yield the turns of each session that took place in a wanted folder."""
        self.problems = []
        self.left_out = Counter()
        files = dict(self.sources.files)
        numbers = {file: number for number, file in enumerate(files, 1)}
        marks = transfer.forgotten_marks(self._store)

        def note(file: Path, reading: Reading) -> None:
            on_read(numbers[file])
            is_no_conversation = not (reading.format or reading.problems) and file.stat().st_size > 8
            if self._named and files[file] and is_no_conversation:
                self.problems.append(f"{file}: no conversation in a format that we read")
            elif self._named and (files[file] or reading.format):
                self.problems += [f"{file}: {problem}" for problem in reading.problems]

        for session in sessions(files, note):
            folders = {one.folder for one in session}
            if self.is_from_elsewhere:
                self._foreign |= {
                    root for root in map(self._store.projects.of, folders) if root and not os.path.isdir(root)
                }
            places = {place for folder in folders for place in self.places_of(folder)}
            if any(map(wanted, places)) and not is_skipped(self._skipped_kinds, session[0].session):
                yield list(self._allowed(turns_of(session), marks))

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
