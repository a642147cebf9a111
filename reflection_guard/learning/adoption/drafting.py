"""A rule of a file gets a draft of a gate, unless what stands around it suggests that it means less.

A model plans gates only for the most broken rules, and for those that guard what is hard to undo.
"""

import asyncio
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count

from pydantic import BaseModel

from reflection_guard.english import rule_files, shapes
from reflection_guard.english.compiler import Draft, Evidence, compile_lesson
from reflection_guard.english.words import WORDS
from reflection_guard.gates.deeds import Ways
from reflection_guard.gates.examples import engine_with_only, stops
from reflection_guard.gates.format import Clause, Gate
from reflection_guard.gates.shell.wrappers import WRAPPERS
from reflection_guard.learning.adoption.statements import Statement
from reflection_guard.llm.model import Request, fenced
from reflection_guard.llm.models import Models
from reflection_guard.proposals.triage import triage
from reflection_guard.reasoning.structured import ask_for, recorder
from reflection_guard.records import Call, Lesson
from reflection_guard.shipped_files import prompt
from reflection_guard.store.store import Store
from reflection_guard.text.clean import clip
from reflection_guard.text.sentences import sentences

MOST_BROKEN = 5
_MOST_LISTED = 300
_AT_ONCE = 4
_CAN_BE_MENDED = "A breach of it can be mended afterwards, so it needs no gate."


def draft(rule: Statement, wording: str, ways: Ways) -> Draft | None:
    """Draft the gate for a `wording`, which is the statement's own text or a model's."""
    globs = rule.file.reach.globs
    found = compile_lesson(wording, Evidence(ways=ways, from_a_rule_file=True, globs=globs))
    if not isinstance(found, Draft) or not found.gate or _is_qualified(rule):
        return None
    gate = found.gate
    if globs and not all(clause.path and {*clause.path} <= {*globs} for clause in gate.when):
        return None
    if gate.on_replies and not rule_files.mentions("of_replies", " ".join([wording, *rule.above[-1:]])):
        return None  # in a rule file, "no emoji" is as likely to be about the code
    if found.on == "shell" and not any(clause.after or clause.asked for clause in gate.unless):
        advised = list(_advised(rule))
        gate = _sparing_wrappers(gate, advised)
        engine = engine_with_only(gate, ways=ways)
        if any(stops(engine, line, "shell") for line in (*advised, *_samples(rule))):
            return None  # the file itself runs what the gate would ban outright
    return found._replace(gate=gate)


def with_its_setting(rule: Statement) -> str:
    """Name the heading or lead-in that limits a rule, since its lesson is read far from its file."""
    limits = list(filter(_limits, _above(rule)))
    return f"{clip(limits[-1], 60)}: {rule.text}" if limits else rule.text


def _is_qualified(rule: Statement) -> bool:
    passage = rule.passage
    own, *more = shapes.CLAUSE_END.regex.split(rule.text)
    whole = [one for one in sentences(" ".join(passage.text.split())) if one != rule.sentence]
    own_words = re.compile(rf"(?:,? and |; )?{re.escape(rule.sentence)}", re.IGNORECASE)
    others = [own_words.sub("", one) for one in whole]  # of a sentence with several rules, the rest
    earlier_clauses = [own_words.split(one)[0] for one in whole if own_words.search(one)]
    remarks = [*(more if not shapes.OCCASION_FIRST.find(rule.text) else ()), *others, *passage.beside]
    section = [one.text for one in rule.file.document.passages if one.headings == passage.headings]
    leads = [text for text in _above(rule) if f"{text}:" in passage.leads or text in passage.leads]
    is_a_step = any(map(rule_files.handing_in, (*passage.headings[-1:], *passage.leads)))
    return bool(
        rule.file.reach.on_request
        or rule_files.SOFT.find(rule.text)
        or any(rule_files.mentions("of_a_place", text) for text in earlier_clauses)
        or (is_a_step and any(map(rule_files.MAY_BE_SKIPPED.find, section)))
        or any(map(rule_files.EXCEPTION_NEARBY.find, (*remarks, *_above(rule))))
        or any(rule_files.OCCASION.find(text.strip()) or _returns_to(own, text) for text in remarks)
        or any(rule_files.A_PART.find(text.partition(":")[0]) for text in passage.beside if ":" in text)
        or any(map(_limits, _above(rule)))
        or any(len(text.split()) > 2 and not rule_files.mentions("of_rules", text) for text in leads)
        or any(map(shapes.EXCEPTION.find, section))
    )


def _limits(heading: str) -> bool:
    return bool(rule_files.OCCASION.find(heading) or rule_files.A_PART.find(heading))


