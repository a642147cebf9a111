"""A test without its marker can't start a daemon, a host or a browser."""

import subprocess

import pytest

from tests import needs


@pytest.mark.parametrize(
    ("command", "marker"),
    [(["reflection-guard", "serve"], "daemon"), ([needs.TOOLS / "program"], "host"), (["chromium"], "browser")],
)
def test_an_unmarked_start_fails_at_once_and_again_when_the_test_ends(monkeypatch, command, marker):
    with monkeypatch.context() as patch:
        patch.setattr(needs, "_missing", set())
        with pytest.raises(pytest.fail.Exception, match=f"mark.{marker}"):
            subprocess.run(command, executable="/bin/true")
        with pytest.raises(pytest.fail.Exception, match=f"mark.{marker}"):
            needs.finish()
