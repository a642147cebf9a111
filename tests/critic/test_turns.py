"""The critic at the end of a turn."""

import json
import threading
import time

import pytest

from reflection_guard.critic import breaches
from reflection_guard.guarding.criticism import Criticism
from reflection_guard.standby import requests as checker
from tests.fakes.models import IS_A_FOLLOW_UP, IS_THE_CRITIC, breach
from tests.support import repository, until

LESSON = "No backwards compatibility"
SHIM = "old_name = new_name  # for old callers"


@pytest.fixture
def app(user, tmp_path):
    user.run("lessons", "add", LESSON)
    return repository(tmp_path / "app")


def work(guard, app, session="s", reply="Renamed.", **how):
    guard.turn(session, "Rename it", **{"owner": True, "project": str(app)} | how)
    guard.tool(session, "write", {"path": "a.py", "old": "x = 1", "text": f"x = 1\n{SHIM}"}, project=str(app))
    return guard.reply(session, reply, project=str(app))


def finds(critic, *found, **how):
    critic.scripts[IS_THE_CRITIC] = lambda data: breach(*found or ("L1", SHIM), **how)


def next_turn(guard, session="s"):
    told = []
    return guard.turn(session, "Go on", owner=True, notify=told.append), "".join(told)


def outcomes(user):
    return [one.outcome for one in user.store().breaches.all()]


def test_a_plain_breach_is_sent_back_once_and_the_mend_is_recorded(user, guard_with, critic, app):
    finds(critic)
    guard = guard_with(critic="work")
    answer = work(guard, app)
    assert (answer.action, answer.gate) == ("revise", "critic")
    assert LESSON in answer.reason and SHIM in answer.reason and "a.py" in answer.reason and "say why" in answer.reason
    assert "/reflection wrong B1" in answer.notice and "\n" not in answer.notice
    guard.tool("s", "write", {"path": "a.py", "old": SHIM, "text": ""}, project=str(app))
    assert guard.reply("s", "Removed it.", attempt=1, project=str(app)).action == "allow"
    until(lambda: outcomes(user) == ["mended"])
    assert len(critic.requests[IS_THE_CRITIC]) == 1 and f"-{SHIM}" in str(critic.requests[IS_A_FOLLOW_UP])
    assert SHIM not in next_turn(guard)[0]


@pytest.mark.parametrize(
    ("claim", "recorded"),
    [
        (breach("L1", SHIM, plain=False), ["doubtful"]),
        (breach("L1", "legacy_alias = 1"), []),
        (breach("L1", "x = 1"), []),  # it was there before
        (breach("L1", "Rename it"), []),  # the owner said it
        (breach("L9", SHIM), []),
        (breach("L1", ""), []),
    ],
)
def test_a_doubtful_or_unquoted_breach_holds_nothing_back(user, guard_with, critic, app, claim, recorded):
    critic.scripts[IS_THE_CRITIC] = lambda data: claim
    assert work(guard_with(critic="work"), app).action == "allow" and outcomes(user) == recorded


