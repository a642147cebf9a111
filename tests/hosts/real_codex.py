"""The real Codex, from the copy in .tools, with every address on loopback. Its model is a ResponsesServer."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.hosts.real import MODULES, NO_WAY_OUT, put_on_path

_CONFIG = """model_provider = "scripted"
chatgpt_base_url = "{url}"
openai_base_url = "{url}/v1"
check_for_update_on_startup = false
cli_auth_credentials_store = "file"
mcp_oauth_credentials_store = "file"
allow_login_shell = false
web_search = "disabled"
sandbox_mode = "danger-full-access"
analytics.enabled = false
feedback.enabled = false
otel = {{ exporter = "none", trace_exporter = "none", metrics_exporter = "none" }}

[features]
plugins = false
remote_plugin = false
apps = false
api_key_model_discovery = false
daemon_auto_start = false
daemon_updates = false
system_proxy_fallback = false
shell_snapshot = false

[model_providers.scripted]
name = "Scripted"
base_url = "{url}/v1"
experimental_bearer_token = "dummy"
request_max_retries = 0
stream_max_retries = 0
"""


def binary():
    return next(iter(sorted(MODULES.glob("@openai/codex-*/vendor/*/bin/codex"))))


def config(env):
    return Path(env["HOME"]) / ".codex/config.toml"


def set_up(env, model):
    """Call it after `install codex`, and it trusts the hooks too."""
    config(env).parent.mkdir(exist_ok=True)
    config(env).write_text(_CONFIG.format(url=model.url))
    env |= NO_WAY_OUT
    put_on_path(env, "codex", binary())
    if config(env).with_name("hooks.json").exists():
        trust(env)


@contextmanager
def app_server(env):
    """What Codex's terminal and editors talk to. It gives a function that calls a method, and may await an event."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([binary(), "app-server"], env=env, cwd=env["HOME"], text=True, **pipes) as process:

        def call(method, until=None, **params):
            print(json.dumps({"id": method, "method": method, "params": params}), file=process.stdin, flush=True)
            events = []
            for message in map(json.loads, process.stdout):
                assert "error" not in message, message
                events.append(message)
                if message.get("method") == until if until else message.get("id") == method:
                    return events if until else message["result"]
            raise AssertionError(f"Codex ended during {method}.")

        try:
            call("initialize", clientInfo={"name": "tests", "version": "1"})
            yield call
        finally:
            process.kill()


def trust(env):
    """As the owner does in /hooks, with the keys and hashes that Codex itself gives."""
    with app_server(env) as call:
        hooks = call("hooks/list", cwds=[env["HOME"]])["data"][0]["hooks"]
        state = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks}
        call("config/batchWrite", edits=[{"keyPath": "hooks.state", "value": state, "mergeStrategy": "upsert"}])


def run(env, model, folder, prompt, *options):
    """One `codex exec`. Returns its last reply. The options `resume --last` go on with the last session."""
    assert model.url in config(env).read_text(), "Call set_up first."
    command = [binary(), "exec", "--json", "--skip-git-repo-check", *options, prompt]
    done = subprocess.run(
        command, env=env, cwd=folder, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=120
    )
    assert done.returncode == 0, done.stdout + done.stderr
    items = [json.loads(line).get("item", {}) for line in done.stdout.splitlines()]
    return next((item["text"] for item in reversed(items) if item.get("type") == "agent_message"), "")
