"""We read OpenClaw's own database, and never write to it."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from reflection_guard.errors import GuardError
from reflection_guard.hosts.host import StoredSession
from reflection_guard.hosts.openclaw.transcripts import recognises
from reflection_guard.records import MAX_BODY


def sessions(path: Path) -> Iterator[StoredSession]:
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
                events = filter(recognises, _events(database, window["session_id"]))
                marked = map(partial(_with_owner, not shared), events)
                yield StoredSession(key, automated, number / len(windows), marked)
    except sqlite3.Error as error:
        raise GuardError(f"not a database of OpenClaw's transcripts ({error})") from error


def _with_owner(is_private: bool, event: dict[str, Any]) -> dict[str, Any]:
    """In a group or a channel others speak too, so a message that names no sender is not the owner's."""
    return event | {"assume_owner": is_private}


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
