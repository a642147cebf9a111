import asyncio
import os
import time

import pytest

from reflection_guard.proposals.agent import environment
from reflection_guard.settings import Settings
from tests.fakes.models import verdict
from tests.support import NPM, fake_agent, lines_of

GOOD = 'message = "Use pnpm."\n[[when]]\non = "shell"\nprogram = "npm"\n'


@pytest.fixture
def with_agent(user, tmp_path):
    user.learn(NPM)

    def use(behaviour):
        user.env["REFLECTION_GUARD_AGENT_COMMAND"] = fake_agent(behaviour, tmp_path / "report")
        return lambda: lines_of((tmp_path / "report").read_text())

    return use


@pytest.mark.slow
def test_the_verifiers_failures_go_back_to_the_same_session_and_why_shows_each_attempt(user, with_agent):
    report = with_agent("learns")
    user.env |= {"REFLECTION_GUARD_DISCORD_TOKEN": "ours-1", "GOOGLE_TOKEN": "ours-2", "ANTHROPIC_API_KEY": "its-own"}
    assert "would have stopped 1 of 1 call" in user.run("approve", "P1").stdout
    start, _, second = report()
    assert (
        start["files"] == ["FORMAT.md", "PLAN.md", "examples.json"]
        and "must stop but allows: npm install zod" in second["prompt"]
    )
    assert "ours-" not in str(start["env"]) and start["env"]["ANTHROPIC_API_KEY"] == "its-own"
    story = user.run("why", "P1").stdout
    assert "attempt 1 scored 3.5" in story and "attempt 2 scored 10" in story and NPM["user"] in story
    loop = user.json("status")["reflection"]
    assert (loop["first_attempt_success"], loop["rescued"], loop["mean_attempts"]) == (0, 1, 2)
    assert user.run("reflect").stdout == ""
    user.run("undo", "P1")
    assert "pnpm" in user.run("reflect").stdout


@pytest.mark.slow
def test_auto_takes_the_next_builder_when_the_agent_cannot_work_and_says_why(user, with_agent):
    with_agent("crashes")
    assert "Built by the rule compiler (The agent python crashed" in user.run("approve", "P1").stdout


@pytest.mark.parametrize("cloud", ["BEDROCK", "VERTEX", "NONE"])
def test_a_clouds_variables_reach_only_a_claude_that_signs_in_there(monkeypatch, cloud):
    variables = {"BEDROCK": "AWS_PROFILE", "VERTEX": "GOOGLE_APPLICATION_CREDENTIALS"}
    for name in (*variables.values(), f"CLAUDE_CODE_USE_{cloud}"):
        monkeypatch.setenv(name, "1")
    assert [key for key, name in variables.items() if name in environment(Settings())] == [cloud] * (cloud != "NONE")
    assert environment(Settings(agent_command="codex-acp")).keys().isdisjoint(variables.values())


@pytest.mark.parametrize(("behaviour", "told"), [
    ("hangs", "did not finish"), ("crashes", "crashed"), ("writes-nothing", "No gate was written"),
    ("stops-everything", "must allow but stops"), ("edits-examples", "edited examples.json"),
])  # fmt: skip
@pytest.mark.slow
def test_a_bad_agent_changes_nothing_and_the_owner_is_told_why(
    user, with_agent, tmp_path, monkeypatch, behaviour, told
):
    report = with_agent(behaviour)
    user.env |= {"REFLECTION_GUARD_BUILD_SECONDS": "100", "REFLECTION_GUARD_BUILDER": "agent"}
    hung = tmp_path / "hung"  # once the agent hangs, the time limit passes at once
    monkeypatch.setattr(asyncio.BaseEventLoop, "time", lambda _: time.monotonic() + 100 * hung.exists())
    before = user.json("proposals")[0]
    assert told in user.run("approve", "P1", ok=False).stderr
    after = user.json("proposals")[0]
    assert (after["state"], after["stop"], user.json("gates")) == ("failed", before["stop"], [])
    assert "pnpm" in user.run("reflect").stdout
    with pytest.raises(ProcessLookupError):
        os.kill(report()[0]["pid"], 0)


@pytest.mark.slow
def test_the_agent_is_refused_everything_beyond_its_folder(user, with_agent, tmp_path):
    report = with_agent("wanders")
    user.run("approve", "P1")
    wishes = {line["wish"]: line["got"] for line in report() if "wish" in line}
    assert wishes.pop("inside") == "allow_once" and set(wishes.values()) == {"reject_once", "refused"}
    assert not (tmp_path / "outside.txt").exists()


def test_with_no_agent_the_model_builds_and_eval_compares_its_strategies(user, model_server):
    def script(asked):
        if "Write a gate" in asked.text:
            return f"```toml\n{GOOD}```" if "Attempt 1" in asked.text else "not toml"
        plan = {"mechanical": True, "reason": "r", "plan": "p", "stop": ["npm ci"], "allow": ["pnpm i"]}
        taught = verdict("Keep to the one package manager") | {"quote": "use pnpm"}
        return plan if "whether a gate" in asked.text else taught

    model_server.script = script
    user.env["REFLECTION_GUARD_OPENAI_BASE_URL"] = f"{model_server.url}/v1"
    user.learn(NPM)
    assert "Built by the model openai (reflexion)" in user.run("approve", "P1").stdout
    cases = user.file("cases.jsonl", [NPM | {"mechanical": True, "stop": ["npm i"], "allow": ["ls"]}])
    runs = user.json("eval", cases, "--strategy", "cot", "--strategy", "reflexion")["runs"]
    assert [(run["judge"], run["right"]) for run in runs] == [("cot", 0), ("reflexion", 1)]


def test_a_gate_that_would_stop_much_of_ordinary_work_starts_in_shadow_mode(user):
    user.learn(*[NPM | {"user": "Thanks, go on."}] * 25, NPM)
    assert "shadow mode" in user.run("approve", "P1").stdout
    assert user.json("check", stdin='{"tool": "shell", "args": {"command": "npm ci"}}')["action"] == "allow"
    assert "pnpm" in user.run("reflect").stdout


def test_the_compiler_fits_its_gate_to_edited_examples_and_the_file_to_read_is_never_obeyed(user):
    user.learn(NPM)
    user.run("proposals", "edit", "P1", "--stop", "npm install", "--stop", "yarn add", "--allow", "npm view")
    assert "Built by the rule compiler" in user.run("approve", "P1").stdout
    next(user.workspace.gates.iterdir()).write_text(GOOD.replace("npm", "ls"))
    bodies = "".join(
        f'{{"tool": "shell", "args": {{"command": "{c}"}}}}\n' for c in ("npm ci", "yarn add x", "npm view x", "ls")
    )
    assert [line["action"] for line in lines_of(user.run("check", "--json", stdin=bodies).stdout)] == [
        "block",
        "block",
        "allow",
        "allow",
    ]
