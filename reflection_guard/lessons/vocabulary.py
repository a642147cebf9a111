"""Words as lessons use them: which mean the same, which mean little, and which rule each other out."""

from functools import lru_cache

from snowballstemmer.english_stemmer import EnglishStemmer


@lru_cache(maxsize=8192)
def stem(word: str) -> str:
    # A stemmer keeps state while it works, so threads can't share one.
    return str(EnglishStemmer().stemWord(word)) if word.isalpha() else word


def _stems(words: str) -> frozenset[str]:
    return frozenset(map(stem, words.split()))


# Phrases first, then single words. A leading "!" flips the clause: "verbose" is "not short".
PHRASES = {
    r"\b(em|en)[ -]?dash\w*": r"\1dash",
    r"—": "emdash",
    r"\blong dash\w*": "emdash",
    r"\bforce[ -]?push\w*|push\w* (?:--force|-f|with force|with --force)\b": "forcepush",
    r"\bhard[ -]?cod\w+": "hardcode",
    r"\bback(?:ing)?[ -]?ups?\b": "backup",
    r"\bpull requests?\b": "pr",
    r"\b(?:make|makes|making|made)((?: \w+)?) up\b": r"invent\1",
    r"\bsign(?:ing)?[ -]off\b": "sign",
    r"\bexclamation (?:mark|point)s?": "exclamation",
    r"\bbullet(?:ed)? (?:point|list)s?": "bullet",
    r"\b(?:check|confirm|clear it) with me\b|\brun it by me\b|\bget my (?:ok|approval|permission|go-ahead)\b": "ask",
    r"\bmy (?:ok|approval|permission|confirmation|go-ahead|consent)\b": "ask",
    r"\bdouble[ -]check|\blook(?:ing)? at\b": "verify",
    r"\b(\d+)[ -]?h(?:ours?|r)?\b": r"\1h",
    r"\bsay(?:ing)? sorry\b": "apologise",
    r"\bto the point\b": "short",
    r"\btype (?:hint|annotation)s?": "typehint",
    r"\btest suite\b|\bunit tests\b|\bthe suite\b": "test",
    r"\bplain (?:english|language|words)\b": "!jargon",
    r"\b(?:uk|british) (?:english|spellings?)": "british",
    r"\b(?:us|american) (?:english|spellings?)": "american",
    r"\bleave (.+) alone\b|\bhands off (.+)|\bstay out of (.+)": r"don't edit \1\2\3",
    r"(.+) (?:is|are) (?:off.limits|read.only)": r"don't edit \1",
    r"(.+) (?:is|are) (?:banned|forbidden|not allowed)": r"no \1",
    r"\b(\d+) ?(am|pm)\b": r"\1\2",
    r"\bcc'?(?:ing|d)\b": "cc",
    r"\bi (?:didn't|did not|haven't) (?:ask|request)\w*(?: for)?": "unasked",
    r"^only (\w+) what(?: i| is| was|'s)? (?:ask|request)\w*(?: for)?": r"don't \1 unasked",
    r"\benv(?:ironment)? var\w*": "envvar",
}
_SAME = (
    "short brief concise terse succinct shorter briefly brevity",
    "!short verbose wordy lengthy long ramble waffle",
    "edit modify touch change alter",
    "delete remove erase rm",
    "emoji emojis emoticon smiley",
    "apologise apologize apology apologies sorry",
    "verify check validate confirm",
    "invent fabricate hallucinate",
    "skip bypass circumvent",
    "flatter flattery praise compliment sycophancy",
    "source citation cite reference",
    "ask permission approval confirmation",
    "dependency package library",
    "secret credential password",
    "mock stub fake",
    "schedule book",
    "meeting appointment",
    "email mail",
    "folder directory dir",
    "doc documentation",
    "whole entire full",
    "migrate migration",
    "deploy deployment",
    "prod production",
    "db database",
    "lint linter",
    "claim fact statement assertion",
    "assume guess assumption",
    "formal stiff",
    "!formal casual informal",
    "preamble intro introduction",
    "summary recap summarise",
    "heading header",
    "disclaimer caveat",
    "small tiny",
    "error exception",
    "image picture photo",
    "begin start open",
    "end finish close",
    "indent indentation",
    "repo repository",
    "config configuration",
    "say state assert mention",
    "seed seeder",
)
CANONICAL = {stem(word.lstrip("!")): group.split()[0] for group in _SAME for word in group.split() if "!" not in word}

# These carry no rule of their own.
LIGHT = _stems(
    "a an the any all some your you me my i we our us it its them they this that these those is are be been being was "
    "do does to of in on at for with as by from into and or so too very really just please always ever again here "
    "use using used write make keep put add include give run running say have has need must should will can take "
    "create provide go get stick prefer sure remember directly straight reply response answer output message text "
    "word phrase term every each when while anything thing something stuff up out there what only more first then "
    "respond project repo codebase instead i'm it's we're you're time kindly also"
)
# A lesson with one of these added is still the same lesson.
WEAK = _stems(
    "file code script command format name type unit style new whole entry spelling measurement statement list "
    "character symbol sign mark work indent technical flag option tool manager git own folder dependency install "
    "voice branch markdown mood much schedule prose sentence content proper properly local actual extra "
    "unnecessary single claim language show "
    "tone version"
)
EXCLUSIVE = [
    _stems(group)
    for group in (
        "tabs spaces",
        "british american",
        "metric imperial",
        "celsius fahrenheit",
        "single double",
        "light dark",
        "npm pnpm yarn bun",
        "pip uv poetry conda",
        "absolute relative",
        "aisle window",
        "rebase merge",
        "english german french spanish italian portuguese dutch",
        "snake_case camelcase kebab-case",
        "active passive",
        "pytest unittest",
        "jest vitest mocha",
        "kilometres miles",
        "async sync",
    )
]
