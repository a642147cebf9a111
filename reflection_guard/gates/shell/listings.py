"""Finds the files that a command would list, as globs, where the line itself shows them."""

import posixpath
from itertools import takewhile

from reflection_guard.gates.shell.parser import Simple

_MAX_LISTED = 50
_FILTERS = ("grep", "egrep", "sort", "uniq", "head", "tail")
_NOT = ("!", "-not")


def found_by(words: list[str]) -> list[str]:
    """`find src -name '*.py'` gives src/*.py."""
    words = words[1:] if words[:1] in (["-L"], ["-H"], ["-P"]) else words
    roots = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), words))[:_MAX_LISTED] or ["."]
    tests = list(takewhile(lambda word: not word.startswith(("-exec", "-ok")), words))
    # What comes before "-prune -o" is what the search leaves out.
    while "-prune" in tests and "-o" in tests[tests.index("-prune") :]:
        tests = tests[tests.index("-o", tests.index("-prune")) + 1 :]
    names = []
    places = []
    depth = 0  # the depth is that within a negated group
    for before, test, value in zip(["", *tests], tests, tests[1:], strict=False):
        if depth or before in _NOT:
            depth += {"(": 1, ")": -1}.get(test, 0)
        elif test in ("-name", "-iname"):
            names.append(value)
        elif test in ("-path", "-ipath", "-wholename"):
            places.append(value)
    found = [posixpath.join(root, name) for root in roots for name in names[:_MAX_LISTED] or ["*"]]
    return [path[:500] for path in (found + places)[:_MAX_LISTED]]


def listed_by(simple: Simple | None) -> list[str]:
    while simple and simple.piped_from and simple.words[:1] and simple.words[0] in _FILTERS:
        simple = simple.piped_from
    if not (simple and simple.words):
        return []
    name, *words = simple.words
    if name == "find":
        return found_by(words)
    options = [word for word in words if word.startswith("-")]
    operands = [word[:500] for word in words if not word.startswith("-")][:_MAX_LISTED]
    if name in ("ls", "echo"):
        return operands
    lists_files = any(word == "--files-with-matches" or (word[1:].isalpha() and "l" in word) for word in options)
    if (name in ("grep", "egrep", "rg") and lists_files) or (name == "git" and operands[:1] == ["ls-files"]):
        return operands[1:]
    return []
