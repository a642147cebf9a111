"""Real processes, broken on purpose."""

import json
import os
import random
import resource
import shutil
import sqlite3
import subprocess
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

import reflection_guard
from reflection_guard.guarding import client
from reflection_guard.proposals import decisions
from reflection_guard.records import Proposal
from tests.support import DASHES, FORCE_PUSH, NPM, User, teach, until


@pytest.mark.daemon
def test_fifty_kills_under_load_lose_nothing_and_count_nothing_twice(user, store):
    user.env["REFLECTION_GUARD_JUDGE"] = "local"
    chance, sent, finished = random.Random(0), Counter(), threading.Event()

    def session(name):
        """Like a shim, it sends a turn again until it is acknowledged."""
        while not finished.wait(0.15):
            while True:
                with suppress(client.Unreachable):
                    user.turn(DASHES["user"], session=name, id=f"{name}-{sent[name]}", assistant=DASHES["assistant"])
                    break
                time.sleep(0.1)
            sent[name] += 1

    threads = [threading.Thread(target=session, args=[f"s{n}"], daemon=True) for n in range(20)]
    for thread in threads:
        thread.start()
    for number in range(50):
        draft = {"draft": FORCE_PUSH, "stop": ["git push -f"], "allow": ["ls"], "plan": "p", "time": store.now()}
        proposal = store.save(
            Proposal(id=store.proposals.next_id(), lesson=f"rule {number}", **draft), "raised", "test"
        )
        decisions.approve(store, proposal.id, "test")
        daemon = user.serve()
        time.sleep(chance.uniform(0, 0.35))
        daemon.kill()
        daemon.wait()
    user.serve()
    finished.set()
    for thread in threads:
        thread.join()
    user.settle()
    until(lambda: store.proposals.count(state="built") == 50)
    assert sent.total() > 200
    assert [lesson["count"] for lesson in user.json("lessons")] == [sent.total()] == [store.corrections.count()]
    assert store.gates.count() == store.events.count(kind="gate") == 50
    assert store.replay_differences() == []


def sql(path, statement):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(statement)


@contextmanager
def broken(path, how):
    good = path.read_bytes()
    if how == "locked":
        with closing(sqlite3.connect(path)) as holder:
            holder.execute("BEGIN EXCLUSIVE")
            yield
        return
    if how == "read-only":
        path.chmod(0o400)
    elif how == "corrupt":
        path.write_bytes(random.Random(0).randbytes(len(good)))
    elif how == "newer version":
        sql(path, "PRAGMA user_version = 99")
    else:
        path.unlink()
        sql(path, "CREATE TABLE recipes (name)")
    before = path.read_bytes()
    yield
    assert path.read_bytes() == before
    path.with_name("mended").write_bytes(good)
    path.with_name("mended").replace(path)


@pytest.fixture
def taught(user):
    user.learn(DASHES)
    user.run("gates", "add", user.file("no-force.toml", FORCE_PUSH))
    return user


@pytest.mark.daemon
@pytest.mark.parametrize("how", ["locked", "read-only", "corrupt", "newer version", "another program"])
def test_with_a_bad_database_the_assistant_goes_on_gates_hold_and_turns_come_back_once(taught, how):
    with broken(taught.workspace.database, how):
        taught.serve()
        assert "No em dashes" in taught.turn(NPM["user"], id="kept")
        assert taught.shell("git push -f")["action"] == "block"
        assert "No em dashes" in taught.run("reflect").stdout
        assert how in taught.run("doctor", ok=False).stdout
        assert "pnpm" in taught.workspace.queue.read_text() and taught.json("status")["pending"] == 1
    taught.turn(NPM["user"], id="kept")
    until(lambda: client.nudge(taught.workspace))
    taught.settle()
    assert sorted(lesson["count"] for lesson in taught.json("lessons")) == [1, 1]
    assert taught.json("gates")[0]["firings"] == 1


def test_learn_spools_while_the_database_is_bad_and_counts_once_afterwards(taught):
    file = taught.file("more.jsonl", [NPM])
    with broken(taught.workspace.database, "corrupt"):
        assert "queue file" in taught.run("learn", file, ok=False).stderr
    taught.run("learn", file)
    assert taught.json("status")["corrections"] == 2


