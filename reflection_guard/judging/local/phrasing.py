"""Turns one sentence of a complaint into the rule that it implies, by its wording alone."""

import re

from reflection_guard.judging.local.cues import STYLE_WORDS


def any_case(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_TOLD = (
    r"(?:i|we)(?:'ve| have| had)?(?: \w+ly| just| already| keep)* (?:told you|tell(?:ing)? you|said|say(?:ing)?|"
    r"ask(?:ed|ing)(?: you)?|mentioned|explained|agreed|discussed|talked about|been (?:over|through)|went over|"
    r"settled|decided|made it clear)(?: (?:this|that|it))?(?: (?:before|already|earlier|yesterday|twice|again|"
    r"repeatedly|last \w+|on \w+day|(?:\w+ ){1,3}times|more than once|at the start))*"
)
_LEAD = any_case(
    r"^(?:\W*\d[.)] |[-*•] |(?:no+|nope|nah|ugh+|argh|oh|hm+|um+|ew|hey|ok(?:ay)?|wait|whoa|sigh|look|dude|wrong|"
    r"(?:here's )?my feedback|rule|seriously|again|also|first|second|third|well|sorry|come on|remember|reminder|"
    r"important|note|correction|"
    r"not true|absolutely not|thanks|hang on|hold on|stop|otherwise|however|plus|two things|one more thing)[,.:;!]+ *|"
    r"(?:and|but|so|also|please|actually|ugh+|just(?= (?:use|don't|stop|never))|once again|yet again|once more|"
    r"from now on|going forward|in (?:the )?future|next time|by the way|btw|for the (?:\w+ time|record)|"
    r"no matter what|for what it's worth|one (?:thing|nit|correction|note)(?: though)?|small thing|"
    r"(?:gentle )?reminder that|remember that|per my \w+ \w+|as (?:mentioned|discussed|agreed)(?: earlier| before)?|"
    r"this is (?:very )?important|(?:this is the )?\w+ time (?:this week|today)|"
    r"how (?:many times|often)[^:,?]*(?=[:,]))\b[,:]? +|"
    rf"(?:(?:as|like) )?{_TOLD}(?:[,:;] *| that | (?=no |never (?!to)|don't |always |we |you'd )))"
)
_TAIL = any_case(
    r"(?:[,;]? +(?:please|thanks|again|like that|like this|though|remember|anymore|any more|lol|obviously|actually|"
    r"from now on|going forward|next time|in (?:the )?future|by the way|i said|"
    rf"(?:as|like) (?:discussed|{_TOLD}))|, (?:ever|period|always|ok(?:ay)?)|, {_TOLD})$"
)
_REASON = any_case(
    r"(?:[,;:]| -| —) +(?:because|since|so|as|it|it's|they|they're|that|that's|this|you|you're|i|i'm|my|our|"
    r"we're|which|"
    r"otherwise|nobody)\b.*$| because .*$"
)
# Each makes an order of a sentence that isn't one.
_REWORDINGS = [
    (any_case(pattern), replacement)
    for pattern, replacement in (
        (rf"^(?:didn't |haven't )?{_TOLD} (?:not to|to not|you wouldn't) ", "Don't "),
        (rf"^{_TOLD} never to ", "Never "),
        (rf"^{_TOLD} to ", ""),
        (r"^(?:didn't (?:we agree|i (?:say|tell you))|i thought (?:i made it clear|we agreed))(?: that| to)? ", ""),
        (r"^how many times .{0,30}? not to ", "Don't "),
        (r"^how many times .{0,30}?(?:you|say) to ", ""),
        (r"^(?:can|could|would|will) you (?:please )?not ", "Don't "),
        (r"^would you mind not ", "Avoid "),
        (
            r"^(?:can|could|would) you (?:please )?(?=stop \w+ing|stop with|always|never|avoid|be |keep |use |"
            r".* before \w+ing)",
            "",
        ),
        (
            r"^i(?:'d| would) (?:really |much )?(?:rather|prefer(?: that| it if)?) (?:you|we) (?:didn't|not|don't) ",
            "Don't ",
        ),
        (r"^i(?:'d| would) appreciate it if you stopped ", "Stop "),
        (r"^i(?:'d| would) (?:like|prefer) to avoid ", "Avoid "),
        (r"^i (?:don't|do not|never) want (?:you|us) to (?:ever )?", "Don't "),
        (r"^i (?:always )?(?:want|need|expect) (?:you|us) to ", ""),
        (
            r"^i (?:really )?(?:hate|can't stand|dislike|never want|don't (?:like|need)) (?!it|th[ai][ts]|"
            r"to )(?:an? |the )?",
            "No ",
        ),
        (
            r"^(?:you|we)(?: should| must| can| may)? never(?: ever)? (?!\w+ed\b|said|told|ran|sent|wrote|read)",
            "Never ",
        ),
        (
            r"^(?:you|we) (?:shouldn't|should not|must not|mustn't|can't(?: just)?|cannot|don't (?:need|"
            r"have) to) (?!have )",
            "Don't ",
        ),
        (r"^you(?:'re| are) not (?:allowed|supposed) to ", "Don't "),
        (r"^(?:let's not|do not) ", "Don't "),
        (
            r"^you(?: always)?(?: need to| have to| must| should(?! have)|(?:'re| are| were) (?:supposed|meant|"
            r"required) to) ",
            "Always ",
        ),
        (r"^(?:make sure|be sure|remember) (?:to|you) ", "Always "),
        (r"^you (?:forgot|failed) to ", "Remember to "),
        (
            r"^you (?:didn't|did not)(?: even)? (?=run|check|read|test|ask|verify|update|lint|wait|back|confirm|cite)",
            "Always ",
        ),
        (r"^you keep (?=\w+ing)", "Stop "),
        (r"^you(?:'re| are) (?:still )?(\w+ing.*?) again$", r"Stop \1"),
        (r"^why (?:do you keep|are you still) (?=\w+ing)", "Stop "),
        (r"^(?:quit|stop) with (?:the |all the )?|^(?:enough with|again with|still with|no more) (?:the )?", "No "),
        (r"^quit ", "Stop "),
        (r"^leave out (?:the )?", "No "),
        (r"^you(?:'re| are) still (\w+ing.*?)(?: after .*)?$", r"Stop \1"),
        (rf"^(?:cut|drop|lose|ditch|skip)(?: out)? the (?=(?:\S+ ){{0,3}}(?:{STYLE_WORDS})\b)", "No "),
        (rf"^(?:too many|what did i (?:say|tell you) about) (?=(?:\w+ )?(?:{STYLE_WORDS}|force)\b)", "No "),
        (rf"^((?:\w+ )?(?:{STYLE_WORDS})(?: \w+)?)[.,]? again$", r"No \1"),
        (
            r"^(?:(?:that|this|it)(?:'s| is| was) |your \w+ (?:is|are) )?(?:way |far |much )?too? (?:long|wordy|"
            r"verbose)$",
            "Keep replies short",
        ),
        (
            r"^(?:(?:that|this|it)(?:'s| is| was) |you're )?(?:way |far |much )?too (formal|casual|stiff)$",
            r"Be less \1",
        ),
    )
]
_WITHOUT = any_case(r"^you(?:'ve)? (\w+)((?: (?!without)\S+){0,4}?) without (\w+ing\b[^,]*)")
_SHOULD_HAVE = any_case(r"^you (?:should|ought to)(?: have|'ve) (\w+)(.*)")
_PRESENT = {
    "ran": "run",
    "sent": "send",
    "wrote": "write",
    "made": "make",
    "paid": "pay",
    "shown": "show",
    "told": "tell",
    "committed": "commit",
    "submitted": "submit",
    "dropped": "drop",
    "used": "use",
    "took": "take",
    "taken": "take",
}


def present(verb: str) -> str:
    verb = verb.lower()
    if verb in _PRESENT or not verb.endswith("ed"):
        return _PRESENT.get(verb, verb)
    return (
        verb[:-1]
        if re.search(r"(?:[^aeiou]|^)[aeu][tsm]ed$|[gvczs]ed$", verb)
        else re.sub("ied$", "y", verb).removesuffix("ed")
    )


def trimmed(sentence: str) -> str:
    """Without the sighs, reminders and courtesies around it."""
    text, before = sentence.strip(), None
    while text != before:
        before = text
        text = _TAIL.sub("", re.sub(r"(?<! )[.!?…]+$|[\s,;:]+$", "", _LEAD.sub("", text)))
    return text


def as_rule(sentence: str) -> str:
    text = sentence
    if sum(map(str.isupper, text)) > 0.7 * sum(map(str.isalpha, text)) and len(text.split()) > 2:
        text = text.lower()
    text = re.sub(r"\b(?:NEVER|NOT|ALWAYS|EVER|STOP|DO|DON'T|NO|MUST)\b", lambda word: word[0].lower(), text)
    for form in (re.sub(r"[.!?]+$", "", _LEAD.sub("", text)), trimmed(text)):
        reworded = next((p.sub(to, form, 1) for p, to in _REWORDINGS if p.search(form)), None)
        if reworded is not None:
            text = next((p.sub(to, reworded, 1) for p, to in _REWORDINGS if p.search(reworded)), reworded)
            break
    text = trimmed(text)
    if found := _WITHOUT.match(text):
        what = "" if re.fullmatch(r" (?:it|that|this|them)", found[2]) else found[2]
        text = text if found[1] == "did" else f"Don't {present(found[1])}{what} without {found[3]}"
    elif found := _SHOULD_HAVE.match(text):
        text = f"Always {present(found[1])}{found[2]}"
    text = re.sub(r"(?i)^always (always|never|stop|not) ", r"\1 ", text)
    return trimmed(shorter) if len((shorter := _REASON.sub("", text)).split()) > 1 else text
