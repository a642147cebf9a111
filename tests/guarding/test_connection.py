"""`Guard.connect` while no daemon answers."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from reflection_guard import Guard, GuardError
from reflection_guard.guarding import client
from reflection_guard.records import MAX_BODY
from tests.support import FORCE_PUSH, HEADING, free_port


@pytest.mark.daemon
def test_a_local_workspace_holds_its_gates(user, monkeypatch):
    user.run("gates", "add", user.file("force.toml", FORCE_PUSH))
    user.run("lessons", "add", "Keep answers short")
    monkeypatch.setattr(client, "start", lambda workspace: None)
    with Guard.connect(user.workspace.root) as guard:
        assert guard.turn("s", "Hello", owner=True).startswith(HEADING)
        assert guard.turn("t", "Hello", owner=False) == ""
        assert guard.tool("s", "shell", {"command": "git push -f"}).action == "block"


def test_a_daemon_elsewhere_fails_open_says_so_and_closes_quietly(caplog):
    told = []
    with Guard.connect(url=f"http://127.0.0.1:{free_port()}") as guard:
        for _ in range(2):
            guard.turn("s", "Never use emoji.", owner=True, notify=told.append)
        answer = guard.tool("s", "shell", {"command": "git push -f"})
    assert answer.action == "allow" and "not checked" in answer.reason and len(told) == 1
    assert "2 turns never reached the daemon" in caplog.text


@pytest.mark.daemon
def test_no_unsent_turn_is_lost_between_threads(user):
    address = f"127.0.0.1:{free_port()}"
    user.env["REFLECTION_GUARD_TOKEN"] = "sesame"
    with Guard.connect(url=f"http://{address}", token="sesame") as guard, ThreadPoolExecutor(4) as pool:

        def teach(number):
            guard.turn(f"s{number}", f"Never touch the folder area{number}/.", owner=True, assistant="Done.")

        list(pool.map(teach, range(12)))
        user.serve("--listen", address)
        list(pool.map(teach, range(12, 24)))
        guard.wait()
    assert len(user.json("lessons")) == 24


def test_waiting_after_closing_is_an_error(tmp_path):
    (guard := Guard(tmp_path)).close()
    with pytest.raises(GuardError, match="closed"):
        guard.wait(1)


@pytest.mark.daemon
def test_a_huge_unsent_turn_does_not_open_the_gates_and_a_huge_reply_raises_nothing(user):
    user.run("gates", "add", user.file("force.toml", FORCE_PUSH))
    address, huge = f"127.0.0.1:{free_port()}", "a" * (MAX_BODY + 1)
    user.env["REFLECTION_GUARD_TOKEN"] = "sesame"
    with Guard.connect(url=f"http://{address}", token="sesame", timeout=10) as guard:
        guard.turn("s", huge, owner=True)
        user.serve("--listen", address)
        assert guard.tool("s", "shell", {"command": "git push -f"}).action == "block"
        assert guard.reply("s", huge).action == "allow"


@pytest.mark.daemon
def test_a_queue_that_cannot_be_written_neither_raises_nor_opens_the_gates(user, monkeypatch):
    user.run("gates", "add", user.file("force.toml", FORCE_PUSH))
    monkeypatch.setattr(client, "start", lambda workspace: None)
    user.workspace.queue.unlink(missing_ok=True)
    user.workspace.queue.mkdir(parents=True)
    with Guard.connect(user.workspace.root) as guard:
        guard.turn("s", "Never use emoji.", owner=True, notify=(told := []).append)
        assert guard.tool("s", "shell", {"command": "git push -f"}).action == "block"
    assert "could not be saved" in told[0]
