"""The parser turns a shell line into the simple commands that it would run, with their words unquoted.

Here-documents are lifted out first. The grammar rejects two on one line, misses backticks inside them, and takes
quadratic time over a long line of one. Each becomes a redirection from a placeholder; continued lines are joined.
"""

import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from reflection_guard.errors import TooLarge

MAX_DOCUMENTS = 1_000
PLACEHOLDER = "here-document-%-"

_BARE = re.compile(
    r"""\\.|\$'(?:[^'\\]|\\.)*+'|'[^']*+'|(?<![^\s;&|(])\#[^\n]*|<<<|\$?\(\([^()\n]*+\)\)"""
    r"""|<<(?P<strip>-?)[ \t]*(?P<end>(?:'[^'\n]*'|"[^"\n]*"|\\.|[^\s;&|<>()'"\\`])+)|["()\n]""",
    re.DOTALL,
)
_IN_QUOTES = re.compile(r'\\.|\$\(|"', re.DOTALL)
_EXPANSION = re.compile(r"\\.|`(?:[^`\\]|\\.)*+`|\$\((?!\()", re.DOTALL)
_IN_EXPANSION = re.compile(r"""\\.|'[^'\n]*+'|"[^"\n]*+"|[()]""", re.DOTALL)
MAX_SYNTAX = 8_000_000
MAX_COMMANDS = 5_000
MAX_OPERATORS = 50_000
MAX_PIPES = 1_000
MAX_DEPTH = 32
_MAX_UNROLLED = 6_000  # bytes of loop bodies read again, which keeps a line far from MAX_COMMANDS
_BASH = Language(tree_sitter_bash.language())
_PLAIN = re.compile(r"[\w./][\w./@%+:,-]*(?: +[\w./@%+:,=~*-]+)*")
_KEYWORDS = {"if", "then", "else", "elif", "do", "while", "until", "!", "{", "time", "coproc"}
_SCOPES = {"subshell", "command_substitution", "process_substitution"}
_WITHOUT_COMMANDS = {"word", "raw_string", "ansi_c_string", "number", "comment", "simple_expansion"}
_STRING = re.compile(r"""\\.|'[^']*+'|"(?:[^"\\$`]|\\.|\$(?!\())*+\"""", re.DOTALL)
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})")
_BRACES = re.compile(r"([^{}]*)\{([^{},]*(?:,[^{},]*){1,50})\}([^{}]*)")


@dataclass(slots=True)
class HereDocument:
    expands: bool
    body: str = ""


def lift(line: str) -> tuple[str, dict[str, HereDocument]]:
    if "<<" not in line and "\\\n" not in line:
        return line, {}
    kept: list[str] = []
    documents: dict[str, HereDocument] = {}
    waiting: list[tuple[HereDocument, str]] = []
    open_marks = ["("]
    position = 0
    while token := (_IN_QUOTES if open_marks[-1] == '"' else _BARE).search(line, position):
        kept.append(line[position : token.start()])
        position = token.end()
        text = token[0]
        if text == "\\\n":
            continue
        if token.lastgroup == "end":
            name = f"{PLACEHOLDER}{len(documents)}"
            end = re.sub(r"""['"\\]""", "", token["end"])
            if len(documents) >= MAX_DOCUMENTS:
                raise TooLarge(f"the shell line has over {MAX_DOCUMENTS:,} here-documents")
            documents[name] = HereDocument(expands=end == token["end"])
            waiting.append((documents[name], (r"\t*" if token["strip"] else "") + re.escape(end)))
            text = f"<{name} "
        elif text == "\n":
            for document, end in waiting:
                last = re.compile(rf"^{end}(?:\r?\n|\Z|(?=\)))", re.MULTILINE).search(line, position)
                document.body = line[position : last.start() if last else None]
                position = last.end() if last else len(line)
            waiting.clear()
        elif text == ")" or (text == '"' == open_marks[-1]):
            if len(open_marks) > 1:
                open_marks.pop()
        elif text in ('"', "(", "$("):
            open_marks.append(text)
        kept.append(text)
    return "".join(kept) + line[position:], documents


def substitutions(body: str) -> Iterator[str]:
    """Return the commands that the shell runs while it expands a here-document."""
    position = 0
    while found := _EXPANSION.search(body, position):
        position = found.end()
        if found[0].startswith("`"):
            yield found[0][1:-1]
        elif found[0] == "$(":
            depth = 1
            for mark in _IN_EXPANSION.finditer(body, position):
                depth += {"(": 1, ")": -1}.get(mark[0], 0)
                if depth == 0:
                    yield body[position : mark.start()]
                    position = mark.end()
                    break
            else:
                return


_local = threading.local()  # a parser belongs to the thread that made it


