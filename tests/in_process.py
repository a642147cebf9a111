"""Runs the command line in this process, which saves starting Python and loading the judge each time."""

import contextlib
import io
import logging
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from reflection_guard.cli import main
from reflection_guard.cli.session import session


def _stream():
    return io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)


def _exit_code():
    try:
        main()
    except SystemExit as leaving:
        return leaving.code or 0
    finally:
        if store := vars(session).get("store"):
            store.db.close()
        vars(session).clear()
    return 0


def run(command, stdin, env, folder):
    given = io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin.encode())), "utf-8")
    out, err = _stream(), _stream()
    try:
        with (
            mock.patch.dict(os.environ, env, clear=True),
            mock.patch.multiple(sys, argv=command, stdin=given, stdout=out, stderr=err),
            mock.patch.object(logging.root, "handlers", []),
            contextlib.chdir(folder),
            ThreadPoolExecutor(1) as thread,  # an async test's own thread already has an event loop
        ):
            time.tzset()
            code = thread.submit(_exit_code).result()
    finally:
        time.tzset()
    return subprocess.CompletedProcess(command, code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
