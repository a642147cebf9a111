"""These are the shapes of sentence in which people give rules. A wording that they miss is left to a model."""

from reflection_guard.english.words import WORDS
from reflection_guard.text.sentences import Phrase

DONT = r"(?:don'?t|do not)"
I_SAID = r"i(?:'?ve| have)? (?:already |just )?(?:told you|said)(?: before| already| twice)?"
THIS_PROJECT = r"(?:in|for) this (?:repo|repository|project|codebase)"
VERB = "|".join(WORDS["verbs"])
_FROM_NOW = r"(?:from now on|from here on|going forward(?! with\b))"
# After "always" or "never", these words tell what happens, and order nothing.
_NO_VERB = (
    r"(?:\w+(?:[^e]ed|[^su]s|\w\w\wing)|seen?|been|heard|had|got|get|receive|thought|knew|saw|happy|glad|good|nice|"
    r"mind|the|an?)\b"
)
_FILED = (
    r"(?:(?:add|put|save|note)(?: this| that| it)? (?:to|in) (?:the |your )?(?:(?P<file>[\w.]+\.md)|memory)"
    r"(?::| that\b)|(?:new )?rule:)"
)
_NOTE = rf"(?:remember(?: that\b(?! time| day| one)| this:|[:,])|{_FILED})"
_PROGRAM = "|".join(WORDS["programs"] + WORDS["with_subcommands"])
_UNQUOTED = r"(?=(?:[^\"`]*[\"`][^\"`]*[\"`])*[^\"`]*$)"
_ITEM = rf"(?!use |run |just )(?:(?:{_PROGRAM}) )?[^\s,]+(?: [^\s,]+)?"
_DUTY = r"(?:add|update|include|write|create|bump|run|make sure|ask)\b"
_URGING = r"(?:(?:always|also|please|you must|you need to) )*"
_AFTER_A_CHANGE = (
    r"after (?:you )?(?:(?:mak(?:e|ing) )?(?:an?y? |every |each |your )?(?:code )?(?:changes?|edits?)|"
    r"(?:chang|edit|touch)(?:e|ing)? (?:the |any )?(?:code|files|anything))"
)
_WHENEVER = r"(?:when(?:ever)?|(?:every|each|any) ?time|if)"

