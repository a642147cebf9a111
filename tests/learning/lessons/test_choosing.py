"""What each turn is shown, and the line that the owner is."""

import pytest

from reflection_guard import Guard
from reflection_guard.learning.lessons import editing
from reflection_guard.learning.lessons.choosing import Choice, ShowableLessons
from reflection_guard.proposals import builds, decisions
from reflection_guard.records import Category, Lesson, Turn
from reflection_guard.settings import Settings
from tests.learning.blocks import choice
from tests.support import NPM, LiveHandler, teach, thirty_rules


def add(store, text, days_ago=0, **fields):
    seen = store.now() - days_ago * 86_400
    fields = {
        "category": Category.STYLE_VIOLATION,
        "first_seen": seen,
        "last_seen": seen,
        "vouched_by": "model",
    } | fields
    return store.save(Lesson(id=store.lessons.next_id(), text=text, **fields), "learnt", "me")


def others(block):
    return [line.removeprefix("- ") for line in block.partition("Also holds here:\n")[2].splitlines()]


def turn(hot, user="Go on", session="s", **more):
    hot.state.refresh()
    return hot.turn(Turn(session=session, user=user, **{"owner": True} | more))


def test_a_first_turn_gets_the_list_with_what_does_not_decay_first(store):
    for number in range(3):
        add(store, f"Hot {number}", count=5)
    add(store, "Recent", 80, count=9)
    add(store, "Too old", 91, count=9)
    add(store, "Give times in CET", 400, standing=True)
    add(store, "Pinned", 400, pinned=True)
    add(store, "Elsewhere", project="/b")
    add(store, "A candidate", state="candidate")
    hot = LiveHandler(store, Settings())
    assert others(turn(hot, project="/a")) == ["Pinned", "Give times in CET", "Recent"]
    assert others(later := turn(hot, project="/a")) == [] and later.count("Hot") == 3
    assert len(others(turn(hot, project="/a", compacted=True))) == 3
    assert len(others(turn(hot, session="cron", automated=True))) == 3
    assert turn(hot, session="theirs", owner=False) == ""
    hot.state.flush()
    assert others(turn(LiveHandler(store, Settings()), project="/a")) == []  # a restart doesn't send it again


def test_a_later_turn_adds_two_at_most_new_ones_or_those_past_the_budget_that_bear_on_it(store):
    for rule in thirty_rules():
        add(store, rule, count=5)
    add(store, "Invoices are rounded half up", 20)
    hot = LiveHandler(store, Settings(lesson_tokens=50))
    hot.state.refresh(anyway=True)
    assert len(others(turn(hot))) == 5
    assert others(turn(hot, "Change the menu")) == []
    assert others(turn(hot, "Fix the invoice total")) == ["Invoices are rounded half up"]
    assert others(turn(hot, "Fix the invoice total")) == []
    for number in range(3):
        add(store, f"New {number}")
    assert [others(turn(hot)) for _ in range(3)] == [["New 0", "New 1"], ["New 2"], []]


def test_a_host_that_drops_our_context_gets_the_list_on_every_turn(store):
    for rule in thirty_rules():
        add(store, rule)
    hot = LiveHandler(store, Settings())
    assert [len(others(turn(hot, host="hermes"))) for _ in range(2)] == [27, 27]


def test_lessons_and_the_report_say_what_is_sent_and_what_it_costs(store, user):
    for rule in thirty_rules():
        editing.add(store, rule, Category.SCOPE_DRIFT, "me", "/a")
    user.env["REFLECTION_GUARD_LESSON_TOKENS"] = "100"
    sent = [lesson["sent"] for lesson in user.json("lessons")]
    assert [sent.count(when) for when in ("every turn", "first turn", "when relevant")] == [3, 11, 16]
    [cost] = user.json("report")["projects"]
    assert cost["lessons"] == 14 and cost["first_turn_tokens"] > cost["later_turn_tokens"] > 0
    assert len(others(user.run("reflect", "--all", "--project", "/a").stdout)) == 11


@pytest.mark.parametrize("wanted", [True, False])
def test_a_notice_comes_once_a_turn_in_its_project_and_a_proposal_in_three_sessions(tmp_path, wanted):
    with Guard(tmp_path / "w", settings=Settings(notices=wanted)) as guard:

        def notices(session, project="/a", **more):
            guard.turn(session, "Go on", project=project, notify=(lines := []).append, **{"owner": True} | more)
            return lines + [notice for notice in [guard.reply(session, "Done.").notice] if notice]

        guard.tool("s", **NPM["tools"][0], project="/a")
        guard.turn("s", NPM["user"], owner=True, project="/a")
        guard.wait()
        guard.wait()
        assert notices("s", "/b") == notices("x", owner=False) == notices("y", automated=True) == []
        lines = [notices(session) for session in ("s", "s", "t", "u", "v")]
    assert [len(found) for found in lines] == [wanted, 0, wanted, wanted, 0]
    if wanted:
        assert "/reflection dismiss L1" in lines[0][0] and "approve P1" in lines[0][0] and "L1" not in lines[2][0]


@pytest.mark.parametrize("limit", [10, 700, 1500, 10_000])
def test_the_block_fits_its_host_and_no_lesson_is_cut(store, limit):
    for number in range(40):
        add(store, f"Rule {number} " + "ü" * 250 + " unless asked")
    roomy = Choice(ShowableLessons(store.showable()), None, store.now(), store.decay, 100_000, limit)
    for shown in (roomy.first_turn(), roomy.later_turn("Go on", set(), 0), roomy.every_turn("Go on")):
        assert len(shown.block.encode()) <= limit and shown.block.count("unless asked") == len(shown.ids)
    assert len(roomy.first_turn().block.encode()) > limit - 600


async def test_a_gated_lesson_leaves_only_the_top_three_and_returns_there_when_corrected_again(learner, store, clock):
    [proposal] = await teach(learner, NPM)
    await builds.carry_out(store, learner.models, decisions.approve(store, proposal.id, "me").id)
    shown = choice(store).first_turn()
    assert not shown.top and [one.lesson for one in shown.others] == ["L1"]
    clock.days(1)
    await teach(learner, NPM)
    assert [one.lesson for one in choice(store).top()] == [one.lesson for one in store.hottest()] == ["L1"]
