"""Finds where one clause ends and the next begins in a sentence that was typed with no punctuation."""

import re

# A word after one of these goes on with the same clause: "tell me to stop", "files that never change".
_JOINS = frozenset(
    """a an the my your our any this that these those which who what where how why if when whenever while unless until
    before after because since and or but nor than as to of in on at for from with without by into like not no never
    always don't dont do does did can can't could should must will would may might is are was were be been have has had
    i we you they he she use using run running say said says just only please also then so""".split()
)
_RULES = frozenset("never always don't dont stop".split())
_ORDERS = frozenset(
    """use let just only open make create switch ask put fix draft leave keep write move show tell wait go work
    save branch""".split()
)
_REMARKS = frozenset("it's its that's thats it they they're theyre i'll ill we'll we're everything".split())
_SUBJECTS = frozenset("i we you".split())
# After these, "I" or "we" most likely says which ones: "files we use often".
_MAY_BE_NARROWED = re.compile(r"\w*(?:[^s\W]s|thing|one|body)|code|e?-?mail|stuff|work|file|folder|branch|message|test")
_OWN_JOB = re.compile(r"i (?!have|had|did|was|am|wrote|made)\w+(?<!ed) .*\bmyself$")
_WORD = re.compile(r"\"[^\"]*\"|`[^`]*`|(?<!\w)'[^']*'(?!\w)|\S+")


def joints(sentence: str, *, rules_only: bool = False) -> list[int]:
    """The places of the spaces that may stand for a comma. With `rules_only`, those before a ban or an "always"."""
    found = list(_WORD.finditer(sentence))
    words = [word[0].lower().replace("’", "'") for word in found]
    return [
        found[place].start() - 1
        for place in range(2, len(words) - 1)
        if (words[place] in _RULES or not rules_only) and _begins_a_clause(words, place)
    ]


def _begins_a_clause(words: list[str], place: int) -> bool:
    before, word = words[place - 1], words[place]
    is_an_object = before == "you" and words[place - 2] in ("of", "to", "with", "asked")
    leading = words[place - 2] if before == "ever" else before
    if (leading in _JOINS and not is_an_object) or before[-1] in ",;:":
        return False
    if word in _SUBJECTS:
        return not _MAY_BE_NARROWED.fullmatch(before) or bool(_OWN_JOB.match(" ".join(words[place:])))
    if words[place + 1 : place + 2] in (["is"], ["are"]) and words[-1].rstrip(".!") in ("fine", "ok", "okay"):
        return True
    if word == "stop":
        return words[place + 1].endswith("ing")
    # "Only on Fridays" limits what came before.
    return word in _RULES | _ORDERS | _REMARKS and (
        word not in ("only", "just") or words[place + 1] not in _JOINS - {"use"}
    )
