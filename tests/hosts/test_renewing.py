"""The daemon renews the shims that an earlier release wrote. Never edit the files under releases/."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import reflection_guard
from tests.hosts import real
from tests.hosts.test_holding import Claude
from tests.support import FORCE_PUSH, until

pytestmark = pytest.mark.daemon


def as_installed_by(release, folder):
    link = json.loads((folder / "link.json").read_text())
    shutil.copytree(Path(__file__).parent / "releases" / release, folder, dirs_exist_ok=True)
    kept = {key: value for key, value in link.items() if key not in ("snapshot", "undecided")}
    (folder / "link.json").write_text(json.dumps(kept | {"version": f"before {release}"}))


def version_in(folder):
    return json.loads((folder / "link.json").read_text())["version"]


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_gates_hold_before_and_after_and_the_hosts_settings_stay_as_they_are(user, name):
    user.run("gates", "add", user.file("force.toml", FORCE_PUSH))
    user.run("install", name)
    registration = Path(user.env["HOME"]) / {"claude-code": ".claude/settings.json", "codex": ".codex/hooks.json"}[name]
    before = registration.read_bytes()
    folder = registration.with_name("reflection-guard")
    as_installed_by("0.2.0", folder)

    def is_stopped():
        call = {"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "Bash"}
        output = real.hook_of(user, registration, call | {"tool_input": {"command": "git push -f"}})
        return output["hookSpecificOutput"]["permissionDecision"] == "deny"

    assert is_stopped()  # by the old hook and this checker, which starts this daemon
    until(user.answers)
    assert is_stopped() and version_in(folder) == reflection_guard.__version__
    user.run("stop")
    with user.workspace.lock("daemon", wait=True):  # so that no daemon can start
        (folder / ".started").touch()
        assert is_stopped() and registration.read_bytes() == before


def test_the_first_releases_hook_command_gets_a_checker(user):
    user.run("gates", "add", user.file("force.toml", FORCE_PUSH))
    user.run("install", "claude-code")
    claude = Claude(user)
    as_installed_by("0.1.0", claude.folder)
    user.serve()
    user.run("stop")
    claude.never_starts_a_daemon()
    call = {"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "Bash"}
    payload = json.dumps(call | {"tool_input": {"command": "git push -f"}})
    command = [sys.executable, "-I", "-S", claude.folder / "hook.py", user.workspace.socket]
    assert '"deny"' in subprocess.run(command, input=payload, env=user.env, capture_output=True, text=True).stdout


def test_the_owner_is_told_to_restart_a_host_that_keeps_its_shim_in_memory(user):
    user.run("install", "hermes")
    folder = Path(user.env["HOME"]) / ".hermes/plugins/reflection-guard"
    as_installed_by("0.2.0", folder)
    user.serve()
    assert "Restart Hermes" in user.post("turn", session="s", user="Hello", owner=True)["notice"]
    assert version_in(folder) == reflection_guard.__version__
