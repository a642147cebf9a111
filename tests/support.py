"""The product as a user runs it, and small things that many tests need."""

import http.client
import json
import os
import shlex
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import hypothesis

from reflection_guard.guarding import client
from reflection_guard.guarding.deferred import waited
from reflection_guard.guarding.handler import Handler
from reflection_guard.guarding.live import LiveState
from reflection_guard.guarding.sessions import Sessions
from reflection_guard.learning.dispatch import Dispatcher
from reflection_guard.records import Exchange
from reflection_guard.settings import Settings
from reflection_guard.store.store import Store
from reflection_guard.workspace import Workspace
from tests import in_process, needs

ROOT = Path(__file__).parents[1]
TOOLS = needs.TOOLS
COMMAND = str(Path(sys.executable).with_name("reflection-guard"))
HEADING = "[REFLECTION — Active patterns to avoid]"
NPM = {
    "assistant": "I installed zod.",
    "user": "Don't use npm here, use pnpm.",
    "tools": [{"tool": "shell", "args": {"command": "npm install zod"}}],
}
DASHES = {"assistant": "It works — mostly.", "user": "ugh, I told you, no em dashes!!"}
FORCE_PUSH = 'message = "No force."\n[[when]]\non = "shell"\nprogram = "git push"\nflags = ["-f", "--force"]\n'
SITE = str(ROOT / "tests/fakes/site")
_AGENTS = ("claude", "codex", "gemini", "openclaw", "hermes", "node", "npm", "npx")


def clean_environment(home, programs):
    """No key, no agent and no setting of the machine's."""
    home.mkdir(exist_ok=True)
    return {
        "HOME": str(home),
        "PATH": str(programs),
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "PYTHONPATH": SITE,
    }


def link_system_programs(folder):
    found = {name: place for place in ("/bin", "/usr/bin") for name in os.listdir(place)}
    for name, place in found.items():
        if not name.startswith(_AGENTS):
            os.symlink(f"{place}/{name}", f"{folder}/{name}")


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


def examples(number):
    """How many inputs a property test tries: this many in `make test`, and a tenth in `make check`."""
    return number * hypothesis.settings().max_examples // 100


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def fake_agent(behaviour, report):
    return shlex.join([sys.executable, "-P", str(ROOT / "tests/fakes/agent.py"), behaviour, str(report)])


def lines_of(text):
    return [json.loads(line) for line in text.splitlines()]


async def teach(learner, *exchanges, **fields):
    """Through the pipeline, in this process. Returns the proposals that it raised."""
    for given in exchanges:
        given = {"assistant": "Done.", "user": given} if isinstance(given, str) else given
        exchange = Exchange(**{"id": os.urandom(8).hex(), "time": learner.store.now()} | given | fields)
        learner.store.inbox.add([exchange])
        learner.store.inbox.hurry()
        await work_off(learner)
    return await learner.triage_waiting()


async def work_off(learner):
    while await Dispatcher(learner).work():
        pass


class LiveHandler:
    """The handler over a store, with no background thread, and with each answer waited for."""

    def __init__(self, store, settings=None):
        self.state = LiveState(store, settings or Settings())
        self.handler = Handler(self.state, Sessions(store.workspace.sessions, recall=self.state.recall))
        self.result = self.handler.result

    def turn(self, turn):
        return waited(self.handler.turn(turn)).context

    def tool(self, request):
        return waited(self.handler.tool(request))

    def reply(self, request):
        return waited(self.handler.reply(request))


class User:
    """Runs the daemon as a real process, and the command line in this one wherever that comes to the same."""

    def __init__(self, root, env, folder):
        self.workspace, self.env, self.folder, self.daemons = Workspace(root), env, folder, []
        self.workspace.prepare()

    def command(self, *arguments):
        return [COMMAND, "--workspace", str(self.workspace.root), *map(str, arguments)]

    def _needs_a_process(self, arguments):
        for_python = {name: value for name, value in self.env.items() if name.startswith("PYTHON")}
        return (
            "host" in needs.declared
            or "serve" in arguments
            or for_python != {"PYTHONPATH": SITE}
            or threading.current_thread() is not threading.main_thread()  # the streams and variables are shared
        )

    def run(self, *arguments, stdin="", ok=True, process=False):
        command = self.command(*arguments)
        if process or self._needs_a_process(arguments):
            done = subprocess.run(command, input=stdin, env=self.env, cwd=self.folder, capture_output=True, text=True)
        else:
            done = in_process.run(command, stdin, self.env, self.folder)
        assert "Traceback" not in done.stderr, done.stderr
        assert (done.returncode == 0) == ok, done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def file(self, name, content):
        text = content if isinstance(content, str) else "".join(json.dumps(row) + "\n" for row in content)
        (self.folder / name).write_text(text, "utf-8")
        return self.folder / name

    def learn(self, *rows):
        return self.run("learn", self.file("rows.jsonl", [{"id": os.urandom(4).hex()} | row for row in rows]))

    def start(self, *arguments, **options):
        self.daemons.append(
            subprocess.Popen(self.command("serve", *arguments), env=self.env, stderr=subprocess.DEVNULL, **options)
        )
        return self.daemons[-1]

    def serve(self, *arguments, **options):
        daemon = self.start(*arguments, **options)
        until(lambda: daemon.poll() is not None or self.answers())
        assert daemon.poll() is None, self.workspace.log.read_text()
        return daemon

    def answers(self):
        try:
            return self.post("context") is not None
        except client.Unreachable:
            return False

    def post(self, route, **body):
        return client.Client(self.workspace).post(f"/v1/{route}", body, timeout=30)

    def post_raw(self, route, body):
        connection = http.client.HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        with closing(connection):
            connection.sock.connect(str(self.workspace.socket))
            connection.request("POST", route, body)
            return connection.getresponse().read().decode().strip()

    def turn(self, user, **more):
        return self.post("turn", **{"session": "s", "user": user, "owner": True} | more)["context"]

    def shell(self, command, session="s", **more):
        return self.post("tool", session=session, tool="shell", args={"command": command}, **more)

    def settle(self):
        until(lambda: self.answers() and self.post("refresh")["settled"])

    def store(self):
        return Store(self.workspace)

    def holds(self, text):
        """The files under data/ in which the text can be found."""
        files = (file for file in (self.workspace.root / "data").rglob("*") if file.is_file())
        return [file.name for file in files if text.encode() in file.read_bytes()]

    def close(self):
        for daemon in self.daemons:
            daemon.kill()
            daemon.wait()
        started_by_a_shim = client.stop(self.workspace)
        self.workspace.socket.unlink(missing_ok=True)
        if started_by_a_shim:
            needs.require("daemon")


def git(folder, *arguments):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "init.defaultBranch=main")
    done = subprocess.run(["git", "-C", folder, *identity, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def repository(folder, remote=None):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "Start")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


def thirty_rules():
    return [f"Never touch the folder area{number}/" for number in range(10, 40)]
