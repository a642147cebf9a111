"""One run of `adopt`."""

import os
from collections.abc import Callable
from pathlib import Path

from reflection_guard import hosts
from reflection_guard.errors import GuardError
from reflection_guard.gates.engine import LiveGate
from reflection_guard.hosts.conversation import Reading
from reflection_guard.learning.adoption import doubts, drafting, picking
from reflection_guard.learning.adoption.finding import Finder
from reflection_guard.learning.adoption.ledger import Adopted, AdoptedRule, Ledger
from reflection_guard.learning.adoption.replay import HistoryReplay
from reflection_guard.learning.adoption.statements import Statement, statements
from reflection_guard.learning.history.sessions import sessions
from reflection_guard.learning.history.sources import Sources
from reflection_guard.llm.model import Model
from reflection_guard.projects.checkouts import checkout_of
from reflection_guard.proposals.verifier import known_ways
from reflection_guard.records import Lesson, in_scope
from reflection_guard.settings import Settings, skips
from reflection_guard.store.store import Store
from reflection_guard.text.clean import lesson_line
from reflection_guard.text.redact import redact

_READ = "read by a model"  # by a statement's digest: None if it is no rule, or else whether it is an absolute one


class Adoption:
    def __init__(self, store: Store, settings: Settings, folder: Path, files: list[Path], history: list[Path]) -> None:
        self._store, self._settings, self._ways = store, settings, known_ways()
        checkout = checkout_of(str(folder.resolve()))
        self.root = Path(checkout.root) if checkout else folder.resolve()
        self.project = store.projects.locate(str(self.root)).project
        self._named, self._history_is_named = bool(files), bool(history)
        self.history = Sources(history or hosts.logs(), settings, store.now())
        self.finder = Finder(self.root)
        self.finder.take(files) if files else self.finder.find_all()
        self.notes, self.sessions = self.finder.notes, 0
        self._statements = [one for file in self.finder.files.values() for one in statements(file)]
        self._earlier = {(one.file, one.digest): one for one in store.adopted()}
        self._verdicts: dict[str, bool | None] = store.recall(_READ) or {}
        self._wordings: dict[str, str] = {}

    def _name(self, path: Path) -> str:
        return self.project + str(path)[len(str(self.root)) :] if path.is_relative_to(self.root) else str(path)

    def unread(self) -> list[Statement]:
        """What no model has sorted yet."""
        return [one for one in self._statements if one.digest not in self._verdicts and one.passage.promoted is None]

    def ask(self, model: Model) -> None:
        unread = self.unread()
        for start in range(0, len(unread), picking.BATCH):
            batch = unread[start : start + picking.BATCH]
            try:
                picks = picking.by_model(self._store, model, batch)
            except GuardError as error:
                self.notes.append(f"The model failed, so only plain rules were taken from the rest: {error}")
                return
            self._verdicts |= {one.digest: None for one in batch} | {key: one.absolute for key, one in picks.items()}
            self._wordings |= {key: one.rule for key, one in picks.items()}

    def go(self, who: str, on_progress: Callable[[float], None]) -> tuple[list[Adopted], list[Lesson]]:
        """The rules, the most often broken first, and the lessons of those that were deleted."""
        rules = list(filter(None, map(self._rule, self._statements)))
        self._replay(rules, on_progress)
        files = {self._name(path) for path in self.finder.files} | self._gone()
        with self._store.transaction():
            adopted, deleted = Ledger(self._store, who).record(rules, files)
            self._store.remember(_READ, self._verdicts or None)
        return sorted(adopted, key=lambda one: (-one.lesson.broken, one.proposal is None)), deleted

    def _gone(self) -> set[str]:
        files = {file for file, _ in self._earlier} if not self._named else set()
        here = {file: str(self.root) + file[len(self.project) :] for file in files if in_scope(self.project, file)}
        users = {one.file: one.file for one in self._earlier.values() if one.file in files and not one.project}
        return {file for file, path in (users | here).items() if not os.path.lexists(path)}

    def _rule(self, statement: Statement) -> AdoptedRule | None:
        file, digest, reach = self._name(statement.file.path), statement.digest, statement.file.reach
        earlier, absolute = self._earlier.get((file, digest)), self._verdicts.get(digest, statement.plain or None)
        if absolute is None and not earlier:
            return None
        narrowing = f"For {', '.join(reach.globs)}: " if reach.globs else ""
        wording = redact(self._wordings.get(digest, statement.text))
        text = lesson_line(narrowing + redact(self._wordings.get(digest) or doubts.with_its_setting(statement)))
        if earlier:
            text = (*earlier.aliases, earlier.text)[0]
            wording = text.removeprefix(narrowing) if digest in self._verdicts else wording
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
        projects, files, folders = self._store.projects, dict(self.history.files), self.history.folders()
        projects.expect({*folders, str(self.root)})
        from_elsewhere = self._history_is_named and not any(map(os.path.isdir, folders))
        if from_elsewhere and folders:
            self.notes.append(
                "None of the history's folders is on this machine, so all of it counts as this project's."
            )
        replay, read = HistoryReplay(gates, projects, self.project, self._ways), list[Path]()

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
