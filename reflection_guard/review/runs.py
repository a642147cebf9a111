"""A review is a saved run, which is started, decided, applied and perhaps undone."""

from typing import Any, Literal

from reflection_guard.errors import GuardError
from reflection_guard.learning.lessons import editing
from reflection_guard.proposals import changing, decisions
from reflection_guard.records import Change, Example, Finding, Review
from reflection_guard.review.audit import audit, changed_since_the_audit
from reflection_guard.store.store import Store
from reflection_guard.text.dates import DAY
from reflection_guard.text.redact import redact

Decision = Literal["accepted", "rejected", "deferred"]
_DRIFTING = ("last_seen", "first_seen", "triaged_at_count", "mechanical", "triage_reason")  # these change by themselves


def current(store: Store, key: str | None = None) -> Review:
    if key:
        return store.reviews.need(key)
    latest = store.reviews.latest(1)
    if not latest:
        raise GuardError("There is no review yet. `reflection-guard review start` begins one.")
    return latest[0]


def _keep(store: Store, review: Review, what: str, who: str) -> Review:
    store.reviews.put(review)
    store.note("review", review.id, what, who, data={})
    return review


def half_done(store: Store) -> Review | None:
    """Find an open review in which the owner has decided something."""
    reviews = store.reviews.where(state="open")
    return next((one for one in reviews if any(finding.decision != "open" for finding in one.findings)), None)


def start(store: Store, who: str) -> Review:
    return _start_with(store, audit(store), who)


def start_weekly(store: Store) -> None:
    """Put the week's findings into the inbox, unless the owner has just reviewed, or is in the middle of it."""
    last = store.recall("digest")
    if last is not None and 0 <= store.now() - last < 7 * DAY:
        return
    is_in_hand = half_done(store) or any(store.now() - review.time < DAY for review in store.reviews.latest(1))
    store.remember("digest", store.now())  # first, so that an audit which fails is not tried at every call
    findings = [] if last is None or is_in_hand else audit(store)  # with no last one, the first week starts now
    if findings:
        with store.transaction():
            store.remember("digest review", _start_with(store, findings, "weekly").id)


def _start_with(store: Store, findings: list[Finding], who: str) -> Review:
    with store.transaction():
        for unfinished in store.reviews.where(state="open"):
            if any(finding.decision != "open" for finding in unfinished.findings):
                raise GuardError(f"{unfinished.id} is still open, with decisions in it. Apply or cancel it first.")
            _keep(store, unfinished.but(state="cancelled"), "replaced", who)
        return _keep(store, Review(id=store.reviews.next_id(), time=store.now(), findings=findings), "started", who)


def decide(store: Store, key: str | None, number: int, decision: Decision, answer: str | None = None) -> Review:
    with store.transaction():
        review = _in_state(current(store, key), "open", "applied")
        if not 1 <= number <= len(review.findings):
            raise GuardError(f"{review.id} has no finding {number}.")
        finding = review.findings[number - 1]
        if finding.outcome:
            raise GuardError(f"Finding {number} is done ({finding.outcome}).")
        if answer is not None:
            if not finding.question:
                raise GuardError(f"Finding {number} asks no question. Accept or reject it.")
            chosen = next((choice for choice in finding.choices if choice.lower() == answer.strip().lower()), None)
            if (finding.choices and not chosen) or not answer.strip():
                raise GuardError(f"{finding.question} Answer with {' or '.join(finding.choices) or 'some text'}.")
            finding.answer = chosen or redact(answer.strip())
            decision = "rejected" if chosen in ("no", "both") else "accepted"
        elif decision == "accepted" and finding.question:
            raise GuardError(
                f"Finding {number} waits for an answer: {finding.question} Use `review answer {number} …`."
            )
        finding.decision = decision
        store.reviews.put(review)
        return review


def _in_state(review: Review, *states: str) -> Review:
    if review.state not in states:
        raise GuardError(f"{review.id} is {review.state}.")
    return review


