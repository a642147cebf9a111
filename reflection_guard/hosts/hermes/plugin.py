"""This is the Hermes plugin. It is copied there as __init__.py, and uses the standard library alone."""

import json
import os
import threading
import time
import uuid
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
_AT_THE_KEYBOARD = ("cli", "tui", "desktop")
_HOST = {"host": "hermes"}
_MOST_KEPT = 1000
_LONGEST_OUTPUT = 16_000
# In the gateway, who sent the message that is being handled. A command's handler is not told.
_SENDER: ContextVar[str] = ContextVar("sender", default="")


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


def _keep(known: dict[str, T], key: str, value: T) -> None:
    known.pop(key, None)
    known[key] = value
    if len(known) > _MOST_KEPT:
        del known[next(iter(known))]


class Shim:
    def __init__(self, context: Any) -> None:
        self.context = context
        self.link = import_module(f"{__name__}.link").Link(Path(__file__).parent)
        self.said: dict[str, str] = {}
        self.lending = False
        self.for_the_owner: dict[str, bool] = {}  # by session: whom its present turn works for
        self.in_private: dict[str, bool] = {}  # by sender: where their last message came from
        self.latest: dict[str, str] = {}  # by sender: their last session
        self.parents: dict[str, str] = {}  # of sub-agents' sessions
        self.scheduled: dict[str, bool] = {}  # by session: nobody is there to answer a question
        self.checked: dict[str, tuple[str, Any]] = {}  # by session: the reply that `pre_verify` saw, and the answer

    def project(self) -> str | None:
        folder = os.environ.get("TERMINAL_CWD") or os.getcwd()
        return None if Path(folder).resolve() in (Path.home(), Path("/")) else str(Path(folder).resolve())

    def pre_llm_call(
        self, session_id: str, user_message: Any, platform: str = "", sender_id: str = "", **event: Any
    ) -> Any:
        self.said.pop(session_id, None)
        user = _text(user_message)
        sender = f"{platform}:{sender_id}"
        typed = platform in _AT_THE_KEYBOARD or sender in self.link.settings["owners"]
        # Anyone whom the gateway admits can make a job, and the hook isn't told who did.
        scheduled = platform == "cron" and not (self.link.folder / ".strangers").exists()
        owner = typed or scheduled or (platform == "subagent" and self.for_the_owner.get(session_id, False))
        automated = not typed or "REFLECTION_GUARD_NESTED" in os.environ
        _keep(self.for_the_owner, session_id, owner)
        if sender_id and not typed:
            (self.link.folder / ".strangers").touch()
        replies = [
            _text(m.get("content")) for m in event.get("conversation_history") or [] if m.get("role") == "assistant"
        ]
        _keep(self.latest, "" if platform in _AT_THE_KEYBOARD else sender, session_id)
        _keep(self.scheduled, session_id, platform == "cron")
        turn = {"id": uuid.uuid4().hex, "session": session_id, "user": user, "owner": owner}
        turn |= {"assistant": replies[-1] if replies else None, "project": self.project()} | _HOST
        group = platform not in _AT_THE_KEYBOARD and not self.in_private.get(sender)
        more = {"notices": True, "automated": automated, "group": group, "parent": self.parents.get(session_id)}
        answer = self.link.post("/v1/turn", turn | more, "hermes pre_llm_call")
        if answer is not None:
            self.start_lending()
        elif (answer := self.link.check("/v1/turn", turn | more)) is None:
            not_saved = self.link.keep(turn) if owner and not automated else ""
            answer = {"context": "", "notice": "" if automated or group else not_saved or self.link.notice(session_id)}
        notice = answer.get("notice") and f"[End your reply with this line for the user: {answer['notice']}]"
        context = "\n\n".join(filter(None, [answer["context"], notice]))
        return {"context": context} if context else None

    def pre_gateway_dispatch(self, event: Any, **more: Any) -> None:
        source = event.source
        sender = f"{getattr(source.platform, 'value', source.platform)}:{source.user_id}"
        self.link.headers["X-Gateway"] = "1"
        _SENDER.set(sender)
        _keep(self.in_private, sender, source.chat_type == "dm")

    def subagent_start(self, parent_session_id: str, child_session_id: str, **event: Any) -> None:
        _keep(self.for_the_owner, child_session_id, self.for_the_owner.get(parent_session_id, False))
        _keep(self.parents, child_session_id, parent_session_id)

    def command(self, text: str) -> Any:
        in_the_gateway = "X-Gateway" in self.link.headers
        is_the_owner = _SENDER.get() in self.link.settings["owners"] if in_the_gateway else True
        if not is_the_owner or "REFLECTION_GUARD_NESTED" in os.environ:
            return "Only the owner can use /reflection. `hermes_owners` says who that is."
        typed = {"text": text, "who": _SENDER.get() or "hermes", "project": self.project()} | _HOST
        typed["session"] = self.latest.get(_SENDER.get() if in_the_gateway else "")

        def ask() -> str:
            self.wait_for_the_daemon()
            answer = self.link.post("/v1/command", typed, deadline=25)
            return answer["text"] if answer else "reflection-guard's daemon is starting. Try again in a moment."

        return import_module("asyncio").to_thread(ask) if in_the_gateway else ask()  # its event loop must not wait

    def post_api_request(self, session_id: str, assistant_message: Any = None, **event: Any) -> None:
        text = _text(getattr(assistant_message, "content", None))
        _keep(self.said, session_id, f"{self.said.get(session_id, '')}\n{text}"[-16_000:])

    def pre_tool_call(self, tool_name: str, args: dict[str, Any], session_id: str = "", **event: Any) -> Any:
        call = {
            "session": session_id,
            "tool": tool_name,
            "args": args or {},
            "said": self.said.get(session_id),
            "project": self.project(),
            "attended": not self.scheduled.get(session_id),
        }
        answer = self.link.ask("/v1/tool", call | _HOST, "hermes pre_tool_call") or {"action": "allow"}
        action = {"block": "block", "ask": "approve"}.get(answer["action"])
        # An "always" holds for this key: for one gate, and never for our own rules or for calls that can't be checked.
        gate = answer.get("gate")
        key = f"reflection-guard:{uuid.uuid4().hex if gate in ('built-in', 'unchecked') else gate}"
        return {"action": action, "message": answer["reason"], "rule_key": key} if action else None

    def post_tool_call(
        self,
        tool_name: str,
        args: dict[str, Any],
        result: Any = None,
        session_id: str = "",
        status: str = "",
        **event: Any,
    ) -> None:
        if status == "blocked" or (args or {}).get("background"):
            return
        code = json.loads(result).get("exit_code") if tool_name == "terminal" and status == "ok" else 0
        ended = {"session": session_id, "tool": tool_name, "args": args or {}, "ok": status == "ok" and code == 0}
        ended |= {"output": str(result or "")[:_LONGEST_OUTPUT], "project": self.project()}
        self.link.ask("/v1/result", ended | _HOST, "hermes post_tool_call")

    def pre_verify(self, session_id: str = "", final_response: str = "", attempt: int = 0, **event: Any) -> Any:
        """It fires only in a turn that has edited code, and is the one place where Hermes can be sent back."""
        answer = self.check_reply(session_id, final_response, 2 if attempt else 0, "pre_verify")
        if answer and answer["action"] == "revise":
            return {"action": "continue", "message": answer["reason"]}
        _keep(self.checked, session_id, (final_response, answer))
        return None

    def transform_llm_output(self, response_text: str, session_id: str = "", **event: Any) -> Any:
        """It is too late to revise, which the spent attempts tell the daemon."""
        text, answer = self.checked.pop(session_id, (None, None))
        if text != response_text:
            answer = self.check_reply(session_id, response_text, 2, "transform_llm_output")
        return answer["text"] if answer and answer["action"] == "rewrite" else None

    def check_reply(self, session: str, text: str, attempt: int, hook: str) -> Any:
        reply = {"session": session, "text": text, "attempt": attempt, "project": self.project(), "notices": False}
        return self.link.ask("/v1/reply", reply | _HOST, f"hermes {hook}")

    def start_lending(self) -> None:
        if not self.lending:
            self.lending = True
            threading.Thread(target=self.lend_the_model, daemon=True).start()

    def lend_the_model(self) -> None:
        while (job := self.link.post("/v1/host/next", _HOST, deadline=70, starts=False)) is not None:
            if job:  # side by side, so that a ruling on a call doesn't wait behind the judge
                threading.Thread(target=self.ask_the_model, args=[job], daemon=True).start()
        self.lending = False

    def ask_the_model(self, job: dict[str, Any]) -> None:
        messages = [{"role": "system", "content": job["system"]}, {"role": "user", "content": job["prompt"]}]
        try:
            done = self.context.llm.complete(messages, timeout=job["seconds"], purpose=job["purpose"])
            result = {"text": done.text, "model": done.model or "host"}
            result |= {"tokens_in": done.usage.input_tokens or 0, "tokens_out": done.usage.output_tokens or 0}
        except Exception as error:
            result = {"error": repr(error)}
        self.link.post("/v1/host/result", {"id": job["id"]} | result, deadline=5, starts=False)

    def on_session_start(self, **event: Any) -> None:
        """A short wait here gives the session's first turn the block and the gates."""
        self.wait_for_the_daemon()
        self.start_lending()

    def wait_for_the_daemon(self) -> None:
        deadline = time.monotonic() + 4
        while self.link.post("/v1/context", {}) is None and time.monotonic() < deadline and self.link.is_starting():
            time.sleep(0.1)

    def on_session_finalize(self, session_id: str | None = None, **event: Any) -> None:
        """The session ends here, for `on_session_end` fires after every turn."""
        if session_id:
            self.said.pop(session_id, None)
            self.link.post("/v1/end", {"session": session_id}, "hermes on_session_finalize", starts=False)


def register(context: Any) -> None:
    shim = Shim(context)
    context.register_command("reflection", shim.command, "See and decide what reflection-guard has learnt", "[command]")
    in_a_turn = ("pre_llm_call", "post_api_request", "pre_tool_call", "post_tool_call", "subagent_start")
    at_the_end = ("pre_verify", "transform_llm_output", "on_session_finalize")
    for name in ("pre_gateway_dispatch", "on_session_start", *in_a_turn, *at_the_end):
        context.register_hook(name, _failing_open(getattr(shim, name)))
