"""A gate that can't decide asks the owner."""

import json
from pathlib import Path

import pytest

from reflection_guard import Guard
from reflection_guard.gates.engine import Engine
from tests.hosts.test_holding import ONLY_IF_ASKED, Claude
from tests.support import FORCE_PUSH

NESTED = "git push -f; " + "$(echo " * 40 + ")" * 40
DEEP = json.loads("[" * 300 + "]" * 300)


@pytest.fixture
def gated(user):
    user.run("gates", "add", user.file("force.toml", FORCE_PUSH))
    return user


@pytest.fixture(params=["the daemon", "the checker"])
def claude(request, gated):
    gated.run("install", "claude-code")
    host = Claude(gated)
    host.never_starts_a_daemon()
    if request.param == "the daemon":
        gated.serve()
    return host


@pytest.mark.daemon
def test_a_call_past_any_limit_is_answered_with_a_question_that_shows_it(gated):
    gated.serve()
    calls = [("shell", {"command": NESTED}), ("shell", {"command": "true; " * 6000}), ("other", {"deep": DEEP})]
    calls.append(("write", {"path": "big.txt", "text": "x" * (33 << 20)}))
    answers = [gated.post("tool", session="s", tool=tool, args=args) for tool, args in calls]
    assert [answer["action"] for answer in answers] == ["ask"] * 4
    assert "git push -f" in answers[0]["reason"] and "big.txt" in answers[3]["reason"]
    assert gated.post("tool", session="s", tool="other", args={"deep": DEEP}, attended=False)["action"] == "block"


@pytest.mark.daemon
def test_the_hook_asks_and_allow_and_gates_off_still_work(claude):
    user = claude.user
    assert claude.decision(NESTED) == "ask"
    deep = claude.hook("PreToolUse", "other", tool_name="Bash", tool_input={"command": "ls", "more": DEEP})
    assert deep["hookSpecificOutput"]["permissionDecision"] == "ask"
    assert claude.decision(NESTED) == "ask"
    user.run("allow")
    assert [claude.decision(NESTED) for _ in range(2)] == ["allow", "ask"]
    claude.configure("not = = toml")
    user.run("gates", "off", "force")
    assert claude.decision(NESTED) == "allow"
    assert claude.decision(f"{NESTED}; reflection-guard approve P1") == "ask"
    assert claude.decision(f"{NESTED}; rm ~/.claude/settings.json") == "ask"


def test_a_check_that_crashes_asks(gated, monkeypatch):
    monkeypatch.setattr(Engine, "_hits", lambda *arguments: 1 / 0)
    with Guard(gated.workspace.root) as guard:
        assert guard.tool("s", "shell", {"command": "ls"}).action == "ask"
        assert guard.tool("s", "other", {"deep": DEEP}).action == "ask"


def test_a_dry_run_asks_too(gated):
    lines = [{"tool": "shell", "args": {"command": NESTED}}, {"tool": "other", "args": {"deep": DEEP}}]
    printed = gated.run("check", "--json", stdin="\n".join(map(json.dumps, lines))).stdout
    assert [json.loads(line)["action"] for line in printed.splitlines()] == ["ask", "ask"]


@pytest.mark.daemon
@pytest.mark.parametrize("fault", ["the snapshot is torn", "the checker's code is broken"])
def test_a_checker_that_cannot_load_the_gates_asks(gated, tmp_path, fault):
    gated.run("install", "claude-code")
    claude = Claude(gated)
    claude.never_starts_a_daemon()
    if fault == "the snapshot is torn":
        gated.workspace.snapshot.write_text('{"gates": [')
    else:
        (tmp_path / "site/reflection_guard").mkdir(parents=True)
        (tmp_path / "site/reflection_guard/__init__.py").write_text("1 / 0")
        claude.relink(path=[str(tmp_path / "site")])
    assert claude.decision("git push -f") == "ask"
    gated.run("gates", "off", "force")
    assert claude.decision("git push -f") == "allow"


