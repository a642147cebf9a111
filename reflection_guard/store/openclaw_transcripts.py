"""Reads OpenClaw's own database, and never writes to it."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from reflection_guard.errors import GuardError
from reflection_guard.records import MAX_BODY


class Session(NamedTuple):
    key: str
    shared: bool  # a group or a channel, where others speak too
    automated: bool


def sessions(path: Path) -> Iterator[tuple[Session, float, Iterator[dict[str, Any]]]]:
    """Each session, how far through the file it is, and its events."""
    # With no log beside it nobody has it open, and "immutable" keeps SQLite from making one.
    how = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{how}", uri=True)) as database:
            database.row_factory = sqlite3.Row
            windows = [dict(row) for row in database.execute("SELECT * FROM session_windows ORDER BY rowid")]
            for number, window in enumerate(windows):
                key = window["session_key"]
                shared = window.get("chat_type") in ("group", "channel") or ":group:" in key or ":channel:" in key
                automated = bool(window.get("acp_owned") or window.get("hook_external_content_source"))
                yield (Session(key, shared, automated), number / len(windows), _events(database, window["session_id"]))
    except sqlite3.Error as error:
        raise GuardError(f"not a database of OpenClaw's transcripts ({error})") from error


def _events(database: sqlite3.Connection, session: str) -> Iterator[dict[str, Any]]:
    import zstandard

    try:
        for row in database.execute("SELECT * FROM transcript_events WHERE session_id = ? ORDER BY seq", [session]):
            with suppress(ValueError, RecursionError, zstandard.ZstdError):
                text = row["event_json"] or zstandard.ZstdDecompressor().stream_reader(row["event_zstd"]).read(MAX_BODY)
                if isinstance(event := json.loads(text), dict):
                    yield event
    except sqlite3.Error as error:
        raise GuardError(f"can't read OpenClaw's transcripts ({error})") from error
