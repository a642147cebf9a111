"""The daemon, over its socket."""

import os
import random
import shlex
import statistics
import sys
import time
from pathlib import Path

import psutil

from bench.rig import COMMANDS, ROOT, against, daemon, exchanges, filled, running, side_by_side
from reflection_guard.proposals import decisions
from reflection_guard.records import Proposal

EMPTY_ROUTE = """
import sys
from aiohttp import web
async def empty(request):
    await request.read()
    return web.json_response({})
app = web.Application()
app.router.add_post("/v1/tool", empty)
web.run_app(app, path=sys.argv[1], access_log=None, print=None)
"""


def call(number):
    return {"session": f"s{number % 20}", "tool": "shell", "args": {"command": COMMANDS[number % len(COMMANDS)]}}


def tool(folder):
    with (
        running([sys.executable, "-c", EMPTY_ROUTE, folder / "empty"], folder / "empty") as empty,
        daemon(filled(folder / "few", gates=10)) as few,
        daemon(filled(folder / "many", gates=1000)) as many,
    ):
        time.sleep(3)
        measures = [lambda number, line=line: line.time("tool", call(number)) for line in (empty, few, many)]
        baseline, ten, thousand = side_by_side(6000, *measures)
    yield against(
        "/v1/tool, 1,000 gates, to an empty route", thousand / baseline, 3, "x", f"{thousand:.3f} to {baseline:.3f} ms"
    )
    yield against("/v1/tool, 1,000 gates, to 10 gates", thousand / ten, 1.5, "x", f"{thousand:.3f} to {ten:.3f} ms")


def turn(folder):
    turns = [row | {"session": "s", "owner": True} for row in exchanges(600, random.Random(0))]
    with (
        daemon(filled(folder / "empty")) as empty,
        daemon(filled(folder / "full", lessons=10_000, corrections=100_000)) as full,
    ):
        time.sleep(3)
        measures = [lambda n, line=line: (time.sleep(0.01), line.time("turn", turns[n]))[1] for line in (empty, full)]
        baseline, large = side_by_side(len(turns), *measures)
        firsts = [row | {"id": f"f{n}", "session": f"first{n}"} for n, row in enumerate(turns)]
        measures = [lambda n, line=line: (time.sleep(0.01), line.time("turn", firsts[n]))[1] for line in (empty, full)]
        empty_first, first = side_by_side(len(firsts), *measures)
    detail = f"{first:.3f} to {empty_first:.3f} ms"
    yield against(
        "/v1/turn, a first turn with 10,000 lessons, to an empty store", first / empty_first, 1.5, "x", detail
    )
    yield against(
        "/v1/turn, a later turn with 10,000 lessons, to an empty store",
        large / baseline,
        1.5,
        "x",
        f"{large:.3f} to {baseline:.3f} ms",
    )


def busy(folder):
    store = filled(folder / "busy", gates=1000)
    agent = shlex.join([sys.executable, "-P", str(ROOT / "tests/fakes/agent.py"), "learns", str(folder / "report")])

    def p99s(line, before_each=lambda number: None):
        samples = {"tool": [], "turn": []}
        for number in range(2000):
            before_each(number)
            time.sleep(0.004)
            samples["tool"].append(line.time("tool", call(number)))
            samples["turn"].append(line.time("turn", {"session": "s", "user": "Go on.", "owner": True}))
        return {route: statistics.quantiles(times, n=100)[98] for route, times in samples.items()}

    def approve(number):
        if number % 500 == 0:
            examples = {"stop": ["npm ci"], "allow": ["ls"], "plan": "p", "time": store.now()}
            decisions.approve(
                store,
                store.save(Proposal(id=store.proposals.next_id(), lesson="npm", **examples), "raised", "bench").id,
                "bench",
            )

    with running(
        [sys.executable, "-c", EMPTY_ROUTE.replace("/v1/tool", "/v1/{any}"), folder / "empty"], folder / "empty"
    ) as empty:
        baseline = p99s(empty)
    store.queue.append(exchanges(10_000, random.Random(0)))
    with daemon(store, env=os.environ | {"REFLECTION_GUARD_AGENT_COMMAND": agent}) as line:
        time.sleep(3)
        measured = p99s(line, approve)
        state = (
            f"{store.proposals.count(state='built')} gates built, {store.inbox.count('pending')} turns still waiting"
        )
    for route, value in measured.items():
        yield against(
            f"/v1/{route}, 99th percentile while busy",
            value,
            10,
            " ms",
            f"empty route {baseline[route]:.2f} ms; {state}",
        )


def resident_megabytes(pid):
    return psutil.Process(pid).memory_info().rss / 2**20


def _cpu_seconds(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def memory(folder):
    sizes = {}
    with daemon(filled(folder / "long")) as line:
        for number, row in enumerate(exchanges(100_000, random.Random(0)), 1):
            session = {"session": f"s{number // 10}"}
            line.time("tool", call(number) | session)
            line.time("turn", row | session | {"owner": True})
            if number in (1000, 10_000, 50_000, 100_000):
                line.settle()
                sizes[number] = resident_megabytes(line.pid)
        time.sleep(2)
        before = _cpu_seconds(line.pid)
        time.sleep(30)
        idle = _cpu_seconds(line.pid) - before
    course = ", ".join(f"{size:.0f} MB at {number:,}" for number, size in sizes.items())
    yield against("Daemon's memory after 100,000 turns in 10,000 sessions", sizes[100_000], 200, " MB", course)
    yield f"Daemon at rest: {idle:.2f} s of processor time in 30 s"
