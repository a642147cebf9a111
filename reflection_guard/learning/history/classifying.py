"""`classify`: verdicts on exchanges, with nothing stored."""

from collections.abc import AsyncIterator, Iterable
from itertools import islice

from reflection_guard.learning.judges.batches import BATCH
from reflection_guard.learning.judges.judges import Judged, Judges
from reflection_guard.records import Exchange
from reflection_guard.store.drain import redacted


async def verdicts(exchanges: Iterable[Exchange], judges: Judges) -> AsyncIterator[tuple[Exchange, Judged]]:
    """Each exchange as it was sent, and how it was judged."""
    waiting = map(redacted, exchanges)
    while batch := list(islice(waiting, BATCH)):
        for pair in zip(batch, await judges.judge(batch), strict=True):
            yield pair