def apply(store: Store, key: str | None, who: str, *, only: int | None = None) -> Review:
    """Apply what is accepted and not yet done, in one transaction, with a snapshot of each record that changes."""
    with store.watched() as changes:
        review = _in_state(current(store, key), "open", "applied", "undone")
        due = [finding for finding in review.findings if finding.decision == "accepted" and not finding.outcome]
        due = [finding for finding in due if only in (None, finding.number)]
        for finding in due:
            moved = changed_since_the_audit(store, finding)
            if moved:
                finding.outcome = f"skipped: {', '.join(moved)} changed after the audit"
            else:
                finding.outcome = _apply(store, finding, who, f"Finding {finding.number} of {review.id}.")
        if not due and review.state == "applied":
            return review
        return _keep(store, review.but(state="applied", snapshot=review.snapshot + changes), "applied", who)


def _apply(store: Store, finding: Finding, who: str, why: str) -> str:
    if finding.kind == "duplicate":
        editing.merge(store, finding.lessons[0], finding.lessons[1], who, why)
    elif finding.kind == "contradiction":
        winner, loser = sorted(finding.lessons, key=lambda key: key != (finding.answer or finding.lessons[0]))
        editing.retire(store, loser, "contradicted", who, why, winner)
    elif finding.kind == "recurring":
        store.save(store.lessons.need(finding.lessons[0]).but(pinned=True, triaged_at_count=0), "pinned", who, why)
    elif finding.kind == "promote":
        store.save(store.lessons.need(finding.lessons[0]).but(promoted=True), "promoted", who, why)
    elif finding.kind in ("enforce", "stale"):
        decisions.set_mode(store, finding.gate or "", "enforce" if finding.kind == "enforce" else "off", who, why)
    else:
        new: list[Example] = finding.examples or [finding.answer or ""]
        stop, allow = (new, []) if finding.kind == "widen" else ([], new)
        proposal = changing.by_examples(store, finding.gate or "", stop, allow, who, f"{why} {finding.summary}")
        return f"applied: raised {proposal.id}"
    return "applied"


def undo(store: Store, key: str | None, who: str) -> Review:
    """Undo all of it, or nothing if someone has since changed the same. Later corrections still count."""
    with store.transaction():
        review = _in_state(current(store, key), "applied")
        for change in reversed(review.snapshot):
            _revert(store, change, who, review.id)
        findings = [finding.but(outcome="") for finding in review.findings]
        return _keep(store, review.but(state="undone", snapshot=[], findings=findings), "undone", who)


def _revert(store: Store, change: Change, who: str, review: str) -> None:
    table = store.table(change.kind)
    record = table.get(change.id)
    if record is None or change.after is None:
        return
    now: dict[str, Any] = record.model_dump(mode="json")
    conflict = GuardError(f"{change.id} has changed since {review} was applied, so nothing was undone.")
    if change.before is None:
        if now["state"] not in ("pending", "rejected", "closed", "failed", "undone"):
            raise conflict
        store.remove(record, "undone", who, review)
        return
    for field, old in change.before.items():
        new = change.after[field]
        if field == "count":
            now[field] = max(0, now[field] - new + old)
        elif old != new and now[field] == new:
            now[field] = old
        elif old != new and now[field] != old and field not in _DRIFTING:
            raise conflict
    store.save(table.shape.model_validate(now), "" if change.kind == "correction" else "undone", who, review)


def close(store: Store, key: str | None, how: Literal["cancelled", "archived", "discarded"], who: str) -> Review:
    """Cancel an open review; archive a finished one, giving up its undo; or discard one that changed nothing."""
    allowed = {
        "cancelled": ("open",),
        "archived": ("applied", "undone", "cancelled"),
        "discarded": ("open", "undone", "cancelled", "archived"),
    }
    with store.transaction():
        review = _in_state(current(store, key), *allowed[how])
        if how != "discarded":
            return _keep(store, review.but(state=how, snapshot=[]), how, who)
        store.reviews.delete(id=review.id)
        store.note("review", review.id, how, who, data={})
        return review