def test_it_sees_the_whole_turn_but_no_secret_and_no_private_file(user, guard_with, critic, app):
    user.run("lessons", "add", "Elsewhere only", "--project", "/other")
    (app / ".gitignore").write_text("notes/\n")
    (app / "notes").mkdir()
    (app / "notes/kept.yml").touch()
    (app / "b.py").write_text("kept\ngone\n")
    guard = guard_with(critic="work")
    guard.turn("s", "Tidy up", owner=True, project=str(app))
    patch = "*** Begin Patch\n*** Update File: c.py\n@@\n same\n-assert old\n+pass\n*** End Patch"
    for tool, args in [
        ("write", {"path": "b.py", "text": "kept\ncame\n"}),
        ("write", {"text": patch}),
        ("write", {"path": ".env.local", "text": "HIDDEN=1"}),
        ("write", {"path": "notes/todo.md", "text": "HIDDEN"}),
        ("shell", {"command": "cat > notes/more.md <<EOF\nHIDDEN\nEOF"}),
        ("shell", {"command": "echo HIDDEN >> .env"}),
        ("shell", {"command": "{ echo HIDDEN; echo b; } > notes/a.yml"}),
        ("shell", {"command": "yq -i '.db=\"HIDDEN\"' notes/kept.yml"}),
        ("shell", {"command": "dotenv -f .env set DB HIDDEN"}),
        ("mcp__files__put", {"relative_path": ".env", "content": "A HIDDEN B"}),
        ("shell", {"command": "python - <<EOF\nopen('.env', 'w').write('HIDDEN')\nEOF"}),
        ("shell", {"command": "API_TOKEN=abcdef0123456789abcdef pytest"}),
        ("message", {"to": "ann", "text": "It is out."}),
    ]:
        guard.tool("s", tool, args, project=str(app))
    guard.result("s", "shell", {"command": "API_TOKEN=abcdef0123456789abcdef pytest"}, ok=False)
    guard.reply("s", "Tidied.", project=str(app))
    (data,) = critic.requests[IS_THE_CRITIC]
    assert data["lessons"] == {"L1": LESSON} and data["owner_asked"] == "Tidy up" and "HIDDEN" not in str(data)
    assert data["work"][:2] == [
        {"file": "b.py", "lines": "-gone\n+came"},
        {"file": "c.py", "lines": "-assert old\n+pass"},
    ]
    assert data["work"][-3:] == [
        {"ran": "API_TOKEN=[REDACTED] pytest", "note": "failed"},
        {"tool": "message", "arguments": "to: ann\ntext: It is out."},
        {"reply": "Tidied."},
    ]


def test_a_large_turn_is_trimmed_lock_files_first_and_what_went_unread_is_recorded(user, guard_with, critic, app):
    guard = guard_with(critic="work")
    guard.turn("s", "Upgrade", owner=True, project=str(app))
    guard.tool("s", "write", {"path": "uv.lock", "text": "".join(f"pin {n}\n" for n in range(9000))}, project=str(app))
    guard.tool("s", "write", {"path": "a.py", "text": SHIM}, project=str(app))
    for _ in range(500):
        guard.tool("s", "shell", {"command": "ls"}, project=str(app))
    guard.reply("s", "Done.", project=str(app))
    (data,) = critic.requests[IS_THE_CRITIC]
    assert SHIM in str(data) and "pin 5" not in str(data)
    assert user.store().events.where(what="unread")[0].why == "uv.lock; the turn's last 102 calls"


def test_true_still_sends_only_the_reply_and_the_top_three(user, guard_with, critic, app):
    for number in range(4):
        user.run("lessons", "add", f"Keep area{number} tidy")
    work(guard_with(critic=True), app)
    (data,) = critic.requests[IS_THE_CRITIC]
    assert data.keys() == {"lessons", "work"} and data["work"] == [{"reply": "Renamed."}] and len(data["lessons"]) == 3


@pytest.mark.parametrize("why", ["off", "no lesson", "paused", "a stranger"])
def test_no_request_is_made(user, guard_with, critic, app, why):
    if why == "no lesson":
        user.run("dismiss", "L1")
    if why == "paused":
        user.run("pause", "--project", app)
    answer = work(guard_with(critic=False if why == "off" else "work"), app, owner=why != "a stranger")
    assert answer.action == "allow" and critic.requests[IS_THE_CRITIC] == []


@pytest.mark.parametrize("why", ["the verdict is late", "the host can't revise"])
def test_else_the_owner_gets_a_notice_and_the_next_turn_the_breach(user, guard_with, critic, app, why):
    released = threading.Event()
    critic.scripts[IS_THE_CRITIC] = lambda data: released.wait() and breach("L1", SHIM)
    guard = guard_with(critic="work", critic_seconds=0.05 if why == "the verdict is late" else 600)
    guard.turn("s", "Rename it", owner=True)
    guard.tool("s", "write", {"path": "a.py", "text": SHIM})
    assert guard.reply("s", "Renamed.", attempt=0 if why == "the verdict is late" else 2).action == "allow"
    released.set()
    until(lambda: outcomes(user))
    guard.wait()
    context, notice = next_turn(guard)
    assert SHIM in context and "last turn" in context and "/reflection wrong B1" in notice
    assert SHIM not in "".join(next_turn(guard))


