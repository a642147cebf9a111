"""With no model: whether a grumble that states no rule is about a lesson that the last turn broke."""

import re
from collections.abc import Iterable

from reflection_guard.english.compiler import ONCE, Draft, Evidence, compile_lesson
from reflection_guard.learning.lessons.matching import relation, stance
from reflection_guard.learning.lessons.vocabulary import WEAK
from reflection_guard.records import Category, Exchange, Lesson, Teaching, Verdict
from reflection_guard.text.own_words import own_words

_TERSE, _SHORT = 4, 40  # words


def with_repeats(verdict: Verdict, exchange: Exchange, lessons: Iterable[Lesson]) -> Verdict:
    words = own_words(exchange.user)
    length = len(re.findall(r"\S+", words))
    corrects = verdict.label == "CORRECTION"
    if verdict.lessons or verdict.withdraws or length > (_SHORT if corrects else _TERSE) or ONCE.find(words):
        return verdict
    named, evidence = stance(words).terms - WEAK, Evidence(exchange.assistant, exchange.tools)
    for lesson in lessons:
        held = stance(lesson.text)
        # A terse "pnpm!" is a correction only if it names what the lesson asks for.
        if named & (held.terms if corrects else held.wanted) and relation(words, lesson.text) != "opposite":
            draft = compile_lesson(lesson.text, evidence)
            if isinstance(draft, Draft) and draft.offended:
                return verdict.but(
                    label="CORRECTION",
                    category=Category.RULE_REPEATED,
                    reasoning=f"It names what {lesson.id} is about, and the last turn broke that.",
                    teachings=[Teaching(text=lesson.text, repeats=lesson.id)],
                )
    return verdict
