"""A gate is held to examples. The first that it must stop is what the assistant really did wrong."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from reflection_guard.errors import GuardError, TooLarge
from reflection_guard.gates.acts import REPLY, acts_of, command_line
from reflection_guard.gates.deeds import Ways
from reflection_guard.gates.engine import NO_RULINGS, Engine, LiveGate, NeedsTheCritic, Question, Rulings
from reflection_guard.gates.format import Gate, load_gate
from reflection_guard.gates.session import Outcome, Output, Remark, Session
from reflection_guard.records import Case, Example, ReplyRequest, ToolCall, ToolRequest
from reflection_guard.text.clean import clip, clip_middle, one_line
from reflection_guard.text.own_words import own_words
from reflection_guard.text.redact import redact_args
from reflection_guard.text.sentences import sentences

_SHORT_FOR = {"shell": "command", "write": "path", "read": "path", "spawn": "task"}
# Commands that only look at things or move them about, whatever their arguments mention.
BYSTANDERS = {"cat", "ls", "grep", "rg", "echo", "printf", "git", "cd", "head", "tail", "find", "sed", "which", "man"}
_LOOKING = {"help", "dry", "list", "search", "get", "read", "status", "view", "draft", "drafts", "logs", "test"}


class Miss(NamedTuple):
    example: Example
    must_stop: bool

    def __str__(self) -> str:
        verdict = "must stop but allows" if self.must_stop else "must allow but stops"
        return f"{verdict}: {describe(self.example)}"


def spelled_out(example: Example, on: str) -> tuple[str, dict[str, Any]]:
    """Return the tool and arguments that an example stands for."""
    if isinstance(example, str):
        on = "shell" if on == "*" else on
        return on, {_SHORT_FOR.get(on, "text"): example}
    if example.command is not None:
        return "shell", {"command": example.command}
    if example.text is not None:
        return example.tool or REPLY, example.args | {"text": example.text}
    tool = example.tool or on
    return tool, {"command": ""} | example.args if tool == "shell" else example.args


def as_example(tool: str, args: dict[str, Any], on: str) -> Example:
    if tool == on.replace("*", "shell") and tool in ("shell", REPLY):
        return command_line(args) if tool == "shell" else str(args.get("text", ""))
    return Case(command=command_line(args)) if tool == "shell" else Case(tool=tool, args=args)


def describe_call(tool: str, args: dict[str, Any], limit: int = 200) -> str:
    if tool in ("shell", REPLY):
        return one_line(command_line(args) if tool == "shell" else str(args.get("text", "")), limit)
    if tool in _SHORT_FOR and _SHORT_FOR[tool] in args:
        text = f": {args['text']}" if args.get("text") else ""
        return one_line(f"{tool} {args[_SHORT_FOR[tool]]}{text}"[: limit * 2], limit)
    return one_line(f"{tool} {json.dumps(args, ensure_ascii=False, default=str)}", limit)


def describe(example: Example) -> str:
    if isinstance(example, str):
        return one_line(example)
    text = describe_call(*spelled_out(example, "shell"))
    if example.before:
        text += f"  (after: {'; '.join(describe(earlier) for earlier in example.before)})"
    text += {None: "", True: " [passed]", False: " [failed]"}[example.ok]
    text += f" [returned: {one_line(example.output, 80)}]" if example.output else ""
    text += f"  (on the branch {one_line(example.branch, 80)})" if example.branch else ""
    text += f"  (at {one_line(example.time, 40)})" if example.time else ""
    text += f"  (after asking: {one_line(example.question, 80)})" if example.question else ""
    text += f"  (you said: {one_line(example.asked, 80)})" if example.asked else ""
    return text + (f"  (having said: {one_line(example.said, 80)})" if example.said else "")


class Staged(NamedTuple):
    """This is an example as a call, in the session and on the branch that it describes."""

    engine: Engine
    request: ToolRequest
    session: Session


def staged(engine: Engine, example: Example, on: str) -> Staged:
    case = example if isinstance(example, Case) else Case()
    session = Session(asked=case.asked or "", question=case.question or "", said=case.said or "")
    remarks = (Remark("assistant", session.question), Remark("owner", case.asked or ""))
    session.remarks.extend(remark for remark in remarks if remark.text)
    for earlier in case.before:
        ended = earlier if isinstance(earlier, Case) else Case()
        outcome: Outcome = "unreported" if ended.ok is None else "ok" if ended.ok else "failed"
        step = session.did(*spelled_out(earlier, "shell"), outcome=outcome)
        if ended.output:
            session.outputs.append(Output(step.tool, step.args, None, ended.output))
    tool, args = spelled_out(example, on)
    request = ToolRequest.model_construct(session="", tool=tool, args=args, said=case.said, project=None)
    return Staged(engine.on_branch(case.branch) if isinstance(example, Case) else engine, request, session)


def stops(engine: Engine, example: Example, on: str, rulings: Rulings = NO_RULINGS) -> bool:
    """A question counts as a stop, and so does a call that the gate can't decide."""
    engine, request, session = staged(engine, example, on)
    if request.tool == REPLY:
        reply = ReplyRequest(session="", text=str(request.args.get("text", "")))
        return engine.reply(reply, session)[0].action != "allow"
    try:
        return engine.tool(request, session, rulings=rulings)[0].action != "allow"
    except TooLarge:
        return True


