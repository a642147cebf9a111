"""From the gates that fired on a tool call to what the assistant is told."""

from typing import NamedTuple

from reflection_guard.records import ToolAnswer

UNMASKED = (
    "The last run hid how it ended. Run it again with nothing after it that hides its exit status, such as "
    "`| tail` or `|| true`."
)


class Objection(NamedTuple):
    # block, ask or remind; hold, for a message that a reply gate sends back; refuse, for what no exception allows
    action: str
    message: str
    gate: str


def tool_answer(objections: list[Objection], *, can_ask: bool = True) -> ToolAnswer:
    """A stop comes before a reminder, and that before a question, which would let the call run."""
    for action in ("refuse", "block", "hold", "remind", "ask"):
        if found := [objection for objection in objections if objection.action == action]:
            reason = _without_asking(found) if action == "block" and not can_ask else _reason(found)
            return ToolAnswer(action="ask" if action == "ask" else "block", reason=reason, gate=found[0].gate)
    return ToolAnswer()


def _without_asking(found: list[Objection]) -> str:
    """It names every gate, since the call runs only when all are excused. A yes in the chat is not enough here."""
    messages, gates = " ".join(one.message for one in found), " and the gate ".join(one.gate for one in found)
    commands = " and ".join(f"`reflection-guard allow {one.gate}`" for one in found)
    return (
        f"{messages} (Stopped by the gate {gates}. Don't work around it with another tool or wording. "
        f"The owner can allow it by running {commands} in a terminal of their own.)"
    )


def _reason(found: list[Objection]) -> str:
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
    # The owner's one yes answers every gate that asks, so they must see them all.
    return " ".join(dict.fromkeys(objection.message for objection in found))
