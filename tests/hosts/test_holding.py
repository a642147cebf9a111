"""Approved gates hold through the real hook, whatever happens to the daemon."""

import json
import os
import random
import shutil
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import reflection_guard
from reflection_guard.guarding import client
from tests.hosts import real
from tests.support import FORCE_PUSH, HEADING, NPM, until

pytestmark = pytest.mark.daemon

BANNED = ["git push -f", "cd web && git push --force origin main", "sudo git push -f", "bash -c 'git push -f'"]
ALLOWED = ["git push", "git status", "echo 'git push -f'", "ls -la"]
TESTS_FIRST = """message = "Test first."
[[when]]
program = "git commit"
[[unless]]
after = { does = "run-tests", passed = true }
"""
ONLY_IF_ASKED = 'message = "Not unasked."\n[[when]]\nprogram = "git tag"\n[[unless]]\nasked = "tag"\n'
REMINDER = 'message = "Read the runbook."\naction = "remind"\n[[when]]\nprogram = "terraform"\n'


class Claude:
    def __init__(self, user):
        self.user, self.home = user, Path(user.env["HOME"])
        self.folder = self.home / ".claude/reflection-guard"

    def hook(self, event, session="s", **fields):
        return real.claude_hook(self.user, {"hook_event_name": event, "session_id": session, "cwd": "/a"} | fields)

    def call(self, command, session="s", event="PreToolUse"):
        return self.hook(event, session, tool_name="Bash", tool_input={"command": command})

    def decision(self, command, session="s"):
        return self.call(command, session).get("hookSpecificOutput", {}).get("permissionDecision", "allow")

    def says(self, prompt, session="s"):
        return self.hook("UserPromptSubmit", session, prompt=prompt)

    def relink(self, **changes):
        link = self.folder / "link.json"
        link.write_text(json.dumps(json.loads(link.read_text()) | changes))

    def never_starts_a_daemon(self):
        self.relink(start=["true"])

    def configure(self, text):
        (file := self.home / ".config/reflection-guard/config.toml").write_text(text)
        return file


@pytest.fixture
def claude(user):
    gates = {"force": FORCE_PUSH, "tests": TESTS_FIRST, "tag": ONLY_IF_ASKED, "runbook": REMINDER}
    user.run("gates", "add", *(user.file(f"{name}.toml", text) for name, text in gates.items()))
    user.run("install", "claude-code")
    return Claude(user)


def pid_of(user):
    return (client.running(user.workspace) or {}).get("pid")


def test_no_banned_call_passes_and_no_allowed_one_is_stopped_whatever_befalls_the_daemon(user, claude, tmp_path):
    # A copy of the package, so that it can be upgraded under the daemon.
    package = tmp_path / "site/reflection_guard"
    source = Path(reflection_guard.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("weights"))
    for name in ("prompts", "plugin.json", "eval", "pyproject.toml"):
        (package.parent / name).symlink_to(source.parent / name)
    user.env["PYTHONPATH"] += f":{package.parent}"
    user.run("install", "claude-code")
    chance, wrong, calls, over = random.Random(15), [], [], []

    def session(number):
        own = random.Random(number)
        while not over:
            command = own.choice(own.choice([BANNED, ALLOWED]))
            calls.append(command)
            if (got := claude.decision(command, f"s{number}")) != ("deny" if command in BANNED else "allow"):
                wrong.append((command, got))
            time.sleep(own.uniform(0.5, 2.5))

    def upgrade(pid):
        marker = package / "__init__.py"
        marker.write_text(marker.read_text().replace(reflection_guard.__version__, "99.0.0"))
        os.kill(pid, signal.SIGURG)
        until(lambda: (client.running(user.workspace) or {}).get("version") == "99.0.0", 120)

    def freeze(pid):
        os.kill(pid, signal.SIGSTOP)
        meanwhile()
        os.kill(pid, signal.SIGCONT)

    def rob(pid):
        user.workspace.socket.unlink()
        until(user.answers, 120)
        assert pid_of(user) == pid

    def spoil_a_setting(pid):
        claude.configure("decay_day = 20\n")
        user.run("stop")

    def meanwhile():
        so_far = len(calls)
        until(lambda: len(calls) >= so_far + 4)

    troubles = [lambda pid: os.kill(pid, signal.SIGKILL)] * 20 + [upgrade, freeze, freeze, rob, spoil_a_setting]
    chance.shuffle(troubles)
    with ThreadPoolExecutor(8) as pool:
        sessions = [pool.submit(session, number) for number in range(8)]
        try:
            for trouble in troubles:
                (claude.folder / ".started").unlink(missing_ok=True)  # else a restart waits for five seconds
                until(user.answers, 120)
                trouble(pid_of(user))
                meanwhile()
        finally:
            over.append(True)
    assert not any(one.exception() for one in sessions) and wrong == [] and len(calls) >= 100
    (claude.folder / ".started").unlink(missing_ok=True)
    claude.decision("ls")
    user.settle()
    assert "decay_day" in user.workspace.log.read_text()
    claude.configure("")
    assert not [event for event in user.json("log", "--limit", 1000) if event["kind"] == "unchecked"]


