"""The sessions in memory, and the journal of each: the file through which the daemon and the checker share it.

A journal has a line for each change. Calls and words go into it only while some gate reads them.
"""

import hashlib
import json
import os
from collections import OrderedDict, deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from reflection_guard.gates.engine import Engine
from reflection_guard.gates.session import LONGEST_QUESTION, MAX_TEXT, Session, Step, Work
from reflection_guard.records import Stop
from reflection_guard.text.files import write_whole
from reflection_guard.text.redact import redact_args, redact_ends, tail

MAX_SESSIONS = 300
_LARGEST = 1_000_000  # bytes, past which a journal is written anew
_LONGEST_ARGUMENT = 4500
_PLAIN = ("whole", "turn_id", "speaker", "group", "paused", "folder", "held_messages")
_TEXTS = ("asked", "question", "reply", "said")
_SETS = ("reminded", "seen")
_STOPS = ("stopped", "agreed_to")

Change = Callable[[Any], Any]


class Sessions:
    """Only the handler's thread may use it, but for `erase`."""

    def __init__(
        self,
        folder: Path | None,
        *,
        keeps_work: bool = False,
        recall: Callable[[Session], None] | None = None,
    ) -> None:
        """With no folder there are no journals. `recall` fills in the calls that a session's journal lacks."""
        self._folder = folder
        self._keeps_work = keeps_work
        self._recall = recall
        self._sessions: OrderedDict[str, Session] = OrderedDict()
        self._erasures: deque[Change] = deque()

    def get(self, key: str) -> Session:
        while self._erasures:
            blanked = self._erasures.popleft()
            for known in self._sessions.values():
                known.change_texts(blanked)
        is_new = key not in self._sessions
        if is_new:
            self._sessions[key] = Session(key, work=Work() if self._keeps_work else None, journal=self._journal_of(key))
            if len(self._sessions) > MAX_SESSIONS:
                self._sessions.popitem(last=False)
        self._sessions.move_to_end(key)
        session = self._sessions[key]
        was_read_anew = self._catch_up(session)
        if self._recall and (not session.whole if was_read_anew else is_new):
            self._recall(session)
        return session

    def _journal_of(self, key: str) -> str:
        name = hashlib.sha256(key.encode("utf-8", "replace")).hexdigest()[:24]
        return f"{self._folder}/{name}.jsonl" if self._folder else ""

    def erase(self, blanked: Change) -> None:
        """Take some text out of every session before any is used again. Any thread may call it."""
        self._erasures.append(blanked)

    def _catch_up(self, session: Session) -> bool:
        """Take in what another process has written, and return whether that was a whole new journal."""
        try:
            status = os.stat(session.journal)
        except OSError:
            session.journal_size = 0
            return False
        if (status.st_ino, status.st_size) == (session.journal_inode, session.journal_size):
            return False
        is_another = status.st_ino != session.journal_inode or status.st_size < session.journal_size
        if is_another:
            anew = Session(journal=session.journal)
            _read_on(anew)
            if session.journal_size and anew.turn_id == session.turn_id and not anew.whole:
                # `forget` has rewritten a journal that holds less than this session does.
                session.journal_inode = anew.journal_inode
                session.journal_size = anew.journal_size
                return False
            session.journal_size = 0
            session.journaled = {}
            session.steps.clear()
        _read_on(session)
        return is_another

    def save(
        self, session: Session, engine: Engine, *, turn: bool = False, did: bool = False, ended: int | None = None
    ) -> bool:
        """Write down what has changed, and return whether that worked.

        That may be a new turn, the session's last step, or the outcome of the one that is `ended` steps back.
        """
        if not session.journal:
            return True
        # A process that recalls nothing is short-lived, so what it saw reaches the critic only through the journal.
        for_the_critic = (self._keeps_work or engine.asks_the_critic) and not (self._recall or session.paused)
        with_steps = engine.reads_the_session or (for_the_critic and self._keeps_work)
        state = _state_of(session, engine, with_steps=with_steps, with_asked=engine.reads_asked or for_the_critic)
        try:
            if not 0 < session.journal_size < _LARGEST or (state["whole"] and not session.journaled.get("whole")):
                _write_anew(session, state, with_steps=with_steps)
            else:
                changed = {key: value for key, value in state.items() if value != session.journaled.get(key)}
                entries = [_encoded(changed) | {"turn": turn}] if changed or turn else []
                if with_steps and did:
                    entries.append(_entry_of(session.steps[-1]))
                if with_steps and ended is not None:
                    entries.append({"ended": ended, "outcome": session.steps[-1 - ended].outcome})
                _append(session, entries)
        except OSError:
            return False
        session.journaled = state
        return True


