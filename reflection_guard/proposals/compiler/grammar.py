"""Splits a lesson into rules. It knows the shapes of sentences, and nothing of what their objects mean."""

from itertools import combinations
from typing import NamedTuple

from reflection_guard.proposals.compiler.draft import Declined
from reflection_guard.proposals.compiler.words import WORDS, after, bare, trimmed
from reflection_guard.text.phrases import Phrase
from reflection_guard.text.run_ons import joints
from reflection_guard.text.sentences import respelt, sentences


class Rule(NamedTuple):
    kind: str
    thing: str  # what is banned, chosen, limited or made to wait
    other: str = ""  # what to use instead, or to do first
    firm: bool = False  # "never" or "stop", where "don't" may mean only "not now"


_MOST_JOINTS = 5
_NOT = (
    r"(?:don't|do not|never|i (?:don't|do not|never) want you to|"
    r"(?:you )?(?:shouldn't|mustn't|(?:should|must) (?:not|never)))(?: ever)?"
)
_WE = r"(?:we |this (?:project|repo|repository|codebase) )"
_PROGRAM = "|".join(WORDS["programs"] + WORDS["with_subcommands"])
_UNQUOTED = r"(?=(?:[^\"`]*[\"`][^\"`]*[\"`])*[^\"`]*$)"
_ITEM = rf"(?!use |run |just )(?:(?:{_PROGRAM}) )?[^\s,]+(?: [^\s,]+)?"

