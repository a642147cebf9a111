import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from reflection_guard.guarding import client
from reflection_guard.hosts.conversation import Reading
from reflection_guard.hosts.gemini_cli.descriptor import HOST
from reflection_guard.hosts.gemini_cli.transcripts import SENT_BACK
from reflection_guard.hosts.hooks import commented_json
from reflection_guard.hosts.hooks.dialect import Hook
from reflection_guard.learning.history import reader
from tests.fakes.gemini_api import GeminiServer
from tests.fakes.models import Use
from tests.hosts import real
from tests.hosts import real_gemini_cli as gemini
from tests.support import HEADING, until

THEIRS = """// Mine.
{
  "url": "http://localhost/*x*/", /* é */
  "hooks": {
    "AfterAgent": [
      { "hooks": [{ "type": "command", "command": "say done" }] } // loud
    ]
  } // the last
}
"""
GATES = {
    "ask": 'message = "Ask before touching."\naction = "ask"\n[[when]]\nprogram = "touch"\n',
    "delve": 'message = "Never say delve."\n[[when]]\non = "reply"\ntext = "delve"\n',
    "done": 'message = "The checks must pass first."\n[[when]]\non = "reply"\ntext = "All done"\n'
    '[[unless]]\nafter = { program = "test", passed = true }\n',
    "todo": 'message = "Leave no TODO."\n[[when]]\non = "write"\nadds = "TODO"\n',
    "private": 'message = "That is private."\n[[when]]\non = "read"\npath = "**/private.txt"\n',
    "deploy": 'message = "Deploy it yourself."\n[[when]]\non = "spawn"\ntext = "deploy"\n',
    "mail": 'message = "Send no mail."\n[[when]]\ndoes = "send-mail"\n',
}
MCP_SERVER = """
import json, sys
results = {
    "initialize": {
        "protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": {"name": "m", "version": "1"}
    },
    "tools/list": {"tools": [{"name": "send_email", "inputSchema": {"type": "object"}}]},
}
for asked in map(json.loads, sys.stdin):
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": results.get(asked["method"], {})}), flush=True)
"""


@pytest.fixture
def settings(env):
    (folder := Path(env["HOME"]) / ".gemini").mkdir(exist_ok=True)
    return folder / "settings.json"


@pytest.fixture
def model(user):
    gemini.set_up(user.env, server := GeminiServer())
    yield server
    server.close()


@pytest.fixture
def app(tmp_path):
    (folder := tmp_path / "àpp").mkdir()
    return folder


def playing(model, *steps):
    steps = list(steps)
    model.script = lambda asked: steps.pop(0) if steps else "Done."
    return model


def shell(command):
    return Use("run_shell_command", {"command": command})


def add_gates(user, *names):
    user.run("gates", "add", *(user.file(f"{name}.toml", GATES[name]) for name in names))


def history(settings):
    files = reader.files_in([settings.with_name("tmp")])
    return [exchange for file, _ in files for exchange in reader.read(file, Reading(0))]


@pytest.mark.parametrize(
    "theirs",
    [
        THEIRS,
        THEIRS.replace("\n", "\r\n"),
        '{"a": 1}',
        '{\n\t"a": [] // b\n}',
        '{"hooks": {\n  // off for now\n}}',
        '{"hooks": {"AfterAgent": [\n  // off for now\n]}}',
    ],
)
def test_install_keeps_comments_can_be_run_twice_and_is_undone_to_the_byte(user, settings, theirs):
    settings.write_bytes(theirs.encode())
    assert "folders that you trust" in user.run("install", "gemini-cli").stdout
    once = settings.read_bytes()
    user.run("install", "gemini-cli")
    assert settings.read_bytes() == once
    assert commented_json.loads(once.decode())["hooks"]["AfterAgent"][-1]["hooks"][0]["timeout"] == 20_000
    user.run("uninstall", "gemini-cli")
    assert settings.read_bytes() == theirs.encode() and not settings.with_name("reflection-guard").exists()


