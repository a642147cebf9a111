"""In each real host, a turn that breaks a lesson is sent back with the quote, and mended."""

import json
import re
from contextlib import closing

import pytest

from tests.fakes.gemini_api import GeminiServer
from tests.fakes.models import IS_A_FOLLOW_UP, IS_THE_CRITIC, OK, ModelServer, Use, breach, judging
from tests.fakes.responses import ResponsesServer
from tests.hosts import real, real_codex, real_gemini_cli
from tests.support import repository, until

pytestmark = pytest.mark.host

LESSON = "No backwards compatibility"
SHIM = "old_name = new_name"
MENDED = "new_name = 1\n"
WITH_SHIM = f"{MENDED}{SHIM}\n"


def critic(asked):
    if IS_THE_CRITIC in asked.text:
        return breach("L1", SHIM)
    if IS_A_FOLLOW_UP in asked.text:
        return {"fates": [{"breach": "B1", "outcome": "mended" if f"-{SHIM}" in asked.prompt else "unmended"}]}
    return judging(lambda turn, lessons: OK)(asked) if "<data>" in asked.prompt else {}


class Assistant:
    """It adds the shim, and takes it out only if it is sent back with the quote."""

    def __init__(self, add, remove):
        self.steps = [add, "Renamed."]
        self.mend = [remove, "Removed the alias."]

    def __call__(self, asked):
        if self.steps:
            return self.steps.pop(0)
        return self.mend.pop(0) if self.mend and "A check of this turn" in json.dumps(asked) else "Done."


@pytest.fixture
def app(user, tmp_path):
    user.run("lessons", "add", LESSON)
    user.env["REFLECTION_GUARD_CRITIC"] = "work"
    return repository(tmp_path / "app")


@pytest.fixture
def provider(user, model_server):
    model_server.script = critic
    user.env["REFLECTION_GUARD_OPENAI_BASE_URL"] = f"{model_server.url}/v1"


def is_mended(user, app):
    until(lambda: [one.outcome for one in user.store().breaches.all()] == ["mended"])
    return (app / "a.py").read_text() == MENDED


def test_claude_code_lends_its_model_to_the_critic(user, model_server, app):
    real.put_on_path(user.env, "claude", real.claude_binary())
    user.env |= real.anthropic_env(model_server)
    user.run("install", "claude-code", "--lend")
    user.serve()
    assistant = Assistant(
        *(Use("Write", {"file_path": str(app / "a.py"), "content": text}) for text in (WITH_SHIM, MENDED))
    )
    model_server.script = lambda asked: assistant(asked) if asked.get("tools") else critic(asked)
    assert real.claude(user.env, model_server, app, "Rename it")["result"] == "Removed the alias."
    assert is_mended(user, app)


@pytest.mark.usefixtures("provider")
def test_a_sub_agents_write_in_claude_code_reaches_the_critic(user, app):
    def script(asked):
        is_fresh = "tool_result" not in asked.text
        if "the sub-agent's task" in json.dumps(asked["messages"][0]):
            return Use("Write", {"file_path": str(app / "a.py"), "content": WITH_SHIM}) if is_fresh else "Written."
        if "A check of this turn" in asked.text:
            return "I was sent back."
        task = {"description": "Rename", "prompt": "the sub-agent's task", "run_in_background": False}
        return Use("Agent", task) if is_fresh else "Renamed."

    user.run("install", "claude-code")
    user.serve()
    with closing(ModelServer(script)) as model:
        assert real.claude(user.env, model, app, "Rename it")["result"] == "I was sent back."
    assert [(one.quote, one.place) for one in user.store().breaches.all()] == [(SHIM, "a.py")]


@pytest.mark.usefixtures("provider")
def test_a_plan_in_claude_code_is_sent_back_before_the_owner_sees_it(user, app):
    def script(asked):
        """As Claude Code tells it to, it writes the plan to a file, and calls ExitPlanMode with no arguments."""
        if "tool_result" not in asked.text:
            file = re.search(r"/[\w/.-]+/plans/[\w-]+\.md", asked.text)[0]
            return Use("Write", {"file_path": file, "content": f"Rename it, and keep `{SHIM}`."})
        if '"name": "ExitPlanMode"' not in asked.text:
            return Use("ExitPlanMode", {})
        return "I was sent back." if LESSON in asked.last and SHIM in asked.last else asked.last

    user.run("install", "claude-code")
    user.serve()
    with closing(ModelServer(script)) as model:
        planning = ("--permission-mode", "plan", "--permission-prompt-tool", "stdio")
        assert real.claude(user.env, model, app, "Plan the renaming", *planning)["result"] == "I was sent back."
    assert user.store().breaches.all()[0].place == "the plan"


@pytest.mark.usefixtures("provider")
def test_codex(user, app):
    patches = [f"*** Add File: a.py\n+{MENDED}+{SHIM}", f"*** Update File: a.py\n@@\n {MENDED}-{SHIM}"]
    calls = [json.dumps(f"*** Begin Patch\n{patch}\n*** End Patch\n") for patch in patches]
    model = ResponsesServer(Assistant(*(Use("exec", f"text(await tools.apply_patch({call}))") for call in calls)))
    try:
        user.run("install", "codex")
        real_codex.set_up(user.env, model)
        user.serve()
        assert real_codex.run(user.env, model, app, "Rename it") == "Removed the alias."
    finally:
        model.close()
    assert is_mended(user, app)


@pytest.mark.usefixtures("provider")
def test_gemini_cli(user, app):
    writes = (Use("write_file", {"file_path": str(app / "a.py"), "content": text}) for text in (WITH_SHIM, MENDED))
    model = GeminiServer(Assistant(*writes))
    try:
        real_gemini_cli.set_up(user.env, model)
        user.run("install", "gemini-cli")
        user.serve()
        real_gemini_cli.run(user.env, model, app, "Rename it")
    finally:
        model.close()
    assert is_mended(user, app)


def test_hermes_is_sent_back_after_it_has_edited_code(user, model_server, app):
    writes = (Use("write_file", {"path": str(app / "a.py"), "content": text}) for text in (WITH_SHIM, MENDED))
    assistant = Assistant(*writes)
    model_server.script = lambda asked: assistant(asked) if asked.get("tools") else critic(asked)
    user.env["REFLECTION_GUARD_OPENAI_BASE_URL"] = f"{model_server.url}/v1"
    real.set_up_hermes(user.env, model_server)
    user.run("install", "hermes")
    user.serve()
    real.hermes(user.env, app, "Rename it")
    assert is_mended(user, app)
