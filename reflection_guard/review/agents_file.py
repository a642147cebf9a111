"""Keeps our marked section of the workspace's AGENTS.md equal to the promoted lessons."""

import codecs
import re

from reflection_guard.errors import GuardError
from reflection_guard.store.store import Store
from reflection_guard.text.clean import lesson_line
from reflection_guard.text.files import encoding_of, replace_bytes

BEGIN, END = "<!-- reflection-guard: begin -->", "<!-- reflection-guard: end -->"
_SECTION = re.compile(rf"(?:\r?\n)?{BEGIN}.*?{END}(?:\r?\n)?", re.DOTALL)


def sync(store: Store) -> None:
    """Everything outside the marks stays as it is, to the byte."""
    file = store.workspace.root / "AGENTS.md"
    promoted = [f"- {lesson_line(lesson.text)}" for lesson in store.lessons.where(promoted=True, state="active")]
    old = file.read_bytes() if file.is_file() else b""
    wide = encoding_of(old[:4])[0].startswith("utf-16")
    codec = ("utf-16-be" if old.startswith((codecs.BOM_UTF16_BE, b"\0")) else "utf-16-le") if wide else "utf-8"
    errors = "surrogatepass" if wide else "surrogateescape"
    text = old.decode(codec, errors)
    if text.count(BEGIN) != text.count(END):
        raise GuardError(f"{file} has only one of our two marks, so it was left alone. Remove that mark.")
    newline = "\r\n" if "\r\n" in text else "\n"
    section = newline.join(["", BEGIN, "## Lessons from corrections", "", *promoted, END, ""]) if promoted else ""
    new = _SECTION.sub(lambda _: section, text, 1) if BEGIN in text else text + section
    if new != text:
        replace_bytes(file, new.encode(codec, errors), file.stat().st_mode & 0o777 if old else 0o600)
        if not new and not file.is_symlink():
            file.unlink()
