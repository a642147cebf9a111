"""An exception is for the call that the owner saw stopped."""

import pytest

from reflection_guard.errors import GuardError
from reflection_guard.guarding.admission import drain_queue
from reflection_guard.guarding.allowing import allow
from reflection_guard.proposals.decisions import add_gate, set_mode
from reflection_guard.records import ToolRequest, Turn
from reflection_guard.settings import Settings
from tests.hosts.test_holding import Claude
from tests.support import FORCE_PUSH, LiveHandler

NO_RM = 'message = "No rm."\n[[when]]\nprogram = "rm"\n'
ASK = 'message = "Ask first."\naction = "ask"\n[[when]]\nprogram = "touch"\n'
TO_FEATURE = "git push -f origin feature"
TO_MAIN = "git push -f origin main"


class Sessions:
    def __init__(self, store):
        for name, source in {"force": FORCE_PUSH, "rm": NO_RM, "touch": ASK}.items():
            add_gate(store, name, source, "me")
        self.store = store
        self.live = LiveHandler(store)

    def turn(self, session, **whose):
        self.live.turn(Turn(session=session, user="Go on", **{"owner": True} | whose))

    def run(self, session, command, **more):
        return self.live.tool(ToolRequest(session=session, tool="shell", args={"command": command}, **more)).action

    def allow(self, name=None, duration=None, **where):
        drain_queue(self.store, Settings())
        return allow(self.store, name, duration, "me", **where)[1]


@pytest.fixture
def sessions(store):
    return Sessions(store)


@pytest.mark.parametrize("name", [None, "force"])
def test_it_is_for_that_call_in_that_session_once(sessions, name):
    sessions.run("a", TO_FEATURE)
    assert TO_FEATURE in sessions.allow(name)
    tries = [("b", TO_FEATURE), ("a", TO_MAIN), ("a", TO_FEATURE), ("a", TO_FEATURE)]
    assert [sessions.run(*one) for one in tries] == ["block", "block", "allow", "block"]


def test_before_any_stop_it_is_for_the_owners_next_such_call(sessions):
    sessions.allow("force")
    sessions.turn("theirs", owner=False)
    sessions.turn("timer", automated=True)
    actions = [sessions.run(session, TO_MAIN) for session in ("theirs", "timer", "a", "a")]
    assert actions == ["block", "block", "allow", "block"]


def test_allowing_a_stop_twice_lets_one_call_through(sessions):
    sessions.run("a", TO_MAIN)
    sessions.allow()
    sessions.allow()
    assert [sessions.run("a", TO_MAIN), sessions.run("a", TO_MAIN)] == ["allow", "block"]


def test_a_stranger_in_the_same_chat_cannot_spend_it(sessions):
    sessions.run("group", TO_MAIN)
    sessions.allow(session="group")
    sessions.turn("group", owner=False)
    assert sessions.run("group", TO_MAIN) == "block"
    sessions.turn("group")
    assert sessions.run("group", TO_MAIN) == "allow"


def test_for_a_while_covers_only_the_owners_sessions_and_ends_when_the_gate_is_switched_on(sessions, store):
    sessions.allow("force", "30m")
    sessions.turn("theirs", owner=False)
    sessions.turn("timer", automated=True)
    assert [sessions.run(session, TO_MAIN) for session in ("a", "timer", "theirs")] == ["allow", "allow", "block"]
    set_mode(store, "force", "enforce", "me")
    assert sessions.run("a", TO_MAIN) == "block"


def test_a_chat_that_saw_no_stop_excuses_nobody_elses(sessions):
    sessions.run("b", "rm -r build")
    with pytest.raises(GuardError, match="Name the gate"):
        sessions.allow(session="a")


def test_it_opens_no_timers_call_that_the_owner_was_never_told_of(sessions):
    sessions.turn("timer", automated=True)
    sessions.run("timer", TO_MAIN)
    sessions.allow("force", session="a")
    assert [sessions.run("timer", TO_MAIN), sessions.run("a", TO_FEATURE)] == ["block", "allow"]


def test_it_is_for_the_stop_and_not_for_a_later_question(sessions):
    assert [sessions.run("a", TO_MAIN), sessions.run("a", "touch a")] == ["block", "ask"]
    assert TO_MAIN in sessions.allow(session="a")


def test_a_terminal_takes_the_last_stop_of_its_own_project(sessions):
    sessions.run("a", TO_MAIN, project="/web")
    sessions.run("b", "rm -r build", project="/api")
    assert TO_MAIN in sessions.allow(project="/web")


def test_all_the_gates_that_stopped_the_call_are_excused(sessions):
    sessions.run("a", f"rm -r build && {TO_MAIN}")
    sessions.allow()
    assert sessions.run("a", f"rm -r build && {TO_MAIN}") == "allow"


def test_a_scheduled_jobs_question_can_be_allowed_for_its_next_run(sessions, clock):
    sessions.turn("run 1", automated=True)
    assert sessions.run("run 1", "touch a", attended=False) == "block"
    sessions.allow("touch", session="the chat")
    clock.days(1)
    sessions.turn("run 2", automated=True)
    tries = ["touch b", "touch a", "touch a"]
    assert [sessions.run("run 2", command, attended=False) for command in tries] == ["block", "allow", "block"]


@pytest.mark.daemon
def test_allow_in_the_chat_opens_the_call_that_this_chat_saw_stopped(user):
    user.run("gates", "add", user.file("force.toml", FORCE_PUSH), user.file("rm.toml", NO_RM))
    user.run("install", "claude-code")
    user.serve()
    claude = Claude(user)
    assert [claude.decision(TO_MAIN, "a"), claude.decision("rm -r build", "b")] == ["deny", "deny"]
    assert TO_MAIN in claude.says("/reflection allow", "a")["reason"]
    claude.says("Try again", "a")
    assert [claude.decision("rm -r build", "b"), claude.decision(TO_MAIN, "a")] == ["deny", "allow"]
