"""A Python shim reaches the daemon through this. It is copied into the host, and uses the standard library alone."""

import json
import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

DEADLINE = 0.2
_BYTES_A_SECOND = 10_000_000  # a large file write takes longer to hand over
_SECONDS_BETWEEN_STARTS = 5
_NOT_SAVED = "reflection-guard: this message could not be saved, so nothing is learnt from it. Free some disk space."
_OUR_NAMES = (b"reflection-guard", b"reflection_guard", b"reflection-plugin", b"/reflection ")


class Link:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.settings: dict[str, Any] = json.loads((folder / "link.json").read_text("utf-8"))
        self.headers = {"X-Pid": str(os.getpid())}
        self.is_gone = False  # our program, as the last try to use it found

    def post(
        self, route: str, body: dict[str, Any], hook: str = "", deadline: float = DEADLINE, *, starts: bool = True
    ) -> dict[str, Any] | None:
        """Return None if the daemon gave no answer. It is started if it wasn't there."""
        import http.client  # not at the top: a hook that checks a call itself has no time for these
        import socket

        data = json.dumps(body, default=str)
        path = self.settings["socket"]
        patience = deadline + len(data) / _BYTES_A_SECOND
        route += f"{'&' if '?' in route else '?'}until={time.time() + patience * 0.8}"
        connection = http.client.HTTPConnection("localhost")
        connection.sock = channel = socket.socket(socket.AF_UNIX)
        try:
            if os.stat(os.path.dirname(path)).st_uid != os.getuid():
                return None
            channel.settimeout(patience)
            channel.connect(path)
            connection.request("POST", route, data, self.headers | ({"X-Hook": hook} if hook else {}))
            response = connection.getresponse()
            if wait := response.getheader("X-Wait-Ms"):
                channel.settimeout(deadline + int(wait) / 1000)
            answer: dict[str, Any] = json.loads(response.read())
            if response.status == 200:
                self.is_gone = False
                return answer
        except (FileNotFoundError, ConnectionRefusedError):
            if starts:
                self.start()
        except (OSError, ValueError, http.client.HTTPException):
            pass
        finally:
            connection.close()
        return None

    def ask(self, route: str, body: dict[str, Any], hook: str) -> dict[str, Any] | None:
        """Return the daemon's answer, or else the checker's."""
        answer = self.post(route, body, hook)
        return self.check(route, body) if answer is None else answer

    def check(self, route: str, body: dict[str, Any]) -> dict[str, Any] | None:
        import subprocess

        data = json.dumps(body, default=str).encode()
        try:
            command = [*self.settings["check"], route]
            done = subprocess.run(command, input=data, capture_output=True, cwd="/", timeout=15, check=False)
            self.is_gone = b"No module named" in done.stderr
            if done.returncode == 0:
                return dict(json.loads(done.stdout))
        except FileNotFoundError:
            self.is_gone = True
        except (OSError, ValueError, subprocess.TimeoutExpired):
            pass
        return json.loads(self.unchecked(body["tool"], data) or "null") if route == "/v1/tool" else None

    def unchecked(self, tool: str, call: bytes) -> str:
        """Return the answer to a call that the checker failed on. It is empty if the call may run."""
        if self.is_gone:
            self.spool({"kind": "unchecked", "id": os.urandom(8).hex(), "tool": tool, "reason": self._cure()})
            return ""
        return self.settings["undecided"] if self._has_gates() or any(name in call for name in _OUR_NAMES) else ""

    def _has_gates(self) -> bool:
        try:
            gates = json.loads(Path(self.settings["snapshot"]).read_bytes())["gates"]
        except FileNotFoundError:
            return False
        except (OSError, ValueError, LookupError):
            return True
        return any(gate["mode"] == "enforce" for gate in gates)

    def _cure(self) -> str:
        return f"its program has been moved or removed. Run `reflection-guard install {self.settings['host']}` again"

    def notice(self, session: str) -> str:
        """Return the line that our program is gone, once in each session. No daemon will tell the owner."""
        if not self.is_gone:
            return ""
        told = self.folder / ".told"
        with suppress(OSError):
            if told.exists() and session in told.read_text().splitlines():
                return ""
            with told.open("a") as file:
                print(session, file=file)
        return f"reflection-guard: your gates are off, since {self._cure()}."

    def keep(self, turn: dict[str, Any]) -> str:
        """Save a turn that the checker could not. Return a line for the owner if that fails too."""
        return "" if self.spool(turn) else _NOT_SAVED

    def is_starting(self) -> bool:
        with suppress(OSError):
            return 0 <= time.time() - (self.folder / ".started").stat().st_mtime < _SECONDS_BETWEEN_STARTS
        return False

    def start(self) -> None:
        if self.is_starting():
            return
        import subprocess

        quiet = subprocess.DEVNULL
        with suppress(OSError):
            (self.folder / ".started").touch()
        with suppress(OSError):
            subprocess.Popen(
                self.settings["start"], stdin=quiet, stdout=quiet, stderr=quiet, cwd="/", start_new_session=True
            )

    def spool(self, record: dict[str, Any]) -> bool:
        """Append to the queue file, and again if the daemon took the file away meanwhile."""
        record = record | {key: self._redacted(record[key]) for key in ("user", "assistant") if record.get(key)}
        line = ("\n" + json.dumps({"time": time.time()} | record) + "\n").encode()
        queue = Path(self.settings["queue"])
        for _ in range(5):
            with suppress(OSError):
                queue.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
                with open(os.open(queue, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab", 0) as file:
                    is_whole = file.write(line) == len(line)
                    os.fsync(file.fileno())
                    if is_whole and os.fstat(file.fileno()).st_ino == queue.stat().st_ino:
                        return True
        return False

    def _redacted(self, text: str) -> str:
        text = text if len(text) < 24_000 else f"{text[:12_000]}\n…\n{text[-12_000:]}"
        for entry in json.loads((self.folder / "secrets.json").read_text("utf-8")):
            flags = re.ASCII | (re.IGNORECASE if entry["ignoreCase"] else 0)
            text = re.sub(entry["pattern"], r"\1[REDACTED]", text, flags=flags)
        return text
