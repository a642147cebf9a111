"""An export travels to another machine, and a project to another folder."""

import json
import shutil
from pathlib import Path

import pytest

from reflection_guard import Guard
from reflection_guard.records import Breach
from tests.support import DASHES, FORCE_PUSH, NPM, ROOT, User, repository

REMOTE = "git@example.com:me/shop.git"
SUDO = 'message = "No sudo."\n[[when]]\non = "shell"\nprogram = "sudo"\n'


@pytest.fixture
def other(tmp_path, env):
    """This is the second machine, whose workspace is in use."""
    second = User(tmp_path / "second", env, tmp_path)
    second.run("lessons", "add", "Keep commits small")
    yield second
    second.close()


def exported(user):
    user.run("export", user.folder / "all.jsonl")
    return user.folder / "all.jsonl"


def action(user, command, project=None):
    call = {"session": "s", "tool": "shell", "args": {"command": command}, "project": project and str(project)}
    return json.loads(user.run("check", "--json", stdin=json.dumps(call)).stdout)["action"]


def counts(user):
    return {lesson.text: lesson.count for lesson in user.store().lessons.where(state="active")}


def state(user):
    return [line for line in user.run("export").stdout.splitlines() if '"table": "events"' not in line]


def test_an_import_merges_and_a_second_one_changes_nothing(user, other):
    user.learn(NPM)
    user.run("approve", "P1")
    user.learn(DASHES)
    other.learn(DASHES)
    other.run("import", exported(user), "--yes")
    assert sorted(counts(other).values()) == [1, 1, 2] and action(other, "npm ci") == "block"
    store = other.store()
    gate = store.gates.all()[0]
    assert store.evidence(gate.lesson_id)[0].user == NPM["user"] and store.proposals.get(gate.proposal).gate == gate.id
    assert not store.replay_differences() and "approved" in other.run("why", gate.id).stdout
    once = state(other)
    assert other.json("import", "all.jsonl", "--yes")["imported"] == 0 and state(other) == once


def test_exports_that_go_back_and_forth_count_each_correction_once(user, other):
    user.learn(DASHES)
    other.learn(DASHES, NPM)
    for _ in range(2):
        other.run("import", exported(user))
        user.run("import", exported(other))
    assert counts(user) == counts(other) and sorted(counts(user).values()) == [1, 1, 2]
    assert user.store().proposals.count() == other.store().proposals.count()


def test_gates_are_shown_and_added_only_with_a_yes(user, other):
    user.learn(NPM)
    user.run("approve", "P1")
    said = other.run("import", exported(user)).stdout
    assert "program = " in said and "--yes" in said and action(other, "npm ci") == "allow" and len(counts(other)) == 2
    other.run("import", "all.jsonl", "--yes")
    assert action(other, "npm ci") == "block" and [
        one.state for one in other.store().proposals.where(lesson_id="L2")
    ] == ["built"]


def test_a_gate_whose_name_is_taken_gets_another_and_replaces_nothing(user, other):
    user.run("gates", "add", user.file("rule.toml", FORCE_PUSH))
    other.run("gates", "add", user.file("rule.toml", SUDO))
    for _ in range(2):
        other.run("import", exported(user), "--yes")
    assert [gate["name"] for gate in other.json("gates")] == ["rule", "rule-2"]
    assert action(other, "sudo ls") == action(other, "git push -f") == "block"


@pytest.mark.parametrize("withdrawal", [("lessons", "drop", "L2"), ("dismiss", "L2"), ("forget", "L2")])
@pytest.mark.parametrize("learnt_here", [False, True])
def test_a_lesson_that_was_withdrawn_here_does_not_come_back(user, other, withdrawal, learnt_here):
    user.learn(NPM)
    user.run("approve", "P1")
    other.learn(NPM) if learnt_here else other.run("import", exported(user))
    other.run(*withdrawal)
    user.learn(NPM)
    other.run("import", exported(user), "--yes")
    assert list(counts(other)) == ["Keep commits small"] and action(other, "npm ci") == "allow"


def test_a_gate_that_was_switched_off_or_changed_here_stays_so(user, other):
    user.run("gates", "add", user.file("force.toml", FORCE_PUSH), user.file("sudo.toml", SUDO))
    other.run("import", exported(user), "--yes")
    other.run("gates", "off", "force")
    other.run("gates", "add", other.file("sudo.toml", SUDO.replace('"sudo"', '"sudo rm"')))
    assert "sudo has another rule" in other.run("import", "all.jsonl", "--yes").stdout
    assert action(other, "sudo ls") == action(other, "git push -f") == "allow"


@pytest.mark.parametrize("elsewhere", [False, True])
def test_forgotten_text_does_not_come_back(user, other, elsewhere):
    user.learn({"assistant": "Done.", "user": "Never deploy to zanzibar."})
    user.run("gates", "add", user.file("force.toml", FORCE_PUSH))
    with Guard(user.workspace.root) as guard:
        guard.tool("s", "shell", {"command": "git push -f zanzibar"})
    file = exported(user)
    here = other if elsewhere else user
    here.run("import", file, "--yes")
    assert here.store().firings.count() == 1
    here.run("forget", "zanzibar")
    here.run("import", file, "--yes")
    assert here.holds("zanzibar") == []


