"""The engine checks a tool call or a reply against the gates."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple

from reflection_guard.gates import builtin
from reflection_guard.gates.acts import HIDDEN, REPLY, Act, acts_of, prose, without_code
from reflection_guard.gates.answers import UNMASKED, Objection, as_code, shown_call, tool_answer
from reflection_guard.gates.clauses import Matcher, Scene
from reflection_guard.gates.deeds import Ways
from reflection_guard.gates.format import Clause, Gate, compiled
from reflection_guard.gates.places import ExamplePlaces, Places, file_of, folder_of
from reflection_guard.gates.prefilter import Index
from reflection_guard.gates.session import MAX_TEXT, Session, is_same_call, shorten
from reflection_guard.records import ReplyAnswer, ReplyRequest, Stop, ToolAnswer, ToolRequest, in_scope
from reflection_guard.text.clean import printable

MAX_REVISIONS = 2
Excused = Callable[[set[str]], bool]  # whether the owner has excused all of these gates; it spends the exceptions
# These reach people or services, so they are the session's doing wherever the command is run.
_FAR_REACHING = frozenset(
    "send-mail delete-mail archive-mail change-calendar add-event delete-event send-message pay restart-service".split()
)
_ORDER_IS_LOST = "What this session did earlier is not known, so only you can tell."
_IN_A_SCRIPT = "This script names a file that the gate guards, and only you can tell what it does to it."
_NO_RULING = "The critic gave no verdict on this call, so only you can tell."


@dataclass(eq=False)
class LiveGate:
    name: str
    gate: Gate
    shadow: bool = False
    project: str | None = None
    except_in: Sequence[str] = ()

    @cached_property
    def reads_asked(self) -> bool:
        return any(clause.asked for clause in (*self.gate.when, *self.gate.unless))

    def binds(self, act: Act, clause: Clause, places: Places) -> bool:
        """A project's gate binds what is done in that project, from wherever."""
        if not (self.project or self.except_in):
            return True
        folders = [(file_of(act) if act.on in ("write", "read") else None) or folder_of(act)]
        if _FAR_REACHING.intersection(clause.does) or any(glob.startswith(("/", "~", "$")) for glob in clause.path):
            folders.append(act.project)
        return any(self._covers(folder, places) for folder in folders)

    def _covers(self, folder: str | None, places: Places) -> bool:
        names = (folder, places.same_folder(folder))
        within = [any(in_scope(scope, name) for name in names) for scope in (self.project, *self.except_in)]
        return within[0] and not any(within[1:])


class Fired(NamedTuple):
    gate: str
    action: str
    shadow: bool
    asks: bool = False  # it had a question for the owner, whether or not they could be asked


class Hit(NamedTuple):
    clauses: list[Clause]
    message: str
    act: Act
    doubt: str = ""  # why the gate can't tell whether it is broken, if it can't


class Question(NamedTuple):
    """A question is what a clause with the key `critic` needs to know of a call."""

    rule: str  # its gate's message
    sentence: str


class Ruling(NamedTuple):
    """A ruling is the critic's answer to a question."""

    holds: bool
    fact: str = ""


Rulings = Mapping[Question, Ruling]
NO_RULINGS: Rulings = MappingProxyType({})


class NeedsTheCritic(Exception):
    """A call has met the other keys of some clauses with `critic`. The session is still as it was."""

    def __init__(self, questions: list[Question]) -> None:
        self.questions = questions


