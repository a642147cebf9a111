"""What the hook does when the daemon gave no answer. It is copied beside the hook."""

import gc
import json
import os
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

_WAIT_AT_SESSION_START, _WAIT_FOR_A_COMMAND = 4, 8  # seconds


def without_the_daemon(host: str, query: str, body: bytes, turn: str, answer: bytes) -> None:
    gc.disable()  # this process is about to end, and collecting would slow its imports
    link, hook = import_module("link").Link(Path(__file__).parent), json.loads(body, strict=False)
    if not import_module("senders").is_heeded(hook, link.settings["events"], link.settings["signs"]):
        return
    moment, route = link.settings["events"].get(hook.get("hook_event_name")), f"/v1/{host}?{query}"
    if moment == "turn" and hook["prompt"].split()[:1] == ["/reflection"]:
        _wait(link, _WAIT_FOR_A_COMMAND)
        starting = {"decision": "block", "reason": "reflection-guard can't start. Run `reflection-guard doctor`."}
        _print(json.dumps(link.post(route, hook, deadline=2) or starting))
        return
    if moment == "turn" and not hook.get("agent_id") and query.endswith("nested="):
        project = os.environ.get("CLAUDE_PROJECT_DIR") or hook.get("cwd")
        link.spool(
            {"id": turn, "session": hook["session_id"], "project": project, "host": host, "user": hook["prompt"]}
        )
    if moment != "end" and (moment != "start" or hook.get("source") == "compact"):
        _print(_check(link, route, body, hook, moment))
    if not answer:
        link.start()  # last, so that the check doesn't share the processor with it
    if moment == "start":
        _wait(link, _WAIT_AT_SESSION_START)  # nobody is typing yet, and the first turn will be quick


def _check(link: Any, route: str, body: bytes, hook: dict[str, Any], moment: str) -> str:
    """This process is short-lived already, so it is the checker."""
    sys.path += link.settings["path"]
    try:
        return str(import_module("reflection_guard.standby.requests").answer(link.settings["workspace"], route, body))
    except Exception as error:
        if moment != "tool":
            return ""
        is_ours = any(kind.__name__ == "GuardError" for kind in type(error).__mro__)
        line = link.cannot_check(hook.get("tool_name"), str(error) if is_ours else None)
        return json.dumps({"systemMessage": line}) if line else ""


def _wait(link: Any, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while link.post("/v1/context", {}) is None and time.monotonic() < deadline:
        time.sleep(0.1)


def _print(text: str) -> None:
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()
