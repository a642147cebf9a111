"""Where a lesson holds, and that it says all that the owner said."""

import pytest

from reflection_guard.learning.history.importer import Importer
from reflection_guard.learning.lessons import editing
from reflection_guard.records import Exchange
from tests.fakes.models import OK, Scripted, data_in, judging, verdict
from tests.learning.blocks import block
from tests.support import DASHES, teach

SIX = [
    "Never use npm for installing things",
    "Always run the tests before a commit",
    "Never push to the main branch",
    "Never use emoji in commit messages",
    "Always update the changelog file",
    "Never edit the generated client code",
]
LONG = (
    "Never deploy the billing service, the invoicing worker or the payment gateway to the production cluster on a "
    "Friday, over a weekend or on the day before a public holiday unless the engineer who is on call has signed off"
)


def answering(*lessons):
    return Scripted(judging(lambda *_: OK | {"lessons": list(lessons)}))


def active(store):
    return [(lesson.text, lesson.count) for lesson in store.lessons.where(state="active")]


@pytest.mark.parametrize(
    ("words", "project"),
    [
        ("Never say that Acme is about to cancel.", "/a"),
        ("Never say that we lost the acme deal.", "/a"),
        ("Never mention the globex merger in replies.", "/a"),
        ("There are console.log calls everywhere. In this repo, never use console.log.", "/a"),
        ("There are console.log calls everywhere. Never use console.log.", "/a"),
        ("Never use console.log in any of my projects.", None),
        ("Never say sorry.", None),
        ("Always keep replies short.", None),
        ("From now on, call me Sam.", None),
    ],
)
async def test_with_no_model_only_a_rule_for_prose_or_for_all_projects_holds_everywhere(learner, store, words, project):
    await teach(learner, words, project="/a")
    assert [lesson.project for lesson in store.lessons.all()] == [project]


@pytest.mark.parametrize(
    ("words", "text", "project"),
    [
        ("never say that Acme is leaving", "Never say that Acme is leaving", "/a"),
        ("in this repo, keep it short", "Keep answers short", "/a"),
        ("always answer in French", "Answer in French", None),
        ("never mention Acme, in any project", "Never mention Acme", None),
    ],
)
async def test_a_model_cannot_spread_a_name_or_what_was_said_of_this_project(learner_with, store, words, text, project):
    await teach(learner_with(answering({"text": text, "everywhere": True})), words, project="/a")
    assert [lesson.project for lesson in store.lessons.all()] == [project]


def test_a_rule_that_two_projects_have_is_widened_only_if_the_owner_takes_the_offer(user):
    said = {"assistant": "Done.", "user": "In this repo, always commit directly to main."}
    user.learn(said | {"project": "/a"})
    assert "`reflection-guard lessons merge L1 L2`" in user.learn(said | {"project": "/b"}).stdout
    assert ["main" in user.run("reflect", "--project", at).stdout for at in ("/a", "/b", "/c")] == [True, True, False]
    user.run("lessons", "merge", "L1", "L2")
    assert "(2x)" in user.run("reflect", "--project", "/c").stdout


async def test_the_owner_can_widen_a_lesson_in_words(learner, learner_with, store):
    await teach(learner, "Never run sudo.", project="/a")
    await teach(learner_with(answering("Never run sudo")), "no sudo, in any project", project="/b")
    assert [(lesson.project, lesson.count) for lesson in store.lessons.all()] == [(None, 2)]


@pytest.mark.parametrize("tasks", [["", "", ""], ["Add a footer.", "Add a menu.", "Fix the header."]])
async def test_six_rules_said_three_times_are_six_lessons_at_3x(learner_with, store, tasks):
    learner = learner_with(Scripted(judging(lambda turn, _: OK | {"lessons": [r for r in SIX if r in turn["user"]]})))
    for session, task in enumerate(tasks):
        await teach(learner, f"{'. '.join(SIX)}. {task}", session=str(session))
    assert active(store) == [(rule, 3) for rule in SIX]


async def test_dismissing_one_lesson_of_a_message_leaves_its_others(learner_with, store):
    await teach(learner_with(answering(*SIX)), ". ".join(SIX))
    editing.dismiss(store, "L1", "me")
    assert active(store) == [(rule, 1) for rule in SIX[1:]]


