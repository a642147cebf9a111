"""A banned or replaced call."""

import re
from dataclasses import replace

from reflection_guard.english.compiler import branches, calls, files
from reflection_guard.english.compiler.commands import group_of
from reflection_guard.english.compiler.draft import Evidence, Keys, Target
from reflection_guard.english.compiler.grammar import Rule
from reflection_guard.english.words import WORDS, among
from reflection_guard.gates.shell.wrappers import WRAPPERS


def banned(rule: Rule, evidence: Evidence) -> Target | None:
    # "Don't commit and push" bans neither by itself.
    if " and " in rule.thing:
        target = files.named(rule.thing, evidence) or branches.named(rule.thing, evidence)
    else:
        target = calls.named(rule.thing, evidence)
    if not target or (target.routine and not rule.firm):
        return None
    instead = rule.other.strip("`\"'")
    if (
        target.on != "shell"
        or any("does" in keys for keys in target.when)
        or not re.fullmatch(r"[\w.-]+(?: [\w.-]+){0,2}", instead)
    ):
        return target
    # "Use uv, not python" must let `uv run python` through.
    unless: list[Keys] = [{"via": name} for name in WRAPPERS if name == f"{instead.split()[0]} run"]
    sample = f"{instead} install" if instead in group_of("npm", "rivals") else instead
    return replace(target, allow=[sample, *target.allow], unless=unless)


def convention(rule: Rule, evidence: Evidence) -> Target | None:
    """Choosing conventional commits bans every other kind of message."""
    if not among(WORDS["conventional_commits"], rule.thing):
        return None
    kinds = r"\b(feat|fix|docs|style|refactor|perf|test|build|ci|chore|revert)(\([^)]+\))?!?: "
    return Target(
        "a commit whose message has no type, such as `fix:`",
        [{"program": "git commit", "flags": ["-m", "--message"], "missing": kinds}],
        ["git commit -m 'Mend the parser'"],
        ["git commit -m 'fix(parser): take tabs'", "git commit --amend --no-edit"],
        limit="A message that is read from a file is not seen.",
    )


def rival(rule: Rule, evidence: Evidence) -> Target | None:
    """Saying "we use pnpm" bans npm only if npm is what the assistant ran."""
    chosen = rule.thing.strip("`").lower()
    used = [command.program for command in evidence.commands if command.program in group_of(chosen, "rivals")]
    return banned(Rule("ban", f"use {used[0]}", chosen), evidence) if used and chosen not in used else None
