"""This module works out what the shell's own control flow proves about a command's exit status.

A line is followed once. What is known at a point is a set of bits: one for each command that must have succeeded,
and one for each shell option that must be on. Where two routes meet, only what both know is kept.
"""

from collections.abc import Iterator

from tree_sitter import Node

from reflection_guard.gates.shell import wrappers
from reflection_guard.gates.shell.commands import Command
from reflection_guard.gates.shell.parser import Script

_ERREXIT = 1
_PIPEFAIL = 2
_OPTIONS = _ERREXIT | _PIPEFAIL
_UNREACHED = -1  # every bit, so it takes nothing from a route that it meets
_CHAINS = ("list", "pipeline", "redirected_statement", "negated_command")
_SUBSTITUTIONS = ("command_substitution", "process_substitution")

Outcome = tuple[int, int]  # what is known after a success, and after a failure


def succeeded_if(command: Command, later: Command | None) -> bool:
    """Tell whether `command` must have succeeded if `later` runs, or with None, if the whole line succeeds."""
    around_later = list(_outwards(later))
    for step in _outwards(command):
        simple = step.simple
        if simple.lifted or (step is not command and _hides_status(step)):
            return False
        if any(other.simple is simple for other in around_later):
            return False
        if simple.script is None:
            continue
        flow = _flow(simple.script, step)
        neighbour = next((other.simple for other in around_later if other.simple.script is simple.script), None)
        known = flow.before.get(neighbour.node, 0) if neighbour else flow.at_success
        if known < 0 or not known & flow.bits.get(simple.node, 0):
            return False
        if neighbour:
            return True
    return later is None


def _outwards(command: Command | None) -> Iterator[Command]:
    while command:
        yield command
        command = command.launcher


def _hides_status(launcher: Command) -> bool:
    if launcher.program.startswith(("docker", "podman", "nerdctl")):
        return bool(launcher.flags & {"-d", "--detach"})
    return launcher.program in wrappers.HIDE_STATUS


def _flow(script: Script, command: Command) -> "_Flow":
    if not isinstance(script.flow, _Flow):
        shell = next((outer for outer in _outwards(command) if outer.simple.script is not script), None)
        script.flow = _Flow(script, _with_options(0, shell.words) if shell and shell.program in wrappers.SHELLS else 0)
    return script.flow


def _with_options(known: int, words: list[str]) -> int:
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word.startswith(("-", "+")) and word[1:].isalpha():
            named = {"errexit": _ERREXIT, "pipefail": _PIPEFAIL}.get(following, 0) if "o" in word else 0
            options = named | (_ERREXIT if "e" in word else 0)
            known = known | options if word[0] == "-" else known & ~options
    return known


def _flattened(node: Node) -> Iterator[Node]:
    """Yield commands and operators in order, since the grammar groups `a && b 2>&1 | c` wrongly."""
    stack = [node]
    while stack:
        if (node := stack.pop()).type in _CHAINS:
            stack += reversed(node.children)
        else:
            yield node


