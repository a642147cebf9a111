"""Notes all that happened in a session, in order. An exchange keeps only the last calls before each message."""

from dataclasses import dataclass, field
from typing import Any, Literal

from reflection_guard.hosts.conversation import Conversation, Entry, parts_of
from reflection_guard.records import Exchange
from reflection_guard.text.clean import storable
from reflection_guard.text.dates import parse_time
from reflection_guard.text.own_words import own_words


@dataclass(slots=True)
class Happening:
    kind: Literal["turn", "said", "call"]
    session: str
    time: float
    folder: str | None
    branch: str | None = None
    text: str | None = None  # of a turn: the owner's words, or None if a command or another agent began it
    tool: str = ""
    args: dict[str, Any] = field(default_factory=dict)
    ok: bool | None = None
    delegated: bool = False  # a sub-agent did it


@dataclass
class SessionLog(Conversation):
    seen: list[Happening] = field(default_factory=list)
    _entry: Entry = field(default_factory=dict)
    _time: float = 0.0
    _uses: list[str] = field(default_factory=list)  # the ids of the present entry's calls
    _calls: dict[str, Happening] = field(default_factory=dict)

    def sees(self, entry: Entry) -> Entry:
        """The entry for the host's reader, which would pass over a sub-agent's."""
        self._entry, message = entry, entry.get("message")
        self._time = parse_time(entry["timestamp"]) if entry.get("timestamp") else self._time
        content = message.get("content") if isinstance(message, dict) else None
        self._uses = [str(use.get("id")) for use in parts_of(content, "tool_use")]
        for result in parts_of(content, "tool_result"):
            if call := self._calls.pop(str(result.get("tool_use_id")), None):
                call.ok = not result.get("is_error")
        return entry | {"isSidechain": False}

    def _note(self, kind: Literal["turn", "said", "call"], **facts: Any) -> Happening:
        entry, time = self._entry, self._time or self.reading.default_time
        folder, branch = entry.get("cwd") or self.project, entry.get("gitBranch")
        happening = Happening(kind, self.session, time, folder if isinstance(folder, str) else None, **facts)
        happening.branch = branch if isinstance(branch, str) else None
        happening.delegated = bool(entry.get("isSidechain") or self.skip)
        if not self.copying_until and not (happening.delegated and kind != "call"):
            self.seen.append(happening)
        return happening

    def assistant(self, text: str) -> None:
        if text.strip():
            self._note("said", text=storable(text))

    def tool(self, name: object, args: Any) -> None:
        super().tool(name, args)
        call = self._note("call", tool=self.tools[-1].tool, args=self.tools[-1].args)
        if self._uses:
            self._calls[self._uses.pop(0)] = call

    def not_the_owner(self, what: str) -> None:
        if what != "tool results":
            self._note("turn")

    def user(self, text: str, key: object = None, time: object = None, known_by: str = "") -> list[Exchange]:
        self._note("turn", text=own_words(storable(text)) or None)
        return []
