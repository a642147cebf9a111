"""One run of `adopt`."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from reflection_guard.errors import GuardError
from reflection_guard.gates.format import Gate
from reflection_guard.learning.adoption import drafting, picking
from reflection_guard.learning.adoption.finding import Finder
from reflection_guard.learning.adoption.ledger import Adopted, AdoptedRule, Ledger
from reflection_guard.learning.adoption.statements import Statement, statements
from reflection_guard.llm.models import Metered
from reflection_guard.projects import checkout_of
from reflection_guard.proposals.verifier import known_ways
from reflection_guard.records import Lesson, in_scope
from reflection_guard.settings import Settings
from reflection_guard.store.store import Store
from reflection_guard.text.clean import MAX_LESSON, lesson_line
from reflection_guard.text.redact import redact

_CONTEXT = 8000  # characters of its file that triage is shown with a rule
_PICKED = "read by a model"  # by a statement's digest, whether it is an absolute rule
_PASSED_OVER = "passed over by a model"  # by a statement's digest, the model that took it for no rule


class Adoption:
    """One run reads the files, lets a model sort their sentences, and records the rules."""

    def __init__(self, store: Store, settings: Settings, folder: Path, files: list[Path]) -> None:
        self._store = store
        self._settings = settings
        self._ways = known_ways()
        checkout = checkout_of(str(folder.resolve()))
        self.root = Path(checkout.root) if checkout else folder.resolve()
        self.project = store.projects.locate(str(self.root)).project
        self._named = bool(files)
        self.finder = Finder(self.root)
        self.finder.take(files) if files else self.finder.find_all()
        self.notes = self.finder.notes
        self.adopted: list[Adopted] = []
        self.deleted: list[Lesson] = []  # they are no longer in their files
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

    def to_ask(self, models: Sequence[Metered]) -> list[Statement]:
        """List the statements that these models have yet to sort. A model's "no rule" binds no other judge."""
        passed_over = self._passed_over_by(models)
        return [one for one in self.unread() if one.digest not in passed_over]

    def _passed_over_by(self, models: Sequence[Metered]) -> set[str]:
        names = set(map(self._judge_name, models))
        return {digest for digest, name in self._passed_over.items() if name in names}

    def ask(self, models: Sequence[Metered], on_progress: Callable[[float], None]) -> None:
        """Have the statements sorted into rules and others."""
        self._no_rules = self._passed_over_by(models)
        unread = self.to_ask(models)
        for start in range(0, len(unread), picking.BATCH):
            on_progress(start)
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

    def record(self, who: str) -> None:
        """Bring the lessons and proposals into line with the files."""
        rules = list(filter(None, map(self._rule, self._statements)))
        files = {self._name(path) for path in self.finder.files} | self._gone()
        with self._store.transaction():
            self.adopted, self.deleted = Ledger(self._store, who).record(rules, files)
            self._store.remember(_PICKED, self._absolute or None)
            self._store.remember(_PASSED_OVER, self._passed_over or None)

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

    def drafts(self) -> dict[str, Gate]:
        """Return the compiler's gates by their lessons' ids, for a replay to count with."""
        drafted = {one.lesson.id: one.rule.draft for one in self.adopted}
        return {key: draft.gate for key, draft in drafted.items() if draft and draft.gate}

    def contexts(self) -> dict[str, str]:
        """Return the text around each rule that has no gate yet, by its lesson's id."""
        contexts = {}
        for one in self.adopted:
            if not (one.rule.draft or one.proposal):
                text = one.rule.statement.file.text
                middle = len("".join(text.splitlines(keepends=True)[: one.rule.statement.line]))
                start = max(0, min(middle - _CONTEXT // 2, len(text) - _CONTEXT))
                contexts[one.lesson.id] = text[start : start + _CONTEXT]
        return contexts
