"""The real hosts, from the copies in .tools, with every address on loopback."""

import json
import os
import signal
import subprocess
import urllib.request
import uuid
from pathlib import Path

from tests.fakes.telegram import GUEST, OWNER
from tests.support import TOOLS, free_port, git, repository, until

NODE = TOOLS / "node/bin/node"
MODULES = TOOLS / "js/node_modules"
# Anything that ignores its base address and honours a proxy ends at a closed port.
NO_WAY_OUT = {
    "HTTPS_PROXY": "http://127.0.0.1:9",
    "HTTP_PROXY": "http://127.0.0.1:9",
    "NO_PROXY": "127.0.0.1,localhost",
}


def put_on_path(env, name, *command):
    folder = Path(env["HOME"]) / "bin"
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f'#!/bin/sh\nexec {" ".join(map(str, command))} "$@"\n')
    (folder / name).chmod(0o755)
    env["PATH"] = env["PATH"] if str(folder) in env["PATH"] else f"{folder}:{env['PATH']}"


def stand_in(folder, name):
    """A program that only shows that it ran. Call it by its full path: a login shell would find the machine's own."""
    (folder / name).write_text(f"#!/bin/sh\ntouch {folder}/{name}-ran\n")
    (folder / name).chmod(0o755)
    return folder / name


def harmless_npm(folder):
    return stand_in(folder, "npm")


def anthropic_env(model):
    quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"}
    return quiet | NO_WAY_OUT | {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "dummy"}


def claude_binary():
    return next(path for path in sorted(MODULES.glob("@anthropic-ai/claude-agent-sdk-*/claude")))


def claude(env, model, folder, prompt, *options):
    command = [
        claude_binary(),
        "-p",
        prompt,
        "--output-format",
        "json",
        "--permission-mode",
        "default",
        "--allowedTools",
        "Bash,Write",
        *options,
    ]
    done = subprocess.run(
        command,
        env=env | anthropic_env(model),
        cwd=folder,
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
        timeout=120,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def claude_hook(user, payload):
    """Runs the installed hook as Claude Code would, and returns its output."""
    return hook_of(user, Path(user.env["HOME"]) / ".claude/settings.json", payload)


def hook_of(user, registration, payload):
    settings = json.loads(registration.read_text())
    command = settings["hooks"][payload["hook_event_name"]][-1]["hooks"][0]["command"]
    done = subprocess.run(command, shell=True, input=json.dumps(payload), env=user.env, capture_output=True, text=True)
    return json.loads(done.stdout or "{}")


def set_up_hermes(env, model):
    config = {
        "model": {
            "default": "m",
            "provider": "custom",
            "base_url": f"{model.url}/v1",
            "api_key": "dummy",
            "context_length": 200_000,
        },
        "security": {"tirith_enabled": False, "allow_lazy_installs": False},
        "model_catalog": {"enabled": False},
    }
    (home := Path(env["HOME"]) / ".hermes").mkdir(exist_ok=True)
    (home / "config.yaml").write_text(json.dumps(config))
    put_on_path(env, "hermes", TOOLS / "hermes/bin/hermes")


def hermes(env, folder, prompt):
    command = ["hermes", "--toolsets", "terminal,file", "--oneshot", prompt]
    done = subprocess.run(
        command, env=env | NO_WAY_OUT, cwd=folder, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=180
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


class Gateway:
    def __init__(self, env, model, telegram):
        self.env, self.port, self.process = env, free_port(), None
        self.state = Path(env["HOME"]) / ".openclaw"
        env |= dict.fromkeys(("CI", "DO_NOT_TRACK", "OPENCLAW_NO_AUTO_UPDATE", "OPENCLAW_DISABLE_BONJOUR"), "1")
        put_on_path(env, "node", NODE)
        put_on_path(env, "openclaw", NODE, MODULES / "openclaw/openclaw.mjs")
        provider = {"baseUrl": f"{model.url}/v1", "apiKey": "dummy", "api": "openai-completions"}
        provider["models"] = [{"id": "m", "name": "m", "contextWindow": 200_000, "maxTokens": 4000}]
        config = {
            "update": {"checkOnStart": False},
            "telemetry": {"enabled": False},
            "discovery": {"mdns": {"mode": "off"}},
            "logging": {"file": str(self.state / "openclaw.log")},
            "models": {"catalogRefresh": {"enabled": False}, "mode": "replace", "providers": {"scripted": provider}},
            "agents": {
                "defaults": {"model": {"primary": "scripted/m"}, "skipBootstrap": True, "heartbeat": {"every": "0m"}}
            },
            "gateway": {
                "mode": "local",
                "bind": "loopback",
                "port": self.port,
                "auth": {"mode": "none"},
                "controlUi": {"enabled": False},
            },
            "plugins": {"allow": ["telegram"], "slots": {"memory": "none"}},
            "commands": {"ownerAllowFrom": [f"telegram:{OWNER}"]},
        }
        self.checkout = repository(Path(env["HOME"]) / "app")
        git(self.checkout, "worktree", "add", tree := Path(env["HOME"]) / "tree")
        main = {"default": True, "workspace": str(self.state / "workspace")}
        config["agents"]["entries"] = {"main": main, "coder": {"workspace": str(tree)}}
        channel = {"enabled": True, "botToken": "1:dummy", "apiRoot": telegram.url, "streaming": {"mode": "off"}}
        config["channels"] = {"telegram": channel | {"dmPolicy": "allowlist", "allowFrom": [str(OWNER), str(GUEST)]}}
        config["gateway"]["http"] = {"endpoints": {"chatCompletions": {"enabled": True}}}
        self.state.mkdir(exist_ok=True)
        (self.state / "openclaw.json").write_text(json.dumps(config))

    def start(self):
        with (self.state / "gateway.log").open("w") as log:
            command = ["openclaw", "gateway", "run"]
            self.process = subprocess.Popen(
                command, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        until(self._ready, 240)

    def _ready(self):
        assert self.process.poll() is None, (self.state / "gateway.log").read_text()
        try:
            return urllib.request.urlopen(f"http://127.0.0.1:{self.port}/readyz", timeout=2).status == 200
        except OSError:
            return False

    def stop(self):
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def say(self, text, session=None, *, owner=True, key=None):
        body = {
            "model": f"openclaw/{key.split(':')[1] if key else 'main'}",
            "user": session or uuid.uuid4().hex,
            "messages": [{"role": "user", "content": text}],
        }
        headers = {"Content-Type": "application/json"} | ({} if owner else {"x-openclaw-scopes": "operator.write"})
        headers |= {"x-openclaw-session-key": key} if key else {}
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.port}/v1/chat/completions", json.dumps(body).encode(), headers
        )
        with urllib.request.urlopen(request, timeout=120) as response:
            return json.load(response)["choices"][0]["message"]["content"]

    def chat(self, text, *scopes):
        """Through the chat path, which has commands and delivery hooks. Returns what was delivered."""
        command = [NODE, Path(__file__).with_name("chat.mjs"), str(self.port), ",".join(scopes), text]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()