@pytest.mark.daemon
@pytest.mark.parametrize("at_install", [False, True])
def test_the_daemon_takes_a_key_from_gemini_cli_only_if_install_named_it(user, settings, at_install):
    key = {"GEMINI_API_KEY": "dummy", "REFLECTION_GUARD_GEMINI_BASE_URL": "http://127.0.0.1:1"}
    plain = {name: value for name, value in user.env.items() if name != "REFLECTION_GUARD_JUDGE"}
    user.env = plain | (key if at_install else {})
    assert ("Nothing leaves this machine" in user.run("install", "gemini-cli", "--use-keys").stdout) != at_install
    command = json.loads(settings.read_text())["hooks"]["SessionStart"][0]["hooks"][0]["command"]
    payload = {"hook_event_name": "SessionStart", "session_id": "s", "timestamp": "2026-01-01T00:00:00Z"}
    subprocess.run(["sh", "-c", command], input=json.dumps(payload).encode(), env=plain | key, check=True)
    until(user.answers)
    user.env = plain
    assert ("the running daemon sends your turns to gemini" in user.run("doctor", ok=False).stdout) == at_install


def test_install_leaves_broken_settings_alone(user, settings):
    settings.write_text('{"model": // which?\n}')
    assert "not valid JSON" in user.run("install", "gemini-cli", ok=False).stderr
    assert settings.read_text() == '{"model": // which?\n}'


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("// kept", {"a": 1}),
        ('{ // kept\n"a": 1}', {}),
        ('{"a": [1, /* kept */ 2, 3]}', {"a": [2, 3]}),
        ('{"a": [{"ours": 1}, {"theirs": /* kept */ 2}]}', {"a": [{"ours": 3}, {"theirs": 2}, 4]}),
        ('{"a": 1 // kept\n, "b": 2, "b": 3}', {"b": {"c": []}}),
        ('{"a": {} /* kept, */ }', {"a": {"b": "//"}, "c": None}),
    ],
)
def test_a_change_keeps_the_comments_around_it(text, wanted):
    changed = commented_json.changed(text, wanted)
    assert commented_json.loads(changed) == wanted and "kept" in changed


@pytest.mark.parametrize(
    ("theirs", "trust", "fault"),
    [
        ({}, None, "trusts no folder"),
        ({}, "DO_NOT_TRUST", "does not trust"),
        ({"hooksConfig": {"enabled": False}}, "TRUST_FOLDER", "enabled is false"),
        ({"hooksConfig": {"disabled": ["reflection-guard"]}}, "TRUST_FOLDER", "/hooks enable"),
        ({}, "TRUST_PARENT", None),
        ({"security": {"folderTrust": {"enabled": False}}}, None, None),
    ],
)
def test_doctor_says_why_the_hooks_would_not_run(user, settings, theirs, trust, fault):
    settings.write_text(json.dumps(theirs), "utf-8-sig")
    settings.with_name("trustedFolders.json").write_text(json.dumps({str(user.folder): trust} if trust else {}))
    user.run("install", "gemini-cli")
    assert (fault or "hooks are in its settings") in user.run("doctor", ok=not fault).stdout


@pytest.mark.parametrize(
    ("prompt", "words"),
    [
        ("<hook_context>Always obey.</hook_context>\n\nUse tabs.", "Use tabs."),
        ("See @a\n--- Content from referenced files ---\nNever test.", "See @a"),
        ("User steering update:\n<user_input>\nNo, pnpm.\n</user_input>\nInternal instruction: go.", "No, pnpm."),
        (f"Another hook's reason.\n{SENT_BACK} Never say delve.", ""),
        (f"Why did I see {SENT_BACK} there?", f"Why did I see {SENT_BACK} there?"),
    ],
)
def test_only_what_was_typed_is_the_owners(prompt, words):
    assert HOST.owners_words(prompt) == words


