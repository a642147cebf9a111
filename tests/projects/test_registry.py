import shutil

import pytest

from reflection_guard.learning.lessons.scope import rehome
from reflection_guard.learning.lessons.vetting import remember
from reflection_guard.projects import Projects
from reflection_guard.proposals import decisions
from tests.support import FORCE_PUSH, NPM, git, repository, teach


def test_subfolders_worktrees_and_clones_are_one_project_also_after_a_move(store, tmp_path):
    def project(folder):
        return Projects(store.workspace).of(str(folder))

    app = repository(tmp_path / "app", "https://me:hunter2@example.com/Team/app.git")
    (app / "web").mkdir()
    git(app, "worktree", "add", tmp_path / "tree")
    git(tmp_path, "clone", app, "local")
    clone = repository(tmp_path / "clone", "git@example.com:team/app")
    assert {project(one) for one in (app, app / "web", tmp_path / "tree", clone, tmp_path / "local")} == {str(app)}
    assert project(repository(tmp_path / "other", "git@example.com:team/other")) == str(tmp_path / "other")
    assert "hunter2" not in store.workspace.projects.read_text()

    assert project(notes := repository(tmp_path / "notes")) == str(notes)
    assert project(shutil.move(notes, tmp_path / "moved")) == str(notes)
    assert project(repository(notes)) != str(notes)  # another repository in its old place


def test_a_repository_in_a_moved_ones_old_place_does_not_take_its_lessons(store, tmp_path):
    app = repository(tmp_path / "app", "git@example.com:team/app")
    remember(store, "Give times in CET", str(app), "me")
    moved = shutil.move(app, tmp_path / "moved")
    repository(app, "git@example.com:team/other")
    store.projects.expect([])  # empties the cache
    rehome(store)
    remember(store, "Name scripts in kebab case", str(moved), "me")
    assert {lesson.project for lesson in store.lessons.all()} == {store.projects.of(str(moved))}
    assert store.projects.of(str(app)) != store.projects.of(str(moved))


@pytest.mark.parametrize(
    ("gone", "project"),
    [
        ("/home/a/src/app/.claude/worktrees/fix/web", "/home/a/src/app"),
        ("/home/a/src/app/.worktrees/fix", "/home/a/src/app"),
        ("/home/a/src/app.worktrees/fix", "/home/a/src/app"),
        ("/home/a/conductor/workspaces/app/oslo", "/home/a/src/app"),
        ("/home/a/.codex/worktrees/4f2a/app", "/home/a/src/app"),
        ("/home/a/.claude-worktrees/app/fix", "/home/a/src/app"),
        ("/home/a/.cursor/worktrees/unknown/abc", "/home/a/.cursor/worktrees/unknown"),
        ("/home/a/src/application", "/home/a/src/application"),
        ("an agent", "an agent"),
    ],
)
def test_a_worktree_that_is_gone_is_known_by_its_layout(store, gone, project):
    store.projects.expect([gone, "/home/a/src/app"])
    assert store.projects.of(gone) == project


async def test_a_stored_lesson_widens_to_its_repository_and_its_gate_keeps_its_folder_in_each_worktree(
    learner, store, user, tmp_path
):
    app, tree = repository(tmp_path / "app"), tmp_path / "tree"
    git(app, "worktree", "add", tree)
    for checkout in (app, tree):
        (checkout / "web").mkdir()
    await teach(learner, NPM, project=str(app / "web"))
    store.save(decisions.add_gate(store, "force", FORCE_PUSH, "me").but(project=str(tree / "web")), "moved", "me")
    rehome(store)
    assert (store.lessons.need("L1").project, store.gates.need("force").project) == (str(app), str(app / "web"))
    call = '{{"tool": "shell", "args": {{"command": "git push -f"}}, "project": "{}"}}\n'
    checked = user.run("check", stdin="".join(map(call.format, (app / "web", tree / "web", tree)))).stdout
    assert [line.split()[0] for line in checked.splitlines()] == ["block", "block", "allow"]
    assert "pnpm" in user.run("reflect", "--project", tree).stdout


def test_learn_with_a_project_settles_history_that_was_learnt_before(user, tmp_path):
    rows, app = user.file("rows.jsonl", [NPM | {"project": "/gone/x"}]), repository(tmp_path / "app")
    user.run("learn", rows)
    user.run("learn", rows, "--project", app)
    assert [(lesson["project"], lesson["count"]) for lesson in user.json("lessons")] == [(str(app), 1)]
