"""This tells whether to act on a payload. It is copied beside the hook, so it uses the standard library alone.

Other programs, such as Cursor, run the hooks in a host's settings. We can't tell who typed there, or what they
would make of our answer, so they are left alone.
"""

import re
from collections.abc import Mapping
from typing import Any, TypedDict


class Signs(TypedDict, total=False):
    own_log: str  # a pattern for the host's transcripts. It outweighs the keys, which the host may take up one day
    foreign_keys: list[str]
    log_names_session: bool  # so a prompt with another log is that of a thread which the host itself started


def is_heeded(payload: Any, events: Mapping[str, str], signs: Signs) -> bool:
    moment = events.get(str(payload.get("hook_event_name"))) if isinstance(payload, dict) else None
    if not moment:
        return False
    session = payload.get("session_id")
    log = str(payload.get("transcript_path") or "")
    of_another_thread = payload.get("agent_id") or (log and str(session) not in log)
    if moment == "turn" and signs.get("log_names_session") and of_another_thread:
        return False
    if "own_log" in signs and re.search(signs["own_log"], log):
        return True
    return isinstance(session, str) and payload.keys().isdisjoint(signs.get("foreign_keys", ()))
