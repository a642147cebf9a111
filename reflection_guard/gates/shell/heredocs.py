"""Lifts here-documents out of a shell line before the grammar sees it.

The grammar rejects two on one line, misses backticks inside them, and takes quadratic time over
a long line of one. Each becomes a redirection from a placeholder; continued lines are joined.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from reflection_guard.errors import TooLarge

MAX_DOCUMENTS = 1_000
PLACEHOLDER = "here-document-%-"

_BARE = re.compile(
    r"""\\.|\$'(?:[^'\\]|\\.)*+'|'[^']*+'|(?<![^\s;&|(])\#[^\n]*|<<<|\$?\(\([^()\n]*+\)\)"""
    r"""|<<(?P<strip>-?)[ \t]*(?P<end>(?:'[^'\n]*'|"[^"\n]*"|\\.|[^\s;&|<>()'"\\`])+)|["()\n]""",
    re.DOTALL,
)
_IN_QUOTES = re.compile(r'\\.|\$\(|"', re.DOTALL)
_EXPANSION = re.compile(r"\\.|`(?:[^`\\]|\\.)*+`|\$\((?!\()", re.DOTALL)
_IN_EXPANSION = re.compile(r"""\\.|'[^'\n]*+'|"[^"\n]*+"|[()]""", re.DOTALL)


@dataclass(slots=True)
class HereDocument:
    expands: bool
    body: str = ""


def lift(line: str) -> tuple[str, dict[str, HereDocument]]:
    if "<<" not in line and "\\\n" not in line:
        return line, {}
    kept: list[str] = []
    documents: dict[str, HereDocument] = {}
    waiting: list[tuple[HereDocument, str]] = []
    open_marks = ["("]
    position = 0
    while token := (_IN_QUOTES if open_marks[-1] == '"' else _BARE).search(line, position):
        kept.append(line[position : token.start()])
        position = token.end()
        text = token[0]
        if text == "\\\n":
            continue
        if token.lastgroup == "end":
            name = f"{PLACEHOLDER}{len(documents)}"
            end = re.sub(r"""['"\\]""", "", token["end"])
            if len(documents) >= MAX_DOCUMENTS:
                raise TooLarge(f"the shell line has over {MAX_DOCUMENTS:,} here-documents")
            documents[name] = HereDocument(expands=end == token["end"])
            waiting.append((documents[name], (r"\t*" if token["strip"] else "") + re.escape(end)))
            text = f"<{name} "
        elif text == "\n":
            for document, end in waiting:
                last = re.compile(rf"^{end}(?:\r?\n|\Z|(?=\)))", re.MULTILINE).search(line, position)
                document.body = line[position : last.start() if last else None]
                position = last.end() if last else len(line)
            waiting.clear()
        elif text == ")" or (text == '"' == open_marks[-1]):
            if len(open_marks) > 1:
                open_marks.pop()
        elif text in ('"', "(", "$("):
            open_marks.append(text)
        kept.append(text)
    return "".join(kept) + line[position:], documents


def substitutions(body: str) -> Iterator[str]:
    """Return the commands that the shell runs while it expands a here-document."""
    position = 0
    while found := _EXPANSION.search(body, position):
        position = found.end()
        if found[0].startswith("`"):
            yield found[0][1:-1]
        elif found[0] == "$(":
            depth = 1
            for mark in _IN_EXPANSION.finditer(body, position):
                depth += {"(": 1, ")": -1}.get(mark[0], 0)
                if depth == 0:
                    yield body[position : mark.start()]
                    position = mark.end()
                    break
            else:
                return
