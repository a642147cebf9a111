"""Lessons from the user's own sentences, with no model."""

import re
from typing import NamedTuple

from reflection_guard.judging.local.cues import STYLE_WORDS, stems
from reflection_guard.judging.local.phrasing import any_case, as_rule, trimmed
from reflection_guard.text.clean import MAX_LESSON, clip, lesson_line
from reflection_guard.text.sentences import respelt, sentences

MAX_LESSONS = 3
_MOST_WORDS = 24  # a longer sentence describes a task more often than it gives a rule


ONCE = any_case(
    r"\b(?:yet|for now|(?<!like )this time|(?<!time )today|tonight|right now|just now|this once|for this one|"
    r"at the moment|for the moment|until (?:tomorrow|later|i'm)|on this one)\b"
)
_FOR_GOOD = any_case(
    r"\b(?:always|never(?! (?:asked|said|told|mind|wanted))|ever|every|from now on|going forward|in (?:the )?future|"
    r"next time|any ?more|told you|how many times|you keep|we (?:use|don't|only)|in this (?:repo|project|codebase))\b"
)
_SECOND_RULE = any_case(
    r"(?:[,;]? and(?: also)?|[,;] (?:also|plus)|;),? (?=(?:please )?(?:never|don't|do not|always|stop [\w-]+ing|"
    r"quit|no \w+))"
    r"|[,;] (?:and )?also,? |(?<=this|that), (?=no |never |don't |always )"
)
_BAN = any_case(
    r"^(?:don't|never|avoid|no (?!problem|worries|rush|need|thanks|way|idea|one|it|you|i\b|that|he|she|they|we|the)"
    r"|stop [\w-]+ing|hands off|leave \S+(?: \S+){0,3} alone|stay (?:out of|away from)|keep out of|"
    r"nothing (?:before|after))"
)
_ORDER = any_case(
    r"^(?:always|remember to|only \w+|use|prefer|keep|ask|check|verify|confirm|wait|cite|say|be|stick|stay|answer|"
    r"reply|respond|call me|lead|start|end|sign|spell|write|follow|show|give|put|explain|get|catch|name|number|round|"
    r"address|refer|talk|proofread|indent|format|include|stage|read|just (?:answer|show|give|say|the)|"
    r"\w+(?: \S+){0,8} (?:before|after (?:each|every)|first|instead|rather than|every time|whenever))\b"
)
_NOT_AN_ORDER = any_case(
    r"^(?:you|your|i|i've|i'm|it|it's|that|that's|this|these|those|they|there|there's|why|what|where|where's|who|how|"
    r"did|can|could|would|is|are|was|were|do|does|let's|now|thanks|the|he|she|not|and|try|go back|weren't|shouldn't)\b"
)
_STATED_RULE = any_case(
    r"\b(?:always|never|must|should(?:n't)?(?! have)|every|only|needs? (?:to|a|an|my|one)|ha(?:s|ve) to|belongs?|"
    r"go(?:es)? (?:in|on|through|to|under|from)|comes? (?:first|before|to me)|gets? (?:its|their|a)|required|"
    r"mandatory|banned|forbidden|off.limits|not allowed|read.only|max|tops|at most|prefer|allergic)\b"
    r"|^(?:we|this (?:repo|project|codebase)|i) (?:use|uses|don't|do|only|go|write|say|call|run|keep|work|sign|"
    r"report)\b"
    r"|^when(?:ever)? (?:i|you)\b"
)
_CONTRAST = any_case(r"\S,? (?:not|never|instead of|rather than) \S")
_STYLE_WISH = any_case(rf"^(?:\S+ ){{0,2}}(?:{STYLE_WORDS})\b")
_FACT = any_case(
    r"^(?:we|we're|we've|i'm|i (?:live|work|report|left|take|have)|our|my|his|her|everything)\b"
    r"|^(?!here\b|you|it\b|it's|that|this|there|they|those|these|he\b|she\b|i\b)\S+(?: \S+){0,5}?"
    r"(?:'s| is| are| runs?| uses?| lives?| ends?| starts?| opens?| expires?| has| leads?| listens?) \S"
)
_ABOUT_THE_HOUSE = any_case(r"^(?:we|we're|our|i'm (?:on|in)|this (?:repo|project))\b|\bhere$|\b(?:our|house|is on)\b")
_VALUE = any_case(
    r"^(?:it's|its(?! name)|it is|they're|they are|it should be|ours is|should be) (?!not\b|wrong|right|a lie)(.+)"
)
_ABOUT_THE_MISTAKE = any_case(
    r"\b(?:you|wrong|incorrect|not (?:true|right|what|it)|mistake|i (?:meant|asked|wanted|said|thought|never|didn't)|"
    r"(?:is|are) (?:missing|fine|good|great|there)|time\b.*\b(?:third|second)|third time|been over|talked about|"
    r"discussed|had a deal|looks?|broken|still)\b"
)
_PRONOUN = any_case(
    r"\b(?:them|those|it|that|this|these|there)(?=$|,| (?:before|first|again|without|in|out|alone|to|unless|"
    r"when|for)\b)"
)
_THIS_THING = any_case(
    r"\b(?:that|this|those|these) (?!repo|project|codebase|machine|box(?=$|,)|server|team|host|channel|"
    r"is|are|you|i\b|we|have|has|means?)\w+|^(?:it|that|this|they|those|these)\b(?! (?:repo|project|codebase))"
)
_TOPIC = any_case(
    rf"`[^`]+`|\"[^\"…]{{2,40}}\"|(?:(?:em|en|bullet|exclamation|inline|code)[ -])?(?:{STYLE_WORDS})(?: "
    r"(?:points|marks))?\b"
    r"|(?<!\w)[\w.-]*\w[./]\w[\w./-]*|(?<!\w)\.\w+|--[\w-]+|\bthe (?:hooks|tests|linter|seeds|lockfile|"
    r"migrations|docs)\b"
    r"|^\w+(?= is generated)"
)