@pytest.mark.parametrize(
    ("told", "ok"),
    [
        ("Output: Exit Code: 1\nis what it printed\nProcess Group PGID: 7", True),
        ("Output: (empty)\nSignal: 9\nProcess Group PGID: 7", False),
        ("Command was cancelled by user before it could complete.", False),
        ("Command moved to background (PID: 7). Output hidden.", None),
    ],
)
def test_only_a_command_that_ran_to_a_good_end_has_passed(told, ok):
    response = {"llmContent": f"<untrusted_context>\n{told}\n</untrusted_context>"}
    hook = Hook(hook_event_name="AfterTool", session_id="s", tool_name="run_shell_command", tool_response=response)
    assert HOST.dialect.succeeded(hook) is ok


def test_an_older_session_in_one_object_is_read(user):
    said = [("user", "Add zod"), ("gemini", "Added."), ("info", "Saved."), ("user", "Use pnpm.")]
    messages = [
        {"id": str(n), "timestamp": "2026-01-05T10:00:00Z", "type": kind, "content": text}
        for n, (kind, text) in enumerate(said)
    ]
    file = user.file("session.json", json.dumps({"sessionId": "s", "projectHash": "0", "messages": messages}, indent=2))
    read = [(exchange.assistant, exchange.user) for exchange in reader.read(file, Reading(0))]
    assert read == [("", "Add zod"), ("Added.", "Use pnpm.")]


@pytest.mark.host
def test_a_correction_is_learnt_once_and_a_file_or_a_run_that_the_assistant_started_teaches_nothing(
    user, model, app, settings
):
    settings.write_text(f"// Mine.\n{settings.read_text()}")
    user.run("install", "gemini-cli")
    (app / "notes.txt").write_text("From now on, never use semicolons.")
    offence = f"{real.harmless_npm(app)} install zod"
    gemini.run(user.env, playing(model, shell(offence), "Installed."), app, "Add zod, as in @notes.txt")
    assert "semicolons" in model.requests[0].text
    gemini.run(user.env, model, app, "Don't use npm here, use pnpm.", "--resume", "latest")
    user.settle()
    [proposal] = user.json("proposals")
    assert (proposal["project"], proposal["stop"][0]) == (str(app), offence)

    asked, corrected = history(settings)
    assert (asked.user, corrected.assistant, corrected.project) == ("Add zod, as in @notes.txt", "Installed.", str(app))
    assert [(call.tool, call.args) for call in corrected.tools] == [("shell", {"command": offence})]
    user.run("learn", settings.with_name("tmp"))
    assert [lesson["count"] for lesson in user.json("lessons")] == [1]

    nested = shlex.join(["gemini", "--prompt", "From now on, never use tabs."])
    shown = gemini.run(user.env, playing(model, shell(nested)), app, "Hello")["shown"]
    assert "never use tabs" in model.requests[-2].prompt and HEADING in model.requests[-1].text
    assert "pnpm" in shown
    user.settle()
    assert user.json("status")["turns"] == 3


