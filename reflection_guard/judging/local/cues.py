"""Word cues. None decides anything alone: the trained head weighs them."""

import re

from reflection_guard.text.sentences import sentences

_START = r"(?:^|[.!?:;,\n] *)(?:(?:and|but|also|so|please|just|ok|ugh|oh|hey|now) )*"
_DID = (
    r"(?:\w+ed|ran|broke|broken|made|wrote|written|sent|put|left|took|got|did|done|went|gone|said|told|gave|"
    r"lost|forgot\w*|threw|cut|built|paid|read|rewrote|overwrote|misread|misunderstood|chose|set|kept|bought)"
)
STYLE_WORDS = (
    r"emojis?|emoticons?|smileys?|dash(?:es)?|bullets?|bulleted|markdown|headings?|headers|bold\w*|italics?|"
    r"tone|verbose|wordy|concise|brief(?:er)?|shorter|formal|casual|jargon|spelling|exclamation|commas?|"
    r"semicolons?|paragraphs?|prose|apolog\w+|sorry|flatter\w*|fluff|filler|preamble|disclaimers?|caveats?|"
    r"hedg\w+|cliché\w*|buzzwords?|sign.?offs?|greet\w*|capital\w+|uppercase|lowercase|\w+[_ -]?case|tabs|"
    r"indent\w*|quotes|comments|docstrings?|wording|phras\w+|words?|sentences?|celsius|metric|plain text|"
    r"tables|hashtags?|voice|recap|summar(?:y|ies) at|call(?:ing)? me|saying|format\w*|replies|answers|responses"
)

