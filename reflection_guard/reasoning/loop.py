"""In the reflection loop a generator drafts, a critic scores, and a strategy spends the budget on more drafts."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from reflection_guard.errors import GuardError
from reflection_guard.llm.model import Model, ModelError, Request, unfenced

T = TypeVar("T")
# Pass marks
LENIENT = 6
DEFAULT = 8
STRICT = 9

Trigger = Literal["always", "error", "validation", "low_confidence"]
Reason = Literal["passed", "accepted", "repeated", "fatal", "done", "attempts", "calls", "tokens", "spend", "time"]


@dataclass(frozen=True)
class Critique:
    score: float  # 0 to 10
    wrong: str = ""
    change: str = ""
    valid: bool = True  # an invalid draft never passes, whatever its score


@dataclass(frozen=True)
class Attempt(Generic[T]):
    output: T | None  # None after an error
    critique: Critique


@dataclass(frozen=True)
class Budget:
    """No call starts once a ceiling is reached. Only the time limit cuts short one in flight."""

    attempts: int = 3
    calls: float = math.inf
    tokens: float = math.inf
    spend: float = math.inf
    seconds: float = math.inf


class Step(NamedTuple):
    what: Literal["call", "attempt", "stopped"]
    why: str
    data: dict[str, Any]


@dataclass
class Outcome(Generic[T]):
    attempts: list[Attempt[T]] = field(default_factory=list)
    reason: Reason = "done"
    error: GuardError | None = None  # the last one
    calls: int = 0
    tokens: int = 0
    cost: float = 0.0

    @property
    def best(self) -> Attempt[T] | None:
        drafts = [attempt for attempt in self.attempts if attempt.output is not None]
        return max(drafts, key=lambda attempt: (attempt.critique.valid, attempt.critique.score), default=None)

    @property
    def passed(self) -> bool:
        return self.reason == "passed"


class _Stop(Exception):
    def __init__(self, reason: Reason) -> None:
        self.reason = reason


Generator = Callable[["Run[T]"], Awaitable[T]]
Critic = Callable[["Run[T]", T], Awaitable[Critique]]


class Run(Generic[T]):
    """A run is one use of the loop. Generators and critics call models through it, so that each call is counted.

    The trigger says what is worth another attempt: `error` only an error; `validation` also an
    invalid draft; `low_confidence` also a score below the pass mark; `always` even a first draft that passes.
    """

    def __init__(
        self,
        critic: Critic[T],
        *,
        trigger: Trigger = "low_confidence",
        pass_mark: float = DEFAULT,
        budget: Budget | None = None,
        on_step: Callable[[Step], None] = lambda step: None,
    ) -> None:
        self.critic = critic
        self.trigger = trigger
        self.pass_mark = pass_mark
        self.on_step = on_step
        self.budget = budget or Budget()
        self.outcome: Outcome[T] = Outcome()
        self._deadline = time.monotonic() + self.budget.seconds
        self._first = (0, 0.0)

    @property
    def feedback(self) -> str:
        """These are the earlier drafts with their critiques, for the next prompt."""
        return "\n\n".join(
            f"Attempt {number}:\n{attempt.output or '(none)'}\nScore: {attempt.critique.score:g} of 10\n"
            f"Wrong: {attempt.critique.wrong}\nChange: {attempt.critique.change}"
            for number, attempt in enumerate(self.outcome.attempts, 1)
        )

    async def ask(self, model: Model, request: Request) -> str:
        self._within_budget()
        self.outcome.calls += 1
        completion = await model.complete(request)
        tokens = completion.tokens_in + completion.tokens_out
        self.outcome.tokens += tokens
        self.outcome.cost += completion.cost or 0
        self.on_step(Step("call", request.purpose, {"model": completion.model, "tokens": tokens}))
        return completion.text

    async def attempt(self, generate: Generator[T], *, may_repeat: bool = False) -> Attempt[T]:
        """Draft and critique once. It returns only if the run should go on."""
        outcome = self.outcome
        self._within_budget()
        try:
            output = await generate(self)
            same = [earlier for earlier in outcome.attempts if earlier.output == output]
            attempt = same[0] if same else Attempt(output, await self.critic(self, output))
        except GuardError as error:
            outcome.error = error
            same = []
            attempt = Attempt(None, Critique(0, str(error), "Try again.", valid=False))
        outcome.attempts.append(attempt)
        if len(outcome.attempts) == 1:
            self._first = (outcome.tokens, outcome.cost)
        critique = attempt.critique
        data = {"number": len(outcome.attempts), "score": critique.score, "change": critique.change}
        self.on_step(Step("attempt", critique.wrong, data | {"output": attempt.output}))
        if reason := self._reason_to_stop(attempt, repeated=bool(same) and not may_repeat):
            raise _Stop(reason)
        return attempt

    def _reason_to_stop(self, attempt: Attempt[T], *, repeated: bool) -> Reason | None:
        error = self.outcome.error
        if attempt.output is None and isinstance(error, ModelError) and error.fatal:
            return "fatal"
        if self._passes(self.outcome.best):
            return None if self.trigger == "always" and len(self.outcome.attempts) == 1 else "passed"
        if attempt.output is not None and (
            self.trigger == "error" or (self.trigger == "validation" and attempt.critique.valid)
        ):
            return "accepted"
        return "repeated" if repeated else None

    def _passes(self, attempt: Attempt[T] | None) -> bool:
        return attempt is not None and attempt.critique.valid and attempt.critique.score >= self.pass_mark

    def _within_budget(self) -> None:
        ceilings: dict[Reason, bool] = {
            "attempts": len(self.outcome.attempts) >= self.budget.attempts,
            "calls": self.outcome.calls >= self.budget.calls,
            "tokens": self.outcome.tokens >= self.budget.tokens,
            "spend": self.outcome.cost >= self.budget.spend,
            "time": time.monotonic() >= self._deadline,
        }
        for reason, reached in ceilings.items():
            if reached:
                raise _Stop(reason)

    async def follow(self, strategy: Callable[["Run[T]"], Awaitable[None]]) -> Outcome[T]:
        outcome = self.outcome
        left = self._deadline - time.monotonic()
        try:
            async with asyncio.timeout(None if left == math.inf else left):
                await strategy(self)
        except _Stop as stop:
            outcome.reason = stop.reason
        except TimeoutError:
            outcome.reason = "time"
        except GuardError as error:  # from a call that the strategy made outside an attempt
            outcome.reason = "fatal"
            outcome.error = error
        if self._passes(outcome.best):
            outcome.reason = "passed"
        totals = {"passed": outcome.passed, "attempts": len(outcome.attempts), "calls": outcome.calls}
        spent = {"tokens": outcome.tokens, "cost": outcome.cost}
        first = {"first_tokens": self._first[0], "first_cost": self._first[1]}
        self.on_step(Step("stopped", outcome.reason, totals | spent | first))
        return outcome


async def reflect(
    generate: Generator[T],
    critic: Critic[T],
    *,
    trigger: Trigger = "low_confidence",
    pass_mark: float = DEFAULT,
    budget: Budget | None = None,
    on_step: Callable[[Step], None] = lambda step: None,
) -> Outcome[T]:
    """Draft until one passes or a ceiling is reached. The outcome has the best attempt and the reason."""

    async def until_it_stops(run: Run[T]) -> None:
        while True:
            await run.attempt(generate)

    run = Run(critic, trigger=trigger, pass_mark=pass_mark, budget=budget, on_step=on_step)
    return await run.follow(until_it_stops)


# The strategies. Each goes on until the run stops it, or it has no more to try.
_ANGLES = ("Write the simplest answer that could work.", "Write a thorough answer.", "Take an unusual approach.")


@dataclass(frozen=True)
class Task:
    model: Model
    request: Request

    def draft(self, instruction: str) -> Generator[str]:
        async def generate(run: Run[str]) -> str:
            return unfenced(await self.ask(run, instruction))

        return generate

    async def ask(self, run: Run[str], instruction: str) -> str:
        return await run.ask(self.model, replace(self.request, prompt=f"{self.request.prompt}\n\n{instruction}"))


def _shown(attempt: Attempt[str]) -> str:
    return f"```\n{attempt.output}\n```\nIts faults: {attempt.critique.wrong}"


async def _spread(run: Run[str], task: Task) -> None:
    """Several independent drafts, leaving an attempt to improve on them."""
    for angle in _ANGLES[: max(1, run.budget.attempts - 1)]:
        await run.attempt(task.draft(angle), may_repeat=True)


async def cot(run: Run[str], task: Task) -> None:
    await run.attempt(task.draft("Reason step by step, then give the answer."))


async def reflexion(run: Run[str], task: Task) -> None:
    while True:
        earlier = f"{run.feedback}\n\nSay what went wrong, then give a better answer." if run.feedback else ""
        await run.attempt(task.draft(earlier))


async def tot(run: Run[str], task: Task) -> None:
    await _spread(run, task)
    while best := run.outcome.best:
        await run.attempt(task.draft(f"Extend this, the best draft so far:\n{_shown(best)}"))


async def rewoo(run: Run[str], task: Task) -> None:
    while True:
        ask = "Only plan: list the clauses that the answer needs, one to a line, each starting with '- '."
        plan = await task.ask(run, f"{run.feedback}\n\n{ask}")
        steps = [line[2:] for line in plan.splitlines() if line.startswith("- ")][:6]
        parts = [await task.draft(f"Write only this clause: {step}")(run) for step in steps]
        await run.attempt(task.draft("Put these clauses together into the answer:\n" + "\n\n".join(parts)))


async def got(run: Run[str], task: Task) -> None:
    await _spread(run, task)
    while best := run.outcome.best:
        others = [a for a in run.outcome.attempts if a.output and a.critique.wrong != best.critique.wrong]
        partner = sorted(others, key=lambda attempt: attempt.critique.score)[-1:]
        drafts = "\n\n".join(map(_shown, [best, *partner]))
        await run.attempt(task.draft(f"Merge what is right in these drafts into one:\n{drafts}"))


STRATEGIES: dict[str, Callable[[Run[str], Task], Awaitable[None]]] = {
    strategy.__name__: strategy for strategy in (cot, reflexion, tot, rewoo, got)
}
