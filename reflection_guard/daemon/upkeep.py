"""The hourly job: the decay, the end of each period for which text is kept, and the daily backup."""

import asyncio
import time
from contextlib import suppress

from reflection_guard.guarding.hot_path import HotPath
from reflection_guard.learning.lessons.rehoming import rehome
from reflection_guard.store import mirror
from reflection_guard.store.backups import back_up
from reflection_guard.store.store import Store
from reflection_guard.text.dates import DAY

_KEPT_FOR_A_MODEL = 7 * DAY
_SESSIONS_KEPT = 2 * DAY


async def keep_up(hot: HotPath) -> None:
    store = hot.store
    store.inbox.give_up_on_older(store.now() - _KEPT_FOR_A_MODEL)
    rehome(store)
    store.refresh_hot_list()
    store.prune_calls(hot.settings.history_days)
    for file in store.workspace.sessions.glob("*"):
        with suppress(OSError):
            if time.time() - file.stat().st_mtime > _SESSIONS_KEPT:
                file.unlink()
    hot.rules.refresh(anyway=True)
    settings = hot.settings
    options = {"lesson_tokens": settings.lesson_tokens, "skip_sessions": settings.skip_sessions}
    store.remember("checker", options | {"keeps_calls": settings.history_days > 0, "ours": hot.rules.engine.ours})
    mirror.publish(store)
    await asyncio.to_thread(_back_up, store)


def _back_up(store: Store) -> None:
    try:
        back_up(store)
    finally:
        store.db.close()  # this thread's connection
