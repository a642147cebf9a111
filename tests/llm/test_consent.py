"""A key or an agent that merely lies on the machine is not used until the owner says yes."""

import json
import os
import pty
import subprocess
from pathlib import Path

import pytest

from reflection_guard import Guard
from reflection_guard.records import Usage
from tests.fakes.gemini_api import GeminiServer
from tests.support import DASHES, NPM, fake_agent

KEYS = (
    "GEMINI_API_KEY GOOGLE_API_KEY OPENAI_API_KEY ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN OPENROUTER_API_KEY "
    "MISTRAL_API_KEY GROQ_API_KEY DEEPSEEK_API_KEY XAI_API_KEY AZURE_OPENAI_API_KEY"
).split()
NOTHING_LEAVES = "Nothing leaves this machine"


@pytest.fixture
def google(user, model_server):
    """Every common key is set, and every provider's address leads to a fake."""
    server = GeminiServer()
    user.env |= dict.fromkeys(KEYS, "dummy")
    user.env |= dict.fromkeys(("REFLECTION_GUARD_GEMINI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), server.url)
    user.env |= dict.fromkeys(("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"), model_server.url)
    user.env["REFLECTION_GUARD_MODEL_RETRIES"] = "0"
    yield server
    server.close()


@pytest.fixture
def agent_report(user, tmp_path):
    """An agent is on the PATH under the default name. The file exists once it has been started."""
    report = tmp_path / "report"
    program = tmp_path / "agents/claude-agent-acp"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\nexec {fake_agent('good', report)}\n")
    program.chmod(0o755)
    user.env["PATH"] += f":{program.parent}"
    return report


def in_a_terminal(user, typed, *arguments):
    keys, terminal = pty.openpty()
    os.write(keys, typed.encode())
    done = subprocess.run(
        user.command(*arguments), stdin=terminal, env=user.env, cwd=user.folder, capture_output=True, text=True
    )
    os.close(keys)
    os.close(terminal)
    return done.stdout + done.stderr


@pytest.mark.daemon
def test_with_every_key_set_and_no_yes_nothing_is_sent(user, google, model_server, agent_report, monkeypatch):
    said = user.run("install", "claude-code", "--yes").stdout
    assert NOTHING_LEAVES in said and "not used until you agree" in said and "--use-keys" in said
    user.env["REFLECTION_GUARD_CRITIC"] = "true"
    user.serve()
    for number in range(20):
        user.turn(f"Add page {number}", assistant="Done.")
        user.shell("npm install zod")
        user.post("reply", session="s", text="It works.")
    user.turn(NPM["user"], assistant=NPM["assistant"])
    user.settle()
    user.run("approve", "P1")
    user.run("adopt", user.file("CLAUDE.md", "- Never force push.\n- The API lives in src/.\n"), "--yes")
    assert "not used until you agree" in user.run("learn", user.file("a.jsonl", [DASHES]), "--yes").stderr
    user.run("eval", user.file("e.jsonl", [DASHES | {"label": "CORRECTION"}]))
    for name, value in user.env.items():
        monkeypatch.setenv(name, value)
    with Guard(user.folder / "other") as guard:
        guard.turn("s", DASHES["user"], owner=True, assistant=DASHES["assistant"])
        guard.wait()
    assert (google.chores, google.requests, model_server.requests, agent_report.exists()) == ([], [], [], False)


@pytest.mark.parametrize(
    ("variables", "flags"),
    [({}, ["--judge", "gemini"]), ({"JUDGE": "gemini"}, []), ({"GEMINI_API_KEY": "dummy"}, [])],
)
def test_our_own_setting_or_flag_is_a_yes(user, google, variables, flags):
    user.env |= {f"REFLECTION_GUARD_{name}": value for name, value in variables.items()}
    user.run("learn", user.file("a.jsonl", [DASHES]), *flags)
    assert google.chores


@pytest.mark.slow
@pytest.mark.parametrize("typed", ["y", "n"])
def test_a_terminal_asks_once_and_names_who_gets_what(user, google, typed):
    first = in_a_terminal(user, f"{typed}\n", "learn", user.file("a.jsonl", [{"user": "Thanks."}]))
    assert "GEMINI_API_KEY" in first and "may train on that text and have people read it" in first
    assert "Use it?" not in in_a_terminal(user, "y\n", "learn", user.file("b.jsonl", [{"user": "Go on."}]))
    assert bool(google.chores) == (typed == "y")


@pytest.mark.daemon
def test_an_answer_holds_at_once_in_a_running_daemon(user, google):
    user.serve()
    for flag, is_sent in (("--use-keys", True), ("--no-use-keys", False)):
        google.chores.clear()
        user.run("install", "claude-code", flag)
        user.turn(DASHES["user"], assistant=DASHES["assistant"])
        user.settle()
        assert bool(google.chores) == is_sent


@pytest.mark.slow
def test_an_agent_that_was_found_builds_after_a_yes(user, agent_report):
    assert NOTHING_LEAVES not in user.run("install", "claude-code", "--use-keys").stdout
    user.learn(NPM)
    assert user.json("approve", "P1")["builder"].startswith("the agent")


def test_install_names_a_key_that_was_agreed_to_and_that_only_a_host_may_have(user, google):
    user.run("install", "claude-code", "--use-keys")
    user.env = {name: value for name, value in user.env.items() if name not in KEYS}
    assert "sent to Google" in user.json("install", "claude-code")["judge"]
    assert NOTHING_LEAVES in user.json("install", "claude-code", "--no-use-keys")["judge"]


def test_install_names_discord(user):
    user.env["REFLECTION_GUARD_DISCORD_TOKEN"] = "dummy"
    said = user.json("install", "claude-code")["judge"]
    assert "Discord" in said and NOTHING_LEAVES not in said


def test_the_assistant_cannot_agree_for_the_owner(user):
    file = Path(user.env["HOME"]) / ".config/reflection-guard/consent.json"
    for command in ("reflection-guard install --use-keys", f"echo {{}} > {file}"):
        call = json.dumps({"session": "s", "tool": "shell", "args": {"command": command}})
        assert json.loads(user.run("check", "--json", stdin=call).stdout)["action"] == "ask"


@pytest.mark.parametrize("relied", [True, False])
def test_only_someone_who_relied_on_a_key_is_told_in_the_chat(store, monkeypatch, relied):
    monkeypatch.setenv("GOOGLE_API_KEY", "dummy")
    store.usage.add([Usage(time=store.now(), provider="gemini", model="m", purpose="judge")] * relied)
    told = []
    with Guard(store.workspace.root) as guard:
        for _ in range(2):
            guard.wait()
            guard.turn("s", "Hello", owner=True, notify=told.append)
    assert ['judge = "gemini"' in line and "have people read it" in line for line in told] == [True] * relied


@pytest.mark.slow
def test_the_local_judges_runtime_keeps_no_telemetry_to_send(user):
    user.run("learn", user.file("a.jsonl", [DASHES]), process=True)
    assert not list(Path(user.env["HOME"]).rglob("*onnxruntime*"))
