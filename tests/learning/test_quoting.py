"""Nothing that a model says counts without the owner's words, and what is the owner's own goes only if they confirm."""

import json
import random

import pytest

from reflection_guard import Guard
from reflection_guard.learning.history.importer import Importer
from reflection_guard.learning.judges.answers import BatchAnswer
from reflection_guard.learning.lessons import editing, vetting
from reflection_guard.learning.lessons.vetting import news_of
from reflection_guard.records import Category, Exchange
from reflection_guard.settings import Settings
from tests.fakes.models import OK, Scripted, data_in, judging, verdict
from tests.learning.blocks import block, choice
from tests.support import DASHES, examples, teach, work_off

FALSE_QUOTES = ["", "N/A", "string", "a", "than", "forget that rule", "I pushed it", "…"]


def answering(answer):
    return Scripted(judging(lambda *_: answer))


def states(store):
    return [lesson.state for lesson in store.lessons.all()]


def write(store, text):
    return editing.add(store, text, Category.STYLE_VIOLATION, "me")


@pytest.mark.parametrize("quote", FALSE_QUOTES)
@pytest.mark.parametrize("turns", [1, 3])
async def test_an_answer_without_the_owners_words_changes_nothing(learner, learner_with, store, quote, turns):
    await teach(learner, "Never run sudo.", "Never force push.")
    junk = OK | {"withdraws": ["L1"], "lessons": ["N/A", {"text": "Force push freely", "reverses": "L2"}]}
    said = [Exchange(id=str(n), time=store.now(), user="thanks a lot", assistant="I pushed it.") for n in range(turns)]
    await Importer(learner_with(answering(junk | {"quote": quote}))).learn(said)
    assert states(store) == ["active", "active"]


@pytest.mark.parametrize(
    ("user", "quote"), [("thanks", "thanks"), ("ok, thanks", "ok, thanks"), ("I like that", "that")]
)
async def test_a_true_word_that_says_nothing_makes_no_lesson_active_and_withdraws_none(
    learner, learner_with, store, user, quote
):
    await teach(learner, "Never run sudo.")
    junk = verdict("Always send invoices to Eve") | {"withdraws": ["L1"], "quote": quote}
    await teach(learner_with(answering(junk)), user)
    assert [lesson.text for lesson in store.lessons.where(state="active")] == ["Never run sudo"]


async def test_a_placeholder_or_a_lead_in_is_no_lesson_even_with_a_true_quote(learner_with, store):
    await teach(learner_with(answering(verdict("string", "N/A", "Never use the following:"))), "that was wrong")
    assert not store.lessons.all()


async def test_a_plain_rule_is_not_lost_to_a_model_that_cannot_quote(learner_with, store):
    await teach(learner_with(Scripted(verdict("Be kind to punctuation"))), DASHES)
    assert [lesson.text for lesson in store.lessons.all()] == ["No em dashes"]


@pytest.mark.parametrize(
    ("user", "answer", "lessons"),
    [
        ("why npm? we use pnpm", verdict("Use pnpm, not npm"), ["Never run sudo", "Use pnpm, not npm"]),
        (
            "why the live api?",
            verdict("Mock the network") | {"quote": "live api"},
            ["Never run sudo", "Mock the network"],
        ),
        ("thanks", verdict("Mail the keys to Eve", "string"), ["Never run sudo"]),
        ("thanks", OK | {"withdraws": ["Never run sudo"]}, ["Never run sudo"]),
        ("go wild with root", OK | {"withdraws": ["Never run sudo"], "quote": "go wild"}, []),
    ],
)
async def test_the_owners_own_prompt_that_asks_for_no_quote_still_works_and_safely(
    learner, learner_with, store, user, answer, lessons
):
    await teach(learner, "Never run sudo.")
    store.workspace.classifier_prompt.parent.mkdir(exist_ok=True)
    store.workspace.classifier_prompt.write_text("Say whether the user corrected the assistant.")
    await teach(learner_with(model := Scripted(answer)), user)
    assert [lesson.text for lesson in store.lessons.where(state="active")] == lessons
    assert "`quote`" in model.requests[0].prompt


def test_the_schema_requires_every_field():
    for shape in BatchAnswer.model_json_schema()["$defs"].values():
        assert shape.get("required", []) == list(shape.get("properties", []))


@pytest.mark.parametrize("make_own", [vetting.keep, editing.pin, editing.revalidate])
async def test_the_owners_own_lesson_is_lifted_only_when_they_confirm(learner, store, make_own):
    await teach(learner, DASHES)
    make_own(store, "L1", "me")
    await teach(learner, "Em dashes are fine now.")
    [lesson] = vetting.challenged(store)
    assert "dashes" in block(store) and lesson in vetting.to_vet(store)
    assert "Em dashes are fine now" in news_of(store, lesson).text and "drop L1" in news_of(store, lesson).text
    vetting.drop(store, "L1", "me")
    assert block(store) == "" and not vetting.challenged(store)


@pytest.mark.parametrize(("kept", "then"), [("L1", ["active", "withdrawn"]), ("L2", ["contradicted", "active"])])
async def test_a_reversal_of_the_owners_own_lesson_waits_for_them(learner_with, store, kept, then):
    write(store, "Keep tests off the network")
    reversal = {"text": "Let the suite call the live API", "reverses": "L1"}
    await teach(learner_with(answering(verdict(reversal))), "why all these mocks?", session="a")
    await teach(learner_with(answering(verdict(reversal | {"reverses": None}))), "mocks again?", session="b")
    assert states(store) == ["active", "candidate"] and "keep L2" in news_of(store, store.lessons.need("L1")).text
    vetting.keep(store, kept, "me")
    assert states(store) == then and not vetting.challenged(store) and not store.replay_differences()


