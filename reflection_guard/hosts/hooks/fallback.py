"""What the hook does when the daemon gave no answer. It is copied beside the hook."""

import json
import os
import time
from importlib import import_module
from pathlib import Path

_WAIT_AT_SESSION_START = 4


def without_the_daemon(host: str, body: bytes, turn: str, answer: bytes) -> None:
    link, hook = import_module("link").Link(Path(__file__).parent), json.loads(body)
    event = hook.get("hook_event_name")
    if event == "UserPromptSubmit" and hook["prompt"].split()[:1] == ["/reflection"]:
        print(
            json.dumps({"decision": "block", "reason": "reflection-guard is starting. Try again in a moment."}),
            flush=True,
        )
    elif event == "UserPromptSubmit" and not hook.get("agent_id") and "REFLECTION_GUARD_NESTED" not in os.environ:
        project = os.environ.get("CLAUDE_PROJECT_DIR") or hook.get("cwd")
        turn_of = {"id": turn, "session": hook["session_id"], "project": project, "host": host}
        link.spool(turn_of | {"user": hook["prompt"]})
    elif event == "PreToolUse":
        link.unchecked(hook.get("tool_name"), answer.partition(b"\r\n\r\n")[2].decode() or "no answer from the daemon")
    if not answer:
        link.start()
    # A session has only just begun, so a short wait here gives its first turn the block and the gates.
    deadline = time.monotonic() + (_WAIT_AT_SESSION_START if event == "SessionStart" else 0)
    while time.monotonic() < deadline and link.post("/v1/context", {}) is None:
        time.sleep(0.1)
