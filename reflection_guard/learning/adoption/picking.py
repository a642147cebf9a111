"""Tells rules for the assistant from descriptions of the software, with a model if there is one."""

import asyncio
from collections.abc import Sequence

from reflection_guard.learning.adoption.statements import Statement
from reflection_guard.llm.model import Model, Request, fenced
from reflection_guard.reasoning.structured import ask_for, recorder
from reflection_guard.records import Record
from reflection_guard.shipped_files import prompt
from reflection_guard.store.store import Store
from reflection_guard.text.clean import clip
from reflection_guard.text.redact import redact

BATCH = 80


class Picked(Record):
    number: int
    rule: str
    absolute: bool


class Picks(Record):
    rules: list[Picked]


def by_model(store: Store, model: Model, batch: Sequence[Statement]) -> dict[str, Picked]:
    """By each statement's digest. Those that are no rules are left out."""
    shown = [
        {"number": number, "under": redact(clip(" > ".join(one.above), 300)), "text": redact(one.text)}
        for number, one in enumerate(batch)
    ]
    request = Request(prompt("adopt"), fenced(statements=shown), "history", patience=3)
    answer = asyncio.run(ask_for(Picks, model, request, recorder(store, "adopt", model.name)))
    return {batch[one.number].digest: one for one in answer.rules if 0 <= one.number < len(batch) and one.rule.strip()}