ONCE = Phrase(
    "for this once",
    r"\b(?:yet|(?:for|right|just) now|(?<!like )this time|(?<!time )today|tonight|this once|(?:at|for) the moment|"
    r"(?:for|on) this (?:one|task|change|pr)|until (?:tomorrow|later|i'm))\b",
    examples=["Don't push yet.", "skip the tests this time"],
    counterexamples=["Never push to main.", "from now on use pnpm", "third time today: no npm"],
)
_CLAUSE_END = Phrase(
    "the end of a clause",
    rf"(?:(?:;| (?!-- (?:[.*<]|\S+[./]\w))-+|(?<!no)(?<!use)(?<!using) —|"
    rf",(?! (?:not|instead of|rather than|unless|until|without|or)\b| {_ITEM}(?:, {_ITEM})*,? or )) +|"
    rf" (?:because|since|and(?= (?:use|never|don't|stop) ))\b ?|(?<!type): ){_UNQUOTED}",
    examples=["no npm, use pnpm or yarn", "no npm because it is slow", "drop npm and use pnpm"],
    counterexamples=["pnpm, not npm", "no emoji, tables or bold", 'never say "well, yes"', "git checkout -- ."],
)
_CONDITION = Phrase(
    "a clause that limits another",
    r"^(?:unless|except|but|if|when(?:ever)?|while|until|once|after|during|only (?:if|when|for|in|on)|apart from|"
    r"other than|otherwise|or|in|inside|on|for|at|under)\b|\b(?:is|are|it's|that's) (?:fine|ok|okay|allowed) \w",
    examples=["except on my fork", "on Fridays", "it's fine in docs"],
    counterexamples=["you wiped my changes", "install with pnpm"],
)
_COMPLAINT = Phrase(
    "a complaint about a habit",
    r"^you (?:never|always|keep|just|don't|do not)\b",
    examples=["you never run the tests"],
    counterexamples=["you must never push"],
)
_FIRM = Phrase(
    "meant for good",
    r"^(?!we\b).*\b(?:never|ever|stop|quit|always|from now on|going forward|yourself|on your own|on my behalf|"
    r"e-?mails|(?:any|my|send|delete) (?:e-?)?mail|"
    r"(?<!the )(?<!these )(?<!those )(?:branches|prs|pull requests|messages|meetings|events|releases))\b",
    examples=["never commit", "stop pushing", "don't delete branches"],
    counterexamples=["don't commit", "don't delete the branches", "we never run the tests"],
)
_BAN = Phrase(
    "a ban",
    rf"(?:(?:we )?{_NOT}|i (?:don't|do not) (?:want(?: to see)?|(?=use ))|not to|avoid|no more|enough with|"
    r"(?:stop|quit)(?: with|(?= \S+ing\b| force \S+ing\b))|"
    r"no(?! (?:use|run|do|git|push|commit|merge|edit|change|delete|remove|read|open|put|write|add|send)\b))"
    r" ?(?<= )(?P<thing>.+)",
    examples=["never push", "not to commit with -n", "stop using emoji", "no emoji", "we don't rebase"],
    counterexamples=["you never run the tests", "no use pnpm", "stop docker", "I never said that", "nonpm"],
    whole=True,
)
_FORBIDDEN = Phrase(
    "a ban that names its object first",
    r"(?P<thing>.+?) (?:is|are) (?:banned|forbidden|not allowed|never (?:ok|okay|allowed|acceptable))",
    examples=["sudo is banned"],
    counterexamples=["sudo is not banned"],
    whole=True,
)
_KEEP_OUT = Phrase(
    "a place to keep out of",
    r"(?:hands off|stay away from|(?:stay|keep) out of|leave(?=.* (?:alone|untouched)$)|"
    r"(?=.* (?:is|are) (?:off.limits|read.only)$)) ?(?P<thing>.+?)(?: alone| untouched| (?:is|are) \w+.\w+)?",
    examples=["leave .env alone", "vendor/ is off limits"],
    counterexamples=["leave a comment"],
    whole=True,
)
_INSTEAD = Phrase(
    "one thing instead of another",
    rf"(?:(?:{_WE}|i )?(?P<verb>uses?|run|say|write|prefer|(?:install|lint|format|build|test|search)s? with) |"
    rf"(?:it'?s )?(?=`?(?:{_PROGRAM})`?,? not ))"
    r"(?P<other>.+?),? (?:and )?(?:not|never|instead of|rather than|(?(verb)over|not)) (?P<thing>.+)",
    examples=["use rg instead of grep", "pnpm, not npm", 'say "use", not "utilize"'],
    counterexamples=["you used npm instead of pnpm", "this script uses npm, not pnpm", "it's not npm"],
    whole=True,
)
_CHOICE = Phrase(
    "the tool that we use",
    rf"(?:{_WE}?(?:only )?uses? |(?:we're|we are|this is|it's) (?:an?|on|using) |(?=\S+ only$))"
    r"(?P<thing>conventional [^,]+|[^\s,]+)(?: instead| only| project| repo| shop)?",
    examples=["we use pnpm", "we're a uv project", "pnpm only"],
    counterexamples=["you use npm", "use the other one"],
    whole=True,
)
_BEFORE = Phrase(
    "one thing before another",
    r"(?P<other>.+?)(?: first)?(?: before| first,? then| prior to) (?:you |we )?(?P<thing>.+)",
    examples=["ask me before you push", "lint first, then commit"],
    counterexamples=["before you push"],
    whole=True,
)
_BEFORE_FIRST = Phrase(
    "one thing before another, the later named first",
    r"before (?:you |we )?(?P<thing>[^,]+), (?P<other>[^,]+)",
    examples=["before you push, run the tests"],
    counterexamples=["before you push"],
    whole=True,
)
_WAIT = Phrase(
    "not one thing without another",
    rf"(?:{_NOT}|no|stop|not to) (?P<thing>.+?) (?:without|until|till|before|(?:if|when) you haven't) "
    r"(?:you've |you )?(?P<other>.+)",
    examples=["never commit without running the tests"],
    counterexamples=["you never commit without asking"],
    whole=True,
)
_UNLESS = Phrase(
    "a thing only on a condition",
    rf"(?:(?:{_NOT}|no|stop|not to) (?=.* (?:unless|except) )|(?:you (?:can|may|should) )?only |"
    r"(?=.* only (?:when|if|after|once) ))"
    r"(?P<thing>.+?),? (?:unless|except (?:when|if)|(?:only )?(?:when|if|after|once)) (?P<other>.+)",
    examples=["don't commit unless I ask", "only push when I say so"],
    counterexamples=["push when I say so", "don't push if I ask"],
    whole=True,
)
_LIMIT = Phrase(
    "a limit on length",
    rf"(?P<other>.*?)(?P<thing>(?:\d[\d,]*|{'|'.join(WORDS['numbers'])}) (?:word|sentence|line|char)(?:acter)?s?\b.*)",
    examples=["keep replies under 100 words", "two sentences max"],
    counterexamples=["keep replies short"],
    whole=True,
)
_FRAME = Phrase(
    "words that open or close each reply",
    r"(?P<other>(?:start|begin|end|finish|close) .+?) with (?P<thing>\"[^\"]+\"|'[^']+')",
    examples=['end every reply with "Over"'],
    counterexamples=['never end replies with "Over"'],
    whole=True,
)
_DUTY = r"(?:add|update|include|write|create|bump|run|make sure)\b"
_WHENEVER = r"(?:when(?:ever)?|(?:every|each|any) ?time|if)"
_ALONG = Phrase(
    "one thing along with another",
    rf"(?P<other>{_DUTY}.+?) (?:{_WHENEVER}(?: you| we)?|(?:for|with|to|in|on) (?:every|each|all)) (?P<thing>.+)",
    examples=["add a changeset when you open a PR", "include a changeset with every PR"],
    counterexamples=["add a changeset", "don't add a changeset when you open a PR"],
    whole=True,
)
_ALONG_FIRST = Phrase(
    "one thing along with another, the occasion first",
    rf"(?:{_WHENEVER}|before)(?: you| we)? (?P<thing>[^,]+?),? (?:(?:always|also|please|you must|you need to) )*"
    rf"(?<!n't )(?<!not )(?<!never )(?P<other>(?:{_DUTY}|ask\b)[^,]*)",
    examples=["when you open a PR add a changeset", "whenever you change api.py, update the docs"],
    counterexamples=["when you open a PR, don't add a changeset"],
    whole=True,
)
_NEEDS = Phrase(
    "what each one needs",
    r"(?:every |each |all )?(?P<thing>.+?) (?:needs?|requires?|must (?:have|include|come with)) (?P<other>.+)",
    examples=["every PR needs a changeset"],
    counterexamples=["add a changeset"],
    whole=True,
)
_FREE_OF = Phrase(
    "a thing to keep out of a place",
    r"keep (?P<thing>.+?) out of (?P<place>.+)|"
    r"(?P<place2>.+?) (?:(?:should|must) (?:not|never)|shouldn't|mustn't) "
    r"(?:contain|include|have|(?=mention)) ?(?P<thing2>.+)",
    examples=["keep emoji out of commits", "commit messages must not contain emoji"],
    counterexamples=["keep out of vendor/"],
    whole=True,
)
_ON_A_BRANCH = Phrase(
    "working on a branch",
    r"(?:(?:work|commit|do (?:your |all )?work) (?:on|in|to)|use|create|make|start) (?:an? )?"
    r"(?:new |feature |separate |topic )*branch(?:es)?"
    r"(?: before (?:you )?(?:commit(?:ting)?|mak(?:e|ing) (?:any )?changes))?"
    r"(?:,? (?:not|never) (?:on |to |in )?(?P<shared>\S+))?",
    examples=["work on a feature branch", "commit to a branch, not main", "create a branch before committing"],
    counterexamples=["work on the login branch", "create a branch for the release"],
    whole=True,
)
_WHILE_FAILING = Phrase(
    "not while a check fails",
    rf"(?:{_NOT}|stop) (?P<thing>.+?) (?:(?:with (?:failing|broken|red) )|(?:if|when|while) (?=.* (?:fails?|failing)$))"
    r"(?P<other>.+?)(?: fails?| (?:is|are) (?:still )?failing)?",
    examples=["never commit with failing tests", "don't push if the tests fail"],
    counterexamples=["never commit if the tests pass"],
    whole=True,
)
_AFTER_A_CHANGE = (
    r"after (?:you )?(?:(?:mak(?:e|ing) )?(?:an?y? |every |each |your )?(?:code )?(?:changes?|edits?)|"
    r"(?:chang|edit|touch)(?:e|ing)? (?:the |any )?(?:code|files|anything))"
)
_ASIDE = Phrase(
    "words that neither widen nor narrow a rule",
    r" \((?:e\.g\.?|like|such as) [^()]*\)|, (?:whether )?local or remote\b|"
    rf" {_AFTER_A_CHANGE},?(?: and)?(?= before )| (?:after|since) (?:your|the) (?:last|latest) (?:edit|change)s?\b|"
    r"(?: just)? to (?:shut|silence|hide|dodge|get (?:around|past)|work around|make \w+(?: \w+)? (?:pass|go away))"
    r"\b[^,.;]*|^[^.]* (?:is|are) (?:fine|ok|okay),? but (?=never |don't |do not )",
    examples=[
        "no emoji (such as 🚀)",
        "no sudo to get around it",
        "rebasing is fine but never merge",
        "run the tests after changing code, before you commit",
    ],
    counterexamples=["no emoji (in commits)", "run the tests after changing the schema, before you commit"],
)
_CHECK_EACH_CHANGE = Phrase(
    "a check that follows each change",
    rf"(?P<other>run .+?) {_AFTER_A_CHANGE}",
    examples=["run pytest after every change", "run the tests after you make changes"],
    counterexamples=["don't run pytest after every change", "run pytest after lunch"],
    whole=True,
)
_SHAPES = [
    ("along", _ALONG),
    ("along", _ALONG_FIRST),
    ("along", _NEEDS),
    ("order", _BEFORE),
    ("order", _BEFORE_FIRST),
    ("wait", _WAIT),
    ("wait", _WHILE_FAILING),
    ("consent", _UNLESS),
    ("limit", _LIMIT),
    ("frame", _FRAME),
    ("ban", _KEEP_OUT),
    ("ban", _BAN),
    ("ban", _FORBIDDEN),
    ("ban", _INSTEAD),
    ("choice", _CHOICE),
]


