"""What the owner types after /reflection."""

import pytest

from reflection_guard.chat import command
from reflection_guard.daemon.service import Service
from reflection_guard.proposals.decisions import add_gate
from reflection_guard.settings import Settings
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
