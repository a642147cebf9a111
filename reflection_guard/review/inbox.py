"""The inbox is all that waits for the owner. The terminal, the chat and Discord each show these same items."""

import hashlib
import re
from collections.abc import Sequence
from typing import Literal

from reflection_guard.errors import GuardError
from reflection_guard.guarding.allowing import is_a_jobs_question, open_stops
from reflection_guard.learning.lessons import editing, vetting
from reflection_guard.learning.lessons.vetting import quoted, waits_quietly
from reflection_guard.proposals.summary import summary
from reflection_guard.records import Breach, Finding, Firing, Lesson, Proposal, Record, Review
from reflection_guard.review.audit import changed_since_the_audit
from reflection_guard.store.store import Store
from reflection_guard.text.clean import one_line
from reflection_guard.text.dates import DAY, minute

Kind = Literal["question", "failed build", "proposal", "withdrawal", "breach", "finding", "candidate", "digest"]
Verb = Literal["approve", "watch", "reject", "undo", "change", "wrong"]

DECLINED = "declined "  # before a question's id, it is the key of the owner's no
_ID = re.compile(r"(?i)#?(P?\d{1,9}|[LB]\d{1,9}|R\d{1,9}(?:\.\d{1,4})?|Q[0-9a-f]{5})")
_MOST_BREACHES = 10
_BREACHES_WAIT = 14 * DAY
_PROPOSALS_IN_FULL = 5
_LATEST_REVIEW = "SELECT id FROM reviews ORDER BY rowid DESC LIMIT 1"
_OUTCOMES = {"wrong": "It is marked as wrong.", "mended": "It was mended."}


class Item(Record):
    """An item is one thing to decide. Once it is decided, it has an outcome."""

    id: str
    kind: Kind
    title: str
    details: list[str] = []  # an indented line is a call or a quote, to be shown exactly
    project: str | None = None
    verbs: dict[Verb, str] = {}  # what each would do
    outcome: str = ""
    quiet: bool = False  # it is listed, but not worth a notice or a card

    @property
    def waits(self) -> bool:
        return not self.outcome


def waiting(store: Store) -> list[Item]:
    """Return what waits, the most pressing first. Of candidates and breaches, the next come as these are decided."""
    since = store.now() - _BREACHES_WAIT
    breaches = [one for one in store.breaches.latest(_MOST_BREACHES, outcome="doubtful") if one.time > since]
    withdrawals = vetting.challenged(store)
    shown = {key for lesson in withdrawals for key in (lesson.id, lesson.challenger)}
    candidates = [one for one in vetting.to_vet(store, len(shown) + vetting.OFFERED) if one.id not in shown]
    items = [
        *(_of_a_question(store, stop, is_open=True) for stop in waiting_questions(store)),
        *(_of_a_proposal(store, one) for state in ("failed", "pending") for one in store.proposals.where(state=state)),
        *(_of_a_lesson(store, lesson) for lesson in withdrawals),
        *map(_of_a_breach, reversed(breaches)),
        *(item for review in store.reviews.latest(1) for item in findings_of(store, review)),
        *(_of_a_lesson(store, lesson) for lesson in candidates[: vetting.OFFERED]),
    ]
    return sorted((item for item in items if item.waits), key=lambda item: item.quiet)


def is_an_id(typed: str) -> bool:
    return bool(_ID.fullmatch(typed))


def find(store: Store, typed: str) -> Item:
    """Return the item with this id, whether or not it still waits. A bare number is a proposal's."""
    if not is_an_id(typed.strip()):
        raise GuardError(f"{typed!r} is no id. An id looks like P1, L3, B2 or R1.2, and the inbox shows them.")
    key = typed.strip().lstrip("#").upper()
    if key.startswith("L"):
        return _of_a_lesson(store, store.lessons.need(key))
    if key.startswith("B"):
        return _of_a_breach(store.breaches.need(key))
    if key.startswith("Q"):
        stop = stop_behind(store, key)
        return _of_a_question(store, stop, is_open=stop in waiting_questions(store))
    if key.startswith("R"):
        name, _, number = key.partition(".")
        review = store.reviews.need(name)
        if not number:
            return _of_a_review(store, review)
        if not 1 <= int(number) <= len(review.findings):
            raise GuardError(f"{review.id} has no finding {number}.")
        return _of_a_finding(store, review, review.findings[int(number) - 1])
    return _of_a_proposal(store, store.proposals.need(key))


