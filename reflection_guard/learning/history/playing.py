"""A past session is handed to the one handler, call by call, with every gate in shadow mode."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from reflection_guard.critic.calls import CallFacts
from reflection_guard.critic.evidence import Evidence, TurnWork, evidence_of
from reflection_guard.critic.past import Collector
from reflection_guard.gates.acts import REPLY
from reflection_guard.gates.asking import is_a_yes
from reflection_guard.gates.deeds import Ways
from reflection_guard.gates.engine import Engine, LiveGate, Question
from reflection_guard.gates.examples import describe_call
from reflection_guard.gates.format import Gate
from reflection_guard.gates.places import ExamplePlaces
from reflection_guard.gates.session import WorkStep
from reflection_guard.guarding.criticism import Criticism
from reflection_guard.guarding.deferred import waited
from reflection_guard.guarding.trial import Trial
from reflection_guard.learning.history.turns import Called, Happening, PastTurn, Prompt, Said
from reflection_guard.records import ReplyRequest, ResultRequest, ToolRequest, Turn, in_scope
from reflection_guard.text.own_words import own_words
from reflection_guard.text.redact import redact_args

_UNKNOWN = "\0"  # stands for the earlier text of a file, where the transcript lacks it
NameToday = Callable[[str | None], str | None]


@dataclass
class Played:
    """This is what the handler made of one turn."""

    turn: PastTurn
    stops: list[tuple[str, Happening, str]] = field(default_factory=list)  # a gate, what it met, and that in words
    work: list[TurnWork] = field(default_factory=list)  # a plan is read apart from what follows it
    unruled: list[tuple[CallFacts, list[Question]]] = field(default_factory=list)


@dataclass
class _PlacesThen(ExamplePlaces):
    """These are the branch and the files as the transcript has them, and the folders as they are called today."""

    name_today: NameToday = lambda folder: folder
    now: Happening = field(default_factory=lambda: Happening("", 0, "", None))

    def same_folder(self, folder: str | None) -> str | None:
        return self.name_today(folder)

    def branch(self, folder: str) -> str | None:
        """A command that goes to another checkout is on a branch that the transcript doesn't name."""
        parts = folder.removeprefix(self.now.folder or "").split("/")
        here = in_scope(self.now.folder, folder) and not any("worktree" in part for part in parts)
        return self.now.branch if here else None

    def text(self, path: str) -> str:
        return self.now.before if isinstance(self.now, Called) and self.now.before is not None else _UNKNOWN


class Player:
    def __init__(
        self, gates: Iterable[LiveGate] = (), ways: Ways | None = None, name_today: NameToday = lambda folder: folder
    ) -> None:
        self._gates = {
            one.name: LiveGate(one.name, _lenient(one.gate), True, one.project, one.except_in) for one in gates
        }
        self._then = _PlacesThen(name_today=name_today)
        home = os.path.expanduser("~")
        self._engine = Engine(self._gates.values(), home, protect=False, places=self._then, ways=ways)

    def play(self, session: list[PastTurn], rulings: Mapping[str, bool]) -> Iterator[Played]:
        """`rulings` are what the critic has said of calls that met a gate with `critic`."""
        critic = Collector(rulings)
        trial = None
        for turn in session:
            if trial is None or turn.prompt.after_a_gap:
                criticism = Criticism(critic, lambda line: None)
                trial = Trial(self._engine, criticism, keeps_work=True, clock=lambda: self._then.now.time)
            played = Played(turn)
            request = None  # the owner's words, while nothing else has prompted the assistant
            for one in (turn.prompt, *turn.happenings):
                if isinstance(one, Prompt):
                    request = own_words(one.text) if one.sender == "owner" else None
                unruled = len(critic.unruled)
                self._hand_over(trial, one)
                if isinstance(one, Called):
                    sure = self._sure(trial, None if one.delegated else request, ruled=len(critic.unruled) == unruled)
                    played.stops += [(gate, one, _described(one.tool, one.args)) for gate in sure]
            reply = turn.reply
            waited(trial.handler.reply(ReplyRequest.model_construct(text=reply, **self._where())))
            sure = self._sure(trial, request, ruled=True)
            played.stops += [(gate, turn.acts[-1], _described(REPLY, {"text": reply})) for gate in sure]
            played.work = critic.work[:]
            played.unruled = critic.unruled[:]
            critic.work.clear()
            critic.unruled.clear()
            yield played

    def _where(self) -> dict[str, Any]:
        return {"session": "past", "project": self._then.now.folder or self._then.name_today(None)}

    def _hand_over(self, trial: Trial, one: Happening) -> None:
        self._then.now = one
        where = self._where()
        handler = trial.handler
        if isinstance(one, Prompt):
            is_owners = one.sender != "stranger"
            waited(handler.turn(Turn.model_construct(user=one.text, owner=is_owners, context=False, **where)))
        elif isinstance(one, Said):
            session = handler.sessions.get(where["session"])
            session.said = f"{session.said}\n{one.text}"[-16_000:]
        elif isinstance(one, Called):
            call = {"tool": one.tool, "args": one.args, **where}
            waited(handler.tool(ToolRequest.model_construct(**call)))
            if one.ok is not None or (one.output and one.tool != "shell"):
                handler.result(ResultRequest.model_construct(ok=one.ok is not False, output=one.output, **call))

    def _sure(self, trial: Trial, request: str | None, *, ruled: bool) -> list[str]:
        """Name the gates that fired, but for those where the transcript leaves doubt."""
        sure = []
        for firing in trial.firings:
            live = self._gates.get(firing.gate)
            if not live or live.gate.action == "remind" or (firing.action == "ask") != (live.gate.action == "ask"):
                continue
            if live.gate.asks_the_critic:
                is_sure = ruled
            elif live.reads_asked or live.gate.action == "ask":
                is_sure = bool(request) and not is_a_yes(request or "")
            else:
                is_sure = True
            sure += [live.name] * is_sure
        trial.firings.clear()
        return sure

    def evidence(self, turn: TurnWork) -> Evidence:
        """Return the work as the live critic would have been shown it."""
        assert turn.work
        steps = [
            WorkStep(step, args, {file: text for file, text in before.items() if text != _UNKNOWN})
            for step, args, before in turn.work.steps
        ]
        turn.work.steps = [self._in_todays_checkout(step) for step in steps]
        return evidence_of(turn._replace(project=self._if_it_is_gone(turn.project)))

    def _if_it_is_gone(self, folder: str | None) -> str | None:
        return folder if not folder or os.path.isdir(folder) else self._then.name_today(folder)

    def _in_todays_checkout(self, one: WorkStep) -> WorkStep:
        """In a worktree that is gone, git can't say which files it ignored. The project's own checkout can."""
        folder = one.step.project
        today = self._if_it_is_gone(folder)
        if not (folder and today) or today == folder:
            return one
        old, new = (json.dumps(f"{name}/")[1:-1] for name in (folder, today))
        args, before = json.loads(json.dumps([one.args, one.before]).replace(old, new))
        one.step.project = today
        return WorkStep(one.step, args, before)


def _described(tool: str, args: dict[str, Any]) -> str:
    return describe_call(tool, redact_args(args, 4000), 4000)


def _lenient(gate: Gate) -> Gate:
    """A live gate wants to see a check pass. A check that was run through `| tail` broke no rule, though."""
    unless = [clause.but(after=[one.but(passed=False) for one in clause.after]) for clause in gate.unless]
    return gate.but(unless=unless)
