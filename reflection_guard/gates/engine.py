"""Checks a tool call or a reply against the gates."""

import re
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from reflection_guard.gates import builtin
from reflection_guard.gates.acts import REPLY, Act, acts_of
from reflection_guard.gates.answers import UNMASKED, Objection, tool_answer
from reflection_guard.gates.clauses import Matcher
from reflection_guard.gates.deeds import Ways
from reflection_guard.gates.format import Clause, Gate, compiled
from reflection_guard.gates.places import ExamplePlaces, Places, file_of, folder_of
from reflection_guard.gates.prefilter import Index
from reflection_guard.gates.prose import HIDDEN, prose, without_code
from reflection_guard.gates.scene import Scene
from reflection_guard.gates.session import Session, is_same_call, shorten
from reflection_guard.records import ReplyAnswer, ReplyRequest, Stop, ToolAnswer, ToolRequest, in_scope

MAX_REVISIONS = 2
Excused = Callable[[set[str]], bool]  # whether the owner has excused all of these gates; it spends the exceptions
# These reach people or services, so they are the session's doing wherever the command is run.
_FAR_REACHING = frozenset(
    ("send-mail", "delete-mail", "archive-mail", "change-calendar", "add-event", "delete-event", "send-message")
)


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


class Hit(NamedTuple):
    clauses: list[Clause]
    message: str
    act: Act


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
        self.gates, self.home, self.protect = list(gates), home, protect
        self.places, self.ways = places or ExamplePlaces(), ways or Ways()
        self.ours = ours or builtin.Protected()
        self._when = [(live, Matcher(clause, home)) for live in self.gates for clause in live.gate.when]
        self._unless = {live: [Matcher(clause, home) for clause in live.gate.unless] for live in self.gates}
        clauses = [clause for live in self.gates for clause in (*live.gate.when, *live.gate.unless)]
        self.reads_said = any(clause.said for clause in clauses)
        reminds = any(live.gate.action == "remind" for live in self.gates)
        self.reads_asked = any(clause.asked for clause in clauses)
        self.reads_the_session = reminds or self.reads_asked or any(clause.after for clause in clauses)
        self._index = Index([matcher for _, matcher in self._when])

    def on_branch(self, branch: str | None) -> "Engine":
        """For an example."""
        imagined = copy(self)
        imagined.places = ExamplePlaces(branch)
        return imagined

    def tool(
        self, request: ToolRequest, session: Session, excused: Excused | None = None, *, can_ask: bool = True
    ) -> tuple[ToolAnswer, list[Fired]]:
        """The answer, and every gate that fired. A call that is not blocked joins the session.

        Where the host can't ask, a question would let the call run, so it becomes a stop.
        """
        if request.said:
            session.said = request.said[-16_000:]
        acts = acts_of(request.tool, request.args, request.project, self.home) if request.tool != REPLY else []
        scene = self._scene(acts, session, request.said if request.said is not None else session.said)
        hits = {live: hit for live, hit in self._hits(scene).items() if live.name not in session.reminded}
        hits = {live: hit for live, hit in hits.items() if session.whole or live.gate.action != "remind"}
        protected = self.protect and any(builtin.touches_ours(act, self.ours) for act in acts)
        refused = protected and not can_ask  # whatever the owner has excused, so no exception is spent on it
        actions = self._actions(request, session, list(hits), None if refused else excused, can_ask=can_ask)
        fired = [Fired(live.name, actions[live], live.shadow) for live in hits]
        objections = [Objection(actions[live], hit.message, live.name) for live, hit in hits.items() if not live.shadow]
        if protected:
            fired.append(Fired(builtin.NAME, "block" if refused else "ask", False))
            objections.append(Objection("refuse" if refused else "ask", builtin.MESSAGE, builtin.NAME))
        may_run = not any(objection.action in ("block", "remind") for objection in objections)
        if request.tool == "message" and may_run and isinstance(text := request.args.get("text"), str):
            objections += self._hold_message(request, text, session, fired)
        answer, blocking = (
            tool_answer(objections, can_ask=can_ask),
            [live for live in hits if actions[live] == "block" and not live.shadow],
        )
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
        self, request: ToolRequest, session: Session, hits: list[LiveGate], excused: Excused | None, *, can_ask: bool
    ) -> dict[LiveGate, str]:
        """Each gate's own action, unless the owner has made an exception or only they can tell."""
        actions: dict[LiveGate, str] = {live: live.gate.action for live in hits}
        if not can_ask:
            actions |= {live: "block" for live in hits if actions[live] == "ask"}
        enforced = [live for live in hits if not live.shadow and actions[live] != "remind"]
        blocking = [live for live in enforced if actions[live] == "block"] or enforced
        if blocking and excused and excused({live.name for live in blocking}):
            # A reminder would stop the call after its exception was spent.
            return actions | {live: "excused" for live in hits if live in blocking or actions[live] == "remind"}
        agreed = session.agreed_to and is_same_call(
            session.agreed_to.tool, session.agreed_to.args, request.tool, request.args
        )
        for live in blocking:
            if can_ask and (agreed or (session.asked is None and live.reads_asked)):
                actions[live] = "ask"
        session.agreed_to = None if agreed else session.agreed_to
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
        text, fired, answer = request.text, [], ReplyAnswer(text=request.text)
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
                    reason = f"{answer.reason} {live.gate.message}".strip()
                    answer = ReplyAnswer(action="rewrite", text=text, reason=reason, gate=answer.gate or live.name)
        if text != request.text:
            hits = self._reply_hits(text, session, request.project)
        revisions = [live for live in hits if live.gate.action == "revise"]
        spent = (request.attempt or 0) >= MAX_REVISIONS
        fired += [Fired(live.name, "allow" if spent else "revise", live.shadow) for live in revisions]
        if not spent and (enforced := [live for live in revisions if not live.shadow]):
            reason = " ".join(hits[live].message for live in enforced)
            answer = ReplyAnswer(action="revise", text=text, reason=reason, gate=enforced[0].name)
        session.replied(text)
        return answer, fired

    def _scene(self, acts: list[Act], session: Session, said: str) -> Scene:
        return Scene(acts, session, self.places, self.ways, f"{session.reply}\n{said}" if session.reply else said)

    def _reply_hits(self, text: str, session: Session, project: str | None) -> dict[LiveGate, Hit]:
        return self._hits(self._scene([Act(REPLY, text, project=project)], session, session.said))

    def _hits(self, scene: Scene) -> dict[LiveGate, Hit]:
        hits: dict[LiveGate, Hit] = {}
        for position, act in enumerate(scene.acts):
            scene.position = position
            for number in self._index.candidates(act, scene):
                live, matcher = self._when[number]
                scene.order_is_lost = scene.result_was_hidden = False
                if (
                    (live not in hits or act.on == REPLY)
                    and matcher.holds(act, scene)
                    and live.binds(act, matcher.clause, self.places)
                    and not any(excuse.holds(act, scene) for excuse in self._unless[live])
                    and not scene.order_is_lost
                ):
                    message = f"{live.gate.message} {UNMASKED}" if scene.result_was_hidden else live.gate.message
                    hits.setdefault(live, Hit([], message, act)).clauses.append(matcher.clause)
        return hits


def _rewrite(text: str, clauses: list[Clause]) -> str:
    """Code and URLs are never changed."""
    for clause in clauses:
        visible = prose(text) if clause.prose else without_code(text)
        parts, position = [], 0
        for found in compiled(clause.text).finditer(visible):
            if HIDDEN not in found[0]:
                replacement = re.sub(r"\\(\d)", lambda g, f=found: f[int(g[1])] or "", clause.replace or "")  # type: ignore[misc]
                parts += [text[position : found.start()], replacement]
                position = found.end()
        text = "".join(parts) + text[position:]
    return text