async def test_a_dismissed_rule_does_not_hide_one_that_differs_by_a_word(learner, store):
    said = "Never push to the {} branch. It is shared by the whole team."
    await teach(learner, said.format("staging"))
    editing.dismiss(store, "L1", "me")
    await teach(learner, said.format("main"), said.format("staging"))
    assert "main" in block(store) and "staging" not in block(store)


async def test_dismissing_a_reversal_brings_back_what_it_reversed(learner, store):
    await teach(learner, "Always use tabs, not spaces.", "Always use spaces, not tabs.")
    editing.dismiss(store, "L2", "me")
    assert active(store) == [("Always use tabs, not spaces", 1)]


async def test_a_long_rule_is_shown_whole_and_a_longer_one_is_refused(learner_with, store, user):
    await teach(learner_with(answering(LONG)), LONG)
    assert block(store).endswith("has signed off")
    assert "up to 600 characters" in user.run("lessons", "add", LONG * 3, ok=False).stderr


OBJECTED = "I hope this helps and let me know if you need more"


@pytest.mark.parametrize(
    ("user", "assistant", "shown"),
    [
        (f'stop saying "{OBJECTED}"', "Done.", f"stop saying [quoted: {OBJECTED}]"),
        (f"> {OBJECTED}\nugh, not this", f"Done. {OBJECTED}!", f"[quoted: {OBJECTED}]\nugh, not this"),
        ("Never use the following:\n```\neval(x)\n```", "Done.", "Never use the following:\n\n[quoted: eval(x)]"),
    ],
)
async def test_the_model_sees_the_words_that_the_owner_objects_to(learner_with, user, assistant, shown):
    await teach(learner_with(model := answering()), {"user": user, "assistant": assistant})
    assert data_in(model.requests[0].prompt)["turns"][0]["user"] == shown


@pytest.mark.parametrize(("quote", "lessons"), [(OBJECTED, 0), ('what is "I hope this helps', 1), ("what is", 1)])
async def test_quoted_words_alone_teach_nothing(learner_with, store, quote, lessons):
    await teach(learner_with(Scripted(verdict("Drop the sign-off") | {"quote": quote})), f'what is "{OBJECTED}" for')
    assert store.lessons.count() == lessons


async def test_the_owner_can_have_the_assistants_finding_kept(learner_with, store):
    found = "The seeds need the database to be migrated first"
    await teach(learner_with(answering(found)), {"assistant": found, "user": "Add this to AGENTS.md"}, project="/a")
    assert found in block(store, "/a") and block(store, "/b") == ""


async def test_one_rule_in_other_words_in_batches_side_by_side_is_one_lesson_that_widens(learner_with, store):
    taught = {3: "Don't keep the old CLI flags", 25: "No backwards compatibility", 30: "Skip legacy shims"}
    judge = judging(lambda turn, _: verdict(turn["user"]) if turn["user"] in taught.values() else OK)

    def script(request):
        return {"same": "L1", "wording": taught[25]} if request.purpose == "match" else judge(request)

    said = [Exchange(id=str(n), time=store.now(), user=taught.get(n, f"Add page {n}")) for n in range(40)]
    await Importer(learner_with(Scripted(script))).learn(said)
    assert active(store) == [("No backwards compatibility", 3)] and store.lessons.need("L1").aliases == [taught[3]]


async def test_a_repeat_rewords_no_lesson_that_the_owner_kept(learner, learner_with, store):
    await teach(learner, "Never use emoji.")
    editing.pin(store, "L1", "me")
    await teach(learner_with(answering({"text": "No emoji in headings", "repeats": "L1"})), "emoji in a heading?")
    assert active(store) == [("Never use emoji", 2)]


@pytest.mark.parametrize("later", ["Em dashes are fine now.", "Always use em dashes."])
async def test_the_later_word_wins_over_one_from_a_clock_that_ran_ahead(learner, store, clock, later):
    clock.days(365)
    await teach(learner, DASHES)
    clock.days(-364)
    await teach(learner, later)
    assert "No em dashes" not in block(store)