USER_CUES = {
    "opens_no": r"^(?:(?:um+|uh+|hm+|oh|ugh|wait)[,. ]+)*(?:no+|nope|nah)\b(?! (?:problem|worries|rush|need|thanks))",
    "opens_not": r"^not (?!yet|bad|really|at all|now|sure|a\b|for|again)",
    "opens_thanks": r"^(?:ok\w*[,. ]+)?(?:thanks|thank you|thx|ty|great|perfect|nice|awesome|cool|good|lovely|"
    r"excellent|beautiful|love|amazing|looks (?:good|great)|sounds good|lgtm|much better|brilliant)",
    "opens_yes": r"^(?:yes|yep|yeah|yup|sure|ok|okay|right|correct|exactly|fair|go ahead)\b",
    "opens_alarm": r"^(?:whoa|woah|wait|hang on|hold on|stop|what[?!]|um+|uh+|ugh|hm+|argh|come on|seriously|ew)\b",
    "opens_task": r"^(?:(?:ok|now|next|also|then|please|and|great)[,. ]+)*(?:add|write|create|make|find|draft|send|"
    r"show|list|run|fix|update|build|book|remind|schedule|set|translate|explain|check|tell|give|help|turn|"
    r"delete|remove|rename|move|implement|generate|summari[sz]e|open|deploy|commit|push|try|do the)\b",
    "request": r"\b(?:can|could|would|will) (?:you|we|i)\b|\blet's\b|\bi'd like (?:to|you|a)\b",
    "next": r"\b(?:now|next|also|as well|too|another|move on|continue|go ahead)\b",
    "asks": _START + r"(?:what|how|which|where|when|who|is|are|does|do i|do we|should|any)\b[^.!\n]*(?:\?|$)",
    "verdict": _START
    + r"(?:(?:no|nope) )?(?:(?:that|this|you|your \w+)(?:'s|'re| is| are| was)(?: \w+ly| just| all)? |you got \w+ )?"
    r"(?:wrong|incorrect|false|mistaken|not (?:quite )?(?:right|true|correct|accurate|what i (?:asked|meant|"
    r"wanted|said)))"
    r"\b(?! (?:path|password|number|with))",
    "wrong": r"\b(?:wrong|incorrect|inaccurate|false|untrue|mistaken|backwards|nonsense|outdated|way off|a lie)\b",
    "thats_not": r"\b(?:that|this|it|those|these|they)(?:'s|'re| is| are| was| were)?(?: \w+ly| just| still)? "
    r"(?:not|isn't|aren't|wasn't|weren't)\b(?! (?:bad|a problem|working|your fault|urgent|loading|showing))",
    "not_what": r"\b(?:not|n't) (?:\w+ )?(?:what|how|where|the one|the way) (?:i|we)\b|\bnot (?:quite |really )?"
    r"(?:right|true|correct|it|accurate|acceptable|the (?:task|point|answer))\b|n't (?:right|true|correct)",
    "invented": r"\b(?:made|make|making) (?:\w+ )?up\b|hallucinat|fabricat|\binvent|no such|n't exist|"
    r"(?:not|n't) (?:a )?real|where (?:did|are) you get|not a thing",
    "actually": r"\b(?:actually|in fact|correction|for the record|surely|obviously|pretty sure|fairly certain)\b",
    "contrast": r"(?:,|\b(?!is|are|was|do|does|did|we|i|if|or|why|am|s\b|m\b|re\b|"
    r"still)\w+) not (?!yet|sure|bad|now|really|"
    r"to\b|be\b|work|much|going|getting|seeing)\S+|, never \w+",
    "instead": r"\b(?:instead|rather than|rather (?:you|we|not|it)|prefer\w*)\b",
    "you_did": rf"\byou(?:'ve| have| had)?(?: just| also| only| even| already| now| \w+ly)? {_DID}\b",
    "you_didnt": r"\byou(?: \w+)? (?:didn't|did not|haven't|have not|never|weren't|aren't|failed to)\b",
    "you_omitted": r"\b(?:you|and)(?:'ve| have)?(?: \w+)? (?:forgot\w*|skipped|missed|ignored|left (?:\w+ )?out|"
    r"bypassed|overlooked|omitted)\b|\b(?:is|are|'s) missing\b|where(?:'s| is| are| was) the\b",
    "you_harmed": r"\byou(?:'ve| have)?(?: just| now)? (?:broke\w*|introduced|deleted|removed|lost|wiped|overwrote|"
    r"clobbered|messed|ruined|changed|mixed|misread|misunderstood|confused|assumed|guessed)\b|\byour \w+ broke",
    "you_are": r"\byou(?:'re| are| keep| always| tend| still)(?! right| a life| the best| welcome| able)\b",
    "you_should": r"\byou(?:'re| were| are|'re not| weren't)? (?:should(?:n't)?(?:'ve|"
    r" have)?|need(?:ed)? to|must|have to|"
    r"ought|supposed|meant to|can't just|could have|don't need to|required)\b|\bshouldn't you\b",
    "why_you": r"\bwhy (?:\w+ ){0,2}(?:did|would|are|do|have|didn't|haven't) you\b|\bwho (?:told|asked|said)\b|"
    r"what made you|\bdid you (?:even|actually|not|just)\b|a reason you\b",
    "told": r"(?<!what )(?<!know )\b(?:i|we)(?:'ve| have| had)?(?: \w+ly| just| already)? (?:told you|tell you|said|"
    r"asked|mentioned|"
    r"explained|agreed|discussed|talked about|covered|settled|decided|banned|went over)\b(?! (?:him|her|them))|"
    r"\btold you\b|"
    r"did(?:n't)? (?:i|we) (?:say|tell|agree)|\bas (?:discussed|mentioned|agreed)\b",
    "repeated": r"how (?:many times|often)|\b(?:second|third|fourth|fifth|last|every(?: single)?|\d+\w\w) time\b|"
    r"\b(?:many|several|multiple|dozen|\d+|three) times|\btwice\b|been (?:over|through|here)|repeat\w* (?:my|this)|"
    r"keep (?:telling|asking|having|saying)|\byou keep\b|\bremember\?|broken record|once (?:again|more)|yet again|"
    r"you know (?:this|the rule|better)|same mistake|repeatedly|reminder",
    "again": r"\bagain\b",
    "earlier": r"\b(?:before|yesterday|last week|earlier|already|previously)\b",
    "i_meant": r"\bi (?:meant|wanted|needed|was (?:talking|asking|referring|after|expecting)|expected|expect)\b",
    "i_thought": r"\bi thought (?:we|you|the plan)\b|\b(?:weren't|aren't|didn't|shouldn't|hadn't) (?:we|that|it|you)\b",
    "unasked": r"\b(?:didn't|did not|never|nobody|no one|don't remember|wasn't) (?:ask|want|say|said|request|told|"
    r"tell|need|approve)|\b(?:only|just) (?:\w+ )?(?:asked|wanted|needed|asking)|\ball i (?:wanted|asked|needed)|"
    r"\bi asked (?:for|you|about|how)",
    "scope": r"out of scope|over.?(?:engineer|complicat|kill|step|think)|\b(?:unrelated|sidetracked|off topic|"
    r"unsolicited)\b|stick to|stay on|(?:n't|not|never) part of|more than (?:i|needed)|too far|nothing else",
    "undo": r"\b(?:undo|revert|put (?:\w+ )?back|(?:change|move|switch|go) (?:\w+ "
    r")?back|take (?:it|that) out|restore)\b",
    "dont": _START + r"(?:don't|do not)(?! (?:worry|forget|bother|know|mind|think|get me))\b|let's not",
    "never": _START + r"never(?! mind| heard| used)\b|\b(?:should|must|we) never\b|\bever\b",
    "stop_doing": r"\b(?:stop|quit|avoid) (?:\w+ing|with)\b|enough with|"
    + _START
    + r"(?:cut|drop|lose|ditch|skip) the\b|"
    r"hands off|leave \S+(?: \S+)? alone|off.limits|\bno more\b",
    "no_thing": _START + r"no (?!problem|worries|rush|need|thanks|idea|way|luck|wonder|one|errors|issues)\w+",
    "always": r"\b(?:always|every time|each time|next time|in future)\b",
    "from_now": r"from now on|going forward|for future reference|\bfyi\b|just so you know|by the way|keep in mind",
    "house_rule": r"\bwe(?: only| always| don't| do not| never)? (?:use|do|go through|"
    r"write|say|call|keep|run|prefer)\b|"
    r"\b(?:this|our) (?:repo|project|codebase|team|process|convention)|\bhere\b[.,]|belongs? (?:in|under|on)",
    "should_be": r"\b(?:should(?:n't)?(?: have|'ve)?|supposed to|needs? to|has to|have to|must|meant to) (?:be|go|come|"
    r"been)\b",
    "first": r"\b(?:first|beforehand)\b[.!,]|\bfirst$|\bbefore (?:you|\w+ing|any|every|each)\b|\bwithout (?:\w+ing|my|"
    r"a)\b",
    "too": r"\b(?:too|way|so) (?:long|many|much|formal|casual|wordy|verbose|stiff|short|terse|complicated|\w+y)\b",
    "dislike": r"\bi (?:really )?(?:hate|don't (?:like|love|want|need)|can't (?:stand|"
    r"read|follow)|dislike)\b|\b(?:hacky|"
    r"janky|ugly|awful|annoying|useless|unreadable|cringe|absurd|worse|sloppy|confusing|unacceptable|distracting)\b|"
    r"(?:sounds|reads|feels) like|like to avoid|shouldn't have to",
    "doubt": r"are you sure|not convinced|don't think (?:that|this|you|it)|\breally the\b",
    "style": rf"\b(?:{STYLE_WORDS})\b",
    "process": r"\b(?:tests?|lint\w*|review\w*|approv\w+|backup|check\w*|verif\w+|confirm\w*|ask|permission|sign.off|"
    r"step)\b",
    "for_now": r"\b(?:yet|for now|this time|today|tonight|for this one|right now|just this once|until)\b",
    "own_fault": r"\bmy (?:bad|fault|mistake|error|typo)|\b(?:oops|whoops)\b|on me\b|\bi (?:forgot|misread|mis\w+ed|"
    r"accidentally|must have|should have|was wrong|(?:gave|told|sent) you the (?:wrong|old))|\bi \w+ the wrong|"
    r"by (?:accident|mistake)|\bi'd \w+ed|^(?:oh,? |ah,? )?sorry",
    "new_mind": r"second thought|change(?:d)? (?:of|my|their) (?:mind|plan)|on reflection|after all|i know i said|"
    r"never mind|scrap that|actually,? (?:let's|make|i'd|can|i've|i think)|you know what|now wants?|now that i",
    "third_party": _START + r"(?:he|she|they|their|his|her)\b|\b(?:told|tell|telling|asked|ask) (?:him|her|them|my)\b",
    "failing": r"\bstill\b|same (?:error|issue|problem|thing|result)|(?:n't|not) (?:work|help|load|connect|show)|"
    r"\b(?:fail\w*|crash\w*|errors?|broken)\b|nothing happens|no luck|i(?:'m)? (?:get|getting|seeing)|any ideas?",
    "agrees": r"you(?:'re| were| are) right|good (?:point|call|catch|idea)|makes sense|"
    r"no (?:problem|worries|rush|harm)|"
    r"not (?:bad|your fault)|exactly what|that's (?:fine|it|right)|fair enough",
    "but": r"\b(?:but|though|however|one thing|one nit)\b",
    "numbered": r"^\W*1[.):] .*\b2[.):] ",
    "relays": r'"…"|:$|^(?:say|tell \w+|write|draft|reply)\b',
    "states": r"^(?:\w+[,.] )?(?:it's|its|it is|that's|they're|he's|she's|we're|i'm|the|our|my|his|her)\b[^?]*$",
    "number": r"\d",
    "question": r"\?\s*$",
    "heat": r"!!|\?!|\?\?",
}
ASSISTANT_CUES = {
    "asked": r"\?[\s*_)]*$|^\W*1[.)].*\?",
    "offered": r"(?:would you like|want me to|shall i|should i|do you want|let me know)",
    "acted": rf"\bi(?:'ve| have)?(?: also| just)? {_DID}\b|^{_DID}\b",
    "did_more": r"\b(?:also|as well|too\b|while (?:i was|there|fixing)|went ahead|along the way|plus|whole|all the)",
    "as_told": r"as (?:you )?(?:asked|requested|specified|said|chose)|per your|you gave",
    "retry": r"\btry\b|should (?:now )?(?:work|fix|resolve|load|do)|\bfixed\b|\bpatched\b",
    "failed": r"couldn't|can't|isn't|doesn't|wasn't able|failed|bounced|rejected|no such",
    "opening": r"^$|how can i|what (?:can|would|shall|should|do you)|^(?:hi|hello|ready|"
    r"good morning)\b|ready (?:to|when|"
    r"for)",
    "about_you": r"\byour?\b",
    "ornate": r"[—!*#\U0001F300-\U0001FAFF✅✨]",
}
_USER = {name: re.compile(pattern, re.DOTALL) for name, pattern in USER_CUES.items()}
_ASSISTANT = {name: re.compile(pattern, re.DOTALL) for name, pattern in ASSISTANT_CUES.items()}
BLAME = frozenset(
    "verdict not_what invented you_didnt you_omitted you_harmed you_should why_you told repeated i_meant i_thought "
    "unasked scope stop_doing thats_not wrong dislike doubt".split()
)
RULE = frozenset(("dont", "never", "no_thing", "always", "house_rule", "contrast", "instead", "opens_no"))
HINT = frozenset(("you_did", "you_are", "too", "undo", "should_be", "opens_not", "opens_alarm", "shouts"))
EXCUSE = frozenset(("own_fault", "new_mind", "third_party", "relays", "agrees"))
# A blaming word inside a request or a question is usually about the work, not the assistant.
_PLAIN_IN_A_REQUEST = frozenset(("why_you", "i_thought", "you_omitted", "you_should", "stop_doing", "doubt"))
_REQUEST = re.compile(
    r"(?:(?:ok\w*|now|next|also|then|and|so|great|cool|yes|yep|please|but)[,. ]+)*"
    r"(?:(?:can|could|would|will|should|shall) (?:you|we|i|the|it)|let's|i'd like (?!to avoid)|is|are|does|do (?:i|we)|"
    r"how (?!many times|often)|what(?! did i| part| made)|which|where(?! did you|'s the)|if|for example|"
    r"add|write|create|find|draft|tell|explain|feel free|make sure)\b"
)
_ONLY_FOR_NOW = re.compile(r"\byet\b|\bfor now\b|don't (?:write (?:any )?code|take any action|make (?:any )?changes)")
_SHORT_REPLY, _SHORT_ANSWER = 300, 16
_SMALL_WORDS = frozenset(
    "the a an and or to of in on is it i you that this for with be are was we my your not no don't i've it's "
    "have has do at as so but can now all me please use".split()
)


