"""A promoted lesson is a line in our marked section of a rule file. All else in that file stays as it is."""

import codecs
import difflib
import os
import re
from pathlib import Path
from typing import NamedTuple

from reflection_guard.errors import GuardError
from reflection_guard.projects import checkout_of
from reflection_guard.records import Lesson, in_scope
from reflection_guard.store.store import Store
from reflection_guard.text.clean import lesson_line, storable
from reflection_guard.text.files import encoding_of, read_text, rewrite
from reflection_guard.text.redact import redact

_BEGIN = "<!-- reflection-guard:begin -->"
_END = "<!-- reflection-guard:end -->"
_EARLIER_MARKS = ("<!-- reflection-guard: begin -->", "<!-- reflection-guard: end -->")  # in a workspace's AGENTS.md
_HEADING = "## Lessons from corrections"
_IMPORT_OR_CODE = re.compile(r"`[^`]*`|(?<!\S)(@[^\s`]*[^\s`.,;:])")


class Edit(NamedTuple):
    """An edit holds a file's text before and after. Bytes that are no text in its encoding are kept as they are."""

    file: Path
    encoding: str
    before: str
    after: str

    @classmethod
    def of(cls, file: Path) -> "Edit":
        data = file.read_bytes() if file.is_file() else b""
        encoding = encoding_of(data).removesuffix("-sig")
        if encoding in ("utf_16", "utf_32"):  # so that the byte-order mark and the order stay
            encoding += "_le" if data.startswith(codecs.BOM_LE) else "_be"
        try:
            text = data.decode(encoding, "surrogateescape")
        except UnicodeError as error:
            raise GuardError(f"{file} is not text, so it was left alone. Save it as UTF-8.") from error
        return cls(file, encoding, text, text)

    @property
    def diff(self) -> str:
        name = str(self.file)
        lines = difflib.unified_diff(self.before.splitlines(), self.after.splitlines(), name, name, lineterm="", n=1)
        return storable("\n".join(lines))

    def _section(self, begin: str, end: str) -> tuple[list[str], slice | None]:
        """Give the file's lines, and those from mark to mark. A mark that is quoted, in prose or code, is none."""
        from markdown_it import MarkdownIt

        lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", self.after)
        blocks = (token for token in MarkdownIt().parse(self.after) if token.type == "html_block" and not token.level)
        marks = [(token.content.strip(), token.map[0]) for token in blocks if token.map]
        ours = [(text, number) for text, number in marks if text in (begin, end)]
        if [text for text, _ in ours] not in ([], [begin, end]):
            raise GuardError(f"{self.file} does not have our two marks once each, so it was left alone. Mend them.")
        return lines, slice(ours[0][1], ours[1][1] + 1) if ours else None

    def lines(self) -> list[str]:
        """List what our section holds below its heading."""
        lines, section = self._section(_BEGIN, _END)
        inside = "".join(lines[section][1:-1]).removeprefix(_HEADING).strip("\r\n") if section else ""
        return re.split(r"\r\n|\r|\n", inside) if inside else []

    def holding(self, wanted: list[str], begin: str = _BEGIN, end: str = _END) -> "Edit":
        """Give the edit that puts these lines into the section. With none, the section goes."""
        lines, section = self._section(begin, end)
        newline = "\r\n" if "\r\n" in self.after else "\n"
        text = newline.join([begin, _HEADING, "", *wanted, end, ""]) if wanted else ""
        above = "".join(lines[: section.start]) if section else self.after
        below = "".join(lines[section.stop :]) if section else ""
        if wanted and not section:
            above += newline
        elif section and not wanted and (not below or above.endswith(newline * 2)):
            above = above.removesuffix(newline)
        edit = self._replace(after=above + text + below)
        if wanted and edit.lines() != wanted:
            raise GuardError(
                f"{self.file} ends inside a code block or an HTML block, so it was left alone. Close that."
            )
        return edit

    def write(self, mode_if_new: int) -> None:
        if self.after == self.before:
            return
        if Edit.of(self.file).before != self.before:
            raise GuardError(f"{self.file} has changed meanwhile, so it was left alone. Try again.")
        try:
            rewrite(self.file, self.after.encode(self.encoding, "surrogateescape"), mode_if_new)
        except UnicodeError as error:
            cause = "is not UTF-8, and can't hold this lesson's characters"
            raise GuardError(f"{self.file} {cause}, so it was left alone. Save it as UTF-8.") from error
        if not self.after and not self.file.is_symlink():
            self.file.unlink()


def _text(lesson: Lesson) -> str:
    """In a rule file a bare @name would import that file, so it is put in backticks."""
    line = lesson_line(redact(lesson.text))
    return _IMPORT_OR_CODE.sub(lambda found: f"`{found[1]}`" if found[1] else found[0], line)


def _mark(lesson: Lesson) -> str:
    return f"<!-- {lesson.id} -->"


def _line(lesson: Lesson) -> str:
    return f"- {_text(lesson)} {_mark(lesson)}"


def keep_workspace_file(store: Store) -> None:
    """Keep in the workspace's AGENTS.md the lessons that a review promoted, for as long as they are active."""
    lessons = store.lessons.where(promoted=True, state="active")
    marks = [_mark(lesson) for lesson in lessons]
    written = store.recall("promoted") or []
    file = store.workspace.root / "AGENTS.md"
    if not (marks or written or (file.is_file() and _EARLIER_MARKS[0] in read_text(file))):
        return
    edit = Edit.of(file).holding([], *_EARLIER_MARKS)
    kept = [line for line in edit.lines() if not line.rstrip().endswith((*written, *marks))]
    edit.holding(kept + [_line(lesson) for lesson in lessons]).write(0o600)
    store.remember("promoted", marks or None)


def _folder(store: Store, lesson: Lesson, here: Path) -> Path:
    """Give the checkout that the owner is in, if the lesson holds there, since they may work in a worktree."""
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


def plan(store: Store, key: str, here: Path, file: Path | None, if_none: str) -> Edit:
    lesson = store.lessons.need(key)
    if lesson.state != "active":
        raise GuardError(f"{lesson.id} is {lesson.state}. Only an active lesson can be promoted.")
    if file and file.is_dir():
        raise GuardError(f"{file} is a folder. --file takes a Markdown file.")
    edit = Edit.of(file or _rule_file(_folder(store, lesson, here), if_none))
    if lesson.file and store.projects.same_folder(str(edit.file.resolve())) == lesson.file:
        return edit  # it was adopted from this very file
    # A teammate's lesson may have the same id, so only a line with one of this one's wordings is replaced.
    wordings = [_text(lesson), *lesson.aliases]
    lines = [
        _line(lesson) if line.rstrip().endswith(_mark(lesson)) and any(one in line for one in wordings) else line
        for line in edit.lines()
    ]
    return edit.holding(lines if _line(lesson) in lines else [*lines, _line(lesson)])


def carry_out(store: Store, key: str, edit: Edit, who: str) -> None:
    edit.write(0o644)
    lesson = store.lessons.need(key)
    store.save(lesson.but(vouched_by="owner"), "promoted", who, f"Written into {edit.file.name}.")
