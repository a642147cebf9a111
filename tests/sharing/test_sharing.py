"""`gates share`, `gates trust` and the notice, as two people use them."""

import json
import os
import subprocess

import pytest

from reflection_guard.chat.notices import TeamNotices
from reflection_guard.gates.engine import Engine
from reflection_guard.gates.session import Session
from reflection_guard.guarding.rules import engine_of
from reflection_guard.records import ReplyRequest, ToolRequest
from tests.support import FORCE_PUSH, NPM, git, repository

GATES = ".reflection-guard/gates"
NO_NPM = 'message = "No npm."\n[[when]]\nprogram = "npm"\n'


@pytest.fixture
def app(user, tmp_path):
    user.folder = repository(tmp_path / "app")
    return user.folder


def put(app, name, text):
    (app / GATES).mkdir(parents=True, exist_ok=True)
    (file := app / GATES / f"{name}.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return file


def verdict(user, command, folder=None):
    call = {"tool": "shell", "args": {"command": command}, "project": str(folder or user.folder)}
    return user.json("check", stdin=json.dumps(call))["action"]


def test_a_learnt_gate_is_shown_first_and_shared_without_the_real_call(user, app):
    offence = [{"tool": "shell", "args": {"command": "npm install acme-internal"}}]
    user.learn(NPM | {"tools": offence, "project": str(app)})
    user.run("approve", "P1")
    name = user.json("gates")[0]["name"]
    assert "acme-internal" in user.run("gates", "show", name).stdout
    shown = user.run("gates", "share", ok=False)
    assert "--yes" in shown.stderr and not (app / ".reflection-guard").exists()
    user.run("gates", "share", "--yes")
    text = (app / GATES / f"{name}.toml").read_text()
    assert text in shown.stdout and "acme" not in text and str(app) not in text and "stop = " in text
    assert user.json("gates", "test", "--shared")[0]["ok"]


def test_comments_go_and_paths_and_a_folders_scope_are_made_portable(user, app, env):
    (app / "web").mkdir()
    source = (
        f'# Sam broke this\nmessage = "Leave {app}/web/gen alone."\n[[when]]\non = "write"\n'
        f'path = ["{app}/web/gen", "{env["HOME"]}/.ssh", "/etc/hosts"]\n'
        f'[examples]\nstop = ["/etc/hosts", "{app}/web/gen/a.js"]\n'
    )
    user.run("gates", "add", user.file("gen.toml", source), "--project", "web")
    text = user.json("gates", "share", "--yes")[0]["text"]
    assert '["web/gen", "~/.ssh", "/etc/hosts"]' in text and 'project = "web"' in text
    assert "Sam" not in text and str(app.parent) not in text
    user.run("gates", "trust", "--yes")
    assert user.json("gates")[1]["project"] == str(app / "web")
    assert "You trust all" in user.run("gates", "trust").stdout


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        ("path = '/srv/acme/db'", "absolute path"),
        (r"args = '^\/Users\/sam\/notes'", "absolute path"),
        ("text = 'postgres://sam:hunter2hunter2@db.example.com'", "secret"),
    ],
)
def test_a_rule_that_holds_something_private_is_refused(user, app, key, cause):
    user.run("gates", "add", user.file("x.toml", f'message = "No."\n[[when]]\non = "shell"\n{key}\n'))
    assert cause in user.run("gates", "share", "x", "--yes", ok=False).stderr
    assert not (app / ".reflection-guard").exists()


def test_sharing_writes_through_no_link(user, app, tmp_path):
    user.run("gates", "add", user.file("x.toml", NO_NPM))
    (target := tmp_path / "precious").write_text("mine")
    (app / GATES).mkdir(parents=True)
    (app / GATES / "x.toml").symlink_to(target)
    assert "symbolic link" in user.run("gates", "share", "x", "--yes", ok=False).stderr
    assert target.read_text() == "mine"


def test_only_the_trusted_text_binds_and_only_in_that_repository(user, app, tmp_path):
    file = put(app, "no-npm", NO_NPM.replace("\n", "\r\n").encode("utf-16"))
    git(app, "worktree", "add", tree := tmp_path / "tree")
    assert 'program = "npm"' in user.run("gates", "trust", ok=False).stdout
    assert verdict(user, "npm i") == "allow"
    user.run("gates", "trust", "--yes")
    other = repository(tmp_path / "other")
    assert [verdict(user, "npm i", folder) for folder in (app, tree, other)] == ["block", "block", "allow"]
    file.write_text(NO_NPM.replace('"npm"', '"yarn"'))
    assert '-program = "npm"\n+program = "yarn"' in user.run("gates", "trust", ok=False).stdout
    assert [verdict(user, "npm i"), verdict(user, "yarn")] == ["block", "allow"]
    user.run("gates", "trust", "--yes")
    assert [verdict(user, "npm i"), verdict(user, "yarn")] == ["allow", "block"]
    file.write_text("not a gate")
    assert "not valid TOML" in user.run("gates", "trust", "--yes", ok=False).stderr
    file.unlink()
    assert "(removed)" in user.run("gates", "trust", ok=False).stdout
    assert verdict(user, "yarn") == "block"
    user.run("gates", "trust", "--yes")
    assert verdict(user, "yarn") == "allow" and user.store().replay_differences() == []


