"""Checks a tool call or a reply against the gates."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from reflection_guard.gates import builtin
from reflection_guard.gates.acts import REPLY, Act, acts_of
from reflection_guard.gates.clauses import Matcher, Scene
from reflection_guard.gates.format import Clause, Gate, compiled
from reflection_guard.gates.places import Nowhere, Places
from reflection_guard.gates.prefilter import Index
from reflection_guard.gates.prose import HIDDEN, prose, without_code
from reflection_guard.gates.trail import Trail
from reflection_guard.records import ReplyAnswer, ReplyRequest, ToolAnswer, ToolRequest, in_scope

MAX_REVISIONS = 2


@dataclass(eq=False)
class LiveGate:
    name: str
    gate: Gate
    shadow: bool = False
    project: str | None = None
    except_in: Sequence[str] = ()

    def binds(self, project: str | None, places: Places) -> bool:
        if not (self.project or self.except_in):
            return True
        names = (project, places.same_folder(project))
        within = [any(in_scope(scope, name) for name in names) for scope in (self.project, *self.except_in)]
        return within[0] and not any(within[1:])


class Fired(NamedTuple):
    gate: str
    action: str
    shadow: bool


class Engine:
    def __init__(
        self, gates: Iterable[LiveGate] = (), home: str = "~", *, protect: bool = True, places: Places | None = None
    ) -> None:
        self.places = places or Nowhere()
        self.gates, self.home, self.protect = list(gates), home, protect
        self._when = [(live, Matcher(clause, home)) for live in self.gates for clause in live.gate.when]
        self._unless = {live: [Matcher(clause, home) for clause in live.gate.unless] for live in self.gates}
        self.reads_said = any(c.said for live in self.gates for c in (*live.gate.when, *live.gate.unless))
        self._index = Index([matcher for _, matcher in self._when])

    def tool(self, request: ToolRequest, trail: Trail) -> tuple[ToolAnswer, list[Fired]]:
        """The answer, and every gate that fired. A call that is not blocked joins the trail."""
        if request.said:
            trail.said = request.said[-16_000:]
        said = request.said if request.said is not None else trail.said
        acts = acts_of(request.tool, request.args, request.project, self.home) if request.tool != REPLY else []
        hits = self._hits(acts, trail, said, request.project)
        fired = [Fired(live.name, live.gate.action, live.shadow) for live in hits]
        stops = [(live.gate.action, live.gate.message, live.name) for live in hits if not live.shadow]
        if self.protect and any(map(builtin.touches_ours, acts)):
            fired.append(Fired(builtin.NAME, "ask", False))
            stops.append(("ask", builtin.MESSAGE, builtin.NAME))
        if request.tool == "message" and not stops and isinstance(text := request.args.get("text"), str):
            stops = self._hold_message(request, text, trail, fired)
        answer = ToolAnswer()
        if stops:
            action, reason, name = next((stop for stop in stops if stop[0] == "block"), stops[0])
            answer = ToolAnswer(action="ask" if action == "ask" else "block", reason=reason, gate=name)
        if answer.action != "block":
            trail.did(request.tool, request.args, request.project)
        return answer, fired

    def _hold_message(self, request: ToolRequest, text: str, trail: Trail, fired: list[Fired]) -> list[Any]:
        """A message sent by a tool never passes the reply hooks, so reply gates are applied here."""
        hits = self._hits([Act(REPLY, text)], trail, trail.said, request.project)
        # What a reply must contain, or how long it may be, says nothing about a mail to someone else.
        hits = {live: clauses for live, clauses in hits.items() if any(clause.text for clause in clauses)}
        hits = {
            live: clauses
            for live, clauses in hits.items()
            if live.gate.action == "revise" or _rewrite(text, clauses) != text
        }
        if not hits or trail.held_messages >= MAX_REVISIONS:
            return []
        fired += [Fired(live.name, "block", live.shadow) for live in hits]
        again = "{} Send the message again with that put right."
        stops = [("block", again.format(live.gate.message), live.name) for live in hits if not live.shadow]
        trail.held_messages += bool(stops)
        return stops

    def reply(self, request: ReplyRequest, trail: Trail) -> tuple[ReplyAnswer, list[Fired]]:
        """Rewrites come first; what they can't mend is sent back, at most twice."""
        text, fired, answer = request.text, [], ReplyAnswer(text=request.text)
        hits = self._hits([Act(REPLY, text)], trail, trail.said, request.project)
        for live, clauses in hits.items():
            if live.gate.action == "rewrite" and (better := _rewrite(text, clauses)) != text and better.strip():
                fired.append(Fired(live.name, "rewrite", live.shadow))
                if not live.shadow:
                    text = better
                    reason = f"{answer.reason} {live.gate.message}".strip()
                    answer = ReplyAnswer(action="rewrite", text=text, reason=reason, gate=answer.gate or live.name)
        if text != request.text:
            hits = self._hits([Act(REPLY, text)], trail, trail.said, request.project)
        revisions = [live for live in hits if live.gate.action == "revise"]
        spent = (request.attempt or 0) >= MAX_REVISIONS
        fired += [Fired(live.name, "allow" if spent else "revise", live.shadow) for live in revisions]
        if not spent and (enforced := [live for live in revisions if not live.shadow]):
            reason = " ".join(live.gate.message for live in enforced)
            answer = ReplyAnswer(action="revise", text=text, reason=reason, gate=enforced[0].name)
        trail.replied(text)
        return answer, fired

    def _hits(self, acts: list[Act], trail: Trail, said: str, project: str | None) -> dict[LiveGate, list[Clause]]:
        hits: dict[LiveGate, list[Clause]] = {}
        scene = Scene(acts, trail, f"{trail.reply}\n{said}" if trail.reply else said)
        for position, act in enumerate(acts):
            scene.position = position
            for number in self._index.candidates(act, scene):
                live, matcher = self._when[number]
                if (
                    (live not in hits or act.on == REPLY)
                    and live.binds(project, self.places)
                    and matcher.holds(act, scene)
                    and not any(excuse.holds(act, scene) for excuse in self._unless[live])
                ):
                    hits.setdefault(live, []).append(matcher.clause)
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
