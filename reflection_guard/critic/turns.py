"""The critic's two questions about a turn: which lessons it breaks, and whether earlier breaches were mended."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from pydantic import BaseModel

from reflection_guard.critic.evidence import Evidence
from reflection_guard.errors import GuardError
from reflection_guard.llm.model import Model, ModelError, Request, answer_as, fenced
from reflection_guard.reasoning.loop import DEFAULT, Budget, Critique, Run, reflect
from reflection_guard.reasoning.structured import OnStep, ask_for
from reflection_guard.records import CRITIC, Breach
from reflection_guard.shipped_files import prompt
from reflection_guard.text.clean import clip, one_line, printable
from reflection_guard.text.redact import redact

# The scores of the reflection loop. With the strict pass mark, a doubtful breach is sent back too.
_PLAIN_SCORE = 3
_DOUBTFUL_SCORE = 8
_LONGEST_QUOTE = 300


class Claim(BaseModel):
    lesson: str
    quote: str
    why: str
    plain: bool


class CriticAnswer(BaseModel):
    breaches: list[Claim]


class Objection(NamedTuple):
    """A claim that names a real lesson and quotes the work."""

    lesson: str
    quote: str
    place: str
    why: str
    plain: bool


async def objections(
    model: Model,
    lessons: Mapping[str, str],
    evidence: Evidence,
    *,
    mistakes: Sequence[Breach] = (),
    pass_mark: float = DEFAULT,
    on_step: OnStep = lambda step: None,
) -> list[Objection]:
    """Hold the work to the lessons, in one request. `mistakes` are breaches that the owner has marked as wrong."""
    wrong = [{"lesson": one.lesson_id, "quote": one.quote, "why": one.why} for one in mistakes]
    data = fenced(lessons=dict(lessons), **({"your_past_mistakes": wrong} if wrong else {}), **evidence.shown())
    request = Request(prompt("critic"), data, CRITIC, CriticAnswer)
    found: list[Objection] = []

    async def the_assistants_work(run: Run[str]) -> str:
        return "the turn"

    async def criticise(run: Run[str], _: str) -> Critique:
        text = await run.ask(model, request)
        try:
            claims = answer_as(CriticAnswer, text).breaches
        except GuardError as error:
            raise ModelError(f"The answer of {model.name} is not usable: {error}", fatal=True, outage=False) from error
        found.extend(_upheld(claims, lessons, evidence))
        return Critique(min(map(_score, found), default=10))  # its words quote the work, so they stay out of the events

    outcome = await reflect(the_assistants_work, criticise, pass_mark=pass_mark, budget=Budget(1), on_step=on_step)
    if outcome.error:
        raise outcome.error
    return [one._replace(plain=_score(one) < pass_mark) for one in found]


def _score(objection: Objection) -> float:
    return _PLAIN_SCORE if objection.plain else _DOUBTFUL_SCORE


def _upheld(claims: list[Claim], lessons: Mapping[str, str], evidence: Evidence) -> list[Objection]:
    """Return one objection at most for each lesson."""
    found: dict[str, Objection] = {}
    for claim in sorted(claims, key=lambda claim: not claim.plain):
        lesson = claim.lesson.strip().upper()
        place = evidence.place_of(claim.quote)
        if lesson in lessons and place:
            quote = clip(printable(claim.quote).strip(), _LONGEST_QUOTE)
            found.setdefault(lesson, Objection(lesson, quote, place, one_line(redact(claim.why), 300), claim.plain))
    return list(found.values())


class Fate(BaseModel):
    breach: str
    outcome: Literal["mended", "disputed", "unmended"]


class Fates(BaseModel):
    fates: list[Fate]


async def fates(model: Model, breaches: Sequence[Breach], evidence: Evidence, on_step: OnStep) -> list[Fate]:
    """`evidence` is what the assistant did after it was told of the breaches."""
    told = [{"breach": one.id, "lesson": one.lesson, "place": one.place, "quote": one.quote} for one in breaches]
    request = Request(prompt("mended"), fenced(breaches=told, **evidence.shown()), CRITIC)
    return (await ask_for(Fates, model, request, on_step, attempts=1)).fates
