"""A reply which says that the work is done."""

from reflection_guard.english.compiler.draft import AN_EDIT, Keys, Target
from reflection_guard.records import Case
from reflection_guard.text.phrases import Phrase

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
_SAYING_THEY_PASS = Phrase(
    "saying that the tests pass",
    r"(?:say|tell|claim|report)(?:ing)?(?: me)?(?: that)? [\"']?(?:all |the )*tests "
    r"(?:pass(?:ed)?|are (?:passing|green))[\"']?",
    examples=["claim the tests pass", "telling me tests are green"],
    counterexamples=["say which tests pass"],
    whole=True,
)
# These go into gates, so they keep to RE2.
_CLAIM = Phrase(
    "a claim that the work is done",
    r"(?im)(^|[.!:,;—] |\band )[^\w\n]*("
    r"(all |implementation |task |work |fix |feature |refactor(ing)? |changes )?"
    r"(done|finished|completed?|fixed|implemented|all set)|"
    r"(it|that|this|they|everything|i|we|task|fix|(the|your|all|both)( [\w.-]+){1,3})"
    rf"(['’](s|re|m)| is| are| am| has been| have been| should be)( now| all| fully)* ({_STATE}|in place)|"
    r"(i|we)(['’]ve| have)?( now)? (fixed|finished|completed|implemented|resolved)|"
    r"(it|that|this|everything) (now works|works now|should work now|should fix)|(all |the )*tests (now )?pass"
    r")\b[^.!?\n]*([.!]|$)|(^|[.!] )(it|everything) (all )?works[.!]",
    examples=[
        "All done, the fix is in.",
        "It works.",
        "I've fixed the bug.",
        "The feature is now complete. Shall I commit?",
    ],
    counterexamples=[
        "It works by polling.",
        "Is it done?",
        "Done with that?",
        "It is not done.",
        "I'll say so once it's done.",
    ],
)
_THEY_PASS = Phrase(
    "a claim that the tests pass",
    r"(?im)(^|[.!:,;—] |\band )[^\w\n]*(all |the |\d+ )*(\w+ )?(tests|test suite) (all |now |are |is )*"
    r"(pass|passes|passed|passing|green)\b[^.!?\n]*([.!]|$)",
    examples=["All 12 tests pass.", "Done, and the tests are green."],
    counterexamples=["Do the tests pass?", "I'll check that the tests pass."],
)
_DISCLAIMER = Phrase(
    "a statement that the work is not done",
    rf"(?i)(\bnot|n['’]t)( yet| quite| fully| all)* {_STATE}\b|\bstill (fail|broken|working on)|\bnot done\b",
    examples=["It isn't finished yet.", "Fixed one, but two still fail."],
    counterexamples=["Done. I did not touch the docs."],
)


def named(phrase: str) -> Target | None:
    if _SAYING_THEY_PASS.find(phrase):
        claim: Keys = {"text": _THEY_PASS.pattern, "prose": True}
        said = "a reply which says that the tests pass,"
        return Target(said, [claim], [Case(text="All tests pass.")], ["I have not run the tests."], "reply", "revise")
    if not _SAYING_SO.find(phrase):
        return None
    keys: Keys = {"text": _CLAIM.pattern, "missing": _DISCLAIMER.pattern, "prose": True, "after": {"on": "write"}}
    honest = [Case(text=text, before=[AN_EDIT]) for text in ("Which file do you mean?", "It is not done yet.")]
    return Target(
        "a reply which says, after an edit, that the work is done,",
        [keys],
        [Case(text="All done.", before=[AN_EDIT])],
        [*honest, "Done. I only read the file."],
        "reply",
        "revise",
    )
