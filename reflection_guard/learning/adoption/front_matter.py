"""What a rule file's front matter says about when its rules hold. Cursor's is often not valid YAML."""

import re
from typing import NamedTuple

_FRONT = re.compile(r"\A\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^([\w-]+)[ \t]*:(.*(?:\n(?:[ \t-].*|(?=\n)))*)", re.MULTILINE)
_GLOB = re.compile(r"(?:\{[^{}]*\}|[^\s,\"'\[\]{}])+")
_ALL = {"*", "**", "**/*"}


class Reach(NamedTuple):
    globs: tuple[str, ...] = ()  # the rules hold only for these files
    on_request: bool = False  # they hold only when someone calls for them


def split(text: str) -> tuple[Reach, str]:
    """The body keeps its line numbers."""
    found = _FRONT.match(text)
    fields = {key.lower(): re.sub(r"\s#.*", "", value) for key, value in _FIELD.findall(found[1])} if found else {}
    if not found or not fields:
        return Reach(), text
    body = "\n" * found[0].count("\n") + text[found.end() :]
    always = fields.get("alwaysapply", "").strip(" \n\"'").lower()
    listed = " ".join(fields.get(key, "") for key in ("globs", "paths", "applyto"))
    globs = tuple(glob for glob in _GLOB.findall(listed) if glob not in ("-", "null", "~"))
    if always == "true" or _ALL.intersection(globs):
        return Reach(), body
    return Reach(globs, on_request=not globs and always == "false"), body
