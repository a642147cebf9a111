"""What each release stored must open, whole, in this one. Add a folder for a release; never remake one."""

import shutil
from pathlib import Path

import pytest

RELEASES = sorted((Path(__file__).parent / "releases").iterdir())


@pytest.mark.daemon
@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_a_releases_database_queue_gate_and_settings_open_whole(user, release):
    for target in (user.workspace.database, user.workspace.queue):
        shutil.copy(release / target.name, target)
    (config := Path(user.env["HOME"]) / ".config/reflection-guard").mkdir(parents=True)
    shutil.copy(release / "config.toml", config)
    assert user.json("status")["pending"] == 2
    user.serve()
    user.settle()
    assert "(4x): No em dashes" in user.turn("hi") and user.shell("npm ci")["action"] == "block"
    assert [len(user.json(listing)) for listing in ("corrections", "lessons")] == [5, 3]
    assert [proposal["state"] for proposal in user.json("proposals")[:2]] == ["pending", "built"]
    assert user.json("gates")[0]["firings"] == 2
    assert user.json("review", "status")["findings"][0]["kind"] == "duplicate"
    user.run("gates", "test", release / "no-npm-pnpm.toml")
    user.run("doctor")