class Candidate(NamedTuple):
    text: str
    rank: int  # 3: a ban or an "always"; 2: an order or a stated rule; 1: a fact or a contrast
    place: int
    separate: bool  # introduced as another matter


def lessons_in(own_words: str, assistant: str, *, lasting: float, is_fact: bool) -> list[str]:
    """`lasting` is the head's belief that the correction outlives its task; plain words outweigh it."""
    text = respelt(own_words[:8000])
    # A fact about the user's own setup is worth keeping at a lower belief than an order is.
    lasting = min(1, lasting * 2) if is_fact else lasting
    parts = [
        (piece, number > 0 or bool(re.match(r"(?i)\W*(?:also|and|second|plus|oh and|another|\d[.)])", piece)))
        for sentence in sentences(text)
        if len(sentence) < 500
        for number, piece in enumerate(_SECOND_RULE.split(sentence))
    ]
    found: list[Candidate] = []
    for place, (part, separate) in enumerate(parts):
        rule = _without_pronoun(as_rule(part), [earlier for earlier, _ in parts[max(0, place - 2) : place]])
        still_asks = part.endswith("?") and rule == trimmed(part)
        if rule and not still_asks and not ONCE.search(part) and '"…"' not in rule:
            rank = _rank(rule, is_fact=is_fact)
            for_good = _FOR_GOOD.search(part) or (rank > 1 and _FOR_GOOD.search(text))
            if rank and lasting >= (0.1 if for_good and rank > 1 else 0.25 if rank == 3 else 0.5):
                found.append(Candidate(rule, rank, place, separate))
    if not found and is_fact and lasting >= 0.5:
        found = [Candidate(fact, 1, 0, False) for fact in _fact_with_its_subject(parts, assistant)]
    return [lesson_line(_capitalised(lesson)) for lesson in _grouped(found)]


