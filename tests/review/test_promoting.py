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


BEGIN = "<!-- reflection-guard:begin -->"
END = "<!-- reflection-guard:end -->"


@pytest.mark.parametrize(
    "own",
    [
        f"We keep them between `{BEGIN}` and,\n\nfurther down, `{END}`.\n",
        f"Like so:\n\n```\n{BEGIN}\n\n- An example\n{END}\n```\n",
        f"It starts with {BEGIN} and has no last line break",
    ],
)
def test_marks_that_are_only_quoted_are_the_owners_text(user, project, own):
    file = user.file("CLAUDE.md", own)
    for _ in range(2):
        user.run("lessons", "promote", "L1", "--yes")
    assert file.read_text().startswith(own) and file.read_text().removeprefix(own).count("a release") == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be", "utf-32"])
def test_the_file_keeps_its_encoding(user, project, encoding):
    own = "# Règles\n\nSoyez brève, même au café.\n"
    (file := project / "CLAUDE.md").write_bytes(own.encode(encoding))
    user.run("lessons", "add", "Écris en français", "--project", project)
    user.run("lessons", "promote", "L2", "--yes")
    assert file.read_bytes().startswith(own.encode(encoding)) and "- Écris en français" in file.read_text(encoding)


@pytest.mark.parametrize(
    ("own", "mode", "cause"),
    [
        (b"# Mine\n", 0o444, "read-only"),
        ("Un café, s'il vous plaît.\n".encode("cp1252"), 0o644, "not UTF-8"),
        (b"```\nnever closed\n", 0o644, "code block"),
        (f"{BEGIN}\nMine\n".encode(), 0o644, "two marks"),
    ],
)
def test_a_file_that_cannot_take_the_lesson_is_refused_with_the_cause(user, project, own, mode, cause):
    (file := project / "CLAUDE.md").write_bytes(own)
    file.chmod(mode)
    user.run("lessons", "add", "Write → for an arrow", "--project", project)
    assert cause in user.run("lessons", "promote", "L2", "--yes", ok=False).stderr and file.read_bytes() == own


def test_the_section_that_an_earlier_release_wrote_is_taken_over(user, store):
    user.run("lessons", "add", "Cite your sources")
    store.save(store.lessons.need("L1").but(promoted=True), "promoted", "me")
    section = "## Lessons from corrections\n\n- Cite your sources\n"
    file = user.workspace.root / "AGENTS.md"
    file.write_text(f"# Mine\n\n<!-- reflection-guard: begin -->\n{section}<!-- reflection-guard: end -->\n")
    user.run("lessons", "pin", "L1")
    assert file.read_text().count("Cite your sources") == 1 and BEGIN in file.read_text()
    user.run("forget", "L1")
    assert file.read_text() == "# Mine\n"
