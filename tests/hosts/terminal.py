"""The real Claude Code in a pseudo-terminal, with a person's side typed into it."""

import fcntl
import json
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
from pathlib import Path

from tests.hosts import real
from tests.support import until

_CONTROL = re.compile(rb"\x1b(?:\[[0-9;?<>=]*[a-zA-Z]|\][^\x07]*\x07|\(B)|\s")


class Terminal:
    def __init__(self, env, model, folder):
        known = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": ["dummy"]}}
        known["projects"] = {str(folder): {"hasTrustDialogAccepted": True}}
        (Path(env["HOME"]) / ".claude.json").write_text(json.dumps(known))
        self._keys, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 200, 250, 0, 0))
        command = [real.claude_binary(), "--permission-mode", "default", "--allowedTools", "Bash,Write"]
        env = env | real.anthropic_env(model) | {"TERM": "xterm"}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self._process = subprocess.Popen(command, env=env, cwd=folder, start_new_session=True, **streams)
        self._screen = b""
        self.shows("❯")

    def _read(self):
        while select.select([self._keys], [], [], 0.05)[0]:
            self._screen += os.read(self._keys, 65536)
        return _CONTROL.sub(b"", self._screen).decode("utf-8", "replace")

    def shows(self, text):
        """Waits until it has been drawn since the last typing. Spaces don't count: they are cursor moves."""
        try:
            until(lambda: "".join(text.split()) in self._read())
        except AssertionError:
            raise AssertionError(f"{text!r} is not on the screen: {self._read()[-3000:]}") from None

    def press(self, key):
        self._screen = b""
        os.write(self._keys, key.encode())

    def type(self, text):
        self.press(text)
        self.shows(text[-12:])
        self.press("\r")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        os.close(self._keys)
