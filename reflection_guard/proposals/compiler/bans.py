"""A banned or replaced call."""

import re
from dataclasses import replace

from reflection_guard.gates.shell.wrappers import WRAPPERS
from reflection_guard.proposals.compiler import calls, files
from reflection_guard.proposals.compiler.commands import group_of
from reflection_guard.proposals.compiler.draft import Evidence, Keys, Target
from reflection_guard.proposals.compiler.grammar import Rule


def banned(rule: Rule, evidence: Evidence) -> Target | None:
    # "Don't commit and push" bans neither by itself.
    target = (files.named if " and " in rule.thing else calls.named)(rule.thing, evidence)
    if not target or (target.routine and not rule.firm):
        return None
    instead = rule.other.strip("`\"'")
    if target.on != "shell" or not re.fullmatch(r"[\w.-]+(?: [\w.-]+){0,2}", instead):
        return target
    # "Use uv, not python" must let `uv run python` through.
    unless: list[Keys] = [{"via": name} for name in WRAPPERS if name == f"{instead.split()[0]} run"]
    sample = f"{instead} install" if instead in group_of("npm", "rivals") else instead
    return replace(target, allow=[sample, *target.allow], unless=unless)


def rival(rule: Rule, evidence: Evidence) -> Target | None:
    """Saying "we use pnpm" bans npm only if npm is what the assistant ran."""
    chosen = rule.thing.strip("`").lower()
    used = [command.program for command in evidence.commands if command.program in group_of(chosen, "rivals")]
    return banned(Rule("ban", f"use {used[0]}", chosen), evidence) if used and chosen not in used else None