# What stands around a rule.
LEAD = Phrase(
    "what comes before a rule and is no part of it",
    r"^(?:(?:ugh+|argh+|ffs|hm+|oh|ok(?:ay)?|yes|yeah|nope|nah|hey|also|and|but|so|btw|actually|please|pls)\b[\s,.!:]+"
    r"|(?:note|similarly|in general)[,:] +|(?P<polite>(?:can|could) you (?:please )?(?=stop |always |never ))"
    r"|(?:no+|again|wait|stop|look|thanks|good|great|important|seriously|for the last time)\s*(?:[,.!:]|[-—] )[\s,.!]*"
    rf"|no (?={DONT}|never\b)|{I_SAID}(?:[,.!:]+ *| (?:to |that )?(?!not\b))"
    rf"|(?:{_FROM_NOW}|in (?:the )?future|for future reference|next time)[,: ]+|{_NOTE} *)+",
    examples=["ugh, I told you, no em dashes", "From now on, use tabs", "Can you stop using emoji?"],
    counterexamples=["No em dashes", "Stop using emoji", "Android builds go first"],
)
TAIL = Phrase(
    "what comes after a rule and is no part of it",
    rf"(?:[, ]+(?:please|pls|thanks|ffs|{I_SAID}))?[\s.!,;:]{{0,20}}$(?<!\s\.)",
    examples=["never commit it I said", "No emoji!!"],
    counterexamples=["Never run git add ."],
)
CLAUSE_END = Phrase(
    "the end of a clause",
    rf"(?:,? but (?=never |{DONT} )|(?:;| (?!-- (?:[.*<]|\S+[./]\w))-+|(?<!no)(?<!use)(?<!using) [—→]|"
    rf",(?! (?:not|instead of|rather than|unless|until|without|before|or)\b| {_ITEM}(?:, {_ITEM})*,? or )) +|"
    r" \((?=(?:e\.g|like|such as|(?:it is |it's )?(?:auto-?)?generated)[^()]*\)$)|"
    rf" (?:because|since|and(?= (?:use|never|{DONT}|stop) ))\b ?|(?<!type): ){_UNQUOTED}",
    examples=["no npm, use pnpm or yarn", "no npm because it is slow", "no emoji (such as 🚀)"],
    counterexamples=["pnpm, not npm", "no emoji, tables or bold", 'never say "well, yes"', "git checkout -- ."],
)
CONDITION = Phrase(
    "a clause that limits another",
    rf"^(?!{_AFTER_A_CHANGE}, .* before )"
    r"(?:unless|except|but|if|when(?:ever)?|while|until|once|after|during|only (?:if|when|for|in|on)|apart from|"
    r"other than|otherwise|or|in|inside|on|for|at|under)\b|\b(?:is|are|it'?s|that'?s) (?:fine|ok|okay|allowed) \w",
    examples=["except on my fork", "on Fridays", "it's fine in docs"],
    counterexamples=["you wiped my changes", "install with pnpm"],
)
EXCEPTION = Phrase(
    "an exception to the rule before it",
    r"^\W*(?:(?:but |the |only |one |an? )*(?:unless|except(?:ions?)?(?! handl)|exempt\w*|"
    r"however|only (?:if|when|for|in|on)|apart from|other than)|"
    r"until|without)\b|^(?=.*(?:\b(?:in|on|for|if|when|with|though)\b|--))"
    r".*\b(?:is|are|it'?s|that'?s) (?:fine|ok|okay|allowed)\b",
    examples=["Unless Sam has signed off.", "In a worktree it's fine."],
    counterexamples=["It broke the build.", "The tests are fine."],
)
NEXT_RULE = Phrase(
    "where a second order begins in one sentence",
    rf"(?:,? and|;|(?P<comma>,| [-—]))(?: also| so)? (?=(?:please )?(?:never|always|{DONT}|stop \w+ing|from now on) )"
    rf"(?(comma)|(?!.*\b(?:it|them|that|those|this|these|so|one|there)\b)){_UNQUOTED}(?![^(]*\))",
    examples=["Stop using emoji, and never push to main", "you did it again, don't use npm"],
    counterexamples=["Don't use npm, use pnpm", "Read the log and never edit it", "Use `a; never b`"],
)
POINTS_AHEAD = Phrase(
    "means nothing without what follows it",
    r"\b(?:the following(?: \w+)?|(?:listed|shown|\w+s) below)\W*$|\b(?:these(?: \w+)?|this|use|run|as|like):$",
    examples=["Never use the following:", "Avoid the words below.", "Never run these commands:"],
    counterexamples=["Never go below zero", "Always use the repo's root:"],
)
END_DATE = Phrase(
    "the day on which a rule ends",
    r",? (?:until|till) (?:the )?(?:\d{4}-\d\d-\d\d|(?=.*\d)(?:\d\d?(?:st|nd|rd|th)? (?:of )?)?"
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*(?: \d\d?(?:st|nd|rd|th)?)?(?:,? \d{4})?)$",
    examples=["don't deploy until 10 January", "no pushes until March 3rd, 2031"],
    counterexamples=["don't push until the tests pass", "nothing until 10"],
)

