"""A proposal and its examples as plain text, and examples back from it."""

import json
import re

from reflection_guard.errors import GuardError
from reflection_guard.gates.examples import describe
from reflection_guard.records import Case, Example, Proposal, load_json, parse
from reflection_guard.text.redact import redact


def summary(proposal: Proposal) -> str:
    lines = [
        f"{proposal.id} ({proposal.state}): {proposal.lesson}",
        proposal.plan,
        f"Scope: {proposal.project or 'everywhere'}",
    ]
    verb = "remind:" if proposal.action == "remind" else "stop: "
    lines += [f"  {verb} {describe(example)}" for example in proposal.stop]
    lines += [f"  allow: {describe(example)}" for example in proposal.allow]
    return "\n".join([*lines, proposal.result]).strip()


def as_lines(examples: list[Example]) -> str:
    """One to a line. Whatever a line can't hold as it is goes as JSON."""

    def line(example: Example) -> str:
        if isinstance(example, Case):
            return json.dumps(example.plain(), ensure_ascii=False)
        fits = example == example.strip() and "\n" not in example and not example.startswith(('"', '{"'))
        return example if fits else json.dumps(example, ensure_ascii=False)

    return "\n".join(map(line, examples))


def from_lines(text: str) -> list[Example]:
    examples: list[Example] = []
    for line in filter(None, map(str.strip, redact(text).split("\n"))):
        try:
            if line.startswith('{"'):
                examples.append(parse(Case, line.encode()))
            else:
                examples.append(load_json(line) if re.fullmatch(r'"(?:[^"\\]|\\.)*"', line) else line)
        except GuardError as error:
            raise GuardError(f"Can't read the example {line[:60]}: {error}") from error
    return examples
