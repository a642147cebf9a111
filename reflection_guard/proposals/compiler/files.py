"""Paths not to touch, and text not to put in files."""

import posixpath
import re

from reflection_guard.gates.paths import escape
from reflection_guard.proposals.compiler.draft import Evidence, Rough, shell
from reflection_guard.proposals.compiler.known import Action
from reflection_guard.proposals.compiler.wording import alternatives, banned, bare
from reflection_guard.records import Case, Example

_TOUCH = re.compile(
    r"(?i)(?:(?P<read>read|open|look\w* (?:at|in)|cat)|touch|edit|hand-edit|modif|chang|overwrit|alter|mess\w* with|"
    r"(?:writ|sav|put|creat)\w*(?: \w+)? (?:to|in|into|under))\w*(?: or \w+)? (?P<place>.+)"
)
_KEEP_OUT = re.compile(
    r"(?i)(?:hands off|stay (?:out of|away from)|keep out of) (.+)|leave (.+) (?:alone|untouched)|"
    r"(.+) (?:is|are) (?:off.limits|read.only|not to be \w+ed)"
)
_AROUND = re.compile(
    r"(?i)(?:(?:any(?:thing)?|the|my|our|your|a)(?: |$))*(?:(?:files?|code|stuff) )?(?P<inside>(?:in|under|"
    r"inside|within) )?(?:the |my |our )?"
    r"(?P<name>\S+)(?: (?P<kind>folder|directory|dir|files?))?"
)
_LOCK_FILES = ["*.lock", "package-lock.json", "pnpm-lock.yaml"]
_NAMED = {
    "lockfile": _LOCK_FILES,
    "lockfiles": _LOCK_FILES,
    "lock": _LOCK_FILES,
    "readme": ["README*"],
    "changelog": ["CHANGELOG*"],
}
_NAMED |= {
    "dockerfile": ["Dockerfile"],
    "makefile": ["Makefile"],
    "tsconfig": ["tsconfig*.json"],
    "node_modules": ["node_modules/**"],
}
_CODE = "*.{js,jsx,ts,tsx,mjs,cjs,vue,svelte,py,rb,go,rs,java,kt,php,c,cpp,cs}"
_SNIPPETS = {
    r"console\.log": r"\bconsole\.log\(",
    r"debugger": r"(?m)^\s*debugger;?$",
    r"@?ts-ignore": "@ts-ignore",
    r"eslint-disable": "eslint-disable",
}
_SNIPPETS |= {r"print(?:\(\))?(?= statement| call|$)": r"(?m)^\s*print\(", r"type: ignore": "type: ignore"}


def _globs(place: str, evidence: Evidence) -> list[str] | None:
    found = _AROUND.fullmatch(bare(place))
    if not found:
        return None
    name, kind = found["name"].strip("`\"'"), (found["kind"] or "").lower()
    if name.lower() in _NAMED:
        return _NAMED[name.lower()]
    in_evidence = any(name in path.split("/")[:-1] for path in evidence.paths)
    is_folder = (
        name.endswith("/")
        or kind in ("folder", "directory", "dir")
        or (in_evidence and (found["inside"] or name != "tests"))
    )
    if is_folder and re.fullmatch(r"[\w.~/*-]+", name) and name not in ("this", "that", "other", "same"):
        return [f"{name.rstrip('/')}/**"]
    if re.fullmatch(r"\.\w+", name) and kind == "files" and name != ".env":
        return [f"*{name}"]
    return [name] if re.fullmatch(r"[\w.~/*-]*[./*][\w.~/*-]*\w", name) else None


def touching(phrase: str, evidence: Evidence) -> Action | None:
    if deleting := re.fullmatch(r"(?i)(?:delet|remov)\w* (.+)", bare(phrase)):
        return _deleting(deleting[1], evidence)
    found = _TOUCH.fullmatch(bare(phrase))
    return _places(found["place"], "read" if found["read"] else "write", evidence) if found else None


def _deleting(place: str, evidence: Evidence) -> Action | None:
    if not (globs := _globs(place.replace(" from ", " in "), evidence)):
        return None
    sample, keys = globs[0].replace("**", "notes.txt").replace("*", "app"), {"program": ["rm", "rmdir", "git rm"]}
    return Action(
        f"deleting {', '.join(globs)}", [keys | {"path": globs}], [f"rm {sample}"], [f"ls {sample}", "rm scratch"]
    )


def _places(places: str, on: str, evidence: Evidence) -> Action | None:
    each = [_globs(place, evidence) for place in alternatives(places)]
    if not each or not all(each):
        return None
    globs = [glob for found in each for glob in found or ()]
    sample = globs[0].replace("**", "notes.txt").replace("*", "app")
    stem = posixpath.basename(globs[0].removesuffix("/**")).replace("*", "app").strip(".")
    stop: list[Example] = [sample, shell(f"cat {sample}" if on == "read" else f"echo x >> {sample}")]
    near: list[Example] = [f"docs/{stem}-notes.md", shell(f"ls {sample}" if on == "read" else f"cat {sample}")]
    what = f"{'reading' if on == 'read' else 'changing'} {', '.join(globs)}, by a file tool or the shell"
    return Action(what, [{"path": globs}], stop, near, on)


def paths(clause: str, clauses: list[str], evidence: Evidence) -> Rough | None:
    if keep_out := _KEEP_OUT.fullmatch(bare(clause)):
        action = _places(next(place for place in keep_out.groups() if place), "write", evidence)
    else:
        action = touching(ban[0], evidence) if (ban := banned(clause, clauses)) else None
    return Rough(action.on, action.what, action.when, action.examples, action.near_misses) if action else None


def content(clause: str, clauses: list[str], evidence: Evidence) -> Rough | None:
    ban = banned(clause, clauses)
    shape = (
        r"(?i)(?:(?:us|add|leav|writ|put)\w* )?(?:any )?`?(.+?)`?s?(?: (?:statement|call|comment)s?)?(?: in(?: "
        r"(?:the|my|our|your))?(?: code| files| source)?)?"
    )
    named = re.fullmatch(shape, ban[0]) if ban else None
    pattern = next((pattern for name, pattern in _SNIPPETS.items() if named and re.fullmatch(name, named[1])), None)
    if not named or not pattern:
        return None

    def written(path: str, text: str) -> Case:
        return Case(tool="write", args={"path": path, "text": text})

    offence = named[1].removesuffix("()") + ("(value)" if pattern.endswith(escape("(")) else "")
    allow: list[Example] = [written("src/app.js", "logger.info(value)"), written("README.md", offence)]
    when = [{"path": _CODE, "text": pattern}]
    return Rough("write", f"writing `{named[1]}` into a source file", when, [written("src/app.js", offence)], allow)
