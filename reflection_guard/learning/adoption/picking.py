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
from reflection_guard.text.clean import MAX_LESSON, clip
from reflection_guard.text.redact import redact
from reflection_guard.text.sentences import sentences

BATCH = 80
_A_LABEL = 5  # characters, such as a bullet, by which a paragraph of one sentence may be longer than it
_A_NAME = 3  # words
_LONGEST_PARAGRAPH = 2000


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
    request = Request(prompt("adopt"), _shown(batch), "history", patience=3)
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


def tokens_for(statements: Sequence[Statement]) -> int:
    """Estimate what it takes to sort them, with the answer, which repeats the rules among them."""
    batches = [statements[start : start + BATCH] for start in range(0, len(statements), BATCH)]
    return sum(len(prompt("adopt")) + 3 * len(_shown(batch)) // 2 for batch in batches) // 4


def _shown(batch: Sequence[Statement]) -> str:
    paragraphs: dict[str, str] = {}
    statements = []
    for number, one in enumerate(batch):
        shown = {"number": number, "under": redact(clip(" > ".join(one.above), 300)), "text": redact(one.text)}
        if len(one.paragraph) > len(one.sentence) + _A_LABEL:
            shown["paragraph"] = paragraphs.setdefault(one.paragraph, f"p{len(paragraphs) + 1}")
        statements.append(shown)
    texts = {name: redact(clip(text, _LONGEST_PARAGRAPH)) for text, name in paragraphs.items()}
    return fenced(statements=statements, paragraphs=texts)


def _quoted(pick: Picked, statement: Statement) -> Picked | None:
    """Keep a model's wording only if it is made of the file's words. For a looser one, the file's own is the rule."""
    line = redact(statement.text)
    paragraph = redact(statement.paragraph)
    with_headings = " ".join([line, *statement.above])
    near = f"{with_headings} {paragraph}"
    words = stems(pick.rule) - stems(" ".join(WORDS["of_any_rule"] + WORDS["negations"]))
    missing = words - stems(near)
    if len(missing) <= _A_NAME:  # "these" may stand for something that an earlier paragraph names
        missing -= stems(statement.section)
    if words.isdisjoint(stems(line)) or 2 * len(missing) >= len(words):
        return None
    borrows = bool((words & stems(paragraph)) - stems(with_headings))  # a condition from the rest of its paragraph
    negates = mentions("negations", pick.rule)
    same_sense = negates == mentions("negations", line) or (borrows and negates and mentions("negations", paragraph))
    same_code = all(code in near for code in re.findall(r"`([^`]+)`", pick.rule))
    is_whole = len(pick.rule) <= MAX_LESSON and not (line.endswith(":") and not borrows)  # a lead-in needs its list
    if same_code and same_sense and is_whole and not missing:
        return pick
    if borrows or line.endswith(":"):
        return pick.but(rule=_sentences_used(paragraph, words - missing, statement), absolute=False)
    return pick.but(rule="")


def _sentences_used(paragraph: str, words: set[str], statement: Statement) -> str:
    """Return the paragraph, or of a long one the statement and the fewest other sentences that hold these words."""
    if len(paragraph) <= MAX_LESSON:
        return paragraph
    each = sentences(paragraph)
    used = [one for one in each if redact(statement.sentence) in one]
    for _ in each:
        if lacking := (words & stems(paragraph)) - stems(" ".join(used)):
            used.append(max(each, key=lambda one: len(lacking & stems(one))))
    return " ".join(one for one in each if one in used)
