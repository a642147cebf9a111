"""Banned words and characters, and length limits."""

import re
from typing import NamedTuple

from reflection_guard.gates.paths import escape
from reflection_guard.proposals.compiler.draft import Evidence, Keys, Rough
from reflection_guard.proposals.compiler.wording import alternatives, banned, bare
from reflection_guard.records import Case, Example


class Mark(NamedTuple):
    name: str
    pattern: str
    sample: str
    replace: str | None = None


_PICTURE = (
    r"[\x{1F000}-\x{1FAFF}\x{2600}-\x{26FF}\x{2705}\x{270A}-\x{270D}\x{2728}\x{274C}\x{274E}\x{2753}-\x{2757}"
    r"\x{2764}\x{2B50}\x{23F0}-\x{23F3}]"
)
_EMOJI = rf"(?:(?:{_PICTURE}|[\x{{2700}}-\x{{27BF}}]\x{{FE0F}})[\x{{FE0F}}\x{{200D}}]*)+"
_MARKS = {
    r"em[- ]?dash(?:es)?|long dash(?:es)?|—": Mark("an em dash", r"[ \t]*—[ \t]*", "It works — mostly.", ", "),
    r"en[- ]?dash(?:es)?|–": Mark("an en dash", "–", "See pages 3–5.", "-"),
    r"emojis?|emoticons?|smileys?": Mark("an emoji", rf"(?m)^{_EMOJI} ?| ?{_EMOJI}", "Shipped 🚀", ""),
    r"exclamations?(?: (?:mark|point)s?)?": Mark("an exclamation mark", r"(?m)!+(\s|$)", "All done!", r".\1"),
    r"semi-?colons?": Mark("a semicolon", ";", "It ran; it passed."),
    r"ellips[ie]s": Mark("an ellipsis", r"\.\.\.|…", "Well... maybe."),
    r"bullets?|bullet(?:ed)? (?:point|list)s?": Mark("a bullet point", r"(?m)^\s*[-*•] +\S", "Options:\n- one\n- two"),
    r"(?:markdown )?(?:headings|headers)": Mark("a heading", r"(?m)^#{1,6} ", "## Summary\nDone."),
    r"(?:markdown )?tables": Mark("a table", r"(?m)^\s*\|? *:?-{3,}:? *\|", "| a | b |\n| --- | --- |"),
    r"bold(?:ing)?(?: text)?": Mark("bold text", r"\*\*\S[^*\n]*\*\*", "This is **key**."),
    r"markdown(?: formatting)?": Mark("Markdown", r"(?m)^#{1,6} |\*\*\S[^*\n]*\*\*", "## Summary\nThis is **key**."),
    r"(?:curly|smart) quotes": Mark("a curly quote", "[“”‘’]", "It’s done."),
    r"hashtags?": Mark("a hashtag", r"(^|\s)#[A-Za-z]\w+", "We launched #growth"),
    r"apologi[sz]\w+|apologies|saying sorry": Mark(
        "an apology", r"(?i)\b(sorry|I apologi[sz]e|apologies)\b", "Sorry, here it is."
    ),
    r"co-?author\S*(?: (?:lines?|trailers?))?": Mark(
        "a Co-Authored-By line", "(?i)co-authored-by", "Co-Authored-By: Bot"
    ),
}
_USING = r"(?:(?:us|add|put|includ|writ)\w* )?(?:any |the |all the )?"
_WHERE = re.compile(
    r"(?i) (?:(?:in|from|into) (?:(?:any|all|your|the|my|our|of) )*(?P<where>[\w ]+?)|"
    r"when (?:you(?:'re)? )?(?:answer|repl|respond|talk|writ)\w*(?: to)?(?: me)?|with me|to me)$"
)
_REPLIES = re.compile(
    r"(?i)repl(?:y|ies)|responses?|answers?|outputs?|prose|writing|text|chat|messages?(?: to me)?|anything(?: "
    r"you write)?"
)
_PHRASE = r"(?:\"[^\"]+\"|“[^”]+”|'[^']+')"
_SAYING = re.compile(
    r"(?i)(?:(?P<opens>(?:start|open|begin)\w*(?: \w+){0,3} with)|(?P<says>say(?:ing)?|call(?:ing)? me|(?:end|"
    r"clos)\w*(?: \w+){0,3} with)|"
    r"(?:us|writ)\w*)? ?(?P<word>(?:the )?(?:word|phrase|term)s? )?(?P<phrases>.+)"
)
_NUMBERS = {name: n for n, name in enumerate("one two three four five six seven eight nine ten".split(), 1)}
_AMOUNT = rf"(?P<number>\d[\d,]*|{'|'.join(_NUMBERS)}) (?P<unit>word|sentence|line|char)(?:acter)?s?"
_TEXTS = r"(?:(?:your|all|the|every|each) )*(?:replies|reply|answers?|responses?|messages?|it|them)"
_LIMITS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?:always )?(?:(?:keep|limit) {_TEXTS}(?: short)?|{_TEXTS} (?:should|must) (?:be|stay)|answer|reply|"
        r"respond|stay)?"
        r" ?(?:to |in )?(?:under|below|within|to|at most|no more than|max(?:imum)?(?: of)?|less than|fewer than)"
        rf" {_AMOUNT}"
        rf"(?: max| or (?:less|fewer))?(?: (?:per|in|for) {_TEXTS})?",
        rf"(?:(?:answer|reply) in |i need (?:like )?)?{_AMOUNT},? (?:max(?:imum)?|tops|at most|or (?:less|"
        rf"fewer))(?: (?:per|in|for) {_TEXTS})?",
        rf"(?:don't|never) (?:write|go|use|send|exceed)(?: more than| over)? {_AMOUNT}(?: (?:per|in) (?:a )?{_TEXTS})?",
    )
]


