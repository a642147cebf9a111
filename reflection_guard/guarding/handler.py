"""The one handler of turns, calls, results and replies. The daemon, the checker, `Guard` and replays all run it.

They differ only in the state that they give it. It waits for nothing: an answer that must wait comes as a Deferred.
"""

import logging
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from reflection_guard import hosts
from reflection_guard.errors import TooLarge
from reflection_guard.gates import builtin
from reflection_guard.gates.acts import REPLY, acts_of
from reflection_guard.gates.answers import Objection, shown_call, tool_answer
from reflection_guard.gates.engine import NO_RULINGS, Fired, NeedsTheCritic, Rulings
from reflection_guard.gates.examples import describe_call
from reflection_guard.gates.places import file_of, folder_of
from reflection_guard.gates.session import Session, call_digest, shorten
from reflection_guard.guarding.deferred import Deferred, result_or
from reflection_guard.guarding.rules import Rules
from reflection_guard.guarding.sessions import Sessions
from reflection_guard.records import (
    TURN_MARK,
    UNCHECKED,
    ContextRequest,
    ReplyAnswer,
    ReplyRequest,
    ResultRequest,
    Speaker,
    ToolAnswer,
    ToolCall,
    ToolRequest,
    Turn,
    TurnAnswer,
    in_scope,
    is_skipped,
)
from reflection_guard.store.queue import (
    Queued,
    QueuedCall,
    QueuedFiring,
    QueuedTurn,
    SessionEnd,
    prompt_digest,
    random_id,
)
from reflection_guard.text.redact import redact_args, tail

if TYPE_CHECKING:
    from reflection_guard.guarding.criticism import Criticism
    from reflection_guard.learning.lessons.choosing import Choice

log = logging.getLogger(__name__)

NOT_SAVED = (
    "reflection-guard: this message could not be saved, so nothing is learnt from it. "
    "Free some disk space, and say any correction again."
)


class State(Protocol):
    """Where the handler's rules come from, and where its records go."""

    @property
    def rules(self) -> Rules: ...

    def now(self) -> float: ...

    def record(self, record: Queued) -> None:
        """Keep the record if that is possible. A full disk must not open the gates, so it never raises."""

    def keep(self, turns: Callable[[], Iterable[QueuedTurn]]) -> Future[bool]:
        """Put the turns on disk. The future says whether they are safe."""

    def spend_exceptions(self, gates: set[str], *, session: Session, call: str) -> bool:
        """Return whether the owner has excused this call from all of these gates."""

    def add_timer(self, digest: str) -> None: ...

    def has_timer(self, digest: str) -> bool: ...

    def notice(self, session: str, folder: str | None) -> str:
        """Hand out the next line for the owner, if there is one."""


