"""After the shims, `install` asks about the critic, reads the project, and ends on one ranked list."""

import asyncio
import math
import os
from pathlib import Path
from typing import NamedTuple

from reflection_guard import hosts
from reflection_guard.cli import adopt
from reflection_guard.cli.adopt import TURNS, ask_the_critic, how_often, in_words, quoted, recipient
from reflection_guard.cli.session import confirm, progress, say, session, warn
from reflection_guard.errors import GuardError
from reflection_guard.gates.format import load_gate
from reflection_guard.guarding import client
from reflection_guard.hosts import installing
from reflection_guard.learning.adoption.drafting import MOST_BROKEN
from reflection_guard.learning.adoption.run import Adoption
from reflection_guard.learning.adoption.statements import BATCH, tokens_for
from reflection_guard.learning.history.importer import Estimate, LearnRun
from reflection_guard.learning.history.replay import BrokenRule, Replay
from reflection_guard.learning.history.turns import History
from reflection_guard.learning.lessons import vetting
from reflection_guard.llm import consent
from reflection_guard.llm.models import Models
from reflection_guard.records import CRITIC, Lesson, Proposal, in_scope
from reflection_guard.settings import PREFIX, config_file, load_settings
from reflection_guard.text.clean import counted, one_line

_LISTED = 12
_CANDIDATES = 5
_HARD_TO_UNDO = 5  # rules that are triaged for that reason. `adopt` does the rest
_A_GATE = Estimate(0, 3, 12_000)  # triage, further examples and one draft
_WITHOUT_A_MODEL = (
    "With no model, only plainly worded rules and corrections are found, only a rule that a gate can check is "
    "counted as broken, and no critic reads the assistant's work."
)


def settle_critic(wanted: bool | None, *, may_ask: bool) -> list[str]:
    """Switch the critic on or off as the flag or the owner says, and return lines on how it stands."""
    settings = session.settings
    recipients = installing.critic_recipients(settings)
    variable = f"{PREFIX}CRITIC"
    if os.environ.get(variable):
        return [f"{variable} is set, and it decides about the critic."] * (wanted is not None)
    is_open = settings.critic is True or CRITIC not in settings.model_fields_set
    if wanted is None and may_ask and recipients and is_open and CRITIC not in consent.answers():
        now = "The critic reads only the replies now, and could read all of the work. " * (settings.critic is True)
        answer = confirm(f"\n{now}{installing.critic_terms(settings, recipients)}\nSwitch that on?", default=True)
        if answer is False:
            consent.record(CRITIC, agreed=False)
        wanted = answer or None
    if wanted is not None and settings.critic != (wanted and "work"):
        try:
            installing.write_setting(CRITIC, wanted and "work")
        except GuardError as error:
            return [f"THE CRITIC IS NOT CHANGED: {error}"]
        session.settings = settings = load_settings()
        client.restart(session.workspace)
    if settings.critic == "work" and recipients:
        return [f"Critic: on. Each turn's work goes to {recipients}. `install --no-critic` ends that."]
    if settings.critic == "work":
        return [f"Critic: on in {config_file()}, but it reads nothing until there is a model."]
    return ["`install --critic` has a model check each turn's work against your lessons."] * bool(recipients)


class Entry(NamedTuple):
    """An entry of the ranked list is a lesson, with all that speaks for attending to it."""

    lesson: Lesson
    said: int
    broken: BrokenRule | None
    proposal: Proposal | None

    @property
    def weight(self) -> int:
        return self.said + (self.broken.times if self.broken else 0)

    def facts(self) -> dict[str, object]:
        return {
            "lesson": self.lesson.id,
            "rule": self.lesson.text,
            "said": self.said,
            "broken": self.broken.times if self.broken else 0,
            "proposal": self.proposal and self.proposal.id,
        }