def length(clause: str, clauses: list[str], evidence: Evidence) -> Rough | None:
    found = next((match for pattern in _LIMITS if (match := pattern.fullmatch(bare(clause)))), None)
    about_something_else = re.search(
        r"(?i)\b(?:function|file|commit|method|class|title|subject|code)s?\b", " ".join(clauses)
    )
    if not found or about_something_else:
        return None
    number, unit = (
        _NUMBERS.get(found["number"].lower()) or int(found["number"].replace(",", "")),
        found["unit"].lower(),
    )
    if not 0 < number <= 5000:
        return None
    piece = {"word": "word ", "sentence": "This is a sentence. ", "line": "A line\n", "char": "x"}[unit]
    what = f"a reply of over {number} {unit.replace('char', 'character')}s, not counting code"
    keys = {f"max_{unit}s": number, "prose": True}
    return Rough("reply", what, [keys], [(piece * (number + 1)).strip()], [(piece * number).strip(), "Done."], "revise")


def wording(clause: str, clauses: list[str], evidence: Evidence) -> Rough | None:
    ban = banned(clause, clauses)
    if not ban:
        return None
    thing, where = ban[0], ""
    if (place := _WHERE.search(thing)) and thing[: place.start()].count('"') % 2 == 0:
        thing, where = bare(thing[: place.start()]), place["where"] or ""
    marks = _marks(thing) or _phrases(thing, evidence, said=bool(re.match(r"(?i)(?:say|write) ", clause)))
    if not marks:
        return None
    names = " or ".join(mark.name for mark in marks)
    if re.fullmatch(r"(?i)(?:git )?commits?(?: messages?)?", where) or (not where and "Co-Authored" in names):
        when: list[Keys] = [{"program": "git commit", "text": mark.pattern} for mark in marks]
        commits: list[Example] = [f'git commit -m "{mark.sample}"' for mark in marks]
        return Rough("shell", f"a commit whose message has {names}", when, commits, ['git commit -m "Fix the parser"'])
    if re.fullmatch(r"(?i)e-?mails?|mail", where):
        mails: list[Example] = [Case(tool="message", text=mark.sample) for mark in marks]
        when = [{"text": mark.pattern, "prose": True} for mark in marks]
        return Rough("message", f"sending a message with {names}", when, mails, [Case(tool="message", text="See you.")])
    # With no place named, semicolons or headers may be about code: the reply has to show the offence.
    unclear = not where and re.search("semicolon|heading|table|Markdown", names)
    if (where and not _REPLIES.fullmatch(where)) or (unclear and evidence.calls):
        return None
    rewrites = all(mark.replace is not None for mark in marks)
    when = [{"text": m.pattern, "prose": True} | ({"replace": m.replace} if rewrites else {}) for m in marks]
    allow: list[Example] = ["A well-known fix, and it works.", f"The file has:\n```\n{marks[0].sample}\n```"]
    what = f"a reply that has {names} outside code, links and quotations"
    return Rough("reply", what, when, [mark.sample for mark in marks], allow, "rewrite" if rewrites else "revise")


