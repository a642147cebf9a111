import asyncio
import csv
import io
import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflection_guard.errors import GuardError
from reflection_guard.learning.learner import Learner
from reflection_guard.learning.lessons import editing
from reflection_guard.llm.models import Models
from reflection_guard.privacy import forgetting
from reflection_guard.proposals import builds, decisions
from reflection_guard.records import Category
from reflection_guard.review import runs
from reflection_guard.settings import Settings
from reflection_guard.store.store import Store
from reflection_guard.workspace import Workspace
from tests.review.three_months import generate
from tests.support import DASHES, NPM, User, examples, teach, until


@pytest.fixture
async def history(learner, clock, user):
    await generate(learner, clock)
    return user


def state(store):
    return [table.all() for table in (store.lessons, store.proposals, store.gates, store.corrections)]


def accept_all(user):
    findings = user.json("review", "start")["findings"]
    user.run("review", "accept", *(finding["number"] for finding in findings if not finding["question"]))
    return findings


@pytest.mark.slow
def test_the_audit_finds_what_was_planted_and_apply_again_and_undo_give_the_expected_states(history, store):
    (agents := store.workspace.root / "AGENTS.md").write_bytes(mine := b"# Mine\r\ncaf\xe9\r\n")
    before = state(store)
    findings = accept_all(history)
    assert (
        sorted(f["kind"] for f in findings)
        == "contradiction duplicate duplicate enforce narrow promote recurring stale widen".split()
    )
    assert state(store) == before and all(f["evidence"] and f["impact"] for f in findings)
    question = next(f["number"] for f in findings if f["question"])
    assert (
        "waits for an answer"
        in json.loads(history.run("review", "accept", question, "--json", ok=False).stderr)["error"]
    )
    history.run("review", "answer", question, "no")

    history.run("review", "apply")
    applied = state(store)
    by_text = {lesson.text: lesson for lesson in store.lessons.all()}
    assert by_text["Use tabs, not spaces"].state == "contradicted" and store.lessons.count(state="merged") == 1
    assert sorted(gate.mode for gate in store.gates.all()) == ["enforce"] * 4 + ["off"]
    assert [(p.kind, p.state) for p in store.proposals.all() if p.kind != "create"] in (
        [("widen", "pending"), ("narrow", "pending")],
        [("narrow", "pending"), ("widen", "pending")],
    )
    assert agents.read_bytes().startswith(mine) and b"your sources <!-- L2 -->\r\n" in agents.read_bytes()
    history.run("review", "apply")
    assert state(store) == applied
    history.run("review", "undo")
    assert state(store) == before and agents.read_bytes() == mine and store.replay_differences() == []
    assert not any(finding["question"] for finding in history.json("review", "start")["findings"])


@pytest.mark.slow
def test_widening_and_narrowing_take_effect_once_approved(history, store):
    accept_all(history)
    history.run("review", "apply")
    for proposal in store.proposals.where(state="pending"):
        history.run("approve", proposal.id)
    commands = ("npx create-app", "npm ci", "git push -f fork", "git push -f origin")
    bodies = "\n".join(json.dumps({"tool": "shell", "args": {"command": command}}) for command in commands)
    assert [line.split()[0] for line in history.run("check", stdin=bodies).stdout.splitlines()] == [
        "block",
        "block",
        "allow",
        "block",
    ]


@pytest.mark.slow
def test_what_changed_meanwhile_is_skipped_and_a_crash_in_the_middle_leaves_nothing(history, store):
    findings, before = accept_all(history), state(store)
    crash = """import os, sys
from reflection_guard.review import runs
from reflection_guard.store.store import Store
from reflection_guard.workspace import Workspace
real = runs._apply
runs._apply = lambda store, finding, *more: os._exit(9) if finding.number > 5 else real(store, finding, *more)
runs.apply(Store(Workspace(sys.argv[1])), None, "me")"""
    assert subprocess.run([sys.executable, "-c", crash, store.workspace.root]).returncode == 9
    assert state(store) == before and runs.current(store).state == "open"

    stale = next(finding for finding in findings if finding["kind"] == "stale")
    history.run("gates", "shadow", stale["gate"])
    assert "changed after the audit" in history.json("review", "apply")["findings"][stale["number"] - 1]["outcome"]
    history.run("review", "archive")
    assert "archived" in history.run("review", "undo", ok=False).stderr
    history.run("review", "discard")
    assert history.json("review", "history") == []


@pytest.mark.slow
def test_in_a_terminal_the_review_asks_about_each_finding(user, store):
    for text in ("No em dashes", "Stop using em dashes"):
        user.run("lessons", "add", text)
    ours, theirs = pty.openpty()
    os.write(ours, b"a\ny\n")
    subprocess.run(user.command("review"), stdin=theirs, env=user.env, capture_output=True, check=True)
    assert [lesson.count for lesson in store.lessons.where(state="active")] == [2]


