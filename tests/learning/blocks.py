"""The block as a store's lessons give it."""

from reflection_guard.learning.lessons.choosing import Choice, ShowableLessons, Shown


def choice(store, project=None, **limits):
    return Choice(ShowableLessons(store.showable()), project, store.now(), store.decay, 1000, **limits)


def block(store, project=None):
    """The top three."""
    return Shown(choice(store, project).top(), []).block
