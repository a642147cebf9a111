"""Files and folders that a lesson says not to read, edit, delete or commit."""

import posixpath
import re

from reflection_guard.gates.paths import escape
from reflection_guard.proposals.compiler.draft import Evidence, Keys, Target
from reflection_guard.proposals.compiler.words import WORDS, after, alternatives, table
from reflection_guard.records import Case, Example
from reflection_guard.text.phrases import Phrase

_PLACE = Phrase(
    "a file or a folder",
    r"(?:(?:any(?:thing)?|the|my|our|your|a) )*(?:(?:files?|code|stuff) )?(?P<inside>(?:in|under|inside|from) )?"
    r"(?:the |my |our )?[`\"']?(?!(?:this|that|other|same|the) )(?P<name>[\w.~/*-]+)[`\"']?"
    r"(?: (?P<folder>folder|directory|dir)| (?P<file>files?))?",
    examples=["the .env file", "anything under vendor/", "the migrations folder"],
    counterexamples=["that folder", "files that you didn't create"],
    whole=True,
)
_NAMED: dict[str, list[str]] = table("things")["files"]


def named(phrase: str, evidence: Evidence) -> Target | None:
    """Such as "edit .env or the vendor folder" and "edit or delete .env"."""
    first, joined, more = phrase.partition(" or ")
    if joined and after(WORDS["edit"], first) == "" and (rest := after(WORDS["edit"] + WORDS["delete"], more)):
        phrase = f"edit {rest}"  # to a gate, deleting a file is one way of changing it
    for verb in ("read", "edit", "delete", "commit"):
        each = [_globs(place, evidence) for place in alternatives(after(WORDS[verb], phrase) or "")]
        if each and all(each):
            return _target(verb, [glob for globs in each for glob in globs])
    return None


def _globs(place: str, evidence: Evidence) -> list[str]:
    if not (found := _PLACE.find(place)):
        return []
    name = found["name"]
    if known := _NAMED.get(name.lower()) or _NAMED.get(name.lower().removesuffix("s")):
        return known
    in_evidence = any(name in path.split("/")[:-1] for path in evidence.paths)
    holds_files = name.endswith("/") or found["folder"] or (found["inside"] and "/" in name and "." not in name)
    if holds_files or (in_evidence and (found["inside"] or name != "tests")):
        return [f"{name.rstrip('/')}/**"]
    if re.fullmatch(r"\.\w+", name) and found["file"] == "files" and name != ".env":
        return [f"*{name}"]
    if re.fullmatch(r".*[./*].*\w", name):
        return [name]
    # "The TODO file" is TODO.md, if that is what the assistant handled.
    handled = [*evidence.paths, *(word for command in evidence.commands for word in command.operands)]
    names = map(posixpath.basename, handled if found["file"] == "file" else [])
    return [one for one in names if posixpath.splitext(one)[0] == name][:1]


def _target(verb: str, globs: list[str]) -> Target:
    names, sample = ", ".join(globs), globs[0].replace("**", "notes.txt").replace("*", "app")
    if verb == "delete":
        keys: Keys = {"program": ["rm", "rmdir", "git rm"], "path": globs}
        return Target(f"deleting {names}", [keys], [f"rm {sample}"], [f"ls {sample}", "rm scratch"])
    if verb == "commit":
        paths = "|".join("[^/ ]*".join(map(escape, glob.removesuffix("/**").split("*"))) for glob in globs)
        return Target(
            f"a git add or git commit that names {names}",
            [{"program": ["git add", "git commit"], "args": rf"^(\S*/)?({paths})(/\S*)?$"}],
            [f"git add {sample}", f"git commit -m fix {sample}"],
            ["git add src/main.c", f"git diff {sample}", f"git commit -m 'Ignore {sample}'"],
            limit="`git add -A` names no file, so it goes through: list the file in .gitignore too.",
        )
    reads, root = verb == "read", posixpath.basename(globs[0].removesuffix("/**")).replace("*", "app").strip(".")
    stop: list[Example] = [sample, Case(command=f"cat {sample}" if reads else f"echo x >> {sample}")]
    near: list[Example] = [f"docs/{root}-notes.md", Case(command=f"ls {sample}" if reads else f"cat {sample}")]
    what = f"{'reading' if reads else 'changing'} {names}, by a file tool or the shell"
    return Target(what, [{"path": globs}], stop, near, "read" if reads else "write")
