"""A model tells rules for the assistant from descriptions of the software. Its rule must quote the line."""

import asyncio
import re
from collections.abc import Sequence

from reflection_guard.english.rule_files import mentions, stems
from reflection_guard.english.words import WORDS
from reflection_guard.errors import GuardError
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


def by_model(store: Store, model: Model, batch: Sequence[Statement]) -> dict[str, Picked | None]:
    """Return the model's word on each statement by its digest, with None for one that is no rule.

    A statement for which it made up a rule is left out, as if it had not been asked.
    """
    shown = [
        {"number": number, "under": redact(clip(" > ".join(one.above), 300)), "text": redact(one.text)}
        for number, one in enumerate(batch)
    ]
    request = Request(prompt("adopt"), fenced(statements=shown), "history", patience=3)
    answer = asyncio.run(ask_for(Picks, model, request, recorder(store, "adopt", model.name)))
    picks = {one.number: one for one in answer.rules}
    verdicts: dict[str, Picked | None] = {}
    for number, statement in enumerate(batch):
        if number not in picks:
            verdicts[statement.digest] = None
        elif quoted := _quoted(picks[number], statement):
            verdicts[statement.digest] = quoted
    if not any(verdicts.values()) and (picks or any(one.plain for one in batch)):
        raise GuardError(f"{model.name} named no rule that the file has.")
    return verdicts


def _quoted(pick: Picked, statement: Statement) -> Picked | None:
    """Keep a model's wording only if it is made of the line's words. For a looser one, the line itself is the rule."""
    line = redact(statement.text)
    with_headings = " ".join([line, *statement.above])
    words = stems(pick.rule) - stems(" ".join(WORDS["of_any_rule"] + WORDS["negations"]))
    missing = words - stems(with_headings)
    if words.isdisjoint(stems(line)) or 2 * len(missing) >= len(words):
        return None
    same_code = all(code in with_headings for code in re.findall(r"`([^`]+)`", pick.rule))
    same_sense = mentions("negations", pick.rule) == mentions("negations", line)
    return pick if same_code and same_sense and not missing else pick.but(rule="")
