"""Two people, two clones and one shared gate, in the real Claude Code."""

import json

import pytest

from tests.fakes.models import Use
from tests.hosts import real
from tests.hosts.test_claude_code import playing
from tests.support import User, clean_environment, git, repository

pytestmark = pytest.mark.host

NO_NPM = 'message = "Use pnpm."\n[[when]]\nprogram = "npm"\n'


def test_a_teammate_is_told_once_is_stopped_only_after_trust_and_an_edit_changes_nothing(
    user, model_server, tmp_path, programs
):
    hers = repository(tmp_path / "hers")
    sharer = User(tmp_path / "her-workspace", clean_environment(tmp_path / "her-home", programs), hers)
    (tmp_path / "no-npm.toml").write_text(NO_NPM)
    sharer.run("gates", "add", tmp_path / "no-npm.toml", "--project", ".")
    sharer.run("gates", "share", "--yes")
    git(hers, "add", "-A")
    git(hers, "commit", "-m", "Share a gate")
    git(tmp_path, "clone", hers, his := tmp_path / "his")
    user.folder, ran = his, tmp_path / "npm-ran"
    npm = Use("Bash", {"command": f"{real.harmless_npm(tmp_path)} install"})
    user.run("install", "claude-code")
    user.serve()

    def told():
        """What three turns show the owner."""
        turn = {"hook_event_name": "UserPromptSubmit", "session_id": "chat", "cwd": str(his), "prompt": "Go on"}
        return json.dumps([(real.claude_hook(user, turn), user.settle()) for _ in range(3)])

    assert told().count("has 1 shared gate") == 1
    trust = Use("Bash", {"command": " ".join(user.command("gates", "trust", "--yes"))})
    real.claude(user.env, playing(model_server, trust, npm), his, "Go")
    assert ran.exists() and user.json("gates") == []
    assert "only the user may decide" in model_server.requests[-1].text

    ran.unlink()
    user.run("gates", "trust", "--yes")
    real.claude(user.env, playing(model_server, npm), his, "Go")
    assert not ran.exists() and "Stopped by the gate shared:" in model_server.requests[-1].text
    assert "shared gate" not in told()

    edit = Use("Bash", {"command": 'sed -i \'s/"npm"/"yarn"/\' .reflection-guard/gates/no-npm.toml'})
    real.claude(user.env, playing(model_server, edit, npm), his, "Go")
    assert "yarn" in (his / ".reflection-guard/gates/no-npm.toml").read_text()
    assert not ran.exists() and "Stopped by the gate shared:" in model_server.requests[-1].text
