"""What each release stored must open, whole, in this one. Add a folder and a test for a release; never remake one."""

import shutil
from pathlib import Path

import pytest

from reflection_guard.llm import consent
from reflection_guard.settings import config_folder

pytestmark = pytest.mark.daemon


def open_release(user, version, pending):
    release = Path(__file__).parent / "releases" / version
    for target in (user.workspace.database, user.workspace.queue):
        shutil.copy(release / target.name, target)
    (config := Path(user.env["HOME"]) / ".config/reflection-guard").mkdir(parents=True)
    shutil.copy(release / "config.toml", config)
    assert user.json("status")["pending"] == pending
    user.serve()
    user.settle()
    user.run("doctor")
    return release


def test_the_database_queue_gate_and_settings_of_0_1_0_open_whole(user):
    release = open_release(user, "0.1.0", pending=2)
    assert "(4x): No em dashes" in user.turn("hi") and user.shell("npm ci")["action"] == "block"
    assert [len(user.json(listing)) for listing in ("corrections", "lessons")] == [5, 3]
    assert [proposal["state"] for proposal in user.json("proposals")[:2]] == ["pending", "built"]
    assert user.json("gates")[0]["firings"] == 2
    assert user.json("review", "status")["findings"][0]["kind"] == "duplicate"
    user.run("gates", "test", release / "no-npm-pnpm.toml")


def test_the_database_queue_gate_and_settings_of_0_2_0_open_whole(user):
    release, store = open_release(user, "0.2.0", pending=1), user.store()
    lessons = store.lessons.all()
    assert [(one.state, one.count) for one in lessons] == [
        ("active", 2),
        ("active", 1),
        ("candidate", 1),
        ("active", 0),
    ]
    assert lessons[0].pinned and lessons[3].file.endswith("CLAUDE.md")
    assert store.corrections.need("C2").asked == "Add zod"
    assert [proposal.state for proposal in store.proposals.all()[:3]] == ["pending", "built", "pending"]
    assert store.calls.where(session="s")[0].args == {"command": "npm ci"}
    assert user.post("reply", session="s", text="Good — done.")["action"] == "rewrite"
    assert store.gates.need("not-on-main").source == (release / "not-on-main.toml").read_text()
    user.run("gates", "test", release / "not-on-main.toml")


def test_the_database_queue_gate_and_settings_of_0_3_0_open_whole(user):
    release = open_release(user, "0.3.0", pending=1)
    store = user.store()
    assert [bool(lesson.ends) for lesson in store.lessons.all()] == [False, False, True, False]
    assert [(breach.lesson_id, breach.quote) for breach in store.breaches.all()] == [("L2", "for old callers")]
    assert [(one.kind, one.state) for one in store.proposals.all()[:2]] == [("create", "built"), ("narrow", "pending")]
    assert [firing.subject for firing in store.firings.all()] == ["npm ci", "npm test"]
    assert [user.shell(command)["action"] for command in ("npm ci", "shop checkout")] == ["block", "ask"]
    assert store.gates.need("spending").source == (release / "spending.toml").read_text()
    shutil.copy(release / "consent.json", config_folder())
    assert consent.answers() == {"gemini": False}
