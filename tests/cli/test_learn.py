"""`learn` with a model, `--rejudge`, keeping and dropping, and `pause`."""

import os
import pty
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.fakes.models import OK, data_in, judging, verdict
from tests.support import DASHES, FORCE_PUSH, NPM, ROOT


@pytest.fixture
def with_a_model(user, model_server):
    user.env["REFLECTION_GUARD_OPENAI_BASE_URL"] = f"{model_server.url}/v1"
    user.env["REFLECTION_GUARD_MODEL_RETRIES"] = "0"
    return model_server


def turns_asked(server):
    return [turn["user"] for asked in server.requests for turn in data_in(asked.prompt).get("turns", [])]


def test_learn_says_what_it_needs_sends_batches_and_resumes_after_an_outage(user, with_a_model):
    said = [*(f"Add page {n}" for n in range(99)), "so, no migration for this?"]
    messages = [
        m for text in said for m in ({"role": "assistant", "content": "Done."}, {"role": "user", "content": text})
    ]
    log = user.file("chat.jsonl", [{"messages": messages}])
    script = judging(lambda turn, _: verdict("Add a migration") if "migration" in turn["user"] else OK)
    with_a_model.script = lambda asked: 429 if len(with_a_model.requests) > 2 else script(asked)
    first = user.run("learn", log, "--yes").stderr
    assert "100 exchanges takes 7 calls and about" in first and "failed on 60 exchanges" in first
    with_a_model.script, with_a_model.requests = script, []
    user.run("learn", log, "--yes")
    assert sorted(turns_asked(with_a_model)) == sorted(said[40:]) and len(with_a_model.requests) == 4
    assert [(one["text"], one["count"], one["quotes"]) for one in user.json("lessons") if one["state"] == "hot"] == [
        ("Add a migration", 1, said[-1:])
    ]
    assert user.json("learn", log, "--yes")["known"] == 100


def test_rejudge_withdraws_what_a_model_denies_but_nothing_that_the_owner_kept_pinned_or_gated(user, model_server):
    rules = ["Never use emoji.", "Never run sudo.", "Never use tables.", "Never force push."]
    user.learn(*({"assistant": "Done.", "user": rule} for rule in rules), NPM)
    user.run("lessons", "keep", "L1")
    user.run("lessons", "pin", "L2")
    user.run("approve", next(p["id"] for p in user.json("proposals") if p["lesson_id"] == "L5"))
    assert "needs a model" in user.run("learn", "--rejudge", ok=False).stderr
    user.env["REFLECTION_GUARD_OPENAI_BASE_URL"] = f"{model_server.url}/v1"
    model_server.script = judging(lambda turn, _: verdict("Don't force-push") if "force" in turn["user"] else OK)
    assert "Nothing was sent" in user.run("learn", "--rejudge", ok=False).stderr and not model_server.requests
    user.run("learn", "--rejudge", "--yes")
    states = {one["id"]: (one["state"], one["count"]) for one in user.json("lessons")}
    hot = ("hot", 1)
    assert states == {"L1": hot, "L2": hot, "L3": ("withdrawn", 0), "L4": hot, "L5": ("gated", 1)}
    model_server.requests.clear()
    user.run("learn", "--rejudge", "--yes")
    assert not turns_asked(model_server)
    user.run("doctor")


@pytest.mark.slow
def test_learn_offers_the_best_ten_candidates_with_a_key_each(user, with_a_model):
    with_a_model.script = judging(lambda turn, _: verdict({"text": f"Mind {turn['user']}", "sure": False}))
    rows = user.file("rows.jsonl", [{"user": f"file{n}.txt"} for n in range(12)])
    ours, theirs = pty.openpty()
    learn = subprocess.Popen(user.command("learn", rows), env=user.env, stdin=theirs, stdout=theirs)
    screen = b""
    for number, key in enumerate("kdssssssss", 1):
        while screen.count(b"You said") < number:
            screen += os.read(ours, 4096)
        os.write(ours, key.encode())
    assert learn.wait() == 0
    assert sorted(one["state"] for one in user.json("lessons")) == ["candidate"] * 10 + ["hot", "withdrawn"]


def test_an_added_or_reworded_lesson_is_triaged_at_once(user):
    assert "Proposal P1" in user.run("lessons", "add", "Never run sudo").stdout
    assert "Proposal P2" in user.run("lessons", "reword", "L1", "Never force push").stdout


def test_what_the_first_release_learnt_is_not_standing_and_is_offered_for_keeping(user):
    shutil.copy(ROOT / "tests/store/releases/0.1.0/reflection-guard.db", user.workspace.database)
    user.run("lessons", "unpin", "L2")
    states = {lesson["id"]: (lesson["count"], lesson["standing"]) for lesson in user.json("lessons")}
    assert states["L2"] == (2, False)
    assert "lessons vet" in user.run("status").stdout
    offered = [lesson["id"] for lesson in user.json("lessons", "vet")]
    user.run("lessons", "keep", *offered)
    assert offered == ["L2"] and "lessons vet" not in user.run("status").stdout


@pytest.mark.daemon
def test_a_paused_project_learns_nothing_while_its_gates_hold(user, tmp_path):
    user.run("gates", "add", user.file("force.toml", FORCE_PUSH))
    user.serve()
    user.run("pause")
    user.turn(DASHES["user"], project=str(tmp_path / "web"))
    assert user.shell("git push -f", project=str(tmp_path))["action"] == "block"
    user.settle()
    assert user.json("status")["turns"] == 0
    user.run("resume")
    user.turn(DASHES["user"], project=str(tmp_path))
    user.settle()
    assert len(user.json("lessons")) == 1


def test_learn_with_no_file_names_only_the_history_that_is_there(user):
    assert "No assistant's history was found" in user.run("learn", ok=False).stderr
    (sessions := Path(user.env["HOME"], ".codex", "sessions")).mkdir(parents=True)
    assert f"`reflection-guard learn {sessions}`" in user.run("learn", ok=False).stderr
