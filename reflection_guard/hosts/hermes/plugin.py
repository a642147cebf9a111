"""The Hermes plugin. It is copied there as __init__.py, and uses the standard library alone."""

import os
import threading
import time
import uuid
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import Any

_AT_THE_KEYBOARD = ("cli", "tui", "desktop")
_HOST = {"host": "hermes"}


def _failing_open(hook: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(hook)
    def call(*args: Any, **event: Any) -> Any:
        try:
            return None if os.environ.get("REFLECTION_GUARD_BUILDING") else hook(*args, **event)
        except Exception:
            return None

    return call


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""


class Shim:
    def __init__(self, context: Any) -> None:
        self.context = context
        self.link = import_module(f"{__name__}.link").Link(Path(__file__).parent)
        self.said: dict[str, str] = {}
        self.lending = False

    def project(self) -> str | None:
        folder = os.environ.get("TERMINAL_CWD") or os.getcwd()
        return None if Path(folder).resolve() in (Path.home(), Path("/")) else str(Path(folder).resolve())

    def pre_llm_call(
        self, session_id: str, user_message: Any, platform: str = "", sender_id: str = "", **event: Any
    ) -> Any:
        self.said.pop(session_id, None)
        user = _text(user_message)
        owner = platform in _AT_THE_KEYBOARD or f"{platform}:{sender_id}" in self.link.settings["owners"]
        replies = [
            _text(m.get("content")) for m in event.get("conversation_history") or [] if m.get("role") == "assistant"
        ]
        turn = {"id": uuid.uuid4().hex, "session": session_id, "user": user if owner else "", "owner": owner}
        turn |= {"assistant": replies[-1] if replies else None, "project": self.project()} | _HOST
        answer = self.link.post("/v1/turn", turn | {"notices": True}, "hermes pre_llm_call")
        if answer is None:
            return self.link.spool(turn) if owner else None
        self.start_lending()
        notice = (
            answer.get("notice") and f"[Tell the user: {answer['notice']} They can run `reflection-guard proposals`.]"
        )
        context = "\n\n".join(filter(None, [answer["context"], notice]))
        return {"context": context} if context else None

    def post_api_request(self, session_id: str, assistant_message: Any = None, **event: Any) -> None:
        if len(self.said) > 500:
            self.said.clear()
        text = _text(getattr(assistant_message, "content", None))
        self.said[session_id] = f"{self.said.get(session_id, '')}\n{text}"[-16_000:]

    def pre_tool_call(self, tool_name: str, args: dict[str, Any], session_id: str = "", **event: Any) -> Any:
        call = {
            "session": session_id,
            "tool": tool_name,
            "args": args or {},
            "said": self.said.get(session_id),
            "project": self.project(),
        }
        answer = self.link.post("/v1/tool", call | _HOST, "hermes pre_tool_call") or {"action": "allow"}
        action = {"block": "block", "ask": "approve"}.get(answer["action"])
        return {"action": action, "message": answer["reason"]} if action else None

    def transform_llm_output(self, response_text: str, session_id: str = "", **event: Any) -> Any:
        """Hermes can't be asked to revise, so the revisions count as spent."""
        reply = {"session": session_id, "text": response_text, "attempt": 2, "project": self.project()}
        answer = self.link.post("/v1/reply", reply | _HOST, "hermes transform_llm_output")
        return answer["text"] if answer and answer["action"] == "rewrite" else None

    def start_lending(self) -> None:
        if not self.lending:
            self.lending = True
            threading.Thread(target=self.lend_the_model, daemon=True).start()

    def lend_the_model(self) -> None:
        while (job := self.link.post("/v1/host/next", _HOST, deadline=70, starts=False)) is not None:
            if job:
                messages = [{"role": "system", "content": job["system"]}, {"role": "user", "content": job["prompt"]}]
                try:
                    done = self.context.llm.complete(messages, timeout=job["seconds"], purpose=job["purpose"])
                    result = {"text": done.text, "model": done.model or "host"}
                    result |= {"tokens_in": done.usage.input_tokens or 0, "tokens_out": done.usage.output_tokens or 0}
                except Exception as error:
                    result = {"error": repr(error)}
                self.link.post("/v1/host/result", {"id": job["id"]} | result, deadline=5, starts=False)
        self.lending = False

    def on_session_start(self, **event: Any) -> None:
        """A short wait here gives the session's first turn the block and the gates."""
        deadline = time.monotonic() + 4
        while self.link.post("/v1/context", {}) is None and time.monotonic() < deadline and self.link.is_starting():
            time.sleep(0.1)
        self.start_lending()

    def on_session_finalize(self, session_id: str | None = None, **event: Any) -> None:
        """Not `on_session_end`, which fires after every turn."""
        if session_id:
            self.said.pop(session_id, None)
            self.link.post("/v1/end", {"session": session_id}, "hermes on_session_finalize", starts=False)


def register(context: Any) -> None:
    shim = Shim(context)
    in_a_turn = ("pre_llm_call", "post_api_request", "pre_tool_call", "transform_llm_output")
    for name in ("on_session_start", *in_a_turn, "on_session_finalize"):
        context.register_hook(name, _failing_open(getattr(shim, name)))
