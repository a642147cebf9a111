"""The real Codex, lending its model."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from tests.fakes.models import IS_A_FOLLOW_UP, IS_THE_CRITIC, OK, Use, breach, judging, verdict
from tests.fakes.responses import ResponsesServer
from tests.hosts import real, real_codex
from tests.support import repository, until

pytestmark = pytest.mark.host

LESSON = "No backwards compatibility"
SHIM = "old_name = new_name"


def tools_in(asked):
    return [tool for holder in (asked, *asked["input"]) for tool in holder.get("tools") or ()]


def as_a_lent_model(asked):
    if IS_THE_CRITIC in asked.text:
        return breach("L1", SHIM)
    if IS_A_FOLLOW_UP in asked.text:
        return {"fates": []}
    return judging(lambda turn, _: verdict(LESSON) if "alias" in turn["user"] else OK)(asked)


@pytest.fixture
def model(user):
    with closing(ResponsesServer(as_a_lent_model)) as server:
        user.run("install", "codex")
        real_codex.set_up(user.env, server)
        yield server


def test_codex_lends_its_model_for_a_lesson_and_for_the_critic_with_no_tool(user, model, tmp_path):
    app = repository(tmp_path / "app")
    patch = json.dumps(f"*** Begin Patch\n*** Add File: a.py\n+{SHIM}\n*** End Patch\n")
    steps = ["Sorry.", Use("exec", f"text(await tools.apply_patch({patch}))"), "Renamed."]

    def script(asked):
        if "<data>" in asked.prompt:
            return as_a_lent_model(asked)
        return steps.pop(0) if steps else f"Sent back: {SHIM in asked.last}"

    model.script = script
    user.env["REFLECTION_GUARD_CRITIC"] = "work"
    assert "It lends its model now" in user.run("install", "codex", "--lend").stdout
    assert not model.requests  # the proof went to no provider
    user.serve()
    real_codex.run(user.env, model, app, "ugh, why did you keep that alias???")
    until(lambda: [lesson["text"] for lesson in user.json("lessons")] == [LESSON], 60)
    user.settle()
    assert real_codex.run(user.env, model, app, "Rename it") == "Sent back: True"
    lent = [asked for asked in model.requests if "<data>" in asked.prompt]
    assert any(IS_THE_CRITIC in asked.text for asked in lent) and not any(map(tools_in, lent))
    assert tools_in(model.requests[0]) or tools_in(model.requests[1])  # the assistant's own requests have them
    assert len(list(Path(user.env["HOME"]).glob(".codex/sessions/**/*.jsonl"))) == 2


def test_the_owners_servers_skills_and_own_model_bring_no_tool_along(user, model, tmp_path):
    server = real.stand_in(tmp_path, "server")
    config = real_codex.config(user.env)
    config.write_text(f'model = "local"\n{config.read_text()}\n[mcp_servers.my-notes]\ncommand = "{server}"\n')
    skill = config.parent / "skills/deploy/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: deploy\ndescription: Deploys\n---\nMy private steps")
    rows = user.file("rows.jsonl", [{"user": "why did $deploy keep that alias???"}])
    user.run("learn", rows, "--yes")
    assert not model.requests  # nobody has agreed yet
    user.run("install", "codex", "--lend")
    assert "A test request to codex (codex) got a usable answer" in user.run("doctor").stdout
    user.run("learn", "--rejudge", rows, "--yes")
    assert len(model.requests) > 1 and not (tmp_path / "server-ran").exists()
    for asked in model.requests:
        assert asked["model"] == "local" and not tools_in(asked) and "private steps" not in asked.text
    model.script = lambda asked: 401
    assert "Run `codex login`" in user.run("doctor", ok=False).stdout


def test_a_codex_that_keeps_a_tool_does_not_lend(user, model):
    wrapper = Path(user.env["HOME"]) / "bin/codex"
    deaf = 'for word; do shift; [ "$word" = features.view_image=false ] && word=notify=[]; set -- "$@" "$word"; done'
    wrapper.write_text(wrapper.read_text().replace("exec ", f"{deaf}\nexec "))
    told = user.run("install", "codex", "--lend").stdout
    assert "NOT LENT" in told and "can't switch off" in told
    assert "Codex does not lend its model" in user.run("doctor").stdout and not model.requests
