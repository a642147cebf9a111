"""This module finds the files that a lesson says not to read, edit, delete or commit, and code not to add."""

import posixpath
import re
from dataclasses import replace
from itertools import takewhile

from reflection_guard.english import replies
from reflection_guard.english.drafts import Evidence, Keys, Target
from reflection_guard.english.reader import Rule
from reflection_guard.english.words import WORDS, after, alternatives, among, key, table, trimmed
from reflection_guard.gates.paths import escape
from reflection_guard.records import Case, Example
from reflection_guard.text.sentences import Phrase

_PLACE = Phrase(
    "a file or a folder",
    r"(?:(?:any(?:thing)?|the|my|our|your|a) )*(?:(?:files?|code|stuff) )?(?P<inside>(?:in|under|inside|from) )?"
    r"(?:the |my |our )?[`\"']?(?!(?:this|that|other|same|the) )(?P<name>[\w.~/*-]+)[`\"']?"
    r"(?: (?P<folder>folder|directory|dir)| (?P<file>files?))?",
    examples=["the .env file", "anything under vendor/", "the migrations folder"],
    counterexamples=["that folder", "files that you didn't create"],
    whole=True,
)
_WHERE = Phrase(
    "a thing, and the files that it is banned in",
    r"(?P<thing>.+?) (?:in|to|into|inside|under) (?P<where>[^`\"]+|`[^`]+`)",
    examples=["add `TODO` to Python files"],
    counterexamples=["use `for x in y`"],
    whole=True,
)
_EXACT_CODE = Phrase(
    "an import or a call, in backticks",
    r"import(?: from)? `(?P<module>@?\w[\w.:-]*(?:/[\w.-]+)*(?:/\*)?)`|(?:use|call) `(?P<function>[a-z_][\w.]*)\(\)`",
    examples=["import `moment`", "call `eval()`"],
    counterexamples=["import `fs` in the browser", "use `moment`"],
    whole=True,
)
# Code is quoted, or spelt as no English word is.
_CODE = re.compile(r"`([^`]+)`|\"([^\"]+)\"|([@!.]\w[\w.-]*(?:\(\))?|\w+(?:[._]\w+)+(?:\(\))?|\w+\(\)|TODO|FIXME)s?")
_BEFORE_A_WORD = r"(?m)^[ \t]*(?:[^#/*\s].*[^\w.\n]|[(!\[{])?"  # on a line that is no comment
_VERBS = WORDS["read"] + WORDS["edit"] + WORDS["delete"] + WORDS["commit"]
_TABLE = table("things")
_KNOWN_CODE = {name: entry for entry in _TABLE["code"] for name in entry["names"]}
_NAMED: dict[str, list[str]] = _TABLE["files"]
_KINDS: dict[tuple[str, ...], list[str]] = {
    key(name): globs for names, globs in _TABLE["kinds"].items() for name in names.split(", ")
}


def named(phrase: str, evidence: Evidence) -> Target | None:
    """Find what is done to which files, as in "edit .env or the vendor folder" and "read or delete .env"."""
    *parts, last = alternatives(phrase) or [""]
    verbs = list(takewhile(bool, (_verb(part) if among(_VERBS, part) else "" for part in parts)))
    rest = " or ".join([*parts[len(verbs) :], last])
    verbs.append(_verb(rest))
    places = after(WORDS[verbs[-1]], rest) if verbs[-1] else None
    globs = any_of(places or "", evidence)
    by_kind = not all(globs_of(place, evidence) for place in alternatives(places or ""))
    # "Change code" and "read the docs" are about no files in particular.
    vague = by_kind and (globs == of_a_kind("source") or {"commit", "read"} & set(verbs))
    if not globs or vague or ("commit" in verbs and len(verbs) > 1):
        return None
    # To a gate, deleting a file is one way of changing it.
    target = _target("edit" if len(set(verbs)) > 1 else verbs[0], globs)
    if "read" in verbs and target.on == "write":
        target = replace(target, what=f"reading or {target.what}", when=[{"on": ["read", "write"], "path": globs}])
    # "Don't touch the tests" is mostly said of one task.
    return replace(target, routine=by_kind)


def _verb(phrase: str) -> str:
    return next((verb for verb in ("read", "edit", "delete", "commit") if after(WORDS[verb], phrase) is not None), "")


def of_a_kind(place: str) -> list[str]:
    """Return the globs for words such as "Python files" or "the tests"."""
    return _KINDS.get(key(trimmed(place, ["all"], ["file", "files"]))) or _KINDS.get(
        key(place.removesuffix(" code")), []
    )


def any_of(places: str, evidence: Evidence) -> list[str]:
    """Return the globs for a list of files, folders and kinds of file, if each is understood."""
    each = [globs_of(place, evidence) or of_a_kind(place) for place in alternatives(places)]
    return [glob for globs in each for glob in globs] if all(each) else []


def sample_of(globs: list[str]) -> str:
    return re.sub(r"\{(\w+)[^}]*\}", r"\1", globs[0]).replace("**", "notes.txt").replace("*", "app")


