"""A run of `adopt` brings lessons and proposals into line with the rule files. What has not changed is left alone."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from reflection_guard.english.compiler import Draft
from reflection_guard.errors import GuardError
from reflection_guard.gates.format import Gate
from reflection_guard.learning.adoption import drafting
from reflection_guard.learning.adoption.finding import Finder
from reflection_guard.learning.adoption.statements import BATCH, Picked, Statement, by_model, statements
from reflection_guard.learning.lessons import editing
from reflection_guard.learning.lessons.index import LessonIndex
from reflection_guard.llm.metering import Metered
from reflection_guard.projects import checkout_of
from reflection_guard.proposals.raising import raise_proposal
from reflection_guard.proposals.triage import already_stopped, proposal_of
from reflection_guard.proposals.verifier import known_ways
from reflection_guard.records import Category, Lesson, Proposal, in_scope
from reflection_guard.settings import Settings
from reflection_guard.store.store import Store
from reflection_guard.text.clean import MAX_LESSON, lesson_line
from reflection_guard.text.redact import redact

_DELETED = "It is no longer in its rule file."
_CONTEXT = 8000  # characters of its file that triage is shown with a rule
_PICKED = "read by a model"  # by a statement's digest, whether it is an absolute rule
_PASSED_OVER = "passed over by a model"  # by a statement's digest, the model that took it for no rule


@dataclass
class AdoptedRule:
    statement: Statement
    text: str
    file: str  # as it is called in the project's first checkout
    project: str | None
    draft: Draft | None


@dataclass
class Adopted:
    rule: AdoptedRule
    lesson: Lesson
    proposal: Proposal | None
    is_new: bool


@dataclass
class Ledger:
    store: Store
    who: str

    def record(self, rules: list[AdoptedRule], files: set[str]) -> tuple[list[Adopted], list[Lesson]]:
        """Return the rules that hold, and those that were deleted. The `files` were read, or are gone."""
        store = self.store
        index = LessonIndex(store)
        adopted: dict[str, Adopted] = {}
        with store.transaction():
            earlier = store.adopted()
            for rule in rules:
                lesson = self._known(rule, earlier, index)
                if lesson and (lesson.id in adopted or self._is_promoted(rule, lesson)):
                    continue
                if lesson and self._has_gained_a_condition(rule, lesson):
                    lesson = None  # so the old one counts as deleted, and its gate is to be retired
                is_new = not (lesson and lesson.file)
                lesson = self._save(rule, lesson, files)
                proposal = self._propose(rule, lesson) if lesson.state == "active" else None
                adopted[lesson.id] = Adopted(rule, lesson, proposal, is_new)
            deleted = [self._delete(one) for one in earlier if one.file in files and one.id not in adopted]
        return [one for one in adopted.values() if one.lesson.state == "active"], deleted

    def _known(self, rule: AdoptedRule, earlier: list[Lesson], index: LessonIndex) -> Lesson | None:
        for one in earlier:
            same_place = one.file == rule.file and one.digest == rule.statement.digest
            if same_place or (one.project == rule.project and rule.text in (one.text, *one.aliases)):
                return self.store.lessons.need(one.id)
        promoted = self.store.lessons.get(rule.statement.passage.promoted)
        if promoted and (promoted.promoted or rule.text.rstrip(".") in (promoted.text.rstrip("."), *promoted.aliases)):
            return promoted
        same = index.relatives(rule.text, project=rule.project)[0]
        if not same or same.state == "invalidated":
            return None
        if rule.statement.passage.promoted is not None and in_scope(same.project, rule.project):
            return same
        # Two rules that only seem alike may need different gates.
        is_another_rule = same.file and same.text != rule.text
        return same if same.project == rule.project and not is_another_rule else None

    def _has_gained_a_condition(self, rule: AdoptedRule, lesson: Lesson) -> bool:
        changed = lesson.file == rule.file and lesson.digest != rule.statement.digest and lesson.vouched_by == "file"
        drafted = [one for one in self.store.proposals.where(lesson_id=lesson.id) if one.draft and not one.quote]
        return changed and lesson.state == "active" and not rule.draft and bool(drafted)

    def _is_promoted(self, rule: AdoptedRule, lesson: Lesson) -> bool:
        return rule.statement.passage.promoted is not None and not lesson.file

    def _save(self, rule: AdoptedRule, old: Lesson | None, files: set[str]) -> Lesson:
        store = self.store
        now = store.now()
        lesson = old or Lesson(
            id=store.lessons.next_id(),
            text=rule.text,
            category=Category.RULE_REPEATED,
            count=0,
            project=rule.project,
            first_seen=now,
            last_seen=now,
            vouched_by="file",
        )
        if not lesson.file:  # one that the owner dropped keeps its file, and so stays dropped
            editing.close_proposals(store, lesson.id, self.who, "Its lesson holds again.", only="retire")
            lesson = lesson.but(state="active", standing=True, replaced_by=None)
        if not lesson.file or lesson.file in files:
            lesson = lesson.but(file=rule.file, line=rule.statement.line, digest=rule.statement.digest)
        where = f"{rule.file}:{rule.statement.line}"
        return store.save(lesson, "read again" if old and old.file else "adopted", self.who, where.rpartition("/")[2])

    def _propose(self, rule: AdoptedRule, lesson: Lesson) -> Proposal | None:
        store = self.store
        draft = rule.draft
        last = next((one for one in store.proposals.where(lesson_id=lesson.id, kind="create")[::-1]), None)
        if last and last.state != "closed":
            return last
        if not (draft and draft.gate) or lesson.aliases or store.gates.count(lesson_id=lesson.id):
            return None
        if already_stopped(store, draft, lesson):
            return None
        return raise_proposal(store, proposal_of(store, lesson, draft), self.who, f"For {lesson.id}.")

    def _delete(self, lesson: Lesson) -> Lesson:
        """A lesson that the owner taught or kept apart from the file outlives it."""
        if lesson.vouched_by == "file" and lesson.state == "active":
            lesson = editing.retire(self.store, lesson.id, "withdrawn", self.who, _DELETED)
        return self.store.save(lesson.but(file="", line=0, digest=""), "left its file", self.who, _DELETED)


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
        for start in range(0, len(unread), BATCH):
            on_progress(start)
            for model in models:
                try:
                    self._note(model, by_model(self._store, model, unread[start : start + BATCH]))
                    break
                except GuardError as error:
                    failure = error
            else:
                self.notes.append(f"Only plain rules were taken from what the model failed on. {failure}")
                return

    def _judge_name(self, model: Metered) -> str:
        """Name a provider together with the model that its settings choose, since another may answer otherwise."""
        chosen = [str(value) for key, value in self._settings if key.startswith(f"{model.name}_model")]
        return " ".join([model.source, *chosen])

    def _note(self, model: Metered, verdicts: dict[str, Picked | None]) -> None:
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
