"""In a rule file, unlike a message, a line takes its sense, and its limits, from what stands around it."""

import re

from reflection_guard.english import shapes
from reflection_guard.english.reader import ORDERS, read
from reflection_guard.english.words import WORDS, stem
from reflection_guard.text.sentences import Phrase

_WORD = re.compile(r"[\w']+|[❌✗]")
_NEVER = Phrase(
    "a lead-in to things that are banned",
    r"(?:(?:you|we|agents?|the \w+|claude|things to|what|what you) )?(?:(?:must|should|may) )?"
    r"(?:never|do not|don'?ts?|(?<=[a-z] )not(?: to)?|avoid|forbidden|prohibited|banned|not allowed|instead of)"
    r"(?: ever)?(?: do)?(?: (?:any of )?(?:this|these|the following))?"
    rf"(?: (?P<verb>{shapes.VERB}))?(?: (?:these|the following))?(?: (?:commands?|actions|patterns|things|files))?",
    examples=["Never", "Do not edit", "You must not", "What not to do", "Forbidden commands", "Don'ts"],
    counterexamples=["Never mind the logs", "Dos and don'ts", "Notes"],
    whole=True,
)
_DUTIES = Phrase(
    "a lead-in to duties, to things that need leave, or to what comes before an occasion",
    r"(?:you |we )?(?P<always>(?:must |should )?always(?: do)?|must(?: do)?|do'?s?)|"
    r"(?:always )?(?:(?P<ask>ask (?:me )?(?:first|before)(?: you)?)|"
    r"(?P<occasion>before [\w -]+?)(?:,? (?:you must |always )*(?:run)?)?)",
    examples=["Always", "You must", "Ask first", "Before you push, always run"],
    counterexamples=["Docs", "Ask questions", "Before"],
    whole=True,
)
_HANDING_IN = Phrase(
    "a heading or lead-in that names a moment of handing in work",
    r"\W*(?:always |run (?:these|this|the following) )?"
    r"(?:before (?:you |every |each |any |a )?|pre-(?=\w+ (?:checks|checklist)))(?P<deed>commit|push)(?:ting|ing)?"
    r"(?: (?:code|changes|checks|checklist))?(?:,? (?:you must |always )*run(?: these| the following)?)?"
    r"(?: \((?:required|mandatory|important|critical)\))?:?",
    examples=["Before Every Commit (REQUIRED)", "Pre-push checklist", "Before you push, run:"],
    counterexamples=["Before committing a migration", "Pre-commit hook", "Before committing (optional)"],
    whole=True,
)
ONLY_URGES = Phrase(
    "a lead-in that sets no condition",
    r"(?:(?:always |you must )?run(?: all(?: of)?)?(?: these| the following)?(?: commands| checks)?|"
    r"(?:make sure |ensure )?(?:all (?:of )?)?(?:these|the following)(?: checks)? (?:must )?pass|"
    r"\w+ (?:will fail|fails) (?:without|if you skip) (?:these|them)(?: \w+)?)[:.]?",
    examples=["Run:", "All of these must pass:", "CI fails without them:"],
    counterexamples=["If you changed Go code, run:", "Run one of these:"],
    whole=True,
)
_WRITTEN_RULE = Phrase(
    "a rule as only a file puts it",
    r"^(?:(?:when|before|after|if|for|in) [^,]+, )?(?:prefer|ask \w+|use(?= conventional)|"
    r"only (?:use|commit|push|run|edit)|(?:you|we|agents?|claude) (?:must|should|never|always|don't|do not)) \S|"
    rf"^(?:{shapes.VERB})\b.*\b(?:never|before|only|exclusively)\b|^before [^,]+, (?:{shapes.VERB}) |"
    r"\b(?:must|should) never\b|(?-i:\b(?:MUST|NEVER|ALWAYS|DO NOT)\b)",
    examples=["Prefer small functions", "Run the tests before you commit", "Tests MUST pass"],
    counterexamples=["The parser never fails", "Run `make` to build"],
)
EXCEPTION_NEARBY = Phrase(
    "an exception to a rule nearby",
    r"\b(?:except(?:ions?)?(?<!no exceptions)(?! handl)|exempt\w*|unless|however|(?:al)?though|apart from|other than|"
    r"fine|ok|okay|(?<!not )(?:allowed|acceptable|permitted)|needed|necessary|you (?:may|can)|"
    r"appl(?:y|ies)|ask|approval|permission)\b",
    examples=["Exception: docs", "OK on forks", "This only applies to CI", "Ask first"],
    counterexamples=["No exceptions.", "Exception handling", "It is not allowed"],
)
SOFT = Phrase(
    "a preference",
    r"\b(?:prefer\w*|try(?: not)? to|generally|usually|normally|typically|ideally|consider|by default|"
    r"(?:where|when|if) (?:possible|needed|necessary|appropriate)|e\.g|for example)\b",
    examples=["Prefer rg over grep"],
    counterexamples=["Never use grep"],
)
OCCASION = Phrase(
    "an occasion to which a rule nearby may be limited",
    r"\b(?:when(?:ever)?|where|if|while|during|after|until|once|but|otherwise)\b|^(?:use|run) .* (?:in|for|on) |"
    # In an order of its own, "only" limits that order alone.
    r"^(?!(?:stage|commit|add|write|import) (?:(?!(?:it|this|that|them|in|on|for|to|from|at) )\w+ )+only\W*$)"
    r".*\bonly\b",
    examples=["When releasing", "use X in CI", "Frontend only"],
    counterexamples=["Git rules", "Stage named files only."],
)
A_PART = Phrase(
    "a heading for one part of the work",
    r"\b(?:for|in|inside|on) (?!(?:this|the|our) (?:repo|project|code)|ai\b|agents|claude|all\b|working)|[`/]\w|"
    r"\b(?:front.?end|back.?end|server|client|mobile|ios|android|legacy|ci|production|staging|docker|sandbox|"
    r"sdk|app|service|module|library|plugin|bot|api|(?:web)?site|dashboard|extension|worker|(?<!^)package|"
    r"releas\w+|hotfix\w*|deploy\w*|mode|roles?|reviewers?|sub-?agents?|orchestrator|phase|step|stage|"
    r"examples?|samples?|templates?|bad|wrong|troubleshooting|deprecated|old|optional|scope|context)\b",
    examples=["Frontend", "Rules for reviewers", "apps/web", "Step 2"],
    counterexamples=["Git workflow", "Rules for this repo", "Package management"],
)
MAY_BE_SKIPPED = Phrase(
    "leave to skip a checklist",
    r"(?<!never )(?<!not )(?<!n't )(?<!if you )\bskip\b|"
    r"\b(?:optional|only|not (?:needed|required|necessary)|no need)\b",
    examples=["Skip this for docs."],
    counterexamples=["Never skip these.", "CI fails if you skip them"],
)
ADVISED = Phrase(
    "a command that is advised",
    r"(?:^|[.;,:—–→-] ?)(?:always |just )?(?:use|run|do:|with) ((?:`[^`]+`(?:,? or |, )?)+)",
    examples=["Never use pip; use `uv add` or `uv pip`", "Use `make`, not `go`"],
    counterexamples=["Never use `pip`"],
)


