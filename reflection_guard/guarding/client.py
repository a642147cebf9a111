"""This module talks to a running daemon, and starts or stops it."""

import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from reflection_guard.errors import GuardError, TooLarge
from reflection_guard.hosts.shims import checker_command
from reflection_guard.workspace import Workspace

# Sent ahead of a reply's answer: for how many more milliseconds the critic may take.
WAIT_HEADER = "X-Wait-Ms"


class Unreachable(GuardError):
    """No daemon answered."""


class Client:
    def __init__(self, workspace: Workspace | None = None, url: str | None = None, token: str | None = None) -> None:
        self._workspace = workspace
        self._url = url
        self._token = token

    def _connect(self, timeout: float) -> http.client.HTTPConnection:
        if self._url:
            secure = self._url.startswith("https:")
            kind = http.client.HTTPSConnection if secure else http.client.HTTPConnection
            return kind(urlsplit(self._url).netloc, timeout=timeout)
        assert self._workspace
        if self._workspace.socket.parent.stat().st_uid != os.getuid():
            raise PermissionError(f"{self._workspace.socket.parent} belongs to another user")
        connection = http.client.HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(timeout)
        try:
            connection.sock.connect(str(self._workspace.socket))
        except OSError:
            connection.close()
            raise
        return connection

    def post(self, route: str, body: dict[str, Any], timeout: float = 5) -> dict[str, Any]:
        headers = {"Content-Type": "application/json", "X-Waits": "1"}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        data = json.dumps(body)
        if not self._url:  # another machine's clock may differ
            route += f"?until={time.time() + timeout * 0.8}"
        try:
            connection = self._connect(timeout + len(data) / 10_000_000)
            try:
                connection.request("POST", route, data, headers)
                channel = connection.sock  # the connection lets go of it once it has a response
                response = connection.getresponse()
                if wait := response.getheader(WAIT_HEADER):
                    channel.settimeout(timeout + int(wait) / 1000)
                answer: dict[str, Any] = json.loads(response.read())
            finally:
                connection.close()
        except (OSError, http.client.HTTPException, ValueError) as error:
            raise Unreachable(f"The daemon did not answer ({error}). Is `reflection-guard serve` running?") from error
        if response.status == 408:
            raise Unreachable("The daemon answered too late.")
        if response.status >= 400:
            raise (TooLarge if response.status == 413 else GuardError)(str(answer.get("error")))
        return answer


def check(workspace: Workspace, route: str, body: dict[str, Any]) -> dict[str, Any]:
    """Return the answer of a short-lived checker, for when the daemon gives none."""
    command = [*checker_command(workspace), route]
    data = json.dumps(body).encode()
    try:
        done = subprocess.run(command, input=data, capture_output=True, cwd="/", timeout=20, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GuardError(f"the checker did not answer ({error})") from error
    if done.returncode:
        raise GuardError((done.stdout or done.stderr[-300:]).decode("utf-8", "replace").strip())
    return dict(json.loads(done.stdout))


def running(workspace: Workspace) -> dict[str, Any] | None:
    """Return the daemon's pid, version and judges. Its lock proves that it lives; the file may be a dead one's."""
    for _ in range(20):
        with workspace.lock("daemon", shared=True) as free:
            if free:
                return None
        with suppress(OSError, ValueError):
            known: dict[str, Any] = json.loads((workspace.locks / "daemon").read_text())
            os.kill(known["pid"], 0)
            return known
        time.sleep(0.02)  # it has the lock, and is about to say who it is
    return {"pid": None}


def nudge(workspace: Workspace, timeout: float = 3) -> bool:
    """Have the daemon, if there is one, take in what the store now holds."""
    try:
        Client(workspace).post("/v1/refresh", {"hurry": False}, timeout)
    except GuardError:
        return False
    return True


def start(workspace: Workspace) -> None:
    command = [sys.executable, "-P", "-m", "reflection_guard", "--workspace", str(workspace.root), "serve"]
    quiet = subprocess.DEVNULL
    subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, cwd="/", start_new_session=True)


def restart(workspace: Workspace) -> None:
    """Have a running daemon take up new settings. It starts as it did before, since a host may have given it keys."""
    import psutil

    pid = (running(workspace) or {}).get("pid")
    if not pid:
        return
    with suppress(psutil.Error):
        daemon = psutil.Process(pid)
        command = daemon.cmdline()
        as_before: dict[str, Any] = {"env": daemon.environ(), "cwd": daemon.cwd()}
        stop(workspace)
        quiet = subprocess.DEVNULL
        subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True, **as_before)
        deadline = time.monotonic() + 10
        while not nudge(workspace) and time.monotonic() < deadline:
            time.sleep(0.05)


def stop(workspace: Workspace) -> int | None:
    """Stop the daemon and return its pid. A frozen one is killed: all that it acknowledged is on disk."""
    daemon = running(workspace)
    if daemon is None:
        return None
    if not (pid := daemon["pid"]):
        raise GuardError("A daemon holds this workspace, but not from this machine or container. Stop it there.")
    for how, seconds in ((signal.SIGTERM, 10), (signal.SIGKILL, 5)):
        with suppress(ProcessLookupError):
            os.kill(pid, how)
            os.kill(pid, signal.SIGCONT)
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            if (running(workspace) or {}).get("pid") != pid:
                return int(pid)
            time.sleep(0.03)
    raise GuardError(f"The daemon, process {pid}, won't stop.")
