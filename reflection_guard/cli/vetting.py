"""Going through candidates, a key each."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from reflection_guard.cli.session import say, session
from reflection_guard.text.clean import one_line

if TYPE_CHECKING:
    from reflection_guard.records import Lesson


@contextmanager
def key_presses() -> Iterator[Callable[[], str]]:
    """Read single keys. The terminal's mode is set once, since each change drops what was typed ahead."""
    import termios
    import tty

    terminal = sys.stdin.fileno()
    before = termios.tcgetattr(terminal)
    tty.setcbreak(terminal, termios.TCSANOW)
    try:
        yield lambda: os.read(terminal, 1).decode("ascii", "replace").lower().replace("\x04", "")
    finally:
        termios.tcsetattr(terminal, termios.TCSADRAIN, before)


def offer(lessons: "list[Lesson]") -> None:
    from reflection_guard.learning.lessons import vetting

    if not lessons:
        return
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        say("These may be lessons. `reflection-guard lessons keep ID` and `lessons drop ID` decide:")
        for lesson in lessons:
            say(f"  {lesson.id}: {lesson.text}")
        return
    say("\nThese may be lessons. Press k to keep one, d to drop it, s to skip it, or q to stop.")
    kept = []
    with session.changing() as store, key_presses() as next_key:
        for lesson in lessons:
            if store.lessons.need(lesson.id).state != lesson.state:
                continue  # the answer about its rival has settled it
            say(f"\n{lesson.id} ({lesson.project or 'everywhere'}): {lesson.text}")
            if lesson.challenged:
                say(f'  It is your own lesson, but you have since said: "{lesson.challenged}"')
            for correction in () if lesson.challenged else store.evidence(lesson.id, 1):
                say(f'  You said: "{one_line(correction.user, 240)}"')
            while (key := next_key()) not in ("k", "d", "s", "q", ""):
                pass
            if key in ("q", ""):
                break
            if key == "k":
                kept.append(vetting.keep(store, lesson.id, session.who))
            elif key == "d":
                vetting.drop(store, lesson.id, session.who)
            say({"k": "  Kept.", "d": "  Dropped."}.get(key, "  Skipped."))
        for line in triaged(kept):
            say(line)


def triaged(lessons: "list[Lesson]") -> list[str]:
    """Look for their gates at once, and name the proposals."""
    import asyncio

    from reflection_guard.proposals.triage import triage

    async def each() -> list[str]:
        store = session.store
        models = session.models()
        waiting = [one for one in (store.lessons.need(lesson.id) for lesson in lessons) if one.state == "active"]
        raised = [await triage(store, models, one) for one in waiting if one.count > one.triaged_at_count]
        return [f"Proposal {p.id}: {p.plan} `reflection-guard approve {p.id}` builds it." for p in raised if p]

    return asyncio.run(each())
