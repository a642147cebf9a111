"""These functions find the files that a command or a patch touches, and match globs against them."""

import posixpath
import re
from itertools import pairwise

from reflection_guard.gates.shell import wrappers
from reflection_guard.gates.shell.commands import Command, found_by, standard_input

# Marks the absolute spelling of a path inside the project. Only absolute globs match it, so that
# "vendor/**" doesn't catch all of a project that happens to live under /srv/vendor.
_ABSOLUTE = "\x01"
_HOME = re.compile(r"^(?:~|\$HOME|\$\{HOME\})(?=/|$)")
_PATCHED = re.compile(
    r"^(?:\*\*\* (?:(?:Add|Update|Delete) File|Move to): *([^\n]+)"
    r"|--- (?:a/)?([^\t\n]+)[^\n]*+\n\+\+\+ (?:b/)?([^\t\n]+))",
    re.MULTILINE,
)
_GLOB_PART = re.compile(r"\*\*/|\*\*|[*?{},]|\[[^\]]+\]|.", re.DOTALL)
_TRAILING_STAR = re.compile(r"(?<=[^/*.])\*(?=/|$)")
_SED_TEXT = re.compile(
    r"(?<![A-Za-z])s([/|#@,:!~%])(?:\\.|(?!\1)[^\\])*+\1((?:\\.|(?!\1)[^\\])*+)\1"
    r"|(?:^|[\d$/])[aic](?:\\\n?| +)(.*)",
    re.DOTALL,
)
_INLINE_CODE = {
    **dict.fromkeys(("python", "python3", "pypy3"), ("-c",)),
    **dict.fromkeys(("node", "bun", "tsx"), ("-e", "-p", "--eval", "--print")),
    **dict.fromkeys(("ruby", "perl"), ("-e", "-E")),
    "php": ("-r",),
}
_LITERAL = re.compile(r"""(\b(?:open|Path|rmtree|remove|unlink|\w{1,20}Sync)\()?(['"`])([^\s'"`]{1,300})\2""")
_JOINT = re.compile(r"""['"] ?[,/+] ?['"]""")
_RUNS_A_PROGRAM = re.compile(r"\b(?:subprocess|os\.system|child_process)\b")
_LIKE_A_PATH = re.compile(r"[\w~$.{}/@*-]*[/.][\w.{}/@*-]*\w[/*]*|\w+/")


def with_home(path: str, home: str) -> str:
    return _HOME.sub(lambda _: home, path)


def spellings(path: str, project: str | None, home: str) -> tuple[str, ...]:
    path = with_home(path[:4096].replace("\\", "/"), home)
    path = re.sub(r"^\$(?:PWD|\{PWD\}|\(pwd\))/", "", path)
    if not (project and project.startswith("/")):
        return (posixpath.normpath(path),)
    path = posixpath.normpath(posixpath.join(project, path))
    root = project.rstrip("/") + "/"
    return (path[len(root) :], _ABSOLUTE + path) if path.startswith(root) else (path,)


def covered(operand: str) -> tuple[str, ...]:
    """Return the names that an operand covers whatever the disk holds: `.env*` covers `.env`."""
    stem = _TRAILING_STAR.sub("", operand) if "*" in operand else operand
    return (operand,) if stem == operand else (operand, stem)


def glob_pattern(glob: str, home: str) -> str:
    """Return the glob as RE2. A relative glob matches at any depth, and a folder includes what is in it."""
    glob = with_home(glob, home).removeprefix("./").removesuffix("/**").rstrip("/") or "/**"
    wild = {"**/": r"(?:[^\x01]*/)?", "**": r"[^\x01]*", "*": r"[^/\x01]*", "?": r"[^/\x01]"}
    if glob.count("{") == glob.count("}") > 0:
        wild |= {"{": "(?:", "}": ")", ",": "|"}
    parts = [
        wild.get(part) or (part.replace("[!", "[^", 1) if len(part) > 2 else escape(part))
        for part in _GLOB_PART.findall(glob)
    ]
    return "(?s)^" + (r"\x01?" if glob.startswith("/") else wild["**/"]) + "".join(parts) + "(?:/.*)?$"


def escape(text: str) -> str:
    """Return literal text as a pattern, with no more backslashes than it needs."""
    return re.sub(r"([\\.^$*+?()\[\]{}|])", r"\\\1", text)


def changes(patch: str) -> list[tuple[str, str, bool]]:
    """Return each file of a patch, the lines that it gains, and whether it is deleted."""
    headers = list(_PATCHED.finditer(patch))
    files = []
    for header, following in zip(headers, [*headers[1:], None], strict=False):
        lines = patch[header.end() : following.start() if following else None].split("\n")
        added = "\n".join(line[1:] for line in lines if line.startswith("+"))
        removed = header[0].startswith("*** Delete") or (header[3] or "").strip() == "/dev/null"
        files += [(path.strip(), added, removed) for path in dict.fromkeys(header.groups()) if path]
    return [file for file in files if file[0] != "/dev/null"]


