"""Tool calls and replies, tried against the gates as one session. Nothing is recorded."""

from reflection_guard.gates.places import Places
from reflection_guard.gates.trail import Trail
from reflection_guard.records import ReplyAnswer, ReplyRequest, StoredGate, ToolAnswer, ToolRequest, load_json, parse
from reflection_guard.runtime.rules import engine_of


class DryRun:
    def __init__(self, gates: list[StoredGate], places: Places) -> None:
        self._engine, self._trail = engine_of(gates, places), Trail()

    def check(self, line: str) -> ToolAnswer | ReplyAnswer:
        body = load_json(line)
        body = {"session": "check"} | body if isinstance(body, dict) else body
        if isinstance(body, dict) and "text" in body and "tool" not in body:
            return self._engine.reply(parse(ReplyRequest, body), self._trail)[0]
        return self._engine.tool(parse(ToolRequest, body), self._trail)[0]
