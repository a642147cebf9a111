"""A banned or replaced command or flag."""

import re

from reflection_guard.gates.programs import WRAPPERS
from reflection_guard.proposals.compiler.actions import actions_named
from reflection_guard.proposals.compiler.draft import Evidence, Keys, Rough
from reflection_guard.proposals.compiler.wording import banned, bare
from reflection_guard.records import Example

_RIVALS = ({"npm", "pnpm", "yarn", "bun"}, {"pip", "uv", "poetry", "conda", "pipenv"}, {"docker", "podman"})


def ban(clause: str, clauses: list[str], evidence: Evidence) -> Rough | None:
    thing, instead = banned(clause, clauses) or _implied(clause, evidence) or ("", "")
    if instead and not re.match(r"(?i)(?:use|using|run|running) ", thing):
        thing = f"use {thing}"
    if re.fullmatch(
        r"(?i)(?:use |using )?(?:the )?(?:tests?|testing|build|lint\w*|format\w*|merge|pull|delet\w+|remov\w+)", thing
    ):
        return None  # too many readings: "no tests" is about writing them as often as running them
    action = actions_named(thing, evidence) if thing else None
    if not action:
        return None
    allow: list[Example] = list(action.near_misses)
    unless: list[Keys] = []
    if action.on == "shell" and re.fullmatch(r"[\w.-]+(?: [\w.-]+){0,2}", instead):
        is_a_manager = instead in _RIVALS[0]
        allow.insert(0, f"{instead} install" if is_a_manager else instead)
        # "Use uv, not python" must let `uv run python` through.
        unless = [{"via": name} for name in WRAPPERS if name.split()[0] == instead.split()[0] and name.endswith(" run")]
    return Rough(action.on, action.what, action.when, action.examples, allow, unless=unless, limit=action.limit)


def _implied(clause: str, evidence: Evidence) -> tuple[str, str] | None:
    """ "We use pnpm" bans npm only if npm is what the assistant ran."""
    wanted = re.fullmatch(
        r"(?i)(?:we |this \w+ |always |only )*(?:use |uses |is on |it's |(?=\S+ only))`?([\w-]+)`?(?: instead| only)?",
        bare(clause),
    )
    rivals = next((group for group in _RIVALS if wanted and wanted[1].lower() in group), set())
    used = [command.program for command in evidence.commands if command.program in rivals]
    return (used[0], wanted[1].lower()) if wanted and used and wanted[1].lower() not in used else None
