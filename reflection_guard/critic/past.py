"""The critic of a replay. It answers the handler from what it has read before, and lists what it has yet to ask."""

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from reflection_guard.critic import breaches, calls, turns
from reflection_guard.critic.calls import CallFacts
from reflection_guard.critic.evidence import Evidence, TurnWork
from reflection_guard.gates.engine import Question, Ruling, Rulings
from reflection_guard.guarding.deferred import done
from reflection_guard.llm.model import Model, ModelError, fenced
from reflection_guard.records import Breach, Lesson, Record, ReplayedBreach
from reflection_guard.shipped_files import prompt
from reflection_guard.store import transfer
from reflection_guard.store.store import Store

AT_ONCE = 4
CHARACTERS_A_TOKEN = 3.5
_ANSWER_TOKENS = 150
_GIVE_UP_AFTER = 5  # failures in a row
_READ = "replayed "


class Progress(Record):
    """This is what is remembered of a turn, so that nothing is paid for twice. It holds no text."""

    read: list[str] = []  # a digest for each piece of work and lesson
    found_at: list[float] = []  # the times of its breaches, by which `forget` marks those that it erases
    rulings: dict[str, bool] = {}  # by the digest of a call and a question


class Job(NamedTuple):
    """A job is one request that is still to be made."""

    tokens: int
    run: Callable[[Model], Awaitable[None]]


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:16]


class Collector:
    """A collector stands in for the critic in a handler, and keeps the work and the calls that it is handed."""

    def __init__(self, rulings: Mapping[str, bool]) -> None:
        """`rulings` are those of earlier runs."""
        self.work: list[TurnWork] = []
        self.unruled: list[tuple[CallFacts, list[Question]]] = []
        self._rulings = rulings

    def read(self, turn: TurnWork) -> Future[list[Breach]]:
        if turn.reply or (turn.work and turn.work.steps):
            self.work.append(turn)
        return done([])

    def follow_up(self, told: Sequence[Breach], turn: TurnWork) -> None:
        """A past assistant was told of no breach, so there is none to follow."""

    def rule_on(self, facts: CallFacts, questions: Sequence[Question]) -> Future[Rulings]:
        keys = {question: _key_of(facts, question) for question in questions}
        if unruled := [question for question, key in keys.items() if key not in self._rulings]:
            self.unruled.append((facts, unruled))
        return done({question: Ruling(self._rulings[key]) for question, key in keys.items() if key in self._rulings})


def _key_of(facts: CallFacts, question: Question) -> str:
    return digest(facts.request.tool, facts.request.args, facts.remarks, facts.outputs, question)


class TurnReading:
    """This is the critic's reading of one past turn, as far as it has come."""

    def __init__(self, store: Store, turn: str, pass_mark: float) -> None:
        self._store = store
        self._key = _READ + turn
        self._pass_mark = pass_mark
        self.progress = Progress.model_validate(store.recall(self._key) or {})

    def was_forgotten(self, marks: set[str]) -> bool:
        return any(transfer.row_mark(self._store.replayed.name, time) in marks for time in self.progress.found_at)

    def found(self, evidence: Evidence, lessons: Sequence[Lesson]) -> list[ReplayedBreach]:
        return list(filter(None, map(self._store.replayed.get, self._digests(evidence, lessons))))

    def job_for(self, evidence: Evidence, lessons: Sequence[Lesson]) -> Job | None:
        """Only a lesson that is new or reworded is put to the critic again."""
        unread = {key: one for key, one in self._digests(evidence, lessons).items() if key not in self.progress.read}
        if not unread:
            return None
        return Job(tokens_for(evidence, [one.text for one in unread.values()]), partial(self._read, evidence, unread))

    async def _read(self, evidence: Evidence, lessons: dict[str, Lesson], model: Model) -> None:
        store = self._store
        keys = {one.id: key for key, one in lessons.items() if store.lessons.get(one.id)}  # else it was forgotten
        texts = {lesson: lessons[key].text for lesson, key in keys.items()}
        mistakes = breaches.mistakes_about(store, list(lessons.values()))
        found = await turns.objections(model, texts, evidence, mistakes=mistakes, pass_mark=self._pass_mark)
        with store.transaction():
            for one in found:
                if one.plain and store.lessons.get(one.lesson):
                    facts = {"lesson_id": one.lesson, "quote": one.quote, "place": one.place, "why": one.why}
                    breach = ReplayedBreach(id=keys[one.lesson], time=store.now(), **facts)
                    store.replayed.put(breach)
                    self.progress.found_at.append(breach.time)
            self.progress.read += lessons
            store.remember(self._key, self.progress.model_dump())

    def jobs_for_calls(self, unruled: Iterable[tuple[CallFacts, list[Question]]]) -> Iterator[Job]:
        for facts, questions in unruled:
            if all(_key_of(facts, question) in self.progress.read for question in questions):
                continue
            size = len(prompt("gate-critic")) + len(str([facts.request.args, facts.remarks, questions]))
            size += sum(len(output.text) for output in facts.outputs)
            yield Job(round(size / CHARACTERS_A_TOKEN) + _ANSWER_TOKENS, partial(self._rule_on, facts, questions))

    async def _rule_on(self, facts: CallFacts, questions: list[Question], model: Model) -> None:
        """The critic's reason may repeat a tool's output, so it is not kept. Where it can't tell, nothing counts."""
        rulings = await calls.rulings(model, facts, questions)
        self.progress.rulings |= {_key_of(facts, one): rulings[one].holds for one in questions if one in rulings}
        self.progress.read += [_key_of(facts, one) for one in questions]
        self._store.remember(self._key, self.progress.model_dump())

    def _digests(self, evidence: Evidence, lessons: Sequence[Lesson]) -> dict[str, Lesson]:
        work = digest(self._key, evidence.shown())
        return {digest(work, lesson.id, lesson.text): lesson for lesson in lessons}


def tokens_for(evidence: Evidence, lessons: Sequence[str]) -> int:
    size = len(prompt("critic")) + len(fenced(lessons=lessons, **evidence.shown()))
    return round(size / CHARACTERS_A_TOKEN) + _ANSWER_TOKENS


async def run_jobs(jobs: Iterable[Job], model: Model, on_progress: Callable[[float], None]) -> str:
    """Make a few requests side by side, and return what went wrong, if anything. An outage ends it early."""
    waiting = iter(jobs)
    trouble = ""
    failed_in_a_row = 0
    ended = 0

    async def work() -> None:
        nonlocal trouble, failed_in_a_row, ended
        while failed_in_a_row < _GIVE_UP_AFTER and (job := next(waiting, None)):
            try:
                await job.run(model)
                failed_in_a_row = 0
            except ModelError as error:
                trouble = trouble or str(error)
                failed_in_a_row += 1
            ended += 1
            on_progress(ended)

    await asyncio.gather(*(work() for _ in range(AT_ONCE)))
    return trouble
