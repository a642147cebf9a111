"""Once a week: whether there is anything to decide."""

from collections.abc import Iterator
from contextlib import contextmanager

from reflection_guard.review.audit import audit
from reflection_guard.store.store import Store
from reflection_guard.text.clean import counted
from reflection_guard.text.dates import DAY


@contextmanager
def weekly_digest(store: Store) -> Iterator[list[str]]:
    """Its lines, or none. It counts as sent only if the block ends without an error."""
    last = store.recall("digest")
    if last is not None and 0 <= store.now() - last < 7 * DAY:
        yield []
        return
    lines: list[str] = []
    if last is not None:  # else the first week starts now
        findings, waiting = audit(store), store.proposals.count(state="pending")
        lines = [finding.summary for finding in findings[:10]]
        lines += [f"{counted(len(findings), 'finding')} in all. Run: reflection-guard review"] if findings else []
        lines += [f"{counted(waiting, 'proposal')} above still to decide."] if waiting else []
    yield lines
    store.remember("digest", store.now())