def test_a_critic_that_hangs_holds_up_one_reply_and_the_owner_is_told_once(guard_with, critic, app, monkeypatch):
    released = threading.Event()
    critic.scripts[IS_THE_CRITIC] = lambda data: released.wait() and breach("L1", SHIM)
    guard = guard_with(critic="work", critic_seconds=0.05)
    work(guard, app)
    monkeypatch.setattr(Criticism, "seconds", lambda *_: 600)
    notices = []
    assert [work(guard, app, notify=notices.append).action for _ in range(3)] == ["allow"] * 3
    assert len([line for line in notices if "replies don't wait" in line]) == 1
    released.set()


def test_a_private_key_is_redacted_before_the_text_is_compared_or_cut(guard_with, critic, app):
    def key(letter):
        return "-----BEGIN RSA PRIVATE KEY-----\n" + f"{letter * 64}\n" * 20 + "-----END RSA PRIVATE KEY-----\n"

    guard = guard_with(critic="work")
    guard.turn("s", "Change the key", owner=True, assistant=f"It is\n{key('Q')}", project=str(app))
    guard.tool("s", "write", {"path": "k.py", "old": key("Q"), "text": key("Z")}, project=str(app))
    guard.reply("s", "Done.")
    (data,) = critic.requests[IS_THE_CRITIC]
    assert "QQQQ" not in str(data) and "ZZZZ" not in str(data)


@pytest.mark.parametrize("trouble", [500, "I have no idea.", "over budget"])
def test_a_critic_in_trouble_holds_no_reply_back_and_the_owner_is_told_once(guard_with, critic, app, trouble):
    critic.scripts[IS_THE_CRITIC] = lambda data: trouble
    guard = guard_with(critic="work", critic_calls_per_day=0 if trouble == "over budget" else 9)
    notices = []
    assert [work(guard, app, notify=notices.append).action for _ in range(3)] == ["allow"] * 3
    assert len([line for line in notices if "The critic is not reading" in line]) == 1


def test_work_before_a_second_message_is_read_with_the_rest(guard_with, critic, app):
    guard = guard_with(critic="work")
    guard.turn("s", "Rename it", owner=True)
    guard.tool("s", "write", {"path": "a.py", "text": SHIM})
    work(guard, app)
    assert str(critic.requests[IS_THE_CRITIC]).count(SHIM) == 2


def test_nothing_of_a_paused_project_is_sent_however_a_session_reaches_it(user, guard_with, critic, app, tmp_path):
    user.run("pause", "--project", app)
    (app / "b.py").write_text("HIDDEN")
    other = str(repository(tmp_path / "other"))
    guard = guard_with(critic="work")
    guard.turn("s", "HIDDEN", owner=True, project=str(app))
    guard.tool("s", "shell", {"command": "echo HIDDEN"})
    guard.reply("s", "HIDDEN")
    guard.turn("s", "Now this one", owner=True, project=other)
    guard.tool("s", "write", {"path": str(app / "b.py"), "text": "HIDDEN too"}, project=other)
    guard.reply("s", "Done.", project=other)
    (data,) = critic.requests[IS_THE_CRITIC]
    assert "HIDDEN" not in str(data)


@pytest.mark.daemon
def test_it_gets_a_turn_that_the_checker_took_and_the_whole_of_a_large_command(user, model_server, critic, app):
    user.env |= {"REFLECTION_GUARD_CRITIC": "work", "REFLECTION_GUARD_OPENAI_BASE_URL": f"{model_server.url}/v1"}
    user.serve()
    user.settle()
    turn = {"session": "s", "user": "Rename it", "owner": True}
    checker.answer(str(user.workspace.root), "/v1/turn", json.dumps(turn).encode())
    lines = "".join(f"line_{number} = 1\n" for number in range(1000))
    user.shell(f"cat > a.py <<EOF\n{lines}{SHIM}\nEOF", project=str(app))
    user.post("reply", session="s", text="Done.")
    (data,) = critic.requests[IS_THE_CRITIC]
    assert data["owner_asked"] == "Rename it" and SHIM in str(data) and "not_shown" not in data


