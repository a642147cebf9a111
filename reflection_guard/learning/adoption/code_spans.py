"""Bans on an import, a call or a package script. In a rule file, backticks say that the words are exact."""

import re

from reflection_guard.english.compiler import files
from reflection_guard.english.compiler.draft import Target
from reflection_guard.gates.paths import escape
from reflection_guard.learning.adoption.statements import Statement
from reflection_guard.records import Case
from reflection_guard.text.phrases import Phrase

_BAN = Phrase(
    "a ban on one piece of code, with at most its replacement",
    r"(?:never|do not|don't) (?P<verb>use|call|run|import(?: from)?) `(?P<code>[^`]+)`(?P<directly> directly)?"
    r"(?:(?:[;,]| [—–-]) (?:use|call|run|import(?: from)?) `(?P<instead>[^`]+)`(?: instead)?)?[.!]?",
    examples=["Never import `moment`; use `dayjs`.", "Don't call `eval()`"],
    counterexamples=["Never import `fs` in the browser", "Never call `a()`; use `b()` in tests"],
    whole=True,
)
_RIVAL = Phrase(
    "one piece of code instead of another",
    r"(?:always )?(?P<verb>use|call|run|import(?: from)?) `(?P<instead>[^`]+)`,? (?:not|never|instead of|rather than) "
    r"`(?P<code>[^`]+)`(?P<directly> directly)?[.!]?",
    examples=["Use `log()`, not `print()`."],
    counterexamples=["Use `log()`, not `print()`, on the server"],
    whole=True,
)
_MODULE = re.compile(r"@?\w[\w.:-]*(?:/[\w.-]+)*(?:/\*)?")
_CALL = re.compile(r"[A-Za-z_][\w.]*\(\)")
_SCRIPT = re.compile(r"[a-z][\w-]*(?::[\w-]+)+")
_RUNNERS = [f"{name}{run}" for name in ("pnpm", "yarn", "bun") for run in (" run", "")] + ["npm run"]
_BEFORE_A_WORD = r"(?m)^[ \t]*(?:[^#/*\s].*[^\w.\n]|[(!\[{])?"  # on a line that is no comment


def banned(wording: str, rule: Statement) -> Target | None:
    if not (found := _BAN.find(wording) or _RIVAL.find(wording)):
        return None
    verb, code, instead = found["verb"].lower(), found["code"], found["instead"] or ""
    if verb.startswith("import") and _MODULE.fullmatch(code):
        target = _import(code, instead)
    elif verb in ("use", "call") and _CALL.fullmatch(code) and not instead.startswith(code[:-1]):
        pattern = rf"{_BEFORE_A_WORD}{escape(code[:-1])}"
        target = _adding(f"a call of `{code}`", pattern, f"x = {code}", f"x = my_{code}", instead)
    elif _SCRIPT.fullmatch(code) and (verb == "run" or _is_shown_as_a_script(code, rule)):
        what, when = f"the package script `{code}`", [{"program": [f"{runner} {code}" for runner in _RUNNERS]}]
        return Target(what, when, [f"npm run {code}", f"pnpm {code}"], [f"grep {code} package.json"])
    else:
        return None
    # "Not directly" means that a wrapper does it, and the gate must know where to let that be.
    return target if target.unless or not found["directly"] else None


def _import(module: str, instead: str) -> Target:
    name, sample = escape(module.removesuffix("/*")), module.replace("*", "core")
    quoted = rf"{_BEFORE_A_WORD}(?:from|import|require)[ (]*[\"']{name}(?:/[^\"'\n]*)?[\"']"
    unquoted = rf"^[ \t]*(?:import {name}(?:[.,;]|[ \t]+as\b|[ \t]*$)|from {name}(?:\.[\w.]+)? import\b)"
    stop, near = f'import x from "{sample}"', f'import x from "other-{sample}"'
    return _adding(f"an import of `{module}`", f"{quoted}|{unquoted}", stop, near, instead)


def _adding(what: str, pattern: str, sample: str, near: str, instead: str) -> Target:
    globs = files.of_a_kind("source")
    stop, allow = (Case(tool="write", args={"path": files.sample_of(globs), "text": text}) for text in (sample, near))
    home = instead.lstrip("@~./") if "/" in instead else ""
    wrapper = [f"{home}/**", f"{home}.*"] if _MODULE.fullmatch(home) else []
    return Target(
        f"adding {what} to a source file" + f" outside {home}" * bool(wrapper),
        [{"path": globs, "adds": pattern}],
        [stop],
        [allow, Case(tool="write", args={"path": "README.md", "text": sample})],
        "write",
        unless=[{"path": wrapper}] if wrapper else [],
    )


def _is_shown_as_a_script(name: str, rule: Statement) -> bool:
    """`node:fs` looks the same, so the file must run a script of that family somewhere."""
    document, family = rule.file.document, re.escape(name.partition(":")[0])
    run = re.compile(rf"\b(?:{'|'.join(_RUNNERS)}) {family}\b")
    return any(map(run.search, (*document.code, *(one.text for one in document.passages))))
