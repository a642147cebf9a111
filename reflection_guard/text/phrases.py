"""Patterns for English. Each has a name, examples and counterexamples, which the tests run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property


@dataclass
class Phrase:
    """One way of putting a thing. It ignores letter case, and is compiled on first use."""

    name: str
    pattern: str
    examples: Sequence[str] = field(kw_only=True)
    counterexamples: Sequence[str] = field(kw_only=True)
    whole: bool = field(default=False, kw_only=True)  # it must be all of the text, not only in it

    def __post_init__(self) -> None:
        PHRASES.append(self)

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern, re.IGNORECASE)

    def find(self, text: str) -> re.Match[str] | None:
        return self.regex.fullmatch(text) if self.whole else self.regex.search(text)


PHRASES: list[Phrase] = []
