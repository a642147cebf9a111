"""Candidates, standing lessons, exceptions, and text that recurs."""

import pytest

from reflection_guard.gates.session import Session
from reflection_guard.guarding.rules import engine_of
from reflection_guard.learning.lessons import vetting
from reflection_guard.proposals import builds, decisions
from reflection_guard.records import ToolRequest
from tests.fakes.models import OK, Scripted, judging, verdict
from tests.learning.blocks import block
from tests.support import NPM, teach

UNSURE = {"text": "Don't use npm, use pnpm", "sure": False}


@pytest.fixture
def unsure(learner_with):
    return learner_with(Scripted(judging(lambda *_: verdict(UNSURE))))


async def test_a_candidate_is_not_shown_and_raises_no_proposal_until_it_is_kept(unsure, learner, store):
    assert await teach(unsure, NPM) == [] and block(store) == ""
    assert vetting.keep(store, "L1", "me").standing
    assert "pnpm" in block(store) and len(await learner.triage_waiting()) == 1


async def test_a_candidate_counts_once_it_comes_back_in_another_session(unsure, store):
    await teach(unsure, NPM, NPM, session="a")
    assert block(store) == ""
    await teach(unsure, NPM, session="b")
    assert "(3x)" in block(store) and store.lessons.need("L1").standing


async def test_a_dropped_candidate_returns_only_when_it_is_plainly_taught(unsure, learner, store):
    await teach(unsure, NPM, session="a")
    vetting.drop(store, "L1", "me")
    await teach(unsure, NPM, session="b")
    assert [lesson.state for lesson in store.lessons.all()] == ["withdrawn"]
    await teach(learner, NPM)
    assert [lesson.state for lesson in store.lessons.all()] == ["active"]


@pytest.mark.parametrize(
    ("words", "command", "count"),
    [
        ("why did you run npm again?? pnpm!!", "npm ci", 2),
        ("ffs. PNPM.", "npm i dayjs", 2),
        ("thanks, pnpm it is", "pnpm add dayjs", 1),
        ("No, that's the wrong file.", "npm ci", 1),
    ],
)
async def test_with_no_model_a_grumble_counts_toward_the_lesson_that_was_broken(learner, store, words, command, count):
    await teach(learner, NPM, {"user": words, "tools": [{"tool": "shell", "args": {"command": command}}]})
    assert [lesson.count for lesson in store.lessons.where(state="active")] == [count]


async def test_a_projects_own_rule_is_an_exception_to_a_wider_one_and_to_its_gate(learner, store, clock):
    def stopped(project):
        call = ToolRequest(session="s", tool="shell", args={"command": "npm ci"}, project=project)
        return engine_of(store.gates.all()).tool(call, Session())[0].action == "block"

    async def approve(proposal):
        await builds.carry_out(store, learner.models, decisions.approve(store, proposal.id, "me").id)

    [proposal] = await teach(learner, NPM | {"user": "Never use npm, always use pnpm."})
    await approve(proposal)
    clock.days(1)
    await teach(learner, "In this repo always use npm, not pnpm.", project="/old")
    assert [lesson.state for lesson in store.lessons.all()] == ["active", "active"] and stopped("/old")
    await approve(store.proposals.where(kind="exempt")[0])
    assert not stopped("/old/web") and stopped("/new")
    decisions.set_mode(store, store.gates.all()[0].id, "off", "me")
    assert "use pnpm" in block(store, "/new") and "use pnpm" not in block(store, "/old")
    vetting.drop(store, "L2", "me")
    assert "use pnpm" in block(store, "/old") and store.gates.all()[0].except_in == []


async def test_long_text_that_recurs_word_for_word_teaches_nothing_but_the_words_beside_it_do(learner, store):
    preamble = (
        "Never rename the branch. The session runs in a workspace that the desktop app made for it, and several "
        "such workspaces may be open side by side. Each has a folder for notes, which other agents can read.\n"
    )
    await teach(learner, preamble + "Add a footer.", preamble + "Add a header.")
    assert "branch" in block(store)
    await teach(learner, preamble + "Never use emoji.", preamble + "Add a menu.")
    assert [(one.text, one.count) for one in store.lessons.where(state="active")] == [("Never use emoji", 1)]


async def test_the_same_exception_in_two_projects_leaves_the_wider_lesson_as_it_is(learner, store):
    await teach(learner, "Never use npm, always use pnpm.")
    for project in ("/b", "/c"):
        await teach(learner, "Always use npm, not pnpm.", project=project)
    assert [(one.state, one.project) for one in store.lessons.all()] == [("active", at) for at in (None, "/b", "/c")]
    assert "use pnpm" in block(store, "/a") and "use pnpm" not in block(store, "/c")


async def test_a_wider_lesson_that_is_lifted_in_one_project_holds_in_the_others(learner, learner_with, store):
    await teach(learner, "Never run sudo.")
    await teach(
        learner_with(Scripted(judging(lambda *_: OK | {"withdraws": ["L1"]}))), "sudo is fine here.", project="/b"
    )
    assert "Never run sudo" in block(store, "/a") and "Never run sudo" not in block(store, "/b")
