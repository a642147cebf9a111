"""The real Claude Code, lending its model."""

import json
from pathlib import Path

import pytest

from tests.fakes.models import OK, data_in, judging, verdict
from tests.hosts import real
from tests.support import HEADING, until

LESSON = "Keep tests off the network"


@pytest.fixture
def logged_in(user, model_server):
    real.put_on_path(user.env, "claude", real.claude_binary())
    user.env |= real.anthropic_env(model_server) | {"REFLECTION_GUARD_MODEL_RETRIES": "0"}
    script = judging(lambda turn, _: verdict(LESSON) if "live api" in turn["user"] else OK)
    model_server.script = lambda asked: "Done." if asked.get("tools") else script(asked)


def lent(model_server):
    return [asked for asked in model_server.requests if "<data>" in asked.prompt]


@pytest.mark.host
@pytest.mark.usefixtures("logged_in")
def test_an_implied_correction_becomes_a_lesson_through_claude_codes_own_model(user, model_server, tmp_path):
    hook = {"hooks": [{"type": "command", "command": f"echo >> {tmp_path}/hooks-fired"}]}
    (folder := Path(user.env["HOME"]) / ".claude").mkdir()
    (folder / "settings.json").write_text(json.dumps({"hooks": {"UserPromptSubmit": [hook]}}))
    (folder / "CLAUDE.md").write_text("My private notes")
    private = user.file("private.txt", "Not for the judge")
    assert "your own Claude plan" in user.run("install", "claude-code", "--lend").stdout
    model_server.script, judge = lambda asked: f"I left @{private} alone.", model_server.script
    user.serve()
    user.run("pause")
    first = real.claude(user.env, model_server, tmp_path, "Add a test")
    user.run("resume")
    model_server.script = judge
    real.claude(
        user.env, model_server, tmp_path, "why is this test hitting the live api???", "--resume", first["session_id"]
    )
    until(lambda: any(lesson["text"] == LESSON for lesson in user.json("lessons")))
    user.settle()
    real.claude(user.env, model_server, tmp_path, "Add another")
    last = next(asked for asked in reversed(model_server.requests) if asked.get("tools"))
    assert HEADING in last.text and LESSON in last.text

    until(lambda: "Add another" in lent(model_server)[-1].prompt)  # the session has ended
    assert str(private) in data_in(lent(model_server)[0].prompt)["turns"][0]["assistant"]
    for asked in lent(model_server):
        assert not asked["tools"] and "private notes" not in asked.text and "Not for the judge" not in asked.text
    assert (tmp_path / "hooks-fired").read_text() == "\n" * 3 and user.json("status")["turns"] == 2


@pytest.mark.host
@pytest.mark.usefixtures("logged_in")
def test_nothing_is_lent_unasked_and_doctor_names_a_spent_quota_and_a_missing_login(user, model_server, tmp_path):
    assert "It is not lent" in user.run("install", "claude-code").stdout
    rows = user.file("rows.jsonl", [{"user": "why is this test hitting the live api???"}])
    user.run("learn", rows, "--yes")
    assert not model_server.requests
    user.run("install", "claude-code", "--lend")
    assert "lends its model" in user.run("install", "claude-code").stdout
    model_server.script, judge = lambda asked: 429, model_server.script
    user.run("learn", "--rejudge", rows, "--yes")
    assert "quota is spent" in user.run("doctor", ok=False).stdout
    model_server.script = judge
    user.env["REFLECTION_GUARD_HOST_CALLS_PER_DAY"] = "1"
    assert LESSON in user.run("learn", "--rejudge", rows, "--yes").stdout
    assert "are spent" not in user.run("doctor").stdout
    del user.env["ANTHROPIC_API_KEY"]
    assert "not logged in" in user.run("doctor", ok=False).stdout


@pytest.mark.host
def test_the_reason_for_refusing_a_tool_call_is_learnt_live_and_once(user):
    refusal = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"
    result = {"type": "tool_result", "is_error": True, "content": refusal + "Don't use npm here, use pnpm."}
    use = {"type": "tool_use", "name": "Bash", "input": {"command": "npm i zod"}}
    entries = [
        {"type": kind, "uuid": kind, "sessionId": "s", "message": {"role": kind, "content": [part]}}
        for kind, part in (("assistant", use), ("user", result))
    ]
    hook = {"hook_event_name": "Stop", "session_id": "s", "transcript_path": str(user.file("t.jsonl", entries))}
    user.run("install", "claude-code")
    user.serve()
    for _ in range(2):
        real.claude_hook(user, hook)
    until(lambda: user.json("lessons"))
    user.run("learn", hook["transcript_path"])
    assert [lesson["count"] for lesson in user.json("lessons")] == [1]