def _read_on(session: Session) -> None:
    with suppress(OSError), open(session.journal, "rb") as file:
        file.seek(session.journal_size)
        for line in file:
            with suppress(ValueError, LookupError, TypeError):  # a line that a crash tore
                _apply(session, json.loads(line))
        session.journal_inode = os.fstat(file.fileno()).st_ino
        session.journal_size = file.tell()


def _state_of(session: Session, engine: Engine, *, with_steps: bool, with_asked: bool) -> dict[str, Any]:
    def kept_of(text: str) -> str:
        if engine.reads_said:
            return text
        return tail(text, LONGEST_QUESTION) if with_asked else ""

    return {
        "whole": session.whole and with_steps,
        "turn_id": session.turn_id,
        "speaker": session.speaker,
        "group": session.group,
        "paused": session.paused,
        "folder": session.folder,
        "held_messages": session.held_messages,
        "asked": session.asked if with_asked else None,
        "question": session.question if with_asked else "",
        "reply": kept_of(session.reply),
        "said": kept_of(session.said),
        "reminded": frozenset(session.reminded),
        "seen": session.seen,
        "stopped": session.stopped,
        "agreed_to": session.agreed_to,
    }


def _encoded(state: dict[str, Any]) -> dict[str, Any]:
    entry = dict(state)
    for key, value in state.items():
        if value is None:
            continue
        if key in _TEXTS:
            entry[key] = redact_ends(value, MAX_TEXT)
        elif key in _SETS:
            entry[key] = sorted(value)
        elif key in _STOPS:
            entry[key] = value.model_dump() | {"args": redact_args(value.args, _LONGEST_ARGUMENT)}
    return entry


def _apply(session: Session, entry: dict[str, Any]) -> None:
    if "did" in entry:
        step = session.did(*entry["did"])
        if session.work:
            session.work.add(step, step.args, {})
        return
    if "ended" in entry:
        session.steps[-1 - entry["ended"]].outcome = entry["outcome"]
        return
    changed = {key: entry[key] for key in (*_PLAIN, *_TEXTS) if key in entry}
    changed |= {key: None if entry[key] is None else frozenset(entry[key]) for key in _SETS if key in entry}
    changed |= {key: entry[key] and Stop(**entry[key]) for key in _STOPS if key in entry}
    session.journaled = session.journaled | changed
    if entry.get("turn"):
        session.new_turn()
        session.work = session.work and Work()
    for key, value in (session.journaled if entry.get("turn") else changed).items():
        setattr(session, key, set(value) if key == "reminded" else value)


def _entry_of(step: Step) -> dict[str, Any]:
    return {"did": [step.tool, redact_args(step.args, _LONGEST_ARGUMENT), step.project, step.outcome]}


def _lines(entries: list[dict[str, Any]]) -> str:
    return "".join(json.dumps(entry, default=str) + "\n" for entry in entries)


def _write_anew(session: Session, state: dict[str, Any], *, with_steps: bool) -> None:
    steps = [_entry_of(step) for step in session.steps] if with_steps else []
    earlier = max(0, len(steps) - len(session.turn_steps))
    text = _lines([*steps[:earlier], _encoded(state) | {"turn": True}, *steps[earlier:]])
    write_whole(Path(session.journal), text, sync=False)
    session.journal_inode = os.stat(session.journal).st_ino
    session.journal_size = len(text)


def _append(session: Session, entries: list[dict[str, Any]]) -> None:
    if entries:
        handle = os.open(session.journal, os.O_WRONLY | os.O_APPEND)
        try:
            session.journal_size += os.write(handle, _lines(entries).encode())
        finally:
            os.close(handle)
