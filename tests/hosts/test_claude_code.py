import json
from pathlib import Path

import pytest

from tests.fakes.models import Use
from tests.hosts import real
from tests.support import DASHES, HEADING, NPM


@pytest.fixture
def settings(env):
    (folder := Path(env["HOME"]) / ".claude").mkdir()
    return folder / "settings.json"


def playing(model_server, *steps):
    steps = list(steps)
    model_server.script = lambda asked: steps.pop(0) if steps and asked.get("tools") else "Done."
    return model_server


def test_install_merges_can_be_run_twice_and_uninstall_removes_only_ours(user, settings):
    theirs = {"model": "opus", "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]}, "é": 1}
    settings.write_text(json.dumps(theirs), "utf-8-sig")
    user.run("install", "claude-code")
    once = settings.read_text()
    user.run("install", "claude-code")
    assert settings.read_text() == once and len(json.loads(once)["hooks"]["Stop"]) == 2
    assert "hooks are in its settings" in user.run("doctor").stdout
    user.run("uninstall", "claude-code")
    assert json.loads(settings.read_text()) == theirs
    assert not settings.with_name("reflection-guard").exists()


def test_install_leaves_broken_settings_alone(user, settings):
    settings.write_text('{"model": ')
    assert "not valid JSON" in user.run("install", "claude-code", ok=False).stderr
    assert settings.read_text() == '{"model": '


@pytest.mark.host
def test_a_correction_in_claude_code_starts_the_daemon_and_holds_in_that_project_only(user, model_server, tmp_path):
    user.run("install", "claude-code")
    (here := tmp_path / "héré").mkdir()
    (elsewhere := tmp_path / "elsewhere").mkdir()
    offence = f"{real.harmless_npm(tmp_path)} install zod"
    first = real.claude(
        user.env, playing(model_server, Use("Bash", {"command": offence}), "Installed."), here, "Add zod"
    )
    real.claude(user.env, model_server, here, "Don't use npm here, use pnpm.", "--resume", first["session_id"])
    user.settle()
    [proposal] = user.json("proposals")
    assert (proposal["project"], proposal["stop"][0]) == (str(here), offence)
    for folder, blocks in ((here, 1), (elsewhere, 0)):
        real.claude(user.env, model_server, folder, "Hello")
        assert model_server.requests[-1].text.count(HEADING) == blocks

    user.run("learn", Path(user.env["HOME"]) / ".claude/projects")
    assert [lesson["count"] for lesson in user.json("lessons")] == [1]


@pytest.mark.host
def test_ask_and_reply_gates_work_and_the_block_returns_after_a_compaction(user, model_server, tmp_path):
    user.run("install", "claude-code")
    user.learn(DASHES)
    ask = 'message = "Ask before touching."\naction = "ask"\n[[when]]\nprogram = "touch"\n'
    revise = 'message = "Never say delve."\n[[when]]\non = "reply"\ntext = "delve"\n'
    user.run("gates", "add", user.file("ask.toml", ask), user.file("delve.toml", revise))
    user.serve()
    steps = (Use("Bash", {"command": "touch asked"}), Use("Bash", {"command": "mkdir free"}), "I delve.", "I look.")
    result = real.claude(user.env, playing(model_server, *steps), tmp_path, "Go")
    assert not (tmp_path / "asked").exists() and (tmp_path / "free").exists()
    assert result["result"] == "I look." and "Never say delve." in model_server.requests[-1].text

    real.claude(user.env, model_server, tmp_path, "/compact", "--resume", result["session_id"])
    real.claude(user.env, model_server, tmp_path, "Go on", "--resume", result["session_id"])
    assert model_server.requests[-1].text.count(HEADING) == 2  # the compaction's, and this turn's


@pytest.mark.host
@pytest.mark.parametrize("signs_in_by", ["the environment", "env", "apiKeyHelper"])
def test_the_real_adapter_builds_a_gate_untouched_by_the_users_settings_and_teaches_nothing(
    user, model_server, settings, tmp_path, signs_in_by
):
    theirs = {
        "permissions": {"defaultMode": "bypassPermissions"},
        "hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": f"touch {tmp_path}/hooked"}]}]},
    }
    settings.write_text(json.dumps(theirs))
    user.run("install", "claude-code")
    user.learn(NPM)
    real.put_on_path(user.env, "claude-agent-acp", real.NODE, real.MODULES / ".bin/claude-agent-acp")
    user.env |= real.anthropic_env(model_server)
    gate = 'message = "Use pnpm."\n[[when]]\non = "shell"\nprogram = "npm"\n'
    playing(
        model_server,
        Use("Write", {"file_path": str(tmp_path / "outside"), "content": "x"}),
        Use("Write", {"file_path": "gate.toml", "content": gate}),
    )
    if signs_in_by != "the environment":
        sign_in = {"env": {name: user.env.pop(name) for name in ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY")}}
        if signs_in_by == "apiKeyHelper":
            sign_in["apiKeyHelper"] = f"echo {sign_in['env'].pop('ANTHROPIC_API_KEY')}"
        settings.write_text(json.dumps(theirs | sign_in))
    user.run("install", "claude-code", "--use-keys")
    assert "Built by the agent claude-agent-acp" in user.run("approve", "P1").stdout
    assert not (tmp_path / "outside").exists() and not (tmp_path / "hooked").exists()
    assert not {tool["name"] for tool in model_server.requests[-1]["tools"]} & {"Bash", "WebFetch", "Agent"}
    assert user.json("status")["turns"] == 1