def _of_a_proposal(store: Store, proposal: Proposal) -> Item:
    verbs: dict[Verb, str] = {}
    if proposal.state in editing.UNDECIDED and proposal.kind in ("retire", "exempt"):
        verbs = {"approve": "carries it out", "reject": "leaves the gate as it is"}
    elif proposal.state in editing.UNDECIDED:
        verbs = {
            "approve": "builds it" if proposal.state == "pending" else "tries the build again",
            "watch": "builds a gate that only records",
            "change": "says what should be different",
            "reject": "leaves the gate as it is" if proposal.previous else "keeps only its lesson",
        }
    elif proposal.state == "built":
        verbs = {"undo": "takes the approval back"}
        if proposal.kind != "retire":
            verbs |= {"change": "says how the gate should change", "wrong": "marks its last stop as wrong"}
    return Item(
        id=proposal.id,
        kind="failed build" if proposal.state == "failed" else "proposal",
        title=proposal.lesson,
        details=summary(proposal.but(lesson="")).splitlines()[1:],
        project=proposal.project,
        verbs=verbs,
        outcome="" if proposal.state in editing.UNDECIDED else f"It is {proposal.state}.",
        quiet=waits_quietly(store, proposal),
    )


def _of_a_lesson(store: Store, lesson: Lesson) -> Item:
    item = Item(id=lesson.id, kind="candidate", title=lesson.text, project=lesson.project)
    if lesson.state == "active" and lesson.challenged:
        challenger = store.lessons.get(lesson.challenger)
        return item.but(
            kind="withdrawal",
            details=["It is your own lesson, and still holds. But you have since said:", _quote(lesson.challenged)],
            verbs={
                "approve": f"puts {quoted(challenger.text)} in its place" if challenger else "withdraws it",
                "reject": "keeps it",
            },
        )
    if lesson.state == "candidate" or _is_unvetted(store, lesson):
        words = [one.user for one in store.evidence(lesson.id, 1) if one.user.strip(" .") != lesson.text]
        said = ["You said:", _quote(words[0])] if words else []
        verbs = {"approve": "makes it a lesson", "change": "makes it a lesson in your words", "reject": "drops it"}
        return item.but(details=said, verbs=verbs)
    return item.but(outcome="It holds." if lesson.state == "active" else f"It is {lesson.state}.")


def _is_unvetted(store: Store, lesson: Lesson) -> bool:
    return any(not one.vetted for one in store.showable([lesson.id]))


def _of_a_breach(breach: Breach) -> Item:
    item = Item(
        id=breach.id,
        kind="breach",
        title=breach.lesson,
        details=[f"The critic had doubts about this, in {breach.place}:", _quote(breach.quote), one_line(breach.why)],
        project=breach.project,
    )
    if breach.outcome == "doubtful":
        return item.but(verbs={"approve": "counts it as a breach", "reject": "marks it as wrong"})
    return item.but(outcome=_OUTCOMES.get(breach.outcome, "It counts as a breach."))


def findings_of(store: Store, review: Review) -> list[Item]:
    return [_of_a_finding(store, review, finding) for finding in review.findings]


def _of_a_finding(store: Store, review: Review, finding: Finding) -> Item:
    item = Item(
        id=f"{review.id}.{finding.number}",
        kind="finding",
        title=finding.summary,
        details=[*map(_quote, finding.evidence), f"If approved: {finding.impact}"],
    )
    if finding.decision != "open":
        return item.but(outcome=f"It is {finding.outcome or finding.decision}.")
    if review.state not in ("open", "applied") or review.id != store.db.value(_LATEST_REVIEW):
        return item.but(outcome="Its review is over.")
    if changed_since_the_audit(store, finding):
        return item.but(outcome="What it is about has changed.")
    if not finding.question:
        return item.but(verbs={"approve": "does that", "reject": "never raises it again"})
    verbs = {"approve": f"answers {finding.choices[0]}"} if finding.choices else {}
    verbs |= {"change": "gives your answer", "reject": "never raises it again"}
    return item.but(details=[*item.details, f"{finding.question} {' / '.join(finding.choices)}".strip()], verbs=verbs)


