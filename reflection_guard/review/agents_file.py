"""Keeps our marked section of the workspace's AGENTS.md equal to the promoted lessons."""

from reflection_guard.review.marked_section import MarkedSection
from reflection_guard.store.store import Store
from reflection_guard.text.clean import lesson_line

BEGIN, END = "<!-- reflection-guard: begin -->", "<!-- reflection-guard: end -->"


def sync(store: Store) -> None:
    section = MarkedSection(store.workspace.root / "AGENTS.md", BEGIN, END)
    promoted = [f"- {lesson_line(lesson.text)}" for lesson in store.lessons.where(promoted=True, state="active")]
    section.write(section.holding(promoted), 0o600)
