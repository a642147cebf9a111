"""A lesson with a last day."""

import json
from datetime import datetime

import pytest

from reflection_guard.learning.lessons import editing, vetting
from reflection_guard.learning.lessons.choosing import Choice, ShowableLessons
from reflection_guard.learning.lessons.editing import end_in
from reflection_guard.learning.lessons.vetting import news_of
from reflection_guard.proposals import builds, decisions
from reflection_guard.store import copies, snapshot
from tests.fakes.models import OK, Scripted, data_in, judging
from tests.learning.blocks import block
from tests.support import teach, work_off

SAID = datetime(2026, 12, 29, 12).timestamp()
ENDS = datetime(2027, 1, 11).timestamp()


@pytest.fixture(autouse=True)
def in_december(clock):
    clock.now = SAID


@pytest.mark.parametrize("day", ["10 January", "Jan 10th.", "January 10, 2027", "2027-01-10", "Sunday 10 January"])
def test_a_plain_date_is_the_last_day(day):
    assert end_in(f"Don't deploy until {day}", SAID) == ENDS


@pytest.mark.parametrize(
    "tail",
    ["the tests pass", "10", "10am", "January", "Friday", "01/10/2027", "3.12", "10 January 2020", "10 May is fixed"],
)
def test_anything_else_is_no_end(tail):
    assert end_in(f"Don't deploy until {tail}", SAID) is None


async def test_a_model_gives_the_day_from_the_turns_date_and_what_the_lesson_reversed_returns(
    learner, learner_with, store, clock
):
    await teach(learner, "Always use pnpm, not npm.")
    lesson = {"text": "Nimm npm statt pnpm", "until": "2027-01-10", "reverses": "L1"}
    await teach(learner_with(model := Scripted(judging(lambda *_: OK | {"lessons": [lesson]}))), "Bis 10.1. nimm npm")
    assert data_in(model.requests[0].prompt)["turns"][0]["date"] == "Tuesday 2026-12-29"
    clock.now = ENDS - 1
    await work_off(learner)
    assert [one.state for one in store.lessons.all()] == ["contradicted", "active"]
    clock.now = ENDS
    await work_off(learner)
    assert [one.state for one in store.lessons.all()] == ["active", "ended"]


async def test_it_leaves_the_block_by_the_clock_alone_and_its_end_is_announced(learner, store, clock):
    vetting.remember(store, "Don't deploy until 10 January", None, "me")
    copies.publish(store)
    kept = ShowableLessons(snapshot.last(store.workspace).lessons)
    assert [bool(Choice(kept, None, now, store.decay, 1000).first_turn().ids) for now in (ENDS - 1, ENDS)] == [1, 0]
    clock.now = ENDS
    assert block(store) == ""
    await work_off(learner)
    assert "has ended. `/reflection keep L1` brings it back" in news_of(store, store.lessons.need("L1")).text
    assert vetting.keep(store, "L1", "me").ends is None and "deploy" in block(store)


async def test_its_gate_ends_with_it(learner, store, clock):
    [proposal] = await teach(learner, "Never force push.")
    await builds.carry_out(store, learner.models, decisions.approve(store, proposal.id, "me").id)
    editing.reword(store, "L1", "Never force push until 10 January", "me")
    assert [gate.ends for gate in store.gates.all()] == [ENDS]
    clock.now = ENDS
    await work_off(learner)
    assert [gate.mode for gate in store.gates.all()] == ["off"] and not store.proposals.where(kind="retire")
    assert "Its gate is off" in news_of(store, store.lessons.need("L1")).text and not store.replay_differences()


def test_lessons_add_reads_the_date(user):
    assert user.json("lessons", "add", "Don't deploy until 10 January 2999")["ends"].startswith("2999-01-1")
    assert "ends 2999-01-11" in user.run("lessons").stdout


def test_a_gate_that_is_built_for_it_stops_holding_with_no_daemon_to_record_the_end(user, monkeypatch):
    user.run("lessons", "add", "Never force push until 10 January 2999")
    user.run("approve", "P1")
    call = json.dumps({"tool": "shell", "args": {"command": "git push -f"}})
    assert '"block"' in user.run("check", "--json", stdin=call).stdout
    monkeypatch.setattr("time.time", lambda: datetime(2999, 1, 11, 23).timestamp())
    assert '"allow"' in user.run("check", "--json", stdin=call).stdout
