"""A rule file's passages become sentences that can stand alone, and a model tells which of those are rules."""

import asyncio
import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from reflection_guard.english import rule_files, shapes
from reflection_guard.english.reader import LONGEST, orders
from reflection_guard.english.rule_files import mentions, stems
from reflection_guard.english.words import WORDS
from reflection_guard.errors import GuardError
from reflection_guard.learning.adoption.finding import Passage, RuleFile
from reflection_guard.llm.model import Model, Request, fenced
from reflection_guard.reasoning.structured import ask_for, recorder
from reflection_guard.records import Record
from reflection_guard.shipped_files import prompt
from reflection_guard.store.store import Store
from reflection_guard.text.clean import MAX_LESSON, clip
from reflection_guard.text.redact import redact
from reflection_guard.text.sentences import sentences

_ORNAMENT = re.compile(r"^(?:\[[ xX!]\w*\]|[^\w`\"'.@~/(#*$-]|- )+")
_CROSS = ("❌", "🚫", "⛔", "✗", "✘")
_LABEL = re.compile(r"(?P<label>[^:`.,]{1,40}?)(?::| [—–-]) +(?P<rest>.+)")


@dataclass
class Statement:
    """A statement is a sentence of a rule file, with where it stands."""

    file: RuleFile
    passage: Passage
    line: int
    sentence: str  # as it is written
    text: str  # with the sense that its lead-in gives it
    above: tuple[str, ...]  # the headings, lead-ins and label that were not taken into the text
    plain: bool

    @property
    def digest(self) -> str:
        """The digest changes with anything near the sentence that can change its meaning, but not with its line."""
        near = (self.text, self.above, self.passage.text.split(), self.passage.beside, self.file.reach)
        return hashlib.sha256(ascii(near).encode()).hexdigest()[:16]

    @cached_property
    def paragraph(self) -> str:
        """This is its paragraph with any list under it, or the list that it is in with the lead-in."""
        passages = self.file.document.passages
        leads = [one for one in passages if (one.text,) == self.passage.leads[-1:] and one.line <= self.passage.line]
        head = leads[-1] if leads and self.passage.text in leads[-1].beside else self.passage
        return " ".join(" - ".join([head.text, *head.beside]).split())

    @property
    def section(self) -> str:
        """This is all the text under its heading."""
        return " ".join(one.text for one in self.file.document.passages if one.headings == self.passage.headings)


def _bare(text: str) -> str:
    return _ORNAMENT.sub("", " ".join(text.split()))


def statements(file: RuleFile) -> Iterator[Statement]:
    """Yield each sentence of the file, or each clause of one that holds several rules."""
    for passage in file.document.passages:
        is_whole = passage.promoted is not None
        for offset, sentence in [(0, passage.text)] if is_whole else _sentences(passage.text):
            line = passage.line + offset
            written = " ".join(sentence.split())
            text, above = _with_its_sense(sentence, passage, opens=passage.text.startswith(sentence[:8]))
            as_written = not is_whole and text.lower() in written.lower()  # its lead-in gave it no other sense
            clauses = orders(text, after_any_verb=True) if as_written else []
            if len(clauses) > 1 and all(" " in clause for clause in clauses):
                for clause in clauses:
                    own = f"{clause[0].upper()}{clause[1:].rstrip('.')}."
                    yield Statement(file, passage, line, clause, own, above, plain=True)
            elif " " in text and len(text) <= LONGEST and not text.endswith("?"):
                among_rules = not above or any(rule_files.mentions("of_rules", one) for one in above)
                plain = is_whole or rule_files.is_a_rule(text, among_rules=among_rules)
                # A rule may end in a colon before a sample, unless it means nothing without what follows.
                if not text.endswith(":") or (plain and not passage.beside and not shapes.POINTS_AHEAD.find(text)):
                    yield Statement(file, passage, line, written, text.removesuffix(":"), above, plain)
                elif passage.beside:  # only a model can make a rule of a lead-in and its list
                    yield Statement(file, passage, line, written, text, above, plain=False)


def _sentences(text: str) -> Iterator[tuple[int, str]]:
    """Yield each with its line in the passage. A line break parts two only if the next line opens like one."""
    position = 0
    for run in re.split(r"(?<![,:])\n(?=[A-Z][a-z'][a-z']*\b|NEVER|ALWAYS|DO NOT|[^\x00-\u2500])", text):
        for sentence in sentences(run.replace("\n", " ")):
            position = max(position, text.replace("\n", " ").find(sentence, position))
            yield text.count("\n", 0, position), sentence


def _with_its_sense(sentence: str, passage: Passage, *, opens: bool) -> tuple[str, tuple[str, ...]]:
    text = _bare(sentence)
    above = [_bare(one).rstrip(": ") for one in (*passage.headings, *passage.leads)]
    labelled = _LABEL.fullmatch(text)
    if labelled and (rule_files.bans_what_follows(labelled["label"]) or not rule_files.is_a_rule(labelled["label"])):
        text = _bare(labelled["rest"])
        opens = True
        above.append(labelled["label"])
    whole = rule_files.under(above[-1], text) if opens and above and passage.promoted is None else None
    if whole:
        return whole, tuple(above[:-1])
    if sentence.startswith(_CROSS) and shapes.OPENS_WITH_A_VERB.find(text):
        text = rule_files.under("never", text) or text
    return text[:1].upper() + text[1:] if rule_files.is_a_rule(text, among_rules=False) else text, tuple(above)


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
        raise GuardError("It named no rule that the file has.")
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
