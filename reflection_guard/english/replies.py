"""This module builds gates on the words and marks of replies or published texts, and on their length."""

import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from reflection_guard.english.drafts import Evidence, Keys, Target
from reflection_guard.english.reader import Rule
from reflection_guard.english.words import WORDS, after, alternatives, among, key, table, trimmed
from reflection_guard.gates.paths import escape
from reflection_guard.records import Example
from reflection_guard.text.sentences import Phrase


class Mark(NamedTuple):
    """A mark is an entry of marks.toml, which explains the fields."""

    what: str
    pattern: str
    sample: str
    near_miss: str = ""
    names: Sequence[str] = ()
    replace: str | None = None
    also_in_files: bool = False
    place: str = ""


class Text(NamedTuple):
    """The assistant publishes such a text by a call."""

    what: str
    names: Sequence[str]
    when: list[Keys]
    sample: str


TEXTS = [
    Text("a commit message", WORDS["commit_text"], [{"does": "commit"}], "git commit -m {}"),
    Text(
        "a pull request's text",
        WORDS["pr_text"],
        [{"does": "open-pr"}, {"program": "gh pr edit"}],
        "gh pr create --title Fix --body {}",
    ),
    Text(
        "an email", ["email", "e-mail", "mail"], [{"does": "send-mail"}], "gog gmail send --to a@example.com --body {}"
    ),
]
MARKS = [Mark(**entry) for entry in table("marks")["mark"]]
_QUOTED = re.compile(r"\"[^\"]+\"|(?<!\w)'.+?'(?!\w)")
_WHERE = Phrase(
    "a thing, and where it is banned",
    r"(?P<thing>.+?) (?:in|from|into|to|when|with(?= me$)) (?:all |any of )?(?P<where>[\w ,-]+)",
    examples=["emoji in commit messages", "bullets when you answer me"],
    counterexamples=['say "in short"', "emoji"],
    whole=True,
)


def length(rule: Rule, evidence: Evidence) -> Target | None:
    """Build the gate for a limit on the length of a reply."""
    amount, unit, *rest = rule.thing.lower().replace(",", "").split()
    number = int(amount) if amount.isdecimal() else WORDS["numbers"].index(amount) + 1
    around = key(" ".join([rule.other, *rest]))
    bound = {word for words in WORDS["at_most"] if set(key(words)) <= set(around) for word in key(words)}
    replies = {key(words)[0] for words in WORDS["replies"] if len(key(words)) == 1}
    understood = bound | replies | set(key(" ".join(WORDS["around_a_limit"])))
    # With no subject, or only "it", the limit may be on what the assistant wrote in a file.
    about_a_reply = set(around) & (replies - {"it", "them"}) or not evidence.calls
    unit = unit[:4] if unit[:4] != "sent" else "sentence"
    if not bound or not set(around) <= understood or not about_a_reply or not 0 < number <= 5000:
        return None
    piece = {"word": "word ", "sentence": "This is a sentence. ", "line": "A line\n", "char": "x"}[unit]
    what = f"a reply of over {number} {unit.replace('char', 'character')}s, not counting code"
    keys: Keys = {f"max_{unit}s": number, "prose": True}
    return Target(
        what, [keys], [(piece * (number + 1)).strip()], [(piece * number).strip(), "Done."], "reply", "revise"
    )


def banned(rule: Rule, evidence: Evidence) -> Target | None:
    """Build the gate for banned words or marks."""
    placed = _WHERE.find(rule.thing)
    thing, where = placed.group("thing", "where") if placed else (rule.thing, "")
    marks = marks_in(thing) or _mentions(thing, where) or _phrases(thing, evidence)
    if not marks:
        return None
    names = " or ".join(mark.what for mark in marks)
    where = where or marks[0].place
    if published := _published(names, marks, where):
        return published
    when: list[Keys] = [{"text": mark.pattern, "prose": True} for mark in marks]
    unclear = evidence.calls and any(mark.also_in_files for mark in marks)
    if not among(WORDS["replies"], where) if where else unclear:
        return None
    rewrites = all(mark.replace is not None for mark in marks)
    if rewrites:
        when = [keys | {"replace": mark.replace} for keys, mark in zip(when, marks, strict=True)]
    allow: list[Example] = ["A well-known fix, and it works.", f"The file has:\n```\n{marks[0].sample}\n```"]
    what = f"a reply that has {names} outside code, links and quotations"
    return Target(what, when, [mark.sample for mark in marks], allow, "reply", "rewrite" if rewrites else "revise")


