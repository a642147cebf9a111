"""The audit finds what needs tidying. It changes no lesson and no gate."""

import hashlib
from collections.abc import Iterator

from reflection_guard.gates.acts import REPLY
from reflection_guard.gates.examples import describe, engine_with_only, kind_of, likeliest, stops
from reflection_guard.gates.format import load_gate
from reflection_guard.learning.lessons import matching
from reflection_guard.learning.lessons.index import LessonIndex
from reflection_guard.learning.lessons.matching import relation, stance
from reflection_guard.records import Correction, Example, Finding, Firing, Lesson, StoredGate, in_scope
from reflection_guard.store.store import Store
from reflection_guard.text.clean import clip, counted, one_line
from reflection_guard.text.dates import DAY, minute

MONTH = 30 * DAY
WATCH = 7 * DAY
STALE = 60 * DAY
OFTEN = 3


def fingerprint(record: Lesson | StoredGate | None) -> str:
    """Make a digest of what a finding rests on. A lesson that has only been counted again is unchanged."""
    rests_on = record.model_dump_json(include={"text", "state", "project", "source", "mode"}) if record else ""
    return hashlib.sha256(rests_on.encode()).hexdigest()[:12]


def changed_since_the_audit(store: Store, finding: Finding) -> list[str]:
    records = {key: store.gates.get(key) if key == finding.gate else store.lessons.get(key) for key in finding.seen}
    return [key for key, record in records.items() if fingerprint(record) != finding.seen[key]]


def audit(store: Store) -> list[Finding]:
    lessons = {lesson.id: lesson for lesson in store.lessons.where(state="active")}
    gates = [gate for gate in store.gates.all() if gate.mode != "off"]
    findings = list(_pairs(store, lessons))
    taken = {key for finding in findings for key in finding.lessons} | {g.lesson_id for g in gates if not g.reminds}
    findings += [f for lesson in lessons.values() if lesson.id not in taken for f in _of_lesson(store, lesson)]
    busy = {p.gate for state in ("pending", "approved", "building") for p in store.proposals.where(state=state)}
    findings += [f for gate in gates if gate.id not in busy for f in _of_gate(store, gate)]
    for finding in findings:
        finding.seen = {key: fingerprint(lessons.get(key)) for key in finding.lessons}
        finding.seen |= {finding.gate: fingerprint(store.gates.get(finding.gate))} if finding.gate else {}
    earlier = [finding for review in store.reviews.all() if review.state != "cancelled" for finding in review.findings]
    refused = [(finding.kind, finding.seen) for finding in earlier if finding.decision == "rejected"]
    kept = [finding for finding in findings if (finding.kind, finding.seen) not in refused]
    return [finding.but(number=number) for number, finding in enumerate(kept, 1)]


def _line(lesson: Lesson) -> str:
    return f"{lesson.id} ({lesson.count}x, last {minute(lesson.last_seen)}): {lesson.text}"


def _quotes(corrections: list[Correction]) -> list[str]:
    return [f'{c.id} {minute(c.time)}: "{one_line(c.user, 120)}"' for c in corrections[:5]]


def _pairs(store: Store, lessons: dict[str, Lesson]) -> Iterator[Finding]:
    index = LessonIndex(store)
    met: set[frozenset[str]] = set()
    merged: set[str] = set()
    index.sync()
    for lesson in sorted(lessons.values(), key=lambda lesson: -lesson.count):
        for wording in index.near(lesson.text):
            other = lessons.get(wording.lesson)
            pair = frozenset((lesson.id, wording.lesson))
            if not other or other is lesson or pair in met or pair & merged:
                continue
            met.add(pair)
            found = relation(lesson.text, other.text)
            evidence = [_line(lesson), _line(other)]
            if other.id in lesson.exception_to or lesson.id in other.exception_to:
                continue
            overlap = in_scope(lesson.project, other.project) or in_scope(other.project, lesson.project)
            if found == "opposite" and overlap:
                yield _contradiction(lesson, other)
            elif found == "same" or (found is None and _one_says_more(lesson.text, other.text)):
                merged |= {other.id} if found else set()
                yield Finding(
                    kind="duplicate",
                    summary=f"{lesson.id} and {other.id} {'say' if found else 'may say'} the same.",
                    evidence=evidence,
                    impact=f"{other.id} is merged into {lesson.id}, which then counts {lesson.count + other.count}.",
                    lessons=[lesson.id, other.id],
                    question=None if found else "Are they one lesson?",
                    choices=[] if found else ["yes", "no"],
                )


def _one_says_more(first: str, second: str) -> bool:
    a = stance(first)
    b = stance(second)
    within = (a.wanted <= b.wanted and a.banned <= b.banned) or (b.wanted <= a.wanted and b.banned <= a.banned)
    return within and a.before == b.before and bool((a.terms & b.terms) - matching.WEAK) and len(a.terms ^ b.terms) <= 2


