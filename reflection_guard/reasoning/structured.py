"""A model's answer is read as a record, and an invalid one is repaired through the loop."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.llm.model import Model, ModelError, Request, answer_as
from reflection_guard.reasoning.loop import Budget, Critique, Run, Step, reflect
from reflection_guard.records import M
from reflection_guard.store.store import Store
from reflection_guard.text.redact import redact_ends

OnStep = Callable[[Step], None]


async def ask_for(shape: type[M], model: Model, request: Request, on_step: OnStep, attempts: int = 2) -> M:
    async def generate(run: Run[str]) -> str:
        prompt = f"{request.prompt}\n\n{run.feedback}".strip()
        try:
            return await run.ask(model, replace(request, prompt=prompt, schema=shape))
        except ModelError as error:
            # The provider has retried already; the loop is here only to repair an answer.
            error.fatal = True
            raise

    async def validate(run: Run[str], text: str) -> Critique:
        try:
            answer_as(shape, text)
        except GuardError as error:
            return Critique(0, str(error), "Answer with one JSON object that fits the schema.", valid=False)
        return Critique(10)

    outcome = await reflect(generate, validate, trigger="validation", budget=Budget(attempts), on_step=on_step)
    if outcome.passed and outcome.best and outcome.best.output:
        return answer_as(shape, outcome.best.output)
    fault = outcome.attempts[-1].critique.wrong
    raise outcome.error or ModelError(f"The answer of {model.name} is invalid: {fault}", outage=False)


def recorder(store: Store | None, subject: str, who: str, *, drafts: bool = False) -> OnStep:
    """Write each step as an event. Drafts are kept only if asked for: they may quote an ordinary turn."""

    def record(step: Step) -> None:
        data = dict(step.data)
        if (output := data.pop("output", None)) and drafts:
            data["output"] = redact_ends(str(output), 8000)
        if store:
            with suppress(StoreUnavailable):
                store.note("run", subject, step.what, who, step.why, data)

    return record
