import http.client
import json
import stat
import subprocess
import sys

import pytest

from reflection_guard import Guard, GuardError
from reflection_guard.errors import TooLarge
from reflection_guard.guarding.client import Client
from tests.support import DASHES, FORCE_PUSH, HEADING, NPM, ROOT, free_port


@pytest.mark.daemon
def test_the_three_calls(user):
    user.serve()
    assert user.shell("npm install zod") == {"action": "allow", "reason": "", "gate": None}
    assert user.post("reply", session="s", text="Installed.") == {
        "action": "allow",
        "text": "Installed.",
        "reason": "",
        "gate": None,
    }
    for _ in range(2):
        user.turn(NPM["user"], id="once")
    user.turn(DASHES["user"], owner=False)
    user.turn(DASHES["user"], session="agent:main:cron:7")
    user.settle()
    [correction] = user.json("corrections")
    assert (correction["assistant"], correction["tools"]) == ("Installed.", NPM["tools"])
    assert user.turn("hi", session="new").startswith(HEADING) and user.turn("hi", owner=False) == ""

    user.run("gates", "add", user.file("no-force.toml", FORCE_PUSH))
    stop = user.shell("git push -f")
    assert stop.pop("reason").startswith("No force. ") and stop == {"action": "block", "gate": "no-force"}
    assert user.json("gates")[0]["firings"] == 1
    user.run("gates", "off", "no-force")
    assert user.shell("git push -f")["action"] == "allow"


@pytest.mark.daemon
def test_a_bad_request_names_its_field_and_the_limits_are_refused_clearly(user):
    user.serve()
    for route, body, told in (
        ("turn", {"session": "s", "user": "x"}, "owner"),
        ("turn", {"session": "s", "user": "x", "owner": "yes"}, "owner"),
        ("turn", {"session": "s", "user": "x", "owner": True, "time": "03/04/2026"}, "time: .*ambiguous"),
        ("tool", {"session": "s", "tool": "shell", "args": {}}, "args.command"),
        ("reply", {"session": "s", "text": 1}, "text"),
    ):
        with pytest.raises(GuardError, match=told):
            user.post(route, **body)
    for args in ({"deep": json.loads("[" * 300 + "]" * 300)}, {"text": "x" * (33 << 20)}):
        with pytest.raises(TooLarge):
            user.post("result", session="s", tool="write", args=args, ok=True)
    assert (
        user.post("tool", session="s", tool="write", args={"path": "a", "text": "x " * 2_500_000})["action"] == "allow"
    )


@pytest.mark.daemon
def test_odd_text_passes_through_and_secrets_and_ordinary_turns_are_not_kept(user, model_server):
    user.env |= {"REFLECTION_GUARD_OPENAI_BASE_URL": f"{model_server.url}/v1", "REFLECTION_GUARD_HISTORY_DAYS": "0"}
    user.serve()
    secret = "ghp_" + "Zx9" * 12
    user.shell(f"curl -H 'x: {secret}' example.com")
    user.turn(
        f"I told you, never say \x1b[31mשלום\u202e\0\ud800 to me. My key is {secret}", assistant=f"Using {secret}"
    )
    user.settle()
    assert model_server.requests and not any(secret in asked.text for asked in model_server.requests)
    shown = user.turn("hi") + user.run("corrections").stdout + user.run("why", "C1").stdout
    assert "שלום" in shown and not set("\x1b\0\u202e") & set(shown)
    user.run("stop")
    assert user.holds(secret) == []


@pytest.mark.daemon
def test_our_files_are_private_and_out_of_git(user):
    subprocess.run(["git", "init", "-q", user.workspace.root], check=True)
    user.learn(NPM)
    user.serve()
    user.run("approve", "P1")
    ours = [user.workspace.socket, user.workspace.socket.parent, *(user.workspace.root / "data").rglob("*")]
    assert [path for path in ours if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
    assert subprocess.run(["git", "status", "--porcelain"], cwd=user.workspace.root, capture_output=True).stdout == b""


@pytest.mark.daemon
def test_listening_needs_a_token_and_so_does_each_call(user):
    address = f"127.0.0.1:{free_port()}"
    assert "needs a token" in user.run("serve", "--listen", address, ok=False).stderr
    user.env["REFLECTION_GUARD_TOKEN"] = "sesame"
    with Guard.connect(url=f"http://{address}", token="sesame") as guard:
        assert guard.turn("s", DASHES["user"], owner=True) == ""  # kept until the daemon is there
        user.serve("--listen", address)
        guard.wait()
        assert "No em dashes" in guard.turn("s", "hi", owner=True)
    for token in (None, "wrong"):
        with pytest.raises(GuardError, match="token"):
            Client(url=f"http://{address}", token=token).post("/v1/context", {})
    connection = http.client.HTTPConnection(address)
    connection.request("POST", "/v1/turn", "{oops", {"Authorization": "Bearer sesame"})
    assert connection.getresponse().status == 400


@pytest.mark.daemon
def test_a_connected_guard_spools_and_starts_the_daemon(user):
    with Guard.connect(user.workspace.root) as guard:
        assert guard.tool("s", "shell", {"command": "ls"}).action == "allow"
        guard.turn("s", DASHES["user"], owner=True)
        guard.wait()
        assert "(1x): No em dashes" in guard.turn("s", "hi", owner=True)


def test_the_example_runs(env):
    done = subprocess.run([sys.executable, ROOT / "examples/assistant.py"], env=env, capture_output=True, text=True)
    assert done.stdout.startswith(HEADING) and done.stdout.endswith("No em dashes\nallow\nallow\n"), done.stderr


@pytest.mark.daemon
def test_an_order_gate_remembers_the_session_over_a_restart(user):
    user.run(
        "gates",
        "add",
        user.file(
            "t.toml", 'message = "m"\n[[when]]\nprogram = "git commit"\n[[unless]]\nafter = { program = "pytest" }'
        ),
    )
    user.serve()
    user.shell("pytest")
    user.run("stop")
    user.serve()
    assert [user.shell("git commit", session)["action"] for session in ("s", "other")] == ["allow", "block"]
