"""This module finds every program that a shell line really runs, behind whatever launches it, and its arguments."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from reflection_guard.errors import TooLarge
from reflection_guard.gates.shell import wrappers
from reflection_guard.gates.shell.parser import MAX_COMMANDS, MAX_DEPTH, Simple, parse

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_PYTHON = re.compile(r"python[\d.]*")
_NONE: frozenset[str] = frozenset()
_LAUNCHERS = {name.rsplit(" ", cut)[0] for name in wrappers.WRAPPERS if " " in name for cut in (1, 2)}
_VERSIONED = re.compile(r"((?:python|pypy|pip)\d)\.\d+t?|(ruby|gem|php|perl|node|lua|gcc|g\+\+|clang)-?\d[\d.]*")
_MAX_LISTED = 50
_FILTERS = ("grep", "egrep", "sort", "uniq", "head", "tail")
_NOT = ("!", "-not")


@dataclass(slots=True)
class Command:
    program: str
    words: list[str]
    simple: Simple
    folder: str = ""
    via: tuple[str, ...] = ()
    flags: set[str] = field(default_factory=set)
    values: dict[str, str] = field(default_factory=dict)
    operands: list[str] = field(default_factory=list)
    doubtful: set[int] = field(default_factory=set)  # operands that may be an unknown option's value
    launcher: "Command | None" = field(default=None, compare=False, repr=False)
    shell_folder: str = ""  # where its redirections start from, which `git -C` doesn't move

    def __post_init__(self) -> None:
        self.shell_folder = self.folder
        valued = wrappers.VALUED.get(self.program, _NONE)
        joined = _NONE
        words = iter(self.words)
        after_option = False
        for word in words:
            if word == "--":
                self.operands += words
            elif word.startswith("-") and len(word) > 1:
                after_option = self._take_option(word, words, valued, joined) and self.program != "git"
                if word == "-C" and self.program == "git" and not self.operands:
                    self.folder = resolve(self.folder, self.values["-C"])[-4096:]
            else:
                if after_option:
                    self.doubtful.add(len(self.operands))
                if not self.operands and self.program == "git":
                    valued = wrappers.VALUED.get(f"git {word}", _NONE)
                    joined = wrappers.JOINED.get(f"git {word}", _NONE)
                self.operands.append(word)
                after_option = False

    def _take_option(self, word: str, rest: Iterator[str], valued: frozenset[str], joined: frozenset[str]) -> bool:
        """Tell whether the next word may still be this option's value."""
        name, equals, value = word.partition("=")
        self.flags.update((word, name))
        if word.startswith("--") or self.program in wrappers.UNBUNDLED:
            if equals or name in valued:
                self.values[name] = value if equals else next(rest, "")
            return not equals and name not in valued
        for position, letter in enumerate(word[1:20], 2):
            if not letter.isalnum():
                break
            self.flags.add(f"-{letter}")
            if f"-{letter}" in joined:
                return False
            if f"-{letter}" in valued:
                self.values[f"-{letter}"] = word[position:] or next(rest, "")
                return False
        return True

    def subcommands(self) -> list[str]:
        """Return the words that may be its first subcommand."""
        last = 0
        while last in self.doubtful:
            last += 1
        first = self.operands[: last + 1]
        return [*first, "run", script] if (script := self.package_script()) else first

    def package_script(self) -> str | None:
        """Return the "test" of `pnpm test` and of `pnpm run test`."""
        if self.program not in wrappers.PACKAGE_RUNNERS:
            return None
        operands = self.operands[2:] if self.operands[:1] == ["workspace"] else self.operands
        names = operands[1:2] if operands[:1] in (["run"], ["run-script"]) else operands[:1]
        return names[0] if names and names[0] not in wrappers.RUNNERS_OWN else None

    def has_subcommands(self, wanted: tuple[str, ...]) -> bool:
        if (script := self.package_script()) and wanted in ((script,), ("run", script)):
            return True
        matched = 0
        for position, operand in enumerate(self.operands):
            if matched == len(wanted):
                break
            if operand == wanted[matched]:
                matched += 1
            elif position not in self.doubtful:
                return False
        return matched == len(wanted)


def commands(line: str, folder: str = "") -> list[Command]:
    found: list[Command] = []
    _read(line, folder, (), None, found)
    return found


def resolve(folder: str, path: str) -> str:
    return path if path.startswith(("/", "~", "$")) else posixpath.join(folder, path)


