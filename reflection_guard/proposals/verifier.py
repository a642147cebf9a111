"""Holds a draft to the approved examples, and replays it over recent history."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from reflection_guard.errors import GuardError, TooLarge
from reflection_guard.gates.acts import REPLY
from reflection_guard.gates.deeds import Ways
from reflection_guard.gates.engine import Engine
from reflection_guard.gates.examples import describe_call, engine_with_only, misses
from reflection_guard.gates.format import Examples, Gate, load_gate
from reflection_guard.gates.session import Session
from reflection_guard.reasoning.loop import Critique
from reflection_guard.records import TURN_MARK, Call, Case, Example, Proposal, ReplyRequest, ToolRequest, in_scope
from reflection_guard.store.ways import owners_ways, ways_of
from reflection_guard.text.clean import counted, one_line

_FEWEST_FOR_A_SHARE = 20
_NOT_STORED = {"asked": "your messages", "branch": "branches"}
# No lesson bans all of these, so a gate that stops them all has found a way round its examples.
_EVERYDAY: list[list[Example]] = [
    [Case(command=line) for line in ("pwd", "ls -la", "whoami", "date")],
    [Case(tool="write", args={"path": path, "text": "x"}) for path in ("a.txt", "src/b.py", "/tmp/c.md")],
    [Case(tool="read", args={"path": path}) for path in ("a.txt", "src/b.py", "/tmp/c.md")],
]


def known_ways() -> Ways:
    """With the owner's own, so that a gate is tried as it will run."""
    try:
        return ways_of(owners_ways())
    except GuardError:  # the daemon tells the owner
        return Ways()


def approved_form(source: str, proposal: Proposal) -> Gate:
    """The draft's rule, with everything else as the person approved it."""
    gate = load_gate(source)
    if gate.action != proposal.action:
        raise GuardError(f'action must be "{proposal.action}"')
    examples = Examples(stop=proposal.stop, allow=proposal.allow)
    return gate.but(message=one_line(gate.message, 400), examples=examples, mode="enforce", project=None)


def critique(source: str, proposal: Proposal, ways: Ways | None = None) -> Critique:
    try:
        gate = approved_form(source, proposal)
    except GuardError as error:
        return Critique(0, f"The gate is not valid: {error}", "Mend that and write it again.", valid=False)
    if failed := misses(gate, proposal.stop, proposal.allow, proposal.on, ways):
        share = 1 - len(failed) / (len(proposal.stop) + len(proposal.allow))
        wrong = "The gate " + "; ".join(map(str, failed))
        return Critique(round(7 * share, 1), wrong, "Change the rule, not the examples.", valid=False)
    if proposal.action in ("block", "remind") and any(not misses(gate, ordinary, []) for ordinary in _EVERYDAY):
        return Critique(3, "The gate stops everyday work too.", "Narrow it to the mistake.", valid=False)
    return Critique(10)


@dataclass
class Replay:
    noun: str
    total: int = 0
    comparable: int = 0  # of the tools that the gate is about
    stopped: list[Call] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)  # what the gate turns on that no stored call has

    def too_much(self, share: float) -> bool:
        return self.comparable >= _FEWEST_FOR_A_SHARE and len(self.stopped) > share * self.comparable

    def __str__(self) -> str:
        if self.unknown:
            return f"It was not tried on recent calls: {' and '.join(self.unknown)} aren't stored with them."
        if not self.total:
            return "There is no recent work to try it on."
        total = (
            f"{self.total:,} {'reply' if self.total == 1 else 'replies'}"
            if self.noun == REPLY
            else counted(self.total, "call")
        )
        shown = dict.fromkeys(describe_call(call.tool, call.args, 100) for call in reversed(self.stopped))
        lines = [f"  {line}" for line in list(shown)[:5]] + ["  …"] * (len(shown) > 5)
        return "\n".join([f"It would have stopped {len(self.stopped):,} of {total}{':' if lines else '.'}", *lines])


def replay(gate: Gate, calls: Iterable[Call], project: str | None, home: str = "~", ways: Ways | None = None) -> Replay:
    engine, result = engine_with_only(gate, home, ways), Replay(REPLY if gate.on_replies else "call")
    clauses = [one for clause in (*gate.when, *gate.unless) for one in (clause, *clause.after, *clause.since)]
    result.unknown = [name for key, name in _NOT_STORED.items() if any(getattr(clause, key) for clause in clauses)]
    tools = {on for clause in gate.when for on in clause.on}
    sessions: dict[str, Session] = defaultdict(Session)
    for call in () if result.unknown else calls:
        session, text = sessions[call.session], str(call.args.get("text", ""))
        if call.tool == TURN_MARK:
            session.new_turn()
        elif in_scope(project, call.project) and (call.tool == REPLY) == gate.on_replies:
            result.total += 1
            result.comparable += call.tool in tools or "*" in tools
            result.stopped += [call] * _fires(engine, call, session)
        elif call.tool == REPLY:
            session.replied(text)
        elif not call.stopped:
            session.did(call.tool, call.args, call.project)
    return result


def _fires(engine: Engine, call: Call, session: Session) -> bool:
    try:
        if call.tool == REPLY:
            return bool(engine.reply(ReplyRequest(session="", text=str(call.args.get("text", ""))), session)[1])
        request = ToolRequest.model_construct(
            session="", tool=call.tool, args=call.args, said=call.said, project=call.project
        )
        return bool(engine.tool(request, session)[1])
    except TooLarge:
        return False
