"""Tagged blocks in a message. A program or a paste put them there, whatever the tag is called."""

import re
from collections import defaultdict

_TAG = re.compile(r"<(/?)([A-Za-z][\w:.-]{0,60})(?:\s[^<>]{0,1000})?(?<!/)>")
_IN_A_SENTENCE = frozenset("a b i u p em strong span div code pre li ul h1 h2 h3 td tr button label form".split())
_HOLDS_A_PASTE = frozenset("system email mail document doc page article quote output result context log".split())


def without_tagged_blocks(text: str, gap: str) -> str:
    kept, position = [], 0
    for start, end in sorted(_blocks(text)):
        if start >= position:
            kept += [text[position:start], gap]
        position = max(position, end)
    return "".join(kept) + text[position:]


def _blocks(text: str) -> list[tuple[int, int]]:
    opened: dict[str, list[re.Match[str]]] = defaultdict(list)
    closed: dict[str, re.Match[str]] = {}
    blocks = []
    for tag in _TAG.finditer(text):
        name = tag[2].lower()
        if text[tag.start() - 1 : tag.start()] == "`":
            continue
        if not tag[1]:
            opened[name].append(tag)
        # A second closing tag means that the first was part of the block's own text.
        elif opening := opened[name].pop() if opened[name] else closed.get(name):
            closed[name] = opening
            if not _is_mentioned(opening, tag):
                blocks.append((opening.start(), tag.end()))
    return blocks + [(tag.start(), len(text)) for tags in opened.values() for tag in tags if _was_cut_short(tag)]


def _is_mentioned(opening: re.Match[str], closing: re.Match[str]) -> bool:
    inside = opening.string[opening.end() : min(closing.start(), opening.end() + 200)]
    return opening[2].lower() in _IN_A_SENTENCE and "\n" not in inside and len(inside.split()) < 4


def _was_cut_short(tag: re.Match[str]) -> bool:
    """Whether a tag that is never closed opens a block, as opposed to `List<T>` or `cat <file>`."""
    text, name = tag.string, tag[2].lower()
    before = text[max(0, tag.start() - 40) : tag.start()].rstrip(" \t")[-1:]
    after = text[tag.end() : tag.end() + 1]
    if before not in ("", "\n", ":"):
        return False
    return after == "\n" or (after != " " and ("_" in name or "-" in name or name in _HOLDS_A_PASTE))
