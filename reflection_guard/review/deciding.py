"""The owner's verbs are carried out here, on an item of any kind, for the terminal, the chat and Discord alike."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from reflection_guard.critic import breaches
from reflection_guard.errors import GuardError
from reflection_guard.guarding.allowing import allow_stop
from reflection_guard.learning.lessons import editing, vetting
from reflection_guard.llm.models import Models
from reflection_guard.proposals import builds, changing, decisions
from reflection_guard.records import Firing, Lesson, Record, StoredGate
from reflection_guard.review import inbox, promoting, runs
from reflection_guard.review.inbox import Item, Verb
from reflection_guard.store.store import Store
from reflection_guard.text.clean import one_line
from reflection_guard.text.dates import DAY

_IS_A_STOP = "action NOT IN ('allow', 'excused')"


class Decided(NamedTuple):
    """A decision gives a line for the owner, and the record that it changed or made."""

    text: str
    record: Record


class _Order(NamedTuple):
    verb: Verb
    who: str
    why: str = ""


def decide(store: Store, verb: Verb, keys: Sequence[str], who: str, why: str = "") -> list[Decided]:
    """Approve, watch, reject or undo them all, or none if one of them can't be."""
    with store.transaction():
        items = [inbox.find(store, key) for typed in keys for key in typed.replace(",", " ").split() or [typed]]
        items = list({item.id: item for item in items}.values())
        for item in items:
            _require(item, verb)
        # A question's answer is a file, which a later failure could not take back.
        order = sorted(items, key=lambda item: item.kind == "question")
        decided = {item.id: _DECIDERS[item.kind](store, item, _Order(verb, who, why)) for item in order}
    return [decided[item.id] for item in items]


def _require(item: Item, verb: Verb) -> None:
    if verb in item.verbs or item.id.startswith("P"):  # a proposal's own rules let a rejection be taken back
        return
    if not item.waits:
        raise GuardError(f"{item.id} does not wait for a decision. {item.outcome}")
    raise GuardError(f"{item.id} is a {item.kind}, which takes {', '.join(item.verbs)}, but not {verb}.")


def _proposal(store: Store, item: Item, order: _Order) -> Decided:
    if order.verb == "reject":
        proposal = decisions.reject(store, item.id, order.who, order.why)
        stays = "The gate stays as it is." if proposal.kind != "create" else "Its lesson stays as a reminder."
        return Decided(f"{proposal.id} is rejected. {stays}", proposal)
    if order.verb == "undo":
        proposal = decisions.undo(store, item.id, order.who)
        return Decided(proposal.result, proposal)
    proposal = store.proposals.need(item.id)
    if proposal.state not in (*builds.UNFINISHED, "built"):
        proposal = decisions.approve(store, item.id, order.who, shadow=order.verb == "watch")
    return Decided(proposal.result or f"{proposal.id} is being built.", proposal)


def _lesson(store: Store, item: Item, order: _Order) -> Decided:
    """To approve a withdrawal is to let the lesson go, or to keep the one that takes its place."""
    challenger = store.lessons.need(item.id).challenger
    withdraws = (order.verb == "approve") == (item.kind == "withdrawal")
    if withdraws and not (item.kind == "withdrawal" and store.lessons.get(challenger)):
        lesson = vetting.drop(store, item.id, order.who, order.why)
        return Decided(f"{lesson.id} is dropped.", lesson)
    lesson = vetting.keep(store, challenger if withdraws and challenger else item.id, order.who, order.why)
    return holding(lesson)


def holding(lesson: Lesson) -> Decided:
    place = f"in {lesson.project}" if lesson.project else "everywhere"
    return Decided(f"{lesson.id} holds {place}: {lesson.text}", lesson)


def _breach(store: Store, item: Item, order: _Order) -> Decided:
    settle = breaches.uphold if order.verb == "approve" else breaches.mark_wrong
    return Decided(settle(store, item.id, order.who), store.breaches.need(item.id))


def _finding(store: Store, item: Item, order: _Order, answer: str | None = None) -> Decided:
    key, _, number = item.id.partition(".")
    finding = store.reviews.need(key).findings[int(number) - 1]
    if order.verb == "approve" and finding.choices:
        answer = finding.choices[0]
    runs.decide(store, key, finding.number, "rejected" if order.verb == "reject" else "accepted", answer)
    finding = runs.apply(store, key, order.who, only=finding.number).findings[finding.number - 1]
    if finding.kind == "promote":
        promoting.keep_workspace_file(store)
    return Decided(f"{item.id} is {finding.outcome or finding.decision}.", finding)


