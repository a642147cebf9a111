"""A rule file's passages as sentences that can stand alone."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from reflection_guard.english import rule_files, shapes
from reflection_guard.english.reader import LONGEST, orders
from reflection_guard.learning.adoption.finding import RuleFile
from reflection_guard.learning.adoption.markdown import Passage
from reflection_guard.text.sentences import sentences

_ORNAMENT = re.compile(r"^(?:\[[ xX!]\w*\]|[^\w`\"'.@~/(#*$-]|- )+")
_CROSS = ("❌", "🚫", "⛔", "✗", "✘")
_LABEL = re.compile(r"(?P<label>[^:`.,]{1,40}?)(?::| [—–-]) +(?P<rest>.+)")


@dataclass
class Statement:
    """A sentence of a rule file, with where it stands."""

    file: RuleFile
    passage: Passage
    line: int
    sentence: str  # as it is written
    text: str  # with the sense that its lead-in gives it
    above: tuple[str, ...]  # the headings, lead-ins and label that were not taken into the text
    plain: bool

    @property
    def digest(self) -> str:
        """The digest changes with anything near the sentence that can change its meaning, but not with its line."""
        near = (self.text, self.above, self.passage.text.split(), self.passage.beside, self.file.reach)
        return hashlib.sha256(ascii(near).encode()).hexdigest()[:16]

    @cached_property
    def paragraph(self) -> str:
        """This is its paragraph with any list under it, or the list that it is in with the lead-in."""
        passages = self.file.document.passages
        leads = [one for one in passages if (one.text,) == self.passage.leads[-1:] and one.line <= self.passage.line]
        head = leads[-1] if leads and self.passage.text in leads[-1].beside else self.passage
        return " ".join(" - ".join([head.text, *head.beside]).split())

    @property
    def section(self) -> str:
        """This is all the text under its heading."""
        return " ".join(one.text for one in self.file.document.passages if one.headings == self.passage.headings)


def _bare(text: str) -> str:
    return _ORNAMENT.sub("", " ".join(text.split()))


def statements(file: RuleFile) -> Iterator[Statement]:
    """Yield each sentence of the file, or each clause of one that holds several rules."""
    for passage in file.document.passages:
        is_whole = passage.promoted is not None
        for offset, sentence in [(0, passage.text)] if is_whole else _sentences(passage.text):
            line = passage.line + offset
            written = " ".join(sentence.split())
            text, above = _with_its_sense(sentence, passage, opens=passage.text.startswith(sentence[:8]))
            as_written = not is_whole and text.lower() in written.lower()  # its lead-in gave it no other sense
            clauses = orders(text, after_any_verb=True) if as_written else []
            if len(clauses) > 1 and all(" " in clause for clause in clauses):
                for clause in clauses:
                    own = f"{clause[0].upper()}{clause[1:].rstrip('.')}."
                    yield Statement(file, passage, line, clause, own, above, plain=True)
            elif " " in text and len(text) <= LONGEST and not text.endswith("?"):
                among_rules = not above or any(rule_files.mentions("of_rules", one) for one in above)
                plain = is_whole or rule_files.is_a_rule(text, among_rules=among_rules)
                # A rule may end in a colon before a sample, unless it means nothing without what follows.
                if not text.endswith(":") or (plain and not passage.beside and not shapes.POINTS_AHEAD.find(text)):
                    yield Statement(file, passage, line, written, text.removesuffix(":"), above, plain)
                elif passage.beside:  # only a model can make a rule of a lead-in and its list
                    yield Statement(file, passage, line, written, text, above, plain=False)


def _sentences(text: str) -> Iterator[tuple[int, str]]:
    """Yield each with its line in the passage. A line break parts two only if the next line opens like one."""
    position = 0
    for run in re.split(r"(?<![,:])\n(?=[A-Z][a-z'][a-z']*\b|NEVER|ALWAYS|DO NOT|[^\x00-\u2500])", text):
        for sentence in sentences(run.replace("\n", " ")):
            position = max(position, text.replace("\n", " ").find(sentence, position))
            yield text.count("\n", 0, position), sentence


def _with_its_sense(sentence: str, passage: Passage, *, opens: bool) -> tuple[str, tuple[str, ...]]:
    text = _bare(sentence)
    above = [_bare(one).rstrip(": ") for one in (*passage.headings, *passage.leads)]
    labelled = _LABEL.fullmatch(text)
    if labelled and (rule_files.bans_what_follows(labelled["label"]) or not rule_files.is_a_rule(labelled["label"])):
        text = _bare(labelled["rest"])
        opens = True
        above.append(labelled["label"])
    whole = rule_files.under(above[-1], text) if opens and above and passage.promoted is None else None
    if whole:
        return whole, tuple(above[:-1])
    if sentence.startswith(_CROSS) and shapes.OPENS_WITH_A_VERB.find(text):
        text = rule_files.under("never", text) or text
    return text[:1].upper() + text[1:] if rule_files.is_a_rule(text, among_rules=False) else text, tuple(above)