def _above(rule: Statement) -> tuple[str, ...]:
    if rule.passage.promoted is not None:
        return ()
    title = rule.passage.title  # it names the project, unless it is a condition
    names_the_project = title and rule.above[:1] == (title,) and not rule_files.OCCASION.find(title)
    return rule.above[1:] if names_the_project else rule.above


def _returns_to(rule: str, remark: str) -> bool:
    """Tell whether a remark asks for what the gate would stop, as "add a new migration" does for `migrations/`."""
    subject = [word for word in re.findall(r"[a-z]{3,}", rule.lower()) if word not in WORDS["of_any_rule"]][-1:]
    asked_for = rule_files.stems(re.sub(r"`[^`]*`", "", remark))
    return not shapes.BAN.find(remark.strip()) and not asked_for.isdisjoint(rule_files.stems(" ".join(subject)))


def _advised(rule: Statement) -> Iterator[str]:
    for text in (rule.text, *rule.passage.beside, " ".join(rule.passage.text.split()).replace(rule.sentence, ".")):
        for commands in rule_files.ADVISED.regex.findall(text):
            yield from commands.split("`")[1::2]


def _samples(rule: Statement) -> Iterator[str]:
    for code in rule.file.document.code:
        if not rule_files.mentions("of_a_bad_sample", code):
            yield from (line.removeprefix("$ ") for line in code.splitlines()[:200])


def _sparing_wrappers(gate: Gate, advised: list[str]) -> Gate:
    """Let the latter through where a rule says "Never run python; use `uv run python`"."""
    spared = {name for clause in gate.unless for name in clause.via}
    names = [
        name for name in WRAPPERS if name not in spared and any(f"{one} ".startswith(f"{name} ") for one in advised)
    ]
    return gate.but(unless=[*gate.unless, Clause(via=names)]) if names else gate


class Irreversible(BaseModel):
    numbers: list[int]


def to_triage(store: Store, keys: Iterable[str]) -> tuple[list[Lesson], list[Lesson]]:
    """Return the rules that no model has sorted yet, and those that are due for triage since they are often broken."""
    lessons = [one for one in map(store.lessons.need, keys) if not store.proposals.count(lesson_id=one.id)]
    unsorted = [one for one in lessons if one.mechanical is None]
    most_broken = sorted((one for one in lessons if one.broken), key=lambda one: -one.broken)[:MOST_BROKEN]
    return unsorted, [one for one in most_broken if one.mechanical is None or one.triage_reason == _CAN_BE_MENDED]


async def triage_rules(
    store: Store,
    models: Models,
    contexts: Mapping[str, str],
    history: Sequence[Call],
    most: int,
    on_progress: Callable[[float], None],
) -> list[str]:
    """Raise the proposals, and return the rules that are left for another run. Progress is a share of one.

    `contexts` has the text around each rule, by its lesson's id. A rule that was triaged before is left alone, and so
    are all but the `most` gravest of those that are hard to undo.
    """
    unsorted, broken = to_triage(store, contexts)
    hard = await _hard_to_undo(store, models, unsorted[:_MOST_LISTED])
    chosen = list(dict.fromkeys(one.id for one in (*broken, *hard[:most])))
    room = asyncio.Semaphore(_AT_ONCE)
    ended = count(1)

    async def one(key: str) -> None:
        async with room:
            if lesson := store.lessons.get(key):
                # A replay's count is no repeat of the owner's, so the model is asked however it has grown.
                await triage(store, models, lesson.but(triaged_at_count=0), contexts[key] or lesson.text, history)
            on_progress(next(ended) / len(chosen))

    await asyncio.gather(*map(one, chosen))
    return [lesson.id for lesson in to_triage(store, contexts)[0]]


async def _hard_to_undo(store: Store, models: Models, lessons: list[Lesson]) -> list[Lesson]:
    """Return them with the gravest first, and note of the others that they need no gate."""
    numbered = dict(enumerate(lessons, 1))
    if not numbered:
        return []
    model = models.expected()[0]
    data = fenced(rules=[f"{number}. {lesson.text}" for number, lesson in numbered.items()])
    request = Request(prompt("irreversible"), data, "triage")
    answer = await ask_for(Irreversible, model, request, recorder(store, "adopt", model.name))
    with store.transaction():
        for number, lesson in numbered.items():
            current = store.lessons.get(lesson.id)
            if current and number not in answer.numbers:
                store.save(current.but(mechanical=False, triage_reason=_CAN_BE_MENDED), "triaged", model.name)
    return [numbered[number] for number in dict.fromkeys(answer.numbers) if number in numbered]
