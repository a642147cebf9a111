"""A banned or replaced command or flag."""

import re

from reflection_guard.gates.programs import WRAPPERS
from reflection_guard.learning.compiler.actions import action_named
from reflection_guard.learning.compiler.draft import Evidence, Keys, Rough
from reflection_guard.learning.compiler.wording import alternatives, banned, bare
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
    whole = action_named(thing, evidence) if thing else None
    found = [whole] if whole else [action_named(part, evidence) for part in alternatives(thing)]
    actions = [action for action in found if action]
    if not actions or len(actions) < len(found) or len({action.on for action in actions}) > 1:
        return None
    first = actions[0]
    allow: list[Example] = [example for action in actions for example in action.near_misses]
    unless: list[Keys] = []
    if first.on == "shell" and re.fullmatch(r"[\w.-]+(?: [\w.-]+){0,2}", instead):
        is_a_manager = any(instead in group for group in _RIVALS[:1])
        allow.insert(0, f"{instead} install" if is_a_manager else instead)
        # "Use uv, not python" must let `uv run python` through.
        unless = [{"via": name} for name in WRAPPERS if name.split()[0] == instead.split()[0] and name.endswith(" run")]
    return Rough(
        first.on,
        " or ".join(action.what for action in actions),
        [keys for action in actions for keys in action.when],
        [example for action in actions for example in action.examples],
        allow,
        unless=unless,
        limit=first.limit,
    )


def _implied(clause: str, evidence: Evidence) -> tuple[str, str] | None:
    """ "We use pnpm" bans npm only if npm is what the assistant ran."""
    wanted = re.fullmatch(
        r"(?i)(?:we |this \w+ |always |only )*(?:use |uses |is on |it's |(?=\S+ only))`?([\w-]+)`?(?: instead| only)?",
        bare(clause),
    )
    rivals = next((group for group in _RIVALS if wanted and wanted[1].lower() in group), set())
    used = [command.program for command in evidence.commands if command.program in rivals]
    return (used[0], wanted[1].lower()) if wanted and used and wanted[1].lower() not in used else None
