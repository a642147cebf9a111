"""Brings stored scopes into line with what is now known of their folders."""

from reflection_guard.learning.lessons.editing import LEARNER, rescope
from reflection_guard.records import Lesson
from reflection_guard.store.store import Store

_WHY = "A project is the whole repository."


def rehome(store: Store) -> None:
    """A lesson widens to its repository. A gate keeps its approved folder, which then stands for each worktree's."""
    projects = store.projects
    for scope in store.scopes():
        project, folder = projects.locate(scope)
        if scope == project or projects.has_moved_out(scope):
            continue
        with store.transaction():
            for lesson in store.lessons.where(project=scope):
                store.save(lesson.but(project=project), "rescoped", LEARNER, _WHY)
            for proposal in store.proposals.where(project=scope):
                store.save(proposal.but(project=folder), "rescoped", LEARNER, _WHY)
            for gate in store.gates.where(project=scope):
                store.save(gate.but(project=folder), "rescoped", LEARNER, _WHY)


def move(store: Store, exchange: str, project: str, who: str) -> list[Lesson]:
    """The owner says which project an exchange belongs to that was learnt already."""
    moved = []
    for correction in store.corrections.where(exchange=exchange):
        for lesson in filter(None, map(store.lessons.get, correction.lessons)):
            if lesson.project and lesson.project != project:
                moved.append(rescope(store, lesson.id, project, who, "`learn --project` placed it."))
        store.save(correction.but(project=project), "", who)
    return moved
