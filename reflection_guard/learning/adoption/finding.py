"""Finds rule files and follows their imports. A project's file can't lead us to read anything outside the project."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from reflection_guard.errors import GuardError
from reflection_guard.learning.adoption import front_matter, markdown
from reflection_guard.learning.adoption.assistants import assistants
from reflection_guard.projects.checkouts import checkout_of
from reflection_guard.text.files import decode

MAX_BYTES = 500_000
_MOST_HOPS, _DEEPEST = 5, 6
_NOT_OURS = {"node_modules", "vendor", "third_party", "dist", "build", "target", "venv", "site-packages"}
_NOT_OURS |= {"fixtures", "__fixtures__", "testdata", "templates"}
_PROSE = (".md", ".mdc", ".markdown", ".txt")


@dataclass
class RuleFile:
    path: Path
    governs: Path | None  # None is everywhere
    reach: front_matter.Reach
    document: markdown.Document
    loaded_by: set[str]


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
        for name, one in assistants().items():
            for glob in one.in_home:
                yield from ((path, None, name) for path in sorted(one.home().glob(glob)))

    def _the_projects(self) -> Iterator[tuple[Path, Path | None, str]]:
        """Outside git, the folders below may be anyone's projects."""
        globs = [(glob, name) for name, one in assistants().items() for glob in one.in_a_folder]
        deepest = _DEEPEST if checkout_of(str(self.root)) else 0
        for top, folders, names in os.walk(self.root):
            folder, here = Path(top), {*folders, *names}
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
        if known := self.files.get(real := Path(os.path.realpath(path))):
            known.loaded_by |= loaded_by
            return
        reach, body = front_matter.split(_text(path))
        reach = via[-1].reach if via and not any(reach) else reach
        self.files[real] = file = RuleFile(real, governs, reach, markdown.parse(body), set(loaded_by))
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
        if (size := path.stat().st_size) > MAX_BYTES:
            most = f"{MAX_BYTES / 1e6:g} MB"
            raise GuardError(f"{path} is too large for a rule file ({size / 1e6:.1f} MB; at most {most}). Split it up.")
        text = decode(path.read_bytes())
    except OSError as error:
        raise GuardError(f"Can't read {path}: {error.strerror}.") from error
    if "\0" in text:
        raise GuardError(f"{path} is not text. A rule file is Markdown.")
    return text