def _read(line: str, folder: str, via: tuple[str, ...], launcher: Command | None, found: list[Command]) -> None:
    folders: dict[tuple[int, ...], str] = {(): folder}
    for simple in parse(line, len(via)):
        scope = simple.scope
        while scope not in folders:
            scope = scope[:-1]
        _follow(simple.words, simple, folders[scope], via, launcher, found)
        if simple.words[:1] in (["cd"], ["pushd"], ["popd"]):
            target = simple.words[-1] if len(simple.words) > 1 else "~"
            back = target == "-" or simple.words[0] == "popd"
            folders[simple.scope] = folder if back else resolve(folders[scope], target)[-4096:]


def _follow(
    words: list[str], simple: Simple, folder: str, via: tuple[str, ...], launcher: Command | None, found: list[Command]
) -> None:
    if len(via) > MAX_DEPTH or len(found) > MAX_COMMANDS:
        raise TooLarge(f"the shell line has over {MAX_DEPTH} levels or {MAX_COMMANDS:,} commands")
    name, rest = (words[0].rpartition("/")[2], words[1:]) if words else ("", [])
    found.append(command := Command(name, rest, simple, folder, via, launcher=launcher))
    for plain in _unversioned(name):
        found.append(Command(plain, rest, simple, folder, (*via, name), launcher=command))
    name, rest = _whole_name(name, rest)
    if wrapper := wrappers.WRAPPERS.get(name):
        inner = _launched(wrapper, rest)
        if inner[:1] in (["-c"], ["-S"]):  # flock -c, env -S
            _read(" ".join(inner[1:]), folder, (*via, name), command, found)
        elif wrapper.script:
            script = " ".join(inner) or (simple.stdin or "" if name == "ssh" else "")
            _read(script, folder, (*via, name), command, found)
        elif inner:
            for filled in _fed(command, inner) if name == "xargs" else [inner]:
                _follow(filled, simple, folder, (*via, name), command, found)
    elif name in wrappers.SHELLS:
        _read(_script(command), folder, (*via, name), command, found)
    elif name == "find":
        for inner in _executed(rest):
            for filled in _filled(inner, "{}", found_by(rest)):
                _follow(filled, simple, folder, (*via, name), command, found)
    elif "-m" in command.flags and _PYTHON.fullmatch(name):
        start = next(i for i, word in enumerate([*rest, ""]) if word == "-m" or not word.startswith("-"))
        if rest[start : start + 1] == ["-m"]:
            _follow(rest[start + 1 :], simple, folder, (*via, "python -m"), command, found)


def _unversioned(name: str) -> list[str]:
    """python3.12 is python3 too. It is not python, since "use python3, not python" is a common rule."""
    if not (versioned := _VERSIONED.fullmatch(name)):
        return []
    return [versioned[1] or versioned[2], *(["pip"] if name.startswith("pip") else [])]


def _whole_name(name: str, words: list[str]) -> tuple[str, list[str]]:
    """`docker compose -f x.yml exec web ls` is "docker compose exec", and then `web ls`."""
    while name in _LAUNCHERS:
        position = 0
        valued = wrappers.VALUED.get(name, _NONE)
        while position < len(words) and words[position].startswith("-"):
            position += 1 + (words[position] in valued)
        longer = f"{name} {''.join(words[position : position + 1])}"
        if longer not in wrappers.WRAPPERS and longer not in _LAUNCHERS:
            break
        name = longer
        words = words[position + 1 :]
    return name, words


def _fed(xargs: Command, inner: list[str]) -> list[list[str]]:
    """Return the command that xargs runs, with what the line shows of its input."""
    items = listed_by(xargs.simple.piped_from)
    own = xargs.words[: -len(inner)]
    for word, following in zip(own, [*own[1:], ""], strict=False):
        if word.startswith("-I"):
            return _filled(inner, word[2:] or following, items)
    return [inner + items]


def _filled(words: list[str], mark: str, items: list[str]) -> list[list[str]]:
    if not (mark and items and 0 < sum(word.count(mark) for word in words) < 10):
        return [words]
    if mark in words:
        return [[item for word in words for item in (items if word == mark else [word.replace(mark, items[0])])]]
    return [[word.replace(mark, item) for word in words] for item in items[:4]]


