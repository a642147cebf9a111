"""Whole processes: commands, hooks, and a long import."""

import json
import os
import random
import signal
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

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


def installed_hook(folder, store):
    for host in ("claude-code", "openclaw"):
        subprocess.run(
            [COMMAND, "--workspace", store.workspace.root, "install", host],
            env={"HOME": str(folder), "PATH": ""},
            capture_output=True,
            check=True,
        )
    script = folder / ".claude/reflection-guard/hook.py"
    return [sys.executable, "-I", "-S", script, store.workspace.socket, "claude-code"]


def hook_body(command, session="s"):
    body = {"hook_event_name": "PreToolUse", "session_id": session, "tool_name": "Bash"}
    return json.dumps(body | {"tool_input": {"command": command}}).encode()


def beside_python(what, hook, rounds, target):
    body = hook_body("ls && tool0")
    assert b"deny" in subprocess.run(hook, input=body, capture_output=True).stdout
    measures = (lambda _: run(sys.executable, "-I", "-S", "-c", "pass"), lambda _: run(*hook, stdin=body))
    baseline, ours = side_by_side(rounds, *measures)
    return against(f"{what}, to python -I -S -c pass", ours / baseline, target, "x", f"{ours:.1f} to {baseline:.1f} ms")


def holding(folder):
    store = filled(folder / "holding", gates=100, lessons=100)
    with daemon(store) as line:
        line.settle()
    hook, link = installed_hook(folder, store), folder / ".claude/reflection-guard/link.json"
    link.write_text(json.dumps(json.loads(link.read_text()) | {"start": ["true"]}))  # so that it stays down
    yield beside_python("The hook with the daemon down and 100 gates", hook, 40, 25)
    large, waits = hook_body(f'echo "{"word " * 1_400_000}" > big; tool0', "large"), []
    with daemon(store) as line, ThreadPoolExecutor(1) as pool:
        line.settle()
        for _ in range(5):
            checked = pool.submit(subprocess.run, hook, input=large, capture_output=True)
            while not checked.done():
                waits.append(line.time("tool", {"session": "s", "tool": "shell", "args": {"command": "git status"}}))
                time.sleep(0.002)
            assert b"deny" in checked.result().stdout
    slow = statistics.quantiles(waits, n=100)[98]
    yield against("Another session's 99th percentile while 7 MB is checked", slow, 20, " ms", f"{len(waits)} calls")


def hooks(folder):
    store = filled(folder / "hooks", gates=1000)
    hook = installed_hook(folder, store)
    with daemon(store) as line:
        yield beside_python("Claude Code's hook", hook, 200, 1.5)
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
