import asyncio
import shlex
import signal
import subprocess
import sys

import pytest

from reflection_guard.errors import GuardError
from reflection_guard.privacy import forgetting
from reflection_guard.privacy.forgetting import forget
from reflection_guard.proposals import builders, builds, decisions
from reflection_guard.store import exceptions
from reflection_guard.store.copies import back_up
from tests.support import NPM, teach, until

WORD = "quokkafruit"  # no pattern knows it for a secret
WITH_THE_WORD = NPM | {"tools": [{"tool": "shell", "args": {"command": f"npm install {WORD}"}}]}
DYING = """
import os, sys
from reflection_guard.privacy import forgetting
from reflection_guard.store import store, walk
from reflection_guard.workspace import Workspace
setattr(walk if sys.argv[2] == "compact" else forgetting, sys.argv[2], lambda *_: os.kill(os.getpid(), 9))
forgetting.forget(store.Store(Workspace(sys.argv[1])), "C1", "me")
"""


@pytest.mark.daemon
@pytest.mark.parametrize("journal", [False, True])
def test_a_later_correction_does_not_bring_it_back_from_the_daemons_memory(user, journal):
    user.learn(NPM)
    user.run("approve", "P1")
    user.serve()
    user.turn(f"open the vault with {WORD}")
    if journal:
        assert user.shell(f"npm install {WORD}")["action"] == "block" and user.holds(WORD)
    user.shell(f"vault-open {WORD}")
    assert user.json("forget", WORD)["finished"] and user.holds(WORD) == []
    user.turn("Never use vault-open, I told you.")
    user.settle()
    assert len(user.json("corrections")) == 2 and user.holds("vault-open [forgotten]") and user.holds(WORD) == []
    assert user.shell("npm ci")["action"] == "block"


@pytest.mark.slow
@pytest.mark.parametrize("step", ["erase_traces", "erase_from_files", "compact", "replace_backups"])
@pytest.mark.parametrize("finisher", ["forget", pytest.param("daemon", marks=pytest.mark.daemon)])
def test_it_is_finished_after_a_kill(user, store, step, finisher):
    user.learn({"assistant": "Lovely.", "user": f'Never say "{WORD}", I told you.'})
    assert back_up(store)
    store.db.close()
    killed = subprocess.run([sys.executable, "-c", DYING, user.workspace.root, step], env=user.env)
    assert killed.returncode == -signal.SIGKILL and any(name.startswith("20") for name in user.holds(WORD))
    if finisher == "forget":
        assert "Erased" in user.run("forget", "C1").stdout
    else:
        user.serve()
        until(lambda: not forgetting.unfinished(user.workspace))
    assert user.holds(WORD) == [] and list(user.workspace.backups.glob("*.db")) and not store.replay_differences()


@pytest.mark.daemon
def test_it_goes_from_a_projects_path_and_a_new_project_does_not_write_it_back(user, tmp_path):
    for name in (WORD, "other"):
        (git := tmp_path / name / ".git").mkdir(parents=True)
        (git / "HEAD").write_text("ref: refs/heads/main\n")
    project = str(tmp_path / WORD)
    user.serve()
    user.shell("npm install zod", project=project)
    user.turn(NPM["user"], project=project)
    user.settle()
    user.run("approve", "P1")
    user.run("pause", "--project", project)
    assert "projects.json" in user.holds(WORD)
    assert "no longer apply there: L1" in user.run("forget", WORD).stdout
    user.turn("Never use tabs, I told you.", session="t", project=str(tmp_path / "other"))
    user.settle()
    assert user.holds(WORD) == [] and not user.store().replay_differences()


def test_an_exception_goes_with_its_gate(user, store):
    user.learn(NPM)
    user.run("approve", "P1")
    for gate in (user.json("gates")[0]["name"], "another"):
        exceptions.grant(
            user.workspace, exceptions.GateException(gate=gate, since=0, until=store.now() + 600, once=False)
        )
    user.run("forget", "L1")
    assert len(list(user.workspace.exceptions.iterdir())) == 1 and user.holds("pnpm") == []


def test_a_build_in_another_process_does_not_write_it_back(user, store, learner_with, monkeypatch):
    learner, build = learner_with(builder="compiler"), builders.build

    async def overtaken(*arguments):
        forget(store, WORD, "me")
        return await build(*arguments)

    asyncio.run(teach(learner, WITH_THE_WORD))
    assert WORD in str(decisions.approve(store, "P1", "me").stop)
    with monkeypatch.context() as patch:
        patch.setattr(builders, "build", overtaken)
        asyncio.run(builds.carry_out(store, learner.models, "P1"))
    assert user.holds(WORD) == []
    assert asyncio.run(builds.carry_out(store, learner.models, "P1")).state == "built" and user.holds(WORD) == []


@pytest.mark.daemon
def test_the_daemons_build_is_stopped_and_its_folder_goes(user, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    silent = shlex.join([sys.executable, "-c", "import sys; sys.stdin.read()"])
    user.env |= {"REFLECTION_GUARD_AGENT_COMMAND": silent, "TMPDIR": str(temporary)}
    user.learn(WITH_THE_WORD)
    user.serve()
    approving = subprocess.Popen(user.command("approve", "P1"), env=user.env, stderr=subprocess.DEVNULL)
    user.daemons.append(approving)
    folder = until(lambda: next(temporary.glob("gate-*/work/examples.json"), None)).parent
    user.run("forget", WORD)
    assert user.holds(WORD) == [] and not folder.exists()
    until(lambda: list(temporary.glob("gate-*")))  # it starts again


def test_a_password_that_looks_like_an_id_is_erased_as_text(user):
    user.learn(NPM | {"tools": [{"tool": "shell", "args": {"command": "npm install p123456"}}]})
    assert user.holds("p123456")
    user.run("forget", "p123456")
    assert user.holds("p123456") == []


def test_a_long_id_that_has_gone_is_not_taken_for_text(store):
    store.db.run("INSERT INTO meta VALUES ('last corrections', 20000)")
    with pytest.raises(GuardError, match="no correction"):
        forget(store, "C12345", "me")
