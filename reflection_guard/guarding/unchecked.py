"""What the owner can do about a call that went through unchecked."""

_LIMITS = ("more than", "has over", "over the limit")


def cure_for(why: str) -> str:
    if any(words in why for words in _LIMITS):
        return "Ask the assistant to split a call of that size into smaller ones."
    if "`" in why or "Start it" in why:  # the shim has named the cure
        return ""
    if "answer" in why:
        return "That shim is from an earlier release. Run `reflection-guard install` for its host again."
    return "`reflection-guard doctor` looks for the cause."