class Handler:
    """One thread at a time may use it."""

    def __init__(self, state: State, sessions: Sessions, criticism: "Criticism | None" = None) -> None:
        self.state = state
        self.sessions = sessions
        self._criticism = criticism

    # Turns

    def turn(self, turn: Turn) -> TurnAnswer | Deferred[TurnAnswer]:
        rules = self.state.rules
        session = self.sessions.get(turn.session)
        speaker = self.speaker_of(turn)
        paused = self.is_paused(turn.project)
        if session.paused and not paused and self.is_paused(session.folder):  # what was said there stays there
            session.go_on()
            turn = turn.but(assistant=None)
        teaches = speaker == "owner" and turn.user.strip() and not paused
        exchange = self._exchange(turn, session) if teaches else None
        # A shim that gave up on the daemon brings the same turn to the checker.
        repeated = bool(turn.id) and turn.id == session.turn_id
        if not repeated:
            self._begin(turn, session, speaker, paused=paused)
        context = self._context(turn, session, afresh=repeated) if turn.owner and turn.context else ""
        self.sessions.save(session, rules.engine, turn=not repeated)
        answer = TurnAnswer(context=context, notice=self._notice(session, turn.project))
        if not exchange:
            return answer
        saved = self.state.keep(lambda: [exchange])
        return Deferred(saved, None, lambda: answer if result_or(saved, False) else answer.but(notice=NOT_SAVED))

    def speaker_of(self, turn: Turn) -> Speaker:
        if not turn.owner:
            return "stranger"
        skipped = is_skipped(self.state.rules.options.skip_sessions, turn.session)
        return "agent" if turn.automated or skipped or self.state.has_timer(prompt_digest(turn.user)) else "owner"

    def _exchange(self, turn: Turn, session: Session) -> QueuedTurn:
        now = self.state.now()
        return QueuedTurn(
            id=turn.id or random_id(),
            session=turn.session,
            time=min(turn.time or now, now),
            project=turn.project or None,
            user=turn.user,
            assistant=session.reply or session.said if turn.assistant is None else turn.assistant,
            tools=[ToolCall(tool=step.tool, args=step.args) for step in session.turn_steps],
            asked="" if session.paused else session.asked or "",
            stopped=session.stopped,
            host=turn.host,
        )

    def _begin(self, turn: Turn, session: Session, speaker: Speaker, *, paused: bool) -> None:
        if turn.assistant:
            if not session.reply:
                self._record_call(turn.session, turn.project, REPLY, {"text": turn.assistant})
            session.replied(turn.assistant)
        if self._criticism and not paused:
            self._criticism.hears(turn, session, speaker, self.state.rules)
        # A notification holds no words of anyone's, and the work that the owner asked for goes on.
        if speaker == "owner" and not turn.user.strip():
            session.go_on()
        else:
            session.new_turn(turn.user if speaker == "owner" else "")
        session.turn_id = turn.id
        session.speaker = speaker
        session.group = turn.group
        session.folder = turn.project
        session.paused = paused
        session.may_notice = speaker == "owner" and bool(turn.user.strip()) and turn.notices and not turn.group
        session.delegated = bool(turn.parent)
        if turn.parent:
            session.work = self.sessions.get(turn.parent).work
        self._record_call(turn.session, turn.project, TURN_MARK, {})

    def _context(self, turn: Turn, session: Session, *, afresh: bool) -> str:
        host = hosts.find(turn.host)
        breaches = self._breaches_to_tell(session)
        choice = self.choice(turn.project, turn.host, taken=len(breaches))
        if host and host.drops_context:
            shown = choice.every_turn(turn.user)
        elif session.seen is None or turn.compacted or afresh:
            shown = choice.first_turn()
            session.was_shown_all(shown.ids)
        else:
            shown = choice.later_turn(turn.user, session.seen, session.listed_at)
            session.seen = session.seen if shown.ids <= session.seen else session.seen | shown.ids
        return "\n\n".join(filter(None, [shown.block, breaches]))

    def context(self, request: ContextRequest) -> TurnAnswer:
        """Answer a host that builds its prompt before it says whose turn it is."""
        breaches = self._breaches_to_tell(self.sessions.get(request.session)) if request.session else ""
        choice = self.choice(request.project, request.host)
        block = choice.every_turn(request.user).block
        notice = self.state.notice(request.session, self._same_folder(request.project)) if request.notices else ""
        return TurnAnswer(context=block, notice=notice, breaches=breaches)

    def after_compaction(self, key: str, project: str | None, host: str) -> str:
        """Return the whole block again, since the assistant may go on without a new turn."""
        session = self.sessions.get(key)
        shown = self.choice(project, host).first_turn()
        session.was_shown_all(shown.ids)
        self.sessions.save(session, self.state.rules.engine)
        return shown.block

    def choice(self, project: str | None, host: str = "", *, taken: int = 0) -> "Choice":
        """`taken` is how much of the host's room for context is used by something else."""
        from reflection_guard.learning.lessons.choosing import Choice  # a checker needs it only for a turn

        rules = self.state.rules
        known = hosts.find(host)
        room = known.context_limit - taken if known and known.context_limit else None
        folder = self._same_folder(project)
        return Choice(rules.lessons(), folder, self.state.now(), rules.options.decay, rules.options.lesson_tokens, room)

    def _breaches_to_tell(self, session: Session) -> str:
        return self._criticism.tell(session, self.state.rules) if self._criticism else ""

    def _notice(self, session: Session, project: str | None) -> str:
        """Return a line for the owner: one in a turn at most, and only in a turn that they typed in private."""
        line = self.state.notice(session.key, self._same_folder(project)) if session.may_notice else ""
        session.may_notice = session.may_notice and not line
        return line

    def end(self, session: str) -> None:
        """It goes through the queue file, so that it comes after the session's last turn."""
        self.state.record(SessionEnd(session=session))

    # Tool calls

    def tool(self, request: ToolRequest) -> ToolAnswer | Deferred[ToolAnswer]:
        session = self.sessions.get(request.session)
        rules = self.state.rules
        criticism = self._criticism
        try:
            answer = self._decide(request, session, rules, None if criticism else NO_RULINGS)
        except NeedsTheCritic as need:
            if not criticism or self._is_in_a_paused_project(request, session):
                return self._decide(request, session, rules, NO_RULINGS)
            rulings = criticism.rule_on(request, session, need.questions, self.state.now())
            return Deferred(
                rulings,
                criticism.seconds(request.host, rules),
                lambda: self._decide(request, session, rules, result_or(rulings, NO_RULINGS)),
            )
        if criticism and answer.action == "allow" and criticism.is_a_plan(request, session):
            paused = self._is_in_a_paused_project(request, session)
            return answer if paused else criticism.of_a_plan(request, session, rules)
        return answer

    def _decide(self, request: ToolRequest, session: Session, rules: Rules, rulings: Rulings | None) -> ToolAnswer:
        host = hosts.find(request.host)

        def excused(gates: set[str]) -> bool:
            return self.state.spend_exceptions(gates, session=session, call=call_digest(request.tool, request.args))

        try:
            answer, fired = rules.engine.tool(request, session, excused, can_ask=_can_ask(request), rulings=rulings)
        except NeedsTheCritic:
            raise
        except Exception as error:
            return self.undecided(request, why_undecided(error))
        if rules.unreadable and answer.action == "allow":
            return self.undecided(request, rules.unreadable)
        ran = answer.action != "block"
        if ran and request.tool == "shell" and (request.args.get("background") or (host and host.reports)):
            session.steps[-1].outcome = "awaited"
        if ran:
            self._show_the_critic(request, session)
        if host and ran and isinstance(prompt := request.args.get(host.timers.get(request.tool, "")), str):
            self.state.add_timer(prompt_digest(host.owners_words(prompt)))  # it will arrive as if it had been typed
        if not self.sessions.save(session, rules.engine, did=ran) and not session.steps:
            session.whole = False
        self._record_firings(fired, session, request.tool, request.args, request.project)
        self._record_call(request.session, request.project, request.tool, request.args, request.said, stopped=not ran)
        return answer

    def _show_the_critic(self, request: ToolRequest, session: Session) -> None:
        if self._criticism and session.work and not self._is_in_a_paused_project(request, session):
            self._criticism.sees(request, session, self.state.rules)

    def checked_elsewhere(self, request: ToolRequest) -> None:
        """Give the critic the whole of a large call, of which another process has journaled only the start."""
        session = self.sessions.get(request.session)
        if session.work and session.steps and session.work.take_back(session.steps[-1]):
            self._show_the_critic(request, session)

    def undecided(self, request: ToolRequest, why: str, raw: bytes | None = None) -> ToolAnswer:
        """Answer a call that could not be checked. `raw` stands for one that could not even be read."""
        rules = self.state.rules
        stopping = [live for live in rules.engine.gates if live.gate.action in ("block", "ask") and not live.shadow]
        text = str(request.args) if raw is None else raw.decode("utf-8", "replace")
        if not (stopping or rules.unreadable or builtin.is_named_in(text, rules.engine.ours)):
            return ToolAnswer()
        session = self.sessions.get(request.session)
        call = call_digest(request.tool, request.args)
        excused = partial(self.state.spend_exceptions, session=session, call=call)
        can_ask = _can_ask(request)
        is_excused = excused({UNCHECKED}) or (stopping and excused({live.name for live in stopping}))
        action = "excused" if is_excused else "ask" if can_ask else "block"
        fired = Fired(UNCHECKED, action, shadow=False, asks=True)
        self._record_firings([fired], session, request.tool, request.args, request.project)
        message = f"reflection-guard could not check this call against the gates, since {why}."
        shown = shown_call(request.tool, request.args)
        return tool_answer([Objection(action, message, UNCHECKED)], shown, can_ask=can_ask)

    def result(self, request: ResultRequest) -> None:
        session = self.sessions.get(request.session)
        rules = self.state.rules
        if self._criticism and request.output and not self._is_in_a_paused_project(request, session):
            self._criticism.keep_output(request, session, rules)
        if request.tool == "shell" and request.args.get("background"):  # it has only started
            return
        back = session.ended(request.tool, request.args, ok=request.ok)
        if back is not None:
            self.sessions.save(session, rules.engine, ended=back)

    # Replies

    def reply(self, request: ReplyRequest) -> ReplyAnswer | Deferred[ReplyAnswer]:
        session = self.sessions.get(request.session)
        rules = self.state.rules
        excused = partial(self.state.spend_exceptions, session=session, call="")
        answer = ReplyAnswer()
        if request.text:  # a turn may end in silence, and only its work is then read
            answer, fired = rules.engine.reply(request, session, excused)
            self.sessions.save(session, rules.engine)
            self._record_firings(fired, session, REPLY, {"text": request.text}, request.project)
            self._record_call(request.session, request.project, REPLY, {"text": request.text})
        if answer.action == "allow" and request.notices:
            answer.notice = self._notice(session, request.project)
        if self._criticism and not (session.paused or self.is_paused(request.project or session.folder)):
            return self._criticism.of_a_reply(request, answer, session, rules)
        return answer

    # What all of them share

    def is_paused(self, project: str | None) -> bool:
        paused = self.state.rules.paused
        folders = (project, self._same_folder(project)) if paused else ()
        return any(in_scope(scope, folder) for scope in paused for folder in folders)

    def _is_in_a_paused_project(self, call: ToolRequest | ResultRequest, session: Session) -> bool:
        """A call may reach into a paused project from another."""
        rules = self.state.rules
        if not rules.paused:
            return False
        project = call.project or session.folder
        try:
            acts = acts_of(call.tool, call.args, project, rules.engine.home)
        except TooLarge:
            return True
        places = {project, *map(folder_of, acts), *(file_of(act) for act in acts if act.on in ("read", "write"))}
        return session.paused or any(map(self.is_paused, places))

    def _same_folder(self, project: str | None) -> str | None:
        return self.state.rules.engine.places.same_folder(project)

    def _record_call(
        self,
        session: str,
        project: str | None,
        tool: str,
        args: dict[str, Any],
        said: str | None = None,
        *,
        stopped: bool = False,
    ) -> None:
        if self.state.rules.options.keeps_calls:
            self.state.record(
                QueuedCall(
                    time=self.state.now(),
                    session=session,
                    project=project,
                    tool=tool,
                    args=shorten(args),
                    said=tail(said or "", 1500),
                    stopped=stopped,
                )
            )

    def _record_firings(
        self, fired: list[Fired], session: Session, tool: str, args: dict[str, Any], project: str | None
    ) -> None:
        if not fired:
            return
        subject = describe_call(tool, redact_args(args, 300))
        call = "" if tool == REPLY else call_digest(tool, args)
        for one in fired:
            self.state.record(
                QueuedFiring(
                    id=random_id(),
                    time=self.state.now(),
                    gate=one.gate,
                    session=session.key,
                    action=one.action,
                    shadow=one.shadow,
                    subject=subject,
                    tool=tool,
                    overridden=one.action == "excused",
                    call=call,
                    project=project,
                    speaker=session.speaker,
                    unasked=one.asks and one.action == "block",
                )
            )


def why_undecided(error: Exception) -> str:
    if isinstance(error, TooLarge):
        return str(error)
    log.error("Checking a call failed", exc_info=error)
    return f"the check failed with {type(error).__name__}. `reflection-guard doctor` looks for the cause"


def _can_ask(request: ToolRequest) -> bool:
    host = hosts.find(request.host)
    return request.attended and (not host or host.asks)
