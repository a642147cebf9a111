"""The finder reads rule files and their imports. A project's file can't lead it outside the project."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from reflection_guard import hosts
from reflection_guard.errors import GuardError
from reflection_guard.learning.adoption import markdown
from reflection_guard.projects import checkout_of
from reflection_guard.text.files import decode

MAX_BYTES = 500_000
_MOST_HOPS = 5
_DEEPEST = 6
_NOT_OURS = {"node_modules", "vendor", "third_party", "dist", "build", "target", "venv", "site-packages"}
_NOT_OURS |= {"fixtures", "__fixtures__", "testdata", "templates"}
_PROSE = (".md", ".mdc", ".markdown", ".txt")
_FRONT = re.compile(r"\A\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^([\w-]+)[ \t]*:(.*(?:\n(?:[ \t-].*|(?=\n)))*)", re.MULTILINE)
_GLOB = re.compile(r"(?:\{[^{}]*\}|[^\s,\"'\[\]{}])+")
_ALL = {"*", "**", "**/*"}


class Reach(NamedTuple):
    """What a file's front matter says about when its rules hold."""

    globs: tuple[str, ...] = ()  # the rules hold only for these files
    on_request: bool = False  # they hold only when someone calls for them


@dataclass
class RuleFile:
    path: Path
    governs: Path | None  # None is everywhere
    reach: Reach
    document: markdown.Document
    loaded_by: set[str]
    text: str


@dataclass
class Finder:
    root: Path  # the project's checkout
    files: dict[Path, RuleFile] = field(default_factory=dict)  # by real path
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # of files that were named

    def find_all(self) -> None:
        for path, governs, name in (*self._the_users(), *self._the_projects()):
            try:
                if governs and not path.resolve().is_relative_to(self.root):
                    raise GuardError(f"{path} links outside the project, so it was not read. Name it to adopt it.")
                self._read(path, governs, {name})
            except GuardError as error:
                self.notes += [str(error)] * (str(error) not in self.notes)  # several assistants load one file

    def take(self, paths: list[Path]) -> None:
        known = [(path.resolve(), *facts) for path, *facts in (*self._the_users(), *self._the_projects())]
        for path in (path.parent.resolve() / path.name for path in paths):
            found = [(governs, str(name)) for real, governs, name in known if real == Path(os.path.realpath(path))]
            try:
                governs = found[0][0] if found else self._governed_by(path)
                self._read(path, Path(governs) if governs else None, {name for _, name in found})
            except GuardError as error:
                self.failures.append(str(error))

    def _governed_by(self, path: Path) -> Path:
        if path.is_file() and not path.is_relative_to(self.root):
            if other := checkout_of(str(path.parent)):
                raise GuardError(f"{path} is outside this project. Add `--project {other.root}` to adopt it there.")
            self.notes.append(f"{path} is outside the project. Since you named it, its rules hold in {self.root}.")
        return self.root

    def _the_users(self) -> Iterator[tuple[Path, Path | None, str]]:
        for name, one in hosts.rule_files().items():
            for glob in one.in_home:
                yield from ((path, None, name) for path in sorted(one.home().glob(glob)))

    def _the_projects(self) -> Iterator[tuple[Path, Path | None, str]]:
        """Yield the project's files. Outside git, the folders below may be anyone's projects, and are left out."""
        globs = [(glob, name) for name, one in hosts.rule_files().items() for glob in one.in_a_folder]
        deepest = _DEEPEST if checkout_of(str(self.root)) else 0
        for top, folders, names in os.walk(self.root):
            folder = Path(top)
            here = {*folders, *names}
            for glob, name in globs:
                if glob.partition("/")[0] in here:
                    yield from ((path, folder, name) for path in sorted(folder.glob(glob)))
            below = sorted(folders) if len(folder.relative_to(self.root).parts) < deepest else []
            folders[:] = [
                name
                for name in below
                if not (name.startswith(".") or name in _NOT_OURS or os.path.lexists(folder / name / ".git"))
            ]

    def _read(self, path: Path, governs: Path | None, loaded_by: set[str], via: tuple[RuleFile, ...] = ()) -> None:
        real = Path(os.path.realpath(path))
        if known := self.files.get(real):
            known.loaded_by |= loaded_by
            return
        reach, body = _front_matter(_text(path))
        reach = via[-1].reach if via and not any(reach) else reach
        self.files[real] = file = RuleFile(real, governs, reach, markdown.parse(body), set(loaded_by), body)
        for name, line in file.document.imports:
            try:
                self._import(name, (*via, file))
            except GuardError as error:
                self.notes.append(f"{path}:{line}: {error}")

    def _import(self, name: str, via: tuple[RuleFile, ...]) -> None:
        if not name.lower().endswith(_PROSE) and not name.startswith(("/", "~/", "../")):
            return  # a package, a person, or a file of code
        file = via[-1]
        target = Path(os.path.realpath(file.path.parent / os.path.expanduser(name)))
        if file.governs and not target.is_relative_to(self.root):
            raise GuardError(f"@{name} is outside the project, so it was not read. Name that file to adopt it.")
        if target in (one.path for one in via):
            loop = " -> ".join(path.name for path in (*(one.path for one in via), target))
            raise GuardError(f"@{name} makes an import loop ({loop}). Each file was read once.")
        if len(via) > _MOST_HOPS:
            raise GuardError(f"@{name} is more than {_MOST_HOPS} imports deep, so it was not read.")
        if name.lower().endswith(_PROSE):
            self._read(target, file.governs, file.loaded_by, via)


def _text(path: Path) -> str:
    try:
        if not path.is_file():
            raise GuardError(f"{path} is not a file." if path.exists() else f"There is no file {path}.")
        size = path.stat().st_size
        if size > MAX_BYTES:
            most = f"{MAX_BYTES / 1e6:g} MB"
            raise GuardError(f"{path} is too large for a rule file ({size / 1e6:.1f} MB; at most {most}). Split it up.")
        text = decode(path.read_bytes())
    except OSError as error:
        raise GuardError(f"Can't read {path}: {error.strerror}.") from error
    if "\0" in text:
        raise GuardError(f"{path} is not text. A rule file is Markdown.")
    return text


def _front_matter(text: str) -> tuple[Reach, str]:
    """Split off the front matter, which in Cursor's files is often not valid YAML. The body keeps its line numbers."""
    found = _FRONT.match(text)
    fields = {key.lower(): re.sub(r"\s#.*", "", value) for key, value in _FIELD.findall(found[1])} if found else {}
    if not found or not fields:
        return Reach(), text
    body = "\n" * found[0].count("\n") + text[found.end() :]
    always = fields.get("alwaysapply", "").strip(" \n\"'").lower()
    listed = " ".join(fields.get(key, "") for key in ("globs", "paths", "applyto"))
    globs = tuple(glob for glob in _GLOB.findall(listed) if glob not in ("-", "null", "~"))
    if always == "true" or _ALL.intersection(globs):
        return Reach(), body
    return Reach(globs, on_request=not globs and always == "false"), body
