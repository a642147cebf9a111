"""Files and folders that a lesson says not to read, edit, delete or commit."""

import posixpath
import re

from reflection_guard.english.compiler.draft import Evidence, Keys, Target
from reflection_guard.english.words import WORDS, after, alternatives, key, table, trimmed
from reflection_guard.gates.paths import escape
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
_KINDS: dict[tuple[str, ...], list[str]] = {
    key(name): globs for names, globs in table("things")["kinds"].items() for name in names.split(", ")
}


def named(phrase: str, evidence: Evidence) -> Target | None:
    """Such as "edit .env or the vendor folder" and "edit or delete .env"."""
    first, joined, more = phrase.partition(" or ")
    if joined and after(WORDS["edit"], first) == "" and (rest := after(WORDS["edit"] + WORDS["delete"], more)):
        phrase = f"edit {rest}"  # to a gate, deleting a file is one way of changing it
    for verb in ("read", "edit", "delete", "commit"):
        each = [globs_of(place, evidence) for place in alternatives(after(WORDS[verb], phrase) or "")]
        if verb == "delete" and not all(each):
            each = [any_of(after(WORDS[verb], phrase) or "", evidence)]
        if each and all(each):
            return _target(verb, [glob for globs in each for glob in globs])
    return None


def of_a_kind(place: str) -> list[str]:
    """Such as "Python files" or "the tests"."""
    return _KINDS.get(key(trimmed(place, ["all"], ["file", "files"]))) or _KINDS.get(
        key(place.removesuffix(" code")), []
    )


def any_of(places: str, evidence: Evidence) -> list[str]:
    """Globs for a list of files, folders and kinds of file. None unless each is understood."""
    each = [globs_of(place, evidence) or of_a_kind(place) for place in alternatives(places)]
    return [glob for globs in each for glob in globs] if all(each) else []


def sample_of(globs: list[str]) -> str:
    return re.sub(r"\{(\w+)[^}]*\}", r"\1", globs[0]).replace("**", "notes.txt").replace("*", "app")


def globs_of(place: str, evidence: Evidence) -> list[str]:
    if not (found := _PLACE.find(place)):
        return []
    name = found["name"]
    if known := _NAMED.get(name.lower()) or _NAMED.get(name.lower().removesuffix("s")):
        return known
    in_evidence = any(name in path.split("/")[:-1] for path in evidence.paths)
    holds_files = name.endswith("/") or found["folder"] or (found["inside"] and "/" in name and "." not in name)
    if holds_files or (in_evidence and (found["inside"] or name not in ("tests", "test"))):
        return [f"{name.rstrip('/')}/**"]
    if re.fullmatch(r"\.\w+", name) and found["file"] == "files":
        return _NAMED.get(f"{name} files", [f"*{name}"])
    if re.fullmatch(r".*[./*].*\w", name):
        return [name]
    # "The TODO file" is TODO.md, if that is what the assistant handled.
    handled = [*evidence.paths, *(word for command in evidence.commands for word in command.operands)]
    names = map(posixpath.basename, handled if found["file"] == "file" else [])
    return [one for one in names if posixpath.splitext(one)[0] == name][:1]


def _target(verb: str, globs: list[str]) -> Target:
    names, sample = ", ".join(globs), sample_of(globs)
    if verb == "delete":
        keys: Keys = {"does": "delete", "path": globs}
        return Target(f"deleting {names}", [keys], [f"rm {sample}"], [f"ls {sample}", "rm scratch"])
    if verb == "commit":
        paths = "|".join("[^/ ]*".join(map(escape, glob.removesuffix("/**").split("*"))) for glob in globs)
        return Target(
            f"a git add or git commit that names {names}",
            [{"program": ["git add", "git commit"], "args": rf"^(\S*/)?({paths})(/\S*)?$"}],
            [f"git add {sample}", f"git commit -m fix {sample}"],
            ["git add src/main.c", f"git diff {sample}", f"git commit -m 'Ignore {sample}'"],
            limit="`git add -A` names no file, so it goes through: list the file in .gitignore too.",
            blind_to=({"program": "git add", "flags": ["-A", "--all"]}, {"program": "git add", "args": r"^\.$"}),
        )
    reads, root = verb == "read", posixpath.basename(globs[0].removesuffix("/**")).replace("*", "app").strip(".")
    stop: list[Example] = [sample, Case(command=f"cat {sample}" if reads else f"echo x >> {sample}")]
    near: list[Example] = [f"docs/{root}-notes.md", Case(command=f"ls {sample}" if reads else f"cat {sample}")]
    what = f"{'reading' if reads else 'changing'} {names}, by a file tool or the shell"
    return Target(what, [{"path": globs}], stop, near, "read" if reads else "write")