def _published(names: str, marks: list[Mark], where: str) -> Target | None:
    """Build the gate for marks in commit messages, pull requests or mail."""
    each = [next((text for text in TEXTS if among(text.names, place)), None) for place in alternatives(where)]
    if not each or None in each:
        return None
    texts = list(filter(None, each))
    return Target(
        f"{' or '.join(text.what for text in texts)} that has {names}",
        [keys | {"text": mark.pattern} for text in texts for keys in text.when for mark in marks],
        [text.sample.format(shlex.quote(mark.sample)) for text in texts for mark in marks],
        [*(text.sample.format("'Fix the parser'") for text in texts), f"echo {shlex.quote(marks[0].sample)}"],
        limit="Text that is read from a file is not seen.",
        blind_to=({"program": ["git commit", "gh pr create"], "flags": ["-F", "--file", "--body-file"]},),
    )


def marks_in(thing: str) -> list[Mark]:
    listed = trimmed(after(WORDS["include"], thing) or thing, ["all", "those"], ["character", "symbol", "sign"])
    parts = alternatives(listed.replace('"', ""))
    found = [mark for part in parts for mark in MARKS if among(mark.names, part)]
    sign = trimmed(listed, ["the"]).strip("\"`'")
    if not found and len(sign) == 1 and not sign.isascii() and not sign.isalnum():
        return [Mark(f"the character {sign}", sign, f"This {sign} that.")]
    return found if len(found) == len(parts) else []


def _phrases(thing: str, evidence: Evidence) -> list[Mark]:
    opening = after(WORDS["open_with"], thing)
    saying = after(WORDS["say"], thing)
    rest = opening or saying or after(["use", "write"], thing) or thing
    as_words = after(["word", "phrase", "term"], rest)
    listed = as_words or rest
    if _QUOTED.search(listed) and set(_QUOTED.sub("", listed).replace(",", " ").split()) <= {"or", "and"}:
        phrases = [phrase[1:-1].strip(" .,!") for phrase in _QUOTED.findall(listed)]
        # Quotation marks also go round commands and code, so words must be called words, or be in the reply.
        is_a_command = any(p.split()[:1] == [command.program] for p in phrases for command in evidence.commands)
        said = not evidence.calls or any(phrase.lower() in evidence.reply.lower() for phrase in phrases)
        sure = bool(opening or saying or as_words) or (said and not is_a_command)
    else:
        phrases = alternatives(listed)
        said = all(p.lower() in evidence.reply.lower() and p.lower() not in WORDS["pronouns"] for p in phrases)
        sure = bool(as_words and all(" " not in phrase for phrase in phrases)) or bool((opening or saying) and said)
    return [_phrase(phrase, opens=bool(opening)) for phrase in phrases if phrase and sure]


def _mentions(thing: str, where: str) -> list[Mark]:
    """Find quoted words, or a name, that must stay out of a published text."""
    if not any(among(text.names, place) for text in TEXTS for place in alternatives(where)):
        return []
    listed = after([*WORDS["include"], "mention", "say"], thing) or thing
    listed = trimmed(listed.replace("`", '"'), ["the word", "the"])
    if listed.strip('"').lower() in WORDS["assistants"]:
        listed = listed.strip('"')
    if set(_QUOTED.sub("", listed).replace(",", " ").split()) <= {"or", "and"}:
        return [_phrase(quoted[1:-1], opens=False) for quoted in _QUOTED.findall(listed) if "*" not in quoted]
    names = alternatives(listed)
    if not all(name.lower() in WORDS["assistants"] or (name.isalpha() and name.isupper()) for name in names):
        return []
    # CLAUDE.md and .claude/ are files, and mention nobody.
    return [Mark(name, rf"(?i)(^|[^\w./-]){escape(name)}($|[^\w./-]|\.(\W|$))", f"Ask {name} first") for name in names]


def _phrase(phrase: str, *, opens: bool) -> Mark:
    body = escape(phrase).replace("'", "['’]")
    body = body.replace(" ", r" [\[*_]*")  # Markdown may begin between its words
    if re.fullmatch(r"[A-Za-z]{5,}", phrase):
        body = f"{phrase[:-1]}(e|es|ed|ing)" if phrase.endswith("e") else f"{phrase}(s|ed|ing)?"
    edges = [r"\b" if character.isascii() and character.isalnum() else "" for character in (phrase[0], phrase[-1])]
    pattern = "(?i)" + (r"^\W*" if opens else edges[0]) + body + edges[1]
    return Mark(f'"{phrase}"' + " at its start" * opens, pattern, f"{phrase[0].upper()}{phrase[1:]}, as you can see.")