class FirstReading:
    """This is `adopt`, `learn` and `replay` in one go, for the project of the working folder."""

    def __init__(self) -> None:
        store = session.store
        settings = session.settings
        self._adoption = Adoption(store, settings, Path.cwd(), [])
        project = self._adoption.project
        self._files = History(store, settings, hosts.logs(), project, named=False).files_here()
        self._history = History(store, settings, self._files, project, named=False)
        self._models = session.models_for_history(settings, store)
        self._summary = ""
        self.is_possible = bool(self._adoption.finder.files or self._files) and not store.is_paused(project)

    def _learning(self, models: Models) -> LearnRun:
        return LearnRun(self._files, session.store, models, session.models(), None, rejudge=False)

    def _replay(self, doing: str) -> Replay:
        store = session.store
        offered = store.proposals.where(state="pending", kind="create")
        drafts = {one.lesson_id: load_gate(one.draft) for one in offered if one.lesson_id and one.draft}
        plain = {key: gate for key, gate in drafts.items() if not gate.asks_the_critic}
        replay = Replay(store, session.settings, self._history, TURNS if self._models.expected() else 0, plain)
        if replay.has_gates or self._models.expected():
            with progress(doing, len(self._files)) as advance:
                replay.read(self._history.is_here, advance, gates_over_all=True)
        return replay

    def offer(self) -> str:
        """Say what would be read, and what that costs."""
        rule_files = counted(len(self._adoption.finder.files), "rule file")
        found = f"{self._adoption.root} has {rule_files} and {counted(len(self._files), 'transcript')}."
        use = "Reading them shows what you keep repeating, which rules get broken, and which a gate can hold."
        if not self._models.expected():
            return f"{found} {use} It costs nothing, and nothing leaves this machine."
        return (
            f"{found} {use} That takes about {in_words(self._cost())}. The rule files, the conversations, and the "
            f"commands and changed lines of the latest {TURNS} turns go to {recipient(self._models)}, with secrets "
            "redacted."
        )

    def _cost(self) -> Estimate:
        statements = self._adoption.to_ask(self._models.expected())
        rules = Estimate(0, math.ceil(len(statements) / BATCH), tokens_for(statements))
        learning = self._learning(self._models)
        lessons = learning.importer.estimate(learning.sources.read())
        replay = self._replay("Counting")
        likely_rules = [one.text for one in statements[::3]]
        known = [one.text for one in vetting.leading(session.store, self._adoption.project, 400)]
        turns = replay.cost_with([*known, *likely_rules]) if statements or lessons.turns else replay.cost()
        parts = [rules, lessons, turns, *[_A_GATE] * min(len(likely_rules), MOST_BROKEN + _HARD_TO_UNDO)]
        return Estimate(*map(sum, zip(*parts, strict=True)))

    def read(self) -> list[Entry]:
        """The rules come first, so that a correction which repeats one counts toward it."""
        adoption = self._adoption
        models = self._models
        adopt.pick_rules(adoption, models)
        learning = self._learning(models)
        with session.changing(), progress("Finding corrections", len(self._files)) as advance:
            asyncio.run(learning.go(advance))
        replay = self._replay("Reading")
        troubles = [ask_the_critic(replay, models)] if models.expected() else []
        with session.changing():
            ranking = replay.mark_adopted(session.who)
        adopt.plan_gates(adoption, models, replay, _HARD_TO_UNDO)
        tally = learning.importer.tally
        if tally.model_failures:
            troubles.append(f"The model failed on {counted(tally.model_failures, 'exchange')}: {tally.model_trouble}")
        for note in filter(None, [*adoption.notes, *self._history.notes(), *troubles]):
            warn(note)
        rules = counted(len(adoption.adopted), "rule")
        kind = "correction" if models.expected() else "likely correction"
        corrections = counted(tally.corrections, f"more {kind}" if tally.known else kind)
        self._summary = f"Found {rules} in your files, and {corrections} in {counted(tally.exchanges, 'message')}."
        if read := replay.turns - replay.cost().turns:
            self._summary += f" The critic read the latest {counted(read, 'turn')}."
        return _entries(adoption.project, ranking)

    def show(self, entries: list[Entry]) -> None:
        say(f"\n{self._summary}")
        for rank, entry in enumerate(entries, 1):
            say("\n".join([f"\n{rank}. {entry.lesson.text}", *_case(entry)]))
        if not entries:
            say("Nothing was repeated or found broken yet. Correct your assistant as usual, and it is remembered.")
        say()
        if candidates := vetting.candidates(session.store):
            say("These may be lessons. `reflection-guard lessons vet` lets you keep or drop each, with a key:")
            say("\n".join(f"   {one.id}: {one_line(one.text, 110)}" for one in candidates[:_CANDIDATES]) + "\n")
        if not self._models.expected():
            say(f"{_WITHOUT_A_MODEL} {installing.how_to_get_a_model()}")
        adopt.offer_gates([(entry.proposal, []) for entry in entries if entry.proposal])


def _entries(project: str, ranking: list[BrokenRule]) -> list[Entry]:
    """Rank the project's lessons. Every gate on offer is listed, however far down."""
    store = session.store
    broken = {rule.lesson.id: rule for rule in ranking if rule.lesson}
    offered = {one.lesson_id: one for one in store.proposals.where(state="pending", kind="create")}
    entries = [
        Entry(lesson, len(store.evidence(lesson.id)), broken.get(lesson.id), offered.get(lesson.id))
        for lesson in store.lessons.where(state="active")
        if in_scope(lesson.project, project) or in_scope(project, lesson.project)
    ]
    entries.sort(key=lambda entry: (-entry.weight, -entry.said, not entry.proposal))
    return [entry for rank, entry in enumerate(entries) if entry.proposal or (entry.weight and rank < _LISTED)]


def _case(entry: Entry) -> list[str]:
    lesson = entry.lesson
    facts = [f"{os.path.basename(lesson.file)}:{lesson.line}"] if lesson.file else []
    facts += [f"you said it {counted(entry.said, 'time')}"] if entry.said else []
    facts += [how_often(entry.broken.times, entry.broken.sessions)] if entry.broken else []
    lines = [", ".join([lesson.id, *facts])]
    if entry.broken:
        lines.append(quoted(entry.broken.breaks[0]))
    else:
        lines += [f'"{one_line(one.user, 100)}"' for one in session.store.evidence(lesson.id, 1)]
    if entry.proposal:
        lines.append(f"A gate is on offer: {entry.proposal.id}")
    return [f"   {line}" for line in lines]
