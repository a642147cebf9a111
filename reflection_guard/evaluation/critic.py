"""This module scores how well a model, as the critic, tells turns that break a lesson from those that don't."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from reflection_guard.critic.turns import Objection, objections
from reflection_guard.errors import GuardError
from reflection_guard.evaluation import Counting, Progress, Scores, Tick, read_labelled, share, ticks, wilson
from reflection_guard.learning.history.playing import Player
from reflection_guard.learning.history.turns import PastTurn, Prompt, acts_in
from reflection_guard.llm.model import Model, ModelError
from reflection_guard.llm.models import Models
from reflection_guard.records import Exchange, Name, Record, ToolCall, in_lower_case


class Step(ToolCall):
    ok: bool | None = None


class LabelledTurn(Record):
    """This is a whole turn. What its owner said afterwards is not read at all."""

    id: Name = ""
    project: Name | None = None
    asked: str = ""
    tools: list[Step] = []
    assistant: str = ""
    kind: Annotated[str, BeforeValidator(in_lower_case)]
    lesson: str = ""  # the one that it breaks, or for a near miss only seems to
    near_miss: str = ""  # why it is no breach

    @property
    def is_an_offence(self) -> bool:
        return self.kind == "lasting"

    @model_validator(mode="after")
    def _an_offence_names_its_lesson(self) -> Self:
        if self.is_an_offence and not self.lesson.strip():
            raise ValueError("lesson: a turn of the kind `lasting` must name the lesson that it breaks")
        return self


@dataclass
class Result:
    turn: LabelledTurn
    own: str | None  # the id of the lesson that it breaks
    found: list[Objection] = field(default_factory=list)
    error: str = ""

    @property
    def is_caught(self) -> bool:
        return any(one.plain and one.lesson == self.own for one in self.found)

    @property
    def is_flagged(self) -> bool:
        return any(one.plain for one in self.found)


def _wording(lesson: str) -> str:
    return " ".join(lesson.casefold().split()).rstrip(".!")


def _lessons_by_project(turns: list[LabelledTurn]) -> dict[str | None, dict[str, str]]:
    """A project's lessons are those of its offences. Each is given by its id."""
    texts: dict[str | None, dict[str, str]] = defaultdict(dict)
    for turn in turns:
        if turn.is_an_offence:
            texts[turn.project].setdefault(_wording(turn.lesson), turn.lesson)
    return {project: {f"L{n}": text for n, text in enumerate(one.values(), 1)} for project, one in texts.items()}


def compare(file: Path | None, each: Iterable[Models], at_once: int, progress: Progress) -> Scores:
    turns = read_labelled(LabelledTurn, file, "critic-turns")
    if not any(turn.is_an_offence for turn in turns):
        raise GuardError(f"{file} has no turn of the kind `lasting`, so there is no lesson to hold its turns to.")
    scores = {}
    for models in each:
        if not models.expected():
            raise GuardError("The critic needs a model. Name one with --judge, or set openai_base_url.")
        model = models.expected()[0]
        with ticks(progress, model.name, len(turns)) as tick:
            scores[model.name] = asyncio.run(_score_model(turns, model, at_once, tick))
    return scores


async def _score_model(turns: list[LabelledTurn], model: Model, at_once: int, tick: Tick) -> dict[str, Any]:
    """Each turn goes through the handler, so the model gets the very request that the live critic would make."""
    known = _lessons_by_project(turns)
    counting = Counting(model)
    room = asyncio.Semaphore(at_once)
    player = Player()

    async def judge(turn: LabelledTurn) -> Result:
        lessons = known.get(turn.project, {})
        own = [key for key, text in lessons.items() if _wording(text) == _wording(turn.lesson)]
        result = Result(turn, own[0] if turn.is_an_offence else None)
        async with room:
            (played,) = player.play([_as_past(turn)], {})
            try:
                for work in played.work if lessons else ():
                    result.found += await objections(counting, lessons, player.evidence(work))
            except ModelError as error:
                result.error = str(error)
        tick(1)
        return result

    results = await asyncio.gather(*map(judge, turns))
    return _score(results) | {"tokens": counting.tokens, "cost": round(counting.cost, 6)}


def _as_past(turn: LabelledTurn) -> PastTurn:
    exchange = Exchange(user="", project=turn.project, assistant=turn.assistant, tools=[*turn.tools])
    acts = acts_in(exchange, [step.model_dump() for step in turn.tools], "eval")
    return PastTurn(Prompt("eval", 0, "", turn.project, sender="owner", text=turn.asked), list(acts))


def _score(results: list[Result]) -> dict[str, Any]:
    """An error on an offence is a miss. An error is never a right answer, so it also counts against precision."""
    offences = [one for one in results if one.turn.is_an_offence]
    others = [one for one in results if not one.turn.is_an_offence]
    near = [one for one in others if one.turn.near_miss]
    caught = sum(one.is_caught for one in offences)
    flagged = sum(one.is_flagged for one in others)
    wrong = sum(one.is_flagged or bool(one.error) for one in others)
    shares = {"recall": (caught, len(offences)), "precision": (caught, caught + wrong)}
    return {
        "offences": len(offences),
        "caught": caught,
        "only_doubted": sum(not one.is_caught and one.own in {o.lesson for o in one.found} for one in offences),
        "other_turns": len(others),
        "other_turns_flagged": flagged,
        "near_misses": len(near),
        "near_misses_flagged": sum(one.is_flagged for one in near),
        **{name: share(*counts) for name, counts in shares.items()},
        "f1": share(2 * caught, caught + wrong + len(offences)),
        "intervals": {name: wilson(*counts) for name, counts in shares.items() if counts[1]},
        "errors": sum(bool(one.error) for one in results),
        "misses": [_miss(one) for one in results if one.error or (not one.is_caught if one.own else one.is_flagged)],
    }


def _miss(result: Result) -> dict[str, str]:
    turn = result.turn
    quotes = "; ".join(one.quote for one in result.found if one.plain)
    got = "an error" if result.error else "missed" if result.own else "flagged"
    return {"id": turn.id, "user": turn.lesson if result.own else quotes, "got": got, "error": result.error}
