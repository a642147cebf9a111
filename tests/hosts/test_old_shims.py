"""The shims that a release installed keep working with this daemon. Never edit the files under releases/."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from reflection_guard.daemon import old_shims
from tests.support import FORCE_PUSH, HEADING, NPM, until


@pytest.mark.daemon
def test_the_claude_code_hook_of_the_first_release_drives_this_daemon(user, tmp_path):
    shim, workspace = shutil.copytree(Path(__file__).parent / "releases/0.1.0", tmp_path / "shim"), user.workspace
    start = [sys.executable, "-P", "-m", "reflection_guard", "--workspace", str(workspace.root), "serve"]
    link = {"socket": str(workspace.socket), "queue": str(workspace.queue), "start": start, "version": "0.1.0"}
    (shim / "link.json").write_text(json.dumps(link))

    def hook(event, **fields):
        payload = json.dumps({"hook_event_name": event, "session_id": "s", "cwd": str(tmp_path)} | fields)
        command = [sys.executable, "-I", "-S", shim / "hook.py", workspace.socket]
        return subprocess.run(command, input=payload, env=user.env, capture_output=True, text=True, check=True).stdout

    delve = 'message = "Never say delve."\n[[when]]\non = "reply"\ntext = "delve"\n'
    user.run("gates", "add", user.file("force.toml", FORCE_PUSH), user.file("delve.toml", delve))
    assert hook("UserPromptSubmit", prompt="Never use emoji.") == ""  # spooled, and the daemon is started
    until(user.answers)
    assert hook("PreToolUse", tool_name="Bash", tool_input={"command": "npm i zod"}) == ""
    assert '"deny"' in hook("PreToolUse", tool_name="Bash", tool_input={"command": "git push -f"})
    assert json.loads(hook("Stop", last_assistant_message="I delve."))["decision"] == "block"
    hook("UserPromptSubmit", prompt=NPM["user"])
    user.settle()
    context = json.loads(hook("UserPromptSubmit", prompt="Hello"))["hookSpecificOutput"]["additionalContext"]
    assert context.startswith(HEADING) and "pnpm" in context and "emoji" in context


@pytest.mark.parametrize(
    ("headers", "host"),
    [
        ({"Content-Type": "application/json"}, "openclaw"),
        ({"Accept-Encoding": "identity"}, "hermes"),
        ({"Content-Type": "application/json", "Accept-Encoding": "identity"}, ""),
    ],
)
def test_a_lender_that_names_no_host_is_known_by_its_headers(headers, host):
    assert old_shims.host_of_a_lender(headers) == host
