"""Codex: installing into it, and the real program against a scripted model."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fakes.models import Use
from tests.fakes.responses import ResponsesServer
from tests.gates.test_keys import ON_MAIN
from tests.hosts import real, real_codex
from tests.support import DASHES, HEADING, NPM, git, repository, until

ASK = 'message = "Ask before touching."\naction = "ask"\n[[when]]\nprogram = "touch"\n'
NO_NPM = 'message = "Use pnpm."\n[[when]]\nprogram = "npm"\n'
COMMIT = "git -c user.name=T -c user.email=t@example.com commit --allow-empty -m Work"
THEIRS = {"hooks": [{"type": "command", "command": "true"}]}


@pytest.fixture
def hooks(env):
    (folder := Path(env["HOME"]) / ".codex").mkdir()
    return folder / "hooks.json"


@pytest.fixture
def model():
    yield (server := ResponsesServer())
    server.close()


@pytest.fixture
def codex(user, model, tmp_path):
    """Runs the real one, in which the model takes these steps."""
    user.run("install", "codex")
    real_codex.set_up(user.env, model)

    def run(prompt, *steps, folder=tmp_path, options=()):
        steps = list(steps)
        model.script = lambda asked: steps.pop(0) if steps else "Done."
        return real_codex.run(user.env, model, folder, prompt, *options)

    return run


def shell(command, said="", **more):
    return Use("exec_command", {"cmd": command} | more, said)


def in_code(tool, args):
    return Use("exec", f"text(await tools.{tool}({json.dumps(args)}))")


def patch(path, line):
    return f"*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch\n"


def add_gates(user, **gates):
    user.run("gates", "add", *(user.file(f"{name}.toml", text) for name, text in gates.items()))


@pytest.mark.host
def test_a_gates_paths_start_from_the_project_wherever_a_command_runs(user, codex, tmp_path):
    (tmp_path / "migrations").mkdir()
    add_gates(user, frozen='message = "Frozen."\n[[when]]\non = "write"\npath = "migrations/**"\n')
    user.serve()
    codex("Go", shell("echo x > 1.sql", workdir=str(tmp_path / "migrations")), shell("echo x > 2.sql"))
    assert [path.name for path in tmp_path.rglob("*.sql")] == ["2.sql"]


def test_install_merges_keeps_every_hook_in_its_place_and_is_undone(user, hooks):
    hooks.write_text(json.dumps({"description": "é", "hooks": {"Stop": [THEIRS]}}), "utf-8-sig")
    assert "type `/hooks`" in user.run("install", "codex").stdout
    settings = json.loads(hooks.read_bytes().decode())
    settings["hooks"]["Stop"].append(THEIRS)
    hooks.write_text(json.dumps(settings))
    user.run("install", "codex")
    assert json.loads(hooks.read_text()) == settings
    assert "some of yours moved up" in user.run("uninstall", "codex").stdout
    assert json.loads(hooks.read_text()) == {"description": "é", "hooks": {"Stop": [THEIRS, THEIRS]}}
    assert not hooks.with_name("reflection-guard").exists()


@pytest.mark.parametrize("theirs", [None, '{\n    "hooks": {\n        "Stop": []\n    }\n}\n'])
def test_a_bare_install_finds_codex_by_its_history_and_uninstall_leaves_the_file_as_it_was(user, hooks, theirs):
    hooks.with_name("sessions").mkdir()
    if theirs:
        hooks.write_text(theirs)
    assert user.json("install")["hosts"] == user.json("install")["hosts"] == ["codex"]
    user.run("uninstall", "codex")
    assert (hooks.read_text() if hooks.exists() else None) == theirs


@pytest.mark.parametrize(
    ("name", "text", "fault"),
    [
        ("config.toml", "[features]\nhooks = false", "switched off"),
        ("config.toml", "hooks = ", "can't tell"),
        ("hooks.json", '{"version": 1}', "Remove version"),
    ],
)
def test_install_and_doctor_say_why_codex_would_skip_the_hooks(user, hooks, name, text, fault):
    hooks.with_name(name).write_text(text)
    assert fault in user.run("install", "codex").stdout
    assert fault in user.run("doctor", ok=False).stdout


@pytest.mark.host
def test_doctor_agrees_with_codex_on_which_hooks_are_trusted(user, model, hooks):
    hooks.write_text(json.dumps({"hooks": {"Stop": [THEIRS]}}))
    real_codex.set_up(user.env, model)
    user.run("install", "codex")
    assert "it skips our hooks" in user.run("doctor", ok=False).stdout
    real_codex.trust(user.env)
    assert "`/hooks`" not in user.run("install", "codex").stdout
    with real_codex.app_server(user.env) as call:
        (listed,) = call("hooks/list", cwds=[user.env["HOME"]])["data"]
    assert {hook["trustStatus"] for hook in listed["hooks"]} == {"trusted"} and not listed["warnings"]
    hooks.write_text(hooks.read_text().replace('"timeout": 3', '"timeout": 2'))
    assert "it skips our hooks for SessionEnd." in user.run("doctor", ok=False).stdout


@pytest.mark.host
def test_a_correction_starts_the_daemon_becomes_a_gate_and_is_not_counted_again_from_history(
    user, codex, model, tmp_path
):
    offence = in_code("exec_command", {"cmd": f"{real.harmless_npm(tmp_path)} install zod"})
    codex("Add zod", offence, "Installed.")
    (tmp_path / "npm-ran").unlink()
    codex(NPM["user"], options=("resume", "--last"))
    user.settle()
    user.run("approve", "P1")
    user.settle()
    codex("Add zod", offence)
    assert "Stopped by the gate" in model.requests[-1].last and not (tmp_path / "npm-ran").exists()

    user.run("learn", sessions := Path(user.env["HOME"]) / ".codex/sessions")
    assert [lesson["count"] for lesson in user.json("lessons")] == [1]
    fresh = ("--workspace", tmp_path / "fresh")
    user.run(*fresh, "learn", sessions)
    assert [lesson["quotes"] for lesson in user.json(*fresh, "lessons")] == [[NPM["user"]]]


@pytest.mark.host
@pytest.mark.parametrize("daemon", [True, False])
def test_gates_hold_edits_reads_sub_agents_and_a_question_stops_the_call_until_it_is_allowed(
    user, codex, model, tmp_path, daemon
):
    add_gates(
        user,
        ask=ASK,
        todo='message = "No TODO."\n[[when]]\non = "write"\npath = "*.py"\nadds = "TODO"\n',
        private='message = "Private."\n[[when]]\non = "read"\npath = "private*"\n',
        alone='message = "Work alone."\n[[when]]\non = "spawn"\ntext = "deploy"\n',
    )
    if daemon:
        user.serve()
    else:
        link = Path(user.env["HOME"]) / ".codex/reflection-guard/link.json"
        link.write_text(json.dumps(json.loads(link.read_text()) | {"start": ["false"]}))
    stopped = {
        "No TODO.": Use("apply_patch", patch("a.py", "# TODO")),
        "gate todo": in_code("apply_patch", patch("b.py", "# TODO")),
        "Private.": in_code("view_image", {"path": "private.png"}),
        "Work alone.": Use("collaboration.spawn_agent", {"task_name": "t", "message": "deploy it"}),
        "`reflection-guard allow ask`": shell("touch early"),
        "they can do it themselves": shell(" ".join(user.command("allow", "ask"))),
    }
    codex("Go", *stopped.values(), in_code("apply_patch", patch("fine.py", "x = 1")))
    for reason, request in zip(stopped, model.requests[1:], strict=False):
        assert reason in request.last
    codex("yes", shell("touch early"), options=("resume", "--last"))
    assert not (tmp_path / "early").exists()
    user.run("allow", "ask")
    again = ("--dangerously-bypass-approvals-and-sandbox", "resume", "--last")
    codex("Go", shell("touch other"), shell("touch early"), shell("touch early"), options=again)
    made = [name for name in ("a.py", "b.py", "fine.py", "early", "other") if (tmp_path / name).exists()]
    assert made == ["fine.py", "early"] and user.answers() == daemon
    assert "`reflection-guard allow ask`" in model.requests[-1].last


@pytest.mark.host
def test_an_mcp_tool_is_held_and_a_gate_can_read_what_the_assistant_said(user, codex, model, tmp_path):
    server = user.file("mail.py", MAIL_SERVER)
    with real_codex.config(user.env).open("a") as config:
        config.write(f'\n[mcp_servers.mail]\ncommand = "{sys.executable}"\nargs = ["{server}"]\nrequired = true\n')
    explain = 'message = "Say why."\n[[when]]\nprogram = "mkdir"\n[[unless]]\nsaid = "because"\n'
    add_gates(user, mail='message = "No mail."\n[[when]]\ndoes = "send-mail"\n', explain=explain)
    user.serve()
    mail = in_code("mcp__mail__send_email", {"to": "a@example.com"})
    codex("Go", mail, shell("mkdir silent"), shell("mkdir explained", "I do this because I must."))
    assert "No mail." in model.requests[1].last
    assert (tmp_path / "explained").exists() and not (tmp_path / "silent").exists()


MAIL_SERVER = """import json, sys
hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "m", "version": "1"}}
results = {"initialize": hello, "tools/list": {"tools": [{"name": "send_email", "inputSchema": {"type": "object"}}]}}
for asked in map(json.loads, sys.stdin):
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": results.get(asked["method"], {})}), flush=True)
"""


@pytest.mark.host
def test_a_command_is_judged_in_the_folder_that_it_runs_in(user, codex, tmp_path):
    app = repository(tmp_path / "app")
    tree = app / "tree"
    git(app, "worktree", "add", "-b", "fix", tree)
    add_gates(user, main=ON_MAIN)
    user.serve()
    for here, there in ((app, tree), (tree, app)):
        elsewhere = in_code("exec_command", {"cmd": COMMIT, "workdir": str(there)})
        codex("Go", shell(COMMIT, workdir=os.path.relpath(there, here)), elsewhere, folder=here)
    assert [git(app, "rev-list", "--count", branch) for branch in ("main", "fix")] == ["1", "3"]


@pytest.mark.host
def test_done_is_sent_back_once_after_a_check_that_failed_or_was_stopped(user, codex):
    done = 'message = "Never say done before the check passes."\n[[when]]\non = "reply"\ntext = "All done"\n'
    done += '[[unless]]\nafter = { program = "test", passed = true }\n'
    add_gates(user, done=done, ask=ASK)
    user.serve()
    checks = (shell("test -e missing"), in_code("exec_command", {"cmd": "test -e x"}), shell("touch a && test a"))
    assert codex("Go", *checks, "All done.", "All done, again.", "Once more.") == "All done, again."
    assert codex("Go", shell("test -e ."), "All done.", "Sent back.") == "All done."
    running = shell("sleep 30 && test -e .", yield_time_ms=250)
    assert codex("Go", running, "All done.", "Sent back.") == "Sent back."
    assert codex("Go", shell("test -e ."), "All done.", "Sent back.", options=["--ephemeral"]) == "All done."
    user.settle()
    user.run("learn", Path(user.env["HOME"]) / ".codex/sessions")
    assert user.json("lessons") == []


@pytest.mark.host
def test_the_owner_sees_notices_decides_in_the_chat_and_the_block_outlives_a_compaction(user, codex, model, tmp_path):
    user.serve()
    with real_codex.app_server(user.env) as call:
        thread = call("thread/start", cwd=str(tmp_path))["thread"]["id"]

        def say(text):
            events = call("turn/start", "turn/completed", threadId=thread, input=[{"type": "text", "text": text}])
            runs = [event["params"]["run"] for event in events if event.get("method") == "hook/completed"]
            return " ".join(entry["text"] for run in runs for entry in run["entries"] if entry["kind"] != "context")

        shown = say("Never use em dashes in any output.")
        user.settle()
        assert "Learnt L1" in shown + say("Thanks")
        asked = len(model.requests)
        assert "em dashes" in say(" /reflection lessons") and len(model.requests) == asked
        call("thread/compact/start", "turn/completed", threadId=thread)
        say("Go on")
    assert model.requests[-1].text.count(HEADING) == 2  # the compaction's, and this turn's


@pytest.mark.host
def test_a_sub_agent_gets_the_block_and_no_prompt_teaches_that_the_owner_did_not_type(user, codex, model, tmp_path):
    user.learn(DASHES)
    rule, app = "From now on, never use tabs in any file.", repository(tmp_path / "app")
    codex(rule, folder=app, options=["review"])  # with no daemon yet
    user.settle()
    nested = shell(f"codex exec --skip-git-repo-check '{rule}' </dev/null", yield_time_ms=30_000)
    codex(f"Automation: Tidy\nAutomation ID: tidy\n\n{rule}", nested)
    assert any(request.prompt.endswith(f">{rule}") for request in model.requests[-3:])
    piped = [real_codex.binary(), "exec", "Sum this up"]
    subprocess.run(piped, input=rule.encode(), env=user.env, cwd=app, capture_output=True, check=True)
    assert rule in model.requests[-1].prompt

    steps = [Use("multi_agent_v1.spawn_agent", {"message": rule})]

    def script(asked):
        if rule in asked.prompt:
            return "Noted."
        return steps.pop() if steps else until(sub_agents) and "Done."

    def sub_agents():
        return [request for request in model.requests if rule in request.prompt]

    model.script, model.requests = script, []
    real_codex.run(user.env, model, tmp_path, "Go", "--model", "gpt-5.5")
    assert HEADING in sub_agents()[0].text
    user.settle()
    assert len(user.json("lessons")) == 1
    codex(rule)
    user.settle()
    assert len(user.json("lessons")) == 2


# How other programs call the hooks in Claude Code's settings.
_CURSOR = {"conversation_id": "c", "cursor_version": "3.18.0", "workspace_roots": ["/"], "transcript_path": None}
_COPILOT = {"timestamp": "2026-01-01T00:00:00Z", "cwd": "/"}
_CODEX = {"session_id": "s", "turn_id": "t", "transcript_path": "/sessions/2026/01/01/rollout-s.jsonl"}
_RULE = {"prompt": "From now on, never use tabs in any file."}
_CALL = {"tool_name": "Bash", "tool_input": {"command": "npm install"}}
FOREIGN = [
    _CURSOR | {"hook_event_name": "sessionStart", "session_id": "c"},
    _CURSOR | {"hook_event_name": "beforeSubmitPrompt", "session_id": "c"} | _RULE,
    _CURSOR | {"hook_event_name": "preToolUse", "tool_name": "Shell", "tool_input": {"command": "npm install"}},
    _CURSOR | {"hook_event_name": "PreToolUse", "session_id": "c", "tool_name": "MCP:search", "tool_input": "{}"},
    _COPILOT | {"hook_event_name": "UserPromptSubmit", "session_id": "s"} | _RULE,
    _COPILOT | {"hook_event_name": "PreToolUse", "sessionId": "s", "padding": "x" * 200_000} | _CALL,
    _CODEX | {"hook_event_name": "UserPromptSubmit"} | _RULE,
    {"hook_event_name": "PreToolUse"} | _CALL,
    {"hookEventName": "pre_tool_use", "toolName": "bash"},
    [],
]


@pytest.mark.daemon
@pytest.mark.parametrize("daemon", [True, False])
def test_another_program_that_runs_claude_codes_hook_is_left_alone(user, daemon):
    user.run("install", "claude-code")
    add_gates(user, npm=NO_NPM)
    settings = json.loads((Path(user.env["HOME"]) / ".claude/settings.json").read_text())
    command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    if daemon:
        user.serve()
    for payload in FOREIGN:
        done = subprocess.run(
            command, shell=True, input=json.dumps(payload).encode(), env=user.env, capture_output=True
        )
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert not (Path(user.env["HOME"]) / ".claude/reflection-guard/.started").exists()
    assert not user.holds("never use tabs") and not user.holds("unchecked")
    if daemon:
        user.settle()
        assert not user.store().recall_all("seen claude-code")

    own = {"hook_event_name": "PreToolUse", "session_id": "s", "transcript_path": "/.claude/projects/-app/s.jsonl"}
    assert "Use pnpm." in json.dumps(real.claude_hook(user, own | _COPILOT | _CALL))
    until(user.answers)
