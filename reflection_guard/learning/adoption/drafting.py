"""A rule of a file gets a draft of a gate, unless what stands around it suggests that it means less."""

import re
from collections.abc import Iterator

from reflection_guard.english import rule_files, shapes
from reflection_guard.english.compiler import Draft, Evidence, compile_lesson
from reflection_guard.english.words import WORDS
from reflection_guard.gates.deeds import Ways
from reflection_guard.gates.examples import engine_with_only, stops
from reflection_guard.gates.format import Clause, Gate
from reflection_guard.gates.shell.wrappers import WRAPPERS
from reflection_guard.learning.adoption.statements import Statement
from reflection_guard.text.clean import clip
from reflection_guard.text.sentences import sentences


def draft(rule: Statement, wording: str, ways: Ways) -> Draft | None:
    """Draft the gate for a `wording`, which is the statement's own text or a model's."""
    globs = rule.file.reach.globs
    found = compile_lesson(wording, Evidence(ways=ways, from_a_rule_file=True, globs=globs))
    if not isinstance(found, Draft) or not found.gate or _is_qualified(rule):
        return None
    gate = found.gate
    if globs and not all(clause.path and {*clause.path} <= {*globs} for clause in gate.when):
        return None
    if gate.on_replies and not rule_files.mentions("of_replies", " ".join([wording, *rule.above[-1:]])):
        return None  # in a rule file, "no emoji" is as likely to be about the code
    if found.on == "shell" and not any(clause.after or clause.asked for clause in gate.unless):
        advised = list(_advised(rule))
        gate = _sparing_wrappers(gate, advised)
        engine = engine_with_only(gate, ways=ways)
        if any(stops(engine, line, "shell") for line in (*advised, *_samples(rule))):
            return None  # the file itself runs what the gate would ban outright
    return found._replace(gate=gate)


def with_its_setting(rule: Statement) -> str:
    """Name the heading or lead-in that limits a rule, since its lesson is read far from its file."""
    limits = list(filter(_limits, _above(rule)))
    return f"{clip(limits[-1], 60)}: {rule.text}" if limits else rule.text


def _is_qualified(rule: Statement) -> bool:
    passage = rule.passage
    own, *more = shapes.CLAUSE_END.regex.split(rule.text)
    whole = [one for one in sentences(" ".join(passage.text.split())) if one != rule.sentence]
    own_words = re.compile(rf"(?:,? and |; )?{re.escape(rule.sentence)}", re.IGNORECASE)
    others = [own_words.sub("", one) for one in whole]  # of a sentence with several rules, the rest
    earlier_clauses = [own_words.split(one)[0] for one in whole if own_words.search(one)]
    remarks = [*(more if not shapes.OCCASION_FIRST.find(rule.text) else ()), *others, *passage.beside]
    section = [one.text for one in rule.file.document.passages if one.headings == passage.headings]
    leads = [text for text in _above(rule) if f"{text}:" in passage.leads or text in passage.leads]
    is_a_step = any(map(rule_files.handing_in, (*passage.headings[-1:], *passage.leads)))
    return bool(
        rule.file.reach.on_request
        or rule_files.SOFT.find(rule.text)
        or any(rule_files.mentions("of_a_place", text) for text in earlier_clauses)
        or (is_a_step and any(map(rule_files.MAY_BE_SKIPPED.find, section)))
        or any(map(rule_files.EXCEPTION_NEARBY.find, (*remarks, *_above(rule))))
        or any(rule_files.OCCASION.find(text.strip()) or _returns_to(own, text) for text in remarks)
        or any(rule_files.A_PART.find(text.partition(":")[0]) for text in passage.beside if ":" in text)
        or any(map(_limits, _above(rule)))
        or any(len(text.split()) > 2 and not rule_files.mentions("of_rules", text) for text in leads)
        or any(map(shapes.EXCEPTION.find, section))
    )


def _limits(heading: str) -> bool:
    return bool(rule_files.OCCASION.find(heading) or rule_files.A_PART.find(heading))


def _above(rule: Statement) -> tuple[str, ...]:
    if rule.passage.promoted is not None:
        return ()
    title = rule.passage.title  # it names the project, unless it is a condition
    names_the_project = title and rule.above[:1] == (title,) and not rule_files.OCCASION.find(title)
    return rule.above[1:] if names_the_project else rule.above


def _returns_to(rule: str, remark: str) -> bool:
    """Tell whether a remark asks for what the gate would stop, as "add a new migration" does for `migrations/`."""
    subject = [word for word in re.findall(r"[a-z]{3,}", rule.lower()) if word not in WORDS["of_any_rule"]][-1:]
    asked_for = rule_files.stems(re.sub(r"`[^`]*`", "", remark))
    return not shapes.BAN.find(remark.strip()) and not asked_for.isdisjoint(rule_files.stems(" ".join(subject)))


def _advised(rule: Statement) -> Iterator[str]:
    for text in (rule.text, *rule.passage.beside, " ".join(rule.passage.text.split()).replace(rule.sentence, ".")):
        for commands in rule_files.ADVISED.regex.findall(text):
            yield from commands.split("`")[1::2]


def _samples(rule: Statement) -> Iterator[str]:
    for code in rule.file.document.code:
        if not rule_files.mentions("of_a_bad_sample", code):
            yield from (line.removeprefix("$ ") for line in code.splitlines()[:200])


def _sparing_wrappers(gate: Gate, advised: list[str]) -> Gate:
    """Let the latter through where a rule says "Never run python; use `uv run python`"."""
    spared = {name for clause in gate.unless for name in clause.via}
    names = [
        name for name in WRAPPERS if name not in spared and any(f"{one} ".startswith(f"{name} ") for one in advised)
    ]
    return gate.but(unless=[*gate.unless, Clause(via=names)]) if names else gate
