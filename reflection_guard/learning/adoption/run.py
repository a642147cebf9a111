"""One run of `adopt`."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from reflection_guard import hosts
from reflection_guard.errors import GuardError
from reflection_guard.gates.engine import LiveGate
from reflection_guard.hosts.conversation import Reading
from reflection_guard.learning.adoption import drafting, picking
from reflection_guard.learning.adoption.finding import Finder
from reflection_guard.learning.adoption.ledger import Adopted, AdoptedRule, Ledger
from reflection_guard.learning.adoption.replay import HistoryReplay
from reflection_guard.learning.adoption.statements import Statement, statements
from reflection_guard.learning.history.reader import Sources
from reflection_guard.learning.history.sessions import sessions
from reflection_guard.llm.models import Metered
from reflection_guard.projects.checkouts import checkout_of
from reflection_guard.proposals.verifier import known_ways
from reflection_guard.records import Lesson, in_scope
from reflection_guard.settings import Settings, skips
from reflection_guard.store.store import Store
from reflection_guard.text.clean import MAX_LESSON, lesson_line
from reflection_guard.text.redact import redact

_PICKED = "read by a model"  # by a statement's digest, whether it is an absolute rule
_PASSED_OVER = "passed over by a model"  # by a statement's digest, the model that took it for no rule


class Adoption:
    """One run reads the files, lets a model sort their sentences, replays the drafts and records the rules."""

    def __init__(self, store: Store, settings: Settings, folder: Path, files: list[Path], history: list[Path]) -> None:
        self._store = store
        self._settings = settings
        self._ways = known_ways()
        checkout = checkout_of(str(folder.resolve()))
        self.root = Path(checkout.root) if checkout else folder.resolve()
        self.project = store.projects.locate(str(self.root)).project
        self._named = bool(files)
        self._history_is_named = bool(history)
        self.history = Sources(history or hosts.logs(), settings, store.now())
        self.finder = Finder(self.root)
        self.finder.take(files) if files else self.finder.find_all()
        self.notes = self.finder.notes
        self.sessions = 0
        self._statements = [one for file in self.finder.files.values() for one in statements(file)]
        self._earlier = {(one.file, one.digest): one for one in store.adopted()}
        # Release 0.2.0 stored None for a sentence that some model passed over.
        picked = store.recall(_PICKED) or {}
        self._absolute: dict[str, bool] = {digest: one for digest, one in picked.items() if one is not None}
        self._passed_over: dict[str, str] = store.recall(_PASSED_OVER) or {}
        self._no_rules: set[str] = set()
        self._wordings: dict[str, str] = {}

    def _name(self, path: Path) -> str:
        return self.project + str(path)[len(str(self.root)) :] if path.is_relative_to(self.root) else str(path)

    def unread(self) -> list[Statement]:
        """List the statements that no model has taken for a rule."""
        return [one for one in self._statements if one.digest not in self._absolute and one.passage.promoted is None]

    def ask(self, models: Sequence[Metered], agrees: Callable[[int], bool]) -> None:
        """Have the statements sorted, if the owner agrees to that many. A model's "no rule" binds no other judge."""
        names = set(map(self._judge_name, models))
        self._no_rules = {digest for digest, name in self._passed_over.items() if name in names}
        unread = [one for one in self.unread() if one.digest not in self._no_rules]
        if not unread or not agrees(len(unread)):
            return
        for start in range(0, len(unread), picking.BATCH):
            for model in models:
                try:
                    self._note(model, picking.by_model(self._store, model, unread[start : start + picking.BATCH]))
                    break
                except GuardError as error:
                    failure = error
            else:
                self.notes.append(f"The model failed, so only plain rules were taken from the rest: {failure}")
                return

    def _judge_name(self, model: Metered) -> str:
        """Name a provider together with the model that its settings choose, since another may answer otherwise."""
        chosen = [str(value) for key, value in self._settings if key.startswith(f"{model.name}_model")]
        return " ".join([model.source, *chosen])

    def _note(self, model: Metered, verdicts: dict[str, picking.Picked | None]) -> None:
        for digest, pick in verdicts.items():
            if pick:
                self._absolute[digest] = pick.absolute
                self._wordings[digest] = pick.rule
            else:
                self._passed_over[digest] = self._judge_name(model)
                self._no_rules.add(digest)

    def go(self, who: str, on_progress: Callable[[float], None]) -> tuple[list[Adopted], list[Lesson]]:
        """Return the rules, the most often broken first, and the lessons of those that were deleted."""
        rules = list(filter(None, map(self._rule, self._statements)))
        self._replay(rules, on_progress)
        files = {self._name(path) for path in self.finder.files} | self._gone()
        with self._store.transaction():
            adopted, deleted = Ledger(self._store, who).record(rules, files)
            self._store.remember(_PICKED, self._absolute or None)
            self._store.remember(_PASSED_OVER, self._passed_over or None)
        return sorted(adopted, key=lambda one: (-one.lesson.broken, one.proposal is None)), deleted

    def _gone(self) -> set[str]:
        files = {file for file, _ in self._earlier} if not self._named else set()
        here = {file: str(self.root) + file[len(self.project) :] for file in files if in_scope(self.project, file)}
        users = {one.file: one.file for one in self._earlier.values() if one.file in files and not one.project}
        return {file for file, path in (users | here).items() if not os.path.lexists(path)}

    def _rule(self, statement: Statement) -> AdoptedRule | None:
        file = self._name(statement.file.path)
        digest = statement.digest
        reach = statement.file.reach
        earlier = self._earlier.get((file, digest))
        absolute = self._absolute.get(digest, statement.plain and digest not in self._no_rules)
        if not (absolute or earlier or digest in self._absolute):
            return None
        narrowing = f"For {', '.join(reach.globs)}: " if reach.globs else ""
        wording = redact(self._wordings.get(digest) or statement.text)
        whole = narrowing + redact(self._wordings.get(digest) or drafting.with_its_setting(statement))
        if len(whole) > MAX_LESSON and not earlier:
            self.notes.append(f"{statement.file.path}:{statement.line}: This rule is too long to adopt. Split it up.")
            return None
        text = lesson_line(whole)
        if earlier:
            text = (*earlier.aliases, earlier.text)[0]
            wording = text.removeprefix(narrowing) if digest in self._absolute else wording
        draft = drafting.draft(statement, wording, self._ways) if absolute else None
        governs = statement.file.governs
        return AdoptedRule(statement, text, file, self._name(governs) if governs else None, draft)

    def _replay(self, rules: list[AdoptedRule], on_progress: Callable[[float], None]) -> None:
        drafts = [(str(number), rule) for number, rule in enumerate(rules) if rule.draft]
        gates = [
            LiveGate(key, one.draft.gate, project=one.project) for key, one in drafts if one.draft and one.draft.gate
        ]
        if not gates:
            return
        projects = self._store.projects
        files = dict(self.history.files)
        folders = self.history.folders()
        projects.expect({*folders, str(self.root)})
        from_elsewhere = self._history_is_named and not any(map(os.path.isdir, folders))
        if from_elsewhere and folders:
            self.notes.append(
                "None of the history's folders is on this machine, so all of it counts as this project's."
            )
        replay = HistoryReplay(gates, projects, self.project, self._ways)
        read: list[Path] = []

        def on_read(file: Path, reading: Reading) -> None:
            read.append(file)
            on_progress(len(read))
            if files[file] and self._history_is_named and (reading.problems or not reading.format):
                self.notes.append(f"{file}: {next(iter(reading.problems), 'no conversation in a format that we read')}")

        for session in sessions(files, self._store.now(), on_read):
            if not skips(self._settings, session[0].session):
                replay.over(session, as_the_projects=from_elsewhere)
        for key, rule in drafts:
            rule.breaks = replay.breaks[key]
        self.sessions = replay.sessions