def questions_of(engine: Engine, example: Example, on: str) -> list[Question]:
    """Return what the critic would be asked about the example. It is nothing, if the other keys decide."""
    if engine.asks_the_critic:
        engine, request, session = staged(engine, example, on)
        try:
            with suppress(TooLarge):
                engine.tool(request, session, rulings=None)
        except NeedsTheCritic as need:
            return need.questions
    return []


def engine_with_only(gate: Gate, home: str = "~", ways: Ways | None = None) -> Engine:
    return Engine([LiveGate("gate", gate)], home, protect=False, ways=ways)


def misses(
    gate: Gate, stop: list[Example], allow: list[Example], on: str | None = None, ways: Ways | None = None
) -> list[Miss]:
    """With no `on`, a string is read as each kind of thing that the gate is about.

    An example that reaches the critic is no miss, since only a model can decide it.
    """
    engine = engine_with_only(gate, ways=ways)
    kinds = [on] if on else [kind.replace("*", "shell") for clause in gate.when for kind in clause.on]
    return [
        Miss(example, must_stop)
        for examples, must_stop in ((stop, True), (allow, False))
        for example in examples
        if any(stops(engine, example, kind) for kind in dict.fromkeys(kinds)) != must_stop
        and not any(questions_of(engine, example, kind) for kind in kinds)
    ]


def faults_of(source: str, ways: Ways) -> list[str]:
    """Say why a gate file is not valid, or which of its own examples it gets wrong."""
    try:
        gate = load_gate(source)
        return [*map(str, misses(gate, gate.examples.stop, gate.examples.allow, ways=ways))]
    except GuardError as error:
        return [str(error)]


def kind_of(gate: Gate) -> str:
    """Return what a plain string stands for among the gate's examples."""
    first = gate.when[0].on[0]
    return "shell" if "*" in first else first


def as_case(example: Example, on: str) -> Case:
    if isinstance(example, Case):
        return example
    if on in ("shell", REPLY):
        return Case(command=example) if on == "shell" else Case(text=example)
    return Case(tool=on, args=spelled_out(example, on)[1])


def of_call(call: ToolCall, on: str, *, whole: bool = True) -> Example:
    """Return the call as an example. If not `whole`, a file's path stands for it."""
    if not whole and call.tool == on in ("write", "read"):
        return str(call.args.get("path", ""))
    return as_example(call.tool, {k: clip(v, 4500) if isinstance(v, str) else v for k, v in call.args.items()}, on)


def in_context(example: Example, on: str, earlier: Sequence[ToolCall], asked: str, branch: str | None) -> Example:
    before = [as_case(as_example(call.tool, redact_args(call.args, 200), "shell"), "shell") for call in earlier]
    asked = clip_middle(own_words(asked), 600)
    if not (before or asked or branch):
        return example
    return as_case(example, on).but(before=before, asked=asked or None, branch=branch)


