"""A model's check of a reply against the hot lessons. It is the one place where a hook waits for a model."""

from pydantic import BaseModel, Field

from reflection_guard.errors import GuardError
from reflection_guard.llm.model import ModelError, Request, answer_as, fenced
from reflection_guard.llm.models import Models
from reflection_guard.reasoning.loop import Budget, Critique, Run, reflect
from reflection_guard.reasoning.structured import recorder
from reflection_guard.shipped_files import prompt
from reflection_guard.store.store import Store
from reflection_guard.text.clean import one_line
from reflection_guard.text.redact import redact_ends


class CriticAnswer(BaseModel):
    wrong: str = ""
    change: str = ""
    score: float = Field(ge=0, le=10)


async def objection(store: Store, models: Models, reply: str, lessons: list[str]) -> str | None:
    """Why the reply should be revised. None if it passes, or if the deadline or the budget is spent."""
    settings = models.settings
    if not models.ready() or store.calls_today("purpose", "critic") >= settings.critic_calls_per_day:
        return None
    model, found = models.ready()[0], []
    request = Request(prompt("critic"), fenced(lessons=lessons, reply=redact_ends(reply, 8000)), "critic", CriticAnswer)

    async def the_hosts_draft(run: Run[str]) -> str:
        return reply

    async def criticise(run: Run[str], _: str) -> Critique:
        try:
            found.append(answer := answer_as(CriticAnswer, await run.ask(model, request)))
        except GuardError as error:
            raise ModelError(str(error), fatal=True) from error
        return Critique(answer.score)  # its words may quote the reply, so they stay out of the events

    budget = Budget(attempts=1, seconds=settings.critic_seconds)
    steps = recorder(store, "critic", model.name)
    outcome = await reflect(the_hosts_draft, criticise, pass_mark=settings.pass_mark, budget=budget, on_step=steps)
    if outcome.passed or not found:
        return None
    return one_line(f"{found[0].wrong} {found[0].change}", 600) or f"Keep to these: {'; '.join(lessons)}"
