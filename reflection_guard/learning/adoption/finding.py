"""The finder reads rule files and their imports into passages. A project's file can't lead it outside the project."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from reflection_guard import hosts
from reflection_guard.english import rule_files
from reflection_guard.errors import GuardError
from reflection_guard.projects import checkout_of
from reflection_guard.text.files import decode

_MARK = re.compile(r"<!--\s*reflection-guard:\s*(begin|end)\s*-->")
_LESSON = re.compile(r"<!--\s*(L\d+)\s*-->")
_IMPORT = re.compile(r"(?<![^\s(])@((?:\\ |[^\s`),;])+)")
_TAG = re.compile(r"^ {0,3}<(/?[A-Za-z][\w-]*(?: [^<>\n]*)?)(?<!/)>[ \t]*$", re.MULTILINE)
_TAGGED = "\ue000"
_SAMPLES = ("example", "script", "style", "pre", "template", "bad", "good")
_LISTS = ("bullet_list", "ordered_list")
_COMMAND = re.compile(r"[\w./-]+(?: [\w./:=@-]+)*")
_SETS_THE_SCENE = ("cd", "pushd", "export", "source", ".")
_SHELLS = ("", "sh", "bash", "zsh", "shell", "console")
_MOST_STEPS = 8


@dataclass
class Passage:
    """A passage is a paragraph, a list item's own text, or a table's cell."""

    text: str
    line: int
    headings: tuple[str, ...]
    title: str  # the first heading, if it is of the top level
    leads: tuple[str, ...] = ()  # lead-ins such as "Never:", the nearest last
    beside: list[str] = field(default_factory=list)  # the items under it, or the other cells of its row
    promoted: str | None = None  # in our own marked section: the lesson's id, or "" if none is given


@dataclass
class Document:
    passages: list[Passage] = field(default_factory=list)
    imports: list[tuple[str, int]] = field(default_factory=list)  # with their lines
    code: list[str] = field(default_factory=list)


def parse(text: str) -> Document:
    # A tag such as <important if="…"> would hide the Markdown in it, as HTML. It limits that as a heading would.
    text = _TAG.sub(rf"# {_TAGGED}\1", text)
    walk = _Walk()
    walk.blocks(Node(MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)).children, ())
    return walk.document


def _plain(node: Node) -> str:
    """Return the text without emphasis and links, but with the backticks round code."""
    if node.type == "code_inline":
        return f"`{node.content}`"
    if node.type in ("softbreak", "hardbreak"):
        return "\n"
    if node.type in ("s", "image") or (node.type == "html_inline" and node.content.startswith("<!--")):
        return ""
    if node.type in ("text", "html_inline"):
        return node.content.replace("\xa0", " ").replace("’", "'")
    inner = "".join(map(_plain, node.children))
    return f"{node.markup}{inner}{node.markup}" if node.markup == "__" and inner.isidentifier() else inner


class _Walk:
    def __init__(self) -> None:
        self.document = Document()
        self._headings: dict[int, str] = {}
        self._tags: dict[str, str] = {}
        self._title = ""
        self._ours = False  # inside the section that `promote` writes

    def blocks(self, nodes: list[Node], leads: tuple[str, ...], *, in_an_item: bool = False) -> None:
        last: Passage | None = None
        for place, node in enumerate(nodes):
            if node.type == "fence" and not leads:
                self._checklist(node, nodes[max(0, place - 2) : place])
            if node.type == "paragraph":
                last = self._passage(node.children[0], leads)
                continue
            introduces = last and (in_an_item or last.text.endswith(":") or not last.text.endswith((".", "!")))
            inner = (*leads, last.text) if last and introduces and not rule_files.ONLY_URGES.find(last.text) else leads
            start = len(self.document.passages)
            self._block(node, inner)
            if last and introduces:
                last.beside += [one.text for one in self.document.passages[start:]]
            last = None

    def _block(self, node: Node, leads: tuple[str, ...]) -> None:
        if node.type == "heading" and _plain(node).startswith(_TAGGED):
            name, _, attributes = _plain(node)[1:].partition(" ")
            if name.startswith("/"):
                self._tags.pop(name[1:], None)
            elif name not in ("br", "hr", "img"):
                self._tags[name] = re.sub(r"[=\"]+", " ", attributes).strip() or name.replace("_", " ")
        elif node.type == "heading":
            level = int(node.tag[1])
            self._title = _plain(node) if level == 1 and not self._headings else self._title
            self._headings = {n: text for n, text in self._headings.items() if n < level} | {level: _plain(node)}
        elif node.type in _LISTS:
            for item in node.children:
                self.blocks(item.children, leads, in_an_item=True)
        elif node.type == "blockquote":  # mostly a call-out. After a lead-in it is a sample
            self.blocks([] if leads else node.children, leads)
        elif node.type == "table":
            self._table(node, leads)
        elif node.type in ("fence", "code_block"):
            self.document.code.append(node.content)
        elif node.type == "html_block":
            for mark in _MARK.findall(node.content):
                self._ours = mark == "begin"

    def _checklist(self, fence: Node, before: list[Node]) -> None:
        """Take a checklist only straight after the words that name its occasion, since prose between may limit it."""
        texts = [_plain(node) if node.type in ("heading", "paragraph") else "" for node in before]
        if texts and rule_files.ONLY_URGES.find(texts[-1]):
            texts.pop()
        occasion = rule_files.handing_in(texts[-1]) if texts else None
        if not occasion or self._in_a_sample():
            return
        headings = (*self._headings.values(), *self._tags.values())
        first = (fence.map or (0, 0))[0] + 2
        for offset, command, comment in _steps(fence.content, fence.info):
            passage = Passage(f"Run `{command}`", first + offset, headings, self._title, (occasion,), [comment])
            self.document.passages.append(passage)

    def _in_a_sample(self) -> bool:
        return any(word in _SAMPLES for tag in self._tags for word in re.split(r"s?(?:[_-]|$)", tag))

    def _table(self, table: Node, leads: tuple[str, ...]) -> None:
        head, *rows = (row for part in table.children for row in part.children)
        for row in rows:
            texts = [_plain(cell) for cell in row.children]
            for column, (title, cell) in enumerate(zip(head.children, row.children, strict=False)):
                passage = self._passage(cell.children[0], (*leads, _plain(title)), row)
                passage.beside = [
                    f"{_plain(name)}: {text}"
                    for other, (name, text) in enumerate(zip(head.children, texts, strict=False))
                    if other != column
                ]

    def _passage(self, inline: Node, leads: tuple[str, ...], placed: Node | None = None) -> Passage:
        line = ((placed or inline).map or (0, 0))[0] + 1
        text = _plain(inline).strip()
        passage = Passage(text, line, (*self._headings.values(), *self._tags.values()), self._title, leads)
        if self._in_a_sample():
            return passage
        if self._ours:
            passage.promoted = "".join(_LESSON.findall(inline.content)[-1:])
        self.document.passages.append(passage)
        for offset, prose in enumerate(re.sub(r"`[^`\n]*`", "", text).split("\n")):
            names = (name.rstrip(".:").replace("\\ ", " ") for name in _IMPORT.findall(prose))
            self.document.imports += [(name, line + offset) for name in names if name]
        return passage


def _steps(code: str, language: str) -> list[tuple[int, str, str]]:
    """List a checklist's commands with their lines and comments, if all are plain and all are asked for."""
    found = []
    for offset, line in enumerate(code.splitlines()):
        commands, _, comment = line.removeprefix("$ ").partition("#")
        if rule_files.mentions("of_a_choice", comment):
            return []
        for command in filter(None, (" ".join(one.split()) for one in commands.split("&&"))):
            if not _COMMAND.fullmatch(command) or command.split()[0] in _SETS_THE_SCENE:
                return []
            if not command.startswith("git "):  # the handing in itself
                found.append((offset, command, comment.strip()))
    return found if language.strip().lower() in _SHELLS and len(found) <= _MOST_STEPS else []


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
    """A file's front matter says when its rules hold."""

    globs: tuple[str, ...] = ()  # the rules hold only for these files
    on_request: bool = False  # they hold only when someone calls for them


@dataclass
class RuleFile:
    path: Path
    governs: Path | None  # None is everywhere
    reach: Reach
    document: Document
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
        self.files[real] = file = RuleFile(real, governs, reach, parse(body), set(loaded_by), body)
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
