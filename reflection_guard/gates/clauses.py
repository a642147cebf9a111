"""A matcher decides whether a clause holds for an act, in the scene that surrounds the act."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, TypeVar, cast

from reflection_guard.errors import TooLarge
from reflection_guard.gates.acts import Act, acts_of, size, strings
from reflection_guard.gates.asking import asked_for
from reflection_guard.gates.deeds import Ways
from reflection_guard.gates.format import Clause, compiled
from reflection_guard.gates.paths import glob_pattern
from reflection_guard.gates.places import EVERY_BRANCH, Places, branches_of, file_of, is_scratch
from reflection_guard.gates.session import Session, Step
from reflection_guard.gates.shell import wrappers
from reflection_guard.gates.shell.commands import Command
from reflection_guard.gates.shell.status import succeeded_if

T = TypeVar("T")


@dataclass(slots=True)
class Scene:
    """A scene surrounds an act: the call that it is part of, the session so far, and the facts of the place."""

    acts: list[Act]
    session: Session
    places: Places
    ways: Ways
    said: str = ""
    position: int = 0
    # What a clause found on the way, which bears on the answer.
    order_is_lost: bool = False
    result_was_hidden: bool = False
    # What holds for the whole line is worked out once, however many commands the line has.
    known: dict[object, Any] = field(default_factory=dict)

    def once(self, key: object, compute: Callable[[], T]) -> T:
        if key not in self.known:
            self.known[key] = compute()
        return cast(T, self.known[key])

    def deeds(self, act: Act) -> frozenset[str]:
        return self.once(("deeds", id(act)), lambda: self.ways.deeds_of(act, self.places))

    def branches(self, act: Act) -> list[str]:
        return self.once(("branches", id(act)), lambda: self._branches(act))

    def _branches(self, act: Act) -> list[str]:
        switches = self.once("switches", lambda: [(n, one) for n, one in enumerate(self.acts) if _may_switch(one)])
        return branches_of([other for place, other in switches if place < self.position], act, self.places)

    def added(self, act: Act) -> str:
        """Return the lines of a write that were not there before."""
        return self.once(("added", id(act)), lambda: self._added(act))

    def _added(self, act: Act) -> str:
        old = act.args.get("old", act.args.get("old_string"))
        if not isinstance(old, str):
            file = None if act.only_adds else file_of(act)
            old = self.places.text(file) if file else ""
        if not old:
            return act.text
        kept = Counter(map(str.strip, old.splitlines()))
        new = []
        for line in act.text.splitlines():
            kept[line.strip()] -= 1
            if kept[line.strip()] < 0:
                new.append(line)
        return "\n".join(new)


def _may_switch(act: Act) -> bool:
    return bool(act.command and act.command.program == "git" and act.command.operands[:1] in (["checkout"], ["switch"]))


@dataclass(frozen=True, slots=True)
class Program:
    """A program such as "git reset --hard" is a name, its subcommands, and flags that must all be there."""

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
    bundle = is_bundle(flag) and command.program not in wrappers.UNBUNDLED
    return bundle and all(f"-{letter}" in command.flags for letter in flag[1:])


def is_bundle(flag: str) -> bool:
    return 2 < len(flag) < 6 and flag[1:].isalpha()


class Milestone(NamedTuple):
    """A milestone is an act that an `after` or a `since` table matches."""

    place: int  # in its line
    is_after: bool
    must_pass: bool = False
    command: Command | None = None


class Matcher:
    def __init__(self, clause: Clause, home: str, *, exempts: bool = False) -> None:
        self.clause = clause
        self.exempts = exempts  # it is an [[unless]]
        self.home = home
        self.tool_globs = [name.lower() for name in clause.on if "*" in name]
        self.on = frozenset("*" if "*" in name else name for name in clause.on)
        self.programs = [Program.named(text) for text in clause.program]
        self.globs = [glob_pattern(glob, home) for glob in clause.path]
        units = ("chars", "words", "lines", "sentences")
        self.limits = [(u, limit) for u in units if (limit := getattr(clause, f"max_{u}")) is not None]
        self.after = [Matcher(earlier, home) for earlier in clause.after]
        self.since = [Matcher(earlier, home) for earlier in clause.since]

    def holds(self, act: Act, scene: Scene) -> bool:
        clause = self.clause
        command = act.command
        if self.on and act.on not in self.on and not self._is_its_tool(act.on):
            return False
        if (self.programs or clause.flags or clause.via) and not (command and self._runs(command)):
            return False
        if clause.does and scene.deeds(act).isdisjoint(clause.does):
            return False
        if clause.args and not any(compiled(clause.args).search(word) for word in act.arguments):
            return False
        for name, pattern in clause.fields.items():
            if not any(compiled(pattern).search(text) for text in strings(_field(act.args, name))):
                return False
        if self.globs and not any(compiled(glob).search(path) for glob in self.globs for path in act.paths):
            return False
        if clause.text or clause.missing or self.limits:
            if (self.programs or clause.does) and command and act.on == "shell":
                if not self._text_holds(_own_text(command, scene)):
                    return False
            elif not scene.once((self, id(act.text)), lambda: self._text_holds(self.text_of(act))):
                return False
        if clause.said and not scene.once((self, "said"), lambda: compiled(clause.said).search(scene.said)):
            return False
        if clause.adds and not self._adds(act, scene):
            return False
        if clause.branch and not self._on_its_branch(scene.branches(act)):
            return False
        if clause.asked and not scene.once((self, "asked"), lambda: self._was_asked(scene.session)):
            return False
        return not self.after or self._came_after(scene)

    def _is_its_tool(self, tool: str) -> bool:
        return tool != "reply" and any(fnmatchcase(tool.lower(), glob) for glob in self.tool_globs)

    def _adds(self, act: Act, scene: Scene) -> bool:
        pattern = compiled(f"(?m){self.clause.adds}")
        return act.on == "write" and bool(pattern.search(act.text) and pattern.search(scene.added(act)))

    def _on_its_branch(self, branches: list[str]) -> bool:
        """A push to several branches is stopped for any one of them, and exempt only if all of them are."""
        fits = [any(fnmatchcase(branch, glob) for glob in self.clause.branch) for branch in branches]
        return bool(fits) and all(fits) if self.exempts else any(fits) or EVERY_BRANCH in branches

    def _was_asked(self, session: Session) -> bool:
        return asked_for(compiled(f"(?i){self.clause.asked}"), session.asked or "", session.question)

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
        here = scene.once((self, "order"), lambda: self._marks(scene.acts, scene))
        if earlier := [mark for mark in here if mark.place < scene.position]:
            mark = earlier[-1]
            now = scene.acts[scene.position].command
            hidden = bool(mark.must_pass and mark.command and not succeeded_if(mark.command, now))
            scene.result_was_hidden |= hidden
            return mark.is_after and not hidden
        for step in reversed(scene.session.steps):
            if marks := self._marks_of(step, scene):
                return marks[-1].is_after and (not marks[-1].must_pass or _passed(step, marks[-1], scene))
        scene.order_is_lost |= not scene.session.whole
        return False

    def _marks_of(self, step: Step, scene: Scene) -> list[Milestone]:
        if step.matches is None or len(step.matches) > 2000:
            step.matches = {}
        if self not in step.matches:
            try:
                if "acts" not in step.matches:
                    step.matches["acts"] = acts_of(step.tool, step.args, step.project, self.home)
                step.matches[self] = self._marks(step.matches["acts"], scene)
            except TooLarge:
                step.matches[self] = []
        marks: list[Milestone] = step.matches[self]
        return marks

    def _marks(self, acts: list[Act], scene: Scene) -> list[Milestone]:
        line = Scene(acts, Session(), scene.places, scene.ways)
        marks = []
        awaited = None
        for line.position, act in enumerate(acts):
            if found := _matching(self.after, act, line):
                must_pass = all(matcher.clause.passed for matcher in found)
                marks.append(Milestone(line.position, True, must_pass, act.command))
                awaited = act.command.simple if act.command else None
            elif _matching(self.since, act, line):
                # `pytest > log` and `pytest | tee log` are no edit after the tests.
                simple = act.command.simple if act.command else None
                if not (awaited and simple and (simple is awaited or simple.piped_from is awaited)):
                    marks.append(Milestone(line.position, False))
        return marks


def _matching(matchers: list[Matcher], act: Act, line: Scene) -> list[Matcher]:
    """Return the tables that match. A temporary file is no edit, unless the table names its path."""
    if act.unsure:
        return []
    return [one for one in matchers if one.holds(act, line) and (one.globs or act.on != "write" or not is_scratch(act))]


def _passed(step: Step, mark: Milestone, scene: Scene) -> bool:
    if step.outcome == "unreported":
        return True
    hidden = bool(mark.command and not succeeded_if(mark.command, None))
    scene.result_was_hidden |= hidden
    return step.outcome == "ok" and not hidden


def _own_text(command: Command, scene: Scene) -> str:
    """Return the command as written, with the here-documents that feed it or its substitutions."""
    text = command.simple.text
    depth = len(command.simple.scope)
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