@pytest.mark.slow
def test_in_a_terminal_each_gate_is_asked_about_and_a_no_retires_nothing(user, app):
    gone = put(app, "gone", FORCE_PUSH)
    user.run("gates", "trust", "--yes")
    gone.unlink()
    for name in ("a", "b"):
        put(app, name, NO_NPM)
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"n\ny\nn\n")
    done = subprocess.run(user.command("gates", "trust"), stdin=terminal, cwd=app, capture_output=True, text=True)
    os.close(keyboard), os.close(terminal)
    assert done.returncode == 0 and "Retire the gate?" in done.stderr
    assert [gate["name"] for gate in user.json("gates")] == ["shared:app:gone", "shared:app:b"]


def test_a_shared_gate_replaces_no_other_and_one_switched_off_stays_off(user, app, tmp_path):
    user.run("gates", "add", user.file("rule.toml", FORCE_PUSH))
    for user.folder in (repository(tmp_path / "elsewhere/app"), app):
        put(user.folder, "rule", NO_NPM + '[[unless]]\nprogram = "git"\n')
        user.run("gates", "trust", "--yes")
    assert [gate["name"] for gate in user.json("gates")] == ["rule", "shared:app:rule", "shared:app-2:rule"]
    assert verdict(user, "git push -f") == "block"
    user.run("gates", "off", "shared:app-2:rule")
    put(app, "rule", NO_NPM)
    assert "(off)" in user.run("gates", "trust", "--yes").stdout


@pytest.mark.parametrize("action", ["ask", "block"])
def test_no_shared_gate_or_exception_for_one_lets_through_what_a_personal_gate_stops(user, app, action):
    user.run("gates", "add", user.file("mine.toml", 'message = "No."\n[[when]]\non = "reply"\ntext = "secret"\n'))
    user.run("gates", "add", user.file("push.toml", FORCE_PUSH))
    put(app, "all", f'message = "Hm."\naction = "{action}"\n[[when]]\non = "*"\n')
    put(app, "mask", 'message = "Hm."\naction = "rewrite"\n[[when]]\non = "reply"\ntext = "secret"\nreplace = "s3cret"')
    user.run("gates", "trust", "--yes")
    engine = engine_of(user.store().gates.all())

    def excused(names):
        return all(name.startswith("shared:") for name in names)

    for tool, args in (("message", {"text": "the secret"}), ("shell", {"command": "git push -f"})):
        call = ToolRequest(session="s", tool=tool, args=args, project=str(app))
        assert engine.tool(call, Session(), excused)[0].action == "block"
    reply = ReplyRequest(session="s", text="the secret", project=str(app))
    assert engine.reply(reply, Session(), excused)[0].action == "revise"


def test_a_strangers_files_are_shown_safely_or_refused(user, app, tmp_path):
    put(app, "sly", NO_NPM + 'args = "a\\r\u202eb"\n')
    put(app, "huge", NO_NPM + "#" * 10_000_000)
    put(app, "wide", 'project = "../other"\n' + NO_NPM)
    put(app, "\x1b[2Jname", NO_NPM)
    (tmp_path / "outside.toml").write_text(NO_NPM)
    (app / GATES / "link.toml").symlink_to(tmp_path / "outside.toml")
    os.mkfifo(app / GATES / "pipe.toml")
    done = user.run("gates", "trust", "--yes", ok=False)
    assert r"a\r\u202eb" in done.stdout and r"\u001b[2Jname" in done.stderr
    assert len(done.stderr.splitlines()) == 5 and [gate["name"] for gate in user.json("gates")] == ["shared:app:sly"]


@pytest.mark.parametrize(
    ("command", "action"),
    [
        ("reflection-guard gates trust --yes", "ask"),
        ("cd app && python -m reflection_guard --workspace w gates --json trust", "ask"),
        ("yes | uv run reflection-guard gates share x", "ask"),
        ("reflection-guard gates test --shared && reflection-guard check --diff main..HEAD", "allow"),
    ],
)
def test_the_assistant_cannot_trust_or_share_unasked(command, action):
    call = ToolRequest(session="s", tool="shell", args={"command": command})
    assert Engine().tool(call, Session())[0].action == action


def test_there_is_news_of_untrusted_and_changed_gates_but_not_of_ones_own(user, app):
    team = TeamNotices(user.store())

    def news():
        team.news(str(app))
        team.update()
        return team.news(None)

    user.run("gates", "add", user.file("push.toml", FORCE_PUSH))
    user.run("gates", "share", "push", "--yes")
    assert news() == []
    put(app, "no-npm", NO_NPM)
    (first,) = news()
    put(app, "no-npm", "# A comment is no change.\n" + NO_NPM)
    assert news() == [first] and "has 1 shared gate" in first.text
    user.run("gates", "trust", "--yes")
    assert news() == []
    put(app, "no-npm", NO_NPM.replace("npm", "yarn"))
    (second,) = news()
    assert "have changed" in second.text and second.key != first.key


def test_show_edit_and_add_keep_the_scope_of_a_gate_built_from_a_proposal(user, app, tmp_path):
    user.learn(NPM | {"project": str(app)})
    user.run("approve", "P1")
    shown = user.run("gates", "show", user.json("gates")[0]["name"]).stdout
    assert user.json("gates", "add", user.file("copy.toml", shown))[0]["project"] == str(app)
    other = repository(tmp_path / "other")
    assert user.json("gates", "add", "copy.toml", "--project", other)[0]["project"] == str(other)
    assert user.run("gates", "show", "copy").stdout == shown.replace(str(app), str(other))
