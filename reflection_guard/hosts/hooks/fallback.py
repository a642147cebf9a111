"""The hook falls back on this when the daemon gave no answer. It is copied beside the hook."""

import gc
import json
import os
import re
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

_WAIT_AT_SESSION_START = 4  # seconds
_WAIT_FOR_A_COMMAND = 8


def without_the_daemon(host: str, query: str, body: bytes, turn: str, answer: bytes) -> None:
    gc.disable()  # this process is about to end, and collecting would slow its imports
    try:
        link = import_module("link").Link(Path(__file__).parent)
    except (OSError, ValueError):
        os._exit(1)  # the hook's command then runs lost.sh, which tells the owner
    hook = _parsed(body)
    if not import_module("senders").is_heeded(hook, link.settings["events"], link.settings["signs"]):
        return
    moment = link.settings["events"][hook["hook_event_name"]]
    route = f"/v1/{host}?{query}"
    if moment == "turn" and hook["prompt"].split()[:1] == ["/reflection"]:
        _wait(link, _WAIT_FOR_A_COMMAND)
        starting = {"decision": "block", "reason": "reflection-guard can't start. Run `reflection-guard doctor`."}
        _print(json.dumps(link.post(route, hook, deadline=2) or starting))
        return
    if moment != "end" and (moment != "start" or hook.get("source") == "compact"):
        sys.path += link.settings["path"]
        try:  # this process is short-lived already, so it is the checker
            _print(import_module("reflection_guard.standby.requests").answer(link.settings["workspace"], route, body))
        except Exception as error:
            link.is_gone = isinstance(error, ModuleNotFoundError)
            _print(_without_the_checker(link, hook, moment, body, turn if query.endswith("nested=") else ""))
    if not answer:
        link.start()  # last, so that the check doesn't share the processor with it
    if moment == "start":
        _wait(link, _WAIT_AT_SESSION_START)  # nobody is typing yet, and the first turn will be quick


def _parsed(body: bytes) -> Any:
    """Of a payload that is nested too deeply to parse, enough is read to know what it is."""
    try:
        return json.loads(body, strict=False)
    except (RecursionError, ValueError):
        found = re.findall(r'"(hook_event_name|session_id)"\s*:\s*"([^"]*)"', body.decode("utf-8", "replace"))
        return dict(reversed(found))


def _without_the_checker(link: Any, hook: dict[str, Any], moment: str, body: bytes, turn: str) -> str:
    """`turn` is empty in a run that an assistant started, which teaches nothing."""
    if moment == "tool" and (undecided := link.unchecked(hook.get("tool_name"), body)):
        return str(undecided)
    line = ""
    if moment == "turn" and turn and not hook.get("agent_id"):
        project = os.environ.get("CLAUDE_PROJECT_DIR") or hook.get("cwd")
        said = {"id": turn, "session": hook["session_id"], "project": project, "user": hook["prompt"]}
        line = link.keep(said | {"host": link.settings["host"]})
    if moment in ("turn", "tool"):
        line = line or link.notice(hook["session_id"])
    return json.dumps({"systemMessage": line}) if line else ""


def _wait(link: Any, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while link.post("/v1/context", {}) is None and time.monotonic() < deadline:
        time.sleep(0.1)


def _print(text: str) -> None:
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()