class _Flow:
    def __init__(self, script: Script, options: int) -> None:
        self.words = script.words
        self.bits = {node: 4 << place for place, node in enumerate(script.words)}
        self.before: dict[int, int] = {}
        self.exits = _UNREACHED  # what is known at every `exit` that may report success
        try:
            self.at_success = self.sequence(script.root.children, (options, options), False)[0] & self.exits
            readable = not script.root.has_error
        except RecursionError:
            readable = False
        if not readable:
            self.before = {}
            self.at_success = 0

    def sequence(self, nodes: list[Node], last: Outcome, tested: bool) -> Outcome:
        """`tested` is true inside a condition, where `set -e` does nothing."""
        for node, following in zip(nodes, [*nodes[1:], None], strict=False):
            if not node.is_named or node.type == "comment":
                continue
            if following and following.type == "&":
                self.subshell([node], last, tested)
                last = last[0] & last[1], _UNREACHED
            else:
                last = self.chain(node, last, tested)
        return last

    def chain(self, node: Node, last: Outcome, tested: bool) -> Outcome:
        links: list[tuple[str, list[Node]]] = [("", [])]
        for part in _flattened(node):
            if part.type in ("&&", "||"):
                links.append((part.type, []))
            elif part.type == "!" or (part.is_named and part.type != "comment"):
                links[-1][1].append(part)
        for place, (operator, parts) in enumerate(links, 1):
            start = {"&&": (last[0], _UNREACHED), "||": (_UNREACHED, last[1])}.get(operator, last)
            good, bad = self.pipeline(parts, start, tested or place < len(links))
            last = (good & last[0] if operator == "||" else good), (bad & last[1] if operator == "&&" else bad)
        return last

    def pipeline(self, parts: list[Node], last: Outcome, tested: bool) -> Outcome:
        known = last[0] & last[1]
        negated = any(part.type == "!" for part in parts)
        stages = []
        for part in parts:
            if part.type.endswith("_redirect"):
                self.inside(part, known)
            elif part.is_named:
                stages.append(part)
        if len(stages) == 1:
            good, bad = self.statement(stages[0], last, tested or negated)
        else:
            good = bad = known
            for stage in stages:
                succeeded = self.subshell([stage], last, tested or negated)[0]
                if known & _PIPEFAIL or stage is stages[-1]:
                    good |= succeeded
        if negated:
            return bad, good
        ends_the_shell = len(stages) != 1 or stages[0].type in ("command", "subshell")
        return good, (_UNREACHED if known & _ERREXIT and ends_the_shell and not tested else bad)

    def statement(self, node: Node, last: Outcome, tested: bool) -> Outcome:
        if node.type == "subshell":
            return self.subshell(node.children, last, tested)
        if node.type == "compound_statement":
            return self.sequence(node.children, last, tested)
        if node.type == "if_statement":
            return self.branches(node, last, tested)
        known = self.inside(node, last[0] & last[1])
        if node.type != "command":
            return known, known
        name, *rest = self.words.get(node.id) or [""]
        if name in ("exit", "return"):
            if rest in ([], ["$?"]):
                self.exits &= last[0]
            elif not (rest[0].isdigit() and rest[0].strip("0")):
                self.exits &= known
            return _UNREACHED, _UNREACHED
        if name == "set":
            return _with_options(known, rest), _UNREACHED
        if name == "false":
            return _UNREACHED, known
        return known | self.bits.get(node.id, 0), known

    def subshell(self, nodes: list[Node], last: Outcome, tested: bool) -> Outcome:
        known = last[0] & last[1]
        outer = self.exits
        self.exits = _UNREACHED
        good = self.sequence(nodes, last, tested)[0] & self.exits
        self.exits = outer
        return good & ~_OPTIONS | known & _OPTIONS, known

    def branches(self, node: Node, last: Outcome, tested: bool) -> Outcome:
        others = [child for child in node.children if child.type in ("elif_clause", "else_clause")]
        good = bad = _UNREACHED
        for clause in (node, *others):
            parts = [child for child in clause.children if child not in others]
            then = next((place for place, part in enumerate(parts) if part.type == "then"), None)
            if then is None:
                ended = self.sequence(parts, last, tested)
                return good & ended[0], bad & ended[1]
            met, unmet = self.sequence(parts[:then], last, True)
            ended = self.sequence(parts[then:], (met, _UNREACHED), tested)
            good = good & ended[0]
            bad = bad & ended[1]
            last = (_UNREACHED, unmet)
        return good & last[1], bad

    def inside(self, node: Node, known: int) -> int:
        """Follow loops, cases and substitutions. What succeeds in one proves nothing outside it."""
        self.before[node.id] = known
        if node.type in _SUBSTITUTIONS:
            self.subshell(node.children, (known & ~_ERREXIT,) * 2, False)
        elif node.type in ("do_group", "case_item", "compound_statement"):
            good, bad = self.sequence(node.children, (known, known), False)
            known &= good & bad
        else:
            for child in node.named_children:
                if child.named_child_count:
                    known = self.inside(child, known)
        return known
