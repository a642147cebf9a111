"""Whether a clause holds for an act."""

from dataclasses import dataclass
from typing import Any

from reflection_guard.errors import TooLarge
from reflection_guard.gates.acts import Act, acts_of, strings
from reflection_guard.gates.format import Clause, compiled
from reflection_guard.gates.paths import glob_pattern
from reflection_guard.gates.prose import size
from reflection_guard.gates.shell import wrappers as programs
from reflection_guard.gates.shell.commands import Command
from reflection_guard.gates.trail import Step, Trail


@dataclass(frozen=True, slots=True)
class Program:
    """ "git reset --hard": a name, its subcommands, and flags that must all be there."""

    name: str
    subcommands: tuple[str, ...]
    flags: tuple[str, ...]

    @classmethod
    def named(cls, text: str) -> "Program":
        name, *rest = text.split()
        flags = tuple(word for word in rest if word.startswith("-"))
        return cls(name.rpartition("/")[2], tuple(word for word in rest if word not in flags), flags)

    def runs(self, command: Command) -> bool:
        return (
            command.program == self.name
            and command.has_subcommands(self.subcommands)
            and all(has_flag(command, flag) for flag in self.flags)
        )


def has_flag(command: Command, flag: str) -> bool:
    if flag in command.flags:
        return True
    name, equals, value = flag.partition("=")
    if equals:
        return any(pair == (name, value) for pair in zip(command.words, command.words[1:], strict=False))
    bundle = is_bundle(flag) and command.program not in programs.UNBUNDLED
    return bundle and all(f"-{letter}" in command.flags for letter in flag[1:])


def is_bundle(flag: str) -> bool:
    return 2 < len(flag) < 6 and flag[1:].isalpha()


@dataclass(slots=True)
class Scene:
    """What surrounds an act: the call that it is part of, and the session so far."""

    acts: list[Act]
    trail: Trail
    said: str = ""
    position: int = 0
    # What holds for the whole line is worked out once, however many commands the line has.
    known: dict[object, Any] | None = None

    def once(self, key: object, compute: Any) -> Any:
        if self.known is None:
            self.known = {}
        if key not in self.known:
            self.known[key] = compute()
        return self.known[key]


class Matcher:
    def __init__(self, clause: Clause, home: str) -> None:
        self.clause, self.home = clause, home
        self.on = frozenset(clause.on)
        self.programs = [Program.named(text) for text in clause.program]
        self.globs = [glob_pattern(glob, home) for glob in clause.path]
        units = ("chars", "words", "lines", "sentences")
        self.limits = [(u, limit) for u in units if (limit := getattr(clause, f"max_{u}")) is not None]
        self.after = [Matcher(earlier, home) for earlier in clause.after]
        self.since = [Matcher(earlier, home) for earlier in clause.since]

    def holds(self, act: Act, scene: Scene) -> bool:
        clause, command = self.clause, act.command
        if self.on and act.on not in self.on and ("*" not in self.on or act.on == "reply"):
            return False
        if (self.programs or clause.flags or clause.via) and not (command and self._runs(command)):
            return False
        if clause.args and not any(compiled(clause.args).search(word) for word in act.arguments):
            return False
        for name, pattern in clause.fields.items():
            if not any(compiled(pattern).search(text) for text in strings(_field(act.args, name))):
                return False
        if self.globs and not any(compiled(glob).search(path) for glob in self.globs for path in act.paths):
            return False
        if clause.text or clause.missing or self.limits:
            if self.programs and command and act.on == "shell":
                if not self._text_holds(_own_text(command, scene)):
                    return False
            elif not scene.once((self, id(act.text)), lambda: self._text_holds(self.text_of(act))):
                return False
        if clause.said and not scene.once((self, "said"), lambda: compiled(clause.said).search(scene.said)):
            return False
        return not self.after or self._came_after(scene)

    def text_of(self, act: Act) -> str:
        return act.prose if self.clause.prose else act.text

    def _runs(self, command: Command) -> bool:
        clause = self.clause
        return (
            (not self.programs or any(program.runs(command) for program in self.programs))
            and (not clause.flags or any(has_flag(command, flag) for flag in clause.flags))
            and (not clause.via or any(runner in command.via for runner in clause.via))
        )

    def _text_holds(self, text: str) -> bool:
        clause = self.clause
        return (
            (not clause.text or compiled(clause.text).search(text) is not None)
            and (not clause.missing or compiled(clause.missing).search(text) is None)
            and (not self.limits or any(size(text, unit) > limit for unit, limit in self.limits))
        )

    def _came_after(self, scene: Scene) -> bool:
        """Going back in time, an `after` act is met before any `since` act."""
        here = scene.once((self, "order"), lambda: self._order(scene.acts))
        if earlier := [mark for mark in here if abs(mark) <= scene.position]:
            return bool(earlier[-1] > 0)
        for step in reversed(scene.trail.steps):
            if marks := self._order_of(step):
                return marks[-1] > 0
        return False

    def _order_of(self, step: Step) -> list[int]:
        if step.matches is None or len(step.matches) > 64:
            step.matches = {}
        if self not in step.matches:
            try:
                step.matches[self] = self._order(acts_of(step.tool, step.args, step.project, self.home))
            except TooLarge:
                step.matches[self] = []
        return step.matches[self]

    def _order(self, acts: list[Act]) -> list[int]:
        """Places from 1 up: positive for an `after` act, negative for a `since` act."""
        alone, marks, awaited = Scene(acts, Trail()), [], None
        for place, act in enumerate(acts, 1):
            if any(matcher.holds(act, alone) for matcher in self.after):
                marks.append(place)
                awaited = act.command.simple if act.command else None
            elif any(matcher.holds(act, alone) for matcher in self.since):
                # `pytest > log` and `pytest | tee log` are no edit after the tests.
                simple = act.command.simple if act.command else None
                if not (awaited and simple and (simple is awaited or simple.piped_from is awaited)):
                    marks.append(-place)
        return marks


def _own_text(command: Command, scene: Scene) -> str:
    """The command as written, with the here-documents that feed it or its substitutions."""
    text, depth = command.simple.text, len(command.simple.scope)
    if "here-document-" not in text:
        return text
    simples = {id(act.command.simple): act.command.simple for act in scene.acts if act.command}
    feeding = [s.stdin for s in simples.values() if s.stdin and len(s.scope) >= depth and s.text in text]
    return "\n".join([text, *feeding])


def _field(args: Any, name: str) -> Any:
    if name in args:
        return args[name]
    for part in name.split("."):
        args = args.get(part) if isinstance(args, dict) else None
    return args