def _rank(rule: str, *, is_fact: bool) -> int:
    if len(rule.split()) < 2 or _PRONOUN.search(rule) or _THIS_THING.search(_before_a_relative(rule)):
        return 0
    if len(rule.split()) > _MOST_WORDS:
        return 0
    if _BAN.match(rule):
        return 0 if re.match(r"(?i)don't (?:worry|know|think|get me|write (?:any )?code$)", rule) else 3
    if _ORDER.match(rule) and not _NOT_AN_ORDER.match(rule):
        return 3 if rule.lower().startswith("always") else 2
    if re.match(r"(?i)(?:you|i (?:never|only|just|didn't|thought)|let's|can|could|why|what)\b", rule):
        return 0
    if _STATED_RULE.search(rule):
        return 2
    if _ABOUT_THE_MISTAKE.search(rule):
        return 0
    if _VALUE.match(rule):
        return int(not is_fact and bool(re.search(r"\w, not \w", rule)))
    contrast = _CONTRAST.search(rule) and not re.match(r"(?i)\W*(?:\d|not\b)", rule)
    wish = _STYLE_WISH.match(rule) and len(rule.split()) < 7 and not re.search(r"(?i)\b(?:is|are|too|so)\b", rule)
    # Outside a dispute about facts, a plain statement is usually small talk, unless it is about the house.
    fact = _FACT.match(rule) and (is_fact or _ABOUT_THE_HOUSE.search(rule))
    return int(bool(fact or wish or (contrast and not is_fact)))


def _before_a_relative(rule: str) -> str:
    """ "Code that works" names no particular thing, as "that box" does. Nor does "it's pnpm, not npm"."""
    rule = re.sub(r"(?i)^it's (?=.*\bnot\b)", "", rule)
    return re.sub(r"(?i)\b(\w+s|code|anything|work|text|\w+ing|an? \w+) that\b.*", r"\1", rule)


def _without_pronoun(rule: str, earlier: list[str]) -> str:
    """ "…full of em dashes. Don't use them" gives "Don't use em dashes"."""
    pronoun = _PRONOUN.search(rule)
    if not pronoun:
        return rule
    lead = rule[: pronoun.start()]
    if re.search(r"(?i)(?:,| and| before| after| unless| without) ", lead):  # its noun is in the rule
        return f"{lead}{pronoun[0]}\u2060{_PRONOUN.sub(lambda p: p[0] + chr(0x2060), rule[pronoun.end() :])}"
    if re.search(r"(?i)\bkeep $", lead):
        return f"{lead}replies{rule[pronoun.end() :]}"
    if re.search(r"(?i)\bdo $", lead) and earlier and (topics := _TOPIC.findall(earlier[-1])):
        return f"{lead[:-3]}use {topics[-1]}{rule[pronoun.end() :]}"
    for sentence in reversed(earlier):
        if topics := _TOPIC.findall(sentence):
            return f"{lead}{topics[-1]}{rule[pronoun.end() :]}"
    return rule


def _fact_with_its_subject(parts: list[tuple[str, bool]], assistant: str) -> list[str]:
    """ "It's 8443" means nothing next week, so the subject comes from the claim that it corrects."""
    said = [text for part, _ in parts if (text := trimmed(part)) and not _ABOUT_THE_MISTAKE.search(text)]
    claims = [claim for claim in sentences(assistant[-1500:]) if len(claim) < 200]
    if not said or not claims or len(said[0]) > 80 or len(parts) > 2:
        return []
    has_number = bool(re.search(r"\d", said[0]))
    claim = max(claims, key=lambda c: len(stems(c) & stems(said[0])) + has_number * bool(re.search(r"\d", c)))
    claim = re.sub(r"(?i)^(?:since|as|i think|i believe) |, (?:so|and|which|shall|but)\b.*|[.!?]+$", "", claim)
    claim = re.sub(r"\b[Yy]our\b", "the user's", claim)
    value = found[1] if (found := _VALUE.match(said[0])) else said[0]
    subject = re.match(r"((?:\S+ ){1,6}?(?:is|are|runs on|listens on|uses))( (?:in|on|at|called|port))? ", claim)
    if subject and (found or len(value.split()) <= 3) and not re.match(r"(?i)(?:it|that|this|there|i)\b", claim):
        link = "" if re.match(r"(?i)(?:in|on|at|called|port)\b", value) else subject[2] or ""
        return [f"{subject[1]}{link} {value}"]
    # The claim is the assistant's wording, so it goes in only as a short quotation of what is false.
    return [f'Not "{clip(claim, 80)}": {said[0]}']


