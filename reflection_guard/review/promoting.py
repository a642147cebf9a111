"""`lessons promote`: a lesson becomes a line in a project's own rule file."""

import difflib
import os
import re
from pathlib import Path
from typing import NamedTuple

from reflection_guard.errors import GuardError
from reflection_guard.projects.checkouts import checkout_of
from reflection_guard.records import Lesson, in_scope
from reflection_guard.review.marked_section import MarkedSection
from reflection_guard.store.store import Store
from reflection_guard.text.clean import lesson_line, storable
from reflection_guard.text.files import read_text
from reflection_guard.text.redact import redact

# Not those of the workspace's AGENTS.md, whose section is rewritten whole, and which may be the same file.
BEGIN, END = "<!-- reflection-guard:begin -->", "<!-- reflection-guard:end -->"
_IMPORT_OR_CODE = re.compile(r"`[^`]*`|(?<!\S)(@[^\s`]*[^\s`.,;:])")


class Promotion(NamedTuple):
    section: MarkedSection
    text: str

    @property
    def diff(self) -> str:
        old, new, name = self.section.text.splitlines(), self.text.splitlines(), str(self.section.file)
        return storable("\n".join(difflib.unified_diff(old, new, name, name, lineterm="", n=1)))


def _folder(store: Store, lesson: Lesson, here: Path) -> Path:
    """The checkout that the owner is in, if the lesson holds there, since they may work in a worktree."""
    checkout = checkout_of(str(here.resolve()))
    root = Path(checkout.root) if checkout else here
    if in_scope(lesson.project, store.projects.same_folder(str(root))):
        return root
    if not (lesson.project and lesson.project.startswith("/") and os.path.isdir(lesson.project)):
        raise GuardError(f"{lesson.id} holds in {lesson.project}, which is no folder here. Name the file with --file.")
    return Path(lesson.project)


def _rule_file(folder: Path, if_none: str) -> Path:
    claude, agents, gemini = (folder / name for name in ("CLAUDE.md", "AGENTS.md", "GEMINI.md"))
    if claude.is_file() and agents.is_file() and re.search(r"(?<!\S)@(?:\./)?AGENTS\.md", read_text(claude)):
        file = agents
    else:
        known = (claude, folder / ".claude/CLAUDE.md", agents, gemini)
        file = next((one for one in known if one.is_file()), folder / if_none)
    if not file.resolve().is_relative_to(folder.resolve()):
        raise GuardError(f"{file} is a link to {file.resolve()}, outside the project. To write there, use --file.")
    return file


def plan(store: Store, key: str, here: Path, file: Path | None, if_none: str) -> Promotion:
    lesson = store.lessons.need(key)
    if lesson.state != "active":
        raise GuardError(f"{lesson.id} is {lesson.state}. Only an active lesson can be promoted.")
    if file and file.is_dir():
        raise GuardError(f"{file} is a folder. --file takes a Markdown file.")
    section = MarkedSection(file or _rule_file(_folder(store, lesson, here), if_none), BEGIN, END)
    if lesson.file and store.projects.same_folder(str(section.file.resolve())) == lesson.file:
        return Promotion(section, section.text)  # it was adopted from this very file
    # In a rule file, a bare @name would import that file.
    text = _IMPORT_OR_CODE.sub(
        lambda found: f"`{found[1]}`" if found[1] else found[0], lesson_line(redact(lesson.text))
    )
    mark, wordings = f"<!-- {lesson.id} -->", [text, *lesson.aliases]
    # A teammate's lesson may have the same id, so only a line with one of this one's wordings is replaced.
    ours = [line for line in section.lines if line.rstrip().endswith(mark) and any(one in line for one in wordings)]
    lines = [f"- {text} {mark}" if line in ours else line for line in section.lines]
    return Promotion(section, section.holding(lines if ours else [*lines, f"- {text} {mark}"]))


def carry_out(store: Store, key: str, change: Promotion, who: str) -> None:
    section = change.section
    if MarkedSection(section.file, BEGIN, END).text != section.text:
        raise GuardError(f"{section.file} has changed meanwhile, so it was left alone. Try again.")
    section.write(change.text, 0o644)
    lesson = store.lessons.need(key)
    store.save(lesson.but(vouched_by="owner"), "promoted", who, f"Written into {section.file.name}.")
