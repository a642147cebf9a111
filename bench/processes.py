"""Whole processes: commands, hooks, and a long import."""

import json
import os
import random
import signal
import subprocess
import sys
import time

from bench.rig import COMMAND, ROOT, against, daemon, exchanges, filled, side_by_side

NODE = ROOT / ".tools/node/bin/node"
FROZEN = """import { Link } from "%s"; const link = new Link(), turn = { session: "s", user: "No.", owner: true };
const started = performance.now();
if (!(await link.post("/v1/turn", turn))) await link.spool(turn);
console.log(performance.now() - started); process.exit(0);"""


def run(*command, stdin=b""):
    started = time.perf_counter()
    subprocess.run(command, input=stdin, stdout=subprocess.DEVNULL, check=True)
    return 1000 * (time.perf_counter() - started)


def commands(folder):
    root = filled(folder / "full", gates=100, lessons=10_000, corrections=100_000).workspace.root
    names = ("reflect", "status", "--help")
    measures = [lambda _, name=name: run(COMMAND, "--workspace", root, name) for name in names]
    baseline, *times = side_by_side(11, lambda _: run(sys.executable, "-c", "pass"), *measures)
    for name, took in zip(names, times, strict=True):
        yield against(name, took, 500, " ms", f"python -c pass {baseline:.0f} ms")


def hooks(folder):
    store = filled(folder / "hooks", gates=1000)
    for host in ("claude-code", "openclaw"):
        subprocess.run(
            [COMMAND, "--workspace", store.workspace.root, "install", host],
            env={"HOME": str(folder), "PATH": ""},
            capture_output=True,
            check=True,
        )
    hook = [sys.executable, "-I", "-S", folder / ".claude/reflection-guard/hook.py", store.workspace.socket]
    body = {
        "hook_event_name": "PreToolUse",
        "session_id": "s",
        "tool_name": "Bash",
        "tool_input": {"command": "ls && tool0"},
    }
    with daemon(store) as line:
        assert b"deny" in subprocess.run(hook, input=json.dumps(body).encode(), capture_output=True).stdout
        measures = (
            lambda _: run(sys.executable, "-I", "-S", "-c", "pass"),
            lambda _: run(*hook, stdin=json.dumps(body).encode()),
        )
        baseline, ours = side_by_side(200, *measures)
        yield against(
            "Claude Code's hook, to python -I -S -c pass", ours / baseline, 2, "x", f"{ours:.1f} to {baseline:.1f} ms"
        )
        if not NODE.exists():
            yield "OpenClaw's hook was not measured: `make test` installs the Node that it needs"
            return
        script = FROZEN % (folder / ".openclaw/extensions/reflection-guard/link.js")
        os.kill(line.pid, signal.SIGSTOP)
        try:
            waits = [float(subprocess.check_output([NODE, "--input-type=module", "-e", script])) for _ in range(10)]
        finally:
            os.kill(line.pid, signal.SIGCONT)
    yield against("OpenClaw's hook gives up on a frozen daemon and spools, slowest of 10", max(waits), 250, " ms")


def history(folder):
    for count in (10_000, 100_000):
        with (file := folder / f"{count}.jsonl").open("w") as out:
            for number, row in enumerate(exchanges(count, random.Random(0))):
                for role in ("assistant", "user"):
                    entry = {
                        "type": role,
                        "uuid": f"{role}{number}",
                        "sessionId": f"s{number // 10}",
                        "timestamp": 1.75e9 + 60 * number,
                    }
                    out.write(json.dumps(entry | {"message": {"content": row[role]}}) + "\n")
        started = time.perf_counter()
        process = subprocess.Popen(
            [COMMAND, "--workspace", folder / f"w{count}", "learn", file], stdout=subprocess.DEVNULL
        )
        _, code, usage = os.wait4(process.pid, 0)
        assert code == 0
        yield (
            f"learn, {count:,} turns of history: {time.perf_counter() - started:.0f} s, "
            f"at most {usage.ru_maxrss / 1024:.0f} MB"
        )
