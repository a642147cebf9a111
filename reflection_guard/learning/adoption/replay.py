"""How often past sessions broke each rule. Where a transcript leaves doubt, nothing is counted."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from reflection_guard.errors import TooLarge
from reflection_guard.gates.acts import REPLY
from reflection_guard.gates.asking import is_a_yes
from reflection_guard.gates.deeds import Ways
from reflection_guard.gates.engine import Engine, Fired, LiveGate
from reflection_guard.gates.examples import describe_call
from reflection_guard.gates.format import Gate
from reflection_guard.gates.places import ExamplePlaces
from reflection_guard.gates.session import Session
from reflection_guard.learning.history.sessions import Happening
from reflection_guard.projects.registry import Projects
from reflection_guard.records import ReplyRequest, ToolRequest, in_scope
from reflection_guard.text.redact import redact


@dataclass
class Breaks:
    cases: dict[tuple[float, int, str], str] = field(default_factory=dict)  # a time and call, and its session
    _resumes: dict[str, str] = field(default_factory=dict)

    def add(self, case: tuple[float, int, str], session: str) -> None:
        """A resumed session begins with a copy of another's calls. They count once, and the two as one session."""
        self._resumes[session] = self.cases.setdefault(case, self._resumes.get(session, session))

    @property
    def sessions(self) -> int:
        return len(set(self.cases.values()))

    @property
    def latest(self) -> tuple[float, str]:
        time, _, call = max(self.cases)
        return time, call


@dataclass
class _TranscriptPlaces(ExamplePlaces):
    """The branch as the transcript has it, and folders as they are called today."""

    projects: Projects | None = None
    project: str = ""
    aliases: Sequence[str] = ()  # folders of another machine that stand for the project
    folder: str | None = None  # the session's, at this moment

    def same_folder(self, folder: str | None) -> str | None:
        name = self.projects.same_folder(folder) if self.projects else folder
        alias = next((one for one in self.aliases if in_scope(one, name)), None)
        return self.project + name[len(alias) :] if alias and name else name

    def branch(self, folder: str) -> str | None:
        """A command that goes to another checkout is on a branch that the transcript doesn't name."""
        parts = folder.removeprefix(self.folder or "").split("/")
        here = in_scope(self.folder, folder) and not any("worktree" in part for part in parts)
        return self.checked_out if here else None


class HistoryReplay:
    def __init__(self, gates: Iterable[LiveGate], projects: Projects, project: str, ways: Ways) -> None:
        self._gates = {one.name: LiveGate(one.name, _lenient(one.gate), True, one.project) for one in gates}
        self._places = _TranscriptPlaces(projects=projects, project=project)
        self._engine = Engine(
            self._gates.values(), os.path.expanduser("~"), protect=False, places=self._places, ways=ways
        )
        self.breaks = {name: Breaks() for name in self._gates}
        self.sessions = 0

    def over(self, happenings: list[Happening], *, as_the_projects: bool = False) -> None:
        then, folders = self._places, {one.folder for one in happenings if one.folder}
        if as_the_projects and then.projects:
            then.aliases = sorted(filter(None, map(then.projects.of, folders)), key=len)
        places = {then.same_folder(folder) for folder in folders} or {then.project if as_the_projects else None}
        scopes = {live.project and then.project for live in self._gates.values()}
        if not any(in_scope(scope, place) for scope in scopes for place in places):
            return
        self.sessions += 1
        session, knows_the_request = Session(), False
        for place, (one, following) in enumerate(zip(happenings, [*happenings[1:], None], strict=True)):
            then.checked_out, then.folder = one.branch, one.folder or (then.project if as_the_projects else None)
            if one.kind == "turn":
                knows_the_request = one.text is not None
                session.new_turn(one.text or "")
                continue
            with suppress(TooLarge):
                for fired in self._fired(one, session, ends_a_turn=not following or following.kind == "turn"):
                    if self._is_sure(fired, session, knows_the_request=knows_the_request and not one.delegated):
                        call = describe_call(one.tool or REPLY, one.args or {"text": one.text}, 4000)
                        twin = place if happenings[place - 1].time == one.time else 0  # some logs give a turn one time
                        self.breaks[fired.gate].add((one.time, twin, redact(call)), one.session)

    def _fired(self, one: Happening, session: Session, *, ends_a_turn: bool) -> list[Fired]:
        folder = self._places.folder
        if one.kind == "said":
            session.said = f"{session.said}\n{one.text}"[-16_000:]
            reply = ReplyRequest.model_construct(session="", text=one.text or "", project=folder)
            return self._engine.reply(reply, session)[1] if ends_a_turn else []
        request = ToolRequest.model_construct(session="", tool=one.tool, args=one.args, said=None, project=folder)
        fired = self._engine.tool(request, session)[1]
        if one.ok is not None:
            session.ended(one.tool, one.args, ok=one.ok)
        return fired

    def _is_sure(self, fired: Fired, session: Session, *, knows_the_request: bool) -> bool:
        live = self._gates[fired.gate]
        if live.reads_asked or live.gate.action == "ask":
            return knows_the_request and not is_a_yes(session.asked or "")
        return True


def _lenient(gate: Gate) -> Gate:
    """A live gate wants to see a check pass. A check that was run through `| tail` broke no rule, though."""
    unless = [clause.but(after=[one.but(passed=False) for one in clause.after]) for clause in gate.unless]
    return gate.but(unless=unless)
