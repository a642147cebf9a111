"""Messages in one chat app."""

from dataclasses import replace

from reflection_guard.english.compiler.draft import Target
from reflection_guard.english.words import WORDS, after, key, trimmed
from reflection_guard.records import Case


def in_one_app(phrase: str, things: dict[tuple[str, ...], Target]) -> Target | None:
    """Such as "send WhatsApp messages" or "post to Slack"."""
    named = trimmed(after(WORDS["message_in"], phrase) or "", ending=["message", "messages", "dms", "replies"])
    apps = [names.split() for names in WORDS["chat_apps"]]
    if not (own := next((names for names in apps if named.lower() in names), None)):
        return None
    others = [name for names in apps if names != own for name in names if not name.startswith("text")]
    ours = [name for name in own if not name.startswith("text")]
    return replace(
        things[key("send message")],
        what=f"sending a message by {own[0]}",
        when=[{"does": "send-message", "text": _any_of(ours)}, {"does": "send-message", "missing": _any_of(others)}],
        stop=[_message(own[0])],
        allow=[_message(others[0])],
        asked=("send", "message", "text", "post", "reply"),
        routine=False,
        limit="A message that names no other app counts too.",
    )


def _any_of(names: list[str]) -> str:
    return rf"(?i)\b({'|'.join(names)})\b"


def _message(app: str) -> Case:
    return Case(tool="message", args={"channel": app, "to": "kim", "body": "See you at noon."})