def _contradiction(one: Lesson, other: Lesson) -> Finding:
    older, newer = sorted((one, other), key=lambda lesson: lesson.last_seen)
    unclear = newer.last_seen - older.last_seen < DAY or older.pinned
    loser = "The other one" if unclear else f"{older.id}, the older word,"
    return Finding(
        kind="contradiction",
        summary=f"{newer.id} and {older.id} can't both be followed.",
        evidence=[_line(newer), _line(older)],
        impact=f"{loser} is no longer shown, and any gate of it gets a proposal to retire.",
        lessons=[newer.id, older.id],
        question="Which one holds?" if unclear else None,
        choices=[newer.id, older.id, "both"] if unclear else [],
    )


def _of_lesson(store: Store, lesson: Lesson) -> Iterator[Finding]:
    if lesson.count < OFTEN:
        return
    lately = [c for c in store.evidence(lesson.id, 20) if c.time > max(store.now() - MONTH, lesson.first_seen)]
    if len(lately) >= OFTEN and not lesson.pinned:
        yield Finding(
            kind="recurring",
            summary=f"{lesson.id} came back {len(lately)} times in 30 days, despite the reminder.",
            evidence=[_line(lesson), *_quotes(lately)],
            impact="It is pinned, so that it never decays, and triaged again for a gate.",
            lessons=[lesson.id],
        )
    elif lesson.last_seen - lesson.first_seen >= MONTH and not (lesson.promoted or lesson.project):
        yield Finding(
            kind="promote",
            summary=f"{lesson.id} has held for {int((lesson.last_seen - lesson.first_seen) / DAY)} days.",
            evidence=[_line(lesson)],
            impact="It is written into a marked section of the workspace's AGENTS.md, which all its sessions read.",
            lessons=[lesson.id],
        )


def last_change(store: Store, gate: StoredGate) -> float:
    """Tell when the gate got the rule that it has now. It is judged only by what came after."""
    changes = store.events.where(kind="gate", subject=gate.id)
    return max([gate.time, *(event.time for event in changes if "source" in (event.data or {}))])


def _of_gate(store: Store, gate: StoredGate) -> Iterator[Finding]:
    since = last_change(store, gate)
    firings = [firing for firing in store.firings.where(gate=gate.id) if firing.time >= since]
    overridden = [firing for firing in firings if firing.overridden]
    corrections = store.evidence(gate.lesson_id, 20) if gate.lesson_id else []
    leaks = [one for one in corrections if one.time > since and in_scope(gate.project, one.project)]
    quiet_for = store.now() - max([since, *(firing.time for firing in firings)])
    fired = [f"{minute(firing.time)}: {firing.subject}" for firing in (overridden or firings)[-5:]]
    if leaks and gate.mode == "enforce" and not gate.reminds:
        examples = _escaped(gate, leaks)
        yield Finding(
            kind="widen",
            summary=f"The mistake behind {gate.id} still got through {counted(len(leaks), 'time')}.",
            evidence=[*_quotes(leaks), *(f"not stopped: {describe(example)}" for example in examples)],
            impact="A proposal to widen the gate is raised. The gate changes only if you approve that.",
            gate=gate.id,
            examples=examples,
            question=None if examples else "Which command, path or reply should it have stopped?",
        )
    elif len(overridden) >= OFTEN and len(overridden) * 2 >= len(firings):
        yield Finding(
            kind="narrow",
            summary=f"You overrode {gate.id} {len(overridden)} times out of {len(firings)}.",
            evidence=fired,
            impact="A proposal to allow those calls is raised. The gate changes only if you approve that.",
            gate=gate.id,
            examples=list(dict.fromkeys(map(_call_of, overridden)))[:5],
        )
    elif gate.mode == "shadow" and firings and not overridden and store.now() - since >= WATCH:
        summary = f"{gate.id} has watched for a week or more, and would have fired {counted(len(firings), 'time')}."
        yield Finding(
            kind="enforce", summary=summary, evidence=fired, impact="It starts to stop such calls.", gate=gate.id
        )
    elif quiet_for >= STALE:
        yield Finding(
            kind="stale",
            summary=f"{gate.id} has not fired for {int(quiet_for / DAY)} days.",
            evidence=fired or [f"It has never fired since {minute(since)}."],
            impact="It is switched off. If the mistake returns, so does its reminder.",
            gate=gate.id,
        )


def _call_of(firing: Firing) -> str:
    """Of a file that was written or read, the path alone makes the example."""
    is_a_file = firing.tool in ("write", "read")
    return firing.subject.removeprefix(f"{firing.tool} ").partition(": ")[0] if is_a_file else firing.subject


def _escaped(stored: StoredGate, leaks: list[Correction]) -> list[Example]:
    """List the call or reply that got past the gate before each correction."""
    gate = load_gate(stored.source)
    on = kind_of(gate)
    engine = engine_with_only(gate)
    found: list[Example] = []
    for leak in leaks:
        example = clip(leak.assistant, 600) if on == REPLY else likeliest(engine, leak.tools, leak.user)
        if example and example not in [*found, *gate.examples.allow] and not stops(engine, example, on):
            found.append(example)
    return found[:5]