def read(lesson: str) -> list[Rule] | Declined:
    """Every way to read each clause. A reading whose objects name nothing comes to nothing later."""
    rules: list[Rule] = []
    for sentence in sentences(respelt(_ASIDE.regex.sub("", lesson)).replace("“", '"').replace("”", '"')):
        request = after(WORDS["requests"], trimmed(sentence, WORDS["openers"]))
        if request is None and "?" in sentence[-3:]:
            continue
        if request and (unwanted := after(["not", "please not"], request)):
            sentence = f"don't {unwanted}"
        label, colon, _ = sentence.partition(": ")
        if colon and bare(label) and not _rules(label, firm=False):
            continue  # "frontend: no npm" and "the docs say: no npm" are not plain rules
        complaining, clauses = False, _clauses(sentence)
        for_ever = clauses[-1].lower() == "ever"
        for clause in clauses:
            if _CONDITION.find(bare(clause)) and not _ALONG_FIRST.find(bare(clause)):
                return Declined("It has a condition that the rule compiler can't check.")
            complaining |= bool(_COMPLAINT.find(bare(clause)))
            rules += _rules(clause, firm=bool(for_ever or _FIRM.find(clause)) and not complaining)
    chosen = next((rule.thing for rule in rules if rule.kind == "choice"), "")
    return [rule._replace(other=rule.other or chosen) if rule.kind == "ban" else rule for rule in rules]


