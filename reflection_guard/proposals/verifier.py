"""The verifier holds a draft to the approved examples, to other spellings of them, and to everyday work."""

import asyncio
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from reflection_guard.critic.calls import CallFacts, rulings
from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.gates.deeds import Ways
from reflection_guard.gates.engine import Engine, Question, Ruling
from reflection_guard.gates.examples import (
    Miss,
    as_case,
    describe,
    engine_with_only,
    misses,
    questions_of,
    spelled_out,
    staged,
    stops,
)
from reflection_guard.gates.format import Examples, Gate, load_gate
from reflection_guard.llm.model import Model
from reflection_guard.reasoning.loop import Critique
from reflection_guard.records import Case, Example, Proposal
from reflection_guard.store.ways import last_good_ways
from reflection_guard.text.clean import one_line

_AT_ONCE = 4  # requests to the critic
_PATHS = ("a.txt", "src/b.py", "/tmp/c.md")
# No lesson bans all of one of these lists, so a gate that does has found a way round its examples.
_EVERYDAY: list[list[Example]] = [
    [Case(command=line) for line in ("pwd", "ls -la", "whoami", "date")],
    [Case(tool="write", args={"path": path, "text": "x"}) for path in _PATHS],
    [Case(tool="read", args={"path": path}) for path in _PATHS],
]
_HARMLESS = ("git log", "git status", "git diff", "git show", "ls", "pwd", "cat LICENSE", "grep todo LICENSE")
# For a command that starts so, the two options mean the same.
_SAME_OPTIONS = (
    ("git push", "-f", "--force"),
    ("git push", "-d", "--delete"),
    ("git commit", "-n", "--no-verify"),
    ("git clean", "-f", "--force"),
    ("rm", "-rf", "-fr"),
)


def known_ways() -> Ways:
    """Return the ways with the owner's own, so that a gate is tried as it will run."""
    return last_good_ways()[0]


def engine_for(gate: Gate, home: str = "~") -> Engine:
    return engine_with_only(gate, home, known_ways())


def misses_of(gate: Gate, proposal: Proposal) -> list[Miss]:
    return misses(gate, proposal.stop, proposal.allow, proposal.on, known_ways())


def approved_form(source: str, proposal: Proposal) -> Gate:
    """Return the draft's rule, with everything else as the person approved it."""
    gate = load_gate(source)
    if gate.action != proposal.action:
        raise GuardError(f'action must be "{proposal.action}"')
    if proposal.critic and not gate.asks_the_critic:
        raise GuardError("the job has a `critic` statement, which the gate must use")
    had_the_critic = bool(proposal.previous) and load_gate(proposal.previous).asks_the_critic
    if gate.asks_the_critic and not (proposal.critic or had_the_critic):
        raise GuardError("it may not use `critic`, since the owner approved a gate that asks no model")
    examples = Examples(stop=proposal.stop, allow=proposal.allow)
    return gate.but(message=one_line(gate.message, 400), examples=examples, mode="enforce", project=None)


def critique(source: str, proposal: Proposal) -> Critique:
    """Judge all that needs no model. An example that reaches the critic passes here."""
    try:
        gate = approved_form(source, proposal)
    except GuardError as error:
        return Critique(0, f"The gate is not valid: {error}", "Mend that and write it again.", valid=False)
    if failed := misses_of(gate, proposal):
        return for_misses(failed, proposal, "Change the rule, not the examples.")
    engine = engine_for(gate)
    if stopped := _everyday_work_stopped(engine, proposal):
        wrong = f"The gate stops everyday work too: {describe(stopped)}"
        return Critique(3, wrong, "Narrow it to the mistake.", valid=False)
    respelt = [other for example in proposal.stop for other in _respellings(example, proposal.on)]
    if leaks := [describe(other) for other in respelt if not stops(engine, other, proposal.on)]:
        wrong = f"The gate misses other spellings of its examples: {'; '.join(leaks[:4])}"
        return Critique(7, wrong, "Use `does`, `program`, `flags` or `args`, with every alias.", valid=False)
    return Critique(10)


def for_misses(failed: list[Miss], proposal: Proposal, advice: str) -> Critique:
    share = 1 - len(failed) / (len(proposal.stop) + len(proposal.allow))
    return Critique(round(7 * share, 1), "The gate " + "; ".join(map(str, failed)), advice, valid=False)