class Engine:
    def __init__(
        self,
        gates: Iterable[LiveGate] = (),
        home: str = "~",
        *,
        protect: bool = True,
        places: Places | None = None,
        ways: Ways | None = None,
        ours: builtin.Protected | None = None,
    ) -> None:
        self.gates = list(gates)
        self.home = home
        self.protect = protect
        self.places = places or ExamplePlaces()
        self.ways = ways or Ways()
        self.ours = ours or builtin.Protected()
        self._when = [(live, Matcher(clause, home)) for live in self.gates for clause in live.gate.when]
        self._unless = {
            live: [Matcher(clause, home, exempts=True) for clause in live.gate.unless] for live in self.gates
        }
        self._index = Index([matcher for _, matcher in self._when])
        clauses = [clause for live in self.gates for clause in (*live.gate.when, *live.gate.unless)]
        reminds = any(live.gate.action == "remind" for live in self.gates)
        self.asks_the_critic = any(clause.critic for clause in clauses)
        self.reads_said = any(clause.said for clause in clauses)
        self.reads_asked = any(clause.asked for clause in clauses)
        self.reads_the_session = reminds or any(clause.asked or clause.said or clause.after for clause in clauses)

    def on_branch(self, branch: str | None) -> "Engine":
        """Return an engine for an example, which takes place on this branch."""
        imagined = copy(self)
        imagined.places = ExamplePlaces(branch)
        return imagined

    def tool(
        self,
        request: ToolRequest,
        session: Session,
        excused: Excused | None = None,
        *,
        can_ask: bool = True,
        rulings: Rulings | None = NO_RULINGS,
    ) -> tuple[ToolAnswer, list[Fired]]:
        """Return the answer, and every gate that fired. A call that is not blocked joins the session.

        Where the host can't ask, a question would let the call run, so it becomes a stop.
        With None for `rulings`, a call that needs some raises NeedsTheCritic.
        """
        if request.said:
            session.said = request.said[-MAX_TEXT:]
        acts = acts_of(request.tool, request.args, request.project, self.home) if request.tool != REPLY else []
        scene = self._scene(acts, session, request.said if request.said is not None else session.said)
        hits = {live: hit for live, hit in self._hits(scene, rulings).items() if _is_due(live, hit, session)}
        protected = [act for act in acts if self.protect and builtin.touches_ours(act, self.ours)]
        if not (hits or protected or request.tool == "message"):
            session.did(request.tool, request.args, request.project)
            return ToolAnswer(), []
        refused = bool(protected) and not can_ask  # whatever the owner has excused, so no exception is spent on it
        actions = self._actions(request, session, hits, None if refused else excused, can_ask=can_ask)
        fired = [Fired(live.name, actions[live], live.shadow, _is_a_question(live, hit)) for live, hit in hits.items()]
        objections = [
            Objection(actions[live], f"{hit.message} {hit.doubt}".strip(), live.name)
            for live, hit in hits.items()
            if not live.shadow
        ]
        if protected:
            fired.append(Fired(builtin.NAME, "block" if refused else "ask", False))
            objections.append(Objection("refuse" if refused else "ask", builtin.MESSAGE, builtin.NAME))
        may_run = not any(objection.action in ("block", "remind") for objection in objections)
        if request.tool == "message" and may_run and isinstance(text := request.args.get("text"), str):
            objections += self._hold_message(request, text, session, fired)
        asked_about = [hit.act for live, hit in hits.items() if actions[live] == "ask"] + protected
        call = shown_call(request.tool, request.args, asked_about[0]) if asked_about else ""
        answer = tool_answer(objections, call, can_ask=can_ask)
        blocking = [live for live in hits if actions[live] == "block" and not live.shadow]
        if blocking:
            branch = next(iter(scene.branches(hits[blocking[0]].act)), None)
            session.stopped = Stop(gate=blocking[0].name, tool=request.tool, args=shorten(request.args), branch=branch)
        if blocking or refused:
            fired = [one for one in fired if one.action != "remind"]  # it waits for a call that it can pause
        session.reminded.update(one.gate for one in fired if one.action == "remind")
        if answer.action != "block":
            session.did(request.tool, request.args, request.project)
        return answer, fired

    def _actions(
        self,
        request: ToolRequest,
        session: Session,
        hits: dict[LiveGate, Hit],
        excused: Excused | None,
        *,
        can_ask: bool,
    ) -> dict[LiveGate, str]:
        """Return each gate's own action, unless the owner has made an exception or only they can tell."""
        asking = "ask" if can_ask else "block"
        actions = {live: asking if _is_a_question(live, hit) else live.gate.action for live, hit in hits.items()}
        enforced = [live for live in hits if not live.shadow and actions[live] != "remind"]
        blocking = [live for live in enforced if actions[live] == "block"] or enforced
        if blocking and excused and excused({live.name for live in blocking}):
            # A reminder would stop the call after its exception was spent.
            return actions | {live: "excused" for live in hits if live in blocking or actions[live] == "remind"}
        agreed = session.agreed_to and is_same_call(
            session.agreed_to.tool, session.agreed_to.args, request.tool, request.args
        )
        for live in blocking:
            if agreed or (session.asked is None and live.reads_asked):
                actions[live] = asking
        if agreed:
            session.agreed_to = None
        return actions

    def _hold_message(self, request: ToolRequest, text: str, session: Session, fired: list[Fired]) -> list[Objection]:
        """A message sent by a tool never passes the reply hooks, so reply gates are applied here."""
        hits = {live: hit.clauses for live, hit in self._reply_hits(text, session, request.project).items()}
        # What a reply must contain, or how long it may be, says nothing about a mail to someone else.
        hits = {live: clauses for live, clauses in hits.items() if any(clause.text for clause in clauses)}
        hits = {
            live: clauses
            for live, clauses in hits.items()
            if live.gate.action == "revise" or _rewrite(text, clauses) != text
        }
        if not hits or session.held_messages >= MAX_REVISIONS:
            return []
        fired += [Fired(live.name, "block", live.shadow) for live in hits]
        stops = [Objection("hold", live.gate.message, live.name) for live in hits if not live.shadow]
        session.held_messages += bool(stops)
        return stops

    def reply(
        self, request: ReplyRequest, session: Session, excused: Excused | None = None
    ) -> tuple[ReplyAnswer, list[Fired]]:
        """Rewrites come first; what they can't mend is sent back, at most twice."""
        text = request.text
        answer = ReplyAnswer(text=text)
        fired = []
        hits = self._reply_hits(text, session, request.project)
        enforced = [live for live in hits if not live.shadow]
        if enforced and excused and excused({live.name for live in enforced}):
            session.replied(text)
            return answer, [Fired(live.name, "excused", False) for live in enforced]
        for live, hit in hits.items():
            if live.gate.action == "rewrite" and (better := _rewrite(text, hit.clauses)) != text and better.strip():
                fired.append(Fired(live.name, "rewrite", live.shadow))
                if not live.shadow:
                    text = better
                    reason = printable(f"{answer.reason} {live.gate.message}".strip())
                    answer = ReplyAnswer(action="rewrite", text=text, reason=reason, gate=answer.gate or live.name)
        if text != request.text:
            hits = self._reply_hits(text, session, request.project)
        revisions = [live for live in hits if live.gate.action == "revise"]
        spent = (request.attempt or 0) >= MAX_REVISIONS
        fired += [Fired(live.name, "allow" if spent else "revise", live.shadow) for live in revisions]
        if not spent and (enforced := [live for live in revisions if not live.shadow]):
            reason = printable(" ".join(hits[live].message for live in enforced))
            answer = ReplyAnswer(action="revise", text=text, reason=reason, gate=enforced[0].name)
        session.replied(text)
        return answer, fired

    def _scene(self, acts: list[Act], session: Session, said: str) -> Scene:
        return Scene(acts, session, self.places, self.ways, f"{session.reply}\n{said}" if session.reply else said)

    def _reply_hits(self, text: str, session: Session, project: str | None) -> dict[LiveGate, Hit]:
        """Nobody can be asked about a reply, so a gate that can't tell lets it go."""
        hits = self._hits(self._scene([Act(REPLY, text, project=project)], session, session.said), NO_RULINGS)
        return {live: hit for live, hit in hits.items() if not hit.doubt}

    def _hits(self, scene: Scene, rulings: Rulings | None) -> dict[LiveGate, Hit]:
        hits: dict[LiveGate, Hit] = {}
        questions: list[Question] = []
        for position, act in enumerate(scene.acts):
            scene.position = position
            for number in self._index.candidates(act, scene):
                live, matcher = self._when[number]
                earlier = hits.get(live)
                if earlier and not earlier.doubt and act.on != REPLY:
                    continue
                hit = self._hit(live, matcher, act, scene, rulings or NO_RULINGS, questions)
                if hit and earlier and not earlier.doubt:
                    earlier.clauses.extend(hit.clauses)
                elif hit and not (earlier and hit.doubt):
                    hits[live] = hit
        if questions and rulings is None:
            raise NeedsTheCritic(list(dict.fromkeys(questions)))
        return hits

    def _hit(
        self, live: LiveGate, matcher: Matcher, act: Act, scene: Scene, rulings: Rulings, questions: list[Question]
    ) -> Hit | None:
        """The key `critic` comes last, once all else says that the gate may be broken."""
        if act.unsure and not matcher.globs:
            return None
        scene.order_is_lost = False
        scene.result_was_hidden = False
        if not (matcher.holds(act, scene) or scene.order_is_lost) or not live.binds(act, matcher.clause, self.places):
            return None
        exemptions = [unless.clause for unless in self._unless[live] if unless.holds(act, scene)]
        if any(not clause.critic for clause in exemptions):
            return None
        message = f"{live.gate.message} {UNMASKED}" if scene.result_was_hidden else live.gate.message
        doubt = _ORDER_IS_LOST if scene.order_is_lost else ""
        if act.unsure and not matcher.clause.critic:
            doubt = _IN_A_SCRIPT
        for clause in (matcher.clause, *exemptions):
            if not clause.critic:
                continue
            question = Question(live.gate.message, clause.critic)
            ruling = rulings.get(question)
            if ruling is None:
                questions.append(question)
                doubt = _NO_RULING + _last_output(scene.session)
            elif ruling.holds != (clause is matcher.clause):
                return None
            else:
                message = f"{message} {ruling.fact}".strip()
        return Hit([matcher.clause], message, act, doubt)


def _is_due(live: LiveGate, hit: Hit, session: Session) -> bool:
    """A reminder comes once in a session, and is not worth a question."""
    return live.gate.action != "remind" or (session.whole and not hit.doubt and live.name not in session.reminded)


def _is_a_question(live: LiveGate, hit: Hit) -> bool:
    return live.gate.action == "ask" or bool(hit.doubt)


def _last_output(session: Session) -> str:
    """A call such as `shop checkout` names no amount, but what came just before it does."""
    return f" Just before: {as_code(session.outputs[-1].text, 120)}" if session.outputs else ""


def _rewrite(text: str, clauses: list[Clause]) -> str:
    """Code and URLs are never changed."""
    for clause in clauses:
        visible = prose(text) if clause.prose else without_code(text)
        parts = []
        position = 0
        for found in compiled(clause.text).finditer(visible):
            if HIDDEN not in found[0]:
                replacement = re.sub(r"\\(\d)", lambda g, f=found: f[int(g[1])] or "", clause.replace or "")  # type: ignore[misc]
                parts += [text[position : found.start()], replacement]
                position = found.end()
        text = "".join(parts) + text[position:]
    return text
