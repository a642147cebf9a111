"""Facts about folders and files. The engine is handed them, and reads nothing itself."""

from dataclasses import dataclass
from typing import Protocol


class Places(Protocol):
    def same_folder(self, folder: str | None) -> str | None:
        """What the folder is called in its project's first checkout."""

    def branch(self, folder: str) -> str | None:
        """The one that is checked out there."""

    def text(self, path: str) -> str:
        """What a file holds now, or nothing."""


@dataclass
class Imagined:
    """For examples, which happen in no real folder."""

    checked_out: str | None = None

    def same_folder(self, folder: str | None) -> str | None:
        return folder

    def branch(self, folder: str) -> str | None:
        return self.checked_out

    def text(self, path: str) -> str:
        return ""
