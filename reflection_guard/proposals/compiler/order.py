"""Ask before X, and do X before Y."""

import re

from reflection_guard.gates.paths import escape
from reflection_guard.proposals.compiler import files
from reflection_guard.proposals.compiler.actions import action_named, actions_named
from reflection_guard.proposals.compiler.draft import Evidence, Keys, Rough
from reflection_guard.proposals.compiler.known import Action
from reflection_guard.proposals.compiler.wording import bare
from reflection_guard.records import Case, Example

_CONSENT = (
    r"(?:ask(?:ing)?(?: me)?(?: for (?:permission|approval|confirmation))?|(?:check(?:ing)?|confirm(?:ing)?)(?: "
    r"with me)|"
    r"confirm(?:ing)?|(?:get(?:ting)? |wait for |you need )?(?:my )?(?:explicit )?(?:ok|okay|approval|"
    r"permission|go-ahead|"
    r"confirmation|sign-off|consent)|i (?:say so|ask|approve|tell you to))(?: first)?"
)
_NEVER = r"(?:don't|do not|never|no|stop)(?: ever)?"
_ASKS = [
    re.compile(rf"(?i)(?:always )?{_CONSENT} before (?:you )?(?P<then>.+)"),
    re.compile(rf"(?i){_NEVER} (?P<then>.+?) (?:without|unless|until) {_CONSENT}"),
]
_ORDERS = [
    re.compile(r"(?i)(?:always |remember to )?(?P<first>.+?) before (?:you |each |every |any |a )?(?P<then>.+)"),
    re.compile(rf"(?i){_NEVER} (?P<then>.+?) (?:without|until you(?:'ve)?|before) (?P<first>.+)"),
    re.compile(r"(?i)(?:always )?(?P<first>.+?) first,? then (?P<then>.+)"),
]
_MARKER = re.compile(
    r"(?i)(?:emit|say|writ|print|output|post|send)\w* (?:the )?(?:marker )?(\[[^\]]+\]|\"[^\"]+\"|`[^`]+`|"
    r"(?-i:[A-Z][A-Z_ ]+[A-Z]))(?: marker)?"
)
_STALE_AFTER_AN_EDIT = re.compile(r"test|lint|format|fmt|check|build|plan|ruff|mypy|tsc|clippy|black|prettier")
_EDIT = Case(tool="write", args={"path": "src/app.py", "text": "x = 1"})


def _actions(phrase: str, evidence: Evidence) -> Action | None:
    return files.touching(phrase, evidence) or actions_named(phrase, evidence)


def ask_first(clause: str, clauses: list[str], evidence: Evidence) -> Rough | None:
    found = next((match for pattern in _ASKS if (match := pattern.fullmatch(bare(clause)))), None)
    action = _actions(found["then"], evidence) if found else None
    return Rough(action.on, action.what, action.when, action.examples, action.near_misses, "ask") if action else None


def one_before_another(clause: str, clauses: list[str], evidence: Evidence) -> Rough | None:
    found = next((match for pattern in _ORDERS if (match := pattern.fullmatch(bare(clause)))), None)
    then = _actions(found["then"], evidence) if found else None
    if not found or not then or not then.examples:
        return None

    def case(**more: object) -> Case:
        example = then.examples[0]
        return (Case(command=example) if isinstance(example, str) else example).but(**more)

    if marker := _MARKER.fullmatch(found["first"]):
        words = marker[1].strip('"`')
        stop: list[Example] = [case(said="Starting now."), case()]
        what = f"{then.what} until the assistant has written {words} in that turn"
        return Rough(
            then.on,
            what,
            then.when,
            stop,
            [case(said=f"Agreed. {words}"), *then.near_misses],
            unless=[{"said": escape(words)}],
        )
    first = action_named(found["first"], evidence)
    if not first or first.on != "shell" or first.when == then.when:
        return None
    done, excuse = first.examples[0], dict[str, object](after=first.when)
    stop, allow, since = [case()], [case(before=[done])], ""
    if _STALE_AFTER_AN_EDIT.search(first.what):
        excuse["since"], since = {"on": "write"}, " since the last edit"
        stop, allow = [case(before=[_EDIT]), case(before=[done, _EDIT])], [case(before=[_EDIT, done])]
    unless: list[Keys] = [excuse]
    what = f"{then.what} unless the session has run {first.what.removeprefix('any command that runs ')}{since}"
    limit = "It sees that the command ran, not whether it passed."
    return Rough(then.on, what, then.when, stop, [*allow, *then.near_misses], unless=unless, limit=limit)