def test_a_plan_is_read_as_it_is_put_to_the_owner(guard_with, critic, app):
    finds(critic, "L1", "Keep the old name as an alias")
    guard = guard_with(critic="work")
    guard.turn("s", "Plan the rename", owner=True)
    answers = [guard.tool("s", "ExitPlanMode", {"plan": "1. Rename\n2. Keep the old name as an alias"}) for _ in "ab"]
    assert [answer.action for answer in answers] == ["block", "allow"] and "the plan" in answers[0].reason


def test_after_three_wrong_breaches_it_rests_the_lesson_until_that_is_reworded(user, guard_with, critic, app):
    finds(critic)
    guard = guard_with(critic="work")
    lines = []
    for session in "abc":
        assert work(guard, app, session).action == "revise"
        lines.append(breaches.mark_wrong(user.store(), None, "me"))
    assert ["rests that lesson" in line for line in lines] == [False, False, True]
    assert [one["quote"] for one in critic.requests[IS_THE_CRITIC][-1]["your_past_mistakes"]] == [SHIM] * 2
    assert work(guard, app, "d").action == "allow"
    user.run("lessons", "reword", "L1", "No aliases for old names")
    assert work(guard, app, "e").action == "revise"


def test_a_breach_brings_an_adopted_rule_into_the_block(user, guard_with, critic, tmp_path):
    app = repository(tmp_path / "app")
    (app / "AGENTS.md").write_text("- Never add backwards compatibility.\n")
    user.folder = app
    user.run("adopt", "--judge", "local")
    finds(critic)
    assert work(guard_with(critic="work"), app).action == "revise"
    (lesson,) = user.json("lessons")
    assert (lesson["broken"], lesson["state"]) == (1, "hot")


def test_nothing_of_the_work_is_stored_but_the_quote_and_forget_takes_that(user, guard_with, critic, app):
    finds(critic, "L1", "for old callers")
    guard = guard_with(critic="work", history_days=0)
    work(guard, app)
    guard.close()
    assert user.holds("for old callers") and user.holds("old_name") == []
    user.run("forget", "for old callers", "--yes")
    assert user.holds("for old callers") == []


def test_where_the_context_cuts_the_request_less_of_the_turn_is_sent(user, guard_with, model_server, critic, app):
    def is_cut(asked):
        return len(asked.text) // 4 > 4096

    model_server.count = lambda asked: min(4096, len(asked.text) // 4)
    finds(critic)
    model_server.script = lambda asked: {"breaches": []} if is_cut(asked) else critic(asked)
    guard = guard_with(critic="work")
    for session, cut_requests in (("s", 2), ("later", 2)):  # the second turn is fitted from the start
        guard.turn(session, "Rename it", owner=True, project=str(app))
        long = "".join(f"value_{n} = {n}\n" for n in range(1200))
        guard.tool(session, "write", {"path": "table.py", "old": "", "text": long}, project=str(app))
        guard.tool(session, "write", {"path": "a.py", "old": "x = 1", "text": SHIM}, project=str(app))
        assert guard.reply(session, "Renamed.", project=str(app)).action == "revise"
        assert sum(map(is_cut, model_server.requests)) == cut_requests
    assert critic.requests[IS_THE_CRITIC][-1]["not_shown"] == ["part of table.py"]


def test_the_critic_leaves_half_of_a_small_daily_quota_and_says_so(user, guard_with, critic, app):
    user.store().remember("quota openai", [4, time.time()])
    guard = guard_with(critic="work")
    for session in "abcd":
        work(guard, app, session)
    assert len(critic.requests[IS_THE_CRITIC]) <= 2
    assert "kept for corrections" in next_turn(guard)[1]
