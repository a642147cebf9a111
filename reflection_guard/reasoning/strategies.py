"""Five ways to spend a budget on one task. Each goes on until the run stops it, or it has no more to try."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from reflection_guard.llm.model import Model, Request, unfenced
from reflection_guard.reasoning.loop import Attempt, Generator, Run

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