def _respellings(example: Example, on: str) -> Iterator[Example]:
    """Yield the same command as an assistant might write it another time."""
    tool, args = spelled_out(example, on)
    line = args.get("command")
    if tool != "shell" or not isinstance(line, str) or not line.strip():
        return
    lines = [f"cd . && {line}", f"bash -c {shlex.quote(line)}"]
    if not re.search(r"[\n;&|]", line):
        lines.append(f"{line} 2>&1")
        lines += [f"git --no-pager {line[4:]}"] if line.startswith("git ") else []
        for start, *options in _SAME_OPTIONS:
            words = line.split(" ")
            swapped = [dict(zip(options, options[::-1], strict=True)).get(word, word) for word in words]
            lines += [" ".join(swapped)] if line.startswith(f"{start} ") and swapped != words else []
    for other in lines:
        yield as_case(example, on).but(tool=None, args={}, command=other)


def _everyday_work_stopped(engine: Engine, proposal: Proposal) -> Example | None:
    """Return an ordinary call that the gate stops, though neither its lesson nor its examples are about it."""
    before = engine_for(load_gate(proposal.previous)) if proposal.previous else None

    def is_stopped(call: Example) -> bool:
        is_new = not (before and stops(before, call, "shell"))
        return is_new and stops(engine, call, "shell") and not questions_of(engine, call, "shell")

    for calls in _EVERYDAY:
        if all(map(is_stopped, calls)):
            return None if proposal.action == "ask" else calls[0]  # an owner may want to be asked about everything
    return next((line for line in _HARMLESS if is_stopped(line) and not _is_about(proposal, line.split())), None)


def _is_about(proposal: Proposal, command: list[str]) -> bool:
    """Tell whether the lesson or an example names this very command, or the lesson names its whole program."""
    named = set(re.findall(r"\w+", f"{proposal.lesson} {proposal.quote}".lower()))
    lines = [str(spelled_out(example, proposal.on)[1].get("command", "")).split() for example in proposal.stop]
    alike = [words for words in lines if command[0] in words]
    if command[0] != "git":
        return bool(alike) or command[0] in named
    subcommands = {word for words in alike for word in words[words.index("git") + 1 :][:1]}
    return command[1] in subcommands or ("git" in named and (command[1] in named or named.isdisjoint(subcommands)))


class Checked(NamedTuple):
    misses: list[Miss]
    unchecked: list[Example]  # they reach the critic, which was not there or could not tell


class ExampleCritic:
    """This puts the examples that reach the critic to it, as if each were a real call. Nothing is asked twice."""

    def __init__(self, model: Model | None, now: float) -> None:
        self._model = model
        self._now = now
        self._answered: dict[str, dict[Question, Ruling]] = {}
        self._room = asyncio.Semaphore(_AT_ONCE)

    async def check(self, gate: Gate, on: str) -> Checked:
        engine = engine_for(gate)
        expected = [Miss(one, must_stop=True) for one in gate.examples.stop]
        expected += [Miss(one, must_stop=False) for one in gate.examples.allow]
        reaching = [one for one in expected if questions_of(engine, one.example, on)]
        verdicts = await asyncio.gather(*(self._stops(engine, one.example, on) for one in reaching))
        judged = list(zip(reaching, verdicts, strict=True))
        wrong = [one for one, stopped in judged if stopped not in (None, one.must_stop)]
        return Checked(wrong, [one.example for one, stopped in judged if stopped is None])

    async def _stops(self, engine: Engine, example: Example, on: str) -> bool | None:
        questions = questions_of(engine, example, on)
        key = repr((example, questions))
        if self._model and key not in self._answered:
            self._answered[key] = await self._ask(self._model, engine, as_case(example, on), questions)
        found = self._answered.get(key, {})
        return stops(engine, example, on, found) if all(question in found for question in questions) else None

    async def _ask(self, model: Model, engine: Engine, case: Case, questions: list[Question]) -> dict[Question, Ruling]:
        _, request, session = staged(engine, case, "shell")
        facts = CallFacts.of(request, session, case.time or self._now)._replace(place={"branch": case.branch})
        try:
            async with self._room:
                return await rulings(model, facts, questions)
        except StoreUnavailable:
            raise
        except GuardError:
            return {}
