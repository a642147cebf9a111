"""A scope is where a lesson holds. In doubt it stays in its project, since no other's prompts may get it."""

import re

from reflection_guard.learning.lessons.editing import LEARNER, rescope
from reflection_guard.learning.lessons.matching import ABOUT_PROSE, EXCLUSIVE, PROSE, WEAK, plain_words, stance
from reflection_guard.records import Teaching
from reflection_guard.store.store import Store
from reflection_guard.text.sentences import Phrase, is_english

HERE = Phrase(
    "in this project",
    r"\bhere\b(?!'s| is\b)|\b(?:this|our) (?:repo\w*|project|codebase|app)\b|\b(?:AGENTS|CLAUDE)\.md",
    examples=["in this repo use npm", "no tabs here", "add to AGENTS.md: no tabs"],
    counterexamples=["here's the thing", "no emoji"],
)
ALL_PROJECTS = Phrase(
    "in every project",
    r"\b(?:any|every|all|each)(?: of)?(?: my)? (?:projects?|repos?|repositor\w+)\b",
    examples=["use pnpm in all my projects", "that goes for any repo"],
    counterexamples=["never install globally", "all the project's tests", "there are logs everywhere"],
)
_EVERYWHERE = Phrase(
    "everywhere, as the first or last word of a rule",
    r"\Aeverywhere\b|\beverywhere\W*\Z",
    examples=["use pnpm everywhere"],
    counterexamples=["logs are everywhere, so never log"],
)
_NAME = re.compile(r"(?<=[\w,] )[\"'“]?([A-Z][a-z]\w*)|([\w.-]+@[\w.-]+)")
_WHOLE_REPOSITORY = "A project is the whole repository."
_ABOUT_THE_OWNERS_NAME = "callm"  # the stem that the vocabulary gives "call me"


def is_for_everywhere(lesson: str) -> bool:
    """Say whether the lesson's own words make it hold in every project."""
    return bool(ALL_PROJECTS.find(lesson) or _EVERYWHERE.find(lesson)) and not HERE.find(lesson)


def scope_of(teaching: Teaching, words: str, project: str | None) -> str | None:
    """Return the project in which the teaching holds, or None for everywhere. `words` are the owner's."""
    for_all = bool(ALL_PROJECTS.find(words))
    if teaching.reach == "everywhere" and for_all:
        return None
    if teaching.reach == "project" or HERE.find(teaching.text) or HERE.find(words):
        return project
    if for_all or is_for_everywhere(teaching.text):
        return None
    terms = stance(teaching.text).terms
    if _ABOUT_THE_OWNERS_NAME in terms:
        return None
    if teaching.reach == "everywhere":
        return project if is_english(words) and _names_someone(teaching.text) else None
    is_about_prose = ABOUT_PROSE.intersection(plain_words(teaching.text)) and terms <= ABOUT_PROSE | PROSE | WEAK
    return None if is_about_prose else project


def _names_someone(lesson: str) -> bool:
    """A capital letter inside a sentence marks a name, but for a language's or a unit's."""
    known = ABOUT_PROSE.union(*EXCLUSIVE)
    return any(not known.issuperset(plain_words(name or address)) for name, address in _NAME.findall(lesson))


def rehome(store: Store) -> None:
    """Bring the stored scopes into line with what is now known of their folders.

    A lesson widens to its repository. A gate keeps its approved folder, which then stands for each worktree's.
    """
    projects = store.projects
    for scope in store.scopes():
        project, folder = projects.locate(scope)
        if scope == project or projects.has_moved_out(scope):
            continue
        with store.transaction():
            for lesson in store.lessons.where(project=scope):
                store.save(lesson.but(project=project), "rescoped", LEARNER, _WHOLE_REPOSITORY)
            for proposal in store.proposals.where(project=scope):
                store.save(proposal.but(project=folder), "rescoped", LEARNER, _WHOLE_REPOSITORY)
            for gate in store.gates.where(project=scope):
                store.save(gate.but(project=folder), "rescoped", LEARNER, _WHOLE_REPOSITORY)


def move(store: Store, exchange: str, project: str) -> None:
    """Move an exchange that was learnt already, and its lessons, to the project that the owner names."""
    for correction in store.corrections.where(exchange=exchange):
        for lesson in filter(None, map(store.lessons.get, correction.lessons)):
            if lesson.project and lesson.project != project:
                rescope(store, lesson.id, project, LEARNER, "`learn --project` placed it.")
        store.save(correction.but(project=project), "", LEARNER)
