"""The exchanges of some files and folders, and what was left out of them."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from reflection_guard.hosts.conversation import Reading
from reflection_guard.learning.history import reader
from reflection_guard.records import Exchange
from reflection_guard.settings import Settings, skips

_MARKDOWN = (".md", ".mdc", ".markdown", ".md.txt", ".cursorrules")


class Sources:
    def __init__(self, paths: list[Path], settings: Settings, now: float) -> None:
        self._settings = settings
        self._now = now
        self.files = list(reader.files_in(paths))
        self.skipped: Counter[str] = Counter()
        self.problems: list[str] = []
        self.formats: set[str] = set()

    def read(self, on_progress: Callable[[float], None] = lambda done: None) -> Iterator[Exchange]:
        self.skipped = Counter()
        self.problems = []
        for number, (file, named) in enumerate(self.files):
            if file.name.lower().endswith(_MARKDOWN):
                self.problems.append(f"{file} is no conversation. `reflection-guard adopt {file}` takes in its rules.")
                continue
            reading = Reading(self._now)
            for exchange in reader.read(file, reading, lambda name: skips(self._settings, name)):
                self.formats.add(reading.format)
                on_progress(number + reading.done)
                yield exchange
            self.skipped += reading.skipped
            if not reading.format and not named:
                self.skipped["files in no format that we read"] += 1
            elif not reading.format and not reading.problems and file.stat().st_size > 8:
                self.problems.append(f"{file}: no conversation in a format that we read")
            else:
                self.problems += [f"{file}: {problem}" for problem in reading.problems]

    def folders(self) -> set[str]:
        """Return where each file's first exchange took place."""
        firsts = (next(reader.read(file, Reading(self._now)), None) for file, _ in self.files if file.is_file())
        return {first.project for first in firsts if first and first.project}

    @property
    def can_be_read_twice(self) -> bool:
        return all(file.is_file() for file, _ in self.files)

    @property
    def is_history(self) -> bool:
        return bool(self.formats - {reader.OURS})
