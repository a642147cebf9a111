"""Toy, an assistant with hooks like Claude Code's."""

from pathlib import Path

from reflection_guard.hosts import tools
from reflection_guard.hosts.conversation import Conversation, Entry
from reflection_guard.hosts.hooks.dialect import Dialect
from reflection_guard.hosts.hooks.installer import HookInstaller
from reflection_guard.hosts.host import Abilities, Host, Transcripts
from reflection_guard.records import Exchange


def _owners_words(prompt: str) -> str:
    return "" if prompt.startswith("TOY:") else prompt


def _read(entry: Entry, talk: Conversation) -> list[Exchange]:
    if entry["toy"] == "call":
        talk.tool(entry["name"], entry["args"])
        return []
    return talk.user(_owners_words(entry["text"]), entry["id"])


HOST = Host(
    name="toy",
    title="Toy",
    tools={"run": tools.shell},
    owners_words=_owners_words,
    abilities=Abilities(tested_with="1.0"),
    installer=HookInstaller("toy", "Toy", lambda: Path.home() / ".toy/hooks.json", Dialect.events),
    dialect=Dialect(),
    transcripts=Transcripts(lambda entry: "toy" in entry, _read),
)