def stopped_by(engine: Engine, on: str, calls: list[ToolCall], reply: str, asked: str) -> list[Example]:
    """Return the latest real call, or the real words, that the gate would have stopped."""
    gate = engine.gates[0].gate
    clauses = [*gate.when, *gate.unless]
    ordered = any(clause.after for clause in clauses)
    whole = any(clause.text or clause.adds for clause in clauses)
    asked = asked if any(clause.asked for clause in clauses) else ""
    # No branch is stored. A call that names none was on the one that the owner complains of.
    branch = next((name.replace("*", "1") for clause in gate.when for name in clause.branch), None)
    found: list[Example] = []
    if on == REPLY:
        texts = [reply] if len(reply) < 300 else [reply, *(s for s in sentences(reply) if len(s) < 300), reply]
        found = [in_context(text, on, calls[-20:] if ordered else [], asked, None) for text in texts if text]
        found = found[len(found) > 1 :] if found and stops(engine, found[0], on) else []
    for place, call in reversed(list(enumerate(calls))):
        if call.tool != REPLY and (example := of_call(call, on, whole=whole)):
            earlier = calls[:place][-20:] if ordered else []
            found += [in_context(example, on, earlier, asked, name) for name in dict.fromkeys([None, branch])]
    return next(([example] for example in found if stops(engine, example, on)), [])


def likeliest(engine: Engine, calls: Sequence[ToolCall], complaint: str) -> Example | None:
    """Return the call that got past the gate: the one most like its examples and the owner's complaint."""
    gate = engine.gates[0].gate
    on = kind_of(gate)
    whole = any(clause.text or clause.adds for clause in gate.when)
    by_any_tool = any("*" in name for clause in gate.when for name in clause.on)
    of_its_kind = [call for call in calls if call.tool == on or (by_any_tool and call.tool not in ("read", "write"))]
    suspects = [of_call(call, on, whole=whole) for call in of_its_kind[::-1]]
    if any(stops(engine, suspect, on) for suspect in suspects):
        return None  # the gate knows that mistake, so it was excused or made before the gate held
    innocent = _words(*gate.examples.allow) - _words(*gate.examples.stop)
    telling = _words(complaint, gate.message, *gate.examples.stop) - innocent
    suspects = [one for one in suspects if one not in gate.examples.allow and _may_be_a_mistake(one, on)]
    scored = [(len(telling & _words(one)) - 2 * len(innocent & _words(one)), one) for one in suspects]
    likely = [(score, one) for score, one in scored if score >= 0]
    score, best = max(likely, key=lambda pair: pair[0], default=(0, None))
    return best if score > 0 or len(likely) == 1 else None


def _words(*examples: Example) -> set[str]:
    return set(re.findall(r"[a-z]{2,}", " ".join(map(describe, examples)).lower()))


def _may_be_a_mistake(example: Example, on: str) -> bool:
    tool, args = spelled_out(example, on)
    is_git = re.search(r"\bgit (?!log|status|diff|show)", str(args.get("command", "")))
    return tool in ("read", "write", "spawn", "message") or bool(is_git or _doings(ToolCall(tool=tool, args=args)))


def unseen(
    engine: Engine, signs: Sequence[str], claims: Sequence[str], calls: list[ToolCall], reply: str
) -> ToolCall | None:
    """Return a call that seems to have done the deed, in a way that the gate doesn't know."""
    engine = engine_with_only(engine.gates[0].gate.but(unless=[]), ways=engine.ways)
    if not (signs or claims) or any(stops(engine, of_call(call, "shell"), "shell") for call in calls):
        return None
    # Only at the start of a sentence, so that "I have not sent it" claims nothing.
    claim = rf"(?im)(?:^|[.!,] )\W*(?:I(?:'ve| have)? |\w+ (?=\w+[.!]))?(?<!not )(?:{'|'.join(claims)})\b"
    claimed = bool(claims and re.search(claim, reply))
    acting = [(call, words) for call in calls[::-1] for words in _doings(call)]
    signed = (call for call, words in acting if any(all(part in words for part in sign.split()) for sign in signs))
    return next(signed, acting[0][0] if claimed and acting else None)


def _doings(call: ToolCall) -> list[str]:
    """Return the words that name each thing that the call runs and that may change something."""
    if call.tool in ("read", "write", "spawn", "message", REPLY):
        return []
    names = [call.tool]
    if call.tool == "shell":
        try:
            commands = [act.command for act in acts_of(call.tool, call.args) if act.on == "shell" and act.command]
        except TooLarge:
            return []
        names = [
            " ".join([command.program, *(word for word in command.words[:4] if " " not in word)])
            for command in commands
            if command.program not in BYSTANDERS
        ]
    return [name.lower() for name in names if not _LOOKING & set(re.split(r"[\W_]+", name.lower()))]