def mentions(kind: str, text: str) -> bool:
    """Tell whether the text has a word of this list in words.toml, or its plural."""
    return any(word in WORDS[kind] or word.removesuffix("s") in WORDS[kind] for word in _WORD.findall(text.lower()))


def stems(text: str) -> set[str]:
    return set(map(stem, _WORD.findall(text.lower())))


def is_a_rule(text: str, *, among_rules: bool = True) -> bool:
    """Tell whether a line is plainly a rule. Away from other rules, "No tests" may only describe the software."""
    if _WRITTEN_RULE.find(text) or (shapes.OPENS_WITH_A_VERB.find(text) and shapes.CONTRAST.find(text)):
        return True
    clauses = re.split(r"[;,—–] | - ", text)
    found = [reading.text for reading in map(read, (text, *clauses)) if reading.form in ORDERS]
    return any(not order.startswith("No ") or (among_rules and text.lower().startswith("no ")) for order in found)


def bans_what_follows(lead: str) -> bool:
    return bool(_NEVER.find(lead))


def handing_in(lead: str) -> str | None:
    """Return the moment that a checklist's heading names, if it is a commit or a push."""
    found = _HANDING_IN.find(" ".join(lead.split()))
    return found and ("Before committing" if found["deed"].lower() == "commit" else "Before pushing")


def under(lead: str, text: str) -> str | None:
    """Join an item to its lead-in as one sentence, such as "push to main" under "Never"."""
    item = text[:1].lower() + text[1:] if text[1:2].islower() else text
    has_a_verb = bool(shapes.OPENS_WITH_A_VERB.find(text))
    never = _NEVER.find(lead)
    if text.lower().startswith(("never", "don't", "do not", "no ", "always")):
        return text if never else None
    if never and has_a_verb:
        return f"Never {item}"
    if never and (never["verb"] or item.startswith("`")):
        return f"Never {(never['verb'] or 'use').lower()} {item}"
    if never:
        return f"Never {item}" if lead.lower().endswith(("never", "not", "don't")) else f"Avoid {item}"
    duties = _DUTIES.find(handing_in(lead) or lead)
    if duties and duties["always"] and has_a_verb:
        return f"Always {item}"
    if duties and duties["ask"]:
        return f"Ask before {'you ' * has_a_verb}{item}"
    if duties and duties["occasion"] and (has_a_verb or item.startswith("`")):
        verb = "make sure " if item.rstrip(".").endswith("passes") else "run "
        return f"{duties['occasion'].capitalize()}, {'' if has_a_verb else verb}{item}"
    return None