@pytest.mark.parametrize("in_use", [False, True])
@pytest.mark.parametrize("cloned_first", [False, True])
def test_a_projects_gate_holds_in_its_clone_wherever_that_lies(user, other, tmp_path, env, in_use, cloned_first):
    first = repository(tmp_path / "laptop/shop", REMOTE)
    user.run("gates", "add", user.file("force.toml", FORCE_PUSH), "--project", first)
    user.run("lessons", "add", "Ask before a release", "--project", first)
    file = exported(user)
    shutil.rmtree(first)
    stranger = repository(first, "git@example.com:someone/else.git")
    here = other if in_use else User(tmp_path / "new", env, tmp_path)
    clone = tmp_path / "desktop/code/the-shop"
    if cloned_first:
        repository(clone, "https://example.com/me/shop")
        here.run("lessons", "add", "Write tests first", "--project", clone)
    here.run("import", file, "--yes")
    if not cloned_first:
        repository(clone, "https://example.com/me/shop")
    assert [action(here, "git push -f", folder) for folder in (clone, stranger)] == ["block", "allow"]
    assert "Ask before a release" in here.run("reflect", "--project", clone).stdout
    here.run("doctor")


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0", "0.3.0"])
@pytest.mark.parametrize("in_use", [False, True])
def test_an_earlier_releases_export_is_read(user, other, release, in_use):
    file = ROOT / "tests/store/releases" / release / "export.jsonl"
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    here = other if in_use else user
    here.run("import", file, "--yes")
    store = here.store()
    for table, field in (("lessons", "text"), ("corrections", "user"), ("gates", "source"), ("proposals", "plan")):
        theirs = {row["row"][field] for row in rows if row.get("table") == table}
        assert theirs and theirs <= {getattr(record, field) for record in store.tables[table].all()}
    assert not store.replay_differences()


@pytest.mark.parametrize("in_git", [False, True])
def test_a_project_that_has_moved_is_told_of_with_the_command_that_moves_its_gates(user, tmp_path, in_git):
    old = repository(tmp_path / "old") if in_git else tmp_path / "old"
    old.mkdir(exist_ok=True)
    user.run("gates", "add", user.file("force.toml", FORCE_PUSH), "--project", old)
    user.run("lessons", "add", "Ask before a release", "--project", old)
    user.run("doctor")
    new = Path(shutil.copytree(old, tmp_path / "new"))  # as a move between disks does
    shutil.rmtree(old)
    told = []
    with Guard(user.workspace.root) as guard:
        guard.wait()
        guard.turn("s", "Hello", owner=True, project=str(new), notify=told.append)
    assert f"reflection-guard move {old}" in told[0] and f"move {old}" in user.run("doctor", ok=False).stdout
    user.folder = new
    assert user.json("move", old)["moved"] == ["L1", "force"]
    assert action(user, "git push -f", new) == "block" and "Ask before" in user.run("reflect").stdout
    user.run("doctor")


def test_the_critics_findings_are_imported_redacted_and_forgotten_like_all_else(user, other, store):
    user.run("lessons", "add", "Add a regression test")
    token = "ghp_" + "Ab1" * 14
    for number, quote in enumerate((f"curl -H {token}", "cd zanzibar", "git commit"), 1):
        breach = {"id": f"B{number}", "time": number, "lesson_id": "L1", "lesson": "Add a regression test"}
        store.breaches.add([Breach(**breach, quote=quote, outcome="mended")])
    other.run("import", exported(user))
    other.run("redact")
    other.run("forget", "zanzibar")
    other.run("import", "all.jsonl")
    kept = [(breach.lesson_id, breach.quote) for breach in other.store().breaches.all()]
    assert kept == [("L2", "curl -H [REDACTED]"), ("L2", "git commit")]
    other.run("forget", "L2")
    assert other.store().breaches.all() == []


@pytest.mark.parametrize(
    ("old", "new", "cause"), [('"chance": 1.0', '"chance": NaN', "chance"), ('"id": "force"', '"id": "../a"', "slash")]
)
def test_a_damaged_export_is_refused_whole_with_its_line_and_cause(user, other, old, new, cause):
    user.run("lessons", "add", "Ask before a release")
    user.run("gates", "add", user.file("force.toml", FORCE_PUSH))
    damaged = user.file("damaged.jsonl", user.run("export").stdout.replace(old, new))
    error = other.run("import", damaged, "--yes", ok=False).stderr
    assert cause in error and "line" in error and list(counts(other)) == ["Keep commits small"]


def test_what_was_learnt_on_the_other_machine_is_no_news_here(user, other):
    with Guard(user.workspace.root) as guard:
        guard.turn("s", DASHES["user"], owner=True, assistant=DASHES["assistant"])
        guard.wait()
    other.run("import", exported(user))
    told = []
    with Guard(other.workspace.root) as guard:
        guard.wait()
        assert "em dashes" in guard.turn("t", "Hello", owner=True, notify=told.append)
    assert "Learnt" not in str(told)