@dataclass(slots=True, eq=False)
class Script:
    """A script is the tree of one line, kept for questions about its control flow."""

    root: Node
    words: dict[int, list[str]] = field(default_factory=dict)  # of each command, by its node's id
    flow: object = None  # what status.py has worked out


@dataclass(slots=True)
class Simple:
    words: list[str]
    text: str = ""
    writes: list[str] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    stdin: str | None = None
    piped_from: "Simple | None" = None
    scope: tuple[int, ...] = ()  # the subshells around it, which a `cd` doesn't outlive
    appends: list[str] = field(default_factory=list)  # those of `writes` that keep what the file holds
    script: Script | None = field(default=None, compare=False, repr=False)  # None for a line of plain words
    node: int = field(default=0, compare=False)  # its node's id, or with `lifted`, that of the node it is text in
    lifted: bool = False


def parse(line: str, depth: int = 0) -> list[Simple]:
    if depth > MAX_DEPTH:
        raise TooLarge(f"the shell line is nested more than {MAX_DEPTH} levels deep")
    if len(line) < 2000 and _PLAIN.fullmatch(line) and (words := line.split())[0] not in _KEYWORDS:
        return [Simple(words, line)]
    source, documents = lift(line)
    if len(source) > MAX_SYNTAX:
        raise TooLarge(f"the shell line has over {MAX_SYNTAX:,} characters outside here-documents")
    if len(source) > MAX_PIPES:
        bare = _STRING.sub(" ", source, MAX_OPERATORS + 1)
        if bare.count("|") > MAX_PIPES:  # the grammar takes quadratic time over a long pipeline
            raise TooLarge(f"the shell line has over {MAX_PIPES:,} pipes")
        if sum(map(bare.count, " \n;&|()<>{}[]`$")) > MAX_OPERATORS:
            raise TooLarge(f"the shell line has over {MAX_OPERATORS:,} words and operators")
    if not hasattr(_local, "parser"):
        _local.parser = Parser(_BASH)
    data = source.encode("utf-8", "replace") + b"\n"
    return _Walk(Script(_local.parser.parse(data).root_node), data, documents, depth).run()


