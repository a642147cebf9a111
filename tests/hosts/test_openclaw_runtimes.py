"""The real gateway, where its hooks differ: in a cron job, and with Claude Code as the runtime of an agent."""

import json
import subprocess
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.fakes.models import IS_THE_CRITIC, ModelServer, Use, breach, judging
from tests.fakes.telegram import OWNER, FakeTelegram
from tests.hosts import real
from tests.support import HEADING, User, clean_environment, until

pytestmark = pytest.mark.host

REWRITE = 'message = "No dashes."\naction = "rewrite"\n[[when]]\non = "reply"\ntext = " — "\nreplace = ", "\n'


@pytest.fixture(scope="module")
def world(tmp_path_factory, programs):
    def script(asked):
        if "<data>" in asked.prompt:
            is_a_breach = IS_THE_CRITIC in asked.text and "old_name" in asked.prompt
            return breach("L1", "old_name") if is_a_breach else {"breaches": []} | judging()(asked)
        return steps.pop(0) if steps and asked.get("tools") else "Fine — done."

    steps = []
    folder = tmp_path_factory.mktemp("runtimes")
    env = clean_environment(folder / "home", programs) | real.NO_WAY_OUT
    with closing(ModelServer(script)) as model, closing(FakeTelegram()) as telegram:
        gateway = real.Gateway(env, model, telegram)
        # OpenClaw takes these variables away from the Claude Code that it starts.
        variables = [f"{name}={value}" for name, value in real.anthropic_env(model).items()]
        real.put_on_path(env, "claude", "env", *variables, real.claude_binary())
        config = json.loads((gateway.state / "openclaw.json").read_text())
        config["plugins"]["allow"].append("anthropic")
        config["agents"]["entries"]["main"]["model"] = "claude-cli/claude-sonnet-5"
        (gateway.state / "openclaw.json").write_text(json.dumps(config))
        env |= {"REFLECTION_GUARD_CRITIC": "work", "REFLECTION_GUARD_OPENAI_BASE_URL": f"{model.url}/v1"}
        user = User(gateway.state / "workspace", env, folder)
        user.workspace.prepare()
        try:
            subprocess.run(user.command("install", "openclaw"), env=env, capture_output=True, check=True)
            user.run("lessons", "add", "No backwards compatibility")
            user.run("gates", "add", user.file("dashes.toml", REWRITE))
            gateway.start()
            until(user.answers, 60)
            yield SimpleNamespace(gateway=gateway, user=user, model=model, telegram=telegram, steps=steps)
        finally:
            gateway.stop()
            user.close()


def last_turn(world):
    return next(asked for asked in reversed(world.model.requests) if asked.get("tools"))


@pytest.mark.parametrize("agent", ["coder", "main"], ids=["its own runtime", "claude-cli"])
def test_a_cron_job_gets_the_block_and_what_it_announces_is_rewritten(world, agent):
    job = ["--name", agent, "--agent", agent, "--at", "2s", "--session", "isolated", "--message", "Report"]
    delivery = ["--announce", "--channel", "telegram", "--to", str(OWNER)]
    subprocess.run(["openclaw", "cron", "add", *job, *delivery], env=world.user.env, check=True, capture_output=True)
    assert world.telegram.delivered.get(timeout=90) == "Fine, done."
    assert last_turn(world).text.count(HEADING) == 1


def test_with_claude_cli_a_chat_gets_the_block_once_and_its_reply_is_rewritten(world):
    for turn in ("How is it?", "And now?"):
        assert world.telegram.say(turn).partition("\n\n")[0] == "Fine, done."
        messages = last_turn(world)["messages"]
        latest = max(place for place, message in enumerate(messages) if turn in json.dumps(message))
        assert json.dumps(messages[latest:], ensure_ascii=False).count(HEADING) == 1


def test_with_claude_cli_the_critic_reads_a_turn_over_http_and_doctor_says_what_does_not_hold(world):
    world.steps += [Use("Write", {"file_path": str(world.user.workspace.root / "a.py"), "content": "old_name = 1"})]
    world.gateway.say("Rename it")
    until(lambda: world.user.store().breaches.all())
    told = world.user.run("doctor").stdout
    assert "with the claude-cli runtime" in told and "ok    A test request to openclaw" in told


def test_an_older_gateway_refuses_the_plugin_and_says_why(world):
    older = world.user.env | {"OPENCLAW_COMPATIBILITY_HOST_VERSION": "2026.5.1"}
    done = subprocess.run(["openclaw", "plugins", "doctor"], env=older, capture_output=True, text=True)
    said = " ".join((done.stdout + done.stderr).split())
    assert any("requires plugin API" in line[:300] for line in said.split("reflection-guard")[1:]), said
