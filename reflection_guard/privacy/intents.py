"""What `forget` has set out to erase. The file holds the text, so it goes as soon as nothing else does."""

import os
from pathlib import Path

from reflection_guard.records import Record, parse
from reflection_guard.text.files import write_whole
from reflection_guard.workspace import Workspace


class Intent(Record):
    what: str
    who: str
    texts: list[str]
    gates: list[str]


def _folder(workspace: Workspace) -> Path:
    return workspace.folder / "forgetting"


def write(workspace: Workspace, intent: Intent) -> Path:
    write_whole(file := _folder(workspace) / f"{os.urandom(8).hex()}.json", intent.model_dump_json())
    return file


def unfinished(workspace: Workspace) -> list[Path]:
    return sorted(_folder(workspace).glob("*.json"))


def read(file: Path) -> Intent:
    return parse(Intent, file.read_bytes())
