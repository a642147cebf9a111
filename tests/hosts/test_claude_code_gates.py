"""Branches, results and exceptions, in the real Claude Code."""

import pytest

from tests.fakes.models import Use
from tests.gates.test_keys import ON_MAIN
from tests.hosts import real
from tests.hosts.test_claude_code import playing
from tests.support import git, repository

pytestmark = pytest.mark.host

COMMIT = Use("Bash", {"command": "git -c user.name=T -c user.email=t@example.com commit --allow-empty -m Work"})
DONE = (
    'message = "The checks must pass first."\n[[when]]\non = "reply"\ntext = "All done"\n'
    '[[unless]]\nafter = { program = "test", passed = true }\n'
)


def test_a_commit_on_main_is_stopped_one_on_a_branch_is_not_and_one_exception_lets_one_through(
    user, model_server, tmp_path
):
    app = repository(tmp_path / "app")
    user.run("install", "claude-code")
    user.run("gates", "add", user.file("not-on-main.toml", ON_MAIN))
    user.serve()
    real.claude(
        user.env, playing(model_server, COMMIT, Use("Bash", {"command": "git switch -c fix"}), COMMIT), app, "Go"
    )
    assert "Stopped by the gate not-on-main" in model_server.requests[-1].text
    assert [git(app, "rev-list", "--count", branch) for branch in ("main", "fix")] == ["1", "2"]
    git(app, "switch", "main")
    real.claude(user.env, model_server, app, "/reflection allow not-on-main")
    real.claude(user.env, playing(model_server, COMMIT, COMMIT), app, "Go")
    assert git(app, "rev-list", "--count", "main") == "2"


@pytest.mark.parametrize(("check", "reply"), [("test -e missing", "They fail."), ("test -e .", "All done.")])
def test_done_after_a_failed_check_is_sent_back(user, model_server, tmp_path, check, reply):
    user.run("install", "claude-code")
    user.run("gates", "add", user.file("done.toml", DONE))
    user.serve()
    steps = (Use("Bash", {"command": check}), "All done.", "They fail.")
    assert real.claude(user.env, playing(model_server, *steps), tmp_path, "Go")["result"] == reply
