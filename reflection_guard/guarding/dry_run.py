"""Turns, tool calls, results and replies, tried against the gates as one session. Nothing is recorded."""

from reflection_guard.gates.engine import Engine
from reflection_guard.gates.session import Session as Trail
from reflection_guard.records import (
    ReplyAnswer,
    ReplyRequest,
    ResultRequest,
    ToolAnswer,
    ToolRequest,
    Turn,
    load_json,
    parse,
)


class DryRun:
    def __init__(self, engine: Engine, project: str) -> None:
        self._engine, self._trail, self._project = engine, Trail(), project

    def check(self, line: str) -> ToolAnswer | ReplyAnswer:
        """A turn and a result are only noted, and answered as allowed."""
        body = load_json(line)
        keys = body.keys() if isinstance(body, dict) else ()
        body = {"session": "check", "project": self._project} | body if isinstance(body, dict) else body
        if "user" in keys and "tool" not in keys:
            turn = parse(Turn, {"owner": True} | body)
            self._trail.replied(turn.assistant or self._trail.reply)
            self._trail.new_turn(turn.user if turn.owner else "")
        elif "ok" in keys:
            result = parse(ResultRequest, body)
            self._trail.ended(result.tool, result.args, ok=result.ok)
        elif "text" in keys and "tool" not in keys:
            return self._engine.reply(parse(ReplyRequest, body), self._trail)[0]
        else:
            return self._engine.tool(parse(ToolRequest, body), self._trail)[0]
        return ToolAnswer()