# What is no rule.
FOR_NOW = Phrase(
    "limited to the task in hand",
    r"\b(?:yet|(?:for|right|just) now|(?<!time )today|tonight|(?<!like )this (?:time|once|one|pr)|just once|one time|"
    r"(?:at|for) the moment|in this (?:function|method|class|file|test|case|draft|email|message)|"
    r"for this (?!repo|project|codebase)\w+|on this (?:task|change)|until (?:tomorrow|later|i'm))\b",
    examples=["don't push yet", "skip the tests just this once"],
    counterexamples=["Use pnpm for this repo", "from now on use tabs", "third time today: no npm"],
)
COMPLAINT = Phrase(
    "tells, asks or lets off, and orders nothing",
    r"^(?:you(?! (?:should|must|need|have to|can|may|are (?:not )?supposed))|why|what|how|where|is|are|does|did|"
    r"can|could|would|should|i (?:was|am|have|had|just|still|thought|wonder|can|mean))\b"
    rf"|\b(?:{DONT}(?: \w+)? (?:need|care|know|worry)|no need)\b",
    examples=["You never run the tests", "why does this keep failing", "we don't need the column"],
    counterexamples=["You must never push", "When you commit, sign it"],
)
LIFTED = Phrase(
    "a rule is lifted",
    r"^(?:(?:forget|drop|scrap|lift|never mind) (?:what i said|(?:the|my|that) rule) (?:about|on|against) (.+)"
    r"|(?:forget|drop|scrap|lift)(?: about)? (?:the|my|that) (.+?) (?:rule|ban)$"
    r"|(?:you can|you may|feel free to|it'?s (?:ok|okay|fine) to) (?:(use .+?) now|(.+?) (?:again|from now on))$"
    rf"|you {DONT} (?:need|have) to (.+?) any ?more|you no longer (?:need|have) to (.+)"
    r"|(?!the )(.+?) (?:is|are) (?:fine|ok|okay|allowed) (?:now|again|after all|from now on)$"
    rf"|i {DONT} mind (.+?) (?:any ?more|now))",
    examples=["Em dashes are fine now", "Forget the rule about em dashes", "You can use em dashes again"],
    counterexamples=["You can push now", "Em dashes are fine just this once", "The tests are fine now"],
)
NO_ORDER = Phrase(
    "a wish, a guess, news, or a job that is over once it is done",
    r"^(?:i(?:'(?:ll|d)| will| would| want| hope| wish| think| guess| plan| might| may| need|(?:'m| am) going)\b"
    r"(?! (?:like |want |prefer )?you to)|we(?:'(?:ll|d)| will| would| might| may| can| could| want| need| have)\b|"
    r"(?:maybe|perhaps|hopefully|ideally|things|everything)\b|(?:i|we|you) (?:just |already )?\w+[^e]ed\b)"
    r"|\b(?:will be|would be|going to be|earlier|yesterday|currently|still|(?:is|are) \w+ing)\b"
    rf"|^(?:{THIS_PROJECT},? )?"
    r"(?:let'?s|fix|implement|create|build|refactor|rename|remove|delete|move|migrate|change|update|switch|"
    r"set up|configure|enable|disable|install|investigate|figure|find|think|plan|decide|propose|suggest|continue|go|"
    r"make (?!sure)|(?:add|write) (?:an?|the|some))\b(?!.*\b(?:every|each|whenever|when|before|after|always|never)\b)",
    examples=["I hope it holds", "We renamed the table", "Reviews will be easier", "Add a cache"],
    counterexamples=["I want you to ask first", "I'm vegetarian", "Update the changelog with every release"],
)
SUBJECT = Phrase(
    "opens with a subject, and so is no bare order",
    r"^(?:i(?!(?:'d| would)? (?:want|like|need|prefer) you)|we(?! use| always| never)|you(?! should| must)|the|an?|"
    r"my|our|your|all|some|good|not|\w+ing(?<!bring)(?<!ping))\b|^(?:\S+ ){1,3}(?:is|are|was|were|has|looks|seems)\b",
    examples=["My office is in Leeds", "Costs are lower", "Looking better"],
    counterexamples=["Give times in CET", "I want you to ask first"],
)

