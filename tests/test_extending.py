"""A new host is one folder and a new provider one file, each with one line in a registry."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import FORCE_PUSH, NPM, ROOT

TOYS = ROOT / "tests/fakes/toys"


def register(registry, name):
    registry.write_text(registry.read_text().replace("NAMES = (", f'NAMES = ("{name}", ', 1))


@pytest.mark.daemon
def test_a_toy_host_and_a_toy_provider_need_one_line_of_a_registry_each(user, tmp_path):
    package = shutil.copytree(ROOT / "reflection_guard", tmp_path / "copy/reflection_guard")
    for shipped in ("prompts", "plugin.json"):
        (package.parent / shipped).symlink_to(ROOT / shipped)
    (package / "hosts/toy").mkdir()
    shutil.copy(TOYS / "descriptor.py", package / "hosts/toy")
    shutil.copy(TOYS / "parrot.py", package / "llm/providers")
    register(package / "hosts/__init__.py", "toy")
    register(package / "llm/providers/__init__.py", "parrot")
    user.env["PYTHONPATH"] += f":{package.parent}"

    log = [
        {"toy": "call", "name": "run", "args": {"cmd": "npm install zod"}},
        {"toy": "user", "id": 1, "text": NPM["user"]},
        {"toy": "user", "id": 2, "text": "TOY: Never run sudo."},
    ]
    user.run("learn", user.file("toy.jsonl", log))
    assert [proposal["stop"][0] for proposal in user.json("proposals")] == ["npm install zod"]

    user.env["REFLECTION_GUARD_PARROT_SAYS"] = "Feed the parrot"
    assert "Judge: a parrot." in user.run("install", "toy").stdout
    assert "Toy: the hooks are in its settings" in user.run("doctor").stdout
    user.run("gates", "add", user.file("force.toml", FORCE_PUSH))
    user.serve()

    def hook(event, **fields):
        command = json.loads((Path(user.env["HOME"]) / ".toy/hooks.json").read_text())["hooks"][event][0]["hooks"][0]
        payload = json.dumps({"hook_event_name": event, "session_id": "s"} | fields)
        return subprocess.run(command["command"], shell=True, input=payload, capture_output=True, text=True).stdout

    assert '"deny"' in hook("PreToolUse", tool_name="run", tool_input={"cmd": "git push -f"})
    for command in ("toy '/reflection approve P1'", "echo > ~/.toy/reflection-guard/hook.py"):
        assert '"ask"' in hook("PreToolUse", tool_name="run", tool_input={"cmd": command})
    hook("UserPromptSubmit", prompt="Hello there")
    user.settle()
    assert "Feed the parrot" in hook("UserPromptSubmit", prompt="Hello again")
