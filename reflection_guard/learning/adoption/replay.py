"""How often past sessions broke each rule. Where a transcript leaves doubt, nothing is counted."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from reflection_guard.gates.acts import REPLY
from reflection_guard.gates.asking import is_a_yes
from reflection_guard.gates.deeds import Ways
from reflection_guard.gates.engine import Engine, LiveGate
from reflection_guard.gates.examples import describe_call
from reflection_guard.gates.format import Gate
from reflection_guard.gates.places import ExamplePlaces
from reflection_guard.guarding.trial import Trial
from reflection_guard.learning.history.sessions import Happening
from reflection_guard.projects.registry import Projects
from reflection_guard.records import ReplyRequest, ResultRequest, ToolRequest, Turn, in_scope
from reflection_guard.text.redact import redact


@dataclass
class Breaks:
    """The past calls that one gate would have stopped."""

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
    """The replay hands past sessions to the handler, with every draft in shadow mode."""

    def __init__(self, gates: Iterable[LiveGate], projects: Projects, project: str, ways: Ways) -> None:
        self._gates = {one.name: LiveGate(one.name, _lenient(one.gate), True, one.project) for one in gates}
        self._places = _TranscriptPlaces(projects=projects, project=project)
        self._engine = Engine(
            self._gates.values(), os.path.expanduser("~"), protect=False, places=self._places, ways=ways
        )
        self.breaks = {name: Breaks() for name in self._gates}
        self.sessions = 0

    def over(self, happenings: list[Happening], *, as_the_projects: bool = False) -> None:
        """Count the breaks in one session. With `as_the_projects`, its folders stand for the project's."""
        then = self._places
        folders = {one.folder for one in happenings if one.folder}
        if as_the_projects and then.projects:
            then.aliases = sorted(filter(None, map(then.projects.of, folders)), key=len)
        default = then.project if as_the_projects else None
        places = {then.same_folder(folder) for folder in folders} or {default}
        scopes = {live.project and then.project for live in self._gates.values()}
        if any(in_scope(scope, place) for scope in scopes for place in places):
            self.sessions += 1
            self._replay(happenings, default)

    def _replay(self, happenings: list[Happening], default_folder: str | None) -> None:
        trial = Trial(self._engine)
        request: str | None = None  # None if the owner didn't type this turn
        said = ""
        for place, (one, following) in enumerate(zip(happenings, [*happenings[1:], None], strict=True)):
            self._places.checked_out = one.branch
            self._places.folder = one.folder or default_folder
            where: dict[str, Any] = {"session": "past", "project": self._places.folder}
            if one.kind == "turn":
                request = one.text
                said = ""
                trial.handler.turn(Turn.model_construct(user=request or "", owner=bool(request), **where))
            elif one.kind == "said":
                said = f"{said}\n{one.text}"[-16_000:]
                if not following or following.kind == "turn":
                    trial.handler.reply(ReplyRequest.model_construct(text=one.text or "", **where))
            else:
                trial.handler.tool(ToolRequest.model_construct(tool=one.tool, args=one.args, said=said, **where))
                if one.ok is not None:
                    trial.handler.result(
                        ResultRequest.model_construct(tool=one.tool, args=one.args, ok=one.ok, **where)
                    )
            for firing in trial.firings:
                if self._is_sure(firing.gate, None if one.delegated else request):
                    call = describe_call(one.tool or REPLY, one.args or {"text": one.text}, 4000)
                    twin = place if happenings[place - 1].time == one.time else 0  # some logs give a turn one time
                    self.breaks[firing.gate].add((one.time, twin, redact(call)), one.session)
            trial.firings.clear()

    def _is_sure(self, gate: str, request: str | None) -> bool:
        live = self._gates.get(gate)
        if live and (live.reads_asked or live.gate.action == "ask"):
            return request is not None and not is_a_yes(request)
        return live is not None


def _lenient(gate: Gate) -> Gate:
    """A live gate wants to see a check pass. A check that was run through `| tail` broke no rule, though."""
    unless = [clause.but(after=[one.but(passed=False) for one in clause.after]) for clause in gate.unless]
    return gate.but(unless=unless)