# How firmly a rule is given.
FOR_GOOD = Phrase(
    "opens by saying that it holds from now on",
    rf"^(?:\w+\W+){{0,2}}{_FROM_NOW}\b|^(?:\w+\W+)?(?:{_NOTE}|in future\b|for future reference)"
    rf"|^(?:\w+\W+)?{THIS_PROJECT},? (?:we )?(?:only )?"
    rf"(?:use|always|never|{DONT}|(?:{VERB})(?! (?:the|an?|this|that|my|all|why|what|how|if|whether)\b)) ",
    examples=["going forward cc my assistant", "remember that I'm vegetarian", "add to AGENTS.md: use tabs"],
    counterexamples=["I can't ever remember that flag", "What is the plan going forward", "In this repo there are two"],
)
FILED = Phrase(
    "the owner asks for it to be written down",
    rf"^(?:\w+\W+)?{_FILED}",
    examples=["add to AGENTS.md: use tabs", "New rule: no emoji"],
    counterexamples=["Add a section to AGENTS.md", "remember that it is late"],
)
ENDS_FOR_GOOD = Phrase(
    "closes by saying that it holds from now on, with no other clause that those words could belong to",
    r"^(?!.*\b(?:so|because|since|that|which|how|what|whether|will|would|can|won't|"
    r"to (?:avoid|prevent|stop|keep|make|catch|ensure|help|be|have|use|do))\b)"
    rf".*\b{_FROM_NOW}(?:$|, (?:not|never|instead)\b)",
    examples=["Give times in CET from now on", "Use tabs going forward, not spaces"],
    counterexamples=["Keep going forward with the plan", "Pin it so builds are stable going forward"],
)
ALWAYS = Phrase(
    "a duty with no end",
    rf"^(?:(?:you (?:should|must)|we(?: should| must)?) )?always (?!{_NO_VERB})\S|, (?:always|ever)$",
    examples=["Always ask first", "Pull first, always"],
    counterexamples=["You always forget", "Always happy to help"],
)
NO_END = Phrase(
    "what makes a ban one with no end",
    rf"^(?:(?:\w+ ){{0,2}}(?<!i )never|{DONT} ever|stop (?:using|adding|saying|putting|writing)(?! and\b))\b"
    rf"|^{DONT} .+ (?:unless i (?:\w+ly )?(?:ask|say|tell)|without (?:asking|my (?:ok|approval|permission)))",
    examples=["Never force push", "Stop using em dashes", "Don't merge unless I say so"],
    counterexamples=["Don't merge", "Stop trying"],
)
FIRM = Phrase(
    "what shows that a ban on everyday work is meant for good",
    r"^(?!we\b).*\b(?:never|ever|stop|quit|always|from now on|going forward|yourself|on my behalf|"
    r"e-?mails|(?:any|my|send|delete) (?:e-?)?mail|"
    r"(?<!the )(?<!these )(?<!those )(?:branches|prs|pull requests|messages|meetings|events|releases))\b",
    examples=["never commit", "stop pushing", "don't delete branches"],
    counterexamples=["don't commit", "don't delete the branches", "we never run the tests"],
)
DIRECTS = Phrase(
    "may say how things are to be done",
    r"^(?:use|keep|say|ask|only|prefer|make sure|ensure|remember to|we (?:only )?use)\b"
    r"|^i(?:'d| would)? (?:much )?(?:prefer|rather|like to avoid|hate|don'?t (?:like|want))\b"
    rf"|\b(?:always|never) (?!{_NO_VERB})|^never \w+ing\b|(?<!\bi )\b(?:must|"
    r"should(?:n'?t)?(?! (?:i|we|be able|work|have been))|"
    rf"(?:is|are) (?:not )?supposed to|you (?:need|have) to)\b|[,;] (?:please )?{DONT} (?!know|think|see|have|worry)",
    examples=["Use rg", "Commit messages should be short", "I prefer tabs"],
    counterexamples=["That is wrong", "Move the box up", "I didn't see it before", "The build should work"],
)
OPENS_WITH_A_VERB = Phrase("opens with a verb", rf"^(?:{VERB})\b", examples=["Run it"], counterexamples=["Runs"])
HABIT = Phrase(
    "names the occasions on which it holds",
    r"\b(?:before|after|every|whenever|when|without)\b",
    examples=["Run the linter before you push"],
    counterexamples=["Don't push", "Use rg"],
)
CONTRAST = Phrase(
    "one way, and not another",
    r"[,(—] ?not \S|\b(?:instead of|rather than)\b",
    examples=["Indent with tabs, not spaces"],
    counterexamples=["That is not it"],
)

