"""A gate for a rule, from the rule compiler. In doubt there is none."""

from collections.abc import Iterator

from reflection_guard.adoption.doubts import is_qualified
from reflection_guard.adoption.statements import Statement
from reflection_guard.gates.deeds import Ways
from reflection_guard.gates.examples import engine_with_only, stops
from reflection_guard.gates.format import Clause, Gate
from reflection_guard.gates.shell.wrappers import WRAPPERS
from reflection_guard.proposals.compiler import Draft, Evidence, compile_lesson
from reflection_guard.text.phrases import Phrase

_OF_REPLIES = Phrase(
    "about what the assistant says",
    r"\b(?:repl(?:y|ies)|respon(?:d|ses?)|answers?|chat|communicat\w+|tone|say\w*|tell\w*|claim\w*|declar\w+)\b",
    examples=["Communication style", "No emoji in replies"],
    counterexamples=["Code style"],
)
_WHAT_NOT_TO_DO = Phrase(
    "a sample of what not to do",
    r"❌|✗|\b(?:bad|wrong|never|don't|do not|avoid|incorrect|instead|forbidden)\b",
    examples=["# Bad"],
    counterexamples=["npm publish"],
)
_ADVISED = Phrase(
    "a command that is advised",
    r"(?:^|[.;,:—–→-] ?)(?:always |just )?(?:use|run|do:|with) ((?:`[^`]+`(?:,? or |, )?)+)",
    examples=["Never use pip; use `uv add` or `uv pip`", "Use `make`, not `go`"],
    counterexamples=["Never use `pip`"],
)
_OWNER_ASKS = Phrase(
    "the owner's request, in the third person",
    r"\b(?:the )?(?:user|human|owner) (?:has )?(?:explicitly |specifically )?(?:ask(?:s|ed)|request(?:s|ed)|tells you)"
    r"(?: you)?(?: to| for (?:it|one)| it)?(?=[.,;]|$)",
    examples=["unless the user explicitly asks for it"],
    counterexamples=["unless the user asks for a release"],
)
_THE_OWNER = Phrase(
    "the owner, as the one who is asked",
    r"(?:(?<=ask)|(?<=asking)) (?:the )?(?:user|human|owner)\b|"
    r" (?:the )?user(?:'s)?(?= (?:approval|permission|confirmation|consent))",
    examples=["ask the user", "without user approval"],
    counterexamples=["user data"],
)
_ASIDE = Phrase(
    "a rival in brackets",
    r" \(((?:not|never) [^()]+)\)",
    examples=["use pnpm (not npm)"],
    counterexamples=["use pnpm (fast)"],
)
_SOLE_MANAGER = Phrase(
    "the one package manager",
    r"(?=.*\b(?:always|only|exclusively)\b)(?:always |only )?use (?:only )?`?(?P<name>p?npm|yarn|bun)`?"
    r"(?: only| exclusively)?(?: for (?:package management|packages|dependencies)| as the package manager)?[.!]?",
    examples=["Always use pnpm.", "Use `yarn` exclusively"],
    counterexamples=["Use pnpm", "Always use npm to publish"],
    whole=True,
)


def draft(rule: Statement, wording: str, ways: Ways) -> Draft | None:
    """`wording` is the statement's own text, or a model's."""
    globs = rule.file.reach.globs
    found = compile_lesson(_as_a_lesson(wording, globs), Evidence(ways=ways))
    if not isinstance(found, Draft) or not (gate := found.gate) or is_qualified(rule):
        return None
    if globs and not all(clause.path and {*clause.path} <= {*globs} for clause in gate.when):
        return None
    if gate.on_replies and not any(map(_OF_REPLIES.find, (wording, *rule.above[-1:]))):
        return None  # in a rule file, "no emoji" is as likely to be about the code
    if found.on == "shell" and not any(clause.after or clause.asked for clause in gate.unless):
        advised = list(_advised(rule))
        gate = _sparing_wrappers(gate, advised)
        engine = engine_with_only(gate, ways=ways)
        if any(stops(engine, line, "shell") for line in (*advised, *_samples(rule))):
            return None  # the file itself runs what the gate would ban outright
    message = wording if wording.endswith((".", "!")) else f"{wording}."
    return found._replace(plan=found.plan.replace(gate.message, message), gate=gate.but(message=message))


def _as_a_lesson(wording: str, globs: tuple[str, ...]) -> str:
    """As the owner would say it to the assistant, which is what the compiler reads."""
    text = _ASIDE.regex.sub(r", \1", _THE_OWNER.regex.sub("", _OWNER_ASKS.regex.sub("I ask", wording)))
    if sole := _SOLE_MANAGER.find(text):
        rivals = [name for name in ("npm", "pnpm", "yarn") if name != sole["name"].lower()]
        text = f"Use {sole['name']}, not {' or '.join(rivals)}"
    return f"{text.rstrip('.!')} in {' or '.join(globs)}" if globs else text


def _advised(rule: Statement) -> Iterator[str]:
    for text in (rule.text, *rule.passage.beside, " ".join(rule.passage.text.split()).replace(rule.sentence, ".")):
        for commands in _ADVISED.regex.findall(text):
            yield from commands.split("`")[1::2]


def _samples(rule: Statement) -> Iterator[str]:
    for code in rule.file.document.code:
        if not _WHAT_NOT_TO_DO.find(code):
            yield from (line.removeprefix("$ ") for line in code.splitlines()[:200])


def _sparing_wrappers(gate: Gate, advised: list[str]) -> Gate:
    """ "Never run python; use `uv run python`" must let the latter through."""
    spared = {name for clause in gate.unless for name in clause.via}
    names = [
        name for name in WRAPPERS if name not in spared and any(f"{one} ".startswith(f"{name} ") for one in advised)
    ]
    return gate.but(unless=[*gate.unless, Clause(via=names)]) if names else gate