@pytest.mark.daemon
def test_the_daily_backup_restores_a_corrupt_database(taught):
    taught.serve()
    until(lambda: list(taught.workspace.backups.glob("*.db")))
    assert "sound" in taught.run("restore", ok=False).stderr
    taught.run("stop")
    taught.workspace.database.write_bytes(b"garbage" * 999)
    taught.run("restore")
    assert len(taught.json("lessons")) == len(taught.json("gates")) == 1
    assert next(taught.workspace.database.parent.glob("*.corrupt-*")).read_bytes() == b"garbage" * 999


@pytest.mark.daemon
def test_when_no_file_can_grow_turns_are_held_until_one_can(taught):
    daemon = taught.serve()
    taught.settle()
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    assert "No em dashes" in taught.turn(NPM["user"])
    assert taught.shell("git push -f")["action"] == "block"
    with pytest.raises(reflection_guard.GuardError, match=r"disk is full.*Free some space"):
        taught.post("refresh")
    assert "disk is full" in taught.run("doctor", ok=False).stdout
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    taught.settle()
    assert taught.json("status")["corrections"] == 2


@pytest.mark.daemon
def test_a_torn_line_in_the_queue_is_set_aside_and_takes_no_other_with_it(user, store):
    user.workspace.queue.write_text(json.dumps(DASHES) + '\n{"user": "half a li')
    store.queue.append([NPM, DASHES | {"owner": False}])
    user.serve()
    user.settle()
    assert user.json("status")["corrections"] == 2 and "half a li" in store.queue.rejected.read_text()
    assert "set aside" in user.run("doctor").stdout


@pytest.mark.daemon
def test_of_two_daemons_started_at_once_one_serves_over_a_stale_socket_in_an_odd_workspace(env, tmp_path):
    user = User(tmp_path / ("très long 目录 " * 8) / ("x" * 150), env, tmp_path)
    try:
        user.serve().kill()
        assert user.workspace.socket.exists()
        pair = [user.start(), user.start()]
        until(lambda: any(daemon.poll() for daemon in pair))
        until(user.answers)
        assert [user.json("status")["pid"]] == [daemon.pid for daemon in pair if daemon.poll() is None]
    finally:
        user.close()


async def test_a_clock_that_jumps_forward_and_back_loses_nothing(learner, store, clock):
    await teach(learner, DASHES)
    clock.days(400)
    store.refresh_hot_list()
    assert store.hot_list.count() == 0
    await teach(learner, NPM)
    clock.days(-400)
    await teach(learner, NPM)
    store.refresh_hot_list()
    assert [(hot.count, hot.last_seen <= store.now()) for hot in store.hottest()] == [(2, True), (1, True)]


@pytest.mark.daemon
def test_an_upgrade_takes_over_from_the_old_daemon(taught, tmp_path):
    old = tmp_path / "old"
    shutil.copytree(
        Path(reflection_guard.__file__).parent, old / "reflection_guard", ignore=shutil.ignore_patterns("__pycache__")
    )
    (old / "prompts").symlink_to(Path(reflection_guard.__file__).parents[1] / "prompts")
    init = old / "reflection_guard/__init__.py"

    def release(version):
        init.write_text(Path(reflection_guard.__file__).read_text().replace(reflection_guard.__version__, version))

    def version():
        return (client.running(taught.workspace) or {}).get("version")

    release("0.0.1")
    env = taught.env | {"PYTHONPATH": os.pathsep.join([str(old), taught.env["PYTHONPATH"]])}
    taught.daemons.append(subprocess.Popen(taught.command("serve"), env=env, stderr=subprocess.DEVNULL))
    until(lambda: version() == "0.0.1" and taught.answers())
    taught.turn(NPM["user"])
    release("0.0.22")  # in place, as an installer does it
    until(lambda: version() == "0.0.22" and taught.answers())
    taught.start()  # from another folder
    until(lambda: version() == reflection_guard.__version__)
    taught.settle()
    assert taught.json("status")["corrections"] == 2
