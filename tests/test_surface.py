"""What a release offered is still there."""

import subprocess
import sys

import pytest

from tests.support import COMMAND, DASHES, HEADING, ROOT
from tests.surface import surface

REMOVED_ON_PURPOSE = {"setting encoder_dir", "setting download_encoder"}


@pytest.mark.parametrize("release", sorted((ROOT / "tests/releases").iterdir()), ids=lambda file: file.stem)
def test_every_released_command_flag_setting_route_and_python_name_is_still_there(release):
    offered = set(release.read_text().splitlines())
    assert offered - set(surface()) == REMOVED_ON_PURPOSE & offered


@pytest.mark.parametrize("start", [[COMMAND], [sys.executable, "-m", "reflection_guard"]], ids=["script", "module"])
def test_each_entry_point_prints_its_answer_and_exits_with_its_error(user, start):
    def run(*arguments):
        command = [*start, "--workspace", user.workspace.root, *arguments]
        return subprocess.run(command, env=user.env, cwd=user.folder, capture_output=True, text=True)

    user.learn(DASHES)
    good, bad = run("reflect"), run("lessons", "pin", "L9")
    assert (good.returncode, good.stdout.splitlines()[0]) == (0, HEADING)
    assert bad.returncode == 1 and "L9" in bad.stderr and "Traceback" not in bad.stderr
