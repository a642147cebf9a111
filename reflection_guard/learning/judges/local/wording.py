"""The few ways of putting a rule that the local judge knows. A wording that they miss is left to a model."""

from reflection_guard.text.phrases import Phrase

_APOSTROPHE = "['’]?"
_DONT = rf"(?:don{_APOSTROPHE}t|do not)"
_TOLD = rf"i(?:{_APOSTROPHE}ve| have)? (?:already |just )?(?:told you|said)(?: before| already| twice)?"
_FROM_NOW = r"(?:from now on|from here on|going forward(?! with\b))"
_FOR_GOOD = rf"(?:{_FROM_NOW}|in (?:the )?future|for future reference|next time)"
_NO_VERB = (  # after "always" or "never", these tell what happens, and order nothing
    r"(?:\w+(?:[^e]ed|[^su]s|\w\w\wing)|seen?|been|heard|had|got|get|receive|thought|knew|saw|happy|glad|good|nice|"
    r"the|an?)\b"
)
_PROJECT = r"(?:in|for) this (?:repo|repository|project|codebase)"
_FILED = (
    r"(?:(?:add|put|save|note)(?: this| that| it)? (?:to|in) (?:the |your )?"
    r"(?:(?:agents|claude)\.md|memory)(?::| that\b)|(?:new )?rule:)"
)
_NOTE = rf"(?:remember(?: that\b(?! time| day| one)| this:|[:,])|{_FILED})"

