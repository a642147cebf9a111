import pytest

from tests.support import git, repository


@pytest.fixture
def project(user):
    user.folder = repository(user.folder / "app")
    user.run("lessons", "add", "Ask @dana before a release", "--project", user.folder)
    return user.folder


def test_the_change_is_shown_first_and_written_once(user, project):
    own = b"\xef\xbb\xbf# Rules\r\n\r\nBe brief \x96 always.\r\n"
    (file := project / "CLAUDE.md").write_bytes(own)
    assert "+- Ask `@dana` before a release" in user.run("lessons", "promote", "L1").stdout
    assert file.read_bytes() == own
    user.run("lessons", "promote", "L1", "--yes")
    assert "has it already" in user.run("lessons", "promote", "L1", "--yes").stdout
    assert file.read_bytes().startswith(own) and file.read_bytes().count(b"release <!-- L1 -->\r\n") == 1


def test_a_reworded_lesson_replaces_its_line_but_not_a_teammates_with_the_same_id(user, project):
    user.run("lessons", "add", "Keep commits small", "--project", project)
    user.run("lessons", "promote", "L2", "--yes")
    file = project / "AGENTS.md"
    file.write_text(file.read_text().replace("- Keep", "- Write tests first <!-- L2 -->\n- Keep"))
    user.run("lessons", "reword", "L2", "Make one change in a commit")
    user.run("lessons", "promote", "L2", "--yes")
    lines = [line for line in file.read_text().splitlines() if line.startswith("- ")]
    assert lines == ["- Write tests first <!-- L2 -->", "- Make one change in a commit <!-- L2 -->"]


def test_it_goes_into_the_imported_file_of_the_worktree_that_the_owner_is_in(user, project):
    (project / "CLAUDE.md").write_text("@AGENTS.md\n")
    (project / "AGENTS.md").write_text("# Rules\n")
    git(project, "add", "-A")
    git(project, "commit", "-m", "Rules")
    git(project, "worktree", "add", tree := project.with_name("tree"))
    user.folder = tree
    assert user.json("lessons", "promote", "L1", "--yes")["file"] == str(tree / "AGENTS.md")


def test_a_link_out_of_the_project_is_not_followed(user, project):
    (outside := project.parent / "notes.md").write_text("Mine")
    (project / "CLAUDE.md").symlink_to(outside)
    assert "outside the project" in user.run("lessons", "promote", "L1", "--yes", ok=False).stderr
    assert outside.read_text() == "Mine"
