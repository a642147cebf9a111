"""A section of ours in a Markdown file of the owner's. Everything outside its marks stays as it is, to the byte."""

import codecs
import re
from pathlib import Path

from reflection_guard.errors import GuardError
from reflection_guard.text.files import encoding_of, replace_bytes

_HEADING = "## Lessons from corrections"


class MarkedSection:
    def __init__(self, file: Path, begin: str, end: str) -> None:
        self.file, self._begin, self._end = file, begin, end
        old = file.read_bytes() if file.is_file() else b""
        wide = encoding_of(old[:4])[0].startswith("utf-16")
        codec = ("utf-16-be" if old.startswith((codecs.BOM_UTF16_BE, b"\0")) else "utf-16-le") if wide else "utf-8"
        self._codec = codec, "surrogatepass" if wide else "surrogateescape"
        self.text = old.decode(*self._codec)
        self._found = re.search(rf"(?:\r?\n)?{begin}(.*?){end}(?:\r?\n)?", self.text, re.DOTALL)
        if self.text.count(begin) != self.text.count(end) or (begin in self.text and not self._found):
            raise GuardError(f"{file} has only one of our two marks, so it was left alone. Remove that mark.")

    @property
    def lines(self) -> list[str]:
        return (
            [line for line in self._found[1].splitlines() if line.strip() not in ("", _HEADING)] if self._found else []
        )

    def holding(self, lines: list[str]) -> str:
        """The whole file, with these lines in the section. With none, the section goes."""
        newline = "\r\n" if "\r\n" in self.text else "\n"
        section = newline.join(["", self._begin, _HEADING, "", *lines, self._end, ""]) if lines else ""
        start, end = self._found.span() if self._found else (len(self.text), len(self.text))
        return self.text[:start] + section + self.text[end:]

    def write(self, text: str, mode_if_new: int) -> None:
        if text != self.text:
            mode = self.file.stat().st_mode & 0o777 if self.text else mode_if_new
            replace_bytes(self.file, text.encode(*self._codec), mode)
            if not text and not self.file.is_symlink():
                self.file.unlink()
