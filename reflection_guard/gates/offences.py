"""Finds what the assistant really did wrong, which is the first example that a gate must stop."""

import re
from collections.abc import Sequence

from reflection_guard.errors import TooLarge
from reflection_guard.gates.acts import REPLY, acts_of
from reflection_guard.gates.engine import Engine
from reflection_guard.gates.examples import as_example, describe, engine_with_only, spelled_out, stops
from reflection_guard.gates.format import Gate
from reflection_guard.records import Case, Example, ToolCall
from reflection_guard.text.clean import clip, clip_middle
from reflection_guard.text.own_words import own_words
from reflection_guard.text.redact import redact_args
from reflection_guard.text.sentences import sentences

# Commands that only look at things or move them about, whatever their arguments mention.
BYSTANDERS = {"cat", "ls", "grep", "rg", "echo", "printf", "git", "cd", "head", "tail", "find", "sed", "which", "man"}
_LOOKING = {"help", "dry", "list", "search", "get", "read", "status", "view", "draft", "drafts", "logs", "test"}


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