def punctuations(lesson: str) -> list[str]:
    """The lesson with one or two of the commas that it may lack."""
    places = joints(lesson)[:_MOST_JOINTS]
    each = [chosen for count in (1, 2) for chosen in combinations(places, count)]
    return ["".join("," * (place in chosen) + sign for place, sign in enumerate(lesson)) for chosen in each]


def _clauses(sentence: str) -> list[str]:
    # The dot of "git add ." is no full stop.
    sentence = " ".join(sentence.split()).rstrip("!?")
    sentence = sentence if sentence.endswith(" .") else sentence.removesuffix(".")
    if _BEFORE_FIRST.find(bare(sentence)) or _ALONG_FIRST.find(bare(sentence)) or " first, then " in sentence:
        return [sentence]
    return _CLAUSE_END.regex.split(sentence)


def _rules(clause: str, *, firm: bool) -> list[Rule]:
    rules = []
    if found := _FREE_OF.find(bare(clause)):
        thing, place = found["thing"] or found["thing2"], found["place"] or found["place2"]
        rules.append(Rule("ban", f"{thing} in {place}", firm=True))
    if (found := _ON_A_BRANCH.find(bare(clause))) and (firm or found["shared"]):
        rules.append(Rule("ban", f"work on {found['shared'] or 'main'}", firm=True))
    if found := _CHECK_EACH_CHANGE.find(bare(clause)):
        rules.append(Rule("along", "say it is done", found["other"], firm))
    for kind, shape in _SHAPES:
        if found := shape.find(bare(clause)):
            parts = found.groupdict("")
            verb = "edit" if shape is _KEEP_OUT else ""
            if shape is _INSTEAD:
                verb = "say" if parts["verb"].lower() in ("say", "write") else "use"
            thing = trimmed(f"{verb} {parts['thing']}", ending=WORDS["fillers"])
            rules.append(Rule(kind, thing, bare(parts.get("other", "")), firm))
    return rules
