"""Gemini CLI adds files, context and messages of its own to what the owner typed."""

import re

# A reply is sent back as a new prompt, with nothing but its words to tell it from the owner's.
SENT_BACK = "[reflection-guard sent this reply back]"

_ATTACHED = re.compile(r"--- Content from referenced (?:files|context) ---")
_INJECTED = re.compile(r"<(hook_context|session_context|background_output)>.*?(?:</\1>|\Z)", re.DOTALL)
_STEERING = re.compile(r"User steering update:\s*<user_input>(.*?)</user_input>", re.DOTALL)
_NOT_TYPED = (
    "[System: ",
    "System: Potential loop detected.",
    "System: Please continue.",
    "I ran the following shell command:",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
    "You are an AI agent that brings the power of Gemini",
    "A previously backgrounded execution has completed.",
    "Write a gate: a TOML",
)


def is_sent_back(prompt: str) -> bool:
    """Other hooks' reasons may come before ours, each on a line."""
    return f"\n{SENT_BACK}" in f"\n{_without_additions(prompt)}"


def owners_words(prompt: str) -> str:
    text = _without_additions(prompt)
    if steering := _STEERING.match(text):
        return steering[1].strip()
    return "" if text.startswith(_NOT_TYPED) or "<state_snapshot>" in text or is_sent_back(text) else text


def _without_additions(prompt: str) -> str:
    return _INJECTED.sub("", _ATTACHED.split(prompt, maxsplit=1)[0]).strip()
