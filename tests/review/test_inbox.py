"""The inbox and its verbs, in the terminal."""

import json

import pytest

from reflection_guard.guarding.allowing import open_stops
from reflection_guard.proposals.decisions import add_gate
from reflection_guard.records import Firing
from reflection_guard.review import runs
from reflection_guard.store import exceptions
from tests.review.waiting import lesson, one_of_each
from tests.support import FORCE_PUSH


@pytest.fixture
def keys(store):
    return one_of_each(store)


def test_the_bare_command_lists_every_kind_and_changes_nothing(user, store, keys):
    events = store.events.count()
    assert {item["kind"]: item["id"] for item in user.json()} == keys
    assert all(f"`reflection-guard approve {key}`" in user.run().stdout for key in keys.values())
    assert store.events.count() == events


def test_approve_says_yes_to_every_kind_at_once(user, store, keys):
    assert len(user.json("approve", *keys.values())) == len(keys)
    assert [proposal.state for proposal in store.proposals.all()[:2]] == ["built", "built"]
    states = {one.id: one.state for one in store.lessons.all()}
    assert states == {"L1": "active", "L2": "merged", keys["withdrawal"]: "withdrawn", keys["candidate"]: "active"}
    assert store.breaches.need("B1").outcome == "unmended"
    assert [(one.gate, one.call) for _, one in exceptions.granted(store.workspace)] == [("paying", "c")]
    assert user.json() == []


def test_reject_says_no_to_every_kind_and_none_comes_back(user, store, keys):
    user.run("reject", *keys.values())
    assert store.lessons.need(keys["withdrawal"]).state == "active"
    assert store.lessons.need(keys["candidate"]).state == "withdrawn"
    assert store.breaches.need("B1").outcome == "wrong" and not list(exceptions.granted(store.workspace))
    store.firings.add([store.firings.need("job").but(id="its next run", session="cron 2")])
    user.run("review", "start")
    assert user.json() == []


def test_one_bad_id_decides_none_and_a_second_yes_does_not_turn_a_withdrawal_round(user, keys):
    assert "no breach 'B7'" in user.run("approve", *keys.values(), "B7", ok=False).stderr
    assert len(user.json()) == len(keys)
    user.run("approve", keys["withdrawal"])
    assert "It is withdrawn" in user.run("approve", keys["withdrawal"], ok=False).stderr


def test_approving_a_withdrawal_puts_the_newer_word_in_its_place(user, store):
    newer = lesson(store, "Use spaces, not tabs", state="candidate")
    older = lesson(store, "Use tabs, not spaces", challenged="spaces from now on", challenger=newer.id)
    assert [item["id"] for item in user.json()] == [older.id]
    user.run("approve", older.id)
    assert [one.id for one in store.lessons.where(state="active")] == [newer.id]


def test_change_rewords_a_candidate_and_answers_a_finding(user, store, keys):
    assert user.json("change", keys["candidate"], "Mention rain")["state"] == "active"
    lesson(store, "Use tabs, not spaces")
    spaces = lesson(store, "Use spaces, not tabs")
    [finding] = [one for one in runs.start(store, "me").findings if one.kind == "contradiction"]
    user.run("change", f"R2.{finding.number}", spaces.id)
    assert [one.text for one in store.lessons.where(state="contradicted")] == ["Use tabs, not spaces"]


def test_the_weekly_review_waits_a_week_and_leaves_a_review_in_hand_alone(store, clock):
    for _ in range(2):
        lesson(store, "Be kind to the reader")
    for days, reviews in ((0, 0), (6, 0), (2, 1), (6, 1)):
        clock.days(days)
        runs.start_weekly(store)
        assert store.reviews.count() == reviews
    runs.decide(store, None, 1, "accepted")
    clock.days(8)
    runs.start_weekly(store)
    assert [review.state for review in store.reviews.all()] == ["open"]


@pytest.mark.parametrize("words", [["wrong"], ["wrong", "forc"], ["gates", "override", "force"]])
def test_wrong_marks_the_last_stop_which_can_still_be_allowed(user, store, words):
    add_gate(store, "force", FORCE_PUSH, "me")
    store.firings.add([Firing(id="f", time=store.now(), gate="force", action="block", subject="git push -f fork")])
    assert "git push -f fork" in user.run(*words).stdout
    assert user.json("status")["helping"]["gates"] == {"force": {"stops": 1, "excused": 0, "wrong": 1}}
    assert [stop.id for stop in open_stops(store)] == ["f"]


def test_wrong_takes_the_breach_if_that_came_after_the_stop(user, store, keys):
    store.breaches.put(store.breaches.need("B1").but(outcome="told", time=store.now() + 1))
    assert user.json("wrong")["id"] == "B1" and not store.firings.need("job").overridden


def test_help_leads_with_ten_commands_and_puts_every_other_in_a_group(user):
    sections = user.run("--help").stdout.split("\n\n")
    [first, *rest] = sections[next(place for place, one in enumerate(sections) if one.startswith("Options")) + 1 :]
    assert first.startswith("Everyday") and sum(line[2] != " " for line in first.splitlines()[1:]) <= 10
    assert not any(one.startswith("Others") for one in rest)


@pytest.mark.parametrize(
    ("words", "action"),
    [(words, "allow") for words in ("", "--json", "--workspace /tmp/w --json", "status", "wrong --help")]
    + [(words, "ask") for words in ("wrong", "change g x", "move a", "replay", "approve L1 B2", "reject R1.1")]
    + [(words, "ask") for words in ("reject P1 --why --help", "change g -- npm is fine --help")],
)
def test_the_assistant_may_read_the_inbox_but_not_decide_it(user, words, action):
    call = {"tool": "shell", "args": {"command": f"reflection-guard {words}"}}
    assert user.json("check", stdin=json.dumps(call))["action"] == action
