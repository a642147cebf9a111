"""What the critic costs, with a model on loopback that answers at once and finds nothing."""

import json
import os
import random
import statistics
import sys
import time

from bench.hot_path import EMPTY_ROUTE, call, resident_megabytes
from bench.rig import COMMANDS, ROWS, TURNS, against, daemon, filled, running, side_by_side
from reflection_guard.proposals.decisions import add_gate
from reflection_guard.records import Category, Lesson
from tests.fakes.models import IS_THE_CRITIC, OK, ModelServer, judging

_CHARACTERS_A_TOKEN = 3.5  # a cautious figure for a mix of code and English
_A_CRITIC_GATE = 'message = "Ask above 50."\n[[when]]\nprogram = "shop"\ncritic = "It spends over 50."\n'


def _made_up_turns():
    chance = random.Random(0)
    for _ in range(200):
        _, assistant, user = chance.choice(ROWS)
        tools = [{"tool": "shell", "args": {"command": line}} for line in chance.choices(COMMANDS, k=3)]
        lines = "\n".join(row[1] for row in chance.sample(ROWS, chance.randint(0, 60)))
        tools.append({"tool": "write", "args": {"path": "src/app.py", "old": "pass", "text": lines}})
        yield {"asked": user, "tools": tools, "assistant": assistant}


def _with_lessons(root, count):
    """Each lesson is as long as a real one."""
    store = filled(root)
    sentences = [row[2] for row in ROWS if row[0] != "O" and 60 < len(row[2]) < 100]
    for text in sentences[:count]:
        seen = {"first_seen": store.now(), "last_seen": store.now(), "triaged_at_count": 99, "vouched_by": "owner"}
        store.save(
            Lesson(id=store.lessons.next_id(), text=text, category=Category.STYLE_VIOLATION, **seen), "added", ""
        )
    return store


def _play(line, model, turns):
    """Return each turn's requests to the critic, and how long its reply waited."""
    played = []
    for number, turn in enumerate(turns):
        where = {"session": f"s{number}", "project": turn.get("project")}
        model.requests.clear()
        line.time("turn", where | {"user": turn["asked"], "owner": True})
        for tool in turn["tools"]:
            if tool["tool"] != "shell" or tool["args"]:
                line.time("tool", where | tool)
        time.sleep(0.15)  # the assistant writes its reply, and the daemon stores the calls
        waited = line.time("reply", where | {"text": turn["assistant"]})
        played.append(([asked for asked in model.requests if IS_THE_CRITIC in asked.text], waited))
    return played


def critic(folder):
    turns = TURNS or list(_made_up_turns())
    judge = judging(lambda turn, lessons: OK)
    model = ModelServer(lambda asked: {"breaches": []} if IS_THE_CRITIC in asked.text else judge(asked))
    settings = {
        "JUDGE": "openai",
        "OPENAI_BASE_URL": f"{model.url}/v1",
        "CRITIC": "work",
        "CRITIC_CALLS_PER_DAY": "9999",
    }
    env = os.environ | {f"REFLECTION_GUARD_{name}": value for name, value in settings.items()}
    with daemon(_with_lessons(folder / "none", 0), env=env) as line:
        yield against("Requests with no lesson", sum(len(asked) for asked, _ in _play(line, model, turns[:40])), 0)
    store = _with_lessons(folder / "forty", 40)
    add_gate(store, "spending", _A_CRITIC_GATE, "bench")
    with daemon(store, env=env) as line:
        played = _play(line, model, turns)
        others = sum(len(asked) != 1 for asked, _ in played) / len(played)
        yield against("Turns that don't take exactly one request", 100 * others, 10, "%", f"of {len(played)}")
        sizes = [len(json.dumps(one, ensure_ascii=False)) for asked, _ in played for one in asked]
        yield against("Median input, in tokens", statistics.median(sizes) / _CHARACTERS_A_TOKEN, 3500)
        yield against("Median wait for a reply", statistics.median(waited for _, waited in played), 50, " ms")
        with running([sys.executable, "-c", EMPTY_ROUTE, folder / "empty"], folder / "empty") as empty:
            measures = [lambda number, one=one: one.time("tool", call(number)) for one in (empty, line)]
            baseline, ours = side_by_side(6000, *measures)
        yield against(
            "/v1/tool, critic on, to an empty route", ours / baseline, 3, "x", f"{ours:.3f} to {baseline:.3f} ms"
        )
        sizes = []
        for number in range(1, 10_001):
            write = {"path": f"src/{number}.py", "text": f"value = {number}\n" * 150}
            line.time("tool", {"session": "long", "tool": "write", "args": write})
            if number in (1000, 5000, 10_000):
                line.settle()
                sizes.append(resident_megabytes(line.pid))
        yield "Memory at 1,000, 5,000 and 10,000 calls in one turn: " + ", ".join(f"{size:.0f} MB" for size in sizes)
    model.close()