def _launched(wrapper: wrappers.Wrapper, words: list[str]) -> list[str]:
    if wrapper.dashes and "--" in words:
        return words[words.index("--") + 1 :]
    position = 0
    own = wrapper.operands
    while position < len(words):
        word = words[position]
        if word in wrapper.inert:
            return []
        if word in ("-c", "-S") and word not in wrapper.valued and " " in "".join(words[position:][1:2]):
            break
        if word.startswith("-"):
            # In `sudo -Eu root` the last letter takes the value; in `xargs -n1` it has it already.
            letters = [f"-{letter}" in wrapper.valued for letter in word[1:20]]
            bundled = word[1:2] != "-" and letters[-1:] == [True] and not any(letters[:-1])
            position += word in wrapper.valued or bundled
        elif own:
            own -= 1
        elif wrapper.script or not (_ASSIGNMENT.match(word) or word in ("{", "!")):
            break
        position += 1
    return words[position:]


def _script(shell: Command) -> str:
    """Return what a shell is given to run: after -c, or on its standard input."""
    words = shell.words
    for position, word in enumerate(words):
        if word == "--command" or re.fullmatch(r"-[a-z]*c[a-z]*", word):
            return next((word for word in words[position + 1 :] if not word.startswith("-")), "")
        is_a_value = position and re.fullmatch(r"[-+][a-z]*[oO]", words[position - 1])
        if word == "-n" or not (word.startswith(("-", "+")) or is_a_value or shell.program == "su"):
            return (standard_input(shell.simple) or "") if "-s" in shell.flags else ""
    return standard_input(shell.simple) or ""


def standard_input(simple: Simple) -> str | None:
    return simple.stdin if simple.stdin is not None or not simple.piped_from else output(simple.piped_from)


def output(simple: Simple) -> str | None:
    """Return what it prints, where the line itself shows that."""
    if simple.words[:1] in (["echo"], ["printf"]):
        words = [word for word in simple.words[1:] if word not in ("-e", "-n", "%s", "%s\\n")]
        return " ".join(words).replace("\\n", "\n")
    return simple.stdin if simple.words in (["cat"], ["cat", "-"]) else None


def _executed(words: list[str]) -> Iterator[list[str]]:
    inner: list[str] | None = None
    for word in [*words, ";"]:
        if inner is None:
            inner = [] if word in ("-exec", "-execdir", "-ok", "-okdir") else None
        elif word in (";", "+"):
            yield inner
            inner = None
        else:
            inner.append(word)


def found_by(words: list[str]) -> list[str]:
    """`find src -name '*.py'` gives src/*.py."""
    words = words[1:] if words[:1] in (["-L"], ["-H"], ["-P"]) else words
    roots = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), words))[:_MAX_LISTED] or ["."]
    tests = list(takewhile(lambda word: not word.startswith(("-exec", "-ok")), words))
    # What comes before "-prune -o" is what the search leaves out.
    while "-prune" in tests and "-o" in tests[tests.index("-prune") :]:
        tests = tests[tests.index("-o", tests.index("-prune")) + 1 :]
    names = []
    places = []
    depth = 0  # the depth is that within a negated group
    for before, test, value in zip(["", *tests], tests, tests[1:], strict=False):
        if depth or before in _NOT:
            depth += {"(": 1, ")": -1}.get(test, 0)
        elif test in ("-name", "-iname"):
            names.append(value)
        elif test in ("-path", "-ipath", "-wholename"):
            places.append(value)
    found = [posixpath.join(root, name) for root in roots for name in names[:_MAX_LISTED] or ["*"]]
    return [path[:500] for path in (found + places)[:_MAX_LISTED]]


def listed_by(simple: Simple | None) -> list[str]:
    while simple and simple.piped_from and simple.words[:1] and simple.words[0] in _FILTERS:
        simple = simple.piped_from
    if not (simple and simple.words):
        return []
    name, *words = simple.words
    if name == "find":
        return found_by(words)
    options = [word for word in words if word.startswith("-")]
    operands = [word[:500] for word in words if not word.startswith("-")][:_MAX_LISTED]
    if name in ("ls", "echo"):
        return operands
    lists_files = any(word == "--files-with-matches" or (word[1:].isalpha() and "l" in word) for word in options)
    if (name in ("grep", "egrep", "rg") and lists_files) or (name == "git" and operands[:1] == ["ls-files"]):
        return operands[1:]
    return []
