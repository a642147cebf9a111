import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from reflection_guard.settings import Settings
from tests.fakes.models import verdict
from tests.hosts import real
from tests.support import DASHES, FORCE_PUSH, HEADING, NPM, ROOT, lines_of, until

SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf and blank lines": lambda text: ("\n" + text).replace("\n", "\r\n\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-be"),
    "windows": lambda text: text.encode("cp1252"),
}


@pytest.mark.slow
def test_the_weeks_demonstration_ends_with_a_stopped_command_and_the_block(env):
    path = f"{Path(sys.executable).parent}:{env['PATH']}"
    shown = subprocess.run(
        ["bash", ROOT / "examples/try.sh"], env=env | {"PATH": path}, capture_output=True, text=True, check=True
    ).stdout
    assert "\nblock (" in shown and shown.splitlines()[-3:-1] == [HEADING, "1. RULE_REPEATED (3x): No em dashes"]


def test_a_broken_line_is_named_the_others_are_learnt_and_learning_again_counts_once(user):
    lines = [
        json.dumps(DASHES),
        "{oops",
        json.dumps(DASHES),
        '{"assistant": "x"}',
        json.dumps(NPM | {"time": "3/4/2026"}),
    ]
    told = user.run("learn", user.file("a.jsonl", "\n".join(lines)), ok=False).stderr
    assert "line 2: not valid JSON" in told and "line 4: user" in told and "line 5: time" in told
    user.run("learn", user.file("copy.jsonl", "\n".join([lines[0], json.dumps(NPM), lines[2]])))
    assert [(lesson["count"], lesson["state"]) for lesson in user.json("lessons")] == [(2, "hot"), (1, "hot")]