LEAD = Phrase(
    "what comes before a rule and is no part of it",
    r"^(?:(?:ugh+|argh+|ffs|hm+|oh|ok(?:ay)?|yes|yeah|nope|nah|hey|also|and|but|so|btw|actually|please|pls)\b[\s,.!:]+"
    r"|(?:note|similarly|in general)[,:] +|(?:can|could) you (?:please )?(?=stop |always |never )"
    r"|(?:no+|again|wait|stop|look|thanks|good|great|important|seriously|for the last time)\s*(?:[,.!:]|[-—] )[\s,.!]*"
    rf"|no (?={_DONT}|never\b)|{_TOLD}(?:[,.!:]+ *| (?:to |that )?(?!not\b))|{_FOR_GOOD}[,: ]+|{_NOTE} *)+",
    examples=["ugh, I told you, no em dashes", "From now on, use tabs", "add to AGENTS.md: use tabs"],
    counterexamples=["No em dashes", "Stop using emoji", "Android builds go first"],
)
TAIL = Phrase(
    "what comes after a rule and is no part of it",
    rf"(?:[, ]+(?:please|pls|thanks|ffs|{_TOLD}))?[\s.!,;:]{{0,20}}$(?<!\s\.)",
    examples=["never commit it I said", "No emoji!!"],
    counterexamples=["Never run git add ."],
)
TOLD = Phrase(
    "the owner has said it before",
    rf"\b(?:{_TOLD}|how many times|for the last time)\b",
    examples=["I told you, no emoji", "never commit it I said"],
    counterexamples=["She told you so"],
)
BLAME = Phrase(
    "names the assistant's fault outright",
    rf"\b(?:{_TOLD}|i (?:asked|meant?)|why (?:did|are|do|would) you|not what i|"
    rf"you(?:{_APOSTROPHE}ve)? (?:did ?n[o'’]?t|forgot|missed|"
    rf"skipped|ignored|keep|were supposed|shouldn{_APOSTROPHE}t have))\b"
    rf"|^(?:no\W+)?(?:that(?:{_APOSTROPHE}s| is) )?(?:wrong|incorrect|not (?:right|true))\b",
    examples=["Wrong.", "why did you delete it", "you forgot the docs"],
    counterexamples=["What is wrong with this query?", "Did you see the docs?"],
)
NO_BLAME = Phrase(
    "the owner takes the fault, changes their mind, or only informs",
    r"\b(?:my (?:bad|fault|mistake)|i should have|i forgot|i was wrong|changed? (?:my mind|of plans?)|"
    r"on second thoughts?|i know i said|just so you know|fyi)\b",
    examples=["My bad, wrong path", "On second thought, use blue"],
    counterexamples=["That was your mistake"],
)
FOR_GOOD = Phrase(
    "opens by saying that it holds from now on",
    rf"^(?:\w+\W+){{0,2}}{_FROM_NOW}\b|^(?:\w+\W+)?(?:{_NOTE}|in future\b|for future reference)"
    rf"|^(?:\w+\W+)?{_PROJECT},? (?:we )?(?:only )?(?:use|always|never|{_DONT}) ",
    examples=["going forward cc my assistant", "remember that I'm vegetarian", "add to AGENTS.md: use tabs"],
    counterexamples=["I can't ever remember that flag", "What is the plan going forward", "In this repo there are two"],
)
FILED = Phrase(
    "the owner asks for it to be kept as a rule",
    rf"^(?:\w+\W+)?{_FILED}",
    examples=["add to AGENTS.md: use tabs", "New rule: no emoji"],
    counterexamples=["Add a section to AGENTS.md", "remember that it is late"],
)
ENDS_FOR_GOOD = Phrase(
    "closes by saying that it holds from now on",
    rf"\b{_FROM_NOW}(?:$|, (?:not|never|instead)\b)",
    examples=["Give times in CET from now on", "Use tabs going forward, not spaces"],
    counterexamples=["Keep going forward with the plan"],
)
SUBORDINATE = Phrase(
    "a clause of purpose or report, to which the words after it belong",
    r"\b(?:so|because|since|that|which|how|what|whether|will|would|can|won['’]t|"
    r"to (?:avoid|prevent|stop|keep|make|catch|ensure|help|be|have|use|do))\b",
    examples=["Pin it so builds are stable going forward", "Tell me how to do it from now on"],
    counterexamples=["Reply to me in French from now on"],
)
ONE_JOB = Phrase(
    "a job that is over once it is done",
    r"^(?:let['’]?s|fix|implement|create|build|refactor|rename|remove|delete|move|migrate|change|update|switch|"
    r"set up|configure|enable|disable|install|investigate|figure|find|think|plan|decide|propose|suggest|continue|go|"
    r"make (?!sure)|(?:add|write) (?:an?|the|some))\b(?!.*\b(?:every|each|whenever|when|before|after|always|never)\b)",
    examples=["Switch the job to the new runner", "Add a cache"],
    counterexamples=["Update the changelog with every release", "Write in British English"],
)
NO_ORDER = Phrase(
    "a wish, a guess or news",
    r"^(?:i(?:['’](?:ll|d)| will| would| want| hope| wish| think| guess| plan| might| may| need|(?:['’]m| am) going)\b"
    r"(?! (?:like |want |prefer )?you to)|we(?:['’](?:ll|d)| will| would| might| may| can| could| want| need| have)\b|"
    r"(?:maybe|perhaps|hopefully|ideally|things|everything)\b|(?:i|we|you) (?:just |already )?\w+[^e]ed\b)"
    r"|\b(?:will be|would be|going to be|earlier|yesterday|currently|still|(?:is|are) \w+ing)\b",
    examples=["I hope it holds", "We'll need more tests", "We renamed the table", "Reviews will be easier"],
    counterexamples=["I want you to ask first", "I'm vegetarian", "We use tabs"],
)
SUBJECT = Phrase(
    "opens with a subject, and so is no bare order",
    r"^(?:i(?!(?:['’]d| would)? (?:want|like|need|prefer) you)|we(?! use| always| never)|you(?! should| must)|the|an?|"
    r"my|our|your|all|some|good|not|\w+ing(?<!bring)(?<!ping))\b|^(?:\S+ ){1,3}(?:is|are|was|were|has|looks|seems)\b",
    examples=["My office is in Leeds", "Costs are lower", "Looking better"],
    counterexamples=["Give times in CET", "I want you to ask first"],
)
HOUSE_RULE = Phrase(
    "said of the whole project",
    rf"\b(?:{_PROJECT}|we (?:only |always )?use)\b|\bhere[,;.] (?:we )?use\b",
    examples=["Don't use npm here, use pnpm", "We use uv"],
    counterexamples=["Don't commit here", "Use pnpm"],
)
HABIT = Phrase(
    "names the occasions on which it holds",
    r"\b(?:before|after|every|whenever|when|without)\b",
    examples=["Run the linter before you push"],
    counterexamples=["Don't push", "Use rg"],
)
ABSOLUTE = Phrase(
    "an order with no end",
    r"^(?:(?:you (?:should|must)|we(?: should| must)?) )?(?:always|never(?! ?mind))\b "
    rf"(?!{_NO_VERB})\S+"
    rf"|^{_DONT} ever\b|^stop (?:using|adding|saying|putting|writing) (?!and\b)|, (?:always|ever)$"
    rf"|^{_DONT} .+ (?:unless i (?:\w+ly )?(?:ask|say|tell)|without (?:asking|my (?:ok|approval|permission)))",
    examples=["Never force push", "Stop using em dashes", "Pull first, always", "Don't merge unless I say so"],
    counterexamples=[
        "You never run the tests",
        "Never mind",
        "never used it",
        "Never seen that",
        "It should never crash",
    ],
)
BAN = Phrase(
    "an order not to",
    rf"^(?:(?:we )?{_DONT} (?!think|have|want|forget|we\b|you\b)|stop \w+ing\b|avoid |"
    rf"{_TOLD} not to |leave .* alone|"
    r"no (?!i\b|we\b|you\b|it|that|the\b|this|to\b|need|just|wait|idea|problem|worries|thanks|matching|"
    r"\w+ (?:the|this|that|these|those|it|them)\b)\w)",
    examples=["dont use npm", "No em dashes", "We don't rebase here", "Leave the lock file alone"],
    counterexamples=["Don't forget the docs", "No I mean the other one", "No undo those edits", "I don't like it"],
)
DIRECTS = Phrase(
    "may say how things are to be done",
    r"^(?:use|keep|say|ask|only|prefer|make sure|ensure|remember to|we (?:only )?use)\b"
    r"|^i(?:['’]d| would)? (?:much )?(?:prefer|rather|like to avoid|hate|don['’]?t (?:like|want))\b"
    rf"|\b(?:always|never) (?!{_NO_VERB})|^never \w+ing\b|(?<!\bi )\b(?:must|"
    r"should(?:n['’]?t)?(?! (?:i|we|be able|work|have been))|"
    rf"(?:is|are) (?:not )?supposed to|you (?:need|have) to)\b|[,;] (?:please )?{_DONT} (?!know|think|see|have|worry)",
    examples=["Use rg", "Commit messages should be short", "I prefer tabs"],
    counterexamples=["That is wrong", "Move the box up", "I didn't see it before", "The build should work"],
)
CHOICE = Phrase(
    "one way, and not another",
    r", not \S|\b(?:instead of|rather than)\b",
    examples=["Indent with tabs, not spaces"],
    counterexamples=["That is not it"],
)
INSTEAD = Phrase(
    "what to do instead, after a ban",
    r"^(?:just )?(?:use|only|open|ask|we use)\b|^it['’]?s \w+$|\binstead$",
    examples=["Open a PR", "Only make drafts", "Merge instead"],
    counterexamples=["Now fix the header"],
)
FOR_NOW = Phrase(
    "limited to the task in hand",
    r"\b(?:yet|for now|right now|today|tonight|this (?:time|once|one|pr)|just once|for the moment|at the moment|"
    r"in this (?:function|method|class|file|test|case|draft|email|message)|for this (?!repo|project|codebase)\w+)\b",
    examples=["don't push yet", "skip the tests just this once"],
    counterexamples=["Use pnpm for this repo", "from now on use tabs"],
)
COMPLAINT = Phrase(
    "tells, asks or lets off, and orders nothing",
    r"^(?:you(?! (?:should|must|need|have to|can|may|are (?:not )?supposed))|why|what|how|where|is|are|does|did|"
    r"can|could|would|should|i (?:was|am|have|had|just|still|thought|wonder|can|mean))\b"
    rf"|\b(?:{_DONT}(?: \w+)? (?:need|care|know|worry)|no need)\b",
    examples=["You never run the tests", "why does this keep failing", "we don't need the column"],
    counterexamples=["You should run the tests", "When you commit, sign it"],
)
POINTS = Phrase(
    "points at something that the sentence does not name",
    r"^(?:it|that|this|these|those|they|he|she|there|(?:do )?the same)\b|\bnot to \w+ (?:it|them|that|this)$|"
    r"^(?:(?:don['’]?t|do not|never|always|stop|ever) )*\w+ "
    r"(?:it(?!(?:['’]s| (?:is|works|done|fixed|finished|complete|ready))\b"
    r".* (?:before|until|unless|without|when|if|while) )|them|(?:that|this|these|those|so)(?= again|,|$))\b",
    examples=["Don't use them", "Never do that again", "It should retry"],
    counterexamples=["Never guess at files, read them", "Don't use that library", "Never say it's done until it runs"],
)
OF_THE_SOFTWARE = Phrase(
    "a requirement for the thing being built",
    r"^(?:the|a|an|users?|each|every)\b.{0,50}\b(?:should|must|will|needs? to)\b|\b(?:the|a) user\b|"
    r"^(?:always|never) (?:show|display|render|return|redirect|retry)\b(?! me)",
    examples=["The importer should skip empty rows", "Always show the toolbar", "Never log the user out"],
    counterexamples=["Always show me the diff", "Never force push"],
)
NEXT_RULE = Phrase(
    "where a second order begins in one sentence",
    rf"(?:,? and|;|(?P<comma>,| [-—]))(?: also| so)? (?=(?:please )?(?:never|always|{_DONT}|stop \w+ing|from now on) )",
    examples=["Stop using emoji, and never push to main", "you did it again, don't use npm"],
    counterexamples=["Don't use npm, use pnpm"],
)
POLITE = Phrase(
    "an order put as a question",
    r"^(?:can|could) you (?:please )?(?:stop|always|never) ",
    examples=["Can you stop using emoji?"],
    counterexamples=["Can you explain this?"],
)
LIFTED = Phrase(
    "a rule is lifted",
    r"^(?:(?:forget|drop|scrap|lift|never mind) (?:what i said|(?:the|my|that) rule) (?:about|on|against) (.+)"
    r"|(?:forget|drop|scrap|lift)(?: about)? (?:the|my|that) (.+?) (?:rule|ban)$"
    r"|(?:you can|you may|feel free to|it['’]?s (?:ok|okay|fine) to) (?:(use .+?) now|(.+?) (?:again|from now on))$"
    rf"|you {_DONT} (?:need|have) to (.+?) any ?more|you no longer (?:need|have) to (.+)"
    r"|(?!the )(.+?) (?:is|are) (?:fine|ok|okay|allowed) (?:now|again|after all|from now on)$"
    rf"|i {_DONT} mind (.+?) (?:any ?more|now))",
    examples=["Em dashes are fine now", "Forget the rule about em dashes", "You can use em dashes again"],
    counterexamples=["You can push now", "Em dashes are fine just this once", "The tests are fine now"],
)