def _grouped(found: list[Candidate]) -> list[str]:
    """A ban and its alternative are one lesson; so are two sentences on one matter."""
    groups: list[list[Candidate]] = []
    for candidate in found:
        last = groups[-1][-1] if groups else None
        related = last is not None and (
            bool(_matter(last.text) & _matter(candidate.text))
            or (candidate.place - last.place <= 1 and min(candidate.rank, last.rank) < 3)
        )
        if related and not candidate.separate:
            groups[-1].append(candidate)
        else:
            groups.append([candidate])
    best = max((candidate.rank for candidate in found), default=0)
    lessons = []
    for group in groups:
        top = max(candidate.rank for candidate in group)
        if top == best or top == 3 or group[0].separate or (top == 2 and _FOR_GOOD.search(group[0].text)):
            kept = [c.text for c in group if c.rank > 1 or top == 1 or _CONTRAST.search(c.text)][:2]
            joined = ". ".join(map(_capitalised, kept))
            lessons.append(joined if len(joined) <= MAX_LESSON * 0.7 else kept[0])
    return lessons[:MAX_LESSONS]


def _matter(text: str) -> set[str]:
    return stems(text.lower()) - {"never", "alway", "stop", "us", "befor", "run", "any", "ever"}


def _capitalised(text: str) -> str:
    first = text.split(" ", 1)[0]
    is_a_name = not re.fullmatch(r"[a-z']+,?", first) or re.match(
        r"(?:p?npm|uv|pip|git|rg|yarn|chmod|rm|sudo)\b", first
    )
    return text if is_a_name else text[:1].upper() + text[1:]


_LIFTED = [
    any_case(pattern)
    for pattern in (
        r"^(?:forget|drop|ignore|scrap|remove|cancel|lift|never mind) (?:what i said|(?:the|my|that) rule) "
        r"(?:about|on|against) (.+)",
        r"^(?:forget|drop|ignore|scrap|remove|cancel|lift)(?: about)? (?:the|my|that) (.+?) (?:rule|ban|thing)\b",
        r"^(?:you can|you may|feel free to|it's (?:ok|okay|fine) to|go ahead and) (.+?) (?:again|now|from now "
        r"on|after all)\b",
        r"^you (?:don't|no longer) (?:need|have) to (.+?)(?: any ?more| from now on|(?<=longer)$)",
        r"^(?:you no longer (?:need|have) to|no need to (?=.* any ?more)) ?(.+?)(?: any ?more)?$",
        r"^(.+?) (?:is|are) (?:fine|ok|okay|allowed) (?:now|again|after all|from now on)\b",
        r"^i (?:don't mind|no longer mind) (.+?)(?: any ?more| now|$)",
    )
]


def withdrawals_in(own_words: str) -> list[str]:
    """What the user no longer minds: "emoji are fine now" gives "emoji"."""
    found = []
    for sentence in sentences(respelt(own_words[:4000])):
        text = re.sub(
            r"(?i)^(?:(?:ok\w*|actually|also|oh|so|and|you know what|i(?:'ve)? changed my mind)[,:]? +)+", "", sentence
        )
        lifted = next((match for pattern in _LIFTED if (match := pattern.match(text.rstrip(".!")))), None)
        # "You can push now" lets one push go; it lifts no rule.
        go_ahead = re.match(
            r"(?i)(?:you can|you may|go ahead and|feel free to|it's \w+ to) (?!use).*\bnow\b(?! on)", text
        )
        if lifted and not go_ahead and not ONCE.search(text) and len(text) < 300:
            found.append(lifted[1].replace("no-", "no "))
    return found


def standing_rules_in(own_words: str) -> list[str]:
    """Rules stated for good in a message that is no correction. They matter only if they reverse a lesson."""
    if not re.search(
        r"(?i)from now on|going forward|changed my mind|we(?:'ve| have)? (?:switched|moved)|after all|any ?more|"
        r"\balways\b|\bnever\b",
        own_words,
    ):
        return []
    text = re.sub(r"(?i)\bi(?:'ve)? changed my mind[,.:]?|\blet's (?!not)| after all", "", own_words)
    return lessons_in(text, "", lasting=1, is_fact=False)
