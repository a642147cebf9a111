"""These functions word what the assistant, or the owner, is told when gates have fired on a tool call."""

import json
import re
from typing import Any, NamedTuple

from reflection_guard.gates.acts import Act, command_line
from reflection_guard.gates.shell.commands import Command
from reflection_guard.records import ToolAnswer
from reflection_guard.text.clean import clip, clip_middle, printable
from reflection_guard.text.redact import redact, redact_args, redact_ends

UNMASKED = (
    "The last run hid how it ended. Run it again with nothing after it that hides its exit status, such as "
    "`| tail` or `|| true`."
)
_LONGEST_CALL = 280  # OpenClaw shows 512 characters of a question
_LONGEST_VALUE = 160


class Objection(NamedTuple):
    # block, ask or remind; hold, for a message that a reply gate sends back; refuse, for what no exception allows
    action: str
    message: str
    gate: str


def tool_answer(objections: list[Objection], call: str = "", *, can_ask: bool = True) -> ToolAnswer:
    """A stop comes before a reminder, and that before a question, which would let the call run."""
    for action in ("refuse", "block", "hold", "remind", "ask"):
        found = [objection for objection in objections if objection.action == action]
        if found:
            reason = _without_asking(found) if action == "block" and not can_ask else _reason(found, call)
            asks = action == "ask"
            return ToolAnswer(action="ask" if asks else "block", reason=printable(reason), gate=found[0].gate)
    return ToolAnswer()


def _without_asking(found: list[Objection]) -> str:
    """It names every gate, since the call runs only when all are excused. A yes in the chat is not enough here."""
    messages = " ".join(one.message for one in found)
    gates = " and the gate ".join(one.gate for one in found)
    commands = " and ".join(f"`reflection-guard allow {one.gate}`" for one in found)
    return (
        f"{messages} (Stopped by the gate {gates}. Don't work around it with another tool or wording. "
        f"The owner can allow it by running {commands} in a terminal of their own.)"
    )


def _reason(found: list[Objection], call: str) -> str:
    action, message, gate = found[0]
    if action == "refuse":
        return f"{message} (Stopped, since they can't be asked here. Don't work around it: they can do it themselves.)"
    if action == "remind":
        lessons = " ".join(objection.message for objection in found)
        return f"{lessons} (A one-time reminder from the gate {gate}. Check your call against it, then make it again.)"
    if action == "block":
        return (
            f"{message} (Stopped by the gate {gate}. Don't work around it with another tool or wording. "
            f"The owner can allow it: `/reflection allow {gate}`.)"
        )
    if action == "hold":
        return f"{message} Send the message again with that put right."
    # The owner's one yes answers every gate that asks, so they must see them all. A host may cut the end off.
    messages = " ".join(dict.fromkeys(objection.message for objection in found))
    return f"{call}\n{messages}".strip()


def shown_call(tool: str, args: dict[str, Any], act: Act | None = None) -> str:
    """Return a call as a question shows it. A long shell line is shown from the command that is asked about."""
    if tool == "shell":
        line = command_line(args)
        if len(line) > _LONGEST_CALL and act and act.command:
            return _from_the_command(line, act.command)
        return as_code(line, _LONGEST_CALL)
    values = {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
        for name, value in redact_args(args, 1000).items()
        if value not in (None, "") and name != "old"
    }
    # A recipient or an amount is short, and must not be pushed out by a long text.
    parts = [f"{name}: {clip(values[name], _LONGEST_VALUE)}" for name in sorted(values, key=lambda n: len(values[n]))]
    return as_code(clip(f"{tool} {', '.join(parts)}", _LONGEST_CALL), _LONGEST_CALL)


def _from_the_command(line: str, command: Command) -> str:
    """One yes runs the whole line, so the owner is told if the program comes again in it."""
    head = command.simple.text.partition("<")[0].strip()  # the parser has taken any here-document out
    start = max(line.find(head), 0)
    shown = clip(redact(line[start : start + _LONGEST_CALL * 4]), _LONGEST_CALL - 40)
    times = len(re.findall(rf"(?<![\w.-]){re.escape(command.program)}\s", line))
    again = f" ({command.program} comes {times} times in the line)" if times > 1 else ""
    return as_code(f"… {shown}" if start else shown, _LONGEST_CALL) + again


def as_code(text: str, limit: int) -> str:
    """Return the text, redacted, as a code span that it can't break out of in a terminal or a chat."""
    line = " ⏎ ".join(printable(redact_ends(text, limit * 4)).strip().splitlines())
    line = clip_middle(" ".join(line.split()), limit).replace("\n", " ")
    return "`" + line.replace("`", "ˋ") + "`"
