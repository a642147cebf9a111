"""Holds each test to its markers, so that `make check` needs no host, browser or daemon process."""

import os
import sys
from pathlib import Path

import pytest

MARKERS = {"host", "browser", "daemon"}
TOOLS = Path(__file__).parents[1] / ".tools"
declared: set[str] = set()  # by the test that is running
_missing: set[str] = set()


def require(marker):
    if marker not in declared and not (marker == "daemon" and "host" in declared):
        _missing.add(marker)  # the product may swallow the failure, so `finish` raises it again
        pytest.fail(f"This test needs a {marker}. Mark it with @pytest.mark.{marker}.")


def begin(item):
    declared.clear()
    declared.update(MARKERS & {marker.name for marker in item.iter_markers()})
    _missing.clear()


def finish():
    for marker in _missing:
        require(marker)


def _watch_processes(event, arguments):
    if event == "subprocess.Popen":
        words = [os.fsdecode(word) for word in arguments[1]]
        if any(word.startswith(str(TOOLS)) for word in words):
            require("host")
        elif "chrom" in Path(words[0]).name:
            require("browser")
        elif "serve" in words:
            require("daemon")


sys.addaudithook(_watch_processes)
