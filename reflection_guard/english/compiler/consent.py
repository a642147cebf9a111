"""A call that must wait for the owner's word."""

from dataclasses import replace

from reflection_guard.english.compiler import calls
from reflection_guard.english.compiler.draft import Evidence, Keys, Target, clauses, first_case
from reflection_guard.english.compiler.grammar import Rule
from reflection_guard.english.words import WORDS, among, key
from reflection_guard.gates.paths import escape


def ask_first(rule: Rule, evidence: Evidence) -> Target | None:
    """The assistant must ask. If the owner has just asked for it, that is their answer, unless its details matter."""
    if not _says("consent", rule.other) or not (then := calls.named(rule.thing, evidence)):
        return None
    return replace(then if then.details_matter else _unless_asked(then) or then, action="ask")


def only_if_asked(rule: Rule, evidence: Evidence) -> Target | None:
    """If we can't tell how the owner would ask for it, they are asked."""
    bidden = _says("bidden", rule.other) or _says("bidden", _without_the_echo(rule))
    if not bidden or not (then := calls.named(rule.thing, evidence)):
        return None
    return _unless_asked(then) or replace(then, action="ask")


def _without_the_echo(rule: Rule) -> str:
    """In "don't send mail unless I tell you to send it", the last two words only repeat the rule."""
    words, echoes = rule.other.split(), {*key(rule.thing), *key("it them one that do")}
    while words and echoes.issuperset(key(words[-1])):
        words.pop()
    return " ".join(words)


def _says(kind: str, phrase: str) -> bool:
    return among(WORDS[kind], " ".join(word for word in phrase.split() if word.lower() not in WORDS["emphasis"]))


def _unless_asked(target: Target) -> Target | None:
    parts = target.parts or (target,)
    if not all(part.asked and part.stop for part in parts):
        return None
    # Being asked to commit is no leave to push.
    unless: list[Keys] = [
        (keys if target.parts else {}) | {"asked": _request(part.asked)}
        for part in parts
        for keys in clauses(part)[: None if target.parts else 1]
    ]
    call, verb = first_case(parts[0]), parts[0].asked[0]
    return replace(
        target,
        what=f"{target.what} unless you asked for it in that turn",
        unless=unless,
        stop=[call.but(asked="Carry on."), call.but(asked=f"Fix it, but don't {verb} yet."), *target.stop[1:]],
        allow=[call.but(asked=f"Looks good, {verb} now."), *target.allow],
    )


def _request(wordings: tuple[str, ...]) -> str:
    def pattern(wording: str) -> str:
        text = escape(wording).replace(" a ", r" (\w+ ){0,3}").replace("force ", "force.?")
        return text.replace("PR", "(pr|pull request)s?").replace(" to my ", " .*").replace(" on my ", " .*")

    return rf"\b({'|'.join(map(pattern, wordings))})\b"
