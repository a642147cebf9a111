"""Matching, judging, and how time grows with size."""

import json
import random
import statistics
import time

from bench.rig import ROOT, ROWS, against, filled, lesson_text
from reflection_guard.gates.session import Session
from reflection_guard.guarding.rules import engine_of
from reflection_guard.learning.judges.local import LocalJudge
from reflection_guard.learning.lessons.index import LessonIndex
from reflection_guard.records import Exchange, ReplyRequest, ToolRequest, parse


def timed(work, inputs):
    times = []
    for given in inputs:
        started = time.perf_counter()
        work(given)
        times.append(1000 * (time.perf_counter() - started))
    return times


def matching(folder):
    results = []
    for size in (10, 10_000):
        (index := LessonIndex(store := filled(folder / str(size), lessons=size))).sync()
        chance = random.Random(1)
        texts = [lesson_text(chance) for _ in range(500)] + [f"{one.text} please" for one in store.lessons.latest(500)]
        results.append(timed(lambda text, index=index: (index.sync(), list(index.related(text))), texts))
    small, large = (statistics.quantiles(times, n=100) for times in results)
    yield against(
        "Matching among 10,000 lessons, median",
        large[49],
        5,
        " ms",
        f"p99 {large[98]:.2f} ms; among 10, {small[49]:.2f} ms",
    )


def judge(folder):
    local = LocalJudge()
    local.judge(Exchange(user="Loading is not part of the time."))
    short = [Exchange(**json.loads(line)) for line in (ROOT / "eval/eval-second.jsonl").read_text().splitlines()]
    long = [
        Exchange(user=" ".join(row[2] for row in ROWS[n : n + 8]), assistant="All done. " * 200)
        for n in range(0, 1600, 8)
    ]
    for name, inputs in (("the eval's exchanges", short), ("messages of eight sentences", long)):
        times = statistics.quantiles(timed(local.judge, inputs), n=100)
        yield against(f"Local judge on {name}, median", times[49], 25, " ms", f"p95 {times[94]:.1f} ms")


def growth(folder):
    engine, local = engine_of(filled(folder / "gates", gates=100).gates.all()), LocalJudge()

    def tool(name, **args):
        return engine.tool(
            parse(ToolRequest, json.dumps({"session": "s", "tool": name, "args": args}).encode()), Session()
        )

    line = "Some words, `code` and a $value.\n"
    cases = {
        "file write of 0.5 and 5 MB": lambda n: tool("write", path="a", text=line * 15_000 * n),
        "here-document of 0.5 and 5 MB": lambda n: tool("shell", command=f"cat > a <<'EOF'\n{line * 15_000 * n}EOF"),
        "shell line of 100 and 1,000 commands": lambda n: tool(
            "shell", command=" && ".join(["git add -v 'a b'"] * 100 * n)
        ),
        "reply of 33 and 330 kB": lambda n: engine.reply(ReplyRequest(session="s", text=line * 1000 * n), Session()),
        "user's message of 3 and 33 kB": lambda n: local.judge(Exchange(user=line * 100 * n).redacted()),
    }
    for name, work in cases.items():
        usual, tenfold = (statistics.median(timed(work, [size] * 5)) for size in (1, 10))
        yield f"A {name}: {usual:.1f} and {tenfold:.1f} ms ({tenfold / usual:.1f}x)"
