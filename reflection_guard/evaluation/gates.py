"""This module scores how often a correction ends in a right gate, and how well lessons are matched."""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from reflection_guard.errors import GuardError
from reflection_guard.evaluation import Progress, Scores, Tick, read_labelled, share, ticks
from reflection_guard.gates.engine import Engine
from reflection_guard.gates.examples import stops
from reflection_guard.guarding.rules import engine_of
from reflection_guard.learning.history import importer
from reflection_guard.learning.judges.local import LocalJudge
from reflection_guard.learning.learner import Learner
from reflection_guard.learning.lessons import vetting
from reflection_guard.learning.lessons.matching import relation
from reflection_guard.llm.models import Models
from reflection_guard.proposals import builds, decisions
from reflection_guard.reasoning.loop import STRATEGIES
from reflection_guard.records import Example, Exchange, Record, Usage
from reflection_guard.settings import Settings
from reflection_guard.store.store import Store
from reflection_guard.workspace import Workspace


class GateCase(Exchange):
    mechanical: bool
    stop: list[Example] = []
    allow: list[Example] = []


class Pair(Record):
    a: str
    b: str
    relation: Literal["same", "opposite", "neighbour"]


def compare(file: Path | None, settings: Settings, strategies: list[str], progress: Progress) -> Scores:
    """Score a model with each strategy, or with none the rule compiler."""
    cases = read_labelled(GateCase, file, "gates-held-out")
    unknown = [name for name in strategies if name not in STRATEGIES]
    if unknown:
        raise GuardError(f"There is no strategy {unknown[0]!r}. Choose from: {', '.join(STRATEGIES)}.")
    if strategies and not Models(settings).providers:
        raise GuardError("Strategies are a model's ways to build. Name one with --judge, or set openai_base_url.")
    scores = {}
    setups = {name: {"builder": "model", "strategy": name} for name in strategies}
    for name, setup in (setups or {"compiler": {"builder": "compiler"}}).items():
        with ticks(progress, name, len(cases)) as tick:
            scores[name] = asyncio.run(_score_gates(cases, settings.model_copy(update=setup), tick))
    return scores


async def _score_gates(cases: list[GateCase], settings: Settings, tick: Tick) -> dict[str, Any]:
    """Score each case. Its gate is right if it gets all of `stop` and `allow` right, which the pipeline never sees."""
    right = 0
    stopped = 0
    usage: list[Usage] = []
    misses = []
    local = LocalJudge()
    for case in cases:
        engine, spent = await _gates_of(case, settings, local)
        wrongly = sum(stops(engine, example, "shell") for example in case.allow)
        if not wrongly and all(stops(engine, example, "shell") for example in case.stop):
            right += case.mechanical
        else:
            misses.append({"user": case.user, "got": "a wrong gate" if engine.gates else "no gate"})
        stopped += wrongly
        usage += spent
        tick(1)
    mechanical = sum(case.mechanical for case in cases)
    allowed = sum(len(case.allow) for case in cases)
    return {
        "mechanical": mechanical,
        "right": right,
        "allowed_calls": allowed,
        "wrongly_stopped": stopped,
        "right_share": share(right, mechanical),
        "stopped_share": share(stopped, allowed),
        "tokens": sum(one.tokens_in + one.tokens_out for one in usage),
        "cost": round(sum((one.cost or 0 for one in usage), 0.0), 6),
        "misses": misses,
    }


async def _gates_of(case: GateCase, settings: Settings, local: LocalJudge) -> tuple[Engine, list[Usage]]:
    """Run the whole pipeline in a new workspace, keeping every candidate and approving every proposal."""
    with TemporaryDirectory() as folder:
        store = Store(Workspace(Path(folder)))
        learner = Learner(store, Models(settings, store), local)
        exchange = Exchange(**case.model_dump(include={"user", "assistant", "tools"}), id="case", time=store.now())
        await importer.Importer(learner).learn([exchange])
        for candidate in vetting.candidates(store):
            vetting.keep(store, candidate.id, "eval")
        for proposal in await learner.triage_waiting():
            await builds.carry_out(store, learner.models, decisions.approve(store, proposal.id, "eval").id)
        engine = engine_of([gate for gate in store.gates.all() if not gate.reminds])
        usage = store.usage.all()
        store.db.close()
    return engine, usage


def score_pairs(file: Path | None) -> dict[str, Any]:
    found = [(pair, relation(pair.b, pair.a)) for pair in read_labelled(Pair, file, "pairs-held-out")]
    alike = [got for pair, got in found if pair.relation == "same"]
    opposites = [got for pair, got in found if pair.relation == "opposite"]
    neighbours = [got for pair, got in found if pair.relation == "neighbour"]
    unlike = opposites + neighbours
    return {
        "paraphrases": len(alike),
        "merged_share": share(alike.count("same"), len(alike)),
        "opposites_and_neighbours": len(unlike),
        "wrongly_merged_share": share(unlike.count("same"), len(unlike)),
        "opposites_seen_share": share(opposites.count("opposite"), len(opposites)),
        "neighbours_taken_for_opposites": neighbours.count("opposite"),
        "misses": [
            {"user": f"{p.a} / {p.b}", "got": got or "unrelated"}
            for p, got in found
            if (got == "same") != (p.relation == "same")
        ],
    }