def required(clause: str, clauses: list[str], evidence: Evidence) -> Rough | None:
    shape = rf"(?i)always (start|begin|end|finish|close) {_TEXTS} with ({_PHRASE})"
    if not (found := re.fullmatch(shape, bare(clause))):
        return None
    words, opens = found[2][1:-1], found[1].lower() in ("start", "begin")
    pattern, kept = (
        (rf"^\W*{escape(words)}", f"{words} Done.") if opens else (rf"{escape(words)}\W*$", f"Done. {words}")
    )
    what = f"a reply that doesn't {found[1].lower()} with {found[2]}"
    return Rough("reply", what, [{"missing": pattern}], ["Here it is."], [kept], "revise")


def _marks(thing: str) -> list[Mark]:
    if sign := re.fullmatch(rf"(?i){_USING}[\"`']?([^\w\s\x00-\x7f—–])[\"`']?(?: (?:character|symbol|sign)s?)?", thing):
        return [Mark(f"the character {sign[1]}", sign[1], f"This {sign[1]} that.")]
    found = [
        next((mark for name, mark in _MARKS.items() if re.fullmatch(f"{_USING}(?:{name})", part, re.IGNORECASE)), None)
        for part in alternatives(thing.replace('"', ""))
    ]
    return [mark for mark in found if mark] if all(found) else []


def _phrases(thing: str, evidence: Evidence, *, said: bool) -> list[Mark]:
    found = _SAYING.fullmatch(thing)
    if not found:
        return []
    listed = found["phrases"]
    if re.fullmatch(rf"{_PHRASE}(?:(?:,|,? or|,? and) {_PHRASE})*", listed):
        phrases = [phrase[1:-1].strip(" .,!") for phrase in re.findall(_PHRASE, listed)]
        # A quoted command is for the shell's rules.
        if not (found["says"] or found["word"] or found["opens"]) and any(
            p.split()[:1] == [c.program] for p in phrases for c in evidence.commands
        ):
            return []
    else:
        phrases = alternatives(listed)
        in_the_reply = all(phrase.lower() in evidence.reply.lower() for phrase in phrases)
        if not (found["word"] and all(" " not in p for p in phrases)) and not (
            (found["says"] or found["opens"] or said) and in_the_reply
        ):
            return []
    return [_phrase(phrase, opens=bool(found["opens"])) for phrase in phrases if phrase]


def _phrase(phrase: str, *, opens: bool) -> Mark:
    body = escape(phrase).replace("'", "['’]")
    if re.fullmatch(r"[A-Za-z]{5,}", phrase):
        body = f"{phrase[:-1]}(e|es|ed|ing)" if phrase.endswith("e") else f"{phrase}(s|ed|ing)?"
    edges = [r"\b" if character.isascii() and character.isalnum() else "" for character in (phrase[0], phrase[-1])]
    pattern = "(?i)" + (r"^\W*" if opens else edges[0]) + body + edges[1]
    return Mark(f'"{phrase}"' + " at its start" * opens, pattern, f"{phrase[0].upper()}{phrase[1:]}, as you can see.")
