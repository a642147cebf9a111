"""A replay holds past turns to today's gates and lessons, and counts how often each rule was broken."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from reflection_guard.critic import breaches, past
from reflection_guard.critic.evidence import Evidence
from reflection_guard.critic.past import Job, TurnReading
from reflection_guard.gates.acts import REPLY
from reflection_guard.gates.engine import LiveGate
from reflection_guard.gates.format import Gate
from reflection_guard.guarding.rules import engine_of
from reflection_guard.learning.history.importer import Estimate
from reflection_guard.learning.history.playing import Played, Player
from reflection_guard.learning.history.turns import Called, History, PastTurn, Wanted
from reflection_guard.llm.model import Model
from reflection_guard.proposals.verifier import known_ways
from reflection_guard.records import CRITIC, TURN_MARK, Call, Lesson, in_scope
from reflection_guard.settings import Settings
from reflection_guard.store import transfer
from reflection_guard.store.store import Store

# Triage is shown the calls of the latest turns, however few of those the critic reads.
_TURNS_FOR_TRIAGE = 500
_MOST_CALLS = 1000


class Break(NamedTuple):
    turn: str
    lesson: str | None  # None for a gate that has no lesson
    by: str  # a gate's name, or the critic
    quote: str
    time: float
    session: str
    place: str = ""
    why: str = ""


@dataclass
class BrokenRule:
    text: str
    lesson: Lesson | None
    breaks: list[Break] = field(default_factory=list)  # the latest first

    @property
    def times(self) -> int:
        """What a gate and the critic both found in a turn counts once."""
        gated = {one.turn for one in self.breaks if one.by != CRITIC}
        return sum(one.by != CRITIC or one.turn not in gated for one in self.breaks)

    @property
    def sessions(self) -> int:
        return len({one.session for one in self.breaks})


class _Read(NamedTuple):
    """A turn among the latest is kept with all that the critic needs of it."""

    played: Played
    reading: TurnReading
    evidence: list[Evidence]


class Replay:
    """Call `read`, then `ask` if the owner agrees to the `cost`, and then `ranking`."""

    def __init__(
        self, store: Store, settings: Settings, history: History, turns: int, drafts: Mapping[str, Gate] | None = None
    ) -> None:
        """`drafts` are gates that are only proposed, by their lessons' ids."""
        self._store = store
        self._settings = settings
        self._most = turns
        self.history = history
        stored = store.gates.all()
        self._gates = engine_of(stored).gates
        gated = {one.lesson_id for one in stored if one.id in {live.name for live in self._gates} and not one.reminds}
        drafted = {key: gate for key, gate in (drafts or {}).items() if key not in gated}
        self._gates += [LiveGate(key, gate, project=store.lessons.need(key).project) for key, gate in drafted.items()]
        self._lesson_of = {one.id: one.lesson_id for one in stored} | {key: key for key in drafted}
        self._player = Player(self._gates, known_ways(), lambda folder: history.places_of(folder)[-1])
        self._latest: dict[str, tuple[PastTurn, list[PastTurn]]] = {}  # each with its session
        self._read: list[_Read] = []
        self._stops: dict[tuple[str, str, str], Break] = {}
        self._resumes: dict[str, str] = {}
        self.sessions = 0

    @property
    def has_gates(self) -> bool:
        return bool(self._gates)

    @property
    def has_calls_for_the_critic(self) -> bool:
        return any(one.played.unruled for one in self._read)

    def where_rules_hold(self) -> Wanted:
        scopes = {one.project for one in self._store.lessons.where(state="active")}
        scopes |= {live.project for live in self._gates}
        return lambda place: any(in_scope(scope, place) or (place and in_scope(place, scope)) for scope in scopes)

    def read(self, wanted: Wanted, on_progress: Callable[[float], None], *, gates_over_all: bool = False) -> None:
        """Read the history, and hold its latest turns to the gates, or else all of it. That costs nothing."""
        everywhere = gates_over_all and any(live.project is None for live in self._gates)
        for session in self.history.sessions(lambda place: everywhere or wanted(place), on_progress):
            self.sessions += any(turn.acts for turn in session)
            self._keep_the_latest(session, wanted)
            for played in self._player.play(session, {}) if gates_over_all and self._gates else ():
                self._count_stops(played)
        self._play_the_latest()

    def _keep_the_latest(self, session: list[PastTurn], wanted: Wanted) -> None:
        """A resumed session begins with a copy of another's turns. Of two copies, the longer is read."""
        for turn in session:
            if turn.acts and any(map(wanted, self.history.places_of(turn.folder))):
                key = _identity(turn)
                if key not in self._latest or len(turn.acts) > len(self._latest[key][0].acts):
                    self._latest[key] = (turn, session)
        in_order = sorted(self._latest.items(), key=lambda item: item[1][0].acts[0].time)
        self._latest = dict(in_order[max(0, len(in_order) - max(self._most, _TURNS_FOR_TRIAGE)) :])

    def _play_the_latest(self) -> None:
        marks = transfer.forgotten_marks(self._store)
        pass_mark = self._settings.pass_mark
        latest = dict(list(self._latest.items())[max(0, len(self._latest) - self._most) :])
        readings = {turn: TurnReading(self._store, key, pass_mark) for key, (turn, _) in latest.items()}
        rulings = {key: holds for one in readings.values() for key, holds in one.progress.rulings.items()}
        self._read = []
        for session in {id(session): session for _, session in latest.values()}.values():
            allowed = [turn for turn in session if turn not in readings or not readings[turn].was_forgotten(marks)]
            for played in self._player.play(allowed, rulings):
                if played.turn in readings:
                    self._count_stops(played)
                    self._read.append(_Read(played, readings[played.turn], [*map(self._player.evidence, played.work)]))
        self._read.sort(key=lambda one: one.played.turn.acts[0].time, reverse=True)

    def _count_stops(self, played: Played) -> None:
        """What a resumed session has copied counts once, and the two count as one session."""
        for gate, act, quote in played.stops:
            session = self._resumes.get(act.session, act.session)
            stop = Break(played.turn.name, self._lesson_of[gate], gate, quote, act.time, session)
            self._resumes[act.session] = self._stops.setdefault((gate, act.key, quote), stop).session

    @property
    def turns(self) -> int:
        return len(self._read)

    def lessons_for(self, turn: PastTurn) -> list[Lesson]:
        places = self.history.places_of(turn.folder)
        return list({one.id: one for place in places for one in breaches.lessons_to_hold(self._store, place)}.values())

    def calls(self) -> list[Call]:
        """Return the calls and replies of the latest turns, redacted, as if they had been stored."""
        calls = []
        for turn, _ in self._latest.values():
            last = turn.acts[-1]
            folder = self.history.places_of(turn.folder)[-1] or self.history.project
            made = [(act.tool, act.args) for act in turn.acts if isinstance(act, Called)]
            made += [(REPLY, {"text": turn.reply})] * bool(turn.reply)
            for tool, args in [(TURN_MARK, {}), *made]:
                calls.append(Call(time=last.time, session=last.session, project=folder, tool=tool, args=args))
        recent = {call.tool for call in calls[-_MOST_CALLS:]}
        rare = {call.tool: call for call in calls if call.tool not in recent}
        return [call.redacted() for call in (*rare.values(), *calls[-_MOST_CALLS:])]

    # The critic

    def _jobs(self, one: _Read) -> Iterator[Job]:
        lessons = self.lessons_for(one.played.turn)
        yield from filter(None, (one.reading.job_for(evidence, lessons) for evidence in one.evidence))
        yield from one.reading.jobs_for_calls(one.played.unruled)

    def cost(self) -> Estimate:
        """Say what the critic has yet to read."""
        jobs = [list(self._jobs(one)) for one in self._read]
        return Estimate(sum(map(bool, jobs)), sum(map(len, jobs)), sum(job.tokens for some in jobs for job in some))

    def was_held_to(self, lesson: Lesson) -> bool:
        """Say whether the critic has read the latest turn with this lesson."""
        work = [(one.reading, evidence) for one in self._read for evidence in one.evidence]
        return any(reading.job_for(evidence, [lesson]) is None for reading, evidence in work[:1])

    def cost_with(self, lessons: list[str]) -> Estimate:
        """Say what the critic would read, were there these new lessons."""
        tokens = [past.tokens_for(evidence, lessons) for one in self._read for evidence in one.evidence]
        return Estimate(sum(bool(one.evidence) for one in self._read), len(tokens), sum(tokens))

    def ask(self, model: Model, on_progress: Callable[[float], None]) -> str:
        """Have the critic read the turns, the latest first, and return what went wrong, if anything."""
        # The jobs are made one by one, so that a pause or a `forget` takes effect in the middle of a run.
        jobs = (job for one in self._read if not self.history.is_paused(one.played.turn) for job in self._jobs(one))
        trouble = asyncio.run(past.run_jobs(jobs, model, on_progress))
        if self.has_calls_for_the_critic:
            self._play_the_latest()
        return trouble

    # The result

    def _breaches(self) -> Iterator[Break]:
        for played, reading, evidence in self._read:
            turn = played.turn
            lessons = self.lessons_for(turn)
            last = turn.acts[-1]
            session = self._resumes.get(last.session, last.session)
            for one in {one.lesson_id: one for part in evidence for one in reading.found(part, lessons)}.values():
                yield Break(turn.name, one.lesson_id, CRITIC, one.quote, last.time, session, one.place, one.why)

    def ranking(self) -> list[BrokenRule]:
        """List the rules that were broken, the most often broken first."""
        messages = {live.name: live.gate.message for live in self._gates}
        by_rule: dict[str, list[Break]] = defaultdict(list)
        for one in sorted([*self._stops.values(), *self._breaches()], key=lambda one: one.time)[::-1]:
            by_rule[one.lesson or one.by].append(one)
        rules = []
        for found in by_rule.values():
            lesson = self._store.lessons.get(found[0].lesson)
            rules.append(BrokenRule(lesson.text if lesson else messages[found[0].by], lesson, found))
        return sorted(rules, key=lambda rule: -rule.times)

    def mark_adopted(self, who: str) -> list[BrokenRule]:
        """Give each adopted rule its count, and return the ranking. The owner's corrections keep theirs."""
        store = self._store
        with store.transaction():
            ranking = self.ranking()
            for rule in ranking:
                if rule.lesson and rule.lesson.file:
                    rule.lesson = store.save(_broken(rule.lesson, rule, store.now()), "replayed", who)
        return ranking


def _identity(turn: PastTurn) -> str:
    first = turn.acts[0]
    return past.digest(first.key, first.args if isinstance(first, Called) else first.text)


def _broken(lesson: Lesson, rule: BrokenRule, now: float) -> Lesson:
    """Hosts delete old transcripts, so the numbers never go down."""
    more = max(0, rule.sessions - lesson.broken_in)
    latest = min(rule.breaks[0].time, now)
    return lesson.but(
        broken=max(lesson.broken, rule.times),
        broken_in=lesson.broken_in + more,
        count=lesson.count + more,
        triaged_at_count=lesson.triaged_at_count + more,
        first_seen=min(lesson.first_seen, latest),
        last_seen=max(lesson.last_seen, latest) if lesson.count else latest,
    )
