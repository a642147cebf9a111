"""Facts about folders. The engine is handed them, and reads nothing itself."""

from typing import Protocol


class Places(Protocol):
    def same_folder(self, folder: str | None) -> str | None:
        """What the folder is called in its project's first checkout."""


class Nowhere:
    """For examples, which happen in no real folder."""

    def same_folder(self, folder: str | None) -> str | None:
        return folder