def needs_no_answer(finding: Item) -> bool:
    return finding.waits and "change" not in finding.verbs


def _of_a_review(store: Store, review: Review) -> Item:
    """The digest stands for all the findings of a review at once."""
    findings = findings_of(store, review)
    verbs: dict[Verb, str] = {}
    if any(map(needs_no_answer, findings)):
        verbs["approve"] = "carries out each finding that asks no question"
    if any(finding.waits for finding in findings):
        verbs["reject"] = "rejects all that still wait"
    outcome = "" if verbs else "Nothing in it waits."
    if review.state == "applied" and review.snapshot:
        verbs["undo"] = "takes back what it changed"
    lines = [f"{finding.id}: {finding.title} {finding.outcome}".strip() for finding in findings]
    return Item(id=review.id, kind="digest", title="This week's tidy-up", details=lines, verbs=verbs, outcome=outcome)


def question_id(stop: Firing) -> str:
    """A job that makes the same call at each run asks one question."""
    return "Q" + hashlib.sha256(f"{stop.gate} {stop.call}".encode()).hexdigest()[:5].upper()


def stop_behind(store: Store, key: str) -> Firing:
    for stop in reversed(store.firings.latest(200, unasked=True, speaker="agent", shadow=False)):
        if question_id(stop) == key:
            return stop
    raise GuardError(f"No job has asked a question {key}.")


def waiting_questions(store: Store) -> list[Firing]:
    if not store.firings.count(unasked=True, speaker="agent"):
        return []
    stops = [stop for stop in open_stops(store) if is_a_jobs_question(stop)]
    return [stop for stop in stops if not store.recall(DECLINED + question_id(stop))]


def _of_a_question(store: Store, stop: Firing, *, is_open: bool) -> Item:
    item = Item(
        id=question_id(stop),
        kind="question",
        title=f"A job of yours was stopped by {stop.gate}, since it could not ask you.",
        details=[f"At {minute(stop.time)} it tried:", _quote(stop.subject, 600)],
        project=stop.project,
    )
    if store.recall(DECLINED + item.id):
        return item.but(outcome="It stays stopped.")
    if not is_open:
        return item.but(outcome="It was allowed, or has lapsed.")
    return item.but(verbs={"approve": "lets that call through next time", "reject": "keeps it stopped"})


def _quote(text: str, limit: int = 300) -> str:
    return f"  {one_line(text, limit)}"


def in_full(item: Item, command: str) -> str:
    """Put the item into plain text. `command` is what the owner types before a verb."""
    scope = f", in {item.project}" if item.project and not item.id.startswith("P") else ""
    offers = [
        f"`{command} {verb} {item.id}{' WORDS' if verb == 'change' else ''}` {does}"
        for verb, does in item.verbs.items()
        if verb != "watch"
    ]
    lines = [f"{item.id} ({item.kind}{scope}): {item.title}", *item.details, item.outcome]
    return "\n".join(filter(None, [*lines, "; ".join(offers) + "." if offers else ""]))


def listed(items: Sequence[Item], command: str, show: str) -> str:
    """Put the items into plain text. `show` is the command for the proposals that there is no room for."""
    brief = [item for item in items if item.kind == "proposal"][_PROPOSALS_IN_FULL:]
    parts = [in_full(item, command) for item in items if item not in brief]
    if brief:
        lines = (f"{item.id}: {item.title}" for item in brief)
        parts.append("\n".join([f"More proposals, which `{show}` gives in full:", *lines]))
    return "\n\n".join(parts) or "Nothing waits for you."
