"""The ledger brings lessons and proposals into line with the rule files. What has not changed is left alone."""

from dataclasses import dataclass

from reflection_guard.english.compiler import Draft
from reflection_guard.learning.adoption.statements import Statement
from reflection_guard.learning.lessons import editing
from reflection_guard.learning.lessons.index import LessonIndex
from reflection_guard.proposals.raising import raise_proposal
from reflection_guard.proposals.triage import already_stopped, proposal_of
from reflection_guard.records import Category, Lesson, Proposal, in_scope
from reflection_guard.store.store import Store

_DELETED = "It is no longer in its rule file."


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