def test_classify_stores_nothing(user):
    first, second = lines_of(user.run("classify", user.file("a.jsonl", [DASHES, {"user": "thanks"}]), "--json").stdout)
    assert (first["label"], first["lesson"], second["label"], second["lesson"]) == (
        "CORRECTION",
        "No em dashes",
        "OK",
        None,
    )
    assert not user.workspace.database.exists()


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
def test_files_read_the_same_however_they_were_saved(user, tmp_path, saved):
    rows = [
        DASHES | {"label": "correction", "category": "Rule repeated"},
        {"User": "thanks", "label": "Not_Correction"},
    ]
    (tmp_path / "a.jsonl").write_bytes(saved("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)))
    (tmp_path / "g.toml").write_bytes(saved('Mode = "Shadow"\n' + FORCE_PUSH.replace("force.", "forcé.")))
    (config := Path(user.env["HOME"]) / ".config/reflection-guard").mkdir(parents=True)
    (config / "config.toml").write_bytes(saved('Judge = "Cues"\n'))
    user.run("learn", "a.jsonl")
    [correction] = user.json("corrections")
    assert (correction["assistant"], correction["judge"]) == (DASHES["assistant"], "local")
    assert user.json("eval", "a.jsonl")["f1"] == 1
    user.run("gates", "add", "g.toml")
    assert [(gate["mode"], gate["message"]) for gate in user.json("gates")] == [("shadow", "No forcé.")]


def test_a_bad_setting_is_named_and_the_workspace_holds_none(user):
    (user.workspace.root / "config.toml").write_text("decay_days = -1")
    user.run("status")
    (config := Path(user.env["HOME"]) / ".config/reflection-guard").mkdir(parents=True)
    (config / "config.toml").write_text("decay_days = -1")
    assert "config.toml: decay_days" in user.run("status", ok=False).stderr
    user.env["REFLECTION_GUARD_DECAY_DAYS"] = "7"
    user.run("status")
    user.env["REFLECTION_GUARD_JUDGE"] = "oracle"
    assert "REFLECTION_GUARD_JUDGE" in json.loads(user.run("status", "--json", ok=False).stderr)["error"]


def test_a_gate_that_fails_its_own_examples_is_refused_and_check_keeps_one_trail(user):
    order = 'message = "m"\n[[when]]\nprogram = "git commit"\n[[unless]]\nafter = { program = "pytest" }\n'
    bad = user.file("bad.toml", FORCE_PUSH + '[examples]\nstop = ["git push"]')
    assert (
        "must stop but allows: git push"
        in user.run("gates", "add", bad, user.file("order.toml", order), ok=False).stderr
    )
    user.run("gates", "test")
    user.run("gates", "test", bad, ok=False)
    bodies = [
        {"session": "s", "tool": "shell", "args": {"command": c}} for c in ("git commit", "pytest", "git commit")
    ] + [{"text": "hi"}]
    answers = lines_of(user.run("check", "--json", stdin="\n".join(map(json.dumps, bodies))).stdout)
    assert [answer["action"] for answer in answers] == ["block", "allow", "allow", "allow"]
    assert user.json("gates")[0]["firings"] == 0


def test_eval_compares_judges_and_prompts_and_a_failed_call_is_an_error_not_ok(user, model_server):
    model_server.script = lambda asked: 400 if "thanks" in asked.last else verdict()
    user.env["REFLECTION_GUARD_OPENAI_BASE_URL"] = f"{model_server.url}/v1"
    file = user.file("e.jsonl", [DASHES | {"label": "CORRECTION"}, {"user": "thanks", "label": "OK"}])
    prompts = ["--prompt", user.file("one.md", "First"), "--prompt", user.file("two.md", "Second")]
    runs = user.json("eval", file, "--judge", "openai", "--judge", "local", *prompts, ok=False)["runs"]
    assert [(run["errors"], run["confusion"]["OK"]["OK"], run["tokens"]) for run in runs] == [
        (1, 0, 110),
        (1, 0, 110),
        (0, 1, 0),
    ]
    assert "below --min-f1" in user.run("eval", "--judge", "local", "--min-f1", "0.999", ok=False).stderr


@pytest.mark.parametrize("command", ["reflect", "status", "--help"])
def test_the_quick_commands_import_no_heavy_library(user, command):
    user.env["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = {line.rpartition("|")[2].strip() for line in user.run(command).stderr.splitlines()}
    assert "typer" in imported and not imported & {
        "google.genai",
        "discord",
        "acp",
        "onnxruntime",
        "numpy",
        "aiohttp",
        "httpx",
    }


def test_the_docs_list_every_setting():
    page = (ROOT / "docs/reference/settings.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name}`" not in page] == []


@pytest.mark.daemon
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_works_installed_outside_the_checkout(user, tmp_path, source):
    """With no network, so its dependencies are borrowed from the tests' environment, but not the checkout."""
    copy, venv, uv = tmp_path / "source", tmp_path / "venv", Path(sys.executable).with_name("uv")
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "tests"))

    def run(*command, **options):
        done = subprocess.run(command, env=user.env, capture_output=True, text=True, **{"cwd": copy} | options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(uv, "venv", "--offline", "--python", sys.executable, venv)
    libraries = next(path for path in sys.path if path.endswith("site-packages"))
    (next(venv.glob("lib/*/site-packages")) / "borrowed.pth").write_text(libraries)
    if source == "wheel":
        run(sys.executable, "-m", "hatchling", "build", "-t", "wheel")
        target = next(copy.glob("dist/*.whl"))
    else:
        run("git", "config", "--global", "core.compression", "0")
        run("sh", "-c", "git init -q . && git add . && git -c user.name=t -c user.email=t@example.com commit -qm all")
        target = f"git+file://{copy}"
    run(uv, "pip", "install", "--python", venv, "--no-index", "--no-deps", "--no-build-isolation", target)
    shutil.rmtree(copy)
    command = [venv / "bin/reflection-guard", "--workspace", user.workspace.root]
    assert str(venv) in run(venv / "bin/python", "-c", "import reflection_guard as r; print(r.__file__)", cwd=tmp_path)
    assert "pnpm" in run(*command, "learn", user.file("a.jsonl", [NPM]), cwd=tmp_path)
    assert "precision" in run(*command, "eval", cwd=tmp_path)
    run(*command, "install", "openclaw", cwd=tmp_path)
    assert "index.js" in os.listdir(Path(user.env["HOME"]) / ".openclaw/extensions/reflection-guard")

    run(*command, "gates", "add", user.file("force.toml", FORCE_PUSH), cwd=tmp_path)
    run(*command, "install", "claude-code", cwd=tmp_path)
    call = {"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "Bash"}
    for _ in ("the checker", "the daemon"):
        assert "No force." in str(real.claude_hook(user, call | {"tool_input": {"command": "git push -f"}}))
        until(user.answers)
