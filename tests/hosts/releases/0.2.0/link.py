"""A Python shim's line to the daemon. It is copied into the host, so it uses the standard library alone."""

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
_REFUSED = 3  # the checker's exit code for a call that it can't read


class Link:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.settings: dict[str, Any] = json.loads((folder / "link.json").read_text("utf-8"))
        self.headers = {"X-Pid": str(os.getpid())}
        self.notice = ""  # a line for the owner that no daemon can give

    def post(
        self, route: str, body: dict[str, Any], hook: str = "", deadline: float = DEADLINE, *, starts: bool = True
    ) -> dict[str, Any] | None:
        """None if the daemon gave no answer. It is started if it wasn't there."""
        import http.client  # not at the top: a hook that checks a call itself has no time for these
        import socket

        data, path = json.dumps(body, default=str), self.settings["socket"]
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
        """The daemon's answer, or else the checker's."""
        answer = self.post(route, body, hook)
        return self.check(route, body) if answer is None else answer

    def check(self, route: str, body: dict[str, Any]) -> dict[str, Any] | None:
        import subprocess

        command, data, why = [*self.settings["check"], route], json.dumps(body, default=str).encode(), None
        with suppress(OSError, ValueError, subprocess.TimeoutExpired):
            done = subprocess.run(command, input=data, capture_output=True, cwd="/", timeout=15, check=False)
            if done.returncode != _REFUSED:
                return dict(json.loads(done.stdout))
            why = done.stdout.decode("utf-8", "replace")
        if "args" in body and "ok" not in body:
            self.notice = self.cannot_check(body["tool"], why) or self.notice
        return None

    def cannot_check(self, tool: str, why: str | None) -> str:
        """Records it. If our program is gone, no daemon will tell the owner, so this gives the line, once a day."""
        cure = f"its program has been moved or removed. Run `reflection-guard install {self.settings['host']}` again"
        self.spool({"kind": "unchecked", "id": os.urandom(8).hex(), "tool": tool, "reason": why or cure})
        told = self.folder / ".told"
        with suppress(OSError):
            if not (why or (told.exists() and time.time() - told.stat().st_mtime < 86_400)):
                told.touch()
                return f"reflection-guard: your gates are off, since {cure}."
        return ""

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

    def spool(self, record: dict[str, Any]) -> None:
        """Append to the queue file, and again if the daemon took the file away meanwhile."""
        record = record | {key: self._redacted(record[key]) for key in ("user", "assistant") if record.get(key)}
        line, queue = (
            ("\n" + json.dumps({"time": time.time()} | record) + "\n").encode(),
            Path(self.settings["queue"]),
        )
        for _ in range(5):
            with suppress(OSError):
                queue.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
                with open(os.open(queue, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab", 0) as file:
                    file.write(line)
                    os.fsync(file.fileno())
                    if os.fstat(file.fileno()).st_ino == queue.stat().st_ino:
                        return

    def _redacted(self, text: str) -> str:
        text = text if len(text) < 24_000 else f"{text[:12_000]}\n…\n{text[-12_000:]}"
        for entry in json.loads((self.folder / "secrets.json").read_text("utf-8")):
            flags = re.ASCII | (re.IGNORECASE if entry["ignoreCase"] else 0)
            text = re.sub(entry["pattern"], r"\1[REDACTED]", text, flags=flags)
        return text
