"""Stores of a given size, daemons over them, and a client that adds next to nothing."""

import json
import random
import socket
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from reflection_guard.proposals.decisions import add_gate
from reflection_guard.records import Category, Correction, Lesson
from reflection_guard.store.store import Store
from reflection_guard.workspace import Workspace

ROOT = Path(__file__).parents[1]
COMMAND = str(Path(sys.executable).with_name("reflection-guard"))
COMMANDS = [
    "git status --short",
    "cd web && pnpm install && pnpm test -- --run",
    "find . -name '*.py' -not -path './.venv/*' | xargs grep -n TODO",
    'git commit -am "Fix the parser" && git push origin HEAD',
    "sed -i 's/foo/bar/g' src/*.ts > /dev/null 2>&1",
    "for f in $(ls logs); do gzip logs/$f; done",
]
TURNS = []  # whole turns for the critic, if a file of them is named
ROWS = [line.split("|") for file in sorted((ROOT / "training").glob("*.txt")) for line in file.read_text().splitlines()]
WORDS = sorted({word for _, _, user in ROWS for word in user.lower().split() if word.isalpha() and len(word) > 3})
_PROGRAMS = "git find grep xargs rsync tar ssh sed docker kubectl".split()
_RULES = [
    'on = "shell"\nprogram = "tool{n}"',
    'on = "shell"\nprogram = "{program} sub{n}"',
    'on = "shell"\nprogram = "{program}"\nflags = ["--flag{n}"]',
    'on = "shell"\nprogram = "{program}"\nargs = "^value{n}$"',
    'on = "shell"\ntext = "secret{n}[a-z]+"',
    'on = "write"\npath = "folder{n}/**"',
    'program = "git push"\nbranch = "release{n}"',
    'does = "deploy"\nargs = "^stage{n}$"\n[[unless]]\nasked = "ship{n}"',
    'adds = "forbidden{n}"',
    'program = "{program} ship{n}"\n[[unless]]\n'
    'after = {{ does = "run-tests", passed = true }}\nsince = {{ on = "write" }}',
    'on = "reply"\ntext = "(?i)word{n}"',
]


def exchanges(count, chance):
    """One in twelve is a correction, as in real logs."""
    kinds = [[row for row in ROWS if (row[0] == "O") == ordinary] for ordinary in (False, True)]
    for number in range(count):
        _, assistant, user = chance.choice(kinds[number % 12 > 0])
        yield {"id": f"t{number}", "assistant": assistant, "user": user}


def lesson_text(chance):
    return f"{chance.choice(['Never', 'Always', 'Use'])} {' '.join(chance.sample(WORDS, chance.randint(2, 4)))}"


def filled(root, gates=0, lessons=0, corrections=0):
    store, chance = Store(Workspace(root)), random.Random(0)
    now, category = store.now(), Category.STYLE_VIOLATION
    with store.transaction():
        for n in range(gates):
            rule = _RULES[n % len(_RULES)].format(n=n, program=_PROGRAMS[n % len(_PROGRAMS)])
            add_gate(store, f"gate{n}", f'message = "No."\n[[when]]\n{rule}', "bench")
        for n in range(lessons):
            seen = {"first_seen": now, "last_seen": now - n, "count": n % 19 + 1, "triaged_at_count": 99}
            store.save(
                Lesson(id=store.lessons.next_id(), text=lesson_text(chance), category=category, **seen),
                "added",
                "bench",
            )
        rest = {"time": now, "category": category, "confidence": 1}
        store.corrections.add(
            Correction(id=f"X{n}", exchange="", user=chance.choice(ROWS)[2], **rest) for n in range(corrections)
        )
    return store


class Line:
    """One connection, kept open."""

    def __init__(self, path):
        for _ in range(600):
            self.socket = socket.socket(socket.AF_UNIX)
            if self.socket.connect_ex(str(path)) == 0:
                return
            self.socket.close()
            time.sleep(0.05)
        raise TimeoutError(path)

    def time(self, route, body):
        """Milliseconds. The answer is left in `self.answer`."""
        data = json.dumps(body).encode()
        request = b"POST /v1/%s HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s" % (route.encode(), len(data), data)
        started = time.perf_counter()
        self.socket.sendall(request)
        self.answer = self.socket.recv(65536)
        while not self.answer.endswith((b"}", b"\r\n0\r\n\r\n")):  # the second ends an answer that was waited for
            self.answer += self.socket.recv(65536)
        took = time.perf_counter() - started
        assert self.answer.startswith(b"HTTP/1.1 200"), self.answer
        return took * 1000

    def settle(self):
        while self.time("refresh", {}) and b'"settled": true' not in self.answer:
            time.sleep(1)


@contextmanager
def running(command, path, **options):
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **options)
    try:
        line = Line(path)
        line.pid = process.pid
        yield line
    finally:
        process.terminate()
        process.wait()


def daemon(store, **options):
    return running([COMMAND, "--workspace", store.workspace.root, "serve"], store.workspace.socket, **options)


def side_by_side(rounds, *measures):
    """The median of each, taken in turn so that all meet the same noise."""
    samples = [[measure(number) for measure in measures] for number in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def against(what, value, target, unit="", beside=""):
    return f"{what}: {value:.2f}{unit} (target {target}{unit}: {'met' if value <= target else 'MISSED'}) {beside}"
