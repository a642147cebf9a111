"""Works out what `forget` takes with it."""

import re
from collections import Counter

from reflection_guard.errors import GuardError
from reflection_guard.records import Correction, Lesson
from reflection_guard.store.erasure import Needles, erase_from_disk, erase_record, erase_traces
from reflection_guard.store.store import KINDS, Changeable, Store
from reflection_guard.text.own_words import own_words

_SHORTEST = 4
_DISTINCTIVE = 12  # a whole message such as "no" is in too many other places to hunt down


def to_erase(store: Store, what: str) -> tuple[list[Changeable], Needles]:
    """By a lesson's, correction's or proposal's id, or else by a piece of text."""
    texts, corrections, lessons = list[str](), list[Correction](), list[Lesson]()
    others: list[Changeable] = []
    if re.fullmatch(r"(?i)[LCP]\d+", what):
        record = store.table({"L": "lesson", "C": "correction", "P": "proposal"}[what[0].upper()]).need(what)
        corrections, lessons = ([record] * isinstance(record, Correction), [record] * isinstance(record, Lesson))
        others = [] if corrections or lessons else [record]
    elif len(what.strip()) < _SHORTEST:
        raise GuardError(f"Give an id such as L3 or C12, or at least {_SHORTEST} characters of the text.")
    else:
        texts, needles = [what], Needles([what])
        corrections = [c for c in store.corrections.select() if needles.found(c.user)]
        lessons = [lesson for lesson in store.lessons.select() if needles.found(lesson.text)]
        others = [gate for gate in store.gates.select() if needles.found([gate.id, gate.source])]
    # A lesson goes with its last correction, since it is made of that correction's words.
    gone = {correction.id for correction in corrections}
    for key in {key for correction in corrections for key in correction.lessons}:
        if (lesson := store.lessons.get(key)) and all(c.id in gone for c in store.evidence(key)):
            lessons.append(lesson)
    for lesson in lessons:  # it grows as it is walked
        lessons += [old for old in store.lessons.where(replaced_by=lesson.id, state="merged") if old not in lessons]
        corrections += store.evidence(lesson.id) + [c for c in store.dismissed() if lesson.id in c.lessons]
        others += [*store.proposals.where(lesson_id=lesson.id), *store.gates.where(lesson_id=lesson.id)]
    said = [text for c in corrections for text in (c.user, own_words(c.user)[:900])]
    said += [text for lesson in lessons for text in (lesson.text, *lesson.aliases)]
    records = {(type(record), record.id): record for record in (*corrections, *lessons, *others)}
    return list(records.values()), Needles(texts + [text for text in said if len(text) >= _DISTINCTIVE])


def forget(store: Store, what: str, who: str) -> Counter[str]:
    """How many of each kind of thing were erased."""
    with store.transaction():
        records, needles = to_erase(store, what)
        keys = {record.id for record in records}
        for record in records:
            erase_record(store, record, who)
            for key in record.lessons if isinstance(record, Correction) and not record.dismissed else ():
                if key not in keys and (lesson := store.lessons.get(key)):
                    store.save(
                        lesson.but(count=max(1, lesson.count - 1)), "discounted", who, f"{record.id} was forgotten."
                    )
        for review in store.reviews.all():
            if any(keys & {*finding.lessons, finding.gate} for finding in review.findings):
                store.reviews.delete(id=review.id)
        erased = Counter(KINDS[type(record)] for record in records)
        erased["other trace"] = erase_traces(store, needles, who)
    erase_from_disk(store, needles, [record.id for record in records if KINDS[type(record)] == "gate"])
    return +erased
