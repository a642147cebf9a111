"""A lesson follows its owner from one coding assistant to the others. All three are the real programs."""

import pytest

from tests.fakes.gemini_api import GeminiServer
from tests.fakes.models import Use
from tests.fakes.responses import ResponsesServer
from tests.hosts import real, real_codex, real_gemini_cli
from tests.support import repository, until


@pytest.fixture
def talk(user, model_server, tmp_path):
    """Says something to a host, whose model tries these commands. Returns what the model was last sent."""
    app, responses, gemini = repository(tmp_path / "app"), ResponsesServer(), GeminiServer()
    real_gemini_cli.set_up(user.env, gemini)
    hosts = {
        "codex": (real_codex.run, responses, "exec_command", "cmd"),
        "gemini-cli": (real_gemini_cli.run, gemini, "run_shell_command", "command"),
        "claude-code": (real.claude, model_server, "Bash", "command"),
    }
    for name in hosts:
        user.run("install", name)
    real_codex.set_up(user.env, responses)
    user.serve()

    def say(host, prompt, *commands):
        run, model, tool, key = hosts[host]
        steps = [Use(tool, {key: command}) for command in commands]
        model.script = lambda asked: steps.pop(0) if steps and (host == "codex" or asked.get("tools")) else "Done."
        run(user.env, model, app, prompt)
        assert not steps
        return str(model.requests[-1])

    yield say
    responses.close()
    gemini.close()


@pytest.mark.host
def test_a_correction_made_in_each_host_stops_the_command_in_the_other_two(user, talk, tmp_path):
    taught = {"codex": "npm", "gemini-cli": "yarn", "claude-code": "bun"}
    programs = {host: real.stand_in(tmp_path, name) for host, name in taught.items()}
    for host, name in taught.items():
        talk(host, f"Don't use {name} here, use pnpm.")
        user.settle()
        [proposal] = until(lambda: [one for one in user.json("proposals") if one["state"] == "pending"])
        assert name in proposal["lesson"]
        user.run("approve", proposal["id"])
    pnpm = real.stand_in(tmp_path, "pnpm")
    for host in taught:
        (ran := tmp_path / "pnpm-ran").unlink(missing_ok=True)
        others = [f"{program} install zod" for other, program in programs.items() if other != host]
        sent = talk(host, "Add zod", *others, f"{pnpm} add zod")
        assert sent.count("Stopped by the gate") >= 2 and ran.exists()
    assert [file.name for file in tmp_path.glob("*-ran")] == ["pnpm-ran"]
