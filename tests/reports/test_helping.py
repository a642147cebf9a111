"""What `status` answers to "Is it helping?"."""

import json
import os

import pytest

from reflection_guard.proposals.decisions import add_gate
from reflection_guard.records import Exchange, Firing
from reflection_guard.reports import status
from tests.support import DASHES, FORCE_PUSH, teach


async def live_through(learner, clock, kind, turns, repeats):
    with learner.store.transaction():
        for number in range(turns - repeats):
            learner.store.inbox.settle(Exchange(id=f"{kind}:{number}", time=clock(), user=""), "local")
    for number in range(repeats):
        clock.days(0.01)
        await teach(learner, DASHES, id=f"{kind}:again {number}")


@pytest.mark.parametrize(
    ("before", "since", "days", "verdict"),
    [
        ((120, 9), (200, 1), 8, "better"),
        ((120, 9), (200, 1), 3, "too early"),
        ((120, 9), (40, 0), 30, "too early"),
        ((120, 4), (120, 2), 8, "no clear change"),
        ((200, 2), (100, 8), 8, "worse"),
        ((10, 2), (200, 1), 8, "nothing to compare"),
    ],
)
async def test_the_verdict_needs_enough_turns_days_and_difference(learner, clock, before, since, days, verdict):
    await live_through(learner, clock, "file", *before)
    clock.days(1)
    first_live_turn = learner.store.now()
    await live_through(learner, clock, "live", *since)
    clock.days(days)
    figures = status.helping(learner.store)
    assert (figures.verdict, figures.installed) == (verdict, pytest.approx(first_live_turn, abs=0.01))
    assert (figures.before.turns, figures.before.repeats) == (before[0], before[1] - 1)  # the first is no repeat
    assert (figures.since.turns, figures.since.repeats) == since
    assert "The local judge guessed" in "\n".join(status.caveats(figures))


def test_each_stop_counts_once_as_held_excused_or_wrong(user, store):
    add_gate(store, "force", FORCE_PUSH, "me")
    firings = [
        {"action": "block", "call": "held"},
        {"action": "block", "call": "allowed"},
        {"action": "excused", "call": "allowed", "overridden": True},
        {"action": "ask", "overridden": True},
        {"action": "block", "shadow": True},
        {"action": "ask", "subject": "git push -f fork"},
    ]
    store.firings.add(Firing(id=str(n), time=store.now() + n, gate="force", **one) for n, one in enumerate(firings))
    user.run("wrong", "force")
    said = user.run("status").stdout
    assert said.startswith("Is it helping?") and "Stopped by gates: 4; excused: 2; marked wrong: 1" in said
    assert "force (wrong): git push -f fork" in said and "You did not want 3 of 4 stops by force." in said
    assert user.json("report")["gates"][0]["standing"] == "stops too much"


def test_a_gate_that_was_mended_is_judged_by_its_new_rule(user, store, clock):
    add_gate(store, "force", FORCE_PUSH, "me")
    store.firings.add([Firing(id="old", time=store.now(), gate="force", action="block", overridden=True)])
    assert user.json("report")["gates"][0]["standing"] == "stops too much"
    clock.days(1)
    add_gate(store, "force", f'{FORCE_PUSH}[[unless]]\nbranch = "scratch"\n', "me")
    store.firings.add([Firing(id="new", time=store.now(), gate="force", action="block")])
    [gate] = user.json("report")["gates"]
    assert (gate["standing"], gate["stops"], gate["wrong"]) == ("holds", 2, 1)


def test_a_daemon_that_has_its_lock_but_does_not_answer_is_not_running(user):
    with user.workspace.lock("daemon"):
        (user.workspace.locks / "daemon").write_text(json.dumps({"pid": os.getpid()}))
        assert not user.json("status")["running"] and "not answering" in user.run("status").stdout
        (user.workspace.locks / "daemon").write_text("")


async def test_history_that_the_local_judge_read_is_not_compared_with_turns_that_a_model_read(learner, clock):
    await live_through(learner, clock, "file", 200, 2)
    clock.days(1)
    await live_through(learner, clock, "live", 100, 8)
    learner.store.db.run("UPDATE inbox SET judge = 'host' WHERE id LIKE 'live:%'")
    clock.days(8)
    figures = status.helping(learner.store)
    assert figures.verdict == "nothing to compare" and "different judges" in "".join(status.caveats(figures))