def written(command: Command) -> list[str]:
    name = command.program
    operands = command.operands
    flags = command.flags
    if name == "git" and operands[:1] in (["rm"], ["mv"], ["restore"]):
        only_the_index = flags & {"--cached", "--staged", "--dry-run"}
        return [] if only_the_index else operands[1:]
    if name == "git" and operands[:1] == ["checkout"] and "--" in command.words:
        return command.words[command.words.index("--") + 1 :]
    paths = list(operands) if name in wrappers.WRITE_OPERANDS else []
    if name in wrappers.WRITE_LAST and operands:
        folder = command.values.get("-t") or command.values.get("--target-directory")
        target, sources = (folder, operands) if folder else (operands[-1], operands[:-1])
        paths.append(target)
        if folder or len(sources) > 1 or target.endswith(("/", ".")):
            paths += [posixpath.join(target, posixpath.basename(source)) for source in sources]
    elif name in wrappers.WRITE_AFTER_FIRST:
        paths = operands[1:] or operands
    elif (name in ("sed", "gsed", "perl", "yq") and flags & {"-i", "--in-place", "--inplace"}) or (
        name == "awk" and command.values.get("-i") == "inplace"
    ):
        paths = _after_the_script(command)
    elif name in wrappers.WRITE_OPTION:
        paths = [command.values[key] for key in wrappers.WRITE_OPTION[name] if key in command.values]
    elif name == "dd":
        paths = [word[3:] for word in operands if word.startswith("of=")]
    elif name == "patch":
        paths = operands[:1]
    elif name == "find" and ("-delete" in flags or ("-exec" in flags and "rm" in operands)):
        roots = [path for place, path in enumerate(operands) if command.words[place] == path]
        paths = roots + found_by(command.words) if "-delete" in flags else roots
    return paths


def edited_in(command: Command) -> str | None:
    """Return the text that `sed -i` or `perl -i` puts into a file."""
    if command.program not in ("sed", "gsed", "perl") or not command.flags & {"-i", "--in-place"}:
        return None
    words = command.words
    scripts = [after for word, after in pairwise(words) if re.fullmatch(r"-\w*e", word)]
    scripts = scripts or [command.values.get("--expression") or next(filter(None, command.operands), "")]
    texts = [found[2] or found[3] or "" for script in scripts for found in _SED_TEXT.finditer(script[:20_000])]
    return re.sub(r"\\(.)", lambda m: {"n": "\n", "t": "\t"}.get(m[1], m[1]), "\n".join(texts))


def inline_script(command: Command) -> str:
    """Return the code that an interpreter is given on the line itself, with its arguments, or nothing."""
    options = _INLINE_CODE.get(command.program)
    if command.program == "deno" and command.operands[:1] == ["eval"]:
        return "\n".join(command.operands[1:])
    if options is None or "-m" in command.flags or "-i" in command.flags:  # `perl -i` is read as an edit
        return ""
    if not command.flags.isdisjoint(options):
        return "\n".join([*command.values.values(), *command.operands])
    reads_its_input = command.operands[:1] in ([], ["-"])
    code = standard_input(command.simple) if reads_its_input else None
    return "\n".join([code, *command.operands[1:]]) if code else ""


def named_in(script: str) -> tuple[str, ...]:
    """Return what may be paths in a script: its quoted strings, also joined as `join(a, b)` would, and arguments."""
    literals = _LITERAL.findall(script) + _LITERAL.findall(_JOINT.sub("/", script))
    names = [text for opener, _, text in literals if opener or _LIKE_A_PATH.fullmatch(text)]
    words = re.split(r"""[\s'"`]+""", script) if _RUNS_A_PROGRAM.search(script) else script.split("\n")
    names += [word for word in words if len(word) < 300 and _LIKE_A_PATH.fullmatch(word)]
    if re.search(r"home|HOME|expanduser", script):
        names += ["~/" + name.rpartition("}")[2].lstrip("/") for name in names if not name.startswith("~")]
    return tuple(dict.fromkeys(names))


def read(command: Command) -> list[str]:
    if command.program in wrappers.READ_OPERANDS:
        return command.operands
    if command.program in wrappers.READ_AFTER_FIRST:
        return _after_the_script(command)
    return command.operands[:-1] if command.program in ("cp", "scp", "rsync") else []


def _after_the_script(command: Command) -> list[str]:
    given = command.values.keys() & {"-e", "-E", "-f", "--expression", "--regexp", "--file"}
    operands = [operand for operand in command.operands if operand]  # BSD's `sed -i ''`
    return operands if given else operands[1:]
