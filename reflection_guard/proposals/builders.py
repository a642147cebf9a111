"""The three builders. Each drafts inside the reflection loop, with the verifier as its critic."""

import json
from typing import NamedTuple

from reflection_guard.errors import GuardError
from reflection_guard.gates.deeds import Ways
from reflection_guard.llm.consent import may_use_agent
from reflection_guard.llm.model import Completion, Model, Request, fenced
from reflection_guard.llm.models import Models
from reflection_guard.proposals.verifier import critique
from reflection_guard.reasoning.loop import Budget, Critique, Outcome, Run
from reflection_guard.reasoning.strategies import STRATEGIES, Task
from reflection_guard.reasoning.structured import OnStep
from reflection_guard.records import Proposal
from reflection_guard.settings import Settings
from reflection_guard.shipped_files import prompt


class Built(NamedTuple):
    builder: str
    outcome: Outcome[str]


class _Billed:
    """A model that notes whether any of its answers came without a price."""

    def __init__(self, model: Model) -> None:
        self.name, self._model, self._unpriced = model.name, model, False

    async def complete(self, request: Request) -> Completion:
        completion = await self._model.complete(request)
        self._unpriced |= completion.cost is None
        return completion

    @property
    def caveat(self) -> str:
        return " (its price is unknown, so the ceiling build_dollars can't bind)" if self._unpriced else ""


def choose(settings: Settings, *, has_model: bool) -> str:
    if settings.builder != "auto":
        return settings.builder
    return "agent" if may_use_agent(settings) else "model" if has_model else "compiler"


async def build(proposal: Proposal, models: Models, on_step: OnStep, ways: Ways | None = None) -> Built:
    settings, ready = models.settings, models.ready()
    builder = choose(settings, has_model=bool(ready))
    if builder == "agent":
        return await by_agent(proposal, settings, on_step, ways)
    if builder == "model":
        if not ready:
            raise GuardError('No model is available to build with. Set a key, or builder = "auto".')
        built = await by_model(proposal, ready[0], settings, on_step, ways)
        if built.outcome.passed or settings.builder == "model" or not proposal.draft:
            return built
    return await by_compiler(proposal, settings, on_step, ways)


def _run(proposal: Proposal, settings: Settings, on_step: OnStep, ways: Ways | None = None) -> Run[str]:
    async def verify(run: Run[str], source: str) -> Critique:
        if not source.strip():
            return Critique(0, "No gate was written.", "Write it.", valid=False)
        return critique(source, proposal, ways)

    budget = Budget(
        attempts=settings.build_attempts,
        tokens=settings.build_tokens,
        spend=settings.build_dollars,
        seconds=settings.build_seconds,
    )
    return Run(verify, pass_mark=10, budget=budget, on_step=on_step)


def _job(proposal: Proposal) -> dict[str, object]:
    job = proposal.model_dump(mode="json", include={"lesson", "plan", "on", "action", "stop", "allow"})
    return job | ({"gate_to_change": proposal.previous} if proposal.previous else {})


async def by_agent(proposal: Proposal, settings: Settings, on_step: OnStep, ways: Ways | None = None) -> Built:
    from reflection_guard.proposals.agent import GATE, agent_in_scratch

    job = _job(proposal)
    files = {
        "PLAN.md": f"# {proposal.lesson}\n\n{proposal.plan}\n",
        "FORMAT.md": prompt("builder") + "\n",
        "examples.json": json.dumps({key: job[key] for key in ("on", "action", "stop", "allow")}, indent=2) + "\n",
    }
    async with agent_in_scratch(settings, files) as agent:
        billed = _Billed(agent)

        async def draft(run: Run[str]) -> str:
            text = (
                f"{prompt('builder')}\n\n{fenced(**job)}\n\nWrite it to {GATE} in the current folder. Change no "
                "other file."
            )
            if run.outcome.attempts:
                last = run.outcome.attempts[-1].critique
                text = f"The verifier refused {GATE}. {last.wrong}\n{last.change}"
            return await run.ask(billed, Request("", text, "build"))

        async def until_it_passes(run: Run[str]) -> None:
            while True:
                await run.attempt(draft)

        outcome = await _run(proposal, settings, on_step, ways).follow(until_it_passes)
        return Built(f"the agent {agent.name}{billed.caveat}", outcome)


async def by_model(
    proposal: Proposal, model: Model, settings: Settings, on_step: OnStep, ways: Ways | None = None
) -> Built:
    system = f"{prompt('builder')}\n\nEnd your answer with the TOML in one code block."
    billed = _Billed(model)
    task = Task(billed, Request(system, fenced(**_job(proposal)), "build"))
    outcome = await _run(proposal, settings, on_step, ways).follow(lambda run: STRATEGIES[settings.strategy](run, task))
    return Built(f"the model {model.name} ({settings.strategy}){billed.caveat}", outcome)


async def by_compiler(proposal: Proposal, settings: Settings, on_step: OnStep, ways: Ways | None = None) -> Built:
    from reflection_guard.proposals.fitting import fitted_to_examples

    async def compiled(run: Run[str]) -> str:
        return proposal.draft or proposal.previous

    async def with_the_examples(run: Run[str]) -> str:
        return fitted_to_examples(proposal)

    async def at_most_twice(run: Run[str]) -> None:
        await run.attempt(compiled)
        await run.attempt(with_the_examples)

    if not (proposal.draft or proposal.previous):
        raise GuardError("The rule compiler can't express this lesson. Install a coding agent, or set a model's key.")
    return Built("the rule compiler", await _run(proposal, settings, on_step, ways).follow(at_most_twice))