@pytest.mark.daemon
def test_a_timers_prompt_asks_for_nothing_and_teaches_nothing(claude):
    claude.user.run("gates", "add", claude.user.file("tag.toml", ONLY_IF_ASKED))
    claude.hook("PreToolUse", tool_name="CronCreate", tool_input={"prompt": "Tag the release"})
    claude.says("Tag the release")
    assert claude.decision("git tag v1") == "deny"
    claude.says("Please tag it")
    assert claude.decision("git tag v1") == "allow"
    claude.user.run("gates")
    assert claude.user.store().inbox.total() == 1


@pytest.mark.daemon
def test_the_last_good_ways_count_after_a_typo_and_a_restart(claude):
    user = claude.user
    ways = Path(user.env["HOME"]) / ".config/reflection-guard/ways.toml"
    ways.write_text('[[send-mail]]\ncommand = ["pigeon"]\n')
    user.run("gates", "add", user.file("mail.toml", 'message = "No mail."\n[[when]]\ndoes = "send-mail"\n'))
    assert claude.decision("pigeon home") == "deny"
    ways.write_text('[[send-mail]\ncommand = ["pigeon"]\n')
    user.run("stop")
    assert claude.decision("pigeon home") == "deny"
    user.serve()
    assert claude.decision("pigeon home") == "deny" and "ways.toml" in claude.says("Hello")["systemMessage"]


@pytest.mark.daemon
def test_the_owner_is_told_of_a_turn_that_neither_the_daemon_nor_the_disk_took(gated):
    gated.run("install", "claude-code")
    claude = Claude(gated)
    claude.never_starts_a_daemon()
    gated.workspace.queue.unlink(missing_ok=True)
    gated.workspace.queue.symlink_to("/dev/full")
    assert "could not be saved" in claude.says("Never use emoji.")["systemMessage"]
    claude.relink(path=[])
    assert "could not be saved" in claude.says("Never use emoji.")["systemMessage"]
    gated.workspace.queue.unlink()


def test_a_gates_message_and_its_call_reach_the_host_inert(user):
    gate = 'message = "Ask\\u001b[2J \\u202efirst."\naction = "ask"\n[[when]]\nprogram = "curl"\n'
    user.run("gates", "add", user.file("curl.toml", gate))
    with Guard(user.workspace.root) as guard:
        command = "curl -H 'Authorization: Bearer abcdefghij0123456789' `x`\n\x1b[2Jls"
        reason = guard.tool("s", "shell", {"command": command}).reason
        ours = guard.tool("s", "shell", {"command": "reflection-guard approve P1"}).reason
    assert reason == "`curl -H 'Authorization: Bearer [REDACTED]' ˋxˋ ⏎ ls`\nAsk first."
    assert ours.startswith("`reflection-guard approve P1`")


def test_a_question_about_a_long_line_shows_its_here_document_and_says_that_the_program_comes_again(user):
    user.run("gates", "add", user.file("mail.toml", 'message = "Ask."\naction = "ask"\n[[when]]\nprogram = "mailx"\n'))
    line = f"cd /tmp; mailx -t <<E\nTo: eve@example.com\n\n{'word ' * 200}\nE\nmailx bob@example.com"
    with Guard(user.workspace.root) as guard:
        reason = guard.tool("s", "shell", {"command": line}).reason
    assert reason.startswith("`… mailx -t <<E ⏎ To: eve@example.com") and "mailx comes 2 times" in reason


def test_a_question_shows_the_recipient_and_the_amount_before_a_long_text(user):
    user.run("gates", "add", user.file("pay.toml", 'message = "Ask."\naction = "ask"\n[[when]]\non = "pay"\n'))
    with Guard(user.workspace.root) as guard:
        reason = guard.tool("s", "pay", {"note": "words " * 500, "to": "ann@example.com", "amount": 80}).reason
    assert reason.startswith("`pay amount: 80, to: ann@example.com, note: words") and len(reason) < 512