class _Walk:
    """Commands come out in the order in which they finish, so a substitution precedes its user."""

    def __init__(self, script: Script, data: bytes, documents: dict[str, HereDocument], depth: int) -> None:
        self.script = script
        self.data = data
        self.documents = documents
        self.depth = depth
        self.unrolled = 0
        self.found: list[Simple] = []
        self.by_end: dict[int, Simple] = {}
        self.variables: dict[str, str] = {}

    def run(self) -> list[Simple]:
        # The last item says whether the node is being left, or is a value for the loop variable that the node names.
        stack: list[tuple[Node, tuple[int, ...], bool | str]] = [(self.script.root, (), False)]
        while stack:
            node, scope, leaving = stack.pop()
            kind = node.type
            if isinstance(leaving, str):
                self.variables[self.text(node)] = leaving
                continue
            if leaving:
                getattr(self, kind)(node, scope)
                continue
            if kind in _SCOPES:
                scope = (*scope, node.start_byte)
                if len(scope) + self.depth > MAX_DEPTH:
                    raise TooLarge(f"the shell line is nested more than {MAX_DEPTH} levels deep")
                if self.data[node.start_byte] == ord("`") and "\\`" in (text := self.text(node)):
                    self.nested(re.sub(r"\\([`\\$])", r"\1", text[1:-1]), scope, node.id)
                    continue
            elif kind == "for_statement" and (rounds := self.rounds(node)):
                stack += [(part, scope, value) for part, value in reversed(rounds)]
                continue
            elif kind in ("command", "redirected_statement", "pipeline", "variable_assignment"):
                stack.append((node, scope, True))
            for child in reversed(node.named_children):
                if child.type not in _WITHOUT_COMMANDS:
                    stack.append((child, scope, False))
        return self.found

    def add(self, simple: Simple) -> None:
        if len(self.found) >= MAX_COMMANDS:
            raise TooLarge(f"the shell line has over {MAX_COMMANDS:,} commands")
        self.found.append(simple)

    def rounds(self, loop: Node) -> list[tuple[Node, bool | str]]:
        """Return a loop's body once for each value that the line spells out."""
        variable = loop.child_by_field_name("variable")
        body = loop.child_by_field_name("body")
        if not (variable and body):
            return []
        listed = loop.children_by_field_name("value")
        unknown = f"${self.text(variable)}"
        self.variables.pop(unknown[1:], None)
        words = [word for node in listed for word in self.words(node)]
        values = list(dict.fromkeys(unknown if "(" in word or "`" in word else word[:500] for word in words))
        cost = (len(values) - 1) * (body.end_byte - body.start_byte)
        if not values or self.unrolled + cost > _MAX_UNROLLED:
            return []
        self.unrolled += cost
        parts: list[tuple[Node, bool | str]] = [(node, False) for node in listed]
        for value in values:
            parts += [(variable, value), (body, False)]
        return parts

    def nested(self, script: str, scope: tuple[int, ...], within: int) -> None:
        for simple in parse(script, self.depth + 1):
            simple.script = self.script
            simple.node = within
            simple.lifted = True
            simple.scope = (*scope, -1, *simple.scope)
            self.add(simple)

    def command(self, node: Node, scope: tuple[int, ...]) -> None:
        simple = Simple([], self.text(node), scope=scope, script=self.script, node=node.id)
        end = -1
        for child in node.named_children:
            if child.type.endswith("_redirect"):
                self.redirect(simple, child)
            elif child.type not in ("variable_assignment", "comment"):
                words = self.words(child.children[0] if child.type == "command_name" else child)
                if child.start_byte == end and simple.words and words:  # the grammar split one word
                    simple.words[-1] += words.pop(0)
                simple.words += words
                end = child.end_byte
        # After `time`, or where the grammar lost its way, a keyword is read as a program's name.
        while simple.words and simple.words[0] in _KEYWORDS and simple.words[0] != "time":
            del simple.words[0]
        self.script.words[node.id] = simple.words
        self.add(simple)
        self.by_end[node.end_byte] = simple

    def redirected_statement(self, node: Node, scope: tuple[int, ...]) -> None:
        # The grammar hangs a redirection on the whole list; the shell, on its last command.
        body = node.child_by_field_name("body")
        simple = self.by_end.get(body.end_byte) if body else None
        if simple is None:
            self.add(simple := Simple([], scope=scope, script=self.script, node=node.id))
        simple.text += self.data[body.end_byte if body else node.start_byte : node.end_byte].decode()
        for child in node.named_children:
            if child.type.endswith("_redirect"):
                self.redirect(simple, child)
        self.by_end[node.end_byte] = simple

    def pipeline(self, node: Node, scope: tuple[int, ...]) -> None:
        previous = None
        for child in node.named_children:
            simple = self.by_end.get(child.end_byte)
            if simple is not None and simple is not previous:
                simple.piped_from = previous
            previous = simple

    def variable_assignment(self, node: Node, scope: tuple[int, ...]) -> None:
        name = node.child_by_field_name("name")
        value = node.child_by_field_name("value")
        if name and value and value.end_byte - value.start_byte < 500:
            self.variables[self.text(name)] = self.word(value)[:500]

    def redirect(self, simple: Simple, node: Node) -> None:
        if node.type == "herestring_redirect":
            simple.stdin = self.word(node.named_children[-1]) if node.named_children else ""
            return
        targets = [self.word(child) for child in node.children_by_field_name("destination")]
        operator = next((child.type for child in node.children if not child.is_named), "")
        if not targets:
            return
        simple.words += targets[1:]  # `git push >log -f`
        if document := self.documents.get(targets[0]):
            simple.stdin = document.body
            for script in substitutions(document.body) if document.expands else ():
                self.nested(script, simple.scope, simple.node)
        elif operator == "<":
            simple.reads.append(targets[0])
        elif ">" in operator and not (operator == ">&" and targets[0].rstrip("-").isdigit()):
            simple.writes.append(targets[0])
            if ">>" in operator:
                simple.appends.append(targets[0])

    def text(self, node: Node) -> str:
        return self.data[node.start_byte : node.end_byte].decode("utf-8", "replace")

    def words(self, node: Node) -> list[str]:
        word = self.word(node)
        kind = node.type
        if kind in ("simple_expansion", "expansion"):
            return word.split()
        if kind == "concatenation" and len(word) < 500 and (braces := _BRACES.fullmatch(word)):
            return [braces[1] + choice + braces[3] for choice in braces[2].split(",")]
        return [word]

    def word(self, node: Node) -> str:
        kind = node.type
        text = self.text(node)
        if kind == "word":
            return re.sub(r"\\(.)", r"\1", text) if "\\" in text else text
        if kind == "raw_string":
            return text[1:-1]
        if kind == "ansi_c_string":
            return re.sub(r"\\(.)", lambda m: {"n": "\n", "t": "\t"}.get(m[1], m[1]), text[2:-1])
        if kind == "string":
            return re.sub(r'\\(["\\$`])', r"\1", self.expand(text[1:-1]))
        if kind == "concatenation":
            return "".join(self.word(child) for child in node.children)
        return self.expand(text) if kind in ("simple_expansion", "expansion") else text

    def expand(self, text: str) -> str:
        if not self.variables or len(text) > 2000:
            return text
        return _VARIABLE.sub(lambda m: self.variables.get(m[1] or m[2], m[0]), text)
