"""A call or a claim may have to wait: for the owner's word, a marker, another command, or a file to be written."""

import re
from dataclasses import replace

from reflection_guard.english import calls, files
from reflection_guard.english.drafts import AN_EDIT, Evidence, Keys, Target, clauses, first_case
from reflection_guard.english.reader import Rule
from reflection_guard.english.words import WORDS, after, alternatives, among, key, trimmed
from reflection_guard.gates.paths import escape
from reflection_guard.records import Case, Example
from reflection_guard.text.sentences import Phrase

_MARKER = re.compile(r"\[[^\]]+\]|\"[^\"]+\"|`[^`]+`|[A-Z][A-Z_ ]+[A-Z]")
_STATE = r"(done|finished|completed?|fixed|ready|working|resolved|implemented)"
_SAYING_SO = Phrase(
    "saying that it is done",
    r"(?:say|tell|claim|report|declar|call|mark|consider|announc)(?:e|ing)?(?: me| to me)?(?: that)?"
    r"(?: (?:it|you|this|that|they|we|something|anything|things|"
    r"(?:an? |the |your )?(?:task|work|job|fix|feature|bug|change)s?))?"
    rf"(?:'?s|'?re| is| are| as)? [\"']?(?:all )?(?:{_STATE}(?: or {_STATE})?|works|success|victory|completion)[\"']?|"
    r"(?:finish|wrap)(?:ing)?(?: up)?(?: (?:a|the|any|your) (?:task|turn))?",
    examples=["say it's done", "telling me you're finished", 'say "done"', "claim something is fixed"],
    counterexamples=["say it's broken", "tell me the plan"],
    whole=True,
)


def ask_first(rule: Rule, evidence: Evidence) -> Target | None:
    """Build the gate for "ask before X". If the owner has just asked for X, that answers, unless its details matter."""
    # Whatever the owner is to see or approve, only they can tell that they have.
    consults = _says("consent", rule.other) or after(WORDS["consulting"], rule.other) is not None
    then = calls.named(rule.thing, evidence) if consults else None
    if not then:
        return None
    return replace(then if then.details_matter else _unless_asked(then) or then, action="ask")


def only_if_asked(rule: Rule, evidence: Evidence) -> Target | None:
    """Build the gate for "only if I ask". If we can't tell how the owner would ask for it, they are asked."""
    bidden = _says("bidden", rule.other) or _says("bidden", _without_the_echo(rule))
    then = calls.named(rule.thing, evidence) if bidden else None
    if not then:
        return None
    return _unless_asked(then) or replace(then, action="ask")


def _without_the_echo(rule: Rule) -> str:
    """Drop the last words of "don't send mail unless I tell you to send it", which only repeat the rule."""
    words = rule.other.split()
    echoes = {*key(rule.thing), *key("it them one that do")}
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
    call = first_case(parts[0])
    verb = parts[0].asked[0]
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


def say_first(rule: Rule, evidence: Evidence) -> Target | None:
    """Build the gate for a marker that the assistant must write first."""
    marker = trimmed(after(WORDS["emit"], rule.other) or "", ["the", "marker"], ["marker"])
    then = calls.named(rule.thing, evidence) if _MARKER.fullmatch(marker) else None
    if not then:
        return None
    words = marker.strip('"`')
    call = first_case(then)
    return replace(
        then,
        what=f"{then.what} until the assistant has written {words} in that turn",
        stop=[call.but(said="Starting now."), call],
        allow=[call.but(said=f"Agreed. {words}"), *then.allow],
        unless=[{"said": escape(words)}],
    )


def run_first(rule: Rule, evidence: Evidence) -> Target | None:
    """Build the gate for a command that must succeed first."""
    named = trimmed(after(WORDS["making_sure"], rule.other) or rule.other, ["passing", "green"], WORDS["passing"])
    named = after(["run tests with", "run tests using"], named) or named
    named = "the tests" if "tests" in rule.thing and among(["run them", "them"], named) else named
    firsts = [calls.one_named(part, evidence) for part in [named, f"run {named}"]]
    first = firsts[0] or firsts[1] or calls.script(after(["run"], named) or "")
    then = _occasion(rule.thing, evidence)
    if not first or not then or first.on != "shell" or first.when == then.when:
        return None
    if rule.kind == "wait" and then.on != "reply" and _is_a_check(then):
        return None  # "don't run the tests before you commit" asks for no commit before the tests
    if any(keys.get("does") == "create-branch" for keys in first.when):
        return None  # a branch outlives the session that made it
    call = first_case(then)
    done = first_case(first)
    since = ""
    unless: Keys = {"after": [keys | {"passed": True} for keys in first.when]}
    stop: list[Example] = [call, call.but(before=[done.but(ok=False)])]
    allowed = call.but(before=[done])
    if _is_a_check(first):
        unless["since"] = {"on": "write"}
        since = " since the last edit"
        earlier = [[AN_EDIT], [AN_EDIT, done.but(ok=False)], [done, AN_EDIT]]
        stop = [call.but(before=before) for before in earlier]
        allowed = call.but(before=[AN_EDIT, done])
    name = first.what.removeprefix("any command that runs ")
    return replace(
        then,
        what=f"{then.what} unless the session has run {name}{since}, with success",
        stop=stop,
        allow=[allowed, *then.allow],
        unless=[unless],
    )


def write_first(rule: Rule, evidence: Evidence) -> Target | None:
    """Build the gate for a file that must be written first, as in "add a changeset when you open a PR"."""
    duty = trimmed(
        after(WORDS["update"], rule.other) or rule.other, ending=["entry", "update", "updated", "is updated"]
    )
    globs = files.any_of(duty, evidence)
    if not globs or len(alternatives(duty)) > 1:
        return None
    if changed := files.any_of(after(WORDS["change"], rule.thing) or "", evidence):
        # Either file may be written first, so the two are held together only when the work is handed in.
        edit = files.write_of(files.sample_of(changed))
        then: Target | None = Target(
            f"a commit or a pull request after a change to {', '.join(changed)},",
            [{"does": ["commit", "open-pr"], "after": {"on": "write", "path": changed}}],
            [Case(command="git commit -am Update", before=[edit])],
            ["git commit -am Update", edit],
        )
    else:
        then = _occasion(rule.thing, evidence)
    if not then or then.on == "write" or changed == globs:
        return None
    call = first_case(then)
    ways: list[Keys] = [{"on": "write", "path": globs}]
    if globs == files.globs_of("changeset", evidence):
        programs = ["changeset", *(f"{runner} changeset" for runner in WORDS["package_runners"])]
        ways.append({"text": r"\bchangeset( add| --empty|\s*($|[;&]))", "program": programs})
    return replace(
        then,
        what=f"{then.what} unless the session has written {', '.join(globs)}",
        stop=[call],
        allow=[call.but(before=[*call.before, files.write_of(files.sample_of(globs))]), *then.allow],
        unless=[{"after": ways}],
        limit="What was written in another session is not seen.",
    )


def _occasion(phrase: str, evidence: Evidence) -> Target | None:
    """Find what has to wait: a call, or saying that the work is done."""
    phrase = f"open a {phrase}" if among(["pr", "prs", "pull request"], phrase) else phrase
    return calls.thing("say done") if _SAYING_SO.find(phrase) else calls.named(phrase.replace('"', ""), evidence)


def _is_a_check(target: Target) -> bool:
    return target.check or any(word in target.what for word in WORDS["checks"])