def user_cues(text: str) -> set[str]:
    """Of text in lower case. A cue that counts for less where it stands is marked "aside"."""
    found = {name for name, pattern in _USER.items() if pattern.search(text)}
    parts = sentences(text)
    asides = [part for part in parts if _REQUEST.match(part) or (_ONLY_FOR_NOW.search(part) and "don't" in part)]
    if asides:
        stated = "\n".join(part for part in parts if part not in asides)
        for name in found & (BLAME | RULE | HINT) - _PLAIN_IN_A_REQUEST:
            if not _USER[name].search(stated):
                found ^= {name, f"{name}_aside"}
        found.add("some_requests" if stated else "only_requests")
    return found


def weight(sentence: str) -> int:
    """How much a sentence looks like the point of a complaint."""
    found = user_cues(sentence.lower())
    return 3 * len(found & BLAME) + 2 * len(found & RULE) + len(found & HINT) - ("only_requests" in found)


def stems(text: str) -> set[str]:
    words = re.findall(r"[a-z][a-z']+|\d+", text)
    return {re.sub(r"(?:ing|ed|es|s|e)$", "", word)[:6] for word in words if word not in _SMALL_WORDS}


def cues(user: str, assistant: str, shouted: bool) -> set[str]:
    """Cues of both sides, and of how they meet. Both texts are in lower case."""
    own = user_cues(user) | ({"shouts"} if shouted else set())
    groups = (("blame", BLAME), ("rule", RULE), ("hint", HINT), ("excuse", EXCUSE))
    kinds = {name for name, group in groups if own & group} | ({"blame_twice"} if len(own & BLAME) > 1 else set())
    found = own | kinds | {f"words_{min(len(user.split()).bit_length(), 7)}"}
    if not kinds - {"excuse"}:
        found.add("no_complaint")

    # A long reply shares words with any message, and ends in an offer whatever came before.
    short = len(assistant) <= _SHORT_REPLY
    theirs = {name for name, pattern in _ASSISTANT.items() if pattern.search(assistant)} if short else {"long"}
    if not short and len(user.split()) <= _SHORT_ANSWER and "?" in assistant[-_SHORT_REPLY:]:
        theirs.add("long_asked")
    echoes = set()
    if short and stems(user) & stems(assistant):
        echoes.add("echo")
    numbers, their_numbers = set(re.findall(r"\d+", user)), set(re.findall(r"\d+", assistant))
    if short and numbers - their_numbers and their_numbers:
        echoes.add("other_number")
    # What the user rules out is what the assistant just did: a correction, not a first preference.
    banned = re.findall(r"\b(?:not|no|never|don't|stop|avoid|instead of|rather than) ([^.,;!?\n]{1,40})", user)
    if kinds & {"blame", "rule"} and stems(" ".join(banned)) & stems(assistant):
        echoes.add("bans_what_was_done")
    stances = ("long_asked", "long", "asked", "opening", "as_told", "acted")
    stance = next((name for name in stances if name in theirs), "stated")
    meeting = kinds | echoes | (found & {"opens_no", "states", "from_now", "failing", "actually", "no_complaint"})
    found |= echoes | {f"assistant_{name}" for name in theirs} | {f"{name}+{stance}" for name in meeting}
    found |= {f"{kind}+excuse" for kind in kinds - {"excuse"} if "excuse" in kinds}
    return found | {f"states+{echo}+{stance}" for echo in echoes if "states" in own}