def _digest(store: Store, item: Item, order: _Order) -> Decided:
    if order.verb == "undo":
        runs.undo(store, item.id, order.who)
        promoting.keep_workspace_file(store)
        return Decided(f"{item.id} is undone.", inbox.find(store, item.id))
    findings = inbox.findings_of(store, store.reviews.need(item.id))
    due = [one for one in findings if one.waits and (order.verb == "reject" or inbox.needs_no_answer(one))]
    lines = [_finding(store, finding, order).text for finding in due]
    return Decided("\n".join(lines), inbox.find(store, item.id))


def _question(store: Store, item: Item, order: _Order) -> Decided:
    stop = inbox.stop_behind(store, item.id)
    if order.verb == "approve":
        return Decided(allow_stop(store, stop, order.who), stop)
    store.remember(inbox.DECLINED + item.id, True)
    store.note("stop", stop.id, "declined", order.who, order.why, {})
    return Decided(f"That call stays stopped, and {item.id} is not asked again.", stop)


_DECIDERS: dict[inbox.Kind, Callable[[Store, Item, _Order], Decided]] = {
    "proposal": _proposal,
    "failed build": _proposal,
    "candidate": _lesson,
    "withdrawal": _lesson,
    "breach": _breach,
    "finding": _finding,
    "digest": _digest,
    "question": _question,
}


async def change(store: Store, models: Models, key: str, words: str, who: str) -> Decided:
    """Take the owner's words about a gate or a proposal, as a candidate's wording, or as a finding's answer."""
    item = inbox.find(store, key) if inbox.is_an_id(key) and not store.gates.get(key) else None
    if item and item.kind in ("finding", "digest", "breach"):
        _require(item, "change")
        with store.transaction():
            return _finding(store, item, _Order("change", who), words)
    if item and item.kind == "candidate" and item.waits:
        return holding(editing.reword(store, item.id, words, who))
    if item:
        key = inbox.stop_behind(store, item.id).gate if item.kind == "question" else item.id
    proposal = await changing.change(store, models, key, words, who)
    return Decided(f"{proposal.id} waits for your decision.", proposal)


def wrong(store: Store, key: str | None, who: str, command: str, session: str | None = None) -> Decided:
    """Mark a breach, or a gate's last stop, as wrong. With no key it is the last of either, in this session if any."""
    if key and key[:1] in "Bb" and inbox.is_an_id(key) and not store.gates.get(key):
        return _breach(store, inbox.find(store, key), _Order("wrong", who))
    stop = _last_stop_by(store, _gate_named(store, key).id) if key else _last_stop_seen(store, session)
    breach = None if key else breaches.last_told(store, session)
    if breach and breach.time > store.now() - DAY:
        is_later = not stop or (breach.session == session, breach.time) > (stop.session == session, stop.time)
        if is_later:
            return _breach(store, inbox.find(store, breach.id), _Order("wrong", who))
    if not stop:
        raise GuardError("No stop or breach of the last day is left to mark. Name a gate or a breach.")
    text = (
        f"This stop is marked as wrong:\n  {one_line(stop.subject, 200)}\n"
        f"The gate stays as it is. `{command} change {stop.gate} WORDS` mends it, and "
        f"`{command} allow {stop.gate}` lets that call through once."
    )
    return Decided(text, mark_stop_wrong(store, stop, who))


def mark_stop_wrong(store: Store, stop: Firing, who: str) -> Firing:
    """The event tells a question that was wrong from one that the owner answered with a yes."""
    marked = stop.but(overridden=True)
    with store.transaction():
        store.firings.put(marked)
        store.note("stop", stop.id, "wrong", who, f"By {stop.gate}.", {})
    return marked


def _last_stop_by(store: Store, gate: str) -> Firing:
    for stop in store.firings.select(f"WHERE gate = ? AND {_IS_A_STOP} ORDER BY rowid DESC LIMIT 1", gate):
        return stop
    raise GuardError(f"{gate} has never fired.")


def _last_stop_seen(store: Store, session: str | None) -> Firing | None:
    clause = f"WHERE time > ? AND NOT shadow AND {_IS_A_STOP} AND gate IN (SELECT id FROM gates)"
    order = "ORDER BY session IS ? DESC, speaker != 'stranger' DESC, time DESC LIMIT 1"
    return next(iter(store.firings.select(f"{clause} {order}", store.now() - DAY, session)), None)


def _gate_named(store: Store, key: str) -> StoredGate:
    if store.gates.get(key) or not inbox.is_an_id(key):
        return store.gates.need(key)
    item = inbox.find(store, key)
    if item.kind == "question":
        return store.gates.need(inbox.stop_behind(store, item.id).gate)
    proposal = store.proposals.get(item.id)
    gates = store.gates.where(id=proposal.gate) if proposal else store.gates.where(lesson_id=item.id)
    if not gates:
        raise GuardError(f"{item.id} has no gate, so it has stopped nothing.")
    return gates[-1]
