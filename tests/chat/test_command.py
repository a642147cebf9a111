"""What the owner types after /reflection."""

import pytest

from reflection_guard.chat import command
from reflection_guard.daemon.service import Service
from reflection_guard.proposals.decisions import add_gate
from reflection_guard.review import inbox
from reflection_guard.settings import Settings
from tests.review.waiting import one_of_each
from tests.support import FORCE_PUSH


@pytest.fixture
def typed(store):
    for name in ("careful", "wait for 2"):
        add_gate(store, name, FORCE_PUSH, "me")
    service = Service(store, Settings())
    service.start()
    yield lambda text, who="me": service.worker.submit(service.commands.run(text, command.Chat(who))).result(30)
    service.close()


@pytest.mark.parametrize(
    ("words", "answer"),
    [
        ("careful for 10 minutes", "careful lets through all calls"),
        ("careful --for 2h", "careful lets through all calls"),
        ("careful 30m", "careful lets through all calls"),
        ("care for 10 minutes", "careful lets through all calls"),
        ("careful once", "careful lets through one call"),
        ("wait for 2", "wait for 2 lets through one call"),
        ("wait for 2 for 1 day", "wait for 2 lets through all calls"),
        ("careful for ever", "'ever' is no length of time"),
        ("for 10 minutes", "No gate has stopped anything"),
        ("careless", "There is no gate 'careless'"),
    ],
)
def test_allow_tells_a_gates_name_from_a_length_of_time(typed, words, answer):
    assert answer in typed(f"allow {words}")


def test_show_gives_a_gates_rule(typed):
    assert "git push" in typed("show careful")


def test_a_gate_that_cannot_be_read_is_listed_with_the_others(typed, store, user):
    store.save(store.gates.need("careful").but(source="[[when"), "broken", "me")
    for listing in (typed("gates"), user.run("gates").stdout):
        assert "It can't be read" in listing and "wait for 2" in listing


def test_it_shows_the_whole_inbox_and_decides_several_ids_at_once(typed, store):
    keys = one_of_each(store).values()
    assert all(f"`/reflection reject {key}`" in typed("") for key in keys)
    assert "pay --to kim@example.com" in typed("")
    typed(f"reject {', '.join(keys).lower()}")
    assert not set(keys) & {item.id for item in inbox.waiting(store)}


def test_a_bare_approve_takes_nothing_but_a_proposal(typed, store):
    keys = one_of_each(store)
    question = keys.pop("question")
    typed(f"reject {' '.join(keys.values())}")
    assert typed("approve") == f"Say which: {question}."


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("aprove P1", 'no command "aprove". Did you mean `/reflection approve'),
        ("approve P9", "no proposal 'P9'"),
        ("approve please", "'please' is no id"),
        ("change careful", "`/reflection change ID WORDS`"),
        ("forget", "`/reflection forget ID or TEXT`"),
        ("pause now", "`/reflection pause [everywhere]`"),
        ("wrong", "No stop or breach"),
    ],
)
def test_a_mistake_gets_an_error_that_names_it(typed, words, named):
    assert named in typed(words) and "\n" not in typed(words)


def test_status_pause_and_resume(typed):
    assert typed("status").startswith("Is it helping? It is too early to tell.")
    assert "Paused everywhere" in typed("pause") and "Paused everywhere" in typed("status")
    assert typed("resume") == "Learning again everywhere." and "Paused" not in typed("status")


def test_forget_needs_a_yes_from_who_asked_and_leaves_the_text_nowhere(typed, store, user):
    typed("remember Never mention Project Bluebird")
    assert "Nothing waits to be forgotten" in typed("forget yes")
    asked = typed("forget “Project Bluebird”")
    assert "L1" in asked and "Bluebird" not in asked and store.lessons.count() == 1
    assert "Nothing waits to be forgotten" in typed("forget yes", "another")
    assert "Erased 1 lesson" in typed("forget yes")
    typed("forget a passing secret")
    assert typed("forget no") == "Nothing was erased." and "Nothing waits" in typed("forget yes")
    assert user.holds("Bluebird") == user.holds("a passing secret") == []


def test_a_forget_that_comes_back_in_a_transcript_does_not_bring_its_text(user):
    user.learn({"assistant": "Done.", "user": " /reflection forget Never mention Project Bluebird"})
    assert user.holds("Bluebird") == [] and user.json("lessons") == []