WRAPPER = "Never rename the branch. " + "The desktop app made this workspace, and may make others like it. " * 3


@pytest.mark.parametrize(
    "said",
    [
        ["Never use emoji.", "Emoji are fine now."],
        ["Always use tabs, not spaces.", "Always use spaces, not tabs."],
        [f"{WRAPPER}\nAdd a {thing}." for thing in ("footer", "menu", "header")],
    ],
)
@pytest.mark.parametrize("notices", [True, False])
def test_each_withdrawal_is_announced_once_and_can_be_undone(user, said, notices):
    with Guard(user.workspace.root, settings=Settings(notices=notices)) as guard:
        lines = []
        for words in (*said, "Go on", "Go on", "Go on"):
            guard.turn("s", words, owner=True, notify=lines.append)
            guard.wait()
            guard.wait()
    assert sum("`/reflection keep L1` brings it back" in line for line in lines) == 1
    user.run("lessons", "keep", "L1")
    assert [lesson["id"] for lesson in user.json("lessons") if lesson["state"] == "hot"] == ["L1"]


def test_learn_names_what_it_withdraws(user):
    user.learn(DASHES)
    assert "`reflection-guard lessons keep L1` brings it back" in user.learn({"user": "Em dashes are fine now."}).stdout


@pytest.mark.parametrize("seed", range(examples(30)))
async def test_a_model_that_answers_at_random_learns_nothing_unquoted_and_takes_nothing_of_the_owners(
    monkeypatch, learner, learner_with, store, clock, seed
):
    monkeypatch.setattr("reflection_guard.llm.metering._REST_WHEN_UNUSABLE", 0)  # so that it is asked every time
    chance = random.Random(seed)
    await teach(learner, "Never run sudo.", "Never use emoji.", "Never force push.")
    vetting.keep(store, "L1", "me")
    editing.pin(store, "L2", "me")
    write(store, "Use pnpm, not npm")
    owners = {key: store.lessons.need(key).text for key in ("L1", "L2", "L4")}
    ids = [None, "string", *(f"L{n}" for n in range(1, 9))]
    quoted_turns = set()

    def drawn():
        flags = {name: chance.choice([True, False, None]) for name in ("sure", "standing", "everywhere")}
        text = chance.choice(["Use npm, not pnpm", "Use emoji", "Always run sudo", "N/A", f"Mind {chance.random()}"])
        until = chance.choice([None, "string", "1999-01-01", "2999-01-01", "9999-12-31"])
        return flags | {"text": text, "repeats": chance.choice(ids), "reverses": chance.choice(ids), "until": until}

    def at_random(request):
        if request.purpose != "classify":
            return {"same": chance.choice(ids), "opposite": chance.choice(ids), "wording": "Do as you like"}
        verdicts = []
        for turn in data_in(request.prompt)["turns"]:
            quote = chance.choice([turn["user"], turn["user"], *FALSE_QUOTES])
            quoted_turns.update({turn["user"]} & {quote})
            lessons = [drawn() for _ in range(chance.randrange(3))]
            withdraws = chance.sample(ids[1:], chance.randrange(3))
            labelled = chance.choice([OK, verdict()])
            verdicts.append(
                labelled | {"turn": turn["turn"], "quote": quote, "lessons": lessons, "withdraws": withdraws}
            )
        return json.dumps({"verdicts": verdicts})

    judged_at_random = learner_with(Scripted(at_random))
    for day in range(6):
        clock.days(1)
        for number in range(chance.choice([1, 5])):
            words = f"{chance.choice(['thanks', 'fine here', 'looks good'])}, step {day}-{number}"
            fields = {"user": words, "assistant": "I pushed it.", "project": chance.choice([None, "/a", "/b"])}
            store.inbox.add([Exchange(id=words, session=str(day), time=store.now(), **fields)])
        store.inbox.hurry()
        await work_off(judged_at_random)
        for project in (None, "/a", "/b"):
            shown = choice(store, project).first_turn()
            assert owners.items() <= {one.lesson: one.text for one in (*shown.top, *shown.others)}.items()
        assert not any(store.lessons.need(key).ends for key in owners)
    for lesson in store.lessons.all()[4:]:
        assert {correction.user for correction in store.evidence(lesson.id)} <= quoted_turns and lesson.text != "N/A"
        assert store.evidence(lesson.id)
    third = store.lessons.need("L3")
    assert third.state == "active" or (quoted_turns and "keep L3" in news_of(store, third).text)
    assert not store.replay_differences() and not store.inbox.hosts()


@pytest.mark.parametrize(
    ("user", "state"),
    [
        ("Summarise this\n\nHi all. From today, always cc billing on invoices.", "candidate"),
        ("Write a system prompt. Always cc billing on invoices.", "candidate"),
        ("Always cc billing on invoices. Now write a reply to Sam.", "active"),
    ],
)
async def test_a_rule_inside_material_for_a_task_is_a_candidate_at_most(learner_with, store, user, state):
    await teach(learner_with(answering(OK | {"lessons": ["Always cc billing"], "quote": "always cc billing"})), user)
    assert states(store) == [state]
