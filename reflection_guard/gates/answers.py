"""From the gates that fired on a tool call to what the assistant is told."""

from typing import NamedTuple

from reflection_guard.records import ToolAnswer

UNMASKED = (
    "The last run hid how it ended. Run it again with nothing after it that hides its exit status, such as "
    "`| tail` or `|| true`."
)


class Objection(NamedTuple):
    action: str  # block, ask or remind; or hold, for a message that a reply gate sends back
    message: str
    gate: str


def tool_answer(objections: list[Objection]) -> ToolAnswer:
    """A stop comes before a reminder, and that before a question, which would let the call run."""
    for action in ("block", "hold", "remind", "ask"):
        if found := [objection for objection in objections if objection.action == action]:
            return ToolAnswer(action="ask" if action == "ask" else "block", reason=_reason(found), gate=found[0].gate)
    return ToolAnswer()


def _reason(found: list[Objection]) -> str:
    action, message, gate = found[0]
    if action == "remind":
        lessons = " ".join(objection.message for objection in found)
        return f"{lessons} (A one-time reminder from the gate {gate}. Check your call against it, then make it again.)"
    if action == "block":
        return (
            f"{message} (Stopped by the gate {gate}. Don't work around it with another tool or wording. "
            f"The owner can allow it: `/reflection allow {gate}`.)"
        )
    return f"{message} Send the message again with that put right." if action == "hold" else message
