"""The shapes of sentence in which people give rules."""

from reflection_guard.english.words import WORDS
from reflection_guard.text.phrases import Phrase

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
CLAUSE_END = Phrase(
    "the end of a clause",
    rf"(?:(?:;| (?!-- (?:[.*<]|\S+[./]\w))-+|(?<!no)(?<!use)(?<!using) —|"
    rf",(?! (?:not|instead of|rather than|unless|until|without|or)\b| {_ITEM}(?:, {_ITEM})*,? or )) +|"
    rf" (?:because|since|and(?= (?:use|never|don't|stop) ))\b ?|(?<!type): ){_UNQUOTED}",
    examples=["no npm, use pnpm or yarn", "no npm because it is slow", "drop npm and use pnpm"],
    counterexamples=["pnpm, not npm", "no emoji, tables or bold", 'never say "well, yes"', "git checkout -- ."],
)
CONDITION = Phrase(
    "a clause that limits another",
    r"^(?:unless|except|but|if|when(?:ever)?|while|until|once|after|during|only (?:if|when|for|in|on)|apart from|"
    r"other than|otherwise|or|in|inside|on|for|at|under)\b|\b(?:is|are|it's|that's) (?:fine|ok|okay|allowed) \w",
    examples=["except on my fork", "on Fridays", "it's fine in docs"],
    counterexamples=["you wiped my changes", "install with pnpm"],
)
COMPLAINT = Phrase(
    "a complaint about a habit",
    r"^you (?:never|always|keep|just|don't|do not)\b",
    examples=["you never run the tests"],
    counterexamples=["you must never push"],
)
FIRM = Phrase(
    "meant for good",
    r"^(?!we\b).*\b(?:never|ever|stop|quit|always|from now on|going forward|yourself|on your own|on my behalf|"
    r"e-?mails|(?:any|my|send|delete) (?:e-?)?mail|"
    r"(?<!the )(?<!these )(?<!those )(?:branches|prs|pull requests|messages|meetings|events|releases))\b",
    examples=["never commit", "stop pushing", "don't delete branches"],
    counterexamples=["don't commit", "don't delete the branches", "we never run the tests"],
)
BAN = Phrase(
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
KEEP_OUT = Phrase(
    "a place to keep out of",
    r"(?:hands off|stay away from|(?:stay|keep) out of|leave(?=.* (?:alone|untouched)$)|"
    r"(?=.* (?:is|are) (?:off.limits|read.only)$)) ?(?P<thing>.+?)(?: alone| untouched| (?:is|are) \w+.\w+)?",
    examples=["leave .env alone", "vendor/ is off limits"],
    counterexamples=["leave a comment"],
    whole=True,
)
INSTEAD = Phrase(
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
BEFORE_FIRST = Phrase(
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
ALONG_FIRST = Phrase(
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
FREE_OF = Phrase(
    "a thing to keep out of a place",
    r"keep (?P<thing>.+?) out of (?P<place>.+)|"
    r"(?P<place2>.+?) (?:(?:should|must) (?:not|never)|shouldn't|mustn't) "
    r"(?:contain|include|have|(?=mention)) ?(?P<thing2>.+)",
    examples=["keep emoji out of commits", "commit messages must not contain emoji"],
    counterexamples=["keep out of vendor/"],
    whole=True,
)
ON_A_BRANCH = Phrase(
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
WHAT_FOR = Phrase(
    "the one purpose that a mark or a flag has",
    r"(@[\w-]+|--no-[\w-]+|eslint-disable)(?: just)? to (?:shut|silence|hide|dodge|get (?:around|past))\b[^,.;]*",
    examples=["no @ts-ignore to shut the compiler up"],
    counterexamples=["never edit tsconfig.json to silence errors"],
)
ASIDE = Phrase(
    "words that neither widen nor narrow a rule",
    r" \((?:e\.g\.?|like|such as) [^()]*\)|, (?:whether )?local or remote\b|"
    rf" {_AFTER_A_CHANGE},?(?: and)?(?= before )| (?:after|since) (?:your|the) (?:last|latest) (?:edit|change)s?\b|"
    rf"^{_AFTER_A_CHANGE}, (?=.* before )|"
    r"^(?!(?:in|on|for|when|if|at) )[^.]* (?:is|are) (?:fine|ok|okay),? but (?=never |don't |do not )",
    examples=[
        "no emoji (such as 🚀)",
        "rebasing is fine but never merge",
        "run the tests after changing code, before you commit",
    ],
    counterexamples=["no emoji (in commits)", "run the tests after changing the schema, before you commit"],
)
CHECK_EACH_CHANGE = Phrase(
    "a check that follows each change",
    rf"(?P<other>run .+?) {_AFTER_A_CHANGE}",
    examples=["run pytest after every change", "run the tests after you make changes"],
    counterexamples=["don't run pytest after every change", "run pytest after lunch"],
    whole=True,
)
UNBIDDEN = Phrase(
    "of the assistant's own accord",
    r" (?:on your own(?: initiative)?|automatically|unprompted|unasked|uninvited)$",
    examples=["don't commit on your own"],
    counterexamples=["never send mail yourself", "don't push on your own branch"],
)
BY_KIND = [
    ("along", _ALONG),
    ("along", ALONG_FIRST),
    ("along", _NEEDS),
    ("order", _BEFORE),
    ("order", BEFORE_FIRST),
    ("wait", _WAIT),
    ("wait", _WHILE_FAILING),
    ("consent", _UNLESS),
    ("limit", _LIMIT),
    ("frame", _FRAME),
    ("ban", KEEP_OUT),
    ("ban", BAN),
    ("ban", _FORBIDDEN),
    ("ban", INSTEAD),
    ("choice", _CHOICE),
]
