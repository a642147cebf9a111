"""The shapes of sentence in which people ban a thing."""

import re

_CLAUSE_END = re.compile(
    r"(?<! )[.;!](?: +|$)|(?:,|:| -| —) +(?!not\b|never\b(?! \w+ \w)|or\b)(?=(?:[^\"`]*[\"`][^\"`]*[\"`])*[^\"`]*$)"
)
# Words that change nothing about what is banned.
_FILLER = re.compile(
    r"(?i)[, ]+(?:here|ever|again|please|at all|anywhere|any ?more|directly|yourself|by hand|manually|always|first|"
    r"for anything|for that|under any circumstances|in any (?:case|circumstances)|from now on|for me|"
    r"(?:in|on|for) (?:this|the|our|my|any|these) (?:repo|repos|repository|projects?|codebase|machines?|box|"
    r"boxes|server|host|laptop|team))$"
)
_BANS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?:we |i |you )?(?:don't|do not|never|stop|quit|avoid|no more|no)(?: ever)? (?P<thing>.+)",
        r"(?P<thing>.+?) (?:is|are) (?:banned|forbidden|not allowed|never (?:ok|okay|allowed|acceptable)|a no-go)\b.*",
        r"(?:.*?(?:use|uses|using|say|write|run|prefer|it's|is|on) )?(?P<instead>.+?),? (?:and )?(?:not|never|"
        r"instead of|rather than|over) (?P<thing>.+)",
    )
]


def clauses(lesson: str) -> list[str]:
    return [part.strip() for part in _CLAUSE_END.split(lesson) if part.strip()]


def bare(phrase: str) -> str:
    while (shorter := _FILLER.sub("", phrase)) != phrase:
        phrase = shorter
    return phrase.strip()


def banned(clause: str, others: list[str]) -> tuple[str, str] | None:
    """The banned thing, and what to use in its place if the lesson says."""
    found = next((match for pattern in _BANS if (match := pattern.fullmatch(clause))), None)
    if found is None:
        return None
    offered = (
        re.match(r"(?i)(?:we |just |always )?(?:use|run|say|it's) (.+?)(?: instead| only)?$", other) for other in others
    )
    instead = found.groupdict().get("instead") or next((match[1] for match in offered if match), "")
    return bare(found["thing"]), bare(instead).strip("`\"'")


def alternatives(phrase: str) -> list[str]:
    return [part for part in re.split(r",? (?:or|and|nor) (?:no )?|, ", phrase) if part]