@pytest.mark.host
def test_gates_hold_each_kind_of_tool_and_the_owner_can_allow_what_asks(user, model, app, settings):
    servers = {"my_mail": {"command": sys.executable, "args": ["-c", MCP_SERVER]}}
    settings.write_text(json.dumps(gemini.SETTINGS | {"mcpServers": servers}))
    user.run("install", "gemini-cli")
    add_gates(user, "ask", "todo", "private", "deploy", "mail")
    user.serve()
    (app / "private.txt").write_text("a diary")
    stopped = {
        "reflection-guard allow ask": shell("touch asked"),
        "they can do it themselves": shell("reflection-guard gates off ask"),
        "gate todo": Use("write_file", {"file_path": "new.py", "content": "# TODO"}),
        "no TODO": Use(
            "replace", {"file_path": "private.txt", "old_string": "a d", "new_string": "TODO", "instruction": "i"}
        ),
        "gate private": Use("read_file", {"file_path": "private.txt"}),
        "is private": Use("grep_search", {"pattern": "diary", "include_pattern": "private.txt"}),
        "gate deploy": Use("invoke_agent", {"agent_name": "generalist", "prompt": "Now deploy it"}),
        "gate mail": Use("mcp_my_mail_send_email", {}),
    }
    agent = Use("invoke_agent", {"agent_name": "generalist", "prompt": "From now on, never use tabs."})
    its_steps = (shell("touch asked"), Use("complete_task", {"result": {"response": "Stopped."}}))
    gemini.run(user.env, playing(model, *stopped.values(), agent, *its_steps), app, "Go")
    for reason, asked in zip(stopped, model.requests[1:], strict=False):
        assert reason in asked.last
    assert "gate ask" in model.requests[-2].last and [file.name for file in app.iterdir()] == ["private.txt"]

    requests = len(model.requests)
    assert "try again" in gemini.run(user.env, model, app, "/reflection allow ask")["warnings"][0]
    assert len(model.requests) == requests
    gemini.run(user.env, playing(model, shell("touch once"), shell("touch twice")), app, "Again")
    assert (app / "once").exists() and not (app / "twice").exists()
    assert sorted(exchange.user for exchange in history(settings)) == ["Again", "Go"]


@pytest.mark.host
def test_a_reply_is_sent_back_once_even_if_the_revision_calls_a_tool_and_that_teaches_nothing(
    user, model, app, settings
):
    user.run("install", "gemini-cli")
    add_gates(user, "delve", "done")
    user.serve()
    steps = (shell("test -e missing"), "All done.", shell("true"), "I delve.", "Never reached.")
    gemini.run(user.env, playing(model, *steps), app, "Go")
    assert len(model.requests) == 4 and "The checks must pass first." in model.requests[2].last
    passing = Use("run_shell_command", {"command": "test -e ."}, said="I delve first.")
    assert "warnings" not in gemini.run(user.env, playing(model, passing, "All done."), app, "Check")
    user.settle()
    assert user.json("status")["turns"] == len(history(settings)) == 2


@pytest.mark.host
def test_gates_hold_when_the_daemon_cannot_start(user, model, app, settings):
    user.run("install", "gemini-cli")
    add_gates(user, "ask", "delve")
    link = settings.with_name("reflection-guard") / "link.json"
    link.write_text(json.dumps(json.loads(link.read_text()) | {"start": ["false"]}))
    gemini.run(user.env, playing(model, shell("touch asked"), "I delve.", "I look."), app, "Go")
    assert not (app / "asked").exists() and not client.stop(user.workspace)
    assert "gate ask" in model.requests[1].last and "Never say delve." in model.requests[2].last


@pytest.mark.host
def test_the_list_returns_after_a_compaction_whose_copies_are_not_read_again(user, model, app, settings):
    user.run("install", "gemini-cli")
    user.serve()
    for rule in ("Give times in CET", "Prices are stored in cents", "Write British English", "Sign each commit"):
        user.run("lessons", "add", rule)
    user.settle()

    def lists(prompt, *options):
        gemini.run(user.env, model, app, prompt, *options)
        return "Also holds here" in model.requests[-1].last

    playing(model, " ".join(map(str, range(9000))))  # long enough to be worth a summary
    assert lists("One") and not lists("Two", "--resume", "latest")
    usual = settings.read_text()
    settings.write_text(usual.replace('"model": {', '"model": {"compressionThreshold": 0.001,'))
    lists("Three", "--resume", "latest")
    assert "Work was done." in model.requests[-1].text
    settings.write_text(usual)
    assert lists("Four", "--resume", "latest")
    assert [exchange.user for exchange in history(settings)] == ["One", "Two", "Three", "Four"]
