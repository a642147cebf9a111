"""The OpenClaw shim's line to the daemon, driven by Node alone."""

import json
import signal
import subprocess
from pathlib import Path

import pytest

from tests.hosts.real import NODE
from tests.support import DASHES, FORCE_PUSH, free_port, until


@pytest.fixture
def shim(user):
    assert "NOT ENABLED YET" in user.run("install", "openclaw").stdout
    link = Path(user.env["HOME"]) / ".openclaw/extensions/reflection-guard/link.js"

    def run(script, **env):
        source = f"import {{ Link }} from {json.dumps(str(link))}; const link = new Link(); {script}"
        return subprocess.run(
            [NODE, "--input-type=module", "-e", source], env=user.env | env, capture_output=True, text=True, check=True
        ).stdout

    return run


@pytest.mark.host
def test_a_frozen_daemons_gates_hold_and_a_call_past_the_limits_asks(user, shim):
    user.run("gates", "add", user.file("force.toml", FORCE_PUSH))
    daemon = user.serve()
    call = "console.log((await link.ask('/v1/tool', {session: 's', tool: 'shell', args: {command: %s}}, 'x'))?.action)"
    assert shim(call % "'sudo '.repeat(99) + 'ls'") == "ask\n"
    daemon.send_signal(signal.SIGSTOP)
    assert [shim(call % command) for command in ("'ls'", "'git push -f'")] == ["allow\n", "block\n"]
    daemon.send_signal(signal.SIGCONT)
    assert not [event for event in user.json("log") if event["kind"] == "unchecked"]


@pytest.mark.host
def test_a_gateway_elsewhere_fails_open_and_has_a_line_for_the_owner(shim):
    script = "await link.ask('/v1/tool', {session: 's', tool: 'x', args: {}}, 'x'); console.log(link.notice('s'))"
    assert "your gates are off" in shim(script, REFLECTION_GUARD_URL=f"http://127.0.0.1:{free_port()}")


@pytest.mark.host
def test_a_gateway_elsewhere_sends_what_it_spooled_once_the_daemon_listens(user, shim):
    address = f"127.0.0.1:{free_port()}"
    user.env["REFLECTION_GUARD_TOKEN"] = "sesame"
    shim(
        f"await link.spool({json.dumps(DASHES | {'id': 'a', 'session': 's', 'owner': True})})",
        REFLECTION_GUARD_URL=f"http://{address}",
    )
    user.serve("--listen", address)
    shim("await link.post('/v1/context', {})", REFLECTION_GUARD_URL=f"http://{address}")
    until(lambda: user.json("status")["corrections"] == 1)


@pytest.mark.host
def test_a_gateway_elsewhere_keeps_what_the_daemon_could_not_store(shim):
    port = free_port()
    script = f"""
    const statuses = [503, 200];
    const server = (await import("node:http")).createServer((request, response) => {{
      response.writeHead(statuses.shift()).end("{{}}");
    }}).listen({port}, "127.0.0.1");
    await link.spool({{id: "a", session: "s", owner: true, user: "Never use npm"}});
    for (const _ of [1, 2, 3]) await link.resend();
    console.log(statuses.length);
    server.close();
    """
    assert shim(script, REFLECTION_GUARD_URL=f"http://127.0.0.1:{port}") == "0\n"
