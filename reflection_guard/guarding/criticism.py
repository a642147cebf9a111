"""The critic's place in a session: what is kept for it, when a host waits for it, and who is told its verdict."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property

from reflection_guard import hosts
from reflection_guard.critic import breaches, private
from reflection_guard.critic.calls import CallFacts
from reflection_guard.critic.critic import AnyCritic
from reflection_guard.critic.evidence import TurnWork
from reflection_guard.errors import TooLarge
from reflection_guard.gates.acts import acts_of
from reflection_guard.gates.engine import MAX_REVISIONS, Engine, Question, Rulings
from reflection_guard.gates.places import file_of
from reflection_guard.gates.session import Output, Remark, Session, Work, shorten
from reflection_guard.guarding.deferred import Deferred, result_or
from reflection_guard.guarding.rules import Rules
from reflection_guard.records import (
    CRITIC,
    Breach,
    ReplyAnswer,
    ReplyRequest,
    ResultRequest,
    Speaker,
    ToolAnswer,
    ToolRequest,
    Turn,
)
from reflection_guard.text.clean import clip_middle
from reflection_guard.text.redact import redact_ends

_LONGEST_REMARK = 3000
_LONGEST_OUTPUT = 8000
_MOST_OUTPUT = 32_000  # characters, the latest first
_TOO_OLD = "(no longer kept)"
_MOST_UNTOLD = 5
_TOO_SLOW = "The critic's model is slow, so replies don't wait for it. You hear of a breach a turn later."


class Criticism:
    """Only the handler's thread uses it. The critic's own thread gets copies, and gives back futures."""

    def __init__(self, critic: AnyCritic, announce: Callable[[str], None]) -> None:
        """`announce` keeps a line for the owner's next turn. Any thread may call it."""
        self._critic = critic
        self._announce = announce
        self._overdue: list[Future[list[Breach]]] = []  # the latest verdicts in a row that came too late
        self._recovered = threading.Event()
        self._has_said_it_is_slow = False

    def seconds(self, host: str, rules: Rules) -> float:
        known = hosts.find(host)
        wanted = rules.options.critic_seconds
        return min(wanted, known.critic_seconds) if known else wanted

    # What is kept for it

    def hears(self, turn: Turn, session: Session, speaker: Speaker, rules: Rules) -> None:
        if rules.engine.asks_the_critic or session.work:
            remarks = (Remark("assistant", session.reply or session.said), Remark(speaker, turn.user))
            session.remarks.extend(Remark(who, clip_middle(text, _LONGEST_REMARK)) for who, text in remarks if text)
        if not rules.engine.asks_the_critic:
            session.outputs.clear()

    def sees(self, request: ToolRequest, session: Session, rules: Rules) -> None:
        if session.work and not session.paused:
            session.work.add(session.steps[-1], request.args, _overwritten(request, rules.engine))

    def keep_output(self, request: ResultRequest, session: Session, rules: Rules) -> None:
        if rules.engine.asks_the_critic and request.output and not private.names_a_secret_file(request.args):
            text = redact_ends(request.output, _LONGEST_OUTPUT)
            session.outputs.append(Output(request.tool, shorten(request.args), request.project or session.folder, text))
            left = _MOST_OUTPUT
            for place, output in reversed(list(enumerate(session.outputs))):
                left -= len(output.text)
                if left < 0:
                    session.outputs[place] = output._replace(text=_TOO_OLD)

    # Gates that ask it

    def rule_on(self, request: ToolRequest, session: Session, questions: list[Question], now: float) -> Future[Rulings]:
        return self._critic.rule_on(CallFacts.of(request, session, now), questions)

    # The end of a turn

    def of_a_reply(
        self, request: ReplyRequest, answer: ReplyAnswer, session: Session, rules: Rules
    ) -> ReplyAnswer | Deferred[ReplyAnswer]:
        has_worked = bool(session.work and session.work.steps)
        is_new = has_worked or answer.text != session.criticised
        if not (rules.options.critic and request.final and is_new and _is_read(session)):
            return answer
        session.criticised = answer.text
        turn = _turn_of(session, request.project, request.host, answer.text)
        if session.told or session.unheeded:
            self._critic.follow_up([*session.told, *session.unheeded], turn)
            session.told = []
            session.unheeded = []
        if "reply" in session.sent_back:
            return answer
        verdict = self._critic.read(turn)
        if (request.attempt or 0) >= MAX_REVISIONS:
            self._leave_for_later(verdict, session)
            return answer
        if self._is_too_slow():
            self._watch(verdict, self.seconds(request.host, rules))
            self._leave_for_later(verdict, session)
            return answer

        def finish() -> ReplyAnswer:
            found = self._in_time(verdict, session)
            if not found:
                return answer
            session.sent_back.add("reply")
            session.unheeded = found
            reason = f"{answer.reason} {breaches.for_the_assistant(found)}".strip()
            notice = " ".join(filter(None, [self._line(found, session, can_show=request.notices), answer.notice]))
            return answer.but(action="revise", reason=reason, gate=CRITIC, notice=notice)

        return Deferred(verdict, self.seconds(request.host, rules), finish)

    @cached_property
    def _plan_tools(self) -> frozenset[str]:
        return frozenset(tool for host in hosts.every() for tool in host.plan_tools)

    def is_a_plan(self, request: ToolRequest, session: Session) -> bool:
        is_due = session.work is not None and "plan" not in session.sent_back and _is_read(session)
        return is_due and request.tool in self._plan_tools

    def of_a_plan(self, request: ToolRequest, session: Session, rules: Rules) -> Deferred[ToolAnswer]:
        """A plan is read as it is put to the owner, since the work that follows is built on it."""
        verdict = self._critic.read(_turn_of(session, request.project, request.host, None))

        def finish() -> ToolAnswer:
            found = self._in_time(verdict, session)
            if not found:
                return ToolAnswer()
            session.sent_back.add("plan")
            session.told = [*session.told, *found]
            line = self._line(found, session, can_show=bool((host := hosts.find(request.host)) and host.dialect))
            return ToolAnswer(action="block", reason=breaches.for_the_assistant(found), gate=CRITIC, notice=line)

        return Deferred(verdict, self.seconds(request.host, rules), finish)

    def tell(self, session: Session, rules: Rules) -> str:
        """Return the breaches that the assistant has not heard of: its host can't revise, or the verdict was late."""
        ready = [verdict for verdict in session.verdicts if verdict.done()]
        session.verdicts = [verdict for verdict in session.verdicts if verdict not in ready]
        found = [*session.unheeded, *(breach for verdict in ready for breach in result_or(verdict, []))]
        found = [breach for breach in found if breach.id not in rules.wrong_breaches]
        session.unheeded = []
        session.told = [*session.told, *found][-_MOST_UNTOLD:]
        return breaches.for_the_assistant(found, earlier=True) if found else ""

    def _in_time(self, verdict: Future[list[Breach]], session: Session) -> list[Breach]:
        if verdict.done():
            self._overdue = []
            return result_or(verdict, [])
        self._overdue = [*self._overdue[-1:], verdict]
        self._leave_for_later(verdict, session)
        return []

    def _is_too_slow(self) -> bool:
        """A model that hangs, or is always late, must not hold up reply after reply."""
        if self._recovered.is_set():
            self._recovered.clear()
            self._overdue = []
            self._has_said_it_is_slow = False
        return len(self._overdue) > 1 or not all(verdict.done() for verdict in self._overdue)

    def _watch(self, verdict: Future[list[Breach]], seconds: float) -> None:
        """Replies wait again once a verdict has come in time."""
        deadline = time.monotonic() + seconds
        verdict.add_done_callback(lambda _: self._recovered.set() if time.monotonic() < deadline else None)
        if not self._has_said_it_is_slow:
            self._has_said_it_is_slow = True
            self._announce(_TOO_SLOW)

    def _leave_for_later(self, verdict: Future[list[Breach]], session: Session) -> None:
        def announce(_: object) -> None:
            if found := result_or(verdict, []):
                self._announce(breaches.for_the_owner(found))

        session.verdicts = [*session.verdicts, verdict][-_MOST_UNTOLD:]
        verdict.add_done_callback(announce)

    def _line(self, found: list[Breach], session: Session, *, can_show: bool) -> str:
        """Return the owner's line, or keep it for their next private turn."""
        line = breaches.for_the_owner(found)
        if can_show and session.speaker == "owner" and not session.group:
            return f"reflection-guard: {line}"
        self._announce(line)
        return ""


def _is_read(session: Session) -> bool:
    """A stranger's turn must get no lesson, and a sub-agent's work is read with its parent's."""
    return session.speaker != "stranger" and not session.delegated


def _turn_of(session: Session, project: str | None, host: str, reply: str | None) -> TurnWork:
    work: Work | None = session.work.take() if session.work else None
    requests = [remark.text for remark in session.remarks if remark.speaker == "owner"]
    return TurnWork(
        session=session.key,
        project=project or session.folder,
        host=host,
        reply=reply,
        work=work,
        asked=session.asked or "",
        question=session.question,
        asked_before=requests[-3:-1] if session.asked else requests[-2:],
    )


def _overwritten(request: ToolRequest, engine: Engine) -> dict[str, str]:
    """Return what the files hold that the call writes whole. Once it has run, that is gone."""
    writes_whole = request.tool == "write" and "old" not in request.args
    if writes_whole or (request.tool == "shell" and "<<" in str(request.args.get("command"))):
        with suppress(TooLarge):
            acts = acts_of(request.tool, request.args, request.project, engine.home)
            files = [file_of(act) for act in acts if act.on == "write" and act.text and not act.only_adds]
            return {file: engine.places.text(file) for file in files if file}
    return {}
