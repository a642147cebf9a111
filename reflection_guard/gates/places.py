"""Facts about folders and files. The engine is handed them, and reads nothing itself."""

from dataclasses import dataclass
from typing import Protocol


class Places(Protocol):
    def same_folder(self, folder: str | None) -> str | None:
        """What the folder is called in its project's first checkout."""

    def branch(self, folder: str) -> str | None:
        """The one that is checked out there."""

    def is_only_a_path(self, folder: str, name: str) -> bool:
        """Whether `git checkout NAME` there would restore a file, since no branch has its name."""

    def text(self, path: str) -> str:
        """What a file holds now, or nothing."""


@dataclass
class ExamplePlaces:
    """For examples, which happen in no real folder."""

    checked_out: str | None = None

    def same_folder(self, folder: str | None) -> str | None:
        return folder

    def branch(self, folder: str) -> str | None:
        return self.checked_out

    def is_only_a_path(self, folder: str, name: str) -> bool:
        return False

    def text(self, path: str) -> str:
        return ""
