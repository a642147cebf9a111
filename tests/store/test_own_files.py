"""`export`, `report` and `restore` lose nothing of the owner's."""

import json
import resource
import subprocess
from pathlib import Path

import pytest

from reflection_guard.standby import requests as checker
from reflection_guard.store.copies import back_up
from tests.support import DASHES, FORCE_PUSH, NPM


@pytest.mark.parametrize("command", [["export"], ["export", "--csv", "lessons"], ["report"]], ids=" ".join)
def test_only_a_file_that_the_same_command_wrote_is_replaced(user, command):
    own = user.file("AGENTS.md", "# My rules\n")
    assert "left alone" in user.run(*command, own, ok=False).stderr and own.read_text() == "# My rules\n"
    user.run(*command, "ours")
    user.run("lessons", "add", "Keep commits small")
    user.run(*command, "ours")
    assert "Keep commits small" in (user.folder / "ours").read_text()


@pytest.mark.slow
def test_an_export_that_cannot_be_written_whole_leaves_the_older_one(user):
    user.run("export", file := user.folder / "all.jsonl")
    older = file.read_bytes()
    user.learn(*(DASHES | {"assistant": "Long — reply. " * 600} for _ in range(20)))

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (70_000, 70_000))

    done = subprocess.run(user.command("export", file), env=user.env, preexec_fn=limit, capture_output=True, text=True)
    assert "too large" in done.stderr and file.read_bytes() == older and not list(user.folder.glob(".draft-*"))


@pytest.mark.parametrize("lose", [Path.unlink, lambda file: file.write_bytes(b"")], ids=["deleted", "emptied"])
def test_a_lost_database_is_not_begun_anew_and_its_gates_hold_until_it_is_restored(user, lose):
    user.run("gates", "add", user.file("force.toml", FORCE_PUSH))
    lose(user.workspace.database)
    assert "reflection-guard restore" in user.run("lessons", "add", "Keep commits small", ok=False).stderr
    call = {"session": "s", "tool": "shell", "args": {"command": "git push -f"}}
    assert '"block"' in checker.answer(str(user.workspace.root), "/v1/tool", json.dumps(call).encode())
    user.run("restore")
    assert "force" in user.run("gates").stdout


@pytest.mark.slow
@pytest.mark.parametrize("backed_up", [True, False])
def test_restore_brings_back_every_gate_and_shown_lesson_and_names_the_rest(user, store, backed_up):
    user.learn(NPM)
    assert not backed_up or back_up(store)
    store.db.close()
    user.run("approve", "P1")
    user.run("gates", "add", user.file("force.toml", FORCE_PUSH))
    user.run("gates", "shadow", "force")
    user.learn(DASHES, DASHES)
    user.run("pause", "--project", "secret")
    before = [user.run("reflect").stdout, [(gate.id, gate.mode, gate.source) for gate in store.gates.all()]]
    store.db.close()
    user.workspace.database.write_bytes(b"garbage" * 999)

    said = user.run("restore").stdout
    assert [user.run("reflect").stdout, [(gate.id, gate.mode, gate.source) for gate in store.gates.all()]] == before
    assert "Lost: the proposal P2" in said and "Lost: the corrections" in said and "force" in said
    assert not store.proposals.count(state="pending") and store.paused() == ["secret"]
    assert user.json("lessons", "add", "Keep commits small")["id"] == "L3"
    user.run("doctor")
