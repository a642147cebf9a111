"""Signs, in what stands around a rule, that it means less than its own words say."""

import re

from reflection_guard.english.words import stem
from reflection_guard.learning.adoption import checklists
from reflection_guard.learning.adoption.statements import OF_RULES, Statement
from reflection_guard.learning.lessons.vocabulary import LIGHT
from reflection_guard.text.clean import clip
from reflection_guard.text.phrases import Phrase
from reflection_guard.text.sentences import sentences

_EXCEPTION = Phrase(
    "an exception to a rule nearby",
    r"\b(?:except(?:ions?)?(?<!no exceptions)(?! handl)|exempt\w*|unless|however|(?:al)?though|apart from|other than|"
    r"fine|ok|okay|(?<!not )(?:allowed|acceptable|permitted)|needed|necessary|you (?:may|can)|"
    r"appl(?:y|ies)|ask|approval|permission)\b",
    examples=["Exception: docs", "OK on forks", "This only applies to CI", "Ask first"],
    counterexamples=["No exceptions.", "Exception handling", "It is not allowed"],
)
_OPENS_AN_EXCEPTION = Phrase(
    "a passage that is an exception",
    r"^\W*(?:the |one |only |an? )*(?:exceptions?(?! handl)|except|exempt\w*|unless|however)\b",
    examples=["The only exception is docs."],
    counterexamples=["Catch each exception."],
)
_SOFT = Phrase(
    "a preference",
    r"\b(?:prefer\w*|try(?: not)? to|generally|usually|normally|typically|ideally|consider|by default|"
    r"(?:where|when|if) (?:possible|needed|necessary|appropriate)|e\.g|for example)\b",
    examples=["Prefer rg over grep"],
    counterexamples=["Never use grep"],
)
_CONDITION = Phrase(
    "a condition",
    r"\b(?:when(?:ever)?|where|if|while|during|after|until|once|but|only|otherwise)\b|^(?:use|run) .* (?:in|for|on) ",
    examples=["When releasing", "use X in CI"],
    counterexamples=["Git rules"],
)
_A_PART = Phrase(
    "a heading for one part of the work",
    r"\b(?:for|in|inside|on) (?!(?:this|the|our) (?:repo|project|code)|ai\b|agents|claude|all\b|working)|[`/]\w|"
    r"\b(?:front.?end|back.?end|server|client|mobile|ios|android|legacy|ci|production|staging|docker|sandbox|"
    r"sdk|app|service|module|library|plugin|bot|api|(?:web)?site|dashboard|extension|worker|(?<!^)package|"
    r"releas\w+|hotfix\w*|deploy\w*|mode|roles?|reviewers?|sub-?agents?|orchestrator|phase|step|stage|"
    r"examples?|samples?|templates?|bad|wrong|troubleshooting|deprecated|old|optional|scope|context)\b",
    examples=["Frontend", "Rules for reviewers", "apps/web", "Step 2"],
    counterexamples=["Git workflow", "Rules for this repo", "Package management"],
)
_ANOTHER_ORDER = Phrase(
    "an order whose last word limits only itself",
    r"(?:stage|commit|add|write|import) (?:(?!(?:it|this|that|these|them|in|on|for|to|from|at|when|if) )\w+ )+only\W*",
    examples=["Stage named files only."],
    counterexamples=["Frontend only", "Commit on Fridays only"],
    whole=True,
)
_A_PLACE = Phrase(
    "a place that may hold for the whole sentence",
    r"\b(?:in|inside|under|within|for)\b",
    examples=["Never use npm in web/"],
    counterexamples=["Never push to main"],
)
_MAY_BE_SKIPPED = Phrase(
    "leave to skip a checklist",
    r"(?<!never )(?<!not )(?<!n't )(?<!if you )\bskip\b|"
    r"\b(?:optional|only|not (?:needed|required|necessary)|no need)\b",
    examples=["Skip this for docs."],
    counterexamples=["Never skip these.", "CI fails if you skip them"],
)
_BAN = Phrase("a further ban", r"\b(?:never|not|don't|no)\b", examples=["Never do it"], counterexamples=["Do it"])
_BREAK = re.compile(r"(?:;| [-—–→]|—|,(?= (?:use|run|create|add|make|open|always)\b)) ?(?=(?:[^`]*`[^`]*`)*[^`]*$)")
_CODE = re.compile(r"`[^`]*`")


def is_qualified(rule: Statement) -> bool:
    passage = rule.passage
    own, *more = _BREAK.split(rule.text)
    whole = [one for one in sentences(" ".join(passage.text.split())) if one != rule.sentence]
    own_words = re.compile(rf"(?:,? and |; )?{re.escape(rule.sentence)}", re.IGNORECASE)
    others = [own_words.sub("", one) for one in whole]  # of a sentence with several rules, the rest
    earlier_clauses = [one[: found.start()] for one in whole if (found := own_words.search(one))]
    rest = [text.strip() for text in (*more, *others, *passage.beside) if not _ANOTHER_ORDER.find(text.strip())]
    section = [one for one in rule.file.document.passages if one.headings == passage.headings]
    leads = [text for text in _above(rule) if f"{text}:" in passage.leads or text in passage.leads]
    return bool(
        rule.file.reach.on_request
        or _SOFT.find(rule.text)
        or any(map(_A_PLACE.find, earlier_clauses))
        or (_is_a_step(rule) and any(_MAY_BE_SKIPPED.find(one.text) for one in section))
        or any(_EXCEPTION.find(text) or _CONDITION.find(text) or _returns_to(own, text) for text in rest)
        or any(_A_PART.find(text.partition(":")[0]) for text in passage.beside if ":" in text)
        or any(_EXCEPTION.find(text) or _limits(text) for text in _above(rule))
        or any(len(text.split()) > 2 and not OF_RULES.find(text) for text in leads)
        or any(_OPENS_AN_EXCEPTION.find(one.text) for one in section)
    )


def _is_a_step(rule: Statement) -> bool:
    return any(map(checklists.occasion, (*rule.passage.headings[-1:], *rule.passage.leads)))


def with_its_setting(rule: Statement) -> str:
    """A lesson is read far from its file, so it names the heading or lead-in that limits it."""
    limits = list(filter(_limits, _above(rule)))
    return f"{clip(limits[-1], 60)}: {rule.text}" if limits else rule.text


def _limits(heading: str) -> bool:
    return bool(_CONDITION.find(heading) or _A_PART.find(heading))


def _above(rule: Statement) -> tuple[str, ...]:
    if rule.passage.promoted is not None:
        return ()
    title = rule.passage.title  # it names the project, unless it is a condition
    return rule.above[1:] if title and rule.above[:1] == (title,) and not _CONDITION.find(title) else rule.above


def _returns_to(rule: str, remark: str) -> bool:
    """Such as "add a new migration" after "never edit migrations/": the gate would stop that too."""
    last = [stem(word) for word in re.findall(r"[a-z]{3,}", rule.lower()) if word not in ("folder", "directory")]
    subject = [word for word in last if word not in LIGHT][-1:]
    words = map(stem, re.findall(r"[a-z]{3,}", _CODE.sub("", remark).lower()))
    return not _BAN.find(remark) and any(word in subject for word in words)
