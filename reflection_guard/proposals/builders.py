"""Each of the three builders drafts inside the reflection loop, with the verifier as its critic."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from reflection_guard.errors import GuardError
from reflection_guard.gates.acts import REPLY, Act, acts_of
from reflection_guard.gates.engine import Engine
from reflection_guard.gates.examples import BYSTANDERS, Miss, as_case, spelled_out, stops
from reflection_guard.gates.format import Clause, load_gate
from reflection_guard.gates.paths import escape
from reflection_guard.gates.writing import dump_gate
from reflection_guard.llm.consent import may_use_agent
from reflection_guard.llm.model import Completion, Fault, Model, ModelError, Request, fenced
from reflection_guard.llm.models import Models
from reflection_guard.proposals import verifier
from reflection_guard.reasoning.loop import STRATEGIES, Budget, Critique, Outcome, Run, Task
from reflection_guard.reasoning.structured import OnStep
from reflection_guard.records import Proposal
from reflection_guard.settings import Settings
from reflection_guard.shipped_files import prompt


@dataclass(frozen=True)
class Job:
    """A job is a gate to write, with all that its drafts are checked by."""

    proposal: Proposal
    settings: Settings
    on_step: OnStep
    tools_in_use: dict[str, list[str]] = field(default_factory=dict)
    critic: verifier.ExampleCritic | None = None

    def data(self) -> dict[str, object]:
        """Return what a builder is told."""
        proposal = self.proposal
        optional = {
            "critic": proposal.critic,
            "owner_said": proposal.quote,
            "tools_in_use": self.tools_in_use,
            "gate_to_change": proposal.previous,
        }
        required = proposal.model_dump(mode="json", include={"lesson", "plan", "on", "action", "stop", "allow"})
        return required | {key: value for key, value in optional.items() if value}

    def run(self) -> Run[str]:
        budget = Budget(
            attempts=self.settings.build_attempts,
            tokens=self.settings.build_tokens,
            spend=self.settings.build_dollars,
            seconds=self.settings.build_seconds,
        )
        return Run(self._verify, pass_mark=10, budget=budget, on_step=self.on_step)

    async def _verify(self, run: Run[str], source: str) -> Critique:
        if not source.strip():
            return Critique(0, "No gate was written.", "Write it.", valid=False)
        critique = verifier.critique(source, self.proposal)
        if critique.valid and self.critic:
            checked = await self.critic.check(verifier.approved_form(source, self.proposal), self.proposal.on)
            if checked.misses:
                advice = "The critic judged those. Make its statement say exactly what the rule bans."
                return verifier.for_misses(checked.misses, self.proposal, advice)
        return critique


class Built(NamedTuple):
    builder: str
    outcome: Outcome[str]


class _Billed:
    """This wrapper of a model notes whether any of its answers came without a price."""

    def __init__(self, model: Model) -> None:
        self.name = model.name
        self._model = model
        self._unpriced = False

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


async def build(job: Job, models: Models) -> Built:
    builder = choose(job.settings, has_model=bool(models.ready()))
    if builder != "agent":
        return await _without_an_agent(job, models, builder)
    built = await by_agent(job)
    error = built.outcome.error
    if job.settings.builder == "auto" and isinstance(error, ModelError) and error.code == Fault.ACCOUNT:
        with suppress(GuardError):  # if no other builder can do it, the agent's failure is the one to mend
            instead = await _without_an_agent(job, models, "model" if models.ready() else "compiler")
            if instead.outcome.passed:
                return Built(f"{instead.builder} ({error})", instead.outcome)
    return built


async def _without_an_agent(job: Job, models: Models, builder: str) -> Built:
    proposal = job.proposal
    ready = models.ready()
    if proposal.builder and proposal.draft:  # a model wrote the draft that the owner saw replayed
        outcome = await _try_in_turn(job, [proposal.draft])
        if outcome.passed:
            return Built(proposal.builder, outcome)
    if builder == "model":
        if not ready:
            raise GuardError('No model is available to build with. Set a key, or builder = "auto".')
        built = await by_model(job, ready[0])
        if built.outcome.passed or job.settings.builder == "model" or not proposal.draft or proposal.critic:
            return built
    return await by_compiler(job)


async def by_agent(job: Job) -> Built:
    from reflection_guard.proposals.agent import GATE, agent_in_scratch

    data = job.data()
    files = {
        "PLAN.md": f"# {job.proposal.lesson}\n\n{job.proposal.plan}\n",
        "FORMAT.md": prompt("builder") + "\n",
        "examples.json": json.dumps({key: data[key] for key in ("on", "action", "stop", "allow")}, indent=2) + "\n",
    }
    async with agent_in_scratch(job.settings, files) as agent:
        billed = _Billed(agent)

        async def draft(run: Run[str]) -> str:
            task = f"Write it to {GATE} in the current folder. Change no other file."
            text = f"{prompt('builder')}\n\n{fenced(**data)}\n\n{task}"
            if run.outcome.attempts:
                last = run.outcome.attempts[-1].critique
                text = f"The verifier refused {GATE}. {last.wrong}\n{last.change}"
            return await run.ask(billed, Request("", text, "build"))

        async def until_it_passes(run: Run[str]) -> None:
            while True:
                await run.attempt(draft)

        outcome = await job.run().follow(until_it_passes)
        return Built(f"the agent {agent.name}{billed.caveat}", outcome)


async def by_model(job: Job, model: Model) -> Built:
    system = f"{prompt('builder')}\n\nEnd your answer with the TOML in one code block."
    billed = _Billed(model)
    task = Task(billed, Request(system, fenced(**job.data()), "build"))
    strategy = job.settings.strategy
    outcome = await job.run().follow(lambda run: STRATEGIES[strategy](run, task))
    return Built(f"the model {model.name} ({strategy}){billed.caveat}", outcome)


async def by_compiler(job: Job) -> Built:
    proposal = job.proposal
    if not (proposal.draft or proposal.previous):
        raise GuardError("The rule compiler can't express this lesson. Install a coding agent, or set a model's key.")
    sources = [proposal.draft or proposal.previous, fitted_to_examples(proposal)]
    return Built("the rule compiler", await _try_in_turn(job, sources))


async def _try_in_turn(job: Job, sources: list[str]) -> Outcome[str]:
    async def next_source(run: Run[str]) -> str:
        return sources[len(run.outcome.attempts)]

    async def each(run: Run[str]) -> None:
        for _ in sources:
            await run.attempt(next_source)

    return await job.run().follow(each)


def fitted_to_examples(proposal: Proposal) -> str:
    """Return the draft with a clause for each example that it gets wrong, where one is plainly right."""
    gate = load_gate(proposal.draft or proposal.previous)
    for miss in verifier.misses_of(gate, proposal):
        case = as_case(miss.example, proposal.on)
        if case.branch or case.asked or case.before or case.said:
            continue  # keys for the call alone would hold on every branch, and whatever was asked or run
        acts = _acts_at_issue(verifier.engine_for(gate), miss, proposal.on)
        keys = _keys_for_just(acts[0], must_stop=miss.must_stop) if len(acts) == 1 else None
        if keys:
            side = "when" if miss.must_stop else "unless"
            gate = gate.but(**{side: [*getattr(gate, side), Clause.model_validate({"on": acts[0].on} | keys)]})
    return dump_gate(gate)


def _acts_at_issue(engine: Engine, miss: Miss, on: str) -> list[Act]:
    """Of a line of several commands, these are the ones that are stopped, or that could be the mistake."""
    tool, args = spelled_out(miss.example, on)
    acts = [act for act in acts_of(tool, args) if act.on == tool and not (act.command and act.command.via)]
    if len(acts) < 2:
        return acts
    if miss.must_stop:
        return [act for act in acts if act.command and act.command.program not in BYSTANDERS - {"git"}]
    return [act for act in acts if act.command and stops(engine, act.command.simple.text, "shell")]


def _keys_for_just(act: Act, *, must_stop: bool) -> dict[str, Any] | None:
    """Return the keys for this one command, path or tool."""
    if act.on == "shell":
        words = [act.command.program, *act.command.words] if act.command else [""]
        if not act.command or not all(word and " " not in word for word in words):
            return None
        keys = {"program": " ".join(words)}
        # `program` holds whatever follows. That suits `npm link`, but leave for one branch or file is for no other.
        has_files = len(acts_of("shell", {"command": keys["program"]})) > 1
        is_a_subcommand = len(words) <= 2 and words[-1].isalpha() and not has_files
        nothing_more = rf"{escape(act.command.simple.text)}( \d?>\S+)*$"
        return keys if must_stop or is_a_subcommand else keys | {"text": nothing_more}
    if act.on in ("write", "read"):
        is_literal = len(act.files) == 1 and escape(act.files[0]).replace("\\.", ".") == act.files[0]
        return {"path": act.files[0]} if is_literal and not (act.text and must_stop) else None
    if act.on == REPLY or (must_stop and act.on in ("spawn", "message")):
        return None
    if must_stop:
        return {"on": act.on}
    fields = {name: f"^{escape(value)}$" for name, value in act.args.items() if isinstance(value, str)}
    return {"fields": fields} if fields else None