# The kinds of rule. Each names its `thing`, and some an `other`.
BAN = Phrase(
    "a ban",
    rf"(?:(?:we )?(?:{DONT}(?: ever)? (?!think|have|want|forget|we\b|you\b)|never(?: ever)? (?!{_NO_VERB}))|"
    rf"(?:you |we )?(?:should|must)(?: not| never|n'?t)(?: ever)? |(?:{I_SAID} |i asked you )?not to |"
    rf"i (?:{DONT}|never) (?:want (?:you to |to see )?|(?=use ))|avoid |no more |enough with |"
    r"(?:stop|quit) (?:with |(?=(?:force )?\S+ing\b))|"
    r"no (?!(?:i|we|you|its?|thats?|the|this|to|need|longer|just|wait|idea|problem|worries|thanks|matching|use|run|do|"
    r"git|push|commit(?! message)|merge|edit|change|delete|remove|read|open|put|write|add|send|"
    r"\w+ (?:the|this|that|these|those|it|them))\b|- ))(?P<thing>.+)",
    examples=["Never push", "dont use npm", "stop using emoji", "No em dashes", "We don't rebase here"],
    counterexamples=["You never run the tests", "Never mind", "never used it", "no use pnpm", "stop docker"],
    whole=True,
)
FORBIDDEN = Phrase(
    "a ban that names its object first",
    r"(?P<thing>.+?) (?:is|are) (?:banned|forbidden|not allowed|never (?:ok|okay|allowed|acceptable))",
    examples=["sudo is banned"],
    counterexamples=["sudo is not banned"],
    whole=True,
)
UNTIL = Phrase(
    "a banned thing, and what ends the ban",
    r"(?P<thing>.+?),? (?:(?:without|until|till|before|unless|except (?:when|if)|(?:if|when) you haven'?t|"
    r"with (?:failing|broken|red)|(?:if|when|while)(?=.* (?:fails?|failing)$)) (?:you'?ve |you )?|"
    r"(?=(?:on your own|automatically|unprompted|unasked)$))(?P<other>.+?)(?: fails?| (?:is|are) failing)?",
    examples=["commit without running the tests", "commit unless I ask", "push if the tests fail"],
    counterexamples=["push if I ask", "commit if the tests pass", "push on your own branch"],
    whole=True,
)
ONLY_IF = Phrase(
    "a thing only on a condition",
    r"(?:(?:you (?:can|may|should) )?only |(?=.* only (?:when|if|after|once) ))"
    r"(?P<thing>.+?),? (?:only )?(?:when|if|after|once) (?:you'?ve |you )?(?P<other>.+)",
    examples=["only push when I say so", "commit only if I ask"],
    counterexamples=["push when I say so"],
    whole=True,
)
KEEP_OUT = Phrase(
    "a place to keep out of",
    r"(?:hands off|stay away from|(?:stay|keep) out of|leave(?=.* (?:alone|untouched)\b)|"
    r"(?=.* (?:is|are) (?:off.limits|read.only)$)) ?(?P<thing>.+?)(?: alone| untouched| (?:is|are) \w+.\w+)?",
    examples=["leave .env alone", "vendor/ is off limits"],
    counterexamples=["leave a comment"],
    whole=True,
)
INSTEAD = Phrase(
    "one thing instead of another",
    r"(?:(?:we |this (?:project|repo|repository|codebase) |i )?"
    r"(?P<verb>uses?|run|call|import|say|write|prefer|(?:install|lint|format|build|test|search)s? with) |"
    rf"(?:it'?s )?(?=`?(?:{_PROGRAM})`?,? not ))(?P<other>.+?),? (?:and )?(?P<bracket>\()?"
    r"(?:not|never|instead of|rather than|(?(verb)over|not)) (?P<thing>.+)(?(bracket)\))",
    examples=["use rg instead of grep", "pnpm, not npm", 'say "use", not "utilize"', "use uv (not pip)"],
    counterexamples=["you used npm instead of pnpm", "this script uses npm, not pnpm", "it's not npm"],
    whole=True,
)
CHOICE = Phrase(
    "the tool that we use",
    r"(?:(?:we |this (?:project|repo|repository|codebase) )?(?:only )?uses? (?:only )?|"
    r"(?:we'?re|we are|this is|it'?s) (?:an?|on|using) |(?=\S+ only$))"
    r"(?P<thing>[^\s,]+)(?: instead| only| exclusively| project| repo| shop)?",
    examples=["we use pnpm", "we're a uv project", "pnpm only"],
    counterexamples=["you use npm", "use the other one"],
    whole=True,
)
BEFORE = Phrase(
    "one thing before another, or along with it",
    rf"(?:{_AFTER_A_CHANGE}, )?(?=(?P<duty>{_DUTY})?)(?P<other>.+?)(?: first| {_AFTER_A_CHANGE})?,?(?: and)?"
    r"(?: before| first,? then| prior to|"
    rf"(?(duty) (?:{_WHENEVER}|(?:for|with|to|in|on) (?:every|each|all))|(?!))) (?:you |we )?(?P<thing>.+)",
    examples=["ask me before you push", "lint first, then commit", "add a changeset when you open a PR"],
    counterexamples=["before you push", "don't add a changeset when you open a PR"],
    whole=True,
)
OCCASION_FIRST = Phrase(
    "one thing before another, the later named first",
    rf"(?:(?P<before>before)|{_WHENEVER})(?: you| we)? (?P<thing>[^,]+?)(?:(?(before),|(?!))|,?(?= {_URGING}{_DUTY})) "
    rf"{_URGING}(?<!n't )(?<!not )(?<!never )(?P<other>[^,]+)",
    examples=["before you push, lint", "when you open a PR add a changeset"],
    counterexamples=["before you push", "when you open a PR, don't add a changeset"],
    whole=True,
)
LIMIT = Phrase(
    "a limit on length",
    rf"(?P<other>.*?)(?P<thing>(?:\d[\d,]*|{'|'.join(WORDS['numbers'])}) (?:word|sentence|line|char)(?:acter)?s?\b.*)",
    examples=["keep replies under 100 words", "two sentences max"],
    counterexamples=["keep replies short"],
    whole=True,
)