@pytest.mark.slow
def test_an_export_imports_whole_or_not_at_all_and_csv_holds_no_formula(history, env, tmp_path):
    history.run("lessons", "add", '=HYPERLINK("x");=1')
    exported, fresh = history.run("export").stdout, User(tmp_path / "new", env, tmp_path)
    assert (
        "cut short" in fresh.run("import", fresh.file("half", "\n".join(exported.splitlines()[:50])), ok=False).stderr
    )
    fresh.run("import", fresh.file("all", exported))
    assert fresh.run("export").stdout == exported and fresh.run("reflect").stdout == history.run("reflect").stdout
    assert fresh.json("import", "all")["imported"] == 0
    assert (
        list(csv.DictReader(io.StringIO(history.run("export", "--csv", "lessons").stdout)))[-1]["text"]
        == '\'=HYPERLINK("x");=1'
    )


@pytest.mark.daemon
@pytest.mark.parametrize("what", ["L1", "C1", "zanzibar"])
def test_forget_erases_the_text_from_every_file(user, what):
    user.learn({"assistant": "Zanzibar is lovely.", "user": 'Never say "Zanzibar", I told you.'}, DASHES)
    user.serve()
    user.run("approve", next(p["id"] for p in user.json("proposals") if "Zanzibar" in p["lesson"]))
    user.run("review", "start")
    until(lambda: list(user.workspace.backups.glob("*.db")))
    assert len(user.holds("Never say")) > 3
    user.run("forget", what)
    assert user.holds("Never say") == [] and (what != "zanzibar" or user.holds("anzibar") == [])
    assert user.turn("hi").endswith("No em dashes") and "gives the stored state" in user.run("doctor").stdout


def test_history_is_kept_only_for_its_period(user, store, clock):
    user.learn({"assistant": "An ordinary reply.", "user": "Great. Can you draft an ordinary request for leave?"})
    assert user.holds("ordinary reply") and not user.holds("ordinary request")
    clock.days(31)
    store.prune_calls(30)
    store.db.close()
    assert not user.holds("ordinary reply")


OPERATIONS = {
    "add": lambda s, a, b: editing.add(s, "No em dashes", Category.STYLE_VIOLATION, "me"),
    "reword": lambda s, a, b: editing.reword(s, a, f"Never use sed {b}", "me"),
    "pin": lambda s, a, b: editing.pin(s, a, "me"),
    "merge": lambda s, a, b: editing.merge(s, a, b, "me"),
    "split": lambda s, a, b: editing.split(s, a, "Part of it", [b], "me"),
    "supersede": lambda s, a, b: editing.retire(s, a, "superseded", "me", by=b),
    "invalidate": lambda s, a, b: editing.retire(s, a, "invalidated", "me"),
    "revalidate": lambda s, a, b: editing.revalidate(s, a, "me"),
    "dismiss": lambda s, a, b: editing.dismiss(s, a, "me"),
    "build": lambda s, a, b: asyncio.run(builds.carry_out(s, Models(Settings(), s), decisions.approve(s, a, "me").id)),
    "reject": lambda s, a, b: decisions.reject(s, a, "me"),
    "undo": lambda s, a, b: decisions.undo(s, a, "me"),
    "review": lambda s, a, b: (runs.start(s, "me"), runs.decide(s, None, 1, "accepted"), runs.apply(s, None, "me")),
    "undo review": lambda s, a, b: runs.undo(s, None, "me"),
    "forget": lambda s, a, b: forgetting.forget(s, [f"L{a}", f"C{a}", "pnpm"][int(b) - 1], "me"),
}
IDS = st.sampled_from("123")


@given(st.lists(st.tuples(st.sampled_from([*OPERATIONS, "teach"]), IDS, IDS), min_size=4, max_size=14))
@settings(max_examples=examples(60))
@pytest.mark.slow
def test_any_sequence_of_operations_replays_to_the_live_state(local, steps):
    with TemporaryDirectory() as folder:
        store = Store(Workspace(folder))
        learner = Learner(store, Models(Settings(), store), local)
        asyncio.run(teach(learner, NPM, DASHES))
        for name, a, b in steps:
            if name == "teach":
                asyncio.run(teach(learner, [NPM, DASHES, "I told you: use npm, not pnpm."][int(a) - 1]))
                continue
            with suppress(GuardError):
                OPERATIONS[name](store, a, b)
        assert store.replay_differences() == []
        hot = list(store.hottest())
        store.refresh_hot_list()
        assert sorted(hot, key=str) == sorted(store.hottest(), key=str)
        store.db.close()


def test_doctor_notices_a_change_that_has_no_event(user, store):
    user.learn(DASHES)
    store.lessons.put(store.lessons.need("L1").but(count=9))
    assert "lesson L1" in user.run("doctor", ok=False).stdout
