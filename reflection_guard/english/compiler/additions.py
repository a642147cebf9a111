"""Code or marks that a lesson says not to add to files."""

import posixpath
import re
from dataclasses import replace

from reflection_guard.english.compiler import files, replies
from reflection_guard.english.compiler.draft import Evidence, Target, first_case
from reflection_guard.english.words import WORDS, after, key, trimmed
from reflection_guard.gates.paths import escape
from reflection_guard.records import Case
from reflection_guard.text.phrases import Phrase

_WHERE = Phrase(
    "a thing, and the files that it is banned in",
    r"(?P<thing>.+?) (?:in|to|into|inside|under) (?P<where>[^`\"]+|`[^`]+`)",
    examples=["add `TODO` to Python files"],
    counterexamples=["use `for x in y`"],
    whole=True,
)
_ANY = Phrase(
    "TypeScript's any, with no quotation marks",
    r"(?:the )?[\"'`]?(?:as )?any[\"'`]?(?: types?)?",
    examples=["any", "the any type"],
    counterexamples=["any emoji"],
    whole=True,
)
# Quoted, or spelt as no English word is.
_CODE = re.compile(r"`([^`]+)`|\"([^\"]+)\"|([@!.]\w[\w.-]*(?:\(\))?|\w+(?:[._]\w+)+(?:\(\))?|\w+\(\)|TODO|FIXME)s?")


def named(phrase: str, evidence: Evidence, things: dict[tuple[str, ...], Target]) -> Target | None:
    placed = _WHERE.find(phrase)
    globs = files.any_of(placed["where"], evidence) if placed else []
    thing = placed["thing"] if placed and globs else phrase
    thing = after([*WORDS["include"], "call"], thing) or thing
    known = things.get(key("`any`" if _ANY.find(thing) else thing))
    if known and known.on == "write":
        if not globs:
            return known
        return _target(known.what.split("`")[1], known.when[0]["adds"], first_case(known).args["text"], globs)
    if globs and len(marks := replies.marks_in(thing)) == 1:
        return replace(
            _target("", marks[0].pattern, marks[0].sample, globs), what=f"adding {marks[0].what} to {', '.join(globs)}"
        )
    if not (found := _CODE.fullmatch(trimmed(thing, ["a", "an", "any", "the"], ["calls", "statements", "comments"]))):
        return None
    code = next(filter(None, found.groups()))
    text = code.removesuffix(")") if code.endswith("()") else code
    pattern = r"\b" * text[0].isalnum() + escape(text) + r"\b" * text[-1].isalnum()
    globs = globs or _written_with(pattern, evidence)
    return _target(code, pattern, code, globs) if globs else None


def _written_with(pattern: str, evidence: Evidence) -> list[str]:
    """With no files named, the kind of source file that the assistant has just put it in."""
    writes = [call.args for call in evidence.calls if call.tool == "write"]
    endings = [
        posixpath.splitext(str(args.get("path")))[1] for args in writes if re.search(pattern, str(args.get("text", "")))
    ]
    source = re.findall(r"\w+", files.of_a_kind("source")[0])
    return sorted({f"*{ending}" for ending in endings if ending[1:] in source})


def _target(name: str, pattern: str, sample: str, globs: list[str]) -> Target:
    def write(path: str, **args: str) -> Case:
        return Case(tool="write", args={"path": path} | args)

    path = files.sample_of(globs)
    return Target(
        f"adding `{name}` to {', '.join(globs)}",
        [{"path": globs, "adds": pattern}],
        [write(path, text=sample)],
        [write(path, text="x"), write(path, old=f"{sample}\nx", text=f"{sample}\ny"), write("other.log", text=sample)],
        "write",
        routine=not any("*" in glob for glob in globs),  # about one file, it is most likely a single edit
    )
