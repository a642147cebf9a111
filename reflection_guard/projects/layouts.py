"""Where tools put worktrees, to tell the project of a folder that is gone."""

import re
from typing import NamedTuple

_REST = r"(?P<rest>/.*)?"
# These name the repository's own folder.
_BESIDE = [
    re.compile(rf"(?P<home>.+?)/(?:\.claude/worktrees|\.worktrees|\.conductor|\.trees)/[^/]+{_REST}"),
    re.compile(rf"(?P<home>.+?[^/.])[.-]worktrees/[^/]+{_REST}"),
    re.compile(rf"(?P<home>(?:/[^/]+){{3,}}?)/worktrees/[^/]+{_REST}"),
]
# These give only its name.
_ELSEWHERE = [
    re.compile(rf"(?P<home>.+/\.codex/worktrees)/[^/]+/(?P<name>[^/]+){_REST}"),
    re.compile(
        r"(?P<home>.+/(?:conductor/workspaces|\.cursor/worktrees|\.claude-worktrees|\.superset/worktrees)"
        rf"|(?:/root|/(?:home|Users)/[^/]+)/\.?worktrees)/(?P<name>[^/]+)(?:/[^/]+{_REST})?"
    ),
]


class Guess(NamedTuple):
    project: str
    rest: str
    name: str | None  # the repository's name, if `project` is only the folder that held its worktrees


def guess(folder: str) -> Guess | None:
    for layout in _ELSEWHERE:
        if found := layout.fullmatch(folder):
            return Guess(f"{found['home']}/{found['name']}", found["rest"] or "", found["name"])
    for layout in _BESIDE:
        if found := layout.fullmatch(folder):
            return Guess(found["home"], found["rest"] or "", None)
    return None