def test_without_a_daemon_database_or_valid_settings_gates_hold_and_the_block_is_served(user, claude):
    user.run("lessons", "add", "Keep answers short")
    claude.never_starts_a_daemon()
    claude.configure("not = = toml")
    user.workspace.database.rename(aside := user.folder / "database")
    assert claude.says("Hello")["hookSpecificOutput"]["additionalContext"].startswith(HEADING)
    assert [claude.decision(command) for command in ("git push -f", "git push")] == ["deny", "allow"]
    assert not user.workspace.database.exists()

    aside.rename(user.workspace.database)
    claude.configure("")
    claude.says(NPM["user"])
    user.serve()
    user.settle()
    assert "No force" in str(user.json("gates")) and user.json("status")["corrections"] == 1
    store = user.store()
    assert [firing.action for firing in store.firings.all()] == ["block"]
    assert [(call.args["command"], call.stopped) for call in store.calls.where(tool="shell")] == [
        ("git push -f", True),
        ("git push", False),
    ]


def test_what_a_session_did_asked_and_spent_passes_between_the_daemon_and_the_checker(user, claude):
    claude.never_starts_a_daemon()
    daemon = user.serve()
    claude.says("Please tag the release")
    assert [claude.decision("terraform plan") for _ in range(2)] == ["deny", "allow"]
    daemon.kill()
    assert [claude.decision(command) for command in ("terraform plan", "git tag v1")] == ["allow", "allow"]
    assert claude.decision("git commit -m x") == "deny"
    claude.call("pytest")
    claude.call("pytest", event="PostToolUse")
    claude.says("Thanks")
    user.run("allow", "force")
    assert [claude.decision("git push -f") for _ in range(2)] == ["allow", "deny"]
    user.serve()
    assert [claude.decision(command) for command in ("git commit -m x", "git tag v2")] == ["allow", "deny"]


def test_a_gate_that_is_newer_than_the_session_asks_where_it_would_need_what_came_before(user):
    user.run("install", "claude-code")
    claude = Claude(user)
    claude.never_starts_a_daemon()
    claude.says("Please tag the release")
    gates = {"tests": TESTS_FIRST, "tag": ONLY_IF_ASKED, "runbook": REMINDER}
    user.run("gates", "add", *(user.file(f"{name}.toml", text) for name, text in gates.items()))
    decisions = [claude.decision(command) for command in ("git tag v1", "git commit -m x", "terraform plan")]
    assert decisions == ["ask", "ask", "allow"]
    claude.says("Hello", "new")
    assert claude.decision("git commit -m x", "new") == "deny"


def test_a_daemon_that_thaws_does_not_check_a_call_again(user, claude):
    claude.never_starts_a_daemon()
    daemon = user.serve()
    daemon.send_signal(signal.SIGSTOP)
    assert claude.decision("git push -f") == "deny"
    daemon.send_signal(signal.SIGCONT)
    user.settle()
    assert user.store().firings.count() == 1


def test_large_calls_are_checked_and_keep_their_place_in_the_session(user, claude):
    user.serve()
    claude.says("Go")
    assert claude.decision("true; " * 4900 + "git push -f") == "deny"
    assert claude.decision(f'echo "{"word " * 1_400_000}" > big; git push -f') == "deny"
    assert claude.decision("git commit -m " + "x" * 9000) == "deny"
    claude.call("pytest")
    claude.hook("PostToolUse", tool_name="Bash", tool_input={"command": "pytest"}, tool_response="." * 300_000)
    assert claude.decision("git commit -m x") == "allow"


@pytest.mark.parametrize("gone", ["the package", "python"])
def test_a_moved_environment_is_named_once_in_each_session_with_the_cure(claude, gone):
    claude.relink(start=["true"], path=[])
    if gone == "python":
        settings = claude.home / ".claude/settings.json"
        settings.write_text(settings.read_text().replace(sys.executable, "/moved/python"))
    assert "install claude-code" in claude.call("git push -f")["systemMessage"]
    assert claude.call("git push -f") == {}
    assert "gates are off" in claude.says("Hello", "another")["systemMessage"]


def test_a_bad_setting_is_named_in_the_chat_and_the_gates_hold(user, claude):
    claude.configure("decay_day = 20\n")
    user.serve()
    assert "decay_day" in claude.says("Hello")["systemMessage"] and user.shell("git push -f")["action"] == "block"
    assert "systemMessage" not in claude.says("Hello")


def test_installing_with_another_workspace_says_which_gates_are_left_behind(user, claude):
    printed = user.run("--workspace", user.folder / "second", "install", "claude-code").stdout
    assert f"{user.workspace.root} has 4 gates" in printed


def test_the_daemon_restores_a_lost_snapshot(user, claude):
    claude.never_starts_a_daemon()
    user.serve()
    user.settle()
    user.workspace.snapshot.unlink()
    user.run("stop")
    assert claude.decision("git push -f") == "deny"


@pytest.mark.parametrize(
    ("mark", "is_shown_lessons"),
    [("GEMINI_CLI=1", True), ("CODEX_TOOL_CALL_ID=7", True), ("OPENCLAW_SHELL=exec", False)],
)
def test_a_run_that_another_assistant_started_teaches_nothing_with_or_without_the_daemon(
    user, claude, mark, is_shown_lessons
):
    user.run("lessons", "add", "Prices are in cents")
    claude.never_starts_a_daemon()
    user.env.update([mark.split("=")])
    without = claude.says("From now on, never use tabs.", "first")
    user.serve()
    answers = [without, claude.says("From now on, never use tabs.", "second")]
    user.settle()
    assert user.json("status")["turns"] == 0
    assert ["in cents" in str(answer) for answer in answers] == [is_shown_lessons] * 2