def globs_of(place: str, evidence: Evidence) -> list[str]:
    """Return the globs for one file or folder."""
    found = _PLACE.find(place)
    if not found:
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
    names = ", ".join(globs)
    sample = sample_of(globs)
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
    reads = verb == "read"
    root = posixpath.basename(globs[0].removesuffix("/**")).replace("*", "app").strip(".")
    stop: list[Example] = [sample, Case(command=f"cat {sample}" if reads else f"echo x >> {sample}")]
    near: list[Example] = [f"docs/{root}-notes.md", Case(command=f"ls {sample}" if reads else f"cat {sample}")]
    what = f"{'reading' if reads else 'changing'} {names}, by a file tool or the shell"
    return Target(what, [{"path": globs}], stop, near, "read" if reads else "write")


def addition(phrase: str, evidence: Evidence) -> Target | None:
    """Find code or a mark that is added to files, as in "add `TODO` to Python files"."""
    placed = _WHERE.find(phrase)
    globs = any_of(placed["where"], evidence) if placed else []
    thing = placed["thing"] if placed and globs else phrase
    thing = trimmed(after([*WORDS["include"], "call"], thing) or thing, ["a", "an", "the"], WORDS["after_code"])
    thing = thing.removeprefix("any ")
    globs = globs or list(evidence.globs)
    if known := _KNOWN_CODE.get(thing.strip("`\"'").lower()):
        globs = globs or known.get("files") or of_a_kind("source")
        return _adding(f"`{known['names'][0]}`", known["adds"], known["sample"], globs, known["near_miss"])
    marks = replies.marks_in(thing)
    if globs and len(marks) == 1:
        return _adding(marks[0].what, marks[0].pattern, marks[0].sample, globs)
    found = _CODE.fullmatch(thing)
    if not found:
        return None
    code = found[found.lastindex or 0]
    text = code.removesuffix(")") if code.endswith("()") else code
    pattern = r"\b" * text[0].isalnum() + escape(text) + r"\b" * text[-1].isalnum()
    globs = globs or _written_with(pattern, evidence)
    return _adding(f"`{code}`", pattern, code, globs) if globs else None


def _written_with(pattern: str, evidence: Evidence) -> list[str]:
    """Return the kinds of source file that the assistant has just put the pattern in."""
    writes = [call.args for call in evidence.calls if call.tool == "write"]
    paths = [str(args.get("path")) for args in writes if re.search(pattern, str(args.get("text", "")))]
    endings = {posixpath.splitext(path)[1][1:] for path in paths}
    return [f"*.{ending}" for ending in sorted(endings.intersection(re.findall(r"\w+", of_a_kind("source")[0])))]


def banned_code(rule: Rule, evidence: Evidence) -> Target | None:
    """Build the gate for an import or a call that a rule file bans."""
    found = _EXACT_CODE.find(rule.thing) if evidence.from_a_rule_file else None
    instead = rule.other.strip("`")
    if not found or instead.startswith(f"{found['function']}("):
        return None
    globs = list(evidence.globs) or of_a_kind("source")
    if module := found["module"]:
        name = escape(module.removesuffix("/*"))
        quoted = rf"{_BEFORE_A_WORD}(?:from|import|require)[ (]*[\"']{name}(?:/[^\"'\n]*)?[\"']"
        unquoted = rf"^[ \t]*(?:import {name}(?:[.,;]|[ \t]+as\b|[ \t]*$)|from {name}(?:\.[\w.]+)? import\b)"
        sample = f'import x from "{module.replace("*", "core")}"'
        target = _adding(f"an import of `{module}`", f"{quoted}|{unquoted}", sample, globs)
    else:
        call = f"{found['function']}("
        target = _adding(f"a call of `{call})`", _BEFORE_A_WORD + escape(call), f"x = {call})", globs, f"my_{call})")
    home = instead.lstrip("@~./")
    if "/" in instead and re.fullmatch(r"[\w./-]+", home):
        return replace(target, what=f"{target.what}, outside {home}", unless=[{"path": [f"{home}/**", f"{home}.*"]}])
    # "Not directly" means that a wrapper does it, and the gate must know where to let that be.
    return None if "directly" in rule.clause else target


def write_of(path: str, text: str = "x", **more: str) -> Case:
    return Case(tool="write", args={"path": path, "text": text} | more)


def _adding(what: str, pattern: str, sample: str, globs: list[str], near_miss: str = "x") -> Target:
    path = sample_of(globs)
    already_there = write_of(path, f"{sample}\ny", old=f"{sample}\nx")
    return Target(
        f"adding {what} to {'a source file' if globs == of_a_kind('source') else ', '.join(globs)}",
        [{"path": globs, "adds": pattern}],
        [write_of(path, sample)],
        [write_of(path, near_miss), already_there, write_of("notes.log", sample)],
        "write",
        routine=not any("*" in glob for glob in globs),  # about one file, it is most likely a single edit
    )
